import shutil
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import grpc
import numpy as np
import polars as pl
import pytest

from waypost.catalog.v1 import catalog_pb2
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost.knowledge_tracer.v1 import knowledge_tracer_pb2 as pb
from waypost.knowledge_tracer.v1.knowledge_tracer_pb2_grpc import KnowledgeTracerServiceStub
from waypost.log_ingest.v1.event_pb2 import Event
from waypost.log_ingest.v1.log_ingest_pb2 import EraseLearnerRequest, RecordEventsRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_cli.services import BUILDERS
from waypost_knowledge_tracer.training.publishing import train_and_publish
from waypost_runtime.node import Node
from waypost_runtime.settings import RuntimeSettings
from waypost_testing.encoders import publish_tiny_encoder

ORIGIN = datetime(2026, 3, 2, tzinfo=UTC)
CONCEPTS = ("counting", "adding", "multiplying")


class School:
    def __init__(self, node):
        self.tracer, self.log = KnowledgeTracerServiceStub(node.channel), LogIngestServiceStub(node.channel)
        self.catalog, self.minutes = CatalogServiceStub(node.channel), 0

    def upsert(self, **content):
        self.catalog.Upsert(catalog_pb2.UpsertRequest(**content))

    def answer(self, learner, *answers):
        events = []
        for question_id, correct in answers:
            self.minutes += 1
            events.append(
                Event(
                    kind="EVENT_KIND_ANSWER",
                    learner_id=learner,
                    question_id=question_id,
                    correct=correct,
                    event_time=self.now,
                )
            )
        self.log.RecordEvents(RecordEventsRequest(events=events))

    @property
    def now(self):
        return ORIGIN + timedelta(minutes=self.minutes)

    def chances(self, learner, *question_ids, **options):
        request = pb.PredictRequest(learner_id=learner, question_ids=question_ids, **{"time": self.now} | options)
        return [each.probability for each in self.tracer.Predict(request).predictions]

    def suggested(self, learner, **options):
        request = pb.SuggestQuestionsRequest(learner_id=learner, **{"time": self.now} | options)
        return self.tracer.SuggestQuestions(request).suggestions


@pytest.fixture(scope="module")
def trained_home(tmp_path_factory):
    home, random = tmp_path_factory.mktemp("trained"), np.random.default_rng(0)
    publish_tiny_encoder(home)
    with Node(RuntimeSettings(home=home), BUILDERS) as node:
        school = School(node)
        questions = [
            {"question_id": f"{name}{n}", "concepts": [name], "course_ids": ["maths"]}
            for name in CONCEPTS
            for n in range(4)
        ]
        links = [{"concept": later, "requires": needed} for needed, later in pairwise(CONCEPTS)]
        school.upsert(questions=questions, prerequisites=links)
        for learner in range(60):
            skill = random.random()
            school.answer(
                f"pupil{learner}",
                *((each["question_id"], random.random() < skill) for each in random.choice(questions, 20)),
            )
        train_and_publish(node, "qmirt", None)
        train_and_publish(node, None, None)
    return home


@pytest.fixture
def school(trained_home, home, open_node):
    shutil.copytree(trained_home, home)
    return School(open_node(**BUILDERS))


def test_an_answer_counts_at_once_and_an_erasure_too(school):
    [fresh] = school.chances("ann", "adding0")
    school.answer("ann", ("adding1", 1), ("adding2", 1))
    [better] = school.chances("ann", "adding0")
    then = school.now
    school.answer("ann", *[("adding3", 0)] * 4)
    assert school.chances("ann", "adding0")[0] < fresh < better
    assert school.chances("ann", "adding0", time=then) == pytest.approx([better], abs=1e-5)
    school.log.EraseLearner(EraseLearnerRequest(learner_id="ann"))
    assert school.tracer.Predict(pb.PredictRequest(learner_id="ann")).fallback == pb.FALLBACK_NO_HISTORY


