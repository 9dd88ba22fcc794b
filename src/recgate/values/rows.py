"""Lists as a long table."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from recgate.values.arrays import Floats, Ints, rows_of


@dataclass(frozen=True)
class Rows:
    """The higher score comes first; an item number past the known ones is unknown."""

    users: Ints
    items: Ints
    scores: Floats

    def repeated(self, size: int) -> tuple[int, int] | None:
        """A user and an item below `size` that stand together twice, if any do."""
        known = slice(None) if self.items.max(initial=0) < size else self.items < size
        users, items = self.users[known], self.items[known]
        counts = csr_array((np.ones(len(users), np.int32), (users, items)), shape=(users.max(initial=0) + 1, size))
        if counts.nnz == len(users):
            return None
        twice = np.argmax(counts.data)
        return int(rows_of(counts)[twice]), int(counts.indices[twice])
