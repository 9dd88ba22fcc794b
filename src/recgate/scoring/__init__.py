"""Metrics of ready-made lists, taken as given: no project, no server, no framework."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from recgate import inference
from recgate.database import connect
from recgate.errors import ConfigError
from recgate.inference import Comparison, Interval
from recgate.metrics import Measure, Top
from recgate.metrics.measurements import Measurements, Sliced, check_needs, distinct, longest, measure
from recgate.output.terminal import number, percent, render
from recgate.reading import Source
from recgate.scoring.tables import Sources, Tables
from recgate.values.features import Features
from recgate.values.ids import Ids

Metrics = str | Sequence[str | Callable[[Top], Any]]


@dataclass(frozen=True, repr=False)
class Result:
    """One model's figures, over every user who has a relevant item."""

    measurements: Measurements
    users: int
    excluded: int
    """Users of the truth without a relevant item."""
    notes: Sequence[str]
    _ids: Ids
    _slices: Features

    @property
    def metrics(self) -> dict[str, float]:
        return self.measurements.values

    @property
    def intervals(self) -> dict[str, Interval]:
        """The 95% interval of each mean over users."""
        return {name: estimate.interval() for name, estimate in self.measurements.estimates.items()}

    @cached_property
    def per_user(self) -> Any:
        """A pandas frame: `user_id`, then one column a per-user metric."""
        import pandas as pd

        return pd.DataFrame({"user_id": self._ids.arrow.to_pandas(), **self.measurements.per_user})

    @cached_property
    def slices(self) -> Mapping[str, Mapping[str, Sliced]]:
        """By slice and per-user metric: each group's mean, and the `gap` and `ratio` between groups."""
        names = self.measurements.per_user
        return {by: {name: self.measurements.by_group(name, f) for name in names} for by, f in self._slices.items()}

    def __repr__(self) -> str:
        return repr(Results({"value": self}))


@dataclass(frozen=True)
class Contrast:
    """A paired t test against the first model. `p` is two-sided, and Holm-corrected over the other models."""

    change: Comparison
    p: float


@dataclass(frozen=True, repr=False)
class Results:
    """Several models on the same users."""

    models: Mapping[str, Result]

    @cached_property
    def contrasts(self) -> Mapping[str, Mapping[str, Contrast]]:
        """By model and per-user metric, against the first model."""
        first, *others = self.models
        found: dict[str, dict[str, Contrast]] = {name: {} for name in others}
        for metric, baseline in self.models[first].measurements.per_user.items():
            changes = [inference.paired(self.models[name].measurements.per_user[metric], baseline) for name in others]
            corrected = inference.holm([change.difference.p for change in changes])
            for name, change, p in zip(others, changes, corrected, strict=True):
                found[name][metric] = Contrast(change, p)
        return found

    def __repr__(self) -> str:
        (baseline, first), several = next(iter(self.models.items())), len(self.models) > 1
        rows = [
            [metric, *[name] * several, number(result.metrics[metric]), *self._details(name, metric)]
            for metric in first.metrics
            for name, result in self.models.items()
        ]
        header = ["metric", *["model"] * several, "value", "95% interval", *[f"against {baseline}", "p"] * several]
        parts = [render(header, [row[: len(header)] for row in rows], 1 + several)]
        for by in first.slices:
            rows = [
                [
                    metric,
                    *[name] * several,
                    group.label,
                    f"{group.users:,}",
                    number(group.mean.value),
                    _span(group.mean.interval()),
                ]
                for metric in first.slices[by]
                for name, result in self.models.items()
                for group in result.slices[by][metric].groups
            ]
            parts.append(
                render(["metric", *["model"] * several, by, "users", "value", "95% interval"], rows, 2 + several)
            )
        lines = [
            f"{first.users:,} users"
            + f"; {first.excluded:,} without a relevant item excluded" * bool(first.excluded)
            + "."
        ]
        lines += ["p: paired t test, two-sided, Holm-corrected over the models."] * several
        lines += [f"{name}: " * several + note for name, result in self.models.items() for note in result.notes]
        return "\n\n".join([*parts, "\n".join(lines)])

    def _details(self, name: str, metric: str) -> list[str]:
        interval = self.models[name].intervals.get(metric)
        contrast = self.contrasts.get(name, {}).get(metric)
        test = [percent(contrast.change.lift), f"{contrast.p:.2g}"] if contrast else []
        return [_span(interval), *test] if interval else []


def _span(interval: Interval) -> str:
    return " to ".join(map(number, interval))


def evaluate(
    truth: Source,
    recs: Source,
    metrics: Metrics,
    train: Source | None = None,
    items: Source | None = None,
    **options: Any,
) -> Result:
    """Measure one model's lists. Tables are pandas, Polars or Arrow frames, or paths; `options` are `compare`'s."""
    return compare(truth, {"recs": recs}, metrics, train, items, **options).models["recs"]


def compare(
    truth: Source,
    recs: Mapping[str, Source],
    metrics: Metrics,
    train: Source | None = None,
    items: Source | None = None,
    *,
    users: Source | None = None,
    slices: Sequence[str] = (),
    ties: str | None = None,
    seed: int = 0,
    trec: bool = False,
) -> Results:
    """Measure several models' lists, by name, and test each against the first.

    `slices` are columns of `users`, or `activity`. `trec` reads paths as qrels and runs, with trec_eval's ties.
    """
    measures = distinct([Measure.parse(each) for each in ([metrics] if isinstance(metrics, str) else metrics)])
    if not measures or not recs:
        raise ConfigError("Give at least one metric, such as ndcg@10, and one table of lists.")
    with connect() as con:
        tables = Tables(
            con, Sources(truth, recs, train, items, users, trec), ties or ("last" if trec else "random"), seed
        )
        check_needs(measures, _lacking(tables))
        k, rates = longest(measures, tables.users), any(each.metric.needs == "ratings" for each in measures)
        groups, ids, results = tables.slices(slices), tables.ids(), {}
        for name in recs:
            top, notes = tables.top(name, k, rates)
            results[name] = Result(measure(top, measures), tables.users, tables.without_relevant, notes, ids, groups)
    return Results(results)


def _lacking(tables: Tables) -> dict[str, str]:
    context, trained = tables.context, tables.sources.train is not None
    have = {
        "history": (trained, "train, the history"),
        "catalogue": (context.catalogue.any(), "a catalogue: give items, or train"),
        "likeness": (trained or context.features, "item features in items, or train"),
        "categories": (trained and context.categories, "train, and a category column in items"),
        "providers": (context.providers, "a provider column in items"),
        "impressions": (False, "an impressions table, which only `recgate run` takes"),
        "negatives": (
            False,
            "split.negatives in `recgate run`; here, drop sampled_ and give lists of the sampled items",
        ),
    }
    return {need: advice for need, (there, advice) in have.items() if not there}
