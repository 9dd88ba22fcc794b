import numba
import numpy as np
import pytest
from scipy.sparse import csr_array, random_array

import recgate
from recgate.errors import ConfigError, DataError
from recgate.ranking import rank, tiles
from recgate.ranking.forms import Recommender, Scorer, Vectors
from recgate.ranking.offer import Offer, Ties
from recgate.values.rows import Rows


def by_sorting(scores, allowed, ties, k):
    """The definition, one user at a time."""
    lists = np.full((len(scores), k), -1)
    for user, row in enumerate(scores):
        order = np.lexsort((ties.users[user] * ties.items, -row))
        kept = order[allowed[user, order]][:k]
        lists[user, : len(kept)] = kept
    return lists


def case(seed):
    """Small whole numbers, so that scores are exact, often tied, and of very different norms."""
    rng = np.random.default_rng(seed)
    users, items, width = rng.integers(1, 300), rng.choice([1, 5, 42, 64, 65, 700, 1500]), rng.integers(1, 9)
    user_vectors = rng.integers(-2, 4, (users, width)).astype(rng.choice([np.float32, np.float64]))
    item_vectors = (rng.integers(-2, 4, (items, width)) * rng.zipf(2, (items, 1)).clip(max=99)).astype(np.float32)
    seen, eligible = rng.random((2, users, items)) < np.array([0.2, 0.8])[:, None, None]
    catalogue = rng.random(items) < 0.9
    keys = (np.arange(size, dtype=np.uint64) for size in (users, items))
    ties = Ties.of(["random", "first", "last"][seed % 3], *keys, seed)
    offer = Offer(catalogue, ties, csr_array(seen), csr_array(eligible) if seed % 2 else None)
    allowed = catalogue & ~seen & (eligible | (seed % 2 == 0))
    return user_vectors, item_vectors, offer, allowed, int(rng.choice([1, 5, 10, 100]))


@pytest.mark.parametrize("seed", range(24))
def test_every_form_of_model_ranks_as_a_full_sort_does(seed):
    user_vectors, item_vectors, offer, allowed, k = case(seed)
    scores, users = user_vectors @ item_vectors.T, np.arange(len(user_vectors))
    who, what = np.nonzero(np.ones_like(scores))
    models = [
        Vectors(user_vectors, item_vectors),
        Scorer(lambda block: scores[block]),
        Scorer(lambda block: np.cbrt(scores[block].astype(float)) + 7),
        Recommender(lambda *_: Rows(who[::-1], what[::-1], scores[who, what][::-1])),
    ]
    expected = by_sorting(scores, allowed, offer.ties, k)
    for model in models:
        np.testing.assert_array_equal(rank(model, users, offer, k), expected)


def test_trained_like_vectors_match_double_precision():
    rng = np.random.default_rng(0)
    users, items = rng.normal(size=(500, 24)), rng.normal(size=(3000, 24)) / np.arange(1, 3001)[:, None] ** 0.3
    seen = random_array((500, 3000), density=0.02, format="csr", rng=rng)
    expected = np.argsort(-np.where(seen.toarray() > 0, -np.inf, users @ items.T), axis=1)[:, :10]
    np.testing.assert_array_equal(recgate.top_k(users, items, 10, seen), expected)


@pytest.mark.parametrize(("tile", "cells", "threads"), [(64, 1 << 10, 1), (128, 1 << 13, 3), (1024, 1 << 20, 2)])
def test_block_size_and_thread_count_change_nothing(monkeypatch, tile, cells, threads):
    rng = np.random.default_rng(1)
    users = rng.normal(size=(333, 48)).astype(np.float32)
    items = rng.normal(size=(150, 48)).astype(np.float32)[rng.integers(0, 150, 1111)]  # many exact twins
    expected = recgate.top_k(users, items, 10)
    monkeypatch.setattr(tiles, "TILE", tile)
    monkeypatch.setattr(tiles, "CELLS", cells)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
    np.testing.assert_array_equal(recgate.top_k(users, items, 10), expected)


@pytest.mark.parametrize("k", [1, 10, 100])
@pytest.mark.parametrize("spread", [0, 1e-7, 1e-4])
def test_twins_and_near_twins_in_single_precision_are_ordered_as_in_double(k, spread):
    rng = np.random.default_rng(2)
    users = rng.normal(size=(200, 48)).astype(np.float32)
    items = rng.normal(size=(300, 48))[rng.integers(0, 300, 900)] + spread * rng.normal(size=(900, 48))
    items = items.astype(np.float32)
    scores = (users[:, None].astype(float) * items).sum(axis=2)
    ties = Ties.of("random", np.arange(200, dtype=np.uint64), np.arange(900, dtype=np.uint64), 0)
    np.testing.assert_array_equal(recgate.top_k(users, items, k), by_sorting(scores, np.isfinite(scores), ties, k))


def test_constant_scores_give_every_item_and_pair_the_same_chance():
    lists = recgate.top_k(np.ones((200_000, 1)), np.ones((42, 1)), 2)
    counts = np.bincount(lists[:, 0] * 42 + lists[:, 1], minlength=42 * 42).reshape(42, 42)[~np.eye(42, dtype=bool)]
    assert counts.var() / counts.mean() == pytest.approx(1, abs=0.15)


def test_held_items_are_skipped_and_short_lists_padded():
    held = csr_array(np.array([[1, 1, 0, 0]]))
    assert recgate.top_k([[1]], [[4], [3], [2], [1]], 3, held).tolist() == [[2, 3, -1]]


def test_first_and_last_order_ties_by_item():
    assert recgate.top_k([[1]], [[1]] * 3, 3, ties="first").tolist() == [[0, 1, 2]]
    assert recgate.top_k([[1]], [[1]] * 3, 3, ties="last").tolist() == [[2, 1, 0]]


def test_a_model_with_lists_is_asked_for_more_when_exclusions_shorten_them():
    def recommend(users, k):
        return Rows(np.repeat(users, k), np.tile(np.arange(k), len(users)), -np.tile(np.arange(k), len(users)))

    seen = csr_array(np.arange(100) < np.array([[0], [30]]))
    offer = Offer(np.ones(100, bool), Ties.of("first", np.zeros(2), np.zeros(100), 0), seen)
    assert rank(Recommender(recommend), np.arange(2), offer, 2).tolist() == [[0, 1], [30, 31]]


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (([[1], [np.nan]], [[1]], 1), DataError, "user number 1"),
        (([[1]], [[1], [np.inf]], 1), DataError, "item number 1"),
        (([[1, 2]], [[1]], 1), DataError, "same number of columns"),
        (([["a"]], [[1]], 1), DataError, "real numbers"),
        ((np.float32([[1e30]]), np.float32([[1e30]]), 1), DataError, "overflow"),
        (([[1]], [[1]], 0), ConfigError, "at least 1"),
        (([[1]], [[1]], 1, csr_array((2, 1))), DataError, "users x items"),
    ],
)
def test_bad_input_is_named(arguments, error, words):
    with pytest.raises(error, match=words):
        recgate.top_k(*arguments)
