import shutil
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import httpx2
import numpy as np
import pytest

from waypost.catalog.v1.catalog_pb2 import UpsertRequest
from waypost.client import Client
from waypost.guide.v1 import guide_pb2 as pb
from waypost.log_ingest.v1.event_pb2 import Event
from waypost_cli.services import BUILDERS
from waypost_guide.access import Keys
from waypost_guide.settings import GuideSettings
from waypost_pal.training.publishing import train_and_publish
from waypost_runtime.node import Node
from waypost_runtime.server import running
from waypost_runtime.settings import RuntimeSettings
from waypost_testing.encoders import publish_tiny_encoder

TOPICS = {
    "cs": ["Arrays", "Loops", "Time complexity", "Recursion"],
    "maths": ["Sums", "Limits", "Time complexity", "Proofs"],
}
MARKUP = '<img src=x onerror="document.title=1">'


class Site:
    """A running server, as its callers see it."""

    markup = MARKUP

    def __init__(self, node, client):
        self.node, self.client, self.keys = node, client, Keys.of(node.home, GuideSettings())
        self.http = httpx2.Client(base_url="/".join(self.link("operator").split("/")[:3]), trust_env=False, timeout=60)

    def link(self, role, person_id="", course_id="", **more):
        request = pb.CreateLinkRequest(role=f"ROLE_{role.upper()}", person_id=person_id, course_id=course_id, **more)
        return self.client.guide.CreateLink(request).url

    def page(self, url):
        """Once no panel is pending."""
        while "http-equiv" in (response := self.http.get(url)).text:
            pass
        assert response.status_code == 200, response.text
        return response.text

    def post(self, path, body, scope="admin"):
        return self.http.post(path, json=body, headers={"Authorization": f"Bearer {self.keys.api_key(scope)}"})

    def upsert(self, **content):
        self.client.catalog.Upsert(UpsertRequest(**content))

    def search(self, query, **options):
        return self.client.guide.Search(pb.SearchRequest(query=query, **options))

    def found(self, query, **options):
        return [hit.video_id for hit in self.search(query, **options).hits]


def fill(client):
    """Thirty learners in each of two courses. Those with odd numbers left after two lessons, ten days ago."""
    random, start = np.random.default_rng(0), datetime.now(UTC) - timedelta(days=12)
    for course, topics in TOPICS.items():
        videos = [
            {
                "video_id": f"{course}{n}",
                "title": topic,
                "duration": 100,
                "concepts": [topic],
                "subtitles": [
                    {
                        "texts": ["Welcome.", "Sit down.", f"Now {topic.lower()}."],
                        "starts": [0, 30, 75.5],
                        "ends": [30, 75, 99],
                    }
                ],
                "placements": [{"course_id": course, "position": n, "url": f"https://lms.example/{course}/{n}"}],
            }
            for n, topic in enumerate(topics)
        ]
        questions = [
            {
                "question_id": f"{course}-q{n}",
                "course_ids": [course],
                "concepts": [topic],
                "text": f"Define {topic.lower()}.",
            }
            for n, topic in enumerate(topics)
        ]
        client.catalog.Upsert(
            UpsertRequest(
                videos=videos, questions=questions, objectives=[{"course_id": course, "text": "Design an algorithm"}]
            )
        )
        events = []
        for learner in range(30):
            who = {"learner_id": f"{course}-{learner}", "course_id": course}
            for n in range(2 if learner % 2 else 4):
                time, end = start + timedelta(days=[0, 1, 10, 11][n]), 45 if learner % 2 else 100
                events += [
                    Event(kind="EVENT_KIND_PLAY", video_id=f"{course}{n}", position=0, event_time=time, **who),
                    Event(
                        kind="EVENT_KIND_PAUSE",
                        video_id=f"{course}{n}",
                        position=end,
                        event_time=time + timedelta(seconds=end),
                        **who,
                    ),
                    Event(
                        kind="EVENT_KIND_ANSWER",
                        question_id=f"{course}-q{n}",
                        correct=random.random() < 0.6,
                        event_time=time,
                        **who,
                    ),
                ]
        client.record(*events)
    links = [
        ("Time complexity", "Loops"),
        ("Loops", "Arrays"),
        ("Arrays", "Time complexity"),
        ("Recursion", "Time complexity"),
    ]
    client.catalog.Upsert(
        UpsertRequest(prerequisites=[{"concept": later, "requires": needed} for later, needed in links])
    )


@pytest.fixture(scope="session")
def filled_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("filled")
    publish_tiny_encoder(home)
    settings = RuntimeSettings(home=home, port=0, metrics_port=0)
    served = [name for name in BUILDERS if name != "guide"]
    with (
        Node(settings, BUILDERS, served) as node,
        running(node, jobs=False) as server,
        Client(server.address) as client,
    ):
        fill(client)
        train_and_publish(node, "counts", None)
    return home


@pytest.fixture
def serve(filled_home, home, open_node):
    """Starts the site, after the test has chosen its settings."""
    shutil.copytree(filled_home, home)
    with ExitStack() as stack:

        def start(without=()):
            node = open_node(**{name: build for name, build in BUILDERS.items() if name not in ("enricher", *without)})
            site = Site(node, stack.enter_context(Client(stack.enter_context(running(node)).address, 60)))
            stack.enter_context(site.http)
            return site

        yield start


@pytest.fixture
def site(serve):
    return serve()
