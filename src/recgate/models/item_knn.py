"""Item-based nearest neighbours (Deshpande and Karypis, 2004), found by `implicit`."""

from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt
from scipy.sparse import csr_array, csr_matrix

from recgate.models.recipe import Recipe
from recgate.ranking.forms import Scorer
from recgate.values.arrays import binary
from recgate.values.history import History


class ItemKNN(Recipe):
    """Each item of a user's binary history votes for itself and its neighbours, with their cosine."""

    kind: Literal["item_knn"] = "item_knn"
    neighbours: PositiveInt = 50
    """How many other items each item votes for."""
    shrinkage: NonNegativeFloat = 20
    """Added to each item's number of users in the cosine, so that rare items are not close by chance."""

    def fit(self, history: History) -> Scorer:
        from implicit.nearest_neighbours import all_pairs_knn

        had = binary(history.matrix)
        values = (history.item_users[had.indices] + self.shrinkage) ** -0.5
        # Built from its parts, a csr_matrix takes the 32-bit indices that implicit needs.
        scaled = csr_matrix((values, had.indices, had.indptr), had.shape)
        count = min(self.neighbours + 1, len(history.items))
        found = all_pairs_knn(scaled, count, show_progress=False)
        similar = csr_array(found, dtype=np.float32)
        return Scorer(lambda users: (had[users] @ similar).toarray())
