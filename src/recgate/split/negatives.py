"""Sampled negatives: drawn once, without replacement, so that every model ranks the same ones."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from recgate.ranking import rank
from recgate.ranking.forms import Scorer
from recgate.ranking.offer import Offer
from recgate.values.arrays import Floats, Ints, pattern

CELLS = 1 << 22  # draws held at once


def narrowed(offer: Offer, targets: tuple[Ints, Ints], negatives: tuple[Ints, Ints]) -> Offer:
    """The offer of each user's targets and negatives alone, given as user and item numbers."""
    users, items = (np.concatenate(both) for both in zip(targets, negatives, strict=True))
    kept = offer.allows(users, items)
    return replace(offer, seen=None, eligible=pattern(users[kept], items[kept], _shape(offer)))


def draw(offer: Offer, targets: tuple[Ints, Ints], users: Ints, count: int, weights: Floats | None, seed: int) -> Ints:
    """Users x `count` offered items that are no targets, in the order drawn; -1 where they run out."""
    known = targets[1] < len(offer.catalogue)
    barred: csr_array = pattern(targets[0][known], targets[1][known], _shape(offer))
    pool = replace(offer, seen=barred if offer.seen is None else barred + offer.seen.astype(np.bool_))
    rng, size = np.random.default_rng(seed), len(offer.catalogue)
    drawn = np.full((len(users), count), -1, np.int32)
    # Drawing with replacement and skipping repeats is quick while the catalogue is much larger than the need.
    short, tries = np.arange(len(users)), count + count // 4 + 8
    while len(short) and 4 * tries < size:
        for rows in np.array_split(short, -(-len(short) * tries // CELLS)):
            fresh = rng.choice(size, (len(rows), tries), p=None if weights is None else weights / weights.sum())
            drawn[rows] = _first_allowed(np.hstack([drawn[rows], fresh]), users[rows], pool, count)
        short, tries = short[drawn[short, -1] < 0], 2 * tries

    def race(block: Ints) -> Floats:
        """The order of weight / exponential is that of weighted draws (Efraimidis and Spirakis, 2006)."""
        scores = np.empty((len(block), size + 1))
        scores[:, :-1] = (1 if weights is None else weights) / rng.exponential(size=(len(block), size))
        np.put_along_axis(scores, drawn[np.searchsorted(users, block)], np.inf, axis=1)
        return scores[:, :-1]

    drawn[short] = rank(Scorer(race, thread_safe=False), users[short], pool, count)
    return drawn


def _first_allowed(items: Ints, users: Ints, pool: Offer, count: int) -> Ints:
    width = items.shape[1]
    item, column = np.divmod(np.sort(items * width + np.arange(width), axis=1), width)
    good = np.empty(items.shape, np.bool_)
    np.put_along_axis(good, column, (np.diff(item, prepend=-1) > 0) & pool.allows(users[:, None], item), axis=1)
    place = np.cumsum(good, axis=1) - 1
    row, column = np.nonzero(good & (place < count))
    kept = np.full((len(users), count), -1, np.int32)
    kept[row, place[row, column]] = items[row, column]
    return kept


def _shape(offer: Offer) -> tuple[int, int]:
    return len(offer.ties.users), len(offer.catalogue)
