"""From a long table of scored items to a users x k matrix."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from recgate.arrays import Flags, Floats, Ints
from recgate.models.recipe import Recommender
from recgate.ranking.offer import Offer, Ties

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
    lists = np.full(shape, -1, np.int32)
    if not len(users):
        return lists
    same_user = users[1:] == users[:-1]
    starts = _starts(same_user)
    if (same_user & (scores[1:] >= scores[:-1])).any() or np.bincount(users[starts]).max() > 1:
        order = _sorted(users, items, scores, ties)
        users, items = users[order], items[order]
        starts = _starts(users[1:] == users[:-1])
    lengths = np.diff(starts, append=len(users))
    if (lengths == lengths[0]).all():
        lists[users[starts], : lengths[0]] = items.reshape(len(starts), -1)[:, : shape[1]]
    else:
        place = np.arange(len(users)) - np.repeat(starts, lengths)
        shown = place < shape[1]
        lists[users[shown], place[shown]] = items[shown]
    return lists


def _starts(same_user: Flags) -> Ints:
    return np.flatnonzero(np.append(True, ~same_user))


def _sorted(users: Ints, items: Ints, scores: Floats, ties: Callable[[], Ties]) -> Ints:
    # One integer key sorts several times faster than np.lexsort, which is left the ties.
    _, level = np.unique(-scores, return_inverse=True)
    key = users.astype(np.int64) * len(level) + level
    order = np.argsort(key)
    equal = np.diff(key[order]) == 0
    if equal.any():
        tied = np.flatnonzero(np.append(equal, False) | np.append(False, equal))
        rows, rule = order[tied], ties()
        order[tied] = rows[np.lexsort((rule.users[users[rows]] * rule.items[items[rows]], key[rows]))]
    return order
