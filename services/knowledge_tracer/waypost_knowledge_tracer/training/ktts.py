"""The networks of KTTS and LSTMM."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waypost_encoders.training.dropout import Dropout
from waypost_knowledge_tracer.models.ktts import Ktts, wordings
from waypost_knowledge_tracer.models.recurrent import network_inputs
from waypost_knowledge_tracer.models.tracer import Tracer
from waypost_knowledge_tracer.training.lexicons import lexicon_of
from waypost_knowledge_tracer.training.loop import Schedule
from waypost_knowledge_tracer.training.sequences import (
    SequenceNetwork,
    Stretch,
    concept_mean,
    export,
    export_recurrent,
    fit_in_turn,
    recur,
)
from waypost_knowledge_tracer.training.task import Task
from waypost_knowledge_tracer.words import PADDING

_WORDS, _TEXT, _SLOTS, _LEVEL, _KEY = 40, 32, 4, 24, 16
_SCHEDULE = Schedule(epochs=4, rate=0.012, weight_decay=0.02, least_steps=200)


class _Reader(nn.Module):
    """[texts, words] to [texts, _TEXT]: the element-wise maximum over a BiLSTM."""

    def __init__(self, words: nn.Embedding) -> None:
        super().__init__()
        self.words, self.lstm = words, nn.LSTM(words.embedding_dim, _TEXT // 2, batch_first=True, bidirectional=True)

    def forward(self, words: Tensor) -> Tensor:
        states: Tensor = self.lstm(self.words(words))[0] - 2.0 * (words == PADDING)[..., None]
        return states.amax(1)


class _Network(SequenceNetwork):
    """A stretch's features are its questions' vectors. Shapes: b learners, t steps, k slots, h a slot's state."""

    def __init__(self, task: Task, attends: bool) -> None:
        super().__init__()
        self.attends = attends
        self.state_size = _SLOTS * 2 * _LEVEL + attends * (1 + _TEXT * _SLOTS * _LEVEL)
        self.concepts = nn.Embedding(task.bank.known_concepts + 2, _KEY, padding_idx=0)
        self.memory = nn.Linear(_KEY, _SLOTS, bias=False)
        self.lstm = nn.LSTM(2 * _TEXT, _LEVEL, batch_first=True)
        self.head = nn.Sequential(nn.Linear(_LEVEL + _TEXT, 64), nn.ReLU(), Dropout(0.1, task.random), nn.Linear(64, 1))

    def forward(self, stretch: Stretch, state: Tensor) -> tuple[Tensor, Tensor]:
        texts, scores, (learners, steps) = stretch.features, stretch.scores[..., None], stretch.seen.shape
        shares = self.memory(concept_mean(self.concepts, stretch.concepts)).softmax(-1)  # b t k
        said = torch.cat([texts * scores, texts * (1 - scores)], -1)
        inputs = (_SLOTS * shares.transpose(1, 2)[..., None] * said[:, None]).flatten(0, 1)  # bk t any
        seen, cells = stretch.seen[:, None].expand(-1, _SLOTS, -1).flatten(0, 1), _SLOTS * 2 * _LEVEL
        before, end = recur(self.lstm, inputs, seen, state[:, :cells].reshape(-1, 2 * _LEVEL))
        levels, ends = before, [end.reshape(learners, cells)]
        if self.attends:
            levels = torch.cat([before[:, 1:], end[:, None, :_LEVEL]], 1)
        levels = levels.reshape(learners, _SLOTS, steps, _LEVEL).transpose(1, 2)  # b t k h
        if self.attends:
            levels, sums = self._attended(texts, levels.flatten(2), stretch.seen, state[:, cells:])
            ends.append(sums)
        level = (shares[..., None] * levels.reshape(learners, steps, _SLOTS, _LEVEL)).sum(2)
        return self.head(torch.cat([level, texts], -1))[..., 0], torch.cat(ends, 1)

    def _attended(self, texts: Tensor, levels: Tensor, seen: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Earlier states, each weighted by a cosine. That is linear, so a running sum stands for the whole past.

        The result is divided by the number of answers, or it would grow without bound.
        """
        directions, levels = functional.normalize(texts, dim=-1), levels * seen[..., None]
        count, sums = state[:, :1], state[:, 1:].reshape(-1, _TEXT, _SLOTS * _LEVEL)
        attended = (directions @ directions.transpose(1, 2)).tril(-1) @ levels + directions @ sums
        attended = attended / (count + seen.cumsum(1) - seen + 1)[..., None]
        sums = sums + directions.transpose(1, 2) @ levels
        return attended, torch.cat([count + seen.sum(1, keepdim=True), sums.flatten(1)], 1)


class _Reading(SequenceNetwork):
    """Both, for training. A stretch's feature is the number of its question's text."""

    def __init__(self, reader: _Reader, network: _Network, words: Tensor) -> None:
        super().__init__()
        self.reader, self.network, self._words, self.state_size = reader, network, words, network.state_size

    def forward(self, stretch: Stretch, state: Tensor) -> tuple[Tensor, Tensor]:
        texts, places = stretch.features.unique(return_inverse=True)  # type: ignore[no-untyped-call]
        vectors = functional.embedding(places, self.reader(self._words[texts]))
        return self.network.forward(stretch._replace(features=vectors), state)


def _fitted(task: Task, attends: bool) -> Iterator[Tracer]:
    texts, places = wordings(task.answers.questions, task.bank)
    lexicon, table = lexicon_of(texts, _WORDS, _TEXT)
    reader, network, words = _Reader(table), _Network(task, attends), torch.from_numpy(lexicon.encode(texts))
    inputs = network_inputs(task.answers, task.bank) | {"features": places}
    for _ in fit_in_turn(_Reading(reader, network, words), task, inputs, _SCHEDULE, task.random):
        graph = export(reader, [words[:1].repeat(2, 1)], {"words": ["texts"]})
        yield Ktts(lexicon, graph, export_recurrent([network], np.empty((0, _TEXT))))


def ktts(task: Task) -> Iterator[Tracer]:
    return _fitted(task, attends=True)


def lstmm(task: Task) -> Iterator[Tracer]:
    return _fitted(task, attends=False)
