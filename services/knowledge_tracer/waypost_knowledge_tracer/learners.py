"""A learner's answers and what the models made of them, so that one more costs the same after any number."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
import numpy as np
from cachetools import TTLCache

from waypost.log_ingest.v1.event_pb2 import EVENT_KIND_ANSWER
from waypost.log_ingest.v1.log_ingest_pb2 import GetHistoryRequest, GetHistoryResponse
from waypost.log_ingest.v1.log_ingest_pb2_grpc import LogIngestServiceStub
from waypost_knowledge_tracer.answers import Answers, Floats, Ints
from waypost_knowledge_tracer.bank import Bank
from waypost_knowledge_tracer.lanes import Memory
from waypost_knowledge_tracer.mastery import Standing
from waypost_knowledge_tracer.model import Model
from waypost_knowledge_tracer.reading import with_profiles
from waypost_knowledge_tracer.settings import TracerSettings


class Learner:
    """Each model reads the answers that it has not yet read, when it is next asked."""

    def __init__(self, channel: grpc.Channel, learner_id: str, model: Model, bank: Bank) -> None:
        self._channel, self._id, self._model, self._bank = channel, learner_id, model, bank
        self.cursor, self.lock = "", threading.Lock()
        self._reset()

    def _reset(self) -> None:
        self.scores: dict[int, float] = {}  # the latest, by question
        self.watched: set[str] = set()
        self._rows: list[tuple[int, float, float]] = []  # question, score and time
        self._newest, self._traced, self._mastered = -math.inf, 0, 0
        self._memory: Memory = {}
        self._standing = Standing.of_newcomers(1, self._bank)

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, history: GetHistoryResponse) -> None:
        if history.reset:
            self._reset()
        self.cursor = history.cursor
        self.watched.update(viewing.video_id for viewing in history.viewings)
        if events := [event for event in history.events if event.kind == EVENT_KIND_ANSWER]:
            for question, event in zip(self._bank.numbers(e.question_id for e in events).tolist(), events, strict=True):
                time = event.event_time.ToMilliseconds() / 1000 if event.HasField("event_time") else math.nan
                self._rows.append((question, event.correct, time))
                self.scores[question], self._newest = event.correct, max(self._newest, time)

    def chances(self, questions: Ints, time: float) -> Floats:
        asked = [(question, math.nan, time) for question in questions.tolist()]
        return self._trace(asked, time)[0] if asked else np.empty(0)

    def levels(self, time: float) -> Floats | None:
        return self._model.tracer.levels(self._bank, self._trace([], time)[1], time)

    def standings(self, times: list[float]) -> Iterator[Standing]:
        """At each of some times, in ascending order. Each is valid until the next is taken."""
        past, done = Standing.of_newcomers(1, self._bank), 0
        for time in times:
            if time >= self._newest:
                self._advance(self._standing, self._rows[self._mastered :])
                self._mastered = len(self._rows)
                yield self._standing
            else:
                rows = self._until(time)
                self._advance(past, rows[done:])
                done = len(rows)
                yield past

    def _advance(self, standing: Standing, rows: list[tuple[int, float, float]]) -> None:
        if rows:
            self._model.mastery.advance(standing, _answers(rows), self._bank)

    def _trace(self, asked: list[tuple[int, float, float]], time: float) -> tuple[Floats, Memory]:
        is_now = time >= self._newest
        rows, memory = (self._rows[self._traced :], self._memory) if is_now else (self._until(time), {})
        if not rows and not asked:
            return np.empty(0), memory
        answers = with_profiles(self._channel, self._model.pal_version, _answers(rows + asked), [self._id])
        chances = self._model.tracer.trace(answers, self._bank, memory)
        self._traced += len(rows) * is_now
        return chances[len(rows) :], memory

    def _until(self, time: float) -> list[tuple[int, float, float]]:
        return [row for row in self._rows if not row[2] > time]


def _answers(rows: list[tuple[int, float, float]]) -> Answers:
    questions, scores, times = map(np.array, zip(*rows, strict=True))
    return Answers(np.zeros_like(questions), questions, scores, times)


class Learners:
    """Asks log_ingest every time, so nothing is stale; the cursor spares it from sending what is held."""

    def __init__(self, channel: grpc.Channel, model: Model, bank: Bank, settings: TracerSettings) -> None:
        self._channel, self._model, self._bank = channel, model, bank
        self._log = LogIngestServiceStub(channel)
        self._overhead = 20 + len(bank.concepts) // 20  # a learner's states, as so many answers
        self._held: TTLCache[str, Learner] = TTLCache(
            settings.cached_answers, settings.cache_seconds, getsizeof=lambda held: len(held) + self._overhead
        )
        self._lock = threading.Lock()

    @contextmanager
    def current(self, learner_id: str) -> Iterator[Learner]:
        with self._lock:
            learner = self._held.get(learner_id)
        if learner is None:
            learner = Learner(self._channel, learner_id, self._model, self._bank)
        with learner.lock:
            learner.add(self._log.GetHistory(GetHistoryRequest(learner_id=learner_id, cursor=learner.cursor)))
            with self._lock:
                self._held.pop(learner_id, None)
                if 0 < len(learner) <= self._held.maxsize - self._overhead:
                    self._held[learner_id] = learner
            yield learner
