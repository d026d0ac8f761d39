"""The default model's evidence on each answer. All of it comes from running sums, so one more answer costs the same
however many came before."""

from dataclasses import dataclass

import numpy as np

from waypost_knowledge_tracer.answers import Answers, Floats, Ints, run_starts, sigmoid
from waypost_knowledge_tracer.bank import Bank, mean_by_owner
from waypost_knowledge_tracer.lanes import Lanes, Memory

LAGS = 8
# An answer's time includes the time taken over it, which is not known beforehand. Shorter pauses all look alike.
SITTING_SECONDS = 1800
# The share of a sum that outlasts each further answer.
_LEARNER_DECAYS = np.array([0, 0.5, 0.8, 0.93, 0.98, 1], np.float32)
_CONCEPT_DECAYS = np.array([0, 0.5, 0.8, 0.93, 1], np.float32)
_TOPIC_DECAYS = np.array([0.6, 0.9, 1], np.float32)
_QUESTION_DECAYS = np.array([0, 0.6, 1], np.float32)


@dataclass(frozen=True)
class Statistics:
    """What other learners' answers say of each question. The first column of a table is the easiness, a logit."""

    questions: Floats  # [questions + 1, any]; NaN for what only a question's concepts can tell
    concepts: Floats  # [concepts + 1, the same]
    topics: Ints  # [questions + 1]: which questions are asked together
    pair_keys: Ints  # ascending: a question and one that came shortly before it
    pairs: Floats  # [pairs + 1, 4]: how surprise carries over from one to the other; the last row is for any other

    def of(self, questions: Ints, bank: Bank) -> tuple[Floats, Floats]:
        """Each question's row, and the mean of its concepts' rows."""
        typical = bank.concept_means(self.concepts, questions)
        own = self.questions.take(questions, axis=0, mode="clip")
        return np.where(np.isnan(own), typical, own), typical


def pair_key(questions: Ints, earlier: Ints, known: int) -> Ints:
    return np.asarray(np.minimum(questions, known) * (known + 1) + np.minimum(earlier, known))


def features(answers: Answers, bank: Bank, statistics: Statistics, memory: Memory | None) -> Floats:
    """[rows, features], each from its question and from earlier rows alone. The first is the question's easiness."""
    own, typical = statistics.of(answers.questions, bank)
    seen, scores = answers.seen.astype(np.float32), answers.scores.astype(np.float32)
    expected = sigmoid(own[:, 0])
    surprise = (scores - expected) * seen
    by_learner = Lanes(answers.learners)

    def latest(lanes: Lanes, rows: Ints | slice, values: Floats, name: str) -> Floats:
        """The values at the lane's last answered row; 0 before the first."""
        answered = seen[rows, None].astype(float)
        return lanes.resume(1 - answered, values[rows] * answered, memory, name)

    everything = slice(None)
    count = by_learner.resume(np.ones((len(seen), 1)), seen[:, None].astype(float), memory, "count")[:, 0]
    clock = np.column_stack([count + 1, np.nan_to_num(answers.times)])
    gap = _elapsed(answers.times, latest(by_learner, everything, clock, "clock")[:, 1])
    pace = np.log1p(np.where((gap > 0) & (gap < SITTING_SECONDS), gap, 0)).astype(np.float32)
    timed = (pace > 0).astype(np.float32)
    haste = (pace - own[:, 1]) * timed
    weight = expected * (1 - expected)
    summed = np.column_stack([seen, scores, surprise, weight, timed, haste]) * seen[:, None]

    def record(lanes: Lanes, rows: Ints | slice, decays: Floats, name: str) -> Floats:
        """How the learner has done in the lane, over several horizons, and how long ago that was."""
        kept = np.where(seen[rows, None] > 0, np.tile(decays, summed.shape[1]), np.float32(1))
        sums = lanes.resume(kept, summed[rows].repeat(len(decays), 1), memory, name)
        tries, right, surprises, weights, timings, hastes = sums.reshape(len(sums), -1, len(decays)).swapaxes(0, 1)
        last = latest(lanes, rows, clock, f"{name} clock")
        pause = _elapsed(answers.times[rows], last[:, 1])
        return np.column_stack(
            [
                surprises / (weights + 0.7),
                (2 * right - tries) / (tries + 1),
                (hastes / (timings + 1))[:, [0, -2]],
                np.log1p([tries[:, -1], right[:, -1], np.maximum(tries - right, 0)[:, -1]]).T,
                np.where(last[:, 0] > 0, np.log(np.maximum(clock[rows, 0] - last[:, 0], 1)), 8),
                np.log(np.maximum(pause, SITTING_SECONDS) / SITTING_SECONDS),
            ]
        ).astype(np.float32)

    owners, concepts = bank.tags(answers.questions)
    of_concepts = record(Lanes(answers.learners[owners], concepts), owners, _CONCEPT_DECAYS, "concepts")
    overall = of_concepts[:, len(_CONCEPT_DECAYS) - 1]
    topics = statistics.topics.take(answers.questions, mode="clip")
    return np.column_stack(
        [
            own,
            typical[:, 0],
            np.bincount(owners).astype(np.float32),
            record(by_learner, everything, _LEARNER_DECAYS, "learner"),
            mean_by_owner(of_concepts, owners),
            np.minimum.reduceat(overall, run_starts(owners)),
            record(Lanes(answers.learners, topics), everything, _TOPIC_DECAYS, "topics"),
            record(Lanes(answers.learners, answers.questions), everything, _QUESTION_DECAYS, "questions"),
            _carried_over(answers, surprise, bank, statistics, memory),
        ]
    )


