from typing import ClassVar, Literal

import numpy as np

from recgate.models.recipe import Recipe
from recgate.ranking.forms import Vectors, by_count
from recgate.settings import Duration
from recgate.values.arrays import pattern
from recgate.values.history import History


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
