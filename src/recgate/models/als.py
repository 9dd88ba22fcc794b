"""Matrix factorisation for implicit feedback (Hu, Koren and Volinsky, 2008), solved by `implicit`."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.sparse import csr_matrix

from recgate.arrays import Floats, with_values
from recgate.history import History
from recgate.models.recipe import Recipe, Vectors


class ALS(Recipe):
    """Alternating least squares, with more confidence in the pairs of higher relevance."""

    kind: Literal["als"] = "als"
    factors: PositiveInt | None = None
    """The length of a vector. By default the square root of the number of items, at most 64."""
    iterations: PositiveInt = 10
    """Passes over users and items."""
    regularization: PositiveFloat = 10
    """The penalty on the vectors' squared length."""
    alpha: PositiveFloat = 5
    """A pair of median relevance weighs 1 + alpha times as much as a pair that is not in the history."""

    def fit(self, history: History) -> Vectors:
        from implicit.cpu.als import AlternatingLeastSquares
        from threadpoolctl import threadpool_limits

        confidence = with_values(history.matrix, 1 + self.alpha * _strength(history.matrix.data))
        # implicit spreads users over the cores itself; BLAS threads would fight it for them.
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(
                factors=self.factors or min(64, round(len(history.items) ** 0.5)),
                iterations=self.iterations,
                regularization=self.regularization,
                random_state=history.seed,
            )
            model.fit(csr_matrix(confidence), show_progress=False)
        return Vectors(model.user_factors, model.item_factors)


def _strength(relevance: Floats) -> Floats:
    """1 for the median relevance and logarithmic beyond, so that neither units nor one bulk order matter."""
    median = np.median(relevance[relevance > 0]) if relevance.any() else 1
    strength: Floats = np.log2(1 + relevance / median, dtype=np.float64).astype(np.float32)
    return strength
