"""How unlike each other the items of a list are."""

import numpy as np
from scipy.sparse import csr_array, triu

from recgate.metrics.registry import metric
from recgate.metrics.top import Top
from recgate.values.arrays import Floats, binary, rows_of, with_values
from recgate.values.features import encode

CELLS = 1 << 23  # entries of an intermediate matrix
DENSE_ITEMS = 4096  # up to this many listed items, their cosines are kept as a full table


@metric(needs="likeness", share=True, meaning="variety within a list")
def diversity(top: Top) -> Floats:
    """1 - the mean pairwise cosine within the list, over the item features or else over who used the items.

    A list of fewer than two items has none. An item without features or users is unlike every other.
    """
    features = top.context.features
    totals = _by_features(top, encode(features)) if features else _by_users(top)
    pairs = top.lengths * (top.lengths - 1) / 2
    return np.clip(1 - totals / np.where(pairs, pairs, np.nan), 0, 2)


def _by_features(top: Top, features: csr_array) -> Floats:
    """The cosines of all pairs add up to (|sum of the unit vectors|^2 - their count) / 2."""
    values, rows = features.data.astype(np.float64), rows_of(features)
    norms = np.sqrt(np.bincount(rows, values**2, features.shape[0]))
    units = with_values(features, values / np.where(norms, norms, 1)[rows])
    lists, totals = top.incidence(), np.empty(len(top.items))
    step = max(1, CELLS // min(units.shape[1] + 1, top.k * int(np.diff(units.indptr).max()) + 1))
    for start in range(0, len(totals), step):
        sums = lists[start : start + step] @ units
        totals[start : start + step] = with_values(sums, sums.data**2).sum(axis=1)
    result: Floats = (totals - lists @ (norms > 0)) / 2
    return result


def _by_users(top: Top) -> Floats:
    """Vectors as long as the user base are too costly to add up, so each pair that occurs is worked out once."""
    counts = top.context.item_users
    listed = np.flatnonzero((top.exposure > 0) & (counts > 0))
    if len(listed) < 2:
        return np.zeros(len(top.items))
    listed = listed[np.argsort(-counts[listed], kind="stable")]
    users_of = binary(top.context.history[:, listed].T.tocsr())
    lists = top.incidence()[:, listed]
    table = triu(lists.T @ lists, k=1, format="csr")
    marked = np.zeros(users_of.shape[1], np.float32)
    for item in np.flatnonzero(np.diff(table.indptr)):
        # Each pair walks the users of its rarer item.
        entries = slice(*table.indptr[item : item + 2])
        own, others = users_of.indices[slice(*users_of.indptr[item : item + 2])], table.indices[entries]
        marked[own] = 1
        table.data[entries] = users_of[others] @ marked / np.sqrt(len(own) * counts[listed[others]])
        marked[own] = 0
    table = table + table.T
    table.resize(len(listed) + 1, len(listed) + 1)
    cosines = table.toarray() if len(listed) <= DENSE_ITEMS else table
    numbers = np.full(len(counts) + 1, len(listed), np.int32)
    numbers[listed] = np.arange(len(listed))
    columns, totals = numbers.take(top.items.T), np.zeros(len(top.items))
    for place in range(1, top.k):
        for earlier in columns[:place]:
            totals += cosines[earlier, columns[place]]
    return totals
