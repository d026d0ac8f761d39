import numpy as np
import polars as pl
import pytest

from waypost_testing.encoders import publish_tiny_encoder

TOPICS = ["quantum field theory", "tax law", "garden design", "baking bread"]


@pytest.fixture
def load(home, waypost, tmp_path):
    publish_tiny_encoder(home)

    def load(**tables):
        for name, rows in tables.items():
            pl.DataFrame(rows).write_csv(tmp_path / f"{name}.csv")
        waypost("import", "--append", *(tmp_path / f"{name}.csv" for name in tables))

    return load


def view(learner, video_id, percentage=100):
    return {"learner_id": f"l{learner}", "video_id": video_id, "watch_percentage": percentage}


def test_rates_count_each_learner_once_and_need_an_audience(load, waypost):
    load(
        videos=[{"video_id": video_id, "course_id": "c"} for video_id in ("a", "b")],
        enrolments=[
            {"learner_id": f"l{n}", "course_id": "c", "role": "student" if n < 20 else "teacher"} for n in range(21)
        ],
        views=[view(n, "a", 100 if n < 4 else 30) for n in (*range(16), 0, 20)] + [view(n, "b") for n in range(5)],
        activity=[
            {"learner_id": f"l{n}", "course_id": "c", "video_id": "a", "kind": "comment", "time": "2026-03-01"}
            for n in (0, 1, 20)
        ],
    )
    rates = {(row["measure"], row["resource_id"]): (row["audience"], row["rate"]) for row in waypost.rows("quality")}
    assert rates["course_completion", "c"] == ("20", "0.25")
    assert rates["video_completion", "a"] == ("16", "0.25")
    assert rates["video_comments", "a"] == ("16", "0.125")
    assert rates["video_completion", "b"] == ("5", "")
    assert "too little data" in waypost("train", "resources", status=1).err


def catalogue(load, finishers_of):
    videos = [{"video_id": f"v{n}", "title": TOPICS[n % 4], "course_id": f"c{n % 4}"} for n in range(120)]
    views = [
        view(learner, f"v{n}", 100 if learner < finishers_of(n) else 20) for learner in range(12) for n in range(120)
    ]
    load(videos=videos, views=views)


@pytest.mark.parametrize("encoder", ["text", "pal"])
def test_content_predicts_unwatched_videos_and_shows_surprises(load, waypost, encoder):
    catalogue(load, lambda n: 0 if n == 3 else 1 + 3 * (n % 4))
    if encoder == "pal":
        waypost("train", "pal")
    waypost("train", "resources", "--trials", 3)
    load(videos=[{"video_id": "new", "title": TOPICS[3], "course_id": "c3"}])
    [new] = [row for row in waypost.rows("quality", "--measure", "video_completion") if row["resource_id"] == "new"]
    assert (new["audience"], new["observed_quartile"], new["predicted_quartile"]) == ("0", "", "4")
    assert waypost.rows("quality", "--surprises")[0]["resource_id"] == "v3"


def test_rates_that_content_cannot_tell_give_no_surprises(load, waypost, tmp_path):
    finishers = np.random.default_rng(0).integers(13, size=120)
    catalogue(load, finishers.__getitem__)
    rows = waypost.rows("evaluate", "resources", "--trials", 2, "--splits", 10, "--plot", tmp_path / "plot.png")
    assert [row["inputs"] for row in rows][:2] == ["chance", "text"]
    assert max(float(row["macro_f1"]) for row in rows) < 0.4
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    waypost("train", "resources", "--trials", 2)
    assert waypost.rows("quality", "--surprises") == []
