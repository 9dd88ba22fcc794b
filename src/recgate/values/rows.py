"""Lists as a long table."""

from dataclasses import dataclass

import numpy as np

from recgate.values.arrays import Floats, Ints, sorted_keys


@dataclass(frozen=True)
class Rows:
    """The higher score comes first; an item number past the known ones is unknown."""

    users: Ints
    items: Ints
    scores: Floats

    def repeated(self, size: int) -> tuple[int, int] | None:
        """A user and an item below `size` that stand together twice, if any do."""
        known = slice(None) if self.items.max(initial=0) < size else self.items < size
        keys = sorted_keys(self.users[known], self.items[known], (self.users.max(initial=0) + 1, size))
        twice = np.flatnonzero(keys[1:] == keys[:-1])
        return divmod(int(keys[twice[0]]), size) if len(twice) else None
