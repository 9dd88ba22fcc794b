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
"""So small a share of the rows starts no test, and shows no arm to be still served."""
MISSED = 20
"""An arm that has nothing from any user, where this many are due, was not logged."""
LATE_DAYS = 2
"""An arm's latest rows may be this late. If they stay away longer, it was switched off."""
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
    """The last day is today or yesterday, and has far fewer rows than any other."""
    empty_days: int
    uneven_days: int
    halted: tuple[str, ...]


def until(day: date, moment: str = "_moment") -> str:
    """SQL that is true through the end of `day`."""
    return f"{moment} < timestamptz '{day + _DAY}'"


def choose(con: Connection, scope: Scope, since: date | None) -> Window:
    """From the relation `dated_outcomes`. A day on which an arm was not logged counts for no arm."""
    days, move, today = _days(con, since), scope.move, one_row(con, "select current_date as day")["day"]
    stage: Stage = "test"
    end, planned = move.read_until if move else None, {arm.lower() for arm in scope.trial.weights}
    if move and move.kind == "rollout" and scope.trial.holdout and (start := _holdout(move, days)):
        stage, end, planned = "holdout", None, {move.arm.lower(), HOLDOUT}
        since = max(start, since or start) if start > date.min else since
    dated = {day: arms for day, arms in days.items() if day and (since or day) <= day <= (end or day)}
    gaps = _gaps(con, dated, planned)
    halted = _halted(gaps, dated, scope.trial.control)
    uneven = sorted({day for arm, missed in gaps.items() if arm not in halted for day in missed})
    sizes = {day: arms.total() for day, arms in dated.items() if day not in uneven}
    full = [day for day, rows in sizes.items() if rows >= STRAY * max(sizes.values())]
    span = (full[0], max(day for day in sizes if day <= max(today, full[-1]))) if full else None
    within = [until(end)] if end else []
    within += [f"not {until(since - _DAY)}"] if since else []
    within += [f"({until(day - _DAY)} or not {until(day)})" for day in uneven]
    condition = f"coalesce({' and '.join(within) or 'true'}, true)"
    if stage == "holdout":
        condition += f" and coalesce(lower(arm) in ({', '.join(map(literal, sorted(planned)))}), true)"
    *others, last = [rows for day, rows in sizes.items() if span and span[0] <= day <= span[1]] or [0]
    unfinished = bool(span and span[1] >= today - _DAY and 2 * last < min(others, default=0))
    empty = (span[1] - span[0]).days + 1 - sum(span[0] <= day <= span[1] for day in dated) if span else 0
    return Window(stage, condition, span, unfinished, empty, len(uneven), halted)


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


def _gaps(con: Connection, days: Mapping[date, Arms], planned: Collection[str]) -> dict[str, list[date]]:
    """For each arm, the days on which it has no rows although the others' users say that it should."""
    whole: Arms = sum(days.values(), Counter())
    shares = {arm: whole[arm] / (whole.total() or 1) for arm in planned or filter(None, whole.keys() - {HOLDOUT})}

    def lacking(arm: str, sizes: Mapping[date, int]) -> list[date]:
        return [day for day in days if not days[day][arm] and shares[arm] * sizes[day] >= MISSED]

    # One user's rows come together, so rows only say whether the users are worth counting.
    sizes = {day: arms.total() - arms[None] for day, arms in days.items()}
    if any(lacking(arm, sizes) for arm in shares):
        users = "select _moment::date, count(distinct user_id) from dated_outcomes where arm is not null group by 1"
        sizes |= con.execute(users).fetchall()
    return {arm: lacking(arm, sizes) for arm in shares}


def _halted(gaps: Mapping[str, list[date]], days: Mapping[date, Arms], control: str) -> tuple[str, ...]:
    """The arms that were switched off while the control and another went on."""
    found = [
        arm
        for arm, missed in gaps.items()
        if arm not in (control.lower(), "control")
        and len(missed) > LATE_DAYS
        and not any(arms[arm] for day, arms in days.items() if day >= missed[-1 - LATE_DAYS])
    ]
    return tuple(sorted(found)) if len(gaps) - len(found) > 1 else ()
