"""Metrics of logged clicks, corrected for the position at which the old system showed each item."""

import numpy as np

from recgate.metrics.registry import metric
from recgate.metrics.top import Top, discounts
from recgate.values.arrays import Floats, lookup


@metric(needs="impressions", meaning="clicks, corrected for position")
def debiased_dcg(top: Top) -> Floats:
    """DCG with clicks / attention as the gain; not normalised, which would bias it (Jeunen et al., 2024)."""
    assert top.truth.clicks is not None
    return lookup(top.truth.clicks, np.arange(len(top.items))[:, None], top.items) @ discounts(top.k)
