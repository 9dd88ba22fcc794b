"""One row a user and one column a metric, plus the whole-run metrics. Every other figure derives from these."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from recgate import inference
from recgate.errors import ConfigError
from recgate.inference import Estimate
from recgate.metrics.registry import Measure
from recgate.metrics.top import Top
from recgate.values.arrays import Floats, Ints
from recgate.values.features import Feature

MAX_LIST_CELLS = 500_000_000


@dataclass(frozen=True)
class Measurements:
    """By metric name. NaN marks a user for whom a metric has no value."""

    per_user: Mapping[str, Floats]
    whole_run: Mapping[str, float]
    order: tuple[str, ...]

    @cached_property
    def estimates(self) -> Mapping[str, Estimate]:
        return {name: inference.mean(values) for name, values in self.per_user.items()}

    @cached_property
    def values(self) -> dict[str, float]:
        """Every metric's headline number, in the order asked for."""
        found = {name: estimate.value for name, estimate in self.estimates.items()} | dict(self.whole_run)
        return {name: found[name] for name in self.order}

    def by_group(self, name: str, feature: Feature) -> "Sliced":
        means = inference.group_means(self.per_user[name], feature.codes, len(feature.labels))
        return Sliced(tuple(Group(label, *row) for label, row in zip(feature.labels, means, strict=True) if row[0]))


@dataclass(frozen=True)
class Group:
    label: str
    users: int
    mean: Estimate


@dataclass(frozen=True)
class Sliced:
    """A metric in each group of a slice, and how fairly the groups fare."""

    groups: tuple[Group, ...]

    def at_least(self, users: int) -> "Sliced":
        return Sliced(tuple(group for group in self.groups if group.users >= users))

    @property
    def gap(self) -> float:
        """The highest group mean less the lowest; NaN, like `ratio`, without two groups."""
        means = [group.mean.value for group in self.groups]
        return max(means) - min(means) if len(means) > 1 else math.nan

    @property
    def ratio(self) -> float:
        """The lowest group mean over the highest."""
        means = [group.mean.value for group in self.groups]
        return min(means) / max(means) if len(means) > 1 and max(means) > 0 else math.nan

    def document(self, min_users: int = 0) -> dict[str, object]:
        """Smaller groups are listed, but stay out of the gap and the ratio."""
        judged = self.at_least(min_users)
        groups = {
            g.label: {"users": g.users, "value": g.mean.value, "interval": g.mean.interval()} for g in self.groups
        }
        return {"groups": groups, "gap": judged.gap, "ratio": judged.ratio}


def measure(top: Top, measures: Sequence[Measure], sampled: Top | None = None) -> Measurements:
    """`top` holds lists as long as the largest k; `sampled`, the lists among each user's negatives."""
    per_user, whole_run = {}, {}
    cut = cache(lambda k, among_negatives: (sampled if among_negatives and sampled else top).cut(k))
    apply = cache(lambda each: _apply(each, cut(each.k, each.sampled)))
    for each in measures:
        value = apply(each if sampled else replace(each, sampled=False))
        if each.metric.whole_run:
            whole_run[each.name] = float(value)
        else:
            per_user[each.name] = value
    return Measurements(per_user, whole_run, tuple(each.name for each in measures))


def _apply(each: Measure, top: Top) -> Floats:
    try:
        value = np.asarray(each.metric.function(top), np.float64)
    except Exception as error:
        if each.metric.function.__module__.startswith("recgate."):
            raise
        raise ConfigError(f"The metric {each.name} raised {type(error).__name__}: {error}") from error
    if value.shape != (() if each.metric.whole_run else (len(top.items),)):
        raise ConfigError(
            f"The metric {each.name} returned the shape {value.shape} for {len(top.items)} users. "
            "Return one value a user, or declare @recgate.metric(whole_run=True) and return one number."
        )
    return value


def distinct(measures: Sequence[Measure]) -> list[Measure]:
    found = {each.name: each for each in measures}
    for each in (each for each in measures if each.metric.name == "<lambda>" and each != found[each.name]):
        raise ConfigError(f"Two metrics are named {each.name}. Give each function a name of its own.")
    return list(found.values())


def check_needs(measures: Sequence[Measure], lacking: Mapping[str, str]) -> None:
    """Refuse a metric whose need is a key of `lacking`; its value says how to supply it."""
    for each in measures:
        for need in (each.metric.needs, "negatives" if each.sampled else None):
            if need and need in lacking:
                raise ConfigError(f"{each.name} needs {lacking[need]}.")


def longest(measures: Collection[Measure], users: int) -> int:
    """The length of the lists that these metrics need."""
    k = max((each.k for each in measures if each.metric.needs != "ratings"), default=1)
    if k * users > MAX_LIST_CELLS:
        raise ConfigError(f"{users:,} users at k = {k:,} pass the limit of {MAX_LIST_CELLS:,} list entries. Lower k.")
    return k


def activity(history_items: Ints) -> Feature:
    """Users by how many items they have in the history."""
    labels = ["no history", "1-4 items", "5-19 items", "20+ items"]
    return Feature(labels, np.searchsorted([1, 5, 20], history_items, side="right"))
