"""The figures that follow a project from night to night."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING

from recgate.night.result import Evaluation
from recgate.report.figures import MOST_ROWS, Cell, Plot, Point, Table, plot, text

if TYPE_CHECKING:
    from recgate.tracking.past import PastModel, PastNight

NOTICEABLE = 0.01
"""The least change in Gini that is called one."""


class Trends:
    def __init__(self, evaluation: Evaluation, past: Sequence["PastNight"], keys: Mapping[str, Cell]) -> None:
        self.primary, self.logged, self.keys = (evaluation.yardstick.primary, evaluation.rounds[-1].logged, keys)
        # A date's latest run speaks for it, and a backfill knows nothing of the nights after its own.
        self.past = {date.fromisoformat(n.date): n for n in past if n.date <= evaluation.occasion.date}

    def figures(self) -> Iterator[Plot | Table | None]:
        metric = self.primary.name
        if sum(not night.stopped for night in self.past.values()) > 1:
            values = self._series(lambda _, model: model.value(metric))
            yield plot(f"{metric} by night", "On that night's users.", "night", values, ("day", "number"))
            lifts = self._series(lambda night, model: model.lift if night.metric == metric else None)
            yield plot("Lift by night", "Over that night's champion.", "night", lifts, ("day", "lift"))
        if len(self.past) > 1:
            rows = [self._verdicts(night) for night in list(self.past.values())[::-1][:MOST_ROWS]]
            yield Table("The latest verdicts", [Cell("Night"), *self.keys.values()], rows)

    def concentration(self) -> Plot | None:
        served = {day: n.logged_gini for day, n in self.past.items() if n.logged_gini is not None}
        if not self.logged or not served:
            return None
        (start, first), (end, last) = min(served.items()), max(served.items())
        change, gini = last - first, f"gini@{self.primary.k}"
        trend = "more concentrated" if change > 0 else "more spread out"
        trend = "about as concentrated as before" if abs(change) < NOTICEABLE else trend
        note = f"What users were shown is {trend}: a Gini of {text(first)} on {start}, {text(last)} on {end}."
        if start == end:
            note = f"What users were shown has a Gini of {text(last)}; a trend needs more nights."
        shown: list[Point] = [(day.toordinal(), value, None) for day, value in served.items()]
        series = [*self._series(lambda _, model: model.value(gini)), (Cell("as shown to users"), shown)]
        note += f" 0 is even. The models' lines are their {gini}."
        return plot("Is exposure concentrating?", note, "night", series, ("day", "number"))

    def _verdicts(self, night: "PastNight") -> list[Cell]:
        detail = f"stopped: {night.stopped}" if night.stopped else f"{night.users:,} users"
        models = map(night.models.get, self.keys)
        cells = [Cell(m.verdict, "overridden" * bool(m.override), badge=True) if m else Cell("") for m in models]
        return [Cell(night.date, detail + ", backfill" * night.backfill), *cells]

    def _series(self, read: Callable[["PastNight", "PastModel"], float | None]) -> list[tuple[Cell, list[Point]]]:
        days = [(day.toordinal(), night) for day, night in self.past.items()]
        return [
            (key, [(day, read(n, n.models[name]), None) for day, n in days if name in n.models])
            for name, key in self.keys.items()
        ]
