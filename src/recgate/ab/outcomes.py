"""Each arm's moments, from rows of outcomes or from a summary of them."""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from itertools import product

import numpy as np

from recgate.ab.decision import SRM_ALPHA
from recgate.ab.moments import NOBODY, Contrast, Moments
from recgate.ab.participants import column, gather, moment, slices, times
from recgate.ab.timeline import earlier
from recgate.ab.values import HOLDOUT, Group, Groups, Move, Outcomes, Profile, Trial
from recgate.config import Config
from recgate.config.ab import AB, Metric
from recgate.database import Connection, connect, one_row, query, within_means
from recgate.errors import ConfigError, DataError, suggest
from recgate.reading import Column, Table, read

MOST_ARMS, MOST_GROUPS = 50, 1000
_Terms = tuple[str, str, str]
"""A metric's numerator, denominator and covariate, as SQL over the participants."""


def collect(config: Config, ab: AB, trial: Trial, move: Move | None = None, assigned: Table | None = None) -> Outcomes:
    """Aggregate `ab.data` or read `ab.summary`. Users of `assigned` who have no rows count as zeros."""
    if not ab.metrics or not (table := ab.data or ab.summary):
        raise ConfigError("An analysis needs ab.metrics, and ab.data or ab.summary. Add them.")
    with within_means(), connect(timezone=config.timezone, memory=config.memory) as con:
        if ab.summary:
            return _summarized(con, ab, table, trial)
        return _aggregated(con, config, ab, table, trial, move, assigned)


def _aggregated(
    con: Connection, config: Config, ab: AB, data: Table, trial: Trial, move: Move | None, assigned: Table | None
) -> Outcomes:
    found = gather(con, config, ab, data, trial, move, assigned)
    planned = [move.arm, HOLDOUT] if move and found.stage == "holdout" else [*trial.weights, trial.control]
    names = dict(
        con.execute("select arm, min(spelling) from participants where arm is not null group by arm").fetchall()
    )
    if len(names) > MOST_ARMS:
        raise DataError(f"The data has {len(names):,} arms; the limit is {MOST_ARMS}. Check the arm column.")
    names |= {name.lower(): name for name in planned}
    left_out = "" if HOLDOUT in map(str.lower, planned) else HOLDOUT
    profile = Profile(**one_row(con, query("ab/profile"), left_out=left_out))
    con.execute("delete from participants where arm is null or in_two_arms or arm = ?", [left_out])

    def groups(metrics: Mapping[str, _Terms]) -> Groups:
        return _groups(con, names, metrics, "''").get("", {})

    before: dict[str | None, str] = {}
    covariates, unbalanced = {metric.covariate for metric in ab.metrics.values() if metric.covariate}, 0
    # Where a covariate rides on the outcomes, only the active have one, and the arms decide who is active.
    for name in covariates - set(found.on_rows if profile.inactive else ()):
        summed = name in found.on_rows and not _repeats(con, name)
        term = column("sum" if summed else "min", name)
        differs = _differs(groups({name: (term, "1", "0")}), name)
        unbalanced += differs
        if not (summed and differs):  # such a sum has followed the number of rows, which the arms caused
            before[name] = term

    def terms(metric: Metric) -> _Terms:
        sums = [column("sum", name) for name in metric.columns]
        return sums[0], sums[1] if metric.ratio else "1", before.get(metric.covariate, "0")

    metrics = {name: terms(metric) for name, metric in ab.metrics.items()}
    outcomes = Outcomes(groups(metrics), profile, found.span, stage=found.stage)
    (grows,) = one_row(con, "select bool_or(max_time - min_time >= interval 23 hours) from participants").values()
    return replace(
        outcomes,
        profile=replace(
            profile,
            empty_days=outcomes.days() - found.days_with_rows,
            unused_covariates=len(covariates) - len(before),
            unbalanced_covariates=unbalanced,
        ),
        settled=outcomes.days() > 1 and not assigned and not grows,
        slices={
            (name, value): arms
            for name in slices(config, ab)
            for value, arms in _groups(con, names, metrics, _slice(con, name)).items()
        },
        earlier=earlier(con, ab, outcomes, names, metrics[ab.goal][2]),
    )


