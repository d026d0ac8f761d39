"""Trains and compares the three estimates of difficulty from text."""

from dataclasses import replace
from datetime import datetime

import grpc
import numpy as np
import polars as pl

from waypost.catalog.v1.catalog_pb2 import Question
from waypost.catalog_mirror import CatalogMirror
from waypost.log_ingest.v1.log_ingest_pb2 import ExportRequest
from waypost.times import timestamp
from waypost_knowledge_tracer.answers import Flags, Floats, Ints
from waypost_knowledge_tracer.difficulty.model import FAMILY, FORMAT_VERSION, DifficultyModel, encoder_inputs
from waypost_knowledge_tracer.folders import write_value
from waypost_knowledge_tracer.reading import stored_answers
from waypost_registry.manifest import ModelFacts
from waypost_registry.registry import Registry
from waypost_runtime.console import tell
from waypost_runtime.errors import failed_precondition, invalid_argument
from waypost_runtime.node import Node

METHODS = ("mean", "encoder", "tacnn")
_FEWEST_QUESTIONS, _MOST_QUESTIONS, _FEWEST_ANSWERS = 50, 20_000, 10


def train_and_publish(node: Node, method: str | None, until: datetime | None) -> str:
    if method and method not in METHODS:
        raise invalid_argument(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    model, rows = compare(node.channel, until)
    errors = dict(rows["method", "rmse"].iter_rows())
    model = replace(model, method=method or model.method)
    shown = ", ".join(f"{name} {error:.3f}" for name, error in errors.items())
    tell(f"RMSE on held-out questions: {shown}. New questions go by {model.method}.")
    facts = ModelFacts(
        name=model.method,
        format_version=FORMAT_VERSION,
        metrics={f"{name}_rmse": error for name, error in errors.items()},
        builds_on=[model.encoder_version],
    )
    return Registry(node.home).publish(FAMILY, facts, lambda folder: write_value(folder, "model", model)).version


def compare(channel: grpc.Channel, until: datetime | None = None) -> tuple[DifficultyModel, pl.DataFrame]:
    """The model, and each method's figures on questions whose passages it has not seen."""
    questions, targets = _labelled(channel, until)

    # After the checks, since these take seconds to import.
    from sklearn.linear_model import RidgeCV

    from waypost_knowledge_tracer.training.tacnn import fit_tacnn

    tests = _numbered([each.test_id for each in questions])
    tests = np.where([bool(each.test_id) for each in questions] & (np.bincount(tests)[tests] > 1), tests, -1)
    groups = _numbered([each.passage or each.text for each in questions])
    folds = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % 10
    held, seen = folds < 2, np.flatnonzero(folds >= 2)
    tell(f"Learning difficulty from {len(seen):,} questions")
    inputs, version = encoder_inputs(channel, questions, "")
    ridge = RidgeCV(np.logspace(-2, 3, 11)).fit(inputs[seen], targets[seen])
    lexicon, network = fit_tacnn([questions[row] for row in seen], targets[seen], tests[seen], folds[seen] == 2)
    weights = np.append(ridge.coef_, ridge.intercept_)
    model = DifficultyModel("mean", float(targets[seen].mean()), lexicon, network, version, weights)
    asked = [questions[row] for row in np.flatnonzero(held)]
    rows = pl.DataFrame(
        {"method": method, "questions": len(asked)}
        | _figures(model.by(method, channel, asked), targets[held], tests[held])
        for method in METHODS
    )
    return replace(model, method=rows.sort("rmse", maintain_order=True)["method"][0]), rows


def _labelled(channel: grpc.Channel, until: datetime | None) -> tuple[list[Question], Floats]:
    """By stated difficulties, or by the share of wrong first answers: whichever more questions have."""
    catalog = CatalogMirror(channel, with_text=True, only_questions=True)
    catalog.refresh()
    worded = {question_id: each for question_id, each in catalog.questions.items() if each.text}
    labels = {question_id: each.difficulty for question_id, each in worded.items() if each.HasField("difficulty")}
    if len(labels) < len(worded):
        firsts = stored_answers(channel, ExportRequest(exclude_staff=True, until_time=timestamp(until)))
        firsts = firsts.unique(["learner_id", "question_id"], keep="first")
        wrong = (
            firsts.filter(pl.len().over("question_id") >= _FEWEST_ANSWERS)
            .group_by("question_id")
            .agg(1 - pl.mean("correct"))
        )
        labels = max(
            labels, {id_: share for id_, share in wrong.sort("question_id").iter_rows() if id_ in worded}, key=len
        )
    if (count := len({worded[id_].passage or worded[id_].text for id_ in labels})) < _FEWEST_QUESTIONS:
        raise failed_precondition(
            f"difficulty needs {_FEWEST_QUESTIONS} questions of different text or passage, each with a stated "
            f"difficulty or {_FEWEST_ANSWERS} learners' answers; it found {count}"
        )
    ids = np.random.default_rng(0).permutation(list(labels))[:_MOST_QUESTIONS]
    targets = np.array([labels[id_] for id_ in ids])
    if targets.min() < 0 or targets.max() > 1:
        targets = (targets - targets.min()) / (np.ptp(targets) or 1)
    return [worded[id_] for id_ in ids], targets


def _numbered(keys: list[str]) -> Ints:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _figures(estimates: Floats, targets: Floats, tests: Ints) -> dict[str, float | None]:
    """`ordered` is the paper's degree of agreement: the share of a test's pairs that are put in the right order."""
    rows = slice(2000)
    harder: Flags = (targets[rows, None] > targets[rows]) & (tests[rows, None] == tests[rows])
    agreement = (np.sign(estimates[rows, None] - estimates[rows])[harder] + 1) / 2
    return {
        "rmse": float(np.sqrt(np.square(estimates - targets).mean())),
        "correlation": float(np.corrcoef(estimates, targets)[0, 1]) if np.ptp(estimates) and np.ptp(targets) else None,
        "ordered": float(agreement.mean()) if len(agreement) else None,
    }
