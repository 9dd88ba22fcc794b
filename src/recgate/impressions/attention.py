"""Attention by position, under the position-based model: P(click) = attention x relevance."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array

from recgate.database import Connection, query
from recgate.values.arrays import Floats

MAX_ERROR = 0.2
"""The curve ends before the first position whose standard error is a larger share of its value."""
MAX_VARYING = 0.1
"""If more of a test's impressions lie in slots whose item varies, its rankers were personalised."""

Origin = Literal["config", "randomized", "arms"]


@dataclass(frozen=True)
class Attention:
    """How much each position is looked at, relative to the top one. A given curve has no `se`."""

    curve: tuple[float, ...]
    se: tuple[float, ...] | None
    source: Origin


def estimate(con: Connection, present: list[str], top: int, end: datetime) -> Attention | str:
    """From the shuffled lists before `end`, else from the arms of a test; or the reason why neither can."""
    reasons = []
    sources: dict[Origin, str] = {"randomized": "randomized", "arms": "arm"}
    for source in (source for source, column in sources.items() if column in present):
        rows: dict[str, Any] = con.execute(query(f"impressions/{source}"), {"end": end}).fetchnumpy()
        if source == "arms":
            if rows["shown"][~rows["fixed"]].sum() > MAX_VARYING * rows["shown"][rows["shown"] > 1].sum():
                reasons.append("An arm's list differs between users, and no context column explains it.")
                continue
            rows = {name: column[rows["fixed"]] for name, column in rows.items()}
        cells = np.unique(rows["peer"], return_inverse=True)[1], (rows["position"] - top).astype(np.int32)
        if rows["clicks"].any():
            curve, errors = _fit(*(csr_array((rows[name] * 1.0, cells)) for name in ("shown", "clicks")))
            if (known := int(np.argmin(np.append(errors <= MAX_ERROR, False)))) > 1:
                return Attention(tuple(curve[:known].tolist()), tuple((curve * errors)[:known].tolist()), source)
        reasons.append(f"The {sources[source]} rows have too few clicks to compare positions by.")
    reason = " ".join(reasons) or "No column marks shuffled lists (randomized) or a past test (arm)."
    return f"Attention by position is unknown. {reason} Shuffle some lists, or set impressions.attention."


def _fit(shown: csr_array, clicks: csr_array) -> tuple[Floats, Floats]:
    """The curve and its relative errors, from peers x positions counts; a row has one unknown relevance.

    Given a row's clicks, their positions are multinomial in shown x attention. Newton's method fits that.
    """
    by_row, by_position = clicks.sum(axis=1), clicks.sum(axis=0)
    shown, by_row = shown[by_row > 0], by_row[by_row > 0]
    logs = np.zeros(shown.shape[1])
    # A position that nothing links to the top gets a huge error from this, and no singular matrix.
    ridge = 1e-6 * np.eye(len(logs) - 1)
    for _ in range(50):
        shares = (shown * np.exp(logs) * (1 / (shown @ np.exp(logs)))[:, None]).tocsr()
        expected = by_row @ shares
        information = np.diag(expected) - (shares.T @ (shares * by_row[:, None])).toarray()
        covariance = np.linalg.inv(information[1:, 1:] + ridge)
        step = covariance @ (by_position - expected)[1:]
        logs[1:] += step / max(1, np.abs(step).max(initial=0))
        if (np.abs(step) < 1e-4 * np.sqrt(covariance.diagonal())).all():
            break
    return np.exp(logs), np.append(0, np.sqrt(covariance.diagonal()))
