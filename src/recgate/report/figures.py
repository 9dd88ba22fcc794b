"""Tables and two kinds of chart, as values that `templates/figures.html` draws. Positions are percentages."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, Self

from recgate.inference import Interval
from recgate.output.terminal import percent

Unit = Literal["number", "share", "lift", "whole", "day"]
MOST_ROWS = 12
"""Of groups or providers in a table; the JSON output has them all."""


def known(value: float | None) -> bool:
    """Whether a value has a place on an axis."""
    return value is not None and abs(value) < 1e100


def text(value: float | None, unit: Unit = "number") -> str:
    if value is None or math.isnan(value):
        return "n/a"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if unit == "number":
        return f"{value:,.4f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.2e}"
    return {"share": f"{value:.1%}", "lift": percent(value), "whole": f"{value:,.0f}"}[unit]


@dataclass(frozen=True)
class Cell:
    """`place` is a model's, and picks its colour and marker; with a `bar`, from 0 to 1, it colours that."""

    text: str
    detail: str = ""
    place: int | None = None
    bar: float | None = None
    badge: bool = False

    @classmethod
    def of(cls, value: float | None, interval: Interval | None = None, unit: Unit = "number") -> Self:
        if interval is None or not known(value):
            return cls(text(value, unit))
        bounded = all(map(known, interval))
        return cls(text(value, unit), " to ".join(text(end, unit) for end in interval) if bounded else "no interval")

    @property
    def colour(self) -> str:
        """The champion alone is grey. Six colours and five markers make thirty pairs."""
        return "plain" if self.place is None else f"c{self.place and (self.place - 1) % 6 + 1}"

    @property
    def marker(self) -> str:
        return f"m{(self.place or 0) % 5}"


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    footer: Sequence[Sequence[Cell]] = ()


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    unit: Unit

    @classmethod
    def over(cls, values: Iterable[float | None], unit: Unit) -> Self:
        found = [value for value in values if value is not None and known(value)] or [0]
        low, high = min(found), max(found)
        least = 0.1 if unit in ("whole", "day") else 0.01 * abs(high) if abs(high) > 1e-100 else 1e-3
        margin = max(0.05 * (high - low), least)
        return cls(low - margin, high + margin, unit)

    def at(self, value: float) -> float:
        """A value beyond an end, such as an infinite bound, lies on that end."""
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        least = max((self.high - self.low) / (4 if self.unit == "day" else 6), self.unit in ("whole", "day"))
        step = next(s for m in (1, 2, 5, 10) if (s := m * 10.0 ** math.floor(math.log10(least))) >= least)
        values = (n * step for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1))
        return [(self.at(value), self._label(value)) for value in values]

    def _label(self, value: float) -> str:
        if self.unit == "day":
            style = "%b %Y" if self.high - self.low > 300 else "%d %b"
            return date.fromordinal(round(value)).strftime(style).lstrip("0")
        if self.unit in ("share", "lift"):
            return f"{'+' * (self.unit == 'lift' and value > 0)}{100 * value:g}%"
        return f"{value:,g}"


Point = tuple[float, float | None, Interval | None]
"""x, y and the interval of y."""


@dataclass(frozen=True)
class Line:
    key: Cell
    path: str
    whiskers: str
    marks: list[tuple[float, float]]


@dataclass(frozen=True)
class Plot:
    title: str
    note: str
    x_title: str
    x: Axis
    y: Axis
    lines: list[Line]
    upright: float | None


def plot(
    title: str,
    note: str,
    x_title: str,
    series: Iterable[tuple[Cell, Iterable[Point]]],
    units: tuple[Unit, Unit],
    upright: float | None = None,
) -> Plot | None:
    """Lines, or single points, with a guide at x = `upright`. None if nothing is known."""
    kept = [
        (key, [(x, y, ends) for x, y, ends in points if known(x) and y is not None and known(y)])
        for key, points in series
    ]
    if not (every := [point for _, points in kept for point in points]):
        return None
    across = Axis.over([upright, *(x for x, _, _ in every)], units[0])
    up = Axis.over([0, *(value for _, y, ends in every for value in (y, *(ends or ())))], units[1])

    def down(y: float) -> float:
        return round(100 - up.at(y), 1)

    lines: list[Line] = []
    for key, points in (pair for pair in kept if pair[1]):
        places = [(across.at(x), down(y)) for x, y, _ in points]
        spans = [(across.at(x), *map(down, ends)) for x, _, ends in points if ends and ends[0] <= ends[1]]
        # Intervals on the same day stand side by side, so that none hides another.
        shift = (len(lines) - (len(kept) - 1) / 2) * 0.5 * (units[0] == "day")
        whiskers = "".join(f"M{x + shift:.1f} {low}V{high}" for x, low, high in spans)
        marks = places if len(places) <= 15 else places[:: -(len(places) // 5)]
        lines.append(Line(key, "M" + " ".join(f"{x},{y}" for x, y in places), whiskers, marks))
    return Plot(title, note, x_title, across, up, lines, None if upright is None else across.at(upright))


@dataclass(frozen=True)
class Forest:
    """A row for each estimate: its label, its figures, and the positions of its value and its two ends."""

    title: str
    note: str
    axis: Axis
    rows: list[tuple[Cell, Cell, tuple[float, ...]]]
    guides: list[tuple[float, str]]


def forest(
    title: str,
    note: str,
    rows: Sequence[tuple[Cell, float | None, Interval | None]],
    unit: Unit,
    bar: float | None = None,
) -> Forest | None:
    """Estimates with their intervals against 0 and, if given, the `bar` that they must clear."""
    axis = Axis.over([0, bar, *(n for _, value, ends in rows for n in (value, *(ends or ())))], unit)
    drawn = []
    for key, value, ends in rows:
        low, high = ends if ends and ends[0] <= ends[1] else (-math.inf, math.inf)
        places = tuple(map(axis.at, (value, low, high))) if value is not None and known(value) else ()
        drawn.append((key, Cell.of(value, (low, high), unit), places))
    guides = [*((at, "grid") for at, _ in axis.ticks), (axis.at(0), "zero")]
    guides += [(axis.at(bar), "limit")] if bar and known(bar) else []
    return Forest(title, note, axis, drawn, guides) if rows else None
