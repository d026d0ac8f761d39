import json
from datetime import UTC, datetime, timedelta

import grpc
import numpy as np
import polars as pl
import pytest

from waypost.guide.v1 import guide_pb2 as pb
from waypost_guide.ab.assignment import arm_of
from waypost_guide.ab.report import compare


def test_a_planted_effect_is_found_and_what_came_before_exposure_is_not_counted(serve, monkeypatch, waypost):
    monkeypatch.setenv("WAYPOST_GUIDE_EXPERIMENTS", json.dumps({"spring": ["off", "on"]}))
    site, random, events = serve(), np.random.default_rng(0), []
    for learner in map(str, range(160)):
        is_on = site.client.guide.Assign(pb.AssignRequest(experiment="spring", learner_id=learner)).arm == "on"
        view, later = (
            {"kind": "EVENT_KIND_VIEW", "learner_id": learner, "video_id": "cs0"},
            datetime.now(UTC) + timedelta(seconds=1),
        )
        events += [view | {"seconds": 9000 * is_on, "event_time": later - timedelta(days=1)}]
        events += [view | {"seconds": random.gamma(9, 50) + 120 * is_on, "event_time": later}]
        events += [
            {
                "kind": "EVENT_KIND_ANSWER",
                "learner_id": learner,
                "question_id": "q",
                "correct": random.random(),
                "event_time": later,
            }
        ]
    site.client.record(*events)
    rows = {row["measure"]: row for row in waypost.rows("experiment", "spring") if row["arm"] == "on"}
    assert 0 < float(rows["watch_seconds"]["low"]) < 120 < float(rows["watch_seconds"]["high"])
    assert float(rows["correct_rate"]["low"]) < 0 < float(rows["correct_rate"]["high"])
    assert waypost.rows("export", "activity") == []
    for learner in map(str, range(6)):
        assert ("not switched on" in site.page(site.link("learner", learner))) == (
            arm_of("spring", ["off", "on"], learner) == "off"
        )


def test_an_experiment_waits_for_its_models(serve, monkeypatch):
    monkeypatch.setenv("WAYPOST_GUIDE_EXPERIMENTS", json.dumps({"late": ["pal-1", "pal-9"], "same": ["on", "pal-1"]}))
    site = serve()
    assert all("Next lesson" in site.page(site.link("learner", f"cs-{number}")) for number in (1, 3, 5))
    with pytest.raises(grpc.RpcError, match="needs pal-9"):
        site.client.guide.Assign(pb.AssignRequest(experiment="late", learner_id="cs-1"))
    with pytest.raises(grpc.RpcError, match="nobody was exposed"):
        site.client.guide.GetReport(pb.GetReportRequest(experiment="late"))
    with pytest.raises(grpc.RpcError, match="in a course 'nope'"):
        site.client.guide.GetReport(pb.GetReportRequest(experiment="same", course_id="nope"))


def test_about_one_in_twenty_runs_without_an_effect_is_significant():
    random = np.random.default_rng(0)
    learners = pl.DataFrame(
        {
            "watch_seconds": random.lognormal(6, 1, 400) * (random.random(400) < 0.7),
            "correct_rate": random.beta(4, 2, 400),
        }
    )
    outcomes, splits = [], []
    for run in range(500):
        arms = pl.Series([arm_of(f"run{run}", ["off", "on"], str(learner)) for learner in range(400)])
        report = compare(learners.with_columns(arm=arms), ["off", "on"])
        outcomes += [each.p_value < 0.05 for each in report.outcomes if each.arm == "on"]
        splits.append(report.split_p_value < 0.05)
    assert (np.mean(outcomes), np.mean(splits)) == pytest.approx((0.05, 0.05), abs=0.02)


def test_a_lopsided_split_is_noticed_unless_it_was_planned():
    learners = pl.DataFrame({"arm": ["off"] * 200 + ["on"] * 100, "watch_seconds": 1.0, "correct_rate": 1.0})
    assert (
        compare(learners, ["off", "on"]).split_p_value < 0.001 < compare(learners, ["off", "off", "on"]).split_p_value
    )
