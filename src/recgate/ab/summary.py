"""Each arm's moments, from a table of counts, means and variances."""

import math
from datetime import date
from itertools import pairwise

from recgate.ab.moments import NOBODY, Moments
from recgate.ab.participants import moment, times
from recgate.ab.values import HOLDOUT, Group, Groups, Outcomes, Profile, Scope
from recgate.config.ab import AB
from recgate.database import Connection
from recgate.errors import DataError, suggest
from recgate.reading import Column, read


def summarized(con: Connection, ab: AB, scope: Scope) -> Outcomes:
    """A dated summary is cumulative, and its last day is judged."""
    snapshots, rows = _snapshots(con, ab, scope)
    move = scope.move if scope.move and scope.move.kind == "rollout" and scope.trial.holdout else None
    after = {day: arms for day, arms in snapshots.items() if move and arms.keys() == {move.arm, HOLDOUT}}
    if not after and HOLDOUT not in map(str.lower, (*scope.trial.weights, scope.trial.control)):
        snapshots = {day: {a: g for a, g in arms.items() if a != HOLDOUT} for day, arms in snapshots.items()}
    snapshots = after or snapshots
    for (_, before), (day, arms) in pairwise(snapshots.items()):
        for arm in (arm for arm in arms.keys() & before.keys() if 0 < arms[arm].users < 0.99 * before[arm].users):
            problem = f"In the summary, {arm!r} has fewer users on {day} than before."
            raise DataError(f"{problem} Give each day the totals so far, or leave out an earlier test with ab.since.")
    arms = snapshots[list(snapshots)[-1]] if snapshots else {}
    unknown = sum(math.isinf(moments.variance()) for group in arms.values() for moments in group.metrics.values())
    days = [day for day in snapshots if day]
    since = None if after or scope.start else ab.since  # the totals of the first day may reach back to it
    return Outcomes(
        arms,
        Profile(rows if arms else 0, missing_variances=unknown),
        (since or days[0], days[-1]) if days else None,
        stage="holdout" if after else "test",
        earlier={day: snapshots[day] for day in days[:-1]},
    )


def _snapshots(con: Connection, ab: AB, scope: Scope) -> tuple[dict[date | None, Groups], int]:
    assert ab.summary
    columns = [Column("arm", "text"), Column("metric", "text", required=len(ab.metrics) > 1), *times(ab.summary)]
    columns += [Column("users", "number"), Column("mean", "number"), Column("variance", "number", True, True)]
    day = moment(read(con, "summary", ab.summary, columns))
    rows = con.execute(f"select {day}::date, arm, metric, users, mean, variance from summary order by all").fetchall()
    rows = [row for row in rows if not (row[0] and row[0] < max(ab.since or date.min, scope.start or date.min))]
    metrics = {str(metric.mean).lower(): name for name, metric in ab.metrics.items()}
    metrics |= {name.lower(): name for name in ab.metrics}
    planned = (HOLDOUT, *scope.trial.weights, scope.trial.control, *([scope.move.arm] if scope.move else []))
    names = {name.lower(): name for name in planned}
    by_day: dict[date | None, dict[str, dict[str, Moments]]] = {}
    for day, arm, metric, users, mean, variance in rows:
        if not (name := metrics.get((metric or ab.goal).lower())):
            continue
        own = by_day.setdefault(day, {}).setdefault(names.setdefault(arm.lower(), arm), {})
        if name in own or users < 0 or users % 1 or (variance or 0) < 0:
            advice = "Give one row a day at most, with a whole number of users and no negative variance."
            raise DataError(f"The summary of {name} in arm {arm!r} is repeated or impossible. {advice}")
        own[name] = Moments.of_mean(int(users), mean, math.nan if variance is None else variance)
    for name in ab.metrics if rows else ():
        if not any(name in own for arms in list(by_day.values())[-1:] for own in arms.values()):
            raise DataError(f"The summary lacks {name!r}. {suggest(name, {row[2] or '' for row in rows})}")

    def group(own: dict[str, Moments]) -> Group:
        return Group(own.get(ab.goal, NOBODY).users, {name: own.get(name, NOBODY) for name in ab.metrics})

    return {day: {arm: group(own) for arm, own in arms.items()} for day, arms in by_day.items()}, len(rows)
