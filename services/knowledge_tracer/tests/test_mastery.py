import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from waypost_knowledge_tracer.answers import DAY, Answers
from waypost_knowledge_tracer.bank import Bank, Vocabulary
from waypost_knowledge_tracer.mastery import Mastery, Rates, Standing

BANK = Bank(Vocabulary({"a": ["x"], "b": ["y"], "c": ["x", "y", "z"]}), {})
pauses = st.sampled_from([0, 60, DAY, 400 * DAY])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    rates=st.lists(st.floats(-3, 3), min_size=len(Rates()), max_size=len(Rates())),
    history=st.lists(st.tuples(st.integers(0, 2), st.sampled_from([0, 0.5, 1]), pauses), max_size=12),
    untimed=st.integers(0, 12),
    question=st.integers(0, 2),
    pause=pauses,
)
def test_mastery_moves_as_a_teacher_expects_whatever_was_fitted(rates, history, untimed, question, pause):
    model = Mastery(Rates(*rates), np.array([1.0, -1, 0, 0]), np.array([2.0, -2, 0, 0]))
    times = list(1.7e9 + np.cumsum([0, *(gap for _, _, gap in history)]))
    last, now = times[-1], times[-1] + pause
    rows = [
        (asked, score, np.nan if row < untimed else times[row + 1]) for row, (asked, score, _) in enumerate(history)
    ]

    def mastery(rows, time):
        standing = Standing.of_newcomers(1, BANK)
        asked, scores, moments = np.array(rows, float).reshape(-1, 3).T
        model.advance(standing, Answers(np.zeros(len(rows), int), asked.astype(int), scores, moments), BANK)
        return model.at(standing, time)[0]

    idle, own = mastery(rows, now), BANK.tags(np.array([question]))[1]
    assert (idle <= mastery(rows, last) + 1e-12).all()
    assert (mastery([*rows, (question, 1, now)], now)[own] >= idle[own] - 1e-12).all()
    assert (mastery([*rows, (question, 0, now)], now)[own] <= idle[own] + 1e-12).all()
    assert ((idle >= 0) & (idle <= 1)).all()
