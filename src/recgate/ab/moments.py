"""From each arm's means and covariances to a difference, a lift and their uncertainty."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from recgate.inference import Estimate, Interval, fieller
from recgate.settings import Amount
from recgate.values.arrays import Floats


@dataclass(frozen=True)
class Moments:
    """Of one metric's numerator, denominator and covariate over some users.

    A mean has the denominator 1, and a metric without a covariate has the covariate 0.
    """

    users: int
    means: Floats
    covariances: Floats

    @classmethod
    def of_mean(cls, users: int, mean: float, variance: float) -> Self:
        return cls(users, np.array([mean, 1, 0]), np.diag([variance, 0, 0]))

    def __add__(self, other: "Moments") -> "Moments":
        users, gap = self.users + other.users, other.means - self.means
        within = (self.users - 1) * self.covariances + (other.users - 1) * other.covariances
        between = np.outer(gap, gap) * self.users * other.users / users
        return Moments(users, self.means + gap * other.users / users, (within + between) / (users - 1))

    @property
    def value(self) -> float:
        return float(self.means[0] / self.means[1]) if self.means[1] else math.nan

    @property
    def theta(self) -> float:
        """The slope of the metric on its covariate."""
        spread = self.covariances[2, 2]
        return float(self._gradient(0) @ self.covariances[2] / spread) if spread > 0 else 0.0

    def variance(self, theta: float = 0) -> float:
        """Between users, by the delta method, of the metric less `theta` times its covariate."""
        gradient = self._gradient(theta)
        variance = float(gradient @ self.covariances @ gradient)
        return math.inf if math.isnan(variance) or self.users < 2 else max(variance, 0)

    @property
    def is_share(self) -> bool:
        """Whether it varies no more than a quantity within 0 and 1 can."""
        value, users = self.value, max(self.users, 2)
        return 0 < value < 1 and self.variance() <= 1.001 * value * (1 - value) * users / (users - 1)

    @property
    def one_event(self) -> float:
        """What one more event would add to the value, if the numerator may be a count of rare events."""
        mean, denominator = self.means[:2]
        counted = 0 <= mean <= 1 and self.covariances[0, 0] >= 0.99 * mean * (1 - mean)
        return float(1 / self.users / denominator) if counted and denominator else 0.0

    def _gradient(self, theta: float) -> Floats:
        denominator = self.means[1] or math.nan
        return np.array([1 / denominator, -self.value / denominator, -theta])


NOBODY = Moments.of_mean(0, math.nan, math.nan)


@dataclass(frozen=True)
class Contrast:
    """Two arms' values, adjusted by CUPED. Both also carry the variance `shared` of the pooled covariate."""

    treated: Estimate
    control: Estimate
    shared: float = 0.0
    one_event: float = 0.0

    @classmethod
    def of(cls, treated: Moments, control: Moments) -> Self:
        if min(treated.users, control.users) < 2:
            return cls(Estimate(treated.value, math.inf), Estimate(control.value, math.inf))
        pooled = treated + control
        theta = pooled.theta

        def adjusted(arm: Moments) -> Estimate:
            value = arm.value - theta * float(arm.means[2] - pooled.means[2])
            return Estimate(value, math.sqrt(arm.variance(theta) / arm.users), arm.users - 1)

        shared = theta**2 * float(pooled.covariances[2, 2]) / pooled.users
        return cls(adjusted(treated), adjusted(control), shared, max(treated.one_event, control.one_event))

    def excess(self, margin: Amount, direction: int = 1) -> Estimate:
        """Welch's estimate of how far the treated arm beats the control beyond `margin`."""
        treated, control = self.treated, self.control
        slope = direction * margin.size * math.copysign(1, control.value) if margin.relative else 0
        gap = treated.value - (1 + slope) * control.value
        if abs(gap) < 1e-12 * abs(control.value):  # rounding alone, where a metric is constant
            gap = 0.0
        value = direction * gap - (0 if margin.relative else margin.size)
        a, b = treated.se**2, ((1 + slope) * control.se) ** 2
        if not math.isfinite(a + b):
            return Estimate(value, math.inf)
        df = (a + b) ** 2 / (a**2 / treated.df + b**2 / control.df) if a + b else math.inf
        return Estimate(value, math.sqrt(a + b + slope**2 * self.shared), df)

    @property
    def difference(self) -> Estimate:
        return self.excess(Amount())

    @property
    def lift(self) -> float:
        """The difference as a share of the control; NaN unless that is above 0."""
        return self.difference.value / self.control.value if self.control.value > 0 else math.nan

    def lift_interval(self, width: float) -> Interval:
        """Fieller's: the relative margins whose `excess` lies within `width` standard errors of 0."""
        variance = self.control.se**2
        base = Estimate(self.control.value, math.sqrt(max(variance + self.shared, 0)))
        return fieller(self.difference, base, -variance, width)