def test_trace_goes_on_from_the_stored_history_under_any_alias(school, waypost, tmp_path):
    school.answer("ann", ("adding1", 1), ("adding2", 1))
    school.log.RecordEvents(RecordEventsRequest(events=[Event(kind="EVENT_KIND_ALIAS", learner_id="ann", alias="007")]))
    file, now = tmp_path / "new.csv", school.now.isoformat()
    file.write_text(
        f"learner_id,question_id,correct,time\n007,adding0,0,{now}\nbob,adding0,1,\n007,adding3,?,\n007,adding0,1,{now}\n"
    )
    rows = waypost.rows("trace", file, status=1)
    assert [row["learner_id"] for row in rows] == ["007", "bob", "007"]
    first, newcomer, after_a_slip = (float(row["probability"]) for row in rows)
    assert [first, newcomer] == pytest.approx(
        school.chances("ann", "adding0") + school.chances("bob", "adding0"), abs=1e-4
    )
    assert after_a_slip < first
    assert float(waypost.rows("trace", file, "--frozen", status=1)[2]["probability"]) == pytest.approx(first, abs=1e-5)


def test_a_stored_answer_is_not_predicted_from_itself(school):
    [fresh] = school.chances("ann", "adding1")
    school.answer("ann", ("adding1", 1))
    stored = {"learner_ids": ["ann"], "question_ids": ["adding1"], "correct": [1]}
    response = school.tracer.Trace(pb.TraceRequest(**stored, time_millis=[int(school.now.timestamp() * 1000)]))
    assert list(response.probabilities) == pytest.approx([fresh], abs=1e-4)


def test_mastery_over_time_for_a_learner_a_class_and_an_export(school, waypost):
    school.answer("ann", ("adding0", 0), ("adding1", 1), ("adding2", 1))
    times = [school.now + timedelta(days=300), ORIGIN + timedelta(minutes=1), school.now]
    request = pb.GetMasteryRequest(
        learner_id="ann", times=times, concepts=["adding"], model_version="qmirt", with_model_levels=True
    )
    forecast, past, present = (snapshot.concepts[0] for snapshot in school.tracer.GetMastery(request).snapshots)
    assert (past.evidence, present.evidence) == (1, 3)
    assert max(past.mastery, forecast.mastery) < present.mastery
    assert past.model_level < present.model_level
    whole = school.tracer.GetClassMastery(pb.GetClassMasteryRequest(learner_ids=["nobody", "ann"], time=school.now))
    assert [each.concept for each in whole.concepts] == sorted(CONCEPTS)
    assert [list(each.evidence) for each in whole.learners] == [[0, 0, 0], [3, 0, 0]]
    assert whole.learners[1].mastery[0] == pytest.approx(present.mastery) == whole.concepts[0].mean_mastery
    [shown] = waypost.rows("mastery", "ann", "--at", school.now.isoformat())
    [exported] = waypost.rows(
        "export", "mastery", "--learner", "ann", "--until", school.now.isoformat(), "--pseudonymise"
    )
    assert float(shown["mastery"]) == pytest.approx(present.mastery, abs=1e-4) == float(exported["mastery"])
    assert exported["learner_id"] != "ann"
    assert waypost.rows("mastery", "--course", "maths")[0]["practised"] == "61"


def test_suggestions_follow_prerequisites_and_bring_back_what_faded(school):
    assert {(each.concept, each.purpose) for each in school.suggested("ann")} == {("counting", pb.PURPOSE_LEARN)}
    school.answer("ann", ("adding0", 0))
    assert school.suggested("ann")[0].reason == '"counting" is needed for "adding"'
    school.answer("ann", *[(f"counting{n % 4}", 1) for n in range(16)])
    assert (school.suggested("ann")[0].concept, school.suggested("ann")[0].purpose) == ("adding", pb.PURPOSE_PRACTISE)
    level = (
        school.tracer.GetMastery(pb.GetMasteryRequest(learner_id="ann", times=[school.now])).snapshots[0].concepts[1]
    )
    [later] = school.suggested("ann", top=1, time=school.now + timedelta(days=900), threshold=level.mastery - 1e-4)
    assert (later.concept, later.purpose) == ("counting", pb.PURPOSE_REVIEW)


def test_closed_and_deleted_questions_are_never_suggested_and_a_circle_blocks_nothing(school):
    school.upsert(
        prerequisites=[{"concept": "counting", "requires": "multiplying"}],
        questions=[{"question_id": "adding0", "placements": [{"course_id": "maths", "restriction": {"closed": True}}]}],
    )
    school.catalog.Delete(catalog_pb2.DeleteRequest(question_ids=["adding1"]))
    found = {each.question_id for each in school.suggested("ann", top=50, exclude_question_ids=["adding2"])}
    assert len(found) == 9
    assert not found & {"adding0", "adding1", "adding2"}


