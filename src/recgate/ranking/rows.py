"""From a long table of scored items to a users x k matrix."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from recgate.ranking.forms import Recommender
from recgate.ranking.offer import Offer, Ties
from recgate.values.arrays import Floats, Ints, grouped

CELLS = 1 << 23  # list entries that a model is asked for at once


def by_lists(model: Recommender, users: Ints, offer: Offer, k: int, dropped: Counter[str]) -> Ints:
    """A model's own lists less what the offer does not allow. It is asked for longer ones where that leaves gaps."""
    lists = np.empty((len(users), k), np.int32)
    short, asked = np.arange(len(users)), min(k, len(offer.catalogue))
    while len(short):
        given = np.zeros(len(users), np.int64)
        for block in np.array_split(short, -(-len(short) * asked // CELLS)):
            tally = dropped if asked <= k else Counter()
            lists[block], given[block] = _ask(model, users[block], offer, asked, k, tally)
        if asked == len(offer.catalogue):
            break
        short = short[(lists[short, -1] < 0) & (given[short] == asked)]
        asked = min(4 * asked, len(offer.catalogue))
    return lists


def _ask(model: Recommender, users: Ints, offer: Offer, asked: int, k: int, dropped: Counter[str]) -> tuple[Ints, Ints]:
    rows = model.recommend(users, asked)
    line = np.full(len(offer.ties.users), -1, np.int32)
    line[users] = np.arange(len(users))
    lines = line[rows.users]
    kept = lines >= 0
    given = np.bincount(lines[kept], minlength=len(users))
    for reason, allowed in (
        ("not in the catalogue", offer.in_catalogue(rows.items)),
        ("already seen", ~offer.has_seen(rows.users, rows.items)),
        ("not eligible", offer.is_eligible(rows.users, rows.items)),
    ):
        dropped[reason] += int(np.count_nonzero(kept & ~allowed))
        kept &= allowed
    ties = Ties(offer.ties.users[users], offer.ties.items)
    return to_lists(lines[kept], rows.items[kept], rows.scores[kept], lambda: ties, (len(users), k)), given


def to_lists(users: Ints, items: Ints, scores: Floats, ties: Callable[[], Ties], shape: tuple[int, int]) -> Ints:
    """Each user's best items, padded with -1. `ties` is only called if two of a user's scores are equal."""
    rows = grouped(users, items, (shape[0], int(items.max(initial=0)) + 1), scores)
    rises = np.append(False, rows.data[1:] >= rows.data[:-1])
    lengths, starts = np.diff(rows.indptr), rows.indptr[:-1]
    rises[starts[lengths > 0]] = False
    unsorted = np.zeros(shape[0], np.bool_)
    unsorted[np.searchsorted(rows.indptr, np.flatnonzero(rises), side="right") - 1] = True
    lists = np.full(shape, -1, np.int32)
    # Lists of one length make a matrix, whose rows sort far faster than one long table does.
    for length in (np.flatnonzero(np.bincount(lengths)[1:]) + 1).tolist():
        who = np.flatnonzero(lengths == length)
        ready, others = who[~unsorted[who]], who[unsorted[who]]
        lists[ready, :length] = sliding_window_view(rows.indices, min(length, shape[1]))[starts[ready]]
        own, falling = (sliding_window_view(part, length)[starts[others]] for part in (rows.indices, rows.data))
        lists[others, :length] = _sorted(others, own, -falling, ties)[:, : shape[1]]
    return lists


def _sorted(users: Ints, items: Ints, keys: Floats, ties: Callable[[], Ties]) -> Ints:
    order = np.argsort(keys, axis=1)
    ordered = np.take_along_axis(keys, order, axis=1)
    if (tied := (ordered[:, 1:] == ordered[:, :-1]).any(axis=1)).any():
        order[tied] = np.lexsort((ties().users[users[tied], None] * ties().items[items[tied]], keys[tied]))
    return np.take_along_axis(items, order, axis=1)
