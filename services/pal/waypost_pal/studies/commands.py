from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from waypost_runtime.console import OutputOption, node_of, tell
from waypost_tables.options import Output

if TYPE_CHECKING:
    from waypost_pal.studies.splits import Split
    from waypost_pal.training.corpus import Corpus


class Model(StrEnum):
    POP = "POP"
    KSS = "KSS"
    GRU4REC = "GRU4Rec"
    CASER = "Caser"
    BERT4REC = "BERT4Rec"
    PAL = "PAL"


class SplitBy(StrEnum):
    LAST = "last"
    DATE = "date"


_Split = Annotated[SplitBy | None, typer.Option(help="Predict each learner's last view, or all views after a date.")]
_Cut = Annotated[
    str | None, typer.Option(metavar="TIME", help="Split by this date. By default a tenth of the views follow it.")
]
_Test = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="Learn from all stored views, and predict this table's."),
]
_Seeds = Annotated[int, typer.Option(min=1, max=100, help="How many times to train each model.")]
_Jobs = Annotated[int | None, typer.Option(min=1, help="Models trained at once. By default one a core, up to 4.")]
_Folder = Annotated[Path, typer.Option(file_okay=False, help="Where the tables and plots go.")]
_FOLDER = Path("waypost-studies")

app = typer.Typer()
study = typer.Typer(help="Run the PAL paper's experiments on the stored views.", no_args_is_help=True)
app.add_typer(study, name="study")


@app.command()
def analyze(
    context: typer.Context,
    page: Annotated[Path, typer.Option(dir_okay=False, help="The HTML file to write.")] = Path("learning-styles.html"),
    course: Annotated[str, typer.Option(help="Only this course.")] = "",
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only views from this time on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only views up to this time.")] = None,
    output: OutputOption = Output.table,
) -> None:
    """Write a page on how learners watch, and print each course's Markov tests."""
    from waypost.log_ingest.v1.log_ingest_pb2 import ExportRequest
    from waypost.times import timestamp
    from waypost_pal.studies import styles
    from waypost_pal.studies.page import render
    from waypost_tables.reading import parse_time
    from waypost_tables.writing import write_rows

    if not page.parent.is_dir():
        raise typer.BadParameter(f"there is no folder {page.parent}", param_hint="--page")
    selection = ExportRequest(
        course_id=course,
        since_time=timestamp(parse_time(since, end_of_day=False) if since else None),
        until_time=timestamp(parse_time(until, end_of_day=True) if until else None),
    )
    found = styles.analyze(node_of(context).channel, selection)
    page.write_text(render(found, course), encoding="utf-8")
    brief = ["course_id", "learners", "steps", "dependence", "first_p", "second_p"]
    write_rows([found.courses[brief] if output == Output.table else found.courses], output)
    tell(f"Wrote {page}")


@study.command()
def compare(
    context: typer.Context,
    model: Annotated[list[Model] | None, typer.Option(case_sensitive=False, help="Only this one; repeatable.")] = None,
    split: _Split = None,
    cut: _Cut = None,
    test: _Test = None,
    seeds: _Seeds = 1,
    jobs: _Jobs = None,
    folder: _Folder = _FOLDER,
    output: OutputOption = Output.table,
) -> None:
    """PAL beside POP, KSS, GRU4Rec, Caser and BERT4Rec (the paper's table IV). Publishes nothing."""
    corpus, divided, stem = _prepare(context, split, cut, test, folder / "compare")

    from waypost_pal.studies import contestants, results, runs  # After the checks, since torch takes seconds to import.

    chosen = contestants.compared(corpus, [name.value for name in Model if name in (model or Model)])
    results.report(runs.run_all(corpus, divided, chosen, seeds, jobs), list(chosen)[-1], stem, output)


@study.command()
def ablation(
    context: typer.Context,
    split: _Split = None,
    cut: _Cut = None,
    test: _Test = None,
    seeds: _Seeds = 3,
    jobs: _Jobs = None,
    folder: _Folder = _FOLDER,
    output: OutputOption = Output.table,
) -> None:
    """PAL with and without text, concepts and courses (the paper's table V). Publishes nothing."""
    corpus, divided, stem = _prepare(context, split, cut, test, folder / "ablation")

    from waypost_pal.studies import contestants, results, runs

    chosen = contestants.ablated(corpus)
    results.report(runs.run_all(corpus, divided, chosen, seeds, jobs), next(iter(chosen)), stem, output)


def _prepare(
    context: typer.Context, split: SplitBy | None, cut: str | None, test: Path | None, stem: Path
) -> tuple["Corpus", "Split", Path]:
    """Also gives the start of the results' file names, which differs by split."""
    from waypost_pal.studies import splits
    from waypost_pal.training.corpus import check_enough, read_corpus
    from waypost_tables.reading import parse_time

    if (test and (split or cut)) or (cut and split == SplitBy.LAST):
        raise typer.BadParameter("choose one split: --split last, --split date or --cut, or --test")
    moment = parse_time(cut, end_of_day=True) if cut else None
    corpus = read_corpus(node_of(context).channel)
    if test:
        name, divided = "test", splits.by_file(corpus, test)
    elif cut or split == SplitBy.DATE:
        name, divided = "date", splits.by_date(corpus.histories, moment)
    else:
        name, divided = "last", splits.by_last_view(corpus.histories)
    check_enough(splits.by_last_view(divided.training).training, "besides the views to predict, three")
    stem.parent.mkdir(parents=True, exist_ok=True)
    return corpus, divided, stem.with_name(f"{stem.name}-{name}")
