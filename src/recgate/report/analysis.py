"""The figures of an A/B test's report."""

from collections.abc import Iterator

from recgate.ab.decision import SRM_ALPHA
from recgate.ab.values import Analysis, Arm, Slice
from recgate.config import Config
from recgate.config.ab import AB
from recgate.report.figures import MOST_ROWS, Cell, Forest, Plot, Table, forest, known, plot, text


class AnalysisPage:
    def __init__(self, config: Config, analysis: Analysis) -> None:
        self.analysis, self.arms = analysis, analysis.arms
        # An arm keeps the colour that its model has in the night's report.
        order = list(dict.fromkeys([analysis.control, *config.models, *self.arms]))
        self.keys = {name: Cell(name, place=order.index(name)) for name in self.arms}
        self.tested = {name: arm for name, arm in self.arms.items() if name != analysis.control}
        self.metrics = list(dict.fromkeys([analysis.primary, *self.arms[analysis.control].metrics]))
        self.lower = {name for name, m in (config.ab or AB()).metrics.items() if m.direction < 0}
        self.users = sum(arm.users for arm in self.arms.values())

    def lifts(self) -> Iterator[Forest | None]:
        """Differences stand in where the control's value is too near 0 for a lift to have bounds."""
        for metric in self.metrics:
            own = [(self.keys[name], arm.metrics[metric]) for name, arm in self.tested.items()]
            role = ", the primary metric" * (metric == self.analysis.primary)
            role += " (lower is better)" * (metric in self.lower)
            if all(r.interval and known(r.interval[0]) for _, r in own):
                yield forest(f"Lift in {metric}{role}", "", [(key, r.lift, r.interval) for key, r in own], "lift")
            else:
                rows = [(key, r.diff, r.diff_interval) for key, r in own]
                yield forest(f"Difference in {metric}{role}", "", rows, "number")

    def values(self) -> Table:
        def cell(arm: Arm, metric: str) -> Cell:
            p = arm.metrics[metric].p
            return Cell(
                text(arm.metrics[metric].value), "" if p is None else "p < 0.001" if p < 1e-3 else f"p = {p:.3f}"
            )

        rows = [[Cell(metric), *(cell(arm, metric) for arm in self.arms.values())] for metric in self.metrics]
        note = "As measured. Where a metric has a covariate, its lift and p are adjusted by it."
        return Table("Each arm's values", [Cell("Metric"), *self.keys.values()], rows, note)

    def guardrails(self) -> Table | None:
        words = {"holds": "holds", "broken": "broken", "open": "not shown"}
        rows = [
            [Cell(rules[0].text), *(Cell(words[rule.outcome], badge=True) for rule in rules)]
            for rules in zip(*(arm.guardrails for arm in self.tested.values()), strict=True)
        ]
        note = "An arm ships only if each is shown to hold. Not shown means that the data cannot tell yet."
        return Table("", [Cell("Guardrail"), *map(self.keys.__getitem__, self.tested)], rows, note) if rows else None

    def sample_ratio(self) -> Table:
        p, arms = self.analysis.srm_p, self.arms.values()
        rows = [
            [Cell("Users"), *(Cell.of(arm.users, unit="whole") for arm in arms)],
            [Cell("Share"), *(Cell.of(arm.users / self.users if self.users else None, unit="share") for arm in arms)],
            [Cell("Planned"), *(Cell.of(self.analysis.shares[name], unit="share") for name in self.arms)],
        ]
        state = "do not match the plan, so the test is invalid" if p < SRM_ALPHA else "are consistent with the plan"
        note = f"The arms' sizes {state} (p = {p:.2g}; the limit is {SRM_ALPHA})." if known(p) else "Not checked."
        return Table("", [Cell("Arm"), *self.keys.values()], rows, note)

    def timeline(self) -> Plot | None:
        points, primary = self.analysis.timeline, self.analysis.primary
        if len({point.day for point in points}) < 2:
            return None
        series = [
            (
                self.keys[name],
                [(p.day.toordinal(), p.reading.lift, p.reading.interval) for p in points if p.arm == name],
            )
            for name in self.tested
        ]
        note = "With its interval, from all the data up to each day."
        return plot(f"Lift in {primary}", note, "day", series, ("day", "lift"))

    def slices(self) -> Iterator[Forest | None]:
        primary = self.analysis.primary
        for column in dict.fromkeys(part.column for part in self.analysis.slices):
            parts = [part for part in self.analysis.slices if part.column == column]
            judged = [part for part in parts if not part.too_small]
            shown = sorted(judged, key=lambda part: -_users(part))[:MOST_ROWS]
            rows = [
                (Cell(part.value, f"{name}, {arm.users:,} users", self.keys[name].place), own.lift, own.interval)
                for part in judged
                if part in shown
                for name, arm in part.arms.items()
                if name in self.tested and (own := arm.metrics[primary])
            ]
            note = f"The largest {len(shown)} of {len(judged):,} groups. " * (len(shown) < len(judged))
            note += f"Groups too small to compare: {len(parts) - len(judged):,}." * (len(judged) < len(parts))
            yield forest(f"Lift in {primary} by {column}", note, rows, "lift")


def _users(part: Slice) -> int:
    return sum(arm.users for arm in part.arms.values())
