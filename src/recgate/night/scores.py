"""One model's figures in one window, and over all the windows of a backtest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa

from recgate.impressions import OffPolicy
from recgate.metrics import Measure, Top
from recgate.metrics.exposure import provider_shares
from recgate.metrics.measurements import Measurements, check_needs, distinct, measure
from recgate.night.answers import Answer
from recgate.night.roster import Yardstick
from recgate.split import Split
from recgate.values.arrays import Floats, Ints
from recgate.values.features import Feature, Features
from recgate.values.ids import Ids


@dataclass(frozen=True)
class ProviderShare:
    provider: str
    exposure: float
    relevant: float


@dataclass(frozen=True)
class Scores:
    """In a backtest, all but `measurements` describe the latest window."""

    measurements: Measurements
    by_k: Mapping[int, float]
    """The gate's metric at other cut-offs."""
    exposure: tuple[float, ...]
    """The share of exposure on the most popular 0, 1/n, 2/n, ... 1 of the catalogue, at the gate's k."""
    providers: tuple[ProviderShare, ...]
    off_policy: OffPolicy | None
    made_at: datetime | None
    notes: tuple[str, ...]
    seconds: float


def check(yardstick: Yardstick, split: Split) -> None:
    """Refuse, before any model is fitted, a metric that this split cannot supply."""
    lacking = {}
    if split.context.categories is None:
        lacking["categories"] = "a category among items.features"
    if split.context.providers is None:
        lacking["providers"] = "a provider column in the items table"
    if split.impressions and split.impressions.reason:
        lacking["impressions"] = f"clicks corrected for position. {split.impressions.reason.removesuffix('.')}"
    check_needs(yardstick.measures, lacking)


def score(answer: Answer, split: Split, yardstick: Yardstick) -> Scores:
    top, primary = Top(answer.lists, split.truth, split.context, answer.predictions), yardstick.primary
    unasked = ["rmse", "mae"] * (answer.predictions is not None)
    unasked += [f"debiased_dcg@{primary.k}"] * (split.truth.clicks is not None)
    unasked += [f"gini@{primary.k}"] * (split.impressions is not None)
    measures = distinct([*yardstick.measures, *map(Measure.parse, unasked)])
    measurements = measure(top, measures, None if answer.sampled is None else replace(top, items=answer.sampled))
    steps = [replace(primary, k=k) for k in sorted({1, 2, 3, 5, 10, 20, 50, 100, primary.k, top.k}) if k <= top.k]
    curve = measure(top, [step for step in steps if step.name not in measurements.values]).values | measurements.values
    shown, notes = top.cut(primary.k), answer.notes
    if answer.predictions is not None and (missing := int(np.isnan(answer.predictions).sum())):
        notes += (f"{missing:,} of {len(answer.predictions):,} test pairs have no predicted rating.",)
    providers = split.context.providers
    shares = zip(providers.labels, *provider_shares(shown), strict=True) if providers else ()
    impressions = split.impressions
    return Scores(
        measurements,
        {step.k: curve[step.name] for step in steps},
        _exposure_curve(shown),
        tuple(ProviderShare(name, float(exposure), float(relevant)) for name, exposure, relevant in shares),
        impressions.value(impressions.users, answer.shown) if impressions and answer.shown is not None else None,
        answer.made_at,
        notes,
        answer.seconds,
    )


def _exposure_curve(top: Top) -> tuple[float, ...]:
    catalogue = top.context.catalogue
    exposure = top.exposure[catalogue][np.argsort(-top.context.item_users[catalogue], kind="stable")]
    shares = np.append(0, np.cumsum(exposure)) / exposure.sum()
    return tuple(shares[np.linspace(0, len(exposure), min(len(exposure), 200) + 1).round().astype(int)].tolist())


@dataclass(frozen=True)
class Population:
    """Everyone evaluated in any window, once each, in the groups of their latest window."""

    users: Ids
    slices: Features
    rows: Sequence[Ints]
    """For each window, where its users stand among these."""

    @classmethod
    def of(cls, users: Sequence[Ids], slices: Sequence[Features]) -> "Population":
        if len(users) == 1:
            return cls(users[0], slices[0], [np.arange(len(users[0]))])
        encoded = pa.concat_arrays([ids.arrow for ids in users]).dictionary_encode()
        rows = np.split(np.asarray(encoded.indices), np.cumsum([len(ids) for ids in users[:-1]]))
        merged = {}
        for name in slices[0]:
            labels = {label: None for window in reversed(slices) for label in window[name].labels}
            code = {label: place for place, label in enumerate(labels)}
            codes = np.empty(len(encoded.dictionary), np.int32)
            for where, window in zip(rows, slices, strict=True):
                codes[where] = np.array([code[label] for label in window[name].labels])[window[name].codes]
            merged[name] = Feature(list(labels), codes)
        return cls(Ids(encoded.dictionary), merged, rows)

    def combine(self, windows: Sequence[Scores]) -> Scores:
        """A user's values are averaged over their windows first, so that each user is one row."""
        if len(windows) == 1:
            return windows[0]
        parts = [window.measurements for window in windows]
        names = [name for name in parts[-1].order if all(name in part.order for part in parts)]
        per_user = {n: self._mean([part.per_user[n] for part in parts]) for n in names if n in parts[0].per_user}
        whole_run = {n: float(np.mean([part.whole_run[n] for part in parts])) for n in names if n not in per_user}
        measurements = Measurements(per_user, whole_run, tuple(names))
        return replace(windows[-1], measurements=measurements, seconds=sum(window.seconds for window in windows))

    def _mean(self, windows: Sequence[Floats]) -> Floats:
        totals, counts = np.zeros((2, len(self.users)))
        for where, values in zip(self.rows, windows, strict=True):
            totals[where] += np.nan_to_num(values)
            counts[where] += ~np.isnan(values)
        mean: Floats = totals / np.where(counts, counts, np.nan)
        return mean
