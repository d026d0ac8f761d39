import pytest

from waypost.catalog.v1 import catalog_pb2 as pb
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost.enricher.v1.enricher_pb2 import CatchUpRequest, GetProgressRequest
from waypost.enricher.v1.enricher_pb2_grpc import EnricherServiceStub
from waypost.log_ingest.v1.log_ingest_pb2 import RecordEventsRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_cli.services import BUILDERS
from waypost_runtime.server import running
from waypost_testing.encoders import publish_tiny_encoder
from waypost_testing.processes import wait_until


class Course:
    def __init__(self, node):
        self.node, self.catalog, self.enricher = (
            node,
            CatalogServiceStub(node.channel),
            EnricherServiceStub(node.channel),
        )

    def teach(self, video_id, unit, term, **fields):
        subtitles = [{"texts": [f"This is a {term}.", f"The {term} is useful."], "starts": [3, 8], "ends": [8, 12]}]
        video = pb.Video(
            video_id=video_id, subtitles=subtitles, placements=[{"course_id": "cs", "unit": unit}], **fields
        )
        self.catalog.Upsert(pb.UpsertRequest(videos=[video]))

    def ask(self, question_id, unit, text, **fields):
        question = pb.Question(question_id=question_id, course_ids=["cs"], unit=unit, text=text, **fields)
        self.catalog.Upsert(pb.UpsertRequest(questions=[question]))

    def catch_up(self):
        return [report.progress for report in self.enricher.CatchUp(CatchUpRequest())]

    def video(self, video_id):
        return self.catalog.GetVideo(pb.GetVideoRequest(video_id=video_id)).video

    def links(self, question_id):
        question = self.catalog.GetQuestion(pb.GetQuestionRequest(question_id=question_id)).question
        return [link.concept for link in question.annotations.links]


@pytest.fixture
def course(home, open_node):
    publish_tiny_encoder(home)
    course = Course(open_node(**BUILDERS))
    course.teach("hashing", "one", "hash table", concepts=["Hash key", "Zebra"])
    course.teach("trees", "two", "binary tree")
    course.ask("q", "one", "Hash table key or binary tree?")
    return course


def test_questions_link_to_their_own_units_concepts_and_teachers_links_stay(course):
    course.catch_up()
    video = course.video("hashing")
    assert list(video.concepts) == ["Hash key", "Zebra"]
    assert [(link.concept, list(link.times)) for link in video.annotations.links] == [("hash table", [3, 8])]
    assert set(course.links("q")) == {"hash table", "Hash key"}


def test_only_what_lags_is_done_again_even_after_a_restart(course, open_node, home):
    course.catch_up()
    course.teach("hashing", "one", "hash tree")
    restarted = Course(open_node(**BUILDERS))
    reports = restarted.catch_up()
    assert [(each.videos_done, each.videos_waiting) for each in (reports[0], reports[-1])] == [(1, 1), (2, 0)]
    assert set(course.links("q")) == {"hash tree", "Hash key"}
    assert len(restarted.catch_up()) == 1
    publish_tiny_encoder(home, seed=1)
    assert restarted.enricher.GetProgress(GetProgressRequest()).progress.videos_waiting == 2


def test_a_server_enriches_by_itself(course, monkeypatch):
    monkeypatch.setenv("WAYPOST_ENRICHER_POLL_SECONDS", "0.05")
    with running(course.node):
        wait_until(lambda: course.links("q"), "the links")
    assert "hash table" in course.links("q")


def test_the_tracer_uses_links_and_posts_get_theirs_when_asked(course, waypost):
    waypost("enrich")
    answer = {"kind": "EVENT_KIND_ANSWER", "question_id": "q", "correct": 1}
    post = {
        "kind": "EVENT_KIND_ACTIVITY",
        "activity": "comment",
        "video_id": "trees",
        "text": "Why is the tree binary?",
    }
    events = [
        {"learner_id": "ann", "course_id": "cs", "event_time": {"seconds": 1_700_000_000}, **each}
        for each in (answer, post)
    ]
    LogIngestServiceStub(course.node.channel).RecordEvents(RecordEventsRequest(events=events))
    assert {row["concept"] for row in waypost.rows("mastery", "ann")} == {"hash table", "Hash key"}
    assert [row["concept"] for row in waypost.rows("links", "posts")] == ["binary tree"]
