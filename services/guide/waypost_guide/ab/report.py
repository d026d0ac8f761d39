"""The paper's Table X: watch time and correct answers by arm, with the learner as the unit."""

from collections.abc import Iterator, Sequence

import grpc
import polars as pl
from scipy import stats

from waypost.guide.v1 import guide_pb2 as pb
from waypost.log_ingest.v1.log_ingest_pb2 import TABLE_ANSWERS, TABLE_VIEWINGS, ExportRequest, Table
from waypost_guide.notes import EXPOSURE, exported, read_notes
from waypost_runtime.errors import not_found

_FACTS = pl.Struct({"experiment": pl.String, "arm": pl.String, "plan": pl.List(pl.String)})


def report(channel: grpc.Channel, request: pb.GetReportRequest) -> pb.GetReportResponse:
    notes = read_notes(channel).filter(kind=EXPOSURE)
    exposed = notes.select("learner_id", pl.col("text").str.json_decode(_FACTS).struct.unnest(), exposed="time")
    exposed = exposed.filter(experiment=request.experiment).unique("learner_id", keep="first", maintain_order=True)
    if exposed.is_empty():
        raise not_found(f"nobody was exposed to an experiment {request.experiment!r}")

    def totals(table: "Table.ValueType", time: str, value: str) -> pl.DataFrame:
        until = request.until_time if request.HasField("until_time") else None
        parts = exported(channel, ExportRequest(table=table, course_id=request.course_id, until_time=until))
        later = (rows.join(exposed, "learner_id").filter(pl.col(time) >= pl.col("exposed")) for rows in parts)
        sums = pl.concat(rows.group_by("learner_id").agg(pl.sum(value), pl.len()) for rows in later)
        return sums.group_by("learner_id").sum()

    watched = totals(TABLE_VIEWINGS, "start", "seconds").select("learner_id", watch_seconds="seconds")
    answered = totals(TABLE_ANSWERS, "time", "correct").select(
        "learner_id", correct_rate=pl.col("correct") / pl.col("len")
    )
    if request.course_id and watched.is_empty() and answered.is_empty():
        raise not_found(f"nobody in the experiment has done anything in a course {request.course_id!r} yet")
    learners = exposed.join(watched, "learner_id", "left").join(answered, "learner_id", "left")
    return compare(
        learners.with_columns(pl.col("watch_seconds").fill_null(0)), exposed.sort("exposed")["plan"][0].to_list()
    )


def compare(learners: pl.DataFrame, plan: Sequence[str]) -> pb.GetReportResponse:
    """`learners` has arm, watch_seconds and correct_rate."""
    arms = list(dict.fromkeys([*plan, *learners["arm"].unique().sort()]))
    sizes = [int((learners["arm"] == arm).sum()) for arm in arms]
    planned = [learners.height * plan.count(arm) / len(plan) for arm in arms]
    split = 0.0 if not all(planned) else float(stats.chisquare(sizes, planned).pvalue) if len(arms) > 1 else 1.0
    outcomes = [each for measure in ("watch_seconds", "correct_rate") for each in _outcomes(learners, arms, measure)]
    return pb.GetReportResponse(outcomes=outcomes, split_p_value=split)


def _outcomes(learners: pl.DataFrame, arms: list[str], measure: str) -> Iterator[pb.Outcome]:
    samples = [learners.filter(arm=arm)[measure].drop_nulls().to_numpy() for arm in arms]
    for arm, own in zip(arms, samples, strict=True):
        outcome = pb.Outcome(arm=arm, measure=measure, learners=len(own), mean=own.mean() if len(own) else None)
        if arm != arms[0] and min(len(own), len(samples[0])) > 1 and own.std() + samples[0].std():
            test = stats.ttest_ind(own, samples[0], equal_var=False)
            outcome.difference, outcome.p_value = own.mean() - samples[0].mean(), float(test.pvalue)
            outcome.low, outcome.high = map(float, test.confidence_interval())
        yield outcome
