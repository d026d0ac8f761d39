"""Trains each model once for each seed, in several processes, and ranks the split's cases with it."""

import multiprocessing
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import torch

from waypost_pal.histories import Floats, Histories
from waypost_pal.studies.splits import Split
from waypost_pal.training.corpus import Corpus
from waypost_pal.training.protocols import MOST_CASES, Judge, Scorer, ndcg
from waypost_runtime.console import tell

_MOST_HELD_OUT = 2000
_MOST_JOBS = 4


@dataclass(frozen=True)
class Task:
    """Every model learns from `visible` until it stalls on `held_out`, then finishes on the corpus's histories."""

    corpus: Corpus
    visible: Histories
    held_out: Histories


AfterEpoch = Callable[[float, Scorer], float]  # takes the epoch's mean loss, and gives the held-out NDCG@10
Contestant = Callable[[Task, int, AfterEpoch], Scorer]


@dataclass(frozen=True)
class Run:
    model: str
    seed: int
    ranks: dict[str, Floats]  # by protocol
    curve: list[tuple[float, float]]  # each epoch's loss and held-out NDCG@10
    seconds: float


@dataclass(frozen=True)
class Study:
    split: Split
    runs: list[Run]


def run_all(corpus: Corpus, split: Split, contestants: Mapping[str, Contestant], seeds: int, jobs: int | None) -> Study:
    split = replace(split, cases=split.cases.sample(MOST_CASES))
    held_out = split.training.before_last(1).sample(_MOST_HELD_OUT)
    task = Task(replace(corpus, histories=split.training), split.training.cut_at(held_out), held_out)
    tell(f"Learning from {split.training.lengths.sum():,} views to predict {len(split.cases):,}: {split.description}")
    # The slowest models come last, and should start first.
    entries = [(name, contestant, seed) for name, contestant in contestants.items() for seed in range(seeds)][::-1]
    runs = []
    for run in _in_processes(partial(_run, task, split.cases), entries, jobs):
        runs.append(run)
        tell(f"{len(runs)}/{len(entries)} {run.model}, seed {run.seed}: {run.seconds:.0f} s")
    return Study(split, runs[::-1])


_Entry = tuple[str, Contestant, int]


def _in_processes(work: Callable[[_Entry], Run], entries: list[_Entry], jobs: int | None) -> Iterator[Run]:
    """Small matrices gain little from more threads, so the cores are shared out among models."""
    cores = torch.get_num_threads()
    jobs = min(jobs or min(cores, _MOST_JOBS), len(entries))
    if jobs == 1:
        yield from map(work, entries)
        return
    context = multiprocessing.get_context("spawn")  # gRPC's threads do not survive a fork.
    with ProcessPoolExecutor(jobs, context, torch.set_num_threads, (max(cores // jobs, 1),)) as pool:
        yield from pool.map(work, entries)


def _run(task: Task, cases: Histories, entry: _Entry) -> Run:
    name, contestant, seed = entry
    judge, curve = Judge.of(task.corpus.histories, len(task.corpus.library.ids)), []

    def after_epoch(loss: float, scorer: Scorer) -> float:
        figure = ndcg(judge.ranks(scorer, task.held_out)["catalogue"])
        curve.append((loss, figure))
        return figure

    started = time.perf_counter()
    torch.set_flush_denormal(True)  # Softmaxes make many, and a CPU multiplies them very slowly.
    try:
        scorer = contestant(task, seed, after_epoch)
    finally:
        torch.set_flush_denormal(False)
    seconds = time.perf_counter() - started
    return Run(name, seed, judge.ranks(scorer, cases), curve, seconds)
