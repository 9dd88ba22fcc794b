"""Whole-run metrics of how exposure is spread."""

import math

import numpy as np

from recgate.metrics.registry import metric
from recgate.metrics.top import Top, discounts
from recgate.values.arrays import Floats, Ints


@metric(whole_run=True, needs="catalogue", share=True, meaning="share of the catalogue offered")
def coverage(top: Top) -> float:
    """Listed items that are in the catalogue, over the catalogue."""
    return float(np.mean(top.exposure[top.context.catalogue] > 0))


@metric(whole_run=True, share=True)
def user_coverage(top: Top) -> float:
    """The share of users with a list."""
    return float(np.mean(top.lengths > 0))


@metric(whole_run=True, needs="catalogue", higher_is_better=False, share=True, meaning="how unequal exposure is")
def gini(top: Top) -> float:
    """sum((2j - n - 1) x_j) / (n sum(x)) for the catalogue's exposures x, ascending, zeros included."""
    return concentration(top.exposure[top.context.catalogue])


def concentration(exposure: Ints) -> float:
    x = np.sort(exposure).astype(np.float64)
    n = len(x)
    return float((2 * np.arange(1, n + 1) - n - 1) @ x / (n * x.sum())) if x.any() else math.nan


@metric(whole_run=True, needs="catalogue")
def entropy(top: Top) -> float:
    """Shannon entropy of the catalogue's exposure, in bits."""
    x = top.exposure[top.context.catalogue]
    shares = x[x > 0] / x.sum()
    return float(shares @ np.log2(1 / shares)) if x.any() else math.nan


@metric(whole_run=True, share=True)
def personalization(top: Top) -> float:
    """1 - the mean number of items that two users' lists have in common, over the longest list's length."""
    users, x = int(np.count_nonzero(top.lengths)), top.exposure.astype(np.float64)
    return 1 - float(x @ (x - 1)) / (users * (users - 1) * int(top.lengths.max())) if users > 1 else math.nan


@metric(whole_run=True, needs="providers", higher_is_better=False, share=True)
def provider_gap(top: Top) -> float:
    """The share of exposure that would have to move for each provider's to match its relevant items'."""
    exposure, relevant = provider_shares(top)
    return float(np.abs(exposure - relevant).sum() / 2)


@metric(whole_run=True, needs="providers")
def provider_ratio(top: Top) -> float:
    """The worst-served provider's share of exposure over its share of relevant items."""
    exposure, relevant = provider_shares(top)
    return float(np.min(exposure[relevant > 0] / relevant[relevant > 0]))


def provider_shares(top: Top) -> tuple[Floats, Floats]:
    """Each provider's share of position-weighted exposure, and of the users' relevant items."""
    providers, truth = top.context.providers, top.truth.relevance
    assert providers is not None
    size, listed = len(providers.labels), top.items >= 0
    weights = np.broadcast_to(discounts(top.k), top.items.shape)[listed]
    exposure = np.bincount(providers.codes[top.items[listed]], weights, size)
    relevant = np.bincount(providers.codes[truth.indices[truth.data > 0]], minlength=size)
    return exposure / (exposure.sum() or math.nan), relevant / relevant.sum()
