"""The only compiled code: keep each user's best k of a tile of scores."""

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from recgate.values.arrays import Floats, Ints, Keys

RUN = 64  # scores are looked at in runs of one word of `blocked`


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def mark(blocked: Keys, users: Ints, starts: Ints, items: Ints, places: Ints, block: bool) -> None:
    """Set, or clear, the bit of each item in the users' rows of a CSR matrix."""
    for row in range(len(users)):
        for entry in range(starts[users[row]], starts[users[row] + 1]):
            place = np.uint64(places[np.uint64(items[np.uint64(entry)])])
            word, bit = place >> np.uint64(6), np.uint64(1) << (place & np.uint64(63))
            blocked[row, word] = blocked[row, word] | bit if block else blocked[row, word] & ~bit


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def scan(
    scores: Floats, first: int, live: Ints, blocked: Keys, user_keys: Keys, item_keys: Keys, best: Floats, chosen: Ints
) -> None:
    """Merge `scores`, of the `live` rows for the places from `first` on, into `best` and `chosen`.

    An empty slot holds minus infinity and the place -1, whose key must be 0.
    """
    # Unsigned indices spare the checks for negative ones, which would keep the loops from vectorising.
    one, last = np.uint64(1), np.uint64(best.shape[1] - 1)
    for line in range(len(live)):
        row = np.uint64(live[line])
        key, floor = user_keys[row], best[row, last]
        for run in range(scores.shape[1] // RUN):
            column, place = np.uint64(run * RUN), np.uint64(first + run * RUN)
            above, level = np.uint64(0), np.uint64(0)
            near = 0
            for j in range(RUN):
                near |= scores[line, column + np.uint64(j)] >= floor
            if not near:
                continue
            for j in range(RUN):
                above |= np.uint64(scores[line, column + np.uint64(j)] > floor) << np.uint64(j)
                level |= np.uint64(scores[line, column + np.uint64(j)] == floor)
            if level:
                bar = key * item_keys[chosen[row, last]]
                for j in range(RUN):
                    tied = scores[line, column + np.uint64(j)] == floor
                    above |= np.uint64(tied & (key * item_keys[place + np.uint64(j)] < bar)) << np.uint64(j)
            above &= ~blocked[row, place >> np.uint64(6)]
            while above:
                j = trailing_zeros(above)
                above &= above - one
                score, turn = scores[line, column + j], key * item_keys[place + j]
                if score < floor or (score == floor and turn >= key * item_keys[chosen[row, last]]):
                    continue
                slot = last
                while slot and (
                    best[row, slot - one] < score
                    or (best[row, slot - one] == score and turn < key * item_keys[chosen[row, slot - one]])
                ):
                    best[row, slot], chosen[row, slot] = best[row, slot - one], chosen[row, slot - one]
                    slot -= one
                best[row, slot], chosen[row, slot] = score, place + j
                floor = best[row, last]
