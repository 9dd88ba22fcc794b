"""What may be shown to whom, and in which order equal scores stand."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np
from scipy.sparse import csr_array

from recgate.errors import ConfigError, suggest
from recgate.values.arrays import Flags, Ints, Keys, lookup

TieRule = Literal["random", "first", "last"]


def scramble(keys: Keys, seed: int) -> Keys:
    """SplitMix64's finaliser (Steele, Lea and Flood, 2014), over keys offset by the seed."""
    mixed: Keys = keys + np.uint64((int(seed) + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


@dataclass(frozen=True)
class Ties:
    """Of two equal scores, the lower `users[u] * items[i]` (mod 2^64) comes first.

    With random odd user keys that is a multiplicative hash; with user keys of 1, it is the items' own order.
    """

    users: Keys
    items: Keys

    @classmethod
    def of(cls, rule: str, users: Keys, items: Keys, seed: int) -> Self:
        """From each id's hash. For `first` and `last`, items must be numbered in the order of their ids."""
        if rule == "random":
            return cls(scramble(users, seed) | np.uint64(1), scramble(scramble(items, seed), seed))
        cls.check(rule)
        order = np.arange(1, len(items) + 1, dtype=np.uint64)
        return cls(np.ones(len(users), np.uint64), order if rule == "first" else order[::-1])

    @staticmethod
    def check(rule: str) -> None:
        if rule not in get_args(TieRule):
            raise ConfigError(f"Unknown tie rule {rule!r}. {suggest(rule, get_args(TieRule))}")


@dataclass(frozen=True)
class Offer:
    """The same limits for every model. The matrices have a row for each user number."""

    catalogue: Flags
    ties: Ties
    seen: csr_array | None = None
    eligible: csr_array | None = None

    def in_catalogue(self, items: Ints) -> Flags:
        found: Flags = np.append(self.catalogue, False).take(np.minimum(items, len(self.catalogue)))
        return found

    def has_seen(self, users: Ints, items: Ints) -> Flags:
        return np.zeros(items.shape, np.bool_) if self.seen is None else lookup(self.seen, users, items) != 0

    def is_eligible(self, users: Ints, items: Ints) -> Flags:
        if self.eligible is None:
            return np.ones(items.shape, np.bool_)
        return lookup(self.eligible, users, items).astype(np.bool_, copy=False)

    def allows(self, users: Ints, items: Ints) -> Flags:
        return self.in_catalogue(items) & ~self.has_seen(users, items) & self.is_eligible(users, items)
