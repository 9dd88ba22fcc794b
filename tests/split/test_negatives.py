import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csr_array

from recgate.ranking import rank
from recgate.ranking.forms import Vectors
from recgate.ranking.offer import Offer, Ties
from recgate.split import negatives


def offer(users, items, seen=None):
    return Offer(np.ones(items, bool), Ties.of("first", np.zeros(users), np.zeros(items), 0), seen)


def targets(users, item):
    return np.arange(users), np.full(users, item)


@pytest.mark.parametrize(("items", "count"), [(1000, 99), (150, 99)])
def test_the_sampled_rank_is_hypergeometric(items, count):
    users, everything, wanted = np.arange(6000), offer(6000, items), targets(6000, 49)
    drawn = negatives.draw(everything, wanted, users, count, None, seed=0)
    sampled = negatives.narrowed(everything, wanted, (users.repeat(count), drawn.ravel()))
    lists = rank(Vectors(np.ones((6000, 1)), -np.arange(items)[:, None]), users, sampled, count + 1)
    ahead, law = (lists == 49).argmax(axis=1), stats.hypergeom(items - 1, 49, count)
    assert [np.mean(ahead <= n) for n in range(50)] == pytest.approx(law.cdf(np.arange(50)), abs=0.02)
    if items == 1000:
        assert np.mean(ahead < 10) == pytest.approx(0.98241, abs=0.005)


@pytest.mark.parametrize("weighted", [False, True])
def test_negatives_are_distinct_unseen_no_targets_seeded_and_capped(weighted):
    rng = np.random.default_rng(0)
    seen = rng.random((200, 600)) < np.linspace(0, 1, 200)[:, None]
    weights = 1 / np.arange(1, 601) if weighted else None
    arguments = (offer(200, 600, csr_array(seen)), targets(200, 7), np.arange(200), 20, weights)
    drawn = negatives.draw(*arguments, seed=1)
    for row, own in zip(drawn, seen, strict=True):
        pool, got = set(np.flatnonzero(~own)) - {7}, row[row >= 0]
        assert set(got) <= pool
        assert len(set(got)) == len(got) == min(20, len(pool))
    assert np.array_equal(negatives.draw(*arguments, seed=1), drawn)
    assert not np.array_equal(negatives.draw(*arguments, seed=2), drawn)


@pytest.mark.parametrize("items", [20, 300])
def test_popularity_sampling_draws_in_proportion(items):
    weights = np.arange(items, dtype=float) + 1
    drawn = negatives.draw(offer(30_000, items), targets(30_000, 0), np.arange(30_000), 1, weights, seed=0)
    counts = np.bincount(drawn[:, 0], minlength=items)[1:]
    assert stats.chisquare(counts, 30_000 * weights[1:] / weights[1:].sum()).pvalue > 0.001
