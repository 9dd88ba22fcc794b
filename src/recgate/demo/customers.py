"""The synthetic bank's customers, and what they truly want. Customer n has the id n + 1."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from recgate.demo.products import PRODUCTS
from recgate.values.arrays import Flags, Floats, Ints

AGE_BANDS = ("18-24", "25-34", "35-44", "45-54", "55-64", "65+")
REGIONS = ("capital", "north", "south", "coast", "highlands")
_AGES = np.array([21, 30, 40, 50, 60, 72])
_TASTES = 12
_NOTHING = len(PRODUCTS)
_SECOND_LOOK = 0.2
"""The share of visits that return to the product last looked at."""

CONVERSION = np.array([0.9 / product.fee**0.3 for product in PRODUCTS])
"""The chance that a click on each product ends in a purchase: the dearer, the rarer."""


@dataclass(frozen=True)
class Customers:
    """Arrays with a row a customer. `visit` moves `held`, `last_bought` and `last_seen` on in time."""

    age_band: Ints
    region: Ints
    taste: Ints
    """Hidden from the models, like `activity` and `attention`."""
    activity: Floats
    """The chance of a visit in a quarter of a month."""
    eligible: Flags
    """Customers x products."""
    held: Flags
    last_bought: Ints
    last_seen: Ints
    attention: Floats
    """Age band x region x taste x product last bought: each product's share of the visits."""

    @classmethod
    def draw(cls, count: int, rng: np.random.Generator) -> Self:
        age_band = rng.choice(len(AGE_BANDS), count, p=[0.12, 0.24, 0.22, 0.18, 0.13, 0.11])
        region = rng.choice(len(REGIONS), count, p=[0.32, 0.22, 0.22, 0.16, 0.08])
        tier = rng.binomial(2, 0.3 + 0.06 * np.minimum(age_band, 3) + 0.1 * (region == 0))
        allowed = [
            [[p.ages[0] <= age <= p.ages[1] and level >= p.min_tier for p in PRODUCTS] for level in range(3)]
            for age in _AGES
        ]
        return cls(
            age_band=age_band.astype(np.int8),
            region=region.astype(np.int8),
            taste=rng.integers(_TASTES, size=count).astype(np.int8),
            activity=rng.beta(2, 12, count),
            eligible=np.array(allowed)[age_band, tier],
            held=np.zeros((count, len(PRODUCTS)), np.bool_),
            last_bought=np.full(count, _NOTHING),
            last_seen=rng.integers(len(PRODUCTS), size=count),
            attention=_attention(rng),
        )

    def propensity(self, customers: Ints, products: Ints) -> Floats:
        """The chance that a customer's next visit is a click on a product. The two arrays broadcast."""
        fresh = self.attention[(*self._state(customers), products)]
        chance = (1 - _SECOND_LOOK) * fresh + _SECOND_LOOK * (self.last_seen[customers] == products)
        return np.where(self.may_buy(customers, products), chance, 0)

    def may_buy(self, customers: Ints, products: Ints) -> Flags:
        return self.eligible[customers, products] & ~self.held[customers, products]

    def visit(self, customers: Ints, rng: np.random.Generator) -> tuple[Ints, Ints, Flags]:
        """One visit by each of these distinct customers: who clicked, on what, and whether they bought."""
        bounds = self._cumulative[self._state(customers)]
        fresh = (bounds > rng.random((len(customers), 1), np.float32)).argmax(axis=1)
        products = np.where(rng.random(len(customers)) < _SECOND_LOOK, self.last_seen[customers], fresh)
        clicked = self.may_buy(customers, products)
        customers, products = customers[clicked], products[clicked]
        bought = rng.random(len(products)) < CONVERSION[products]
        self.last_seen[customers] = products
        self.last_bought[customers[bought]] = products[bought]
        self.held[customers[bought], products[bought]] = True
        return customers, products, bought

    @cached_property
    def _cumulative(self) -> Floats:
        return self.attention.cumsum(axis=-1).astype(np.float32)

    def _state(self, customers: Ints) -> tuple[Ints, ...]:
        return tuple(part[customers] for part in (self.age_band, self.region, self.taste, self.last_bought))


def _attention(rng: np.random.Generator) -> Floats:
    """Appeal, times the fit to the stage of life, the region, the taste and the last purchase."""
    _, category = np.unique([p.category for p in PRODUCTS], return_inverse=True)

    def leanings(groups: int, spread: float) -> Floats:
        by_category = rng.normal(0, spread, (groups, category.max() + 1))[:, category]
        return by_category + rng.normal(0, spread, by_category.shape)

    stage = -0.5 * ((_AGES[:, None] - [p.typical_age for p in PRODUCTS]) / 18) ** 2
    follows = np.array([[p.name in last.leads_to for p in PRODUCTS] for last in PRODUCTS])
    weights = np.exp(
        np.log([p.appeal for p in PRODUCTS])
        + stage[:, None, None, None]
        + leanings(len(REGIONS), 0.25)[:, None, None]
        + leanings(_TASTES, 0.9)[:, None]
        + 2 * np.vstack([follows, np.zeros(len(PRODUCTS))])
    )
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares
