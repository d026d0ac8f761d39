"""PAL on generated data of the paper's size, beside RecTools' SASRec on the same catalogue.

The videos have no text, so the one-time work of the text encoder is not in the figures.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from run import run_peer

from waypost.pal.v1.pal_pb2 import RecommendManyRequest
from waypost_pal.histories import Histories, spread
from waypost_pal.model import Model
from waypost_testing.benchmarks import Home, latency, report, timed

VIDEOS, COURSES, LEARNERS, VIEWINGS = 181_951, 4_124, 117_992, 2_700_000
IN_BULK = 5000


def generate(folder: Path, times: float) -> pl.DataFrame:
    """Courses differ in length and, with a long tail, in audience. Most learners start at the first lesson."""
    random, learners = np.random.default_rng(0), round(LEARNERS * times)
    lengths = random.lognormal(0, 0.6, COURSES)
    sizes = 1 + random.multinomial(VIDEOS - COURSES, lengths / lengths.sum())
    firsts, (courses, videos) = sizes.cumsum() - sizes, spread(np.zeros_like(sizes), sizes)
    catalogue = {"video_id": np.arange(VIDEOS), "course_id": courses, "position": videos}
    pl.DataFrame(catalogue).write_csv(folder / "videos.csv")
    appeal = 1 / np.arange(10, COURSES + 10)
    runs = random.geometric(1 / 10, round(VIEWINGS * times / 10))
    course = random.choice(COURSES, len(runs), p=appeal / appeal.sum())
    who = np.sort(
        np.concatenate([np.arange(learners), (learners * random.random(len(runs) - learners) ** 3).astype(int)])
    )
    owners, steps = spread(np.zeros_like(runs), runs)
    begins = (random.random(len(runs)) < 0.4) * random.integers(sizes[course])
    moved = random.choice([1, 2, -1, 5], len(owners), p=[0.85, 0.07, 0.05, 0.03]).cumsum()
    lesson = (begins[owners] + moved - moved[np.arange(len(owners)) - steps]) % sizes[course][owners]
    time = random.integers(1_700_000_000, 1_730_000_000, len(runs))[owners] + steps * 700
    views = pl.DataFrame({"learner_id": who[owners], "video_id": firsts[course][owners] + lesson, "time": time})
    (views := views.sort("learner_id", "time")).write_csv(folder / "views.csv")
    return views


def search_recall(model: Model, views: pl.DataFrame) -> float:
    """The share of PAL's exact best ten that its search in 8 bits finds."""
    rows = views.filter(pl.col("learner_id") % 400 == 7)
    numbers = {video_id: number for number, video_id in enumerate(model.video_ids)}
    videos, learners = (
        np.array([numbers[str(each)] for each in rows["video_id"]]),
        rows["learner_id"].rle_id().to_numpy(),
    )
    histories = Histories.from_views(learners.astype(int), videos, rows["time"].to_numpy() * 1.0, learners[-1] + 1)[
        :256
    ]
    logits, (owners, places) = model.pal.logits(histories), histories.views()
    logits[owners, histories.videos[places]] = -np.inf
    best = logits.argpartition(-10)[:, -10:]
    return float((best[:, :, None] == model.pal.guess(histories).picks[:, None]).any(2).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=float, default=1, help="so many times the paper's learners and viewings")
    parser.add_argument("--peer", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    with Home.fresh() as home:
        views = generate(home.folder, options.times)
        report("generated", viewings=views.height, watched_videos=views["video_id"].n_unique())
        report("import", seconds=home("import", home.folder / "videos.csv", home.folder / "views.csv").seconds)
        training = home("train", "pal")
        report("train pal", seconds=training.seconds, gigabytes=training.gigabytes)
        report("search", recall=search_recall(Model.load(home.folder / "models" / training.output.strip()), views))
        learners = views["learner_id"].unique().shuffle(seed=0).cast(pl.String).to_list()
        with home.serving() as client:
            times = latency(client.recommend, learners[-1000:])
            _, seconds = timed(
                lambda: list(client.pal.RecommendMany(RecommendManyRequest(learner_ids=learners[:IN_BULK])))
            )
        report("waypost", **times, bulk_per_s=IN_BULK / seconds)
        if options.peer:
            # RecTools knows only watched videos, so some learners watch them all. Untrained, it is as quick.
            every = pl.DataFrame({"learner_id": -1 - np.arange(VIDEOS) // 50, "video_id": np.arange(VIDEOS)})
            some = views.filter(pl.col("learner_id").cast(pl.String).is_in(learners[:IN_BULK])).drop("time")
            pl.concat([some, every]).write_csv(file := home.folder / "peer-views.csv")
            report("sasrec", **run_peer("sasrec", 0, file, home.folder)[1])


if __name__ == "__main__":
    main()
