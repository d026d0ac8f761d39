from datetime import UTC, date, datetime

import polars as pl
import pytest

from waypost_school import playback, write_school
from waypost_tables.reading import open_table


def load(paths):
    tables = {}
    for kind, path in paths.items():
        table = open_table(path)
        batches = list(table.batches())
        assert table.kind == kind
        assert not any(batch.rejects for batch in batches)
        tables[kind] = pl.concat(batch.frame for batch in batches).drop("line")
    return tables


@pytest.fixture(scope="module")
def school(tmp_path_factory):
    return load(write_school(tmp_path_factory.mktemp("school"), learners=400))


def test_the_content_is_whole(school):
    videos = school["videos"]
    assert (len(school["courses"]), videos["video_id"].n_unique(), videos["title"].n_unique()) == (12, 300, 300)
    assert school["questions"]["options"].list.n_unique().eq(4).all()
    taught = {concepts[0]: row for row, concepts in enumerate(videos["concepts"])}
    assert len(taught) == 300
    assert all(
        taught[earlier] < row for row, concepts in enumerate(videos["concepts"].to_list()) for earlier in concepts[1:]
    )


def test_events_refer_to_content_and_to_enrolled_learners(school):
    students = school["enrolments"].filter(role="student")
    assert set(school["heartbeats"]["learner_id"]) == {f"learner-{n:04}" for n in range(1, 401)}
    assert 0 < len(school["enrolments"].filter(role="teacher")) < 20
    for kind, content, key in [("heartbeats", "videos", "video_id"), ("answers", "questions", "question_id")]:
        assert school[kind].join(school[content], on=[key, "course_id"], how="anti").is_empty()
    for kind in ("answers", "activity", "outcomes"):
        assert school[kind].join(students, on=["learner_id", "course_id"], how="anti").is_empty()


def test_heartbeats_are_in_order_with_jitter_seeks_speeds_and_repeats(school):
    beats = school["heartbeats"].join(school["videos"]["video_id", "duration"], on="video_id", maintain_order="left")
    assert beats["time"].is_sorted()
    assert beats["position"].is_between(0, beats["duration"]).all()
    steps = beats.select(
        gap=pl.col("time").diff().over("learner_id").dt.total_milliseconds() / 1000,
        moved=pl.col("position").diff().over("learner_id"),
        same=pl.col("video_id") == pl.col("video_id").shift().over("learner_id"),
    )
    assert steps["gap"].is_between(4.6, 5.4).mean() > 0.9
    assert steps["gap"].n_unique() > 100
    assert steps.filter(~pl.col("same"))["gap"].min() > 5  # Nobody watches two videos at once.
    playing = steps.filter("same", pl.col("gap") < 7)
    assert playing["moved"].min() < -10 < 20 < playing["moved"].max()
    assert beats["rate"].n_unique() == 4
    assert 0 < beats.is_duplicated().mean() < 0.02


def test_answers_follow_ability_practice_and_forgetting(school):
    answers = school["answers"]
    halves = answers.group_by("learner_id").agg(
        pl.len(), even=pl.col("correct").gather_every(2).mean(), odd=pl.col("correct").gather_every(2, 1).mean()
    )
    assert halves.filter(pl.col("len") > 30).select(pl.corr("even", "odd")).item() > 0.4
    tries = answers.with_columns(
        days=pl.col("time").diff().over("learner_id", "question_id").dt.total_days(),
        before=pl.col("correct").shift().over("learner_id", "question_id"),
    ).filter(before=1)
    soon, late = (tries.filter(when)["correct"].mean() for when in (pl.col("days") < 4, pl.col("days") > 14))
    assert soon > late + 0.05
    assert soon > answers["correct"].mean()


def test_dropouts_answer_nothing_after_the_cut_off(school):
    outcomes = school["outcomes"]
    assert 0.2 < outcomes["dropped"].mean() < 0.8
    answers = school["answers"].join(outcomes.filter("dropped"), on=["learner_id", "course_id"])
    assert (answers["time"] <= answers["time_right"]).all()


def test_a_seed_fixes_the_school(tmp_path):
    def files(name, seed):
        paths = write_school(tmp_path / name, learners=3, courses=1, seed=seed)
        return [path.read_bytes() for path in paths.values()]

    assert files("a", 1) == files("b", 1) != files("c", 2)


def test_a_school_made_to_measure(tmp_path, monkeypatch):
    monkeypatch.setattr(playback, "_BATCH_BEATS", 500)
    school = load(write_school(tmp_path, learners=40, courses=30, heartbeats=20_001, until=date(2030, 1, 2)))
    beats = school["heartbeats"]
    assert (len(beats), beats["learner_id"].n_unique(), school["videos"]["video_id"].n_unique()) == (20_001, 40, 750)
    assert beats["time"].is_sorted()
    assert datetime(2029, 11, 1, tzinfo=UTC) < beats["time"].max() < datetime(2029, 12, 31, tzinfo=UTC)


@pytest.mark.parametrize("size", [{"learners": 0}, {"learners": 1, "heartbeats": 10**6}])
def test_impossible_sizes(tmp_path, size):
    with pytest.raises(ValueError, match="learner"):
        write_school(tmp_path, **size)
