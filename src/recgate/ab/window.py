"""Which rows of the outcomes count: those of the test, or after a rollout, those of its holdout."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from recgate.ab.values import HOLDOUT, Move, Scope, Stage
from recgate.database import Connection, literal, one_row, query
from recgate.errors import DataError

MOST_ARMS = 50
STRAY = 0.01
"""So small a share of the rows neither starts nor ends anything."""
MISSED = 20
"""An arm that has no rows where this many are due was not logged."""
_DAY = timedelta(days=1)

Arms = Counter[str | None]
"""Rows by arm, in lower case."""


@dataclass(frozen=True)
class Window:
    stage: Stage
    condition: str
    """SQL that is true of the rows that count."""
    span: tuple[date, date] | None
    unfinished: bool
    """The last day has far fewer rows than any other."""
    empty_days: int
    uneven_days: int


def until(day: date, moment: str = "_moment") -> str:
    """SQL that is true through the end of `day`."""
    return f"{moment} < timestamptz '{day + _DAY}'"


def choose(con: Connection, scope: Scope, since: date | None) -> Window:
    """From the relation `dated_outcomes`. A day on which an arm was not logged counts for no arm."""
    days, move = _days(con, since), scope.move
    stage: Stage = "test"
    end, planned = move.read_until if move else None, {arm.lower() for arm in scope.trial.weights}
    if move and move.kind == "rollout" and scope.trial.holdout and (start := _holdout(move, days)):
        stage, end, planned = "holdout", None, {move.arm.lower(), HOLDOUT}
        since = max(start, since or start) if start > date.min else since
    dated = {day: arms for day, arms in days.items() if day and (since or day) <= day <= (end or day)}
    uneven = _uneven(dated, planned)
    sizes = {day: arms.total() for day, arms in dated.items() if day not in uneven}
    full = [day for day, rows in sizes.items() if rows >= STRAY * max(sizes.values())]
    span = (full[0], full[-1]) if full else None
    within = [until(end)] if end else []
    within += [f"not {until(since - _DAY)}"] if since else []
    within += [f"({until(day - _DAY)} or not {until(day)})" for day in uneven]
    condition = f"coalesce({' and '.join(within) or 'true'}, true)"
    if stage == "holdout":
        condition += f" and coalesce(lower(arm) in ({', '.join(map(literal, sorted(planned)))}), true)"
    unfinished = len(full) > 1 and 2 * sizes[full[-1]] < min(sizes[day] for day in full[:-1])
    empty = (span[1] - span[0]).days + 1 - sum(span[0] <= day <= span[1] for day in dated) if span else 0
    return Window(stage, condition, span, unfinished, empty, len(uneven))


def _days(con: Connection, since: date | None) -> Mapping[date | None, Arms]:
    con.execute(query("ab/days"))
    if (arms := one_row(con, "select count(distinct arm) as n from days")["n"]) > MOST_ARMS:
        raise DataError(f"The data has {arms:,} arms; the limit is {MOST_ARMS}. Check the arm column.")
    for file, other, day in con.execute(query("ab/repeats"), {"since": since}).fetchall():
        raise DataError(
            f"{file} and {other} hold the same rows{f' for {day}' if day else ''}, which would count twice. "
            "Remove one, or if each export has everything so far, point ab.data at the latest."
        )
    days: dict[date | None, Arms] = defaultdict(Counter)
    for day, arm, rows in con.execute("select day, arm, sum(rows) from days group by all order by all").fetchall():
        days[day][arm] = rows
    return days


def _holdout(move: Move, days: Mapping[date | None, Arms]) -> date | None:
    """The first day on which only the winner and the holdout were served, if that has come."""

    def retired(arms: Arms) -> bool:
        return sum(n for arm, n in arms.items() if arm not in (None, move.arm.lower(), HOLDOUT)) > STRAY * arms.total()

    labelled = any(arm for arms in days.values() for arm in arms)
    if not (dated := [day for day in days if day]):
        return date.min if labelled and not any(map(retired, days.values())) else None
    ends = [move.read_until, *(day for day in dated if retired(days[day]))]
    # Rows from before the day of the rollout can show by their arms alone that they follow the test.
    ends += [move.day] * (dated[-1] > move.day or not labelled)
    ended = max(filter(None, ends), default=None)
    return date.min if ended is None else ended + _DAY if dated[-1] > ended else None


def _uneven(days: Mapping[date, Arms], planned: Collection[str]) -> list[date]:
    whole: Arms = sum(days.values(), Counter())
    shares = {arm: whole[arm] / (whole.total() or 1) for arm in planned or whole.keys() - {None, HOLDOUT}}
    return [
        day
        for day, arms in days.items()
        if any(not arms[arm] and share * (arms.total() - arms[None]) >= MISSED for arm, share in shares.items())
    ]
