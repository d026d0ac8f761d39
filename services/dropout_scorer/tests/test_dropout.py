import shutil
from datetime import UTC, datetime, timedelta

import grpc
import numpy as np
import polars as pl
import pytest

from waypost.dropout_scorer.v1 import dropout_scorer_pb2 as pb
from waypost.dropout_scorer.v1.dropout_scorer_pb2_grpc import DropoutScorerServiceStub
from waypost.log_ingest.v1.event_pb2 import Event
from waypost.log_ingest.v1.log_ingest_pb2 import EraseLearnerRequest, RecordEventsRequest
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_cli.importing import import_paths
from waypost_cli.services import BUILDERS
from waypost_dropout_scorer.ledger import DAY
from waypost_dropout_scorer.options import LabelSource
from waypost_dropout_scorer.training.examples import Study
from waypost_dropout_scorer.training.publishing import train_and_publish
from waypost_runtime.node import Node
from waypost_runtime.settings import RuntimeSettings
from waypost_tables.options import ReadOptions

ORIGIN = datetime(2026, 1, 5, 12, tzinfo=UTC)
HOLIDAY = range(40, 50)


def day(number):
    return ORIGIN + timedelta(days=int(number))


def write_activity(path, learners=300):
    """Eighty days. The keener a learner, the more often they come and the longer they stay."""
    random, rows = np.random.default_rng(0), []
    for learner in range(learners):
        keenness = random.uniform(0.15, 0.9)
        days = np.flatnonzero(random.random(80) < keenness)
        rows += [
            (f"l{learner}", "maths", day(n), "page")
            for n in days[days < random.exponential(120 * keenness) + 3]
            if n not in HOLIDAY
        ]
    pl.DataFrame(rows, ["learner_id", "course_id", "time", "kind"], orient="row").write_csv(path)
    return path


@pytest.fixture(scope="module")
def trained_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("trained")
    with Node(RuntimeSettings(home=home), BUILDERS) as node:
        import_paths(node, [write_activity(home / "activity.csv")], ReadOptions())
        train_and_publish(node, "xgboost", None, LabelSource.auto, 10)
    return home


@pytest.fixture
def node(trained_home, home, open_node):
    shutil.copytree(trained_home, home)
    return open_node(**BUILDERS)


def record(node, *events):
    results = LogIngestServiceStub(node.channel).RecordEvents(RecordEventsRequest(events=events)).results
    assert not any(result.cause for result in results)


def visit(learner, number, **fields):
    fields = {"kind": "EVENT_KIND_ACTIVITY", "activity": "page", "course_id": "maths"} | fields
    return Event(learner_id=learner, event_time=day(number), **fields)


def enrolment(learner, **fields):
    return Event(kind="EVENT_KIND_ENROLMENT", learner_id=learner, course_id="maths", **{"role": "student"} | fields)


def listed(node, **options):
    request = pb.ListRisksRequest(course_id="maths", page_size=5000, **options)
    return list(DropoutScorerServiceStub(node.channel).ListRisks(request).risks)


def test_later_events_change_no_earlier_score(node):
    before = listed(node, as_of_time=day(30))
    later = [visit(f"l{n}", 31 + n % 3) for n in range(200)] + [visit("newcomer", 31), visit("l1", 32, course_id="art")]
    later += [visit(f"l{n}", 31, activity="comment") for n in range(9)]
    later += [
        visit("l2", 31, kind="EVENT_KIND_ANSWER", question_id="q", correct=1),
        visit("l3", 31, kind="EVENT_KIND_VIEW", video_id="v"),
    ]
    record(node, *later)
    assert listed(node, as_of_time=day(30)) == before