def _elapsed(times: Floats, earlier: Floats) -> Floats:
    """0 where either time is unknown."""
    return np.where(earlier != 0, np.fmax(times - earlier, 0), 0)


def recent_rows(answers: Answers) -> Ints:
    """[rows, LAGS]: the answered rows that last preceded each, newest first. Before a learner's first, -1, -2, ..."""
    starts, lengths = answers.spans()
    firsts, seen = starts.repeat(lengths), answers.seen
    answered = seen.cumsum() - seen
    places = (answered - answered[firsts])[:, None] - np.arange(1, LAGS + 1)
    return np.asarray(places + (places >= 0) * firsts[:, None])


def _carried_over(
    answers: Answers, surprise: Floats, bank: Bank, statistics: Statistics, memory: Memory | None
) -> Floats:
    """What the last few answers say of this question, going by other learners who met the same questions in turn."""
    held = (memory or {}).get("recent") or (np.full(LAGS, bank.known_questions), np.zeros(LAGS, np.float32))
    if memory is not None:
        new = answers.questions[answers.seen], surprise[answers.seen]
        memory["recent"] = tuple(np.concatenate(parts)[-LAGS:].copy() for parts in zip(held, new, strict=True))
    rows = recent_rows(answers)  # The negative ones reach what the memory held.
    earlier, surprises = np.concatenate([answers.questions, held[0]])[rows], np.concatenate([surprise, held[1]])[rows]
    keys = pair_key(answers.questions[:, None], earlier, bank.known_questions)
    places = statistics.pair_keys.searchsorted(keys)
    pairs = statistics.pairs[np.where(statistics.pair_keys.take(places, mode="clip") == keys, places, -1)]
    slopes, shifts, closeness, succession = np.moveaxis(pairs, 2, 0)
    carried = slopes * surprises
    return np.column_stack(
        [
            carried[:, :2],
            carried.sum(1),
            slopes[:, 0],
            np.abs(slopes).sum(1),
            shifts[:, 0],
            shifts.mean(1),
            closeness.mean(1),
            (closeness * surprises).sum(1) / (closeness.sum(1) + 0.05),
            succession[:, 0],
        ]
    )
