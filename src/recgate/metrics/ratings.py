"""Errors of predicted ratings, over the test pairs that have a prediction."""

import math

import numpy as np

from recgate.metrics.registry import metric
from recgate.metrics.top import Top


@metric(whole_run=True, needs="ratings", higher_is_better=False)
def rmse(top: Top) -> float:
    """The root of the mean squared error."""
    return math.sqrt(_mean_error(top, 2))


@metric(whole_run=True, needs="ratings", higher_is_better=False)
def mae(top: Top) -> float:
    """The mean absolute error."""
    return _mean_error(top, 1)


def _mean_error(top: Top, power: int) -> float:
    if top.predictions is None or np.isnan(top.predictions).all():
        return math.nan
    return float(np.nanmean(np.abs(top.predictions - top.truth.relevance.data) ** power, dtype=np.float64))
