"""The figures of a night's report. Each is None or empty where the night has nothing to show."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from recgate.inference import Estimate, Interval
from recgate.metrics import Measure
from recgate.night import summary
from recgate.night.result import Night
from recgate.night.scores import Scores
from recgate.report.figures import MOST_ROWS, Cell, Forest, Plot, Point, Table, Unit, forest, known, plot, text
from recgate.report.trends import Trends

if TYPE_CHECKING:
    from recgate.tracking.past import PastNight


class NightPage:
    def __init__(self, night: Night, past: Sequence["PastNight"]) -> None:
        self.night, self.evaluation = night, night.evaluation
        self.scores, self.gate = self.evaluation.scores, self.evaluation.yardstick.gate
        self.primary, self.logged = self.evaluation.yardstick.primary, self.evaluation.rounds[-1].logged
        self.protocol = [*summary.protocol(self.evaluation), *self.evaluation.notes]
        self.protocol += [self.logged.reason] if self.logged and self.logged.reason else []
        self.keys = {name: Cell(name, place=place) for place, name in enumerate(night.decisions)}
        self.columns = [self.keys[name] for name in self.scores]
        self.metrics = list(dict.fromkeys(metric for own in night.metrics.values() for metric in own))
        self.trends = Trends(self.evaluation, past, self.keys)

    def verdicts(self) -> list[str]:
        """The models: the promoted first, best first, and the champion last."""
        order = ("promote", "inconclusive", "reject", "invalid", "champion")
        decisions = self.night.decisions
        return sorted(decisions, key=lambda n: (order.index(decisions[n].verdict), decisions[n].place or 0))

    def lifts(self) -> Forest | None:
        decisions, margin, champion = (self.night.decisions, self.gate.min_lift, self.evaluation.roster.champion)
        judged = [(self.keys[n], d.change, d.alpha) for n in self.verdicts() if (d := decisions[n]).change and d.alpha]
        if not judged:
            return None
        bar, side = self.primary.direction * margin.size, "right" if self.primary.direction > 0 else "left"
        line = f"the dashed line, the least worthwhile gain ({margin})" if bar else "zero"
        level = int(1000 * (1 - 2 * max(alpha for _, _, alpha in judged))) / 10
        note = (
            f"To be promoted, a whole interval must lie {side} of {line}. The intervals, of {level:g}% "
            "or more, allow for every candidate and for every night on which it was tried."
        )
        if (margin.relative or not bar) and all(known(change.lift_interval[0]) for _, change, _ in judged):
            rows = [(key, change.lift, change.lift_interval) for key, change, _ in judged]
            return forest(f"Lift in {self.primary.name} over {champion}", note, rows, "lift", bar)
        rows = [(key, c.difference.value, c.difference.interval(2 * alpha)) for key, c, alpha in judged]
        bar *= self.night.metrics[champion][self.primary.name] if margin.relative else 1
        return forest(f"Difference in {self.primary.name} from {champion}", note, rows, "number", bar)

    def table(self, metrics: Iterable[str], title: str = "") -> Table | None:
        rows = []
        for metric in metrics:
            measure = Measure.parse(metric)
            meaning = "among sampled items only" if measure.sampled else measure.metric.meaning
            label = Cell(metric, "; ".join(filter(None, (meaning, "lower is better" * (measure.direction < 0)))))
            rows.append([label, *(Cell.of(*_figure(own, metric)) for own in self.scores.values())])
        return Table(title, [Cell("Metric"), *self.columns], rows) if rows else None

    def lists(self) -> Iterator[Plot | None]:
        primary, k = self.primary.name, self.primary.k
        for kind in ("coverage", "diversity") if len(self.scores) > 1 else ():
            if found := [metric for metric in self.metrics if metric.startswith(f"{kind}@")]:
                other = f"{kind}@{k}" if f"{kind}@{k}" in found else found[0]
                floors = [r.min for r in self.gate.guardrails if r.metric == other and r.min is not None]
                points = (
                    (self.keys[name], [(own.measurements.values[other], *_figure(own, primary))])
                    for name, own in self.scores.items()
                )
                note = f"{primary}, with its 95% interval." + " The dashed line is the guardrail." * bool(floors)
                x_title = f"{other}: {Measure.parse(other).metric.meaning}"
                unit: Unit = "share" if kind == "coverage" else "number"
                yield plot(
                    f"Accuracy against {kind}",
                    note,
                    x_title,
                    points,
                    (unit, "number"),
                    upright=max(floors, default=None),
                )
        if any(len(own.by_k) > 1 for own in self.scores.values()):
            curves = self._each(lambda own: [(k, value, None) for k, value in own.by_k.items()])
            note = f"{self.primary.metric.name} over the first k places of each list."
            yield plot("Accuracy by length of list", note, "k", curves, ("whole", "number"))
        if curves := self._each(lambda own: _spread(own.exposure)):
            note = f"The share of the top {k} that goes to the most popular items."
            curves.append((Cell("even exposure"), _spread((0, 1))))
            x_title = "share of the catalogue, most popular first"
            yield plot("Exposure along the long tail", note, x_title, curves, ("share", "share"))

    def slices(self) -> Iterator[Table]:
        """The gate's metric in every slice, and whatever else a guardrail judges by slice."""
        wanted = [(self.primary.name, by) for by in self.evaluation.population.slices]
        wanted += [(rail.metric, rail.by) for rail in self.gate.guardrails if rail.by]
        for metric, by in dict.fromkeys(wanted) if self.scores else ():
            feature, least = self.evaluation.population.slices[by], self.gate.min_slice_users
            counts = np.bincount(feature.codes, minlength=len(feature.labels)).tolist()
            sizes = {label: count for label, count in zip(feature.labels, counts, strict=True) if count}
            if len(sizes) < 2:
                continue
            sliced = [own.measurements.by_group(metric, feature) for own in self.scores.values()]
            judged = [each.at_least(least) for each in sliced]
            ranked = [sorted(each.groups, key=lambda group: group.mean.value) for each in judged]
            shown = set(sorted(sizes, key=lambda label: -sizes[label])[:MOST_ROWS])
            shown |= {group.label for groups in ranked for group in groups[:1] + groups[-1:]}
            means = [{g.label: g.mean for g in each.groups if g.label in shown} for each in sliced]
            top = max((m.value for own in means for m in own.values() if known(m.value)), default=0)
            rows = []
            for label in filter(shown.__contains__, sizes):
                few = sizes[label] < least
                row = [Cell(label, f"{sizes[label]:,} users" + ", too few to judge" * few)]
                for key, own in zip(self.columns, means, strict=True):
                    mean = own.get(label, Estimate(np.nan, np.inf))
                    row.append(_bar(Cell.of(mean.value, None if few else mean.interval()), key, mean.value, top))
                rows.append(row)
            footer = [
                [label, *(Cell.of(getattr(each, name) if len(each.groups) > 1 else None) for each in judged)]
                for name, label in (
                    ("gap", Cell("Gap", "highest less lowest")),
                    ("ratio", Cell("Ratio", "lowest over highest")),
                )
            ]
            note = f"Of {len(sizes):,} groups: the largest, and each model's highest and lowest."
            yield Table(f"{metric} by {by}", [Cell(by), *self.columns], rows, note * (len(shown) < len(sizes)), footer)

    def providers(self) -> Table | None:
        if not (lists := [own.providers for own in self.scores.values()]) or len(lists[0]) < 2:
            return None
        shares = np.array([[p.relevant for p in lists[0]], *([p.exposure for p in own] for own in lists)]).T
        order = np.argsort(-np.nan_to_num(shares).max(axis=1), kind="stable")
        named = [(Cell(lists[0][n].provider), shares[n]) for n in order[:MOST_ROWS]]
        if len(rest := order[MOST_ROWS:]):
            named.append((Cell("All others", f"{len(rest):,} of {len(order):,} providers"), shares[rest].sum(axis=0)))
        keys, top = ([Cell("Relevant items"), *self.columns], max(np.nan_to_num(row).max() for _, row in named))
        rows = [
            [label, *(_bar(Cell.of(n, unit="share"), key, n, top) for key, n in zip(keys, row, strict=True))]
            for label, row in named
        ]
        note = "Each model's exposure, weighted by position, beside what users went on to choose."
        return Table("Exposure by provider", [Cell("Provider"), *keys], rows, note)

    def attention(self) -> Plot | None:
        if not (attention := self.logged and self.logged.attention):
            return None
        errors = attention.se or [0] * len(attention.curve)
        pairs = enumerate(zip(attention.curve, errors, strict=True), 1)
        points = [(n, y, (y - 1.96 * se, y + 1.96 * se) if se else None) for n, (y, se) in pairs]
        source = {"config": "as configured", "randomized": "from shuffled lists", "arms": "from a past test"}
        note = f"Relative to the top, {source[attention.source]}{', with 95% intervals' * bool(attention.se)}."
        return plot("Attention by position", note, "position", [(Cell("attention"), points)], ("whole", "share"))

    def corrected(self) -> Table | None:
        corrected = [metric for metric in self.metrics if metric.startswith("debiased_")]
        plain = [metric for metric in self.metrics if metric.startswith(("dcg@", "ndcg@"))]
        wanted = dict.fromkeys([*plain, self.primary.name, *corrected])
        return self.table(wanted if corrected else (), "Plain and corrected for position")

    def off_policy(self) -> Table | None:
        if not (found := {name: own.off_policy for name, own in self.scores.items() if own.off_policy}):
            return None
        labels = ("Doubly robust", "Self-normalised IPS", "IPS", "Logged rate", "Effective sample size", "Overlap")
        columns = [
            [
                *(
                    Cell("not identifiable") if o.reason else Cell.of(r.value, r.interval)
                    for r in (o.dr, o.snips, o.ips)
                ),
                Cell.of(o.logged),
                Cell(text(o.ess, "whole"), f"of {o.impressions:,} impressions"),
                Cell.of(o.overlap, unit="share"),
            ]
            for o in found.values()
        ]
        rows = [[Cell(label), *row] for label, *row in zip(labels, *columns, strict=True)]
        note = "Clicks an impression, had the model's lists been shown, with 95% intervals."
        return Table("Estimated click rate", [Cell("Estimate"), *map(self.keys.__getitem__, found)], rows, note)

    def windows(self) -> Table | None:
        rounds, primary = self.evaluation.rounds, self.primary.name
        if len(rounds) < 2 or not self.scores:
            return None
        rows = [
            [
                Cell(
                    f"{each.accounts.window.cutoff:%Y-%m-%d %H:%M}".removesuffix(" 00:00"),
                    f"{each.accounts.users:,} users",
                ),
                *(Cell.of(*_figure(own, primary)) for n in self.scores if isinstance(own := each.models[n], Scores)),
            ]
            for each in rounds
        ]
        return Table(f"{primary} in each window", [Cell("Tested from"), *self.columns], rows)

    def notes(self, name: str) -> Iterator[str]:
        yield f"Kind: {self.evaluation.roster.recipes[name].model_dump()['kind']}."
        if own := self.scores.get(name):
            yield from own.notes
            if own.made_at:
                yield f"Made from data up to {own.made_at:%Y-%m-%d %H:%M}."
            if found := own.off_policy:
                yield from [f"Its click rate is {found.reason}"] if found.reason else found.notes

    def _each(self, points: Callable[[Scores], list[Point]]) -> list[tuple[Cell, list[Point]]]:
        return [(self.keys[name], points(own)) for name, own in self.scores.items()]


def _figure(scores: Scores, metric: str) -> tuple[float | None, Interval | None]:
    estimate = scores.measurements.estimates.get(metric)
    return scores.measurements.values.get(metric), estimate.interval() if estimate else None


def _spread(values: Sequence[float]) -> list[Point]:
    return [(n / (len(values) - 1), value, None) for n, value in enumerate(values)]


def _bar(cell: Cell, key: Cell, value: float, top: float) -> Cell:
    return replace(cell, place=key.place, bar=value / top) if known(value) and 0 <= value <= top > 0 else cell
