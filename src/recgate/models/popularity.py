from typing import ClassVar, Literal

import numpy as np

from recgate.arrays import Ints, pattern
from recgate.history import History
from recgate.models.recipe import Recipe, Vectors
from recgate.settings import Duration


class Popularity(Recipe):
    """Items by their number of distinct users."""

    kind: Literal["popularity"] = "popularity"
    window: Duration | None = None
    """Count only this long before the cut-off; the whole history then breaks ties."""
    answers_cold_users: ClassVar[bool] = True

    def fit(self, history: History) -> Vectors:
        counts = history.item_users
        if self.window:
            events = history.events()
            recent = events.times >= np.datetime64(
                round(self.window.before(history.end or history.cutoff).timestamp() * 1e6), "us"
            )
            pairs = pattern(events.users[recent], events.items[recent], history.matrix.shape)
            counts = np.bincount(pairs.indices, minlength=len(counts)) * (counts.max() + 1) + counts
        return by_count(counts, len(history.users))


def by_count(counts: Ints, users: int) -> Vectors:
    """The same order for every user. Counts become their ranks, which single precision holds exactly."""
    _, levels = np.unique(counts, return_inverse=True)
    return Vectors(np.ones((users, 1), np.float32), levels.astype(np.float32)[:, None])