def test_no_label_spans_a_holiday_or_the_end_of_the_data_and_passing_is_no_dropping_out(node):
    record(node, *(enrolment(f"l{n}", passed=True) for n in range(20)))
    study = Study(node.channel, LabelSource.derived, 10, None)
    labels, ledger = study.examples.labels, study._ledger
    days = set(((labels.moments.as_of - ORIGIN.timestamp() * 1000) // DAY).astype(int).tolist())
    assert days & set(range(30)) and days & set(range(50, 69))  # noqa: PT018
    assert not days & {*range(HOLIDAY.start - 10, HOLIDAY.stop - 1), *range(70, 90)}
    passed = ledger.enrolments.passed[labels.moments.rows]
    assert passed.any()
    assert not labels.dropped[passed].any()


def test_a_score_says_what_it_predicts_and_why_in_the_learners_figures(node):
    record(node, visit("gone", 55), *(visit("keen", number) for number in range(50, 80)))
    scorer = DropoutScorerServiceStub(node.channel)
    gone, keen = (scorer.GetRisks(pb.GetRisksRequest(learner_id=learner)) for learner in ("gone", "keen"))
    assert "next 10 days" in gone.basis.prediction
    assert gone.risks[0].probability > 0.8 > 0.15 > keen.risks[0].probability
    assert gone.risks[0].reasons[0].text == "No visit for 24 days"
    assert gone.risks[0].as_of_time.ToDatetime(UTC) == day(79)
    risks = listed(node)
    assert gone.risks[0] in risks
    assert all(1 <= len(risk.reasons) <= 3 for risk in risks)


def test_the_list_is_ranked_and_paged_and_holds_only_current_learners(node):
    record(node, enrolment("l0", role="teacher"), enrolment("l1", passed=True), enrolment("l2", end_time=day(60)))
    LogIngestServiceStub(node.channel).EraseLearner(EraseLearnerRequest(learner_id="l3"))
    scorer, request, risks = (
        DropoutScorerServiceStub(node.channel),
        pb.ListRisksRequest(course_id="maths", page_size=70),
        [],
    )
    while not risks or request.page_token:
        page = scorer.ListRisks(request)
        risks, request.page_token = [*risks, *page.risks], page.next_page_token
    assert risks == listed(node) == sorted(risks, key=lambda risk: -risk.probability)
    assert len(risks) == page.total_size > 250
    assert not {"l0", "l1", "l2", "l3"} & {risk.learner_id for risk in risks}
    with pytest.raises(grpc.RpcError, match="no enrolment to score"):
        scorer.GetRisks(pb.GetRisksRequest(learner_id="l0"))


def test_text_cannot_become_a_formula(node, waypost):
    record(node, visit("=cmd()", 70))
    assert [row["learner_id"] for row in waypost.rows("risk") if "cmd" in row["learner_id"]] == ["'=cmd()"]


def test_every_classifier_is_calibrated_and_beats_the_rule(node, waypost):
    rows = {row["model"]: row for row in waypost.rows("evaluate", "dropout")}
    for model in ("xgboost", "logistic", "dnn"):
        assert float(rows[model]["auc"]) > float(rows["no visit for 7 days"]["auc"])
        assert float(rows[model]["calibration_error"]) < 0.1
    version = waypost("train", "dropout", "--model", "dnn").out.strip()
    assert waypost.rows("risk", "--top", 1)[0]["model_version"] == version


def test_too_little_data_gives_a_refusal_and_a_labelled_rule(waypost, tmp_path):
    assert "too little data" in waypost("train", "dropout", write_activity(tmp_path / "few.csv", 12), status=1).err
    assert {(row["probability"], row["source"]) for row in waypost.rows("risk")} == {("", "rule")}


def test_outcomes_are_learned_and_pals_vectors_used_where_only_they_tell(waypost, tmp_path):
    """Everyone watches as much, at the same times. Only which videos they chose tells who drops out."""
    views = [
        (f"l{n}", f"{'ab'[n % 2]}{n // 2 % 4 + step}", day(step), "maths") for n in range(240) for step in range(5)
    ]
    pl.DataFrame(views, ["learner_id", "video_id", "time", "course_id"], orient="row").write_csv(tmp_path / "views.csv")
    pl.DataFrame(
        {"learner_id": [f"l{n}" for n in range(200)], "course_id": "maths", "dropped": [0, 1] * 100, "time": day(6)}
    ).write_csv(tmp_path / "outcomes.csv")
    pl.DataFrame({"learner_id": ["l0", "l1"], "course_id": "maths", "time": day(5), "kind": "page"}).write_csv(
        tmp_path / "activity.csv"
    )
    assert "no better" in waypost("train", "dropout", tmp_path, status=1).err
    waypost("train", "pal")
    assert "are used" in waypost("train", "dropout").err
    risks = {row["learner_id"]: float(row["probability"]) for row in waypost.rows("risk", "--at", day(6).isoformat())}
    assert risks["l231"] > 0.8 > 0.2 > risks["l230"]
