"""What `evaluate` and `compare` return, and how it prints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from recgate import inference
from recgate.inference import Comparison, Interval
from recgate.metrics.measurements import Measurements, Sliced
from recgate.output.terminal import number, percent, render
from recgate.values.features import Features
from recgate.values.ids import Ids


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
