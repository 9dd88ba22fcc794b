"""Matrix factorisation for implicit feedback (Hu, Koren and Volinsky, 2008), solved by `implicit`."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.sparse import csr_matrix

from recgate.arrays import Floats
from recgate.history import History
from recgate.models.recipe import Recipe, Vectors

_USERS_AN_ITEM = 2000
"""More users than this barely move the item vectors, and each costs as much as the first."""


class ALS(Recipe):
    """Alternating least squares, with more confidence in the pairs of higher relevance."""

    kind: Literal["als"] = "als"
    factors: PositiveInt | None = None
    """The length of a vector. By default a third of the number of items, at most 64."""
    iterations: PositiveInt = 10
    """Passes over users and items."""
    regularization: PositiveFloat | None = None
    """The penalty on squared lengths. By default sqrt(users of the most popular item), at most 50."""
    alpha: PositiveFloat = 1
    """A pair of median relevance weighs 1 + alpha times as much as a pair that is not in the history."""

    def fit(self, history: History) -> Vectors:
        from implicit.cpu.als import AlternatingLeastSquares
        from threadpoolctl import threadpool_limits

        matrix, (users, items) = history.matrix, history.matrix.shape
        confidence = csr_matrix((1 + self.alpha * strength(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
        penalty = self.regularization or min(50, history.item_users.max() ** 0.5)
        sample = min(users, _USERS_AN_ITEM * items)
        rng = np.random.default_rng(history.seed)
        # implicit spreads users over the cores itself; BLAS threads would fight it for them.
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(
                factors=self.factors or default_factors(history),
                iterations=self.iterations,
                # So scaled, the sample's loss estimates the whole one, up to a rescaling of the vectors.
                regularization=penalty * (sample / users) ** 0.5,
                random_state=rng,
            )
            if sample == users:
                model.fit(confidence, show_progress=False)
                return Vectors(model.user_factors, model.item_factors)
            model.fit(confidence[rng.choice(users, sample, replace=False)], show_progress=False)
            note = f"Item vectors come from a sample of {sample:,} of the {users:,} users."
            return Vectors(model.recalculate_user(np.arange(users), confidence), model.item_factors, notes=(note,))


def default_factors(history: History) -> int:
    return min(64, -(-len(history.items) // 3))


def strength(relevance: Floats) -> Floats:
    """1 for the median relevance and logarithmic beyond, so that neither units nor one bulk order matter."""
    median = np.median(relevance[relevance > 0]) if relevance.any() else 1
    return np.log2(1 + relevance.astype(np.float64) / median).astype(np.float32)
