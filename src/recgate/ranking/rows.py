"""From a long table of scored items to a users x k matrix."""

from collections.abc import Callable

import numpy as np

from recgate.arrays import Floats, Ints
from recgate.ranking.offer import Ties


def to_lists(
    users: Ints, items: Ints, scores: Floats, ties: Callable[[], Ties], shape: tuple[int, int]
) -> Ints:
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


def _starts(same_user: np.ndarray) -> Ints:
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
