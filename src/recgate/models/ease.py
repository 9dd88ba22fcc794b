"""EASE (Steck, 2019): each item as a ridge regression on all the others, in closed form."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat
from scipy.sparse import csr_array

from recgate.errors import ModelError
from recgate.models.recipe import Recipe
from recgate.ranking.forms import Scorer
from recgate.values.arrays import Floats, binary
from recgate.values.history import History

MAX_ITEMS = 40_000
_BLOCK = 512


class EASE(Recipe):
    """A linear item-to-item model of the binary history. It holds one items x items array."""

    kind: Literal["ease"] = "ease"
    l2: PositiveFloat = 500
    """The penalty on the squared weights."""

    def fit(self, history: History) -> Scorer:
        _check_size(len(history.items))
        had = binary(history.matrix)
        weights = self._weights(had)
        return Scorer(lambda users: had[users] @ weights)

    def _weights(self, had: csr_array) -> Floats:
        from scipy.linalg.lapack import spotrf, spotri

        size = had.shape[1]
        blocks = [slice(start, start + _BLOCK) for start in range(0, size, _BLOCK)]
        by_item = had.T.tocsr()
        square = np.empty((size, size), np.float32)
        for block in blocks:
            (by_item[block] @ had).toarray(out=square[block])
        square[np.diag_indices(size)] += self.l2
        # The transpose is in Fortran order, so LAPACK inverts in place. It fills our lower triangle only.
        if spotrf(square.T, overwrite_a=True)[1] or spotri(square.T, overwrite_c=True)[1]:
            raise ModelError(f"ease has no stable solution with l2: {self.l2:g}. Raise l2.")
        for block in blocks:
            square[block] += np.triu(square[:, block].T, block.start + 1)
        square /= -square.diagonal()
        np.fill_diagonal(square, 0)
        return square


def _check_size(items: int) -> None:
    import psutil

    needed, free = 4 * items * (items + 4 * _BLOCK), psutil.virtual_memory().available
    if items > MAX_ITEMS or needed > free:
        raise ModelError(
            f"ease needs {needed / 1e9:.1f} GB for {items:,} items; it takes at most {MAX_ITEMS:,} items, "
            f"and {free / 1e9:.1f} GB are free. Use item_knn or als."
        )
