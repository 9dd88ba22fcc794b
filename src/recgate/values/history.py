"""All that a model may know: the log before the cut-off, over dense integer ids."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recgate.values.arrays import Floats, Ints
from recgate.values.features import Features
from recgate.values.ids import Ids


@dataclass(frozen=True)
class Events:
    """The history row by row, repeats included, in order of user, time and item."""

    users: Ints
    items: Ints
    times: NDArray[np.datetime64]
    relevance: Floats


@dataclass(frozen=True)
class History:
    """What `fit` receives. User number u is row u of `matrix`, item number i is column i."""

    matrix: csr_array
    """Users x items: the highest relevance of each pair."""
    users: Ids
    items: Ids
    cutoff: datetime
    """Nothing from this time on may be used. In the project's time zone."""
    events: Callable[[], Events]
    """Loads the rows with their times."""
    user_features: Features = field(default_factory=dict)
    item_features: Features = field(default_factory=dict)
    seed: int = 0
    end: datetime | None = None
    """Where the history stops, if not at the cut-off: under leave-one-out, or when the whole log is used."""
    final: bool = False
    """This is the whole log, for a model that is to be served rather than judged."""

    @cached_property
    def item_users(self) -> Ints:
        """How many distinct users had each item."""
        return np.bincount(self.matrix.indices, minlength=self.matrix.shape[1])
