"""The three forms that a fitted model takes, all of which can be ranked."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from recgate.ranking.offer import Ties
from recgate.values.arrays import Flags, Floats, Ints
from recgate.values.rows import Rows


@dataclass(frozen=True, kw_only=True)
class Fitted:
    """What a fitted model may tell besides its ranking."""

    predict: Callable[[Ints, Ints], Floats] | None = None
    """The rating of each user and item pair, NaN where it has none."""
    made_at: datetime | None = None
    """Of a model trained elsewhere: the end of what it has seen."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Vectors(Fitted):
    """A score is the dot product of a user's row and an item's row."""

    users: Floats
    items: Floats
    known_users: Flags | None = None
    known_items: Flags | None = None
    shuffle: Ties | None = None
    """An order of equal scores that takes the place of the tie rule."""


@dataclass(frozen=True)
class Scorer(Fitted):
    """`score(users)` gives a users x items array for a block of user numbers. Minus infinity withholds."""

    score: Callable[[Ints], Floats]
    thread_safe: bool = True


@dataclass(frozen=True)
class Recommender(Fitted):
    """`recommend(users, k)` gives the lists of these user numbers; it may give more users or longer lists."""

    recommend: Callable[[Ints, int], Rows]


Model = Vectors | Scorer | Recommender


def by_count(counts: Ints, users: int) -> Vectors:
    """The same order for every user. Counts become their ranks, which single precision holds exactly."""
    _, levels = np.unique(counts, return_inverse=True)
    return Vectors(np.ones((users, 1), np.float32), levels.astype(np.float32)[:, None])
