"""Fits the default model. Each row's evidence comes from statistics of other folds' learners."""

from collections.abc import Iterator

import numpy as np
import torch
import xgboost
from torch import Tensor, nn

from waypost_encoders.training.dropout import Dropout
from waypost_knowledge_tracer.answers import Floats
from waypost_knowledge_tracer.features import Statistics, features
from waypost_knowledge_tracer.graphs import Trees
from waypost_knowledge_tracer.models.blend import Blend
from waypost_knowledge_tracer.models.recurrent import network_inputs
from waypost_knowledge_tracer.models.tracer import Tracer
from waypost_knowledge_tracer.training.cooccurrence import clusters, nearness_vectors
from waypost_knowledge_tracer.training.loop import Schedule, floats, one_thread_each
from waypost_knowledge_tracer.training.sequences import (
    SequenceNetwork,
    Stretch,
    concept_mean,
    export_recurrent,
    fit_in_turn,
    recur,
)
from waypost_knowledge_tracer.training.statistics import fit_statistics
from waypost_knowledge_tracer.training.task import Task

_WIDTH, _NEARNESS = 64, 32
_NETWORKS = 3
_SCHEDULE = Schedule(epochs=6, rate=0.006, weight_decay=0.1, least_steps=300)
_QUESTIONS_A_TOPIC, _MOST_TOPICS = 12, 200
_TRUSTED_ANSWERS = 300  # With so many, a question's own vector counts half.
_ROWS_AT_ONCE = 200_000
_BOOSTING = {
    "objective": "reg:logistic",
    "eta": 0.06,
    "max_depth": 6,
    "min_child_weight": 30,
    "colsample_bytree": 0.4,
    "subsample": 0.8,
    "lambda": 20,
    "max_bin": 64,
    "eval_metric": "logloss",
    "nthread": 1,
}
_MOST_TREES, _PATIENCE = 400, 25
_TREES_SHARE = 0.4


class _Network(SequenceNetwork):
    state_size = 2 * _WIDTH
    mean: Tensor
    scale: Tensor
    nearness: Tensor
    trust: Tensor

    def __init__(self, task: Task, evidence: Floats, nearness: Floats) -> None:
        super().__init__()
        sample, size = evidence[:: 1 + len(evidence) // 50_000], task.bank.known_questions + 1
        counts = np.bincount(task.answers.questions, minlength=size)
        self.register_buffer("mean", floats(sample.mean(0)))
        self.register_buffer("scale", floats(1 / (sample.std(0) + 0.05)))
        self.register_buffer("nearness", floats(nearness))
        self.register_buffer("trust", floats(counts / (counts + _TRUSTED_ANSWERS))[:, None])
        self.own, self.near = nn.Embedding(size, _WIDTH), nn.Linear(_NEARNESS, _WIDTH, bias=False)
        self.concepts = nn.Embedding(task.bank.known_concepts + 2, _WIDTH, padding_idx=0)
        self.own.weight.data *= 0.3
        self.concepts.weight.data *= 0.2
        self.read = nn.Linear(evidence.shape[1], 2 * _WIDTH)
        self.said, self.any_answer = nn.Linear(_WIDTH, 2 * _WIDTH), nn.Linear(2, _WIDTH)
        self.lstm = nn.LSTM(_WIDTH, _WIDTH, batch_first=True)
        self.asked = nn.Linear(_WIDTH, _WIDTH)
        self.head = nn.Sequential(nn.Linear(4 * _WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, 1))
        self.dropout = Dropout(0.2, task.random.spawn(1)[0])

    def forward(self, stretch: Stretch, state: Tensor) -> tuple[Tensor, Tensor]:
        easiness, questions = stretch.features[..., :1], stretch.questions
        read = nn.functional.silu(self.read(((stretch.features - self.mean) * self.scale).clamp(-6, 6)))
        question = self.own(questions) * self.trust[questions] + self.near(self.nearness[questions])
        question = self.dropout(question + concept_mean(self.concepts, stretch.concepts))
        scores = stretch.scores[..., None]
        surprise, said = 2 * (scores - easiness.sigmoid()), self.said(question)
        inputs = said[..., :_WIDTH] + surprise * said[..., _WIDTH:] + read[..., :_WIDTH]
        hidden, state = recur(
            self.lstm, inputs + self.any_answer(torch.cat([scores, surprise], -1)), stretch.seen, state
        )
        matched = hidden * self.asked(question)
        joined = self.dropout(torch.cat([hidden + question, matched, read], -1))
        return (self.head(joined) + easiness)[..., 0] + matched.sum(-1) * 0.1, state


def _boosted(task: Task, evidence: Floats) -> Trees:
    scores, held = task.answers.correct, task.held
    settings = _BOOSTING | {"seed": task.seed, "base_score": 0.5}
    margins = evidence[:, 0]  # The trees start from each question's easiness.
    seen = xgboost.QuantileDMatrix(evidence[~held], scores[~held], base_margin=margins[~held], max_bin=64, nthread=1)
    check = xgboost.QuantileDMatrix(evidence[held], scores[held], base_margin=margins[held], max_bin=64, ref=seen)
    early = xgboost.callback.EarlyStopping(rounds=_PATIENCE, save_best=True)
    booster = xgboost.train(settings, seen, _MOST_TREES, evals=[(check, "held")], callbacks=[early], verbose_eval=False)
    return Trees(bytes(booster.save_raw("json")))


def blend(task: Task) -> Iterator[Tracer]:
    answers, bank, size = task.answers, task.bank, task.bank.known_questions + 1
    nearness = nearness_vectors(answers.learners, answers.questions, size, _NEARNESS)
    topics = clusters(nearness, min(size // _QUESTIONS_A_TOPIC + 1, _MOST_TOPICS))

    def out_of_fold(fold: int) -> tuple[Statistics, Floats]:
        statistics, own = fit_statistics(answers[task.folds != fold], bank, topics), answers[task.folds == fold]
        parts = [features(own[rows], bank, statistics, None) for rows in own.parts(_ROWS_AT_ONCE)]
        return statistics, np.concatenate(parts, dtype=np.float32)

    with one_thread_each() as workers:
        statistics, parts = zip(*workers.map(out_of_fold, np.unique(task.folds)), strict=True)
        evidence = np.empty((len(answers), parts[0].shape[1]), np.float32)
        evidence[task.folds.argsort(kind="stable")] = np.concatenate(parts)
        del parts
        inputs = network_inputs(answers, bank) | {"features": evidence}
        networks = [_Network(task, evidence, nearness) for _ in range(_NETWORKS)]
        fits = [fit_in_turn(each, task, inputs, _SCHEDULE, task.random.spawn(1)[0]) for each in networks]
        boosting = workers.submit(_boosted, task, evidence)
        list(workers.map(next, fits))
        trees = boosting.result()
    yield Blend(statistics[0], export_recurrent(networks, evidence), trees, _TREES_SHARE)
    with one_thread_each() as workers:
        whole = workers.submit(fit_statistics, answers, bank, topics)
        list(workers.map(next, fits))
    yield Blend(whole.result(), export_recurrent(networks, evidence), trees, _TREES_SHARE)
