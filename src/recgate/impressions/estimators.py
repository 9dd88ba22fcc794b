"""The click rate that a policy would have had on logged impressions."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csr_array

from recgate.impressions.log import Log
from recgate.inference import Estimate, Interval
from recgate.values.arrays import Floats, Ints, lookup, pairs, with_values

TOLERANCE = 0.01
"""The share of a policy that may lie outside the log before no number is given."""
FEW_CLICKS = 10


@dataclass(frozen=True)
class Policy:
    """One entry a slot and item. A slot is a position in someone's list; one without entries stays empty."""

    slots: Ints
    positions: Ints
    items: Ints
    probabilities: Floats


@dataclass(frozen=True)
class Rate:
    """Clicks an impression, with a 95% interval clustered by user."""

    value: float | None = None
    se: float | None = None
    interval: Interval | None = None


@dataclass(frozen=True)
class OffPolicy:
    """With a `reason`, the click rate is not identifiable and the three estimates hold no number."""

    reason: str | None = None
    ips: Rate = field(default_factory=Rate)
    snips: Rate = field(default_factory=Rate)
    dr: Rate = field(default_factory=Rate)
    impressions: int = 0
    logged: float | None = None
    """The logging policy's own click rate on the same impressions."""
    ess: float | None = None
    mean_weight: float | None = None
    max_weight: float | None = None
    overlap: float | None = None
    """The share of the policy that lies on items which the log holds at the same position."""
    notes: tuple[str, ...] = ()

    def refused(self, why: str) -> "OffPolicy":
        return replace(self, reason=f"not identifiable: {why}")


class Numbering:
    """Numbers distinct pairs from 1. Any other pair, one with a negative part too, gets 0."""

    def __init__(self, rows: Ints, columns: Ints) -> None:
        distinct = pairs(rows, columns, (int(rows.max(initial=0)) + 1, int(columns.max(initial=0)) + 1))
        self.count = distinct.nnz
        self.matrix = with_values(distinct, np.arange(1, self.count + 1, dtype=np.int32))

    def __call__(self, rows: Ints, columns: Ints) -> Ints:
        inside = (rows >= 0) & (rows < self.matrix.shape[0])
        return np.asarray(lookup(self.matrix, rows * inside, columns) * inside, np.int32)


def evaluate(log: Log, slots: Ints, policy: Policy) -> OffPolicy:
    """`slots` holds the policy's slot for each impression. Those without a propensity are left out."""
    logged = ~np.isnan(log.propensities)
    if not logged.any():
        return OffPolicy().refused("no impression of these users and positions has a propensity. Log them.")
    notes = []
    if not logged.all():
        rates = (
            f"{log.clicks[~logged].mean():.2%} of them were clicked, and {log.clicks[logged].mean():.2%} of the rest"
        )
        notes.append(f"{(~logged).sum():,} impressions have no propensity and are left out: {rates}.")
    log, slots = log.where(logged), slots[logged]
    # A cell is an item at a position; cell 0 is all that was never shown. Unknown items match no policy's.
    cell = Numbering(log.items + 1, log.positions)
    cells = cell(log.items + 1, log.positions)
    wanted = cell(np.where(policy.items < 0, -1, policy.items + 1), policy.positions)
    shape = max(slots.max(), policy.slots.max(initial=0)) + 1, cell.count + 1
    chances = csr_array((policy.probabilities, (policy.slots, wanted)), shape=shape)

    weights = lookup(chances, slots, cells) / log.propensities
    overlap = 1 - float((chances @ (np.arange(shape[1]) == 0))[slots].mean())
    # An empty slot is known to earn nothing. Left out of the weights, it would be credited the average.
    empty = (np.diff(chances.indptr) == 0)[slots]
    rows, total = np.bincount(log.users), np.bincount(log.users, weights + empty)
    users = int(np.count_nonzero(rows))
    mass, ess = _ratio(total, rows, users), float(weights.sum() ** 2 / (weights @ weights or 1))
    facts = OffPolicy(impressions=len(slots), logged=float(log.clicks.mean()), ess=ess, overlap=overlap)
    if (weighted := np.count_nonzero(weights[log.clicks])) < FEW_CLICKS:
        notes.append(f"The estimates rest on {weighted} clicks, too few for their intervals to be reliable.")
    facts = replace(facts, mean_weight=mass.value, max_weight=float(weights.max()), notes=tuple(notes))
    if overlap < 1 - TOLERANCE:
        return facts.refused(f"{1 - overlap:.1%} of the policy is on items never shown at that position.")
    # Weights average 1 if the logger could show each user whatever the policy does; overlap cannot see that.
    low, high = mass.interval(0.001)
    if high < 1 - TOLERANCE or low > 1 + TOLERANCE or not mass.value:
        why = "the logger did not explore what the policy shows these users, or the propensities are wrong"
        return facts.refused(f"the weights average {mass.value:.3g}, not 1: {why}.")

    def rate(sums: Floats, over: Floats | Ints) -> Rate:
        found = _ratio(sums, over, users)
        # Without a single weighted click the sums do not vary, yet nothing shows the rate to be 0.
        found = found if earned.any() else replace(found, se=math.inf)
        return Rate(found.value, found.se, found.interval())

    earned = np.bincount(log.users[log.clicks], weights[log.clicks], len(rows)).astype(np.float64)
    robust = earned + _model_terms(log, slots, cells, chances, weights)
    return replace(facts, ips=rate(earned, rows), snips=rate(earned, total), dr=rate(robust, rows))


def _model_terms(log: Log, slots: Ints, cells: Ints, chances: csr_array, weights: Floats) -> Floats:
    """Each user's sum of (the policy's mean q) - w q, with q fitted on the other half of the users.

    q is a cell's click rate, shrunk to the overall one by a prior that is worth one click.
    """
    half = (np.random.default_rng(0).random(log.users.max() + 1) < 0.5)[log.users]
    places = 2 * cells + half
    shown, clicks = (
        np.bincount(counted, minlength=2 * chances.shape[1]).reshape(-1, 2)[:, ::-1]
        for counted in (places, places[log.clicks])
    )
    overall = clicks.sum(axis=0) / np.maximum(shown.sum(axis=0), 1)
    q = overall * (clicks + 1) / (overall * shown + 1)
    residual = np.bincount(log.users, weights * q.ravel()[places])
    return np.subtract(np.bincount(log.users, (chances @ q).ravel()[2 * slots + half]), residual)


def _ratio(above: Floats | Ints, below: Floats | Ints, users: int) -> Estimate:
    """A ratio of two sums over users, with the delta method's standard error."""
    total = float(below.sum()) or math.nan
    value = float(above.sum()) / total
    se = float(np.linalg.norm(above - value * below)) / total if users > 1 else math.inf
    return Estimate(value, se, max(users - 1, 1))