def _groups(con: Connection, names: Mapping[str, str], metrics: Mapping[str, _Terms], by: str) -> dict[str, Groups]:
    """The arms within each value of `by`. A missing number counts as 0."""
    aggregates = []
    for terms in metrics.values():
        filled = [f"coalesce({term}, 0)::double" for term in terms]
        aggregates += [f"avg({term})" for term in filled]
        aggregates += [f"covar_samp({min(pair)}, {max(pair)})" for pair in product(filled, filled)]
    sql = f"select {by} as value, arm, count(*), {', '.join(aggregates)} from participants"
    found: dict[str, Groups] = {}
    for value, arm, users, *numbers in con.execute(f"{sql} group by all order by value, arm").fetchall():
        blocks = np.array(numbers, float).reshape(-1, 4, 3)
        moments = {name: Moments(users, b[0], b[1:]) for name, b in zip(metrics, blocks, strict=True)}
        found.setdefault(value, {})[names[arm]] = Group(users, moments)
    return found


def _repeats(con: Connection, covariate: str) -> bool:
    """Whether users' rows repeat the covariate, where they might each hold a part of it."""
    low, high, total = (column(way, covariate) for way in ("min", "max", "sum"))
    sql = f"select avg(({low} = {high})::int) as share from participants where {total} <> {high}"
    share = one_row(con, sql)["share"]
    if share is None:  # no user has two parts: it is on one row, and the others are 0 or empty
        return not one_row(con, f"select bool_or({low} <> {high}) as padded from participants")["padded"]
    return bool(share > 0.9)


def _differs(groups: Groups, name: str) -> bool:
    arms = [group.metrics[name] for group in groups.values()]
    return any(Contrast.of(arm, arms[0]).difference.p < SRM_ALPHA / len(arms) for arm in arms[1:])


def _slice(con: Connection, name: str) -> str:
    by = f"coalesce({column('min', name)}::varchar, '(missing)')"
    if (count := one_row(con, f"select count(distinct {by}) as n from participants")["n"]) > MOST_GROUPS:
        raise DataError(f"The slice {name!r} has {count:,} values; the limit is {MOST_GROUPS}. Group them.")
    return by


def _summarized(con: Connection, ab: AB, table: Table, trial: Trial) -> Outcomes:
    """A dated summary is cumulative, and its last day is judged."""
    columns = [Column("arm", "text"), Column("metric", "text", required=len(ab.metrics) > 1), *times(table)]
    columns += [Column("users", "number"), Column("mean", "number"), Column("variance", "number", True, True)]
    day = moment(read(con, "summary", table, columns))
    rows = con.execute(f"select {day}::date, arm, metric, users, mean, variance from summary order by all").fetchall()
    metrics = {str(metric.mean).lower(): name for name, metric in ab.metrics.items()}
    metrics |= {name.lower(): name for name in ab.metrics}
    names = {name.lower(): name for name in (*trial.weights, trial.control)}
    by_day: dict[date | None, dict[str, dict[str, Moments]]] = {}
    for day, arm, metric, users, mean, variance in rows:
        name = metrics.get((metric or ab.goal).lower())
        early = day and ab.since and day < ab.since
        if not name or early or (arm.lower() == HOLDOUT and HOLDOUT not in names):
            continue
        own = by_day.setdefault(day, {}).setdefault(names.setdefault(arm.lower(), arm), {})
        if name in own or users < 0 or users % 1 or (variance or 0) < 0:
            advice = "Give one row a day at most, with a whole number of users and no negative variance."
            raise DataError(f"The summary of {name} in arm {arm!r} is repeated or impossible. {advice}")
        own[name] = Moments.of_mean(int(users), mean, math.nan if variance is None else variance)
    snapshots = {
        day: {
            arm: Group(own.get(ab.goal, NOBODY).users, {name: own.get(name, NOBODY) for name in ab.metrics})
            for arm, own in arms.items()
        }
        for day, arms in by_day.items()
    }
    arms = snapshots[list(snapshots)[-1]] if snapshots else {}
    for name in ab.metrics if rows else ():
        if all(group.metrics[name] is NOBODY for group in arms.values()):
            raise DataError(f"The summary lacks {name!r}. {suggest(name, {row[2] or '' for row in rows})}")
    unknown = sum(math.isinf(moments.variance()) for group in arms.values() for moments in group.metrics.values())
    days = [day for day in snapshots if day]
    return Outcomes(
        arms,
        Profile(len(rows), missing_variances=unknown),
        (min(ab.since or days[0], days[0]), days[-1]) if days else None,
        earlier={day: snapshots[day] for day in days[:-1]},
    )
