"""From an estimate and its standard error to an interval and a rule's outcome.

The gate, the A/B analysis and the off-policy estimates all decide here.
"""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.special import stdtr, stdtrit

from recgate.settings import Amount
from recgate.values.arrays import Floats, Ints

Interval = tuple[float, float]


class Outcome(StrEnum):
    """What the evidence shows of a rule. Not shown to be broken is not the same as shown to hold."""

    HOLDS = "holds"
    BROKEN = "broken"
    OPEN = "open"


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error, which is infinite where the data cannot give one."""

    value: float
    se: float
    df: float = math.inf

    def bounds(self, width: float) -> Interval:
        """The value, less and plus `width` standard errors."""
        return self.value - width * self.se, self.value + width * self.se

    def interval(self, alpha: float = 0.05) -> Interval:
        """The two-sided t interval."""
        return self.bounds(critical(alpha / 2, self.df))

    @property
    def p(self) -> float:
        """Two-sided, against a true value of 0."""
        if self.se == 0:
            return float(self.value == 0)
        return float(2 * stdtr(self.df, -abs(self.value) / self.se))


def critical(tail: float, df: float = math.inf) -> float:
    """How many standard errors leave `tail` on one side."""
    return float(-stdtrit(df, tail))


def above_zero(interval: Interval, *, strictly: bool = False) -> Outcome:
    """Whether an interval shows its quantity to be at least 0, or more than 0 if `strictly`."""
    low, high = interval
    if low > 0 or (low == 0 and not strictly):
        return Outcome.HOLDS
    if high < 0 or (high == 0 and strictly):
        return Outcome.BROKEN
    return Outcome.OPEN


def holm(p_values: list[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in adjusted]


def _estimate(count: int, value: float, squares: float) -> Estimate:
    se = math.sqrt(squares / (count - 1) / count) if count > 1 else math.inf
    return Estimate(value if count else math.nan, se, max(count - 1, 1))


def mean(values: Floats) -> Estimate:
    """The mean of independent values; NaN marks one that is missing."""
    missing = np.isnan(values)
    known = values[~missing] if missing.any() else values
    centre = float(known.sum(dtype=np.float64)) / max(len(known), 1)
    return _estimate(len(known), centre, float(np.square(known - centre).sum(dtype=np.float64)))


def group_means(values: Floats, groups: Ints, size: int) -> list[tuple[int, Estimate]]:
    """The count and `mean` of each of `size` groups, in one pass however many there are."""
    missing = np.isnan(values)
    if missing.any():
        values, groups = values[~missing], groups[~missing]
    counts = np.bincount(groups, minlength=size)
    centres = np.bincount(groups, values, size) / np.maximum(counts, 1)
    squares = np.bincount(groups, np.square(values - centres[groups]), size)
    rows = zip(counts.tolist(), centres.tolist(), squares.tolist(), strict=True)
    return [(row[0], _estimate(*row)) for row in rows]


def excess(candidate: Floats, baseline: Floats, margin: Amount, direction: int = 1) -> Floats:
    """By how much each candidate value beats its baseline beyond `margin`; `direction` -1 if less is better."""
    bar = margin.size * baseline if margin.relative else margin.size
    return direction * (candidate - baseline) - bar


@dataclass(frozen=True)
class Comparison:
    """A candidate against a baseline on the same users. The lift is NaN over a baseline of 0."""

    difference: Estimate
    lift: float
    lift_interval: Interval


def paired(candidate: Floats, baseline: Floats, alpha: float = 0.05) -> Comparison:
    """The paired t comparison over the rows that both have.

    The lift's interval is Fieller's: exactly the relative margins that the same t test does not reject.
    """
    change = candidate - baseline
    both = ~np.isnan(change)
    change, baseline = change[both], baseline[both]
    difference, base = mean(change), mean(baseline)
    lift = difference.value / base.value if base.value > 0 else math.nan
    products = float(((change - difference.value) * (baseline - base.value)).sum())
    covariance = products / base.df / max(len(change), 1)
    return Comparison(difference, lift, fieller(difference, base, covariance, critical(alpha / 2, base.df)))


def fieller(change: Estimate, base: Estimate, covariance: float, width: float) -> Interval:
    """The ratios r for which change - r base lies within `width` standard errors of 0."""
    if not (base.value > width * base.se and math.isfinite(change.se)):
        return -math.inf, math.inf
    a = 1 - (width * base.se / base.value) ** 2
    lift, spread = change.value / base.value, width * change.se / base.value
    b = lift - width**2 * covariance / base.value / base.value
    reach = math.sqrt(max(b * b - a * (lift * lift - spread * spread), 0))
    return (b - reach) / a, (b + reach) / a
