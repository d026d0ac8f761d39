import numpy as np
import pytest
from scipy import stats

from waypost_pal.studies.markov import dependence, markov_tests


def planted(order, courses, learners, length, videos, strength=0.6, seed=0):
    """[courses, learners, length]: with the given strength, a video follows from the last `order` of them."""
    random = np.random.default_rng(seed)
    popularity = 1 / np.arange(1, videos + 1)
    views = random.choice(videos, (courses, learners, length), p=popularity / popularity.sum())
    for step in range(order, length if order else 0):
        follows = (views[..., step - order : step].sum(-1) + 1) % videos
        views[..., step] = np.where(random.random(follows.shape) < strength, follows, views[..., step])
    return views


def run(views, merged=True):
    courses, learners, steps = np.indices(views.shape).reshape(3, -1)
    videos = views.ravel()
    kept = (steps == 0) | (videos != np.roll(videos, 1)) | (not merged)
    return markov_tests(courses[kept], learners[kept], videos[kept], len(views))


DENSE, SPARSE = {"learners": 200, "length": 40, "videos": 4}, {"learners": 20, "length": 15, "videos": 25}


@pytest.mark.parametrize("merged", [True, False])
@pytest.mark.parametrize("size", [DENSE, SPARSE])
def test_independent_views_are_rejected_as_rarely_as_the_level_says(size, merged):
    for test in run(planted(0, 120, **size), merged):
        assert (test.p <= 0.05).mean() < 0.11
        assert 0.4 < test.p.mean() < 0.62
        assert round(test.shuffled.mean(), 1) == (size is SPARSE)


@pytest.mark.parametrize("size", [DENSE, SPARSE])
def test_first_order_views_are_not_taken_for_second_order(size):
    first, second = run(planted(1, 100, **size))
    assert (first.p <= 0.05).all()
    assert dependence(first, second).count("first order") >= 89


@pytest.mark.parametrize("size", [DENSE, SPARSE | {"videos": 12}])
def test_second_order_views_are_found(size):
    assert dependence(*run(planted(2, 20, **size))) == ["second order"] * 20


def test_going_back_and_forth_is_second_order():
    views = planted(0, 5, 30, 20, 8)
    views[..., 2::3] = views[..., :-2:3]
    assert dependence(*run(views)) == ["second order"] * 5


def test_a_log_of_first_views_in_random_order_shows_no_dependence():
    views = np.random.default_rng(0).permuted(np.tile(np.arange(8), (60, 500, 1)), axis=-1)[..., :5]
    for test in run(views):
        assert (test.p <= 0.05).mean() < 0.12


def test_g_and_p_are_the_textbook_ones():
    views = planted(1, 1, strength=0.02, **DENSE)
    table = np.zeros((4, 4))
    np.add.at(table, (views[..., :-1], views[..., 1:]), 1)
    expected = stats.chi2_contingency(table, lambda_="log-likelihood")
    first, _ = run(views * 1000, merged=False)
    assert (first.g[0], first.degrees[0], first.p[0]) == pytest.approx(
        (expected.statistic, expected.dof, expected.pvalue)
    )


def test_lessons_watched_strictly_in_order_are_first_order():
    assert dependence(*run(np.tile(np.arange(10), (1, 30, 1)))) == ["first order"]


@pytest.mark.parametrize("views", [[[[0]]], [[[0, 1, 2, 3, 1]]], [[[0, 1] * 50]]])
def test_too_few_steps_or_videos_are_untested(views):
    assert dependence(*run(np.array(views))) == ["untested"]
