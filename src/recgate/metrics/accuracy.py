"""Metrics that count hits. With h hits in the top k and R relevant items; an unanswered user scores 0."""

from collections.abc import Callable

import numpy as np

from recgate.metrics.registry import metric
from recgate.metrics.top import Top, discounts
from recgate.values.arrays import Floats, Ints


@metric(counts_hits=True, share=True, meaning="share of the list that was wanted")
def precision(top: Top) -> Floats:
    """h / k, also for a short list."""
    return top.hit_sum() / top.k


@metric(counts_hits=True, share=True, meaning="share of wanted items found")
def recall(top: Top) -> Floats:
    """h / R."""
    return top.hit_sum() / top.truth.counts


@metric(counts_hits=True, share=True, meaning="share of users with a hit")
def hit_rate(top: Top) -> Floats:
    """1 if h > 0."""
    return np.minimum(top.hit_sum(), 1)


@metric(counts_hits=True, share=True, meaning="how early the first hit comes")
def mrr(top: Top) -> Floats:
    """1 / the rank of the first hit."""
    return top.hit_sum((_hits_so_far(top) == 1) / (top.hit_places[1] + 1))


@metric(counts_hits=True, share=True, meaning="precision at each hit")
def map(top: Top) -> Floats:
    """The sum of the precision at each hit, over min(k, R)."""
    return _precisions(top) / np.minimum(top.truth.counts, top.k)


@metric(counts_hits=True, share=True)
def map_trec(top: Top) -> Floats:
    """The sum of the precision at each hit, over R: trec_eval's `map_cut`."""
    return _precisions(top) / top.truth.counts


@metric(counts_hits=True)
def dcg(top: Top) -> Floats:
    """The sum of relevance / log2(rank + 1) (Järvelin and Kekäläinen, 2002)."""
    return top.hit_sum(top.gains[top.hit_places] * discounts(top.k)[top.hit_places[1]])


@metric(counts_hits=True, share=True, meaning="the right items, near the top")
def ndcg(top: Top) -> Floats:
    """DCG over the best DCG possible at k."""
    return _normalised(top, lambda _, grades: grades)


@metric(counts_hits=True, share=True)
def ndcg_exp(top: Top) -> Floats:
    """NDCG with the gain 2^relevance - 1."""
    # Each user's gains are divided by 2^(their top grade), which cancels, so that a large grade cannot overflow.
    highest = np.maximum.reduceat(top.truth.relevance.data, top.truth.relevance.indptr[:-1])
    return _normalised(top, lambda rows, grades: np.exp2(grades - highest[rows]) * -np.expm1(-np.log(2) * grades))


@metric(needs="history", share=True)
def serendipity(top: Top) -> Floats:
    """Hits that the user's popularity list does not hold, over k (Ge, Delgado-Battenfeld and Jannach, 2010)."""
    obvious = top.context.popular(top.k)[top.hit_places[0]]
    return top.hit_sum((obvious != top.items[top.hit_places][:, None]).all(axis=1)) / top.k


def _hits_so_far(top: Top) -> Ints:
    counts = top.hit_sum().astype(np.int64)
    return np.arange(1, counts.sum() + 1) - np.repeat(np.cumsum(counts) - counts, counts)


def _precisions(top: Top) -> Floats:
    return top.hit_sum(_hits_so_far(top) / (top.hit_places[1] + 1))


def _normalised(top: Top, gain: Callable[[Ints, Floats], Floats]) -> Floats:
    weights = np.append(discounts(top.k), 0)
    if not top.truth.graded:  # every gain is the same, and cancels
        perfect: Floats = np.cumsum(weights)[np.minimum(top.truth.counts, top.k) - 1]
        return top.hit_sum(weights[top.hit_places[1]]) / perfect
    rows, places, grades = top.truth.ideal
    best = np.bincount(rows, gain(rows, grades) * weights[np.minimum(places, top.k)])
    rows, places = top.hit_places
    return top.hit_sum(gain(rows, top.gains[rows, places].astype(np.float64)) * weights[places]) / best
