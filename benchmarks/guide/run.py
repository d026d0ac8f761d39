"""Search beside plain BM25, its time on a large catalogue, and the teacher's page for a large course.

queries.csv is model-labelled, and was fixed before any search was run. Lessons are the files' leading numbers.
"""

import argparse
import json
import re
import time
import urllib.request
from pathlib import Path

import numpy as np
import polars as pl

from waypost.catalog.v1.catalog_pb2 import GetVideoRequest
from waypost.client import Client
from waypost.guide.v1 import guide_pb2 as pb
from waypost_testing.benchmarks import Home, latency, peer, report, run, timed

QUERIES = pl.read_csv(Path(__file__).with_name("queries.csv"), infer_schema=False)
VIDEOS, LEARNERS, LESSONS = 181_951, 10_000, 30


def ndcg(found: list[str], relevant: set[str]) -> float:
    gains = 1 / np.log2(np.arange(2, 12))
    return float(sum(gains[at] for at, id_ in enumerate(found) if id_ in relevant) / gains[: len(relevant)].sum())


def spoken_text(client: Client, video_id: str) -> str:
    video = client.catalog.GetVideo(GetVideoRequest(video_id=video_id)).video
    return " ".join([video.title, *(text for track in video.subtitles for text in track.texts)])


def ranking(home: Home, course: Path, language: str) -> None:
    home("import", course)
    files = dict(pl.read_csv(course / "videos.csv").select("video_id", "subtitles").drop_nulls().iter_rows())
    queries = QUERIES[language].to_list()
    with home.serving() as client:
        own = [[hit.video_id for hit in client.guide.Search(pb.SearchRequest(query=each)).hits] for each in queries]
        texts = {id_: spoken_text(client, id_) for id_ in files}
    (file := home.folder / "bm25.json").write_text(json.dumps([texts, queries]))
    python = peer("bm25", "bm25s", "jieba", "PyStemmer")
    plain = json.loads(run(python, Path(__file__).with_name("bm25_peer.py"), language, file).output)
    patterns = [f"subtitles/({row.replace(' ', '|')})_" for row in QUERIES["lessons"]]
    relevant = [{id_ for id_, name in files.items() if re.match(each, name)} for each in patterns]
    for name, found in {"waypost": own, "bm25": plain}.items():
        scores = QUERIES.select("kind", ndcg=pl.Series(map(ndcg, found, relevant)))
        by_kind = dict(scores.group_by("kind", maintain_order=True).mean().iter_rows())
        report(f"{language}, {name}, NDCG@10", **by_kind, all=scores["ndcg"].to_numpy().mean())


def search_speed(home: Home, data: Path) -> None:
    """Real titles are repeated, which spares the encoder's one-time work and none of a search's."""
    files = [data / "mooccube/videos.csv", data / "mars_en/videos.csv.gz", data / "courses/huggingface_en/videos.csv"]
    titles = pl.concat(pl.read_csv(file, infer_schema=False)["title"] for file in files).drop_nulls().shuffle(seed=0)
    numbers = np.arange(VIDEOS)
    videos = {"video_id": numbers, "course_id": numbers // 44, "title": titles.gather(numbers % len(titles))}
    pl.DataFrame(videos).write_csv(file := home.folder / "videos.csv")
    home("import", file)
    with home.serving() as client:
        _, first = timed(lambda: client.guide.Search(pb.SearchRequest(query="first")))
        queries = [*titles.str.head(20).unique(maintain_order=True)[:400], *QUERIES["en"], *QUERIES["zh-CN"]]
        report("search", first_s=first, **latency(lambda x: client.guide.Search(pb.SearchRequest(query=x)), queries))


def page_speed(home: Home) -> None:
    random = np.random.default_rng(0)
    lessons = pl.int_range(LESSONS, eager=True)
    pl.select(video_id=lessons, course_id=pl.lit("big"), position=lessons).write_csv(home.folder / "videos.csv")
    pl.select(question_id=lessons, course_id=pl.lit("big"), concepts=pl.format("topic {}", lessons // 3)).write_csv(
        home.folder / "questions.csv"
    )
    done = random.integers(1, LESSONS + 1, LEARNERS)
    who, lesson = np.arange(LEARNERS).repeat(done), np.concatenate([np.arange(each) for each in done])
    when = int(time.time()) - 86_400 * (random.integers(62, 70, LEARNERS)[who] - 2 * lesson)
    events = pl.DataFrame({"learner_id": who, "time": when, "course_id": "big"})
    events.with_columns(video_id=lesson).write_csv(home.folder / "views.csv")
    correct = random.normal(size=LEARNERS)[who] + random.logistic(size=len(who)) > 0
    events.with_columns(question_id=lesson, correct=correct * 1).write_csv(home.folder / "answers.csv")
    home("import", *(home.folder / f"{name}.csv" for name in ("videos", "questions", "views", "answers")))
    for model in ("tracer", "dropout"):
        home("train", model)
    with home.serving() as client:
        link = client.guide.CreateLink(pb.CreateLinkRequest(role=pb.ROLE_TEACHER, person_id="t", course_id="big")).url
        times = [timed(lambda: urllib.request.urlopen(link).read())]
        while b'role="status"' in times[-1][0]:
            times.append(timed(lambda: urllib.request.urlopen(link).read()))
        later = latency(lambda _: urllib.request.urlopen(link).read(), range(20))
        report("teacher's page", first_s=times[0][1], every_panel_s=sum(each for _, each in times), **later)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds data/")
    parser.add_argument("--parts", nargs="+", default=["en", "zh-CN", "search", "page"])
    options = parser.parse_args()
    for part in options.parts:
        with Home.fresh() as home:
            if part == "search":
                search_speed(home, options.folder / "data")
            elif part == "page":
                page_speed(home)
            else:
                ranking(home, options.folder / f"data/courses/huggingface_{part}", part)


if __name__ == "__main__":
    main()
