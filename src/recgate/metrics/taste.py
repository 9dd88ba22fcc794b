"""Metrics that describe a list by the history. They average over the users who have a list."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import rel_entr

from recgate.metrics.registry import metric
from recgate.metrics.top import Top
from recgate.values.arrays import Floats, binary, lookup, rows_of, with_values


@metric(needs="history", meaning="how little known the items are")
def novelty(top: Top) -> Floats:
    """The list's mean of -log2(the share of history users who had the item, at least one user)."""
    return top.list_mean(-np.log2(np.maximum(top.context.item_users, 1) / top.context.history_users))


@metric(needs="history", higher_is_better=False, share=True, meaning="how common the items are")
def popularity(top: Top) -> Floats:
    """The list's mean of the share of history users who had the item."""
    return top.list_mean(top.context.item_users / top.context.history_users)


@metric(needs="history", share=True)
def long_tail(top: Top) -> Floats:
    """The share of the list outside the fewest items that make up 80% of the history."""
    counts = top.context.item_users
    order = np.argsort(-counts, kind="stable")
    in_tail = np.empty(len(counts), np.bool_)
    in_tail[order] = 5 * (np.cumsum(counts[order]) - counts[order]) >= 4 * counts.sum()
    return top.list_mean(in_tail)


@metric(needs="categories", higher_is_better=False, share=True)
def calibration(top: Top) -> Floats:
    """The Jensen-Shannon distance between the category mixes of the history and the list (Steck, 2018)."""
    assert top.context.categories is not None
    of_item = _shares(top.context.categories.matrix)
    history = top.context.history[top.context.users]
    past = _shares(binary(history) @ of_item[: history.shape[1]])
    listed = _shares(top.incidence() @ of_item)
    rows, q = rows_of(listed), listed.data
    p = lookup(past, rows, listed.indices)
    # A category of the history that the list lacks adds half its share, so only listed ones are visited.
    terms = (rel_entr(p, (p + q) / 2) + rel_entr(q, (p + q) / 2)) / np.log(2) - p
    divergence = (1 + np.bincount(rows, terms, len(top.items))) / 2
    known = (np.diff(past.indptr) > 0) & (np.diff(listed.indptr) > 0)
    return np.where(known, np.sqrt(np.clip(divergence.round(14), 0, 1)), np.nan)


def _shares(matrix: csr_array) -> csr_array:
    matrix.sort_indices()
    values = matrix.data.astype(np.float64)
    rows = rows_of(matrix)
    return with_values(matrix, values / np.bincount(rows, values)[rows])
