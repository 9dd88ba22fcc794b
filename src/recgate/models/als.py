"""Matrix factorisation for implicit feedback (Hu, Koren and Volinsky, 2008), solved by `implicit`."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.sparse import csr_matrix

from recgate.models.recipe import Recipe
from recgate.ranking.forms import Vectors
from recgate.values.arrays import Floats
from recgate.values.history import History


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

        matrix = history.matrix
        confidence = csr_matrix((1 + self.alpha * strength(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
        # implicit spreads users over the cores itself; BLAS threads would fight it for them.
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(
                factors=self.factors or default_factors(history),
                iterations=self.iterations,
                regularization=self.regularization or min(50, history.item_users.max() ** 0.5),
            )
            random = np.random.default_rng(history.seed)
            model.user_factors, model.item_factors = (_start(random, rows, model.factors) for rows in matrix.shape)
            model.fit(confidence, show_progress=False)
        return Vectors(model.user_factors, model.item_factors)


def _start(random: np.random.Generator, rows: int, factors: int) -> Floats:
    """implicit's own small random vectors, but beginning on a cache line, where its solver reads them faster."""
    spare = np.empty(rows * factors + 16, np.float32)
    vectors = spare[-spare.ctypes.data % 64 // 4 :][: rows * factors].reshape(rows, factors)
    vectors[:] = random.random(vectors.shape, np.float32) * 0.01
    return vectors


def default_factors(history: History) -> int:
    return min(64, -(-len(history.items) // 3))


def strength(relevance: Floats) -> Floats:
    """1 for the median relevance and logarithmic beyond, so that neither units nor one bulk order matter."""
    if relevance.min() == relevance.max() > 0:
        return np.ones(len(relevance), np.float32)
    median = np.median(relevance[relevance > 0]) if relevance.any() else 1
    return np.log2(1 + relevance.astype(np.float64) / median).astype(np.float32)