def test_a_new_question_gets_its_prior_from_its_text_or_its_teacher(school, waypost, tmp_path):
    random, words = np.random.default_rng(0), ["river", "stone", "cloud", "market", "engine", "garden"]
    hard = random.random(300) < 0.5
    pl.DataFrame(
        {
            "question_id": [f"text{n}" for n in range(300)],
            "text": [f"{'Prove' if flag else 'Name'} the {' '.join(random.choice(words, 3))}" for flag in hard],
            "passage": [f"A {' '.join(random.choice(words, 4))}. The {random.choice(words)}." for _ in hard],
            "difficulty": 0.2 + 0.6 * hard,
        }
    ).write_csv(tmp_path / "questions.csv")
    waypost("train", "difficulty", tmp_path / "questions.csv")
    wordings = [pb.Wording(text=f"{verb} the river", passage="One stone. Two clouds.") for verb in ("Prove", "Name")]
    proof, name = school.tracer.EstimateDifficulty(pb.EstimateDifficultyRequest(questions=wordings)).estimates
    assert all(proof.by_method[method] > name.by_method[method] + 0.3 for method in ("tacnn", "encoder"))
    assert [each.sentence for each in proof.sentences] == ["One stone.", "Two clouds."]
    assert len(waypost.rows("difficulty", tmp_path / "questions.csv")) == 300
    new = {
        "proof": {"text": "Prove the river"},
        "name": {"text": "Name the river"},
        "told": {"difficulty": 1},
        "bare": {},
    }
    school.upsert(questions=[{"question_id": id_, "concepts": ["adding"], **own} for id_, own in new.items()])
    proof, name, told, bare = school.chances("ann", *new)
    assert max(proof, told) < bare < name


def test_ncd_with_pal_trains_and_serves(school, waypost):
    assert "waypost train pal" in waypost("train", "tracer", "--model", "NCD+PAL", status=1).err
    views = [
        Event(
            kind="EVENT_KIND_VIEW",
            learner_id=f"pupil{n}",
            video_id=f"v{n % 3 + step}",
            event_time=ORIGIN - timedelta(hours=9 - step),
        )
        for n in range(60)
        for step in range(3)
    ]
    school.log.RecordEvents(RecordEventsRequest(events=views))
    waypost("train", "pal")
    waypost("train", "tracer", "--model", "NCD+PAL")
    assert 0 < school.chances("pupil1", "adding0", time=None)[0] < 1
    rows = waypost.rows(
        "evaluate",
        "tracer",
        "--model",
        "ncd",
        "--model",
        "ncd_pal",
        "--first",
        70,
        "--data",
        50,
        "--data",
        100,
        "--seeds",
        2,
    )
    assert [(row["data"], row["model"]) for row in rows] == [
        (share, name) for share in ("50%", "100%") for name in ("ncd", "ncd_pal")
    ]
    assert min(float(row["auc"]) for row in rows) > 0.65


def test_an_untrained_system_answers_and_says_so(waypost, tmp_path):
    (tmp_path / "new.csv").write_text("learner_id,question_id,correct\nann,q,1\nann,q,1\n")
    printed = waypost("trace", tmp_path / "new.csv")
    assert "No model is published" in printed.err
    assert "it found 0" in waypost("train", "tracer", status=1).err


@pytest.mark.parametrize(
    ("method", "fields", "code"),
    [
        ("Predict", {}, "INVALID_ARGUMENT"),
        ("Predict", {"learner_id": "ann", "model_version": "tracer-9"}, "NOT_FOUND"),
        ("Trace", {"learner_ids": ["ann"]}, "INVALID_ARGUMENT"),
        ("Trace", {"learner_ids": ["ann"], "question_ids": ["q"], "correct": [2]}, "INVALID_ARGUMENT"),
        ("GetMastery", {"learner_id": "ann", "concepts": ["nothing"]}, "NOT_FOUND"),
        ("GetClassMastery", {"course_id": "nothing"}, "NOT_FOUND"),
        ("SuggestQuestions", {"learner_id": "ann", "threshold": 80}, "INVALID_ARGUMENT"),
        ("EstimateDifficulty", {}, "FAILED_PRECONDITION"),
    ],
)
def test_bad_requests_are_refused(school, method, fields, code):
    with pytest.raises(grpc.RpcError) as refusal:
        getattr(school.tracer, method)(getattr(pb, f"{method}Request")(**fields))
    assert refusal.value.code().name == code
