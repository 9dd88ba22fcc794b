"""The primary metric as it stood on earlier days, for the intervals over time."""

from collections.abc import Mapping
from datetime import date, timedelta

import numpy as np

from recgate.ab.moments import Moments
from recgate.ab.values import Group, Groups, Outcomes
from recgate.ab.window import until
from recgate.config.ab import AB
from recgate.database import Connection, identifier

POINTS = 7
"""Evenly spaced, and the last is the analysis itself."""


def earlier(
    con: Connection, ab: AB, outcomes: Outcomes, names: Mapping[str, str], covariate: str
) -> dict[date, Groups]:
    """Sum each user's rows by period in NumPy, which is cheaper than as many SQL aggregates."""
    lengths = sorted({outcomes.days() * k // POINTS for k in range(POINTS)} - {0})
    if not (outcomes.span and outcomes.arms and lengths and ab.sequential):
        return {}
    days = [outcomes.span[0] + timedelta(length - 1) for length in lengths]

    def period(moment: str) -> str:
        whens = " ".join(f"when {until(day, moment)} then {step}" for step, day in enumerate(days))
        return f"case {whens} else {len(days)} end"

    con.execute(
        f"""create temp table numbered as select row_number() over () - 1 as number, own_id,
        list_position($arms, arm) - 1 as place, {period("entered")} as entered, coalesce({covariate}, 0) as x
        from participants""",
        {"arms": list(names)},
    )
    users = con.execute("select place, entered, x from numbered order by number").fetchnumpy()
    columns = [f"coalesce(outcomes.{identifier(name)}, 0)::double" for name in ab.metrics[ab.goal].columns]
    count = len(users["x"])
    totals = np.zeros((len(columns), (len(days) + 1) * count))
    rows = con.sql(
        f"""select ({period("_moment")})::bigint * {count} + numbered.number, {", ".join(columns)}
        from outcomes join numbered on user_id = numbered.own_id"""
    )
    for batch in rows.to_arrow_reader(1 << 17):
        cells, *values = map(np.from_dlpack, batch.columns)
        for total, value in zip(totals, values, strict=True):
            np.add.at(total, cells.view(np.int64), value)

    found: dict[date, Groups] = {day: {} for day in days}
    so_far = np.stack([np.zeros(count), np.full(count, float(len(columns) == 1)), users["x"]])
    for step, day in enumerate(days):
        so_far[: len(columns)] += totals[:, step * count : (step + 1) * count]
        for place, arm in enumerate(names.values()):
            own = so_far.compress((users["place"] == place) & (users["entered"] <= step), axis=1)
            if (size := own.shape[1]) > 1:
                found[day][arm] = Group(size, {ab.goal: Moments(size, own.mean(1), np.cov(own))})
    return found
