"""What it costs to read a test again and again, and to compare several arms."""

import math
from dataclasses import dataclass

from scipy.special import ndtr

from recgate.inference import critical

DAYS = 28
"""The length assumed of a test whose plan gives none."""


@dataclass(frozen=True)
class Look:
    """One reading of a test, whose error `alpha` is divided among `comparisons`.

    `progress` is the users so far over those planned, and None for a single fixed look. Where users' totals
    may still grow, `number` counts the days or looks so far, out of `days` planned; otherwise it stays 1.
    """

    alpha: float
    comparisons: int = 1
    progress: float | None = None
    number: int = 1
    days: int = DAYS

    @property
    def level(self) -> float:
        """The two-sided level at which a plain interval is valid here."""
        alpha = self.alpha / self.comparisons
        if self.progress is None:
            return alpha
        v = self._information
        bound = math.sqrt((1 + 1 / v) * math.log((1 + v) / alpha**2))
        return max(min(2 * float(ndtr(-bound)), alpha * self._share), 1e-100)

    def p(self, nominal: float) -> float:
        """A plain p-value made valid here: under `alpha` just when the interval leaves out 0."""
        if self.progress is not None and nominal > 0:
            v, z = self._information, critical(nominal / 2)
            nominal = max(math.sqrt(1 + v) * math.exp(-(z**2) * v / (2 + 2 * v)), nominal / self._share)
        return min(nominal * self.comparisons, 1.0)

    @property
    def _information(self) -> float:
        log = math.log(self.alpha / self.comparisons)
        return max(self.progress or 0, 1e-9) * (-2 * log + math.log(1 - 2 * log))

    @property
    def _share(self) -> float:
        """This look's part of alpha. The parts sum to less than 1, so they hold however looks correlate."""
        if self.number == 1:
            return 0.1
        if self.number <= self.days:
            return 0.8 / self.days
        return 0.1 * self.days / (self.number * (self.number - 1))
