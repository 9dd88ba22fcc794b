from dataclasses import replace

import numpy as np
import pytest
from models.histories import clubs, history, scattered, scores, share_in_own_club

from recgate.models.als import ALS
from recgate.values.arrays import with_values

pytestmark = pytest.mark.filterwarnings("error")


def test_converges_to_the_weighted_ridge_solution_on_both_sides():
    had = np.random.default_rng(0).random((60, 20)) < 0.3
    model = ALS(factors=3, alpha=4, regularization=2, iterations=200).fit(history(*had.nonzero()))
    for solved, fixed, rows in (model.users, model.items, had), (model.items, model.users, had.T):
        for vector, row in zip(solved, rows, strict=True):
            weighted = fixed.T * (1 + 4 * row)
            expected = np.linalg.solve(weighted @ fixed + 2 * np.eye(3), weighted @ row)
            np.testing.assert_allclose(vector, expected, atol=2e-3)


@pytest.mark.parametrize(("users", "items"), [(30, 40), (2000, 300)])
def test_defaults_find_the_clubs_quietly(users, items, capfd):
    past = clubs(users, items)
    assert share_in_own_club(ALS().fit(past), past) > 0.9
    assert capfd.readouterr() == ("", "")


def test_the_seed_decides_the_vectors():
    first, again, other = (ALS().fit(clubs(200, 40, seed=seed)).users for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_unit_of_relevance_does_not_matter():
    past = scattered(100, 30, 600)
    rescaled = replace(past, matrix=with_values(past.matrix, past.matrix.data / 1024))
    found = scores(ALS().fit(past), past)
    assert np.isfinite(found).all()
    np.testing.assert_array_equal(found, scores(ALS().fit(rescaled), past))


def test_a_higher_relevance_pulls_harder():
    past = history(range(4), range(4), relevance=[9, 3, 3, 0])
    found = scores(ALS(factors=4, regularization=0.5, iterations=50).fit(past), past)
    # A lone pair's score is 1 - regularization / confidence.
    np.testing.assert_allclose(found.diagonal(), 1 - 0.5 / np.array([3, 2, 2, 1]), atol=0.01)
