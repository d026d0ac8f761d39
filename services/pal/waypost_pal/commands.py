from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from waypost_pal.studies import commands as studies
from waypost_pal.triton import commands as triton
from waypost_runtime.console import ModelOption, OutputOption, Trainable, node_of, tell
from waypost_tables.options import Output

if TYPE_CHECKING:
    from datetime import datetime

    import polars as pl

    from waypost.pal.v1.pal_pb2 import RecommendManyResponse
    from waypost_runtime.node import Node

_COLUMNS = {
    "learner_id": str,
    "rank": int,
    "video_id": str,
    "score": float,
    "source": str,
    "reason": str,
    "model_version": str,
}

app = typer.Typer()
app.add_typer(studies.app)
app.add_typer(triton.app)


@app.command()
def recommend(
    context: typer.Context,
    learners: Annotated[list[str] | None, typer.Argument(help="Learner ids.", metavar="[LEARNER]...")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every learner who has watched a video.")] = False,
    top: Annotated[int, typer.Option(min=1, help="How many videos for each learner.")] = 10,
    course: Annotated[str, typer.Option(help="Only this course's videos.")] = "",
    model: ModelOption = "",
    output: OutputOption = Output.table,
) -> None:
    """Recommend the next videos. Watched ones are left out."""
    from waypost.pal.v1.pal_pb2 import Filter, RecommendManyRequest
    from waypost.pal.v1.pal_pb2_grpc import PalServiceStub
    from waypost_tables.writing import write_rows

    if everyone == bool(learners):
        raise typer.BadParameter("name some learners or give --all")
    request = RecommendManyRequest(
        learner_ids=dict.fromkeys(learners or []),
        all_learners=everyone,
        top=min(top, 2**31 - 1),
        filter=Filter(course_id=course),
        model_version=model,
    )
    write_rows(_frames(PalServiceStub(node_of(context).channel).RecommendMany(request)), output)


def _frames(batches: Iterator["RecommendManyResponse"]) -> Iterator["pl.DataFrame"]:
    import polars as pl

    from waypost.pal.v1 import pal_pb2 as pb

    sources = {value: name.lower().replace("_", ":", 1) for name, value in pb.Fallback.items() if value}
    untrained = answered = False
    for batch in batches:
        rows = []
        for answer in batch.learners:
            learner_id, version, source = answer.learner_id, answer.model_version, sources.get(answer.fallback, "model")
            untrained |= answer.fallback == pb.FALLBACK_UNTRAINED
            rows += [
                (learner_id, rank, video.video_id, round(video.score, 6), source, video.reason, version or None)
                for rank, video in enumerate(answer.recommendations, 1)
            ]
        answered = True
        yield pl.DataFrame(rows, _COLUMNS, orient="row")
    if not answered:
        tell("No learner has watched a video yet; `waypost import` stores views.")
        yield pl.DataFrame([], _COLUMNS)
    if untrained:
        tell("No model is published, so a fallback answered; `waypost train pal` makes one.")


def _train(
    node: "Node",
    name: str | None,
    until: "datetime | None",
    *,
    warm_start: Annotated[bool, typer.Option("--warm-start", help="Go on from the live model.")] = False,
) -> str:
    from waypost_pal.training.publishing import train_and_publish

    return train_and_publish(node, name or "pal", until, warm_start)


def _evaluate(context: typer.Context, output: OutputOption = Output.table) -> None:
    """Train without each learner's last new video, then rank the whole catalogue for it. Publishes nothing."""
    import polars as pl

    from waypost_pal.training.corpus import read_corpus
    from waypost_pal.training.evaluation import evaluate
    from waypost_tables.writing import write_rows

    rows = evaluate(read_corpus(node_of(context).channel))
    write_rows([pl.DataFrame(rows).with_columns(pl.selectors.float().round(4))], output)


trainable = Trainable(
    "The next-video model: PAL blended with counts, or with `--model counts` the counts alone.", _train, _evaluate
)
