from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from models.histories import clubs, dense_binary, history, scattered, scores, share_in_own_club
from sklearn.linear_model import Ridge

from recgate.errors import ModelError
from recgate.models.ease import EASE, MAX_ITEMS


@pytest.mark.parametrize("items", [12, 600])
def test_each_item_is_a_ridge_regression_on_the_other_items_of_the_binary_history(items):
    past = scattered(200, items, 3 * items + 500)
    had, found = dense_binary(past), scores(EASE(l2=3).fit(past), past)
    for item in 0, 7, items - 2, items - 1:
        others = np.delete(had, item, axis=1)
        expected = Ridge(3, fit_intercept=False).fit(others, had[:, item]).predict(others)
        np.testing.assert_allclose(found[:, item], expected, atol=1e-4)


def test_defaults_find_the_clubs():
    past = clubs(300, 100)
    assert share_in_own_club(EASE().fit(past), past) > 0.9


def test_refuses_too_many_items():
    with pytest.raises(ModelError, match=r"40,001 items.*Use item_knn or als"):
        EASE().fit(history([0], [MAX_ITEMS]))


def test_refuses_what_does_not_fit_in_free_memory(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1e8))
    with pytest.raises(ModelError, match=r"needs 0\.5 GB.*0\.1 GB are free"):
        EASE().fit(history([0], [9_999]))


def test_twin_items_without_a_penalty_are_an_error_and_not_noise():
    with pytest.raises(ModelError, match="Raise l2"):
        EASE(l2=1e-12).fit(history([0, 0], [0, 1]))
