"""Each arm's moments, from rows of outcomes."""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from itertools import product

import numpy as np

from recgate.ab.decision import SRM_ALPHA
from recgate.ab.moments import Contrast, Moments
from recgate.ab.participants import column, gather, moment, slices, times
from recgate.ab.summary import summarized
from recgate.ab.timeline import earlier
from recgate.ab.values import HOLDOUT, Group, Groups, Outcomes, Profile, Scope
from recgate.ab.window import MISSED
from recgate.config import Config
from recgate.config.ab import AB, Metric
from recgate.database import Connection, connect, one_row, query, within_means
from recgate.errors import ConfigError, DataError
from recgate.reading import Table, read

MOST_GROUPS = 1000
_Terms = tuple[str, str, str]
"""A metric's numerator, denominator and covariate, as SQL over the participants."""


def collect(config: Config, ab: AB, scope: Scope) -> Outcomes:
    """Aggregate `ab.data` or read `ab.summary`."""
    if not (ab.metrics and ab.source):
        raise ConfigError("An analysis needs ab.metrics, and ab.data or ab.summary. Add them.")
    with within_means(), connect(timezone=config.timezone, memory=config.memory) as con:
        return summarized(con, ab, scope) if ab.summary else _aggregated(con, config, ab, scope)


def last_day(config: Config, table: Table) -> date | None:
    """Of a table's rows, if they are dated."""
    with within_means(), connect(timezone=config.timezone, memory=config.memory) as con:
        present = read(con, "rows", table.mapping_only({"date", "timestamp"}), times(table))
        day: date | None = one_row(con, f"select max({moment(present)})::date as day from rows")["day"]
        return day


def _aggregated(con: Connection, config: Config, ab: AB, scope: Scope) -> Outcomes:
    window, on_rows = gather(con, config, ab, scope)
    trial, move = scope.trial, scope.move
    planned = [move.arm, HOLDOUT] if move and window.stage == "holdout" else [*trial.weights, trial.control]
    spellings = "select arm, min(spelling) from participants where arm is not null group by arm"
    names = dict(con.execute(spellings).fetchall()) | {name.lower(): name for name in planned}
    left_out = "" if HOLDOUT in map(str.lower, planned) else HOLDOUT
    profile = Profile(**one_row(con, query("ab/profile"), left_out=left_out))
    if profile.rows and not one_row(con, "select count(arm) as n from participants")["n"]:
        raise DataError("The arm column of ab.data is empty. Fill it in, or set ab.assignments.")
    con.execute("delete from participants where arm is null or in_two_arms or arm = ?", [left_out])
    before, unbalanced = _covariates(con, ab, names, on_rows, bool(profile.inactive))

    def terms(metric: Metric) -> _Terms:
        sums = [column("sum", name) for name in metric.columns]
        return sums[0], sums[1] if metric.ratio else "1", before.get(metric.covariate, "0")

    metrics = {name: terms(metric) for name, metric in ab.metrics.items()}
    arms = _groups(con, names, metrics, "''").get("", {})
    silent, blank = _unlogged(con, ab, names, profile)
    for arm, name in blank:
        own = arms[arm].metrics
        own |= {m: replace(own[m], covariances=np.full((3, 3), math.nan)) for m in own if name in ab.metrics[m].columns}
    profile = replace(
        profile,
        empty_days=window.empty_days,
        uneven_days=window.uneven_days,
        empty_columns=tuple(f"{name} in {arm}" for arm, name in blank),
        unused_covariates=len(ab.covariates) - len(before) - unbalanced,
        unbalanced_covariates=unbalanced,
    )
    outcomes = Outcomes(arms, profile, window.span, stage=window.stage, unfinished=window.unfinished, silent=silent)
    deciding = {name for metric in (ab.goal, *(g.metric for g in ab.guardrails)) for name in ab.metrics[metric].columns}
    filled = {name for name in deciding if any((arm, name) not in blank for arm in arms if arm not in silent)}
    (grows,) = one_row(con, "select bool_or(max_time - min_time >= interval 23 hours) from participants").values()
    return replace(
        outcomes,
        unlogged=tuple(f"{name} in {arm}" for arm, name in blank if name in filled),
        halted=tuple(names[arm] for arm in window.halted if arm in names),
        settled=outcomes.days() > 1 and not scope.assigned and not grows,
        slices={
            (name, value): arms
            for name in slices(config, ab)
            for value, arms in _groups(con, names, metrics, _slice(con, name)).items()
        },
        earlier={} if scope.planning else earlier(con, ab, outcomes, names, metrics[ab.goal][2]),
    )


def _covariates(
    con: Connection, ab: AB, names: Mapping[str, str], on_rows: list[str], inactive: bool
) -> tuple[dict[str | None, str], int]:
    """SQL for each covariate that the arms cannot have caused, and how many others differ between the arms."""
    usable: dict[str | None, str] = {}
    # Where a covariate rides on the outcomes, only the active have one, and the arms decide who is active.
    known = [name for name in ab.covariates if not (inactive and name in on_rows)]
    for name in known:
        term = column("sum" if name in on_rows and not _repeats(con, name) else "min", name)
        arms = [g.metrics[name] for g in _groups(con, names, {name: (term, "1", "0")}, "''").get("", {}).values()]
        if not any(Contrast.of(arm, arms[0]).difference.p < SRM_ALPHA / len(arms) for arm in arms[1:]):
            usable[name] = term
    return usable, len(known) - len(usable)


def _unlogged(
    con: Connection, ab: AB, names: Mapping[str, str], profile: Profile
) -> tuple[tuple[str, ...], list[tuple[str, str]]]:
    """The arms without any row where many are due; and each arm and column that has rows but no value,
    where many are due or no arm has any.
    """
    counts = "".join(f", count({column('sum', name)})" for name in ab.columns)
    found = con.execute(f"select arm, count(*), count(sum_rows){counts} from participants group by arm order by arm")
    rows = found.fetchall()
    activity = (sum(row[2] for row in rows) or profile.no_arm) / max(sum(row[1] for row in rows), 1)
    silent = tuple(names[arm] for arm, users, active, *_ in rows if not active and users * activity >= MISSED)
    rates = np.sum([row[3:] for row in rows], axis=0) / max(sum(row[2] for row in rows), 1) if rows else ()
    return silent, [
        (names[arm], name)
        for arm, _, active, *filled in rows
        for name, count, rate in zip(ab.columns, filled, rates, strict=True)
        if active and not count and not 0 < active * rate < MISSED
    ]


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


def _slice(con: Connection, name: str) -> str:
    by = f"coalesce({column('min', name)}::varchar, '(missing)')"
    if (count := one_row(con, f"select count(distinct {by}) as n from participants")["n"]) > MOST_GROUPS:
        raise DataError(f"The slice {name!r} has {count:,} values; the limit is {MOST_GROUPS}. Group them.")
    return by
