from typing import ClassVar, Literal

import numpy as np

from recgate.models.recipe import Recipe
from recgate.ranking.forms import Vectors
from recgate.ranking.offer import Ties
from recgate.values.history import History


class Random(Recipe):
    """A seeded shuffle for each user: the score of chance."""

    kind: Literal["random"] = "random"
    answers_cold_users: ClassVar[bool] = True

    def fit(self, history: History) -> Vectors:
        users, items = (np.zeros((size, 1), np.float32) for size in history.matrix.shape)
        return Vectors(
            users, items, shuffle=Ties.of("random", history.users.keys, history.items.keys, history.seed + 1)
        )
