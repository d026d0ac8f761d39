from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from waypost_runtime.console import OutputOption, Trainable, node_of
from waypost_tables.options import Output, ReadOptions

if TYPE_CHECKING:
    from datetime import datetime

    from waypost_concept_extractor.files import Reader, Text
    from waypost_runtime.node import Node

app = typer.Typer()

_Model = Annotated[str, typer.Option(help="A model version or name in place of the live one, or `mining`.")]
_Encoding = Annotated[str | None, typer.Option(help="For text that is not Unicode, such as gb18030.")]
_Types = Annotated[str, typer.Option(metavar="A,B", help="The types of BIO spans that are concepts; all by default.")]


class Linked(StrEnum):
    videos = "videos"
    questions = "questions"
    posts = "posts"


@app.command()
def concepts(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(help="Subtitles, text, tables of id,text, or folders.", exists=True)],
    mentions: Annotated[bool, typer.Option("--mentions", help="A row for each mention, with span and time.")] = False,
    model: _Model = "",
    encoding: _Encoding = None,
    output: OutputOption = Output.table,
) -> None:
    """Find the concepts that texts teach. Stores nothing."""
    from waypost_concept_extractor.reports import concept_rows
    from waypost_tables.writing import write_rows

    reader = _reader(encoding)
    write_rows(concept_rows(node_of(context).channel, _texts(reader, files), model, mentions), output)
    if reader.rejects:
        raise typer.Exit(1)


@app.command()
def links(
    context: typer.Context,
    kind: Annotated[Linked, typer.Argument(help="Whose concepts.")],
    course: Annotated[str, typer.Option(help="Only this course's.")] = "",
    output: OutputOption = Output.table,
) -> None:
    """List the concepts of the stored videos, questions or forum posts."""
    from waypost_concept_extractor.reports import post_rows, stored_rows
    from waypost_tables.writing import write_rows

    channel = node_of(context).channel
    rows = post_rows(channel, course) if kind is Linked.posts else stored_rows(channel, kind is Linked.videos, course)
    write_rows(rows, output)


def _reader(encoding: str | None, types: str = "") -> "Reader":
    from waypost_concept_extractor.files import Reader

    return Reader(ReadOptions(encoding=encoding).encoding, types.replace(",", " ").split())


def _texts(reader: "Reader", files: list[Path]) -> Iterator["Text"]:
    return (text for file in files for text in reader.texts(file))


def _train(
    node: "Node",
    name: str | None,
    until: "datetime | None",
    *,
    files: Annotated[
        list[Path] | None, typer.Argument(help="BIO files, or texts in place of the stored subtitles.", exists=True)
    ] = None,
    glossary: Annotated[
        Path | None, typer.Option(help="Terms that label the texts, in place of mined ones.", exists=True)
    ] = None,
    distant: Annotated[bool, typer.Option("--distant", help="Ignore the labels of BIO files.")] = False,
    types: _Types = "",
    encoder: Annotated[str | None, typer.Option(help="A BERT or RoBERTa: a Hugging Face name or a folder.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="By default 2 to 5, more for less text.")] = None,
    cut: Annotated[
        float | None,
        typer.Option(
            min=0.05, max=1, help="The least confidence: 0.85, or with BIO labels the best on held-out texts."
        ),
    ] = None,
    encoding: _Encoding = None,
) -> str:
    """`until` changes nothing: course content has no time, and no event is read."""
    from waypost_concept_extractor.settings import MINING
    from waypost_concept_extractor.training.corpus import catalog_texts
    from waypost_concept_extractor.training.publishing import Plan, publish_mining, train_and_publish
    from waypost_runtime.errors import invalid_argument

    if name == MINING:
        return publish_mining(node)
    reader = _reader(encoding, types)
    texts = list(_texts(reader, files)) if files else catalog_texts(node.channel)
    terms = reader.glossary(glossary) if glossary else None
    if reader.rejects:
        raise invalid_argument("nothing was trained; mend the lines above")
    labelled = [text.spans is not None for text in texts]
    distant = distant or glossary is not None or not any(labelled)
    if not distant and not all(labelled):
        raise invalid_argument("only some of the files are BIO files: leave the others out, or add --distant")
    return train_and_publish(node, texts, Plan(name or "tagger", distant, terms, encoder, epochs, cut))


def _evaluate(
    context: typer.Context,
    files: Annotated[
        list[Path] | None, typer.Argument(help="BIO files, or tables of id,text,concepts.", exists=True)
    ] = None,
    model: _Model = "",
    types: _Types = "",
    encoding: _Encoding = None,
    output: OutputOption = Output.table,
) -> None:
    """Score the tagger beside its own dictionary and mining: on labelled files, or on teachers' concepts of videos."""
    import polars as pl

    from waypost_concept_extractor.training.corpus import catalog_texts
    from waypost_concept_extractor.training.evaluation import evaluate
    from waypost_tables.writing import write_rows

    node, reader = node_of(context), _reader(encoding, types)
    texts = list(_texts(reader, files)) if files else [text for text in catalog_texts(node.channel) if text.concepts]
    write_rows([pl.DataFrame(evaluate(node, texts, model)).with_columns(pl.selectors.float().round(4))], output)
    if reader.rejects:
        raise typer.Exit(1)


trainable = Trainable(
    "The concept tagger: from subtitles with mined phrases or a glossary as labels, or from BIO files. "
    "`--model mining` goes back to untrained mining.",
    _train,
    _evaluate,
)
