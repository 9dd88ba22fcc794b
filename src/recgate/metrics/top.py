"""What a metric sees."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from recgate.values.arrays import Flags, Floats, Ints, lookup, rows_of
from recgate.values.features import Feature, Features


def discounts(k: int) -> Floats:
    """The weight of ranks 1 to k."""
    return 1 / np.log2(np.arange(2, k + 2))


@dataclass(frozen=True)
class Truth:
    """What the evaluated users went on to do; row n belongs to the nth of them."""

    relevance: csr_array
    clicks: csr_array | None = None
    """Logged clicks, each weighted by 1 / the attention that its position gets."""

    @cached_property
    def counts(self) -> Ints:
        """Each user's number of relevant items, which is at least 1."""
        starts, grades = self.relevance.indptr, self.relevance.data
        counts: Ints = np.diff(np.append(0, np.cumsum(grades > 0))[starts] if self.graded else starts)
        return counts

    @cached_property
    def graded(self) -> bool:
        return bool(self.relevance.data.min() != self.relevance.data.max())

    @cached_property
    def ideal(self) -> tuple[Ints, Ints, Floats]:
        """The row, the place from 0, and the relevance of every item in the best possible lists."""
        rows, grades = rows_of(self.relevance), self.relevance.data.astype(np.float64)
        grades = grades[np.lexsort((-grades, rows))]
        return rows, np.arange(len(rows)) - self.relevance.indptr[rows], grades


@dataclass(frozen=True)
class Context:
    """What is the same for every model. Arrays by item cover every item number in the lists and the truth."""

    catalogue: Flags
    users: Ints
    """The row of `history` of each evaluated user."""
    history: csr_array
    popular: Callable[[int], Ints]
    """Each evaluated user's popularity list of a given length."""
    features: Features = field(default_factory=dict)
    providers: Feature | None = None

    @cached_property
    def item_users(self) -> Ints:
        """How many distinct users had each item in the history."""
        return np.bincount(self.history.indices, minlength=len(self.catalogue))

    @cached_property
    def history_users(self) -> int:
        return max(1, int(np.count_nonzero(np.diff(self.history.indptr))))

    @property
    def categories(self) -> Feature | None:
        """The item feature named `category`, or else the first that is no quantity."""
        named = [feature for name, feature in self.features.items() if name.casefold() == "category"]
        return next((f for f in (*named, *self.features.values()) if f.quantities is None), None)


@dataclass(frozen=True)
class Top:
    """One model's lists, cut at k."""

    items: Ints
    """Users x k item numbers, best first, padded with -1."""
    truth: Truth
    context: Context
    predictions: Floats | None = None
    """The predicted rating of each entry of `truth.relevance`, NaN where there is none."""
    whole: "Top | None" = None
    """The longer lists that these were cut from, whose look-ups they share."""

    @property
    def k(self) -> int:
        return int(self.items.shape[1])

    def cut(self, k: int) -> "Top":
        return self if k >= self.k else replace(self, items=np.ascontiguousarray(self.items[:, :k]), whole=self)

    @cached_property
    def gains(self) -> Floats:
        """Users x k: the relevance of each listed item, 0 for a miss."""
        if self.whole:
            return self.whole.gains[:, : self.k]
        return lookup(self.truth.relevance, np.arange(len(self.items), dtype=np.int32)[:, None], self.items)

    @cached_property
    def hits(self) -> Flags:
        """Users x k: whether each listed item is relevant."""
        return self.gains > 0

    @cached_property
    def hit_places(self) -> tuple[Ints, Ints]:
        """The row and the place from 0 of every hit, row by row."""
        return np.divmod(np.flatnonzero(self.hits), self.k)

    @cached_property
    def lengths(self) -> Ints:
        """Each list's length; 0 for a user whom the model did not answer."""
        lengths = np.full(len(self.items), self.k)
        short = self.items[:, -1] < 0
        lengths[short] = (self.items[short] >= 0).sum(axis=1)
        return lengths

    @cached_property
    def exposure(self) -> Ints:
        """In how many lists each item stands."""
        return np.bincount(self.items.ravel() + 1, minlength=len(self.context.catalogue) + 1)[1:]

    def hit_sum(self, values: Floats | None = None) -> Floats:
        """Each user's sum of one value a hit, in the order of `hit_places`; by default the count of hits."""
        return np.bincount(self.hit_places[0], values, len(self.items)).astype(np.float64, copy=False)

    def list_mean(self, by_item: Floats | Flags) -> Floats:
        """Each list's mean of one value an item; NaN for a user without a list."""
        totals: Floats = np.append(by_item, 0.0).take(self.items) @ np.ones(self.k)
        return totals / np.where(self.lengths, self.lengths, np.nan)

    def incidence(self) -> csr_array:
        """Users x items, 1 where the item is listed."""
        listed = self.items[self.items >= 0]
        shape = (len(self.items), len(self.context.catalogue))
        return csr_array((np.ones(len(listed)), listed, np.append(0, np.cumsum(self.lengths))), shape=shape)
