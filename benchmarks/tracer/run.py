"""The default tracer's quality and speed, and DKT, NCD, KTLF and BKT beside pyKT, EduCDM, EduKTM and pyBKT."""

import argparse
from pathlib import Path

import polars as pl

from waypost.knowledge_tracer.v1.knowledge_tracer_pb2 import GetMasteryRequest, PredictRequest
from waypost.log_ingest.v1.event_pb2 import EVENT_KIND_ANSWER, Event
from waypost_testing.benchmarks import Home, latency, peer, report, run, timed

DATA = ["assist2009", "statics2011", "dbe_kt22", "assist2015", "assist2009_diagnosis"]
PEERS = {"dkt": "assist2009", "bkt": "assist2009", "ncd": "assist2009_diagnosis", "ktlf": "forget_se"}
PACKAGES = ["torch", "pandas", "tqdm", "numpy<2", "scikit-learn<1.6", "EduCDM==1.0.1", "EduKTM==0.0.10", "pyBKT==1.4.3"]


def measure(home: Home, folder: Path, title: str, test: Path, model: str, frozen: bool) -> None:
    training = home("train", "tracer", "--model", model)
    tracing = home("trace", test, *["--frozen"] * frozen, "--output", "csv")
    report(
        title, **home.score(folder, "answers", tracing.output, test), train_s=training.seconds, trace_s=tracing.seconds
    )


def serving(home: Home, answers: pl.DataFrame) -> None:
    learners, questions = answers["learner_id"].unique().sort()[:500], answers["question_id"].to_list()
    with home.serving() as client:
        tracer = client.knowledge_tracer
        for title in ("mastery, not cached", "mastery, cached"):
            report(title, **latency(lambda each: tracer.GetMastery(GetMasteryRequest(learner_id=each)), learners))
        for count in (10, 10_000):
            events = [
                Event(kind=EVENT_KIND_ANSWER, learner_id=f"after-{count}", question_id=each, correct=1)
                for each in questions[: count + 100]
            ]
            for second, event in enumerate(events):
                event.event_time.seconds = 1_700_000_000 + second
            client.record(*events[:count])
            seconds = []
            for event in events[count:]:
                client.record(event)
                request = PredictRequest(learner_id=event.learner_id, question_ids=questions[:1])
                seconds.append(timed(lambda: tracer.Predict(request))[1])  # noqa: B023
            report(f"a chance after one more answer, from {count:,}", p50_ms=sorted(seconds)[50] * 1000)


def beside_peer(home: Home, folder: Path, model: str) -> None:
    data = folder / "data" / PEERS[model]
    questions, answers, test = next(data.glob("questions.csv*")), data / "answers.csv.gz", data / "test_answers.csv.gz"
    if model == "ktlf":  # EduKTM knows only the learners that it trained on, so each one's last 30% are the test.
        rows = pl.read_csv(answers, infer_schema=False)
        is_early = (pl.int_range(pl.len()) < 0.7 * pl.len()).over("learner_id")
        rows.filter(is_early).write_csv(answers := home.folder / "early.csv")
        rows.remove(is_early).write_csv(test := home.folder / "late.csv")
    home("import", questions, answers)
    measure(home, folder, f"{data.name}, {model}", test, model, frozen=model in ("ncd", "ktlf"))
    python, file = peer("tracers", *PACKAGES, without_dependencies="pykt-toolkit==0.0.38"), home.folder / "peer.csv"
    seconds = float(run(python, Path(__file__).with_name("peers.py"), model, questions, answers, test, file).output)
    report(f"{data.name}, {model}'s peer", **home.score(folder, "answers", file.read_text(), test), train_s=seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds score.py and data/")
    parser.add_argument("--data", nargs="*", default=DATA)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    options = parser.parse_args()
    for data in (options.folder / "data" / name for name in options.data):
        with Home.fresh() as home:
            home("import", *data.glob("questions.csv*"), data / "answers.csv.gz")
            measure(home, options.folder, data.name, data / "test_answers.csv.gz", "blend", "diagnosis" in data.name)
            if data.name == options.data[0]:
                serving(home, pl.read_csv(data / "answers.csv.gz", infer_schema=False))
    for model in options.peers:
        with Home.fresh() as home:
            beside_peer(home, options.folder, model)


if __name__ == "__main__":
    main()
