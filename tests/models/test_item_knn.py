import numpy as np
import pytest
from models.histories import clubs, dense_binary, history, scattered, scores, share_in_own_club
from sklearn.metrics.pairwise import cosine_similarity

from recgate.models.item_knn import ItemKNN

pytestmark = pytest.mark.filterwarnings("error")


def test_a_score_is_the_sum_of_cosines_with_the_binary_history():
    past = scattered(80, 30, 400)
    had = dense_binary(past)
    found = scores(ItemKNN(shrinkage=0).fit(past), past)
    np.testing.assert_allclose(found, had @ cosine_similarity(had.T), atol=1e-5)


@pytest.mark.parametrize(("shrinkage", "expected"), [(0, [1, 1 / 4**0.5, 0]), (6, [4 / 10, 0, 2 / (10 * 11) ** 0.5])])
def test_shrinkage_makes_a_well_attested_item_the_nearest(shrinkage, expected):
    # User 0 has item 0 alone. Of its 4 users, 1 has item 1 (1 user in all) and 2 have item 2 (5 in all).
    past = history([0, 1, 2, 3, 1, 2, 3, 4, 5, 6], [0, 0, 0, 0, 1, 2, 2, 2, 2, 2])
    model = ItemKNN(neighbours=1, shrinkage=shrinkage).fit(past)
    np.testing.assert_allclose(model.score(np.array([0])), [expected], rtol=1e-6)


def test_defaults_find_the_clubs():
    past = clubs(300, 100)
    assert share_in_own_club(ItemKNN().fit(past), past) > 0.9


def test_a_user_who_has_every_item_does_not_make_the_model_dense():
    past = history(np.zeros(3000, int), np.arange(3000))
    found = ItemKNN(neighbours=5).fit(past).score(np.array([0]))
    assert found.sum() == pytest.approx(3000 * 6 / 21, rel=1e-3)
