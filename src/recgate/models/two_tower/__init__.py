"""A two-tower retrieval network (Covington, Adams and Sargin, 2016; Yi and others, 2019) in JAX."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from recgate.models.als import default_factors
from recgate.models.recipe import Recipe
from recgate.ranking.forms import Vectors
from recgate.values.history import History


class TwoTower(Recipe):
    """A user tower over history and features, and an item tower over id and features."""

    kind: Literal["two_tower"] = "two_tower"
    factors: PositiveInt | None = None
    """The length of a vector. By default a third of the number of items, at most 64."""
    steps: PositiveInt | None = None
    """The most batches of 512 events to learn from. By default 100 x sqrt(items), at most 3,000."""
    learning_rate: PositiveFloat = 0.01
    """The step size of AdamW."""

    def fit(self, history: History) -> Vectors:
        from recgate.models.two_tower.network import train

        steps = self.steps or min(3000, 100 * round(len(history.items) ** 0.5))
        return train(history, self.factors or default_factors(history), steps, self.learning_rate)
