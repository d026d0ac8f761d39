import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from waypost_runtime.console import OutputOption, Trainable, node_of, tell
from waypost_tables.options import Output

if TYPE_CHECKING:
    from datetime import datetime

    from waypost_runtime.node import Node

app = typer.Typer()

_FILE_NAME = r"(?is).*\.(csv|tsv|xls[xm]?|ods|jsonl?|parquet|txt|md|docx?|pdf|gz)|[!-~]*/[!-~]*"
_Model = Annotated[str, typer.Option(help="A model version or name in place of the live one, or `default`.")]
_Files = Annotated[
    list[Path] | None,
    typer.Argument(help="Tables of text,levels; by default the catalogue's labelled objectives.", exists=True),
]
_Column = Annotated[str | None, typer.Option(help="The column of texts, if its name does not tell.")]
_Encoding = Annotated[str | None, typer.Option(help="For text that is not Unicode, such as cp1252.")]
_Encoder = Annotated[
    str | None, typer.Option(help="A Hugging Face name or a folder; by default a multilingual MiniLM.")
]
_Layers = Annotated[
    int | None, typer.Option(min=1, help="Keep so many of its layers; by default all, or 6 of MiniLM's.")
]
_Epochs = Annotated[int | None, typer.Option(min=1, help="By default 3 to 10, more for fewer texts.")]
_Paper = Annotated[bool, typer.Option("--paper", help="The paper's recipe: multilingual BERT, and Adam at 3e-5.")]


@app.command()
def bloom(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="FILE|TEXT", help="A table, a text file, or one text.")],
    column: _Column = None,
    words: Annotated[bool, typer.Option(help="Find the deciding words, which takes several times as long.")] = True,
    model: _Model = "",
    encoding: _Encoding = None,
    file: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write here; .xlsx adds to a copy of the workbook.")
    ] = None,
    output: Annotated[Output | None, typer.Option(help="By default a table, or what the file's name says.")] = None,
) -> None:
    """The Bloom level of objectives and questions: a row for each row."""
    import polars as pl

    from waypost_bloom_classifier.reports import classified
    from waypost_bloom_classifier.sheets import Sheet
    from waypost_runtime.exporting import write

    sheet = Sheet.read(Path(source), column, encoding) if os.path.isfile(source) else None  # noqa: PTH113 (It may be too long for a path.)
    if not sheet and re.fullmatch(_FILE_NAME, source):
        raise typer.BadParameter(f"there is no file {source}")
    to_workbook = file is not None and file.suffix.lower() == ".xlsx"
    if to_workbook and not (sheet and sheet.title):
        raise typer.BadParameter("a workbook is written only from a workbook; name a .csv file", param_hint="--file")
    results = classified(node_of(context).channel, sheet.texts if sheet else [source], words, model)
    if sheet and file and to_workbook:
        sheet.write_workbook(results, file)
    else:
        rows = sheet.beside(results) if sheet else results.select(pl.lit(source).alias("text"), pl.all())
        if not file and output in (None, Output.table):
            rows = rows.select("level", "levels", "words", "note", "model_version", "text")
        write([rows], output, file)
    if sheet and not sheet.clean:
        raise typer.Exit(1)


@app.command()
def profile(
    context: typer.Context,
    course: Annotated[str, typer.Argument(help="One course's objectives beside its questions; by default all.")] = "",
    level: Annotated[
        str | None, typer.Option(help="Only courses with this level, those with most of it first.")
    ] = None,
    tasks: Annotated[
        bool, typer.Option("--tasks", help="A row for each of the course's objectives and questions.")
    ] = False,
    model: _Model = "",
    output: OutputOption = Output.table,
) -> None:
    """Courses over Bloom's six levels, and the gap between what they promise and what they ask."""
    from waypost_bloom_classifier import reports
    from waypost_bloom_classifier.levels import read_levels
    from waypost_tables.writing import write_rows

    if (level and course) or (tasks and not course):
        raise typer.BadParameter("--tasks goes with a course, and --level without one")
    try:
        [wanted] = read_levels(level) if level else [None]
    except ValueError as error:
        raise typer.BadParameter("give one level, such as apply", param_hint="--level") from error
    channel = node_of(context).channel
    write_rows(
        [reports.course(channel, course, tasks, model) if course else reports.courses(channel, wanted, model)], output
    )


def _train(
    node: "Node",
    name: str | None,
    until: "datetime | None",
    *,
    files: _Files = None,
    encoder: _Encoder = None,
    layers: _Layers = None,
    epochs: _Epochs = None,
    paper: _Paper = False,
    column: _Column = None,
    encoding: _Encoding = None,
) -> str:
    """`until` changes nothing: no event is read."""
    from waypost_bloom_classifier.networks import DEFAULT
    from waypost_bloom_classifier.training.examples import read_examples
    from waypost_bloom_classifier.training.publishing import publish_default, train_and_publish
    from waypost_bloom_classifier.training.recipe import Recipe

    if name == DEFAULT:
        return publish_default(node)
    recipe = Recipe.of(name, encoder, layers, epochs, paper)
    return train_and_publish(node, read_examples(node.channel, files, column, encoding), recipe)


def _evaluate(
    context: typer.Context,
    files: _Files = None,
    model: Annotated[
        list[str] | None, typer.Option(help="Only this one of verbs, svm, live or a head; repeatable.")
    ] = None,
    encoder: _Encoder = None,
    layers: _Layers = None,
    epochs: _Epochs = None,
    paper: _Paper = False,
    column: _Column = None,
    encoding: _Encoding = None,
    output: OutputOption = Output.table,
) -> None:
    """Compare the six heads with a verb list and a TF-IDF SVM, on a fifth of the texts. Publishes nothing."""
    import polars as pl

    from waypost_bloom_classifier.training.evaluation import BASELINES, LIVE, evaluate
    from waypost_bloom_classifier.training.examples import read_examples
    from waypost_bloom_classifier.training.recipe import HEADS, Recipe
    from waypost_tables.aligned import aligned
    from waypost_tables.writing import write_rows

    names, channel = model or [*BASELINES, *HEADS], node_of(context).channel
    recipes = {
        name: Recipe.of(name, encoder, layers, epochs, paper) for name in names if name not in (*BASELINES, LIVE)
    }
    rows = []
    for name, figures, confusion in evaluate(channel, read_examples(channel, files, column, encoding), names, recipes):
        tell(f"\n{name}: a row for each true level, a column for each top level given\n{''.join(aligned([confusion]))}")
        rows.append({"model": name, **figures})
    write_rows([pl.DataFrame(rows).with_columns(pl.selectors.float().round(3))], output)


trainable = Trainable(
    "Bloom levels: fine-tunes an encoder. --model: dense (the default), softmax, lstm, bilstm, lstm_dense or "
    "bilstm_dense; `default` goes back to the shipped model.",
    _train,
    _evaluate,
)
