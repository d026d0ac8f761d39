import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from waypost.catalog.v1.catalog_pb2 import DeleteRequest, Placement, UpsertRequest, Video
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost.log_ingest.v1.event_pb2 import Event
from waypost.log_ingest.v1.log_ingest_pb2 import RecordEventsRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost.pal.v1 import pal_pb2 as pb
from waypost.pal.v1.pal_pb2_grpc import PalServiceStub
from waypost_catalog.service import build as catalog
from waypost_embedding.service import build as embedding
from waypost_log_ingest.service import build as log_ingest
from waypost_pal.service import build as pal
from waypost_pal.training.publishing import train_and_publish
from waypost_runtime.node import Node
from waypost_runtime.settings import RuntimeSettings
from waypost_testing.encoders import publish_tiny_encoder

BUILDERS = {"catalog": catalog, "embedding": embedding, "log_ingest": log_ingest, "pal": pal}


class School:
    """The services as a caller sees them."""

    origin = datetime(2026, 3, 2, 9, tzinfo=UTC)

    def __init__(self, node):
        self.node = node
        self.pal = PalServiceStub(node.channel)
        self.catalog = CatalogServiceStub(node.channel)
        self.log = LogIngestServiceStub(node.channel)

    def add(self, video_id, course_id, position, **place):
        places = [Placement(course_id=course_id, position=position, **place)]
        self.catalog.Upsert(UpsertRequest(videos=[Video(video_id=video_id, title=video_id.title(), placements=places)]))

    def delete(self, *video_ids):
        self.catalog.Delete(DeleteRequest(video_ids=video_ids))

    def watch(self, learner_id, *video_ids, day=0):
        times = (self.origin + timedelta(days=day, minutes=10 * step) for step in range(len(video_ids)))
        events = [
            Event(kind="EVENT_KIND_VIEW", learner_id=learner_id, video_id=video_id, event_time=time)
            for video_id, time in zip(video_ids, times, strict=True)
        ]
        self.log.RecordEvents(RecordEventsRequest(events=events))

    def fill(self):
        """Three courses of 20 lessons, watched in order, except that everyone skips from art3 to art9."""
        publish_tiny_encoder(self.node.home)
        random = np.random.default_rng(0)
        for course in ("art", "bio", "law"):
            for lesson in range(20):
                self.add(f"{course}{lesson}", course, lesson)
            lessons = [f"{course}{lesson}" for lesson in range(20) if course != "art" or not 3 < lesson < 9]
            for learner in range(30 if course == "bio" else 20):
                self.watch(f"{course}-fan-{learner}", *lessons[: random.integers(6, 21)], day=learner)

    def train(self, name="pal", until=None, warm_start=False):
        return train_and_publish(self.node, name, until, warm_start)

    def ask(self, learner, top=0, model_version="", **wanted):
        """`learner` is an id, or a list of video ids to send as the history."""
        lists = {name: pb.VideoIds(video_ids=wanted[name]) for name in ("allow", "exclude") if name in wanted}
        request = pb.RecommendRequest(top=top, model_version=model_version, filter=pb.Filter(**wanted | lists))
        if isinstance(learner, str):
            request.learner_id = learner
        else:
            request.history.CopyFrom(pb.History(views=[pb.View(video_id=video_id) for video_id in learner]))
        return self.pal.Recommend(request)

    def videos(self, learner, **options):
        return [video.video_id for video in self.ask(learner, **options).recommendations]


@pytest.fixture(scope="session")
def trained_home(tmp_path_factory):
    """Holds pal-1, the counts alone, and pal-2, the blend, which is live."""
    home = tmp_path_factory.mktemp("trained")
    with Node(RuntimeSettings(home=home), BUILDERS, served=list(BUILDERS)) as node:
        school = School(node)
        school.fill()
        school.train("counts")
        school.train("pal")
    return home


@pytest.fixture
def empty(open_node):
    return School(open_node(**BUILDERS))


@pytest.fixture
def school(trained_home, home, empty):
    shutil.copytree(trained_home, home, dirs_exist_ok=True)
    return empty


@pytest.fixture(params=["pal", "counts", "untrained"])
def any_school(request, school, home):
    """What must hold whichever model answers."""
    if request.param == "untrained":
        (home / "models/pal.live").unlink()
    elif request.param == "counts":
        (home / "models/pal.live").write_text("pal-1")
    return school
