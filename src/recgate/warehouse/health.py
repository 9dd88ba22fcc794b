"""The checks of the whole log, made from its summaries."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from recgate.checks.findings import Finding
from recgate.checks.validation import judge, own_column
from recgate.config import Config
from recgate.config.checks import Check
from recgate.database import Connection, arrays, one_row, query
from recgate.warehouse.batch import COLUMNS, EXAMPLES, bad_sql, expression, require_condition

HASHES_AT_ONCE = 25_000_000
FEW_TWINS = 1_000_000  # up to here, finding their rows is quicker than sorting all rows again


def count_twins(con: Connection, span: str) -> tuple[int, int]:
    """Among the events where `span` holds: the exact repeats, and the other ties of user and instant."""
    parts = -(-one_row(con, f"select count(*) as n from events where {span}")["n"] // HASHES_AT_ONCE)
    row = "hash(user_key, item_key, timestamp, event, value)"
    moment = f"case when timestamp is null then {row} else hash(user_key, timestamp) end"
    repeated = tied = 0
    for part in range(parts):
        rows = f"from events where {span}" + f" and user_key % {parts} = {part}" * (parts > 1)
        twins = _duplicates(con, f"select {moment} as h {rows}")
        tied += len(twins)
        if len(twins) > FEW_TWINS:
            repeated += len(_duplicates(con, f"select {row} as h {rows}"))
        elif len(twins):
            con.register("twins", {"h": twins})
            repeated += len(_duplicates(con, f"select {row} as h {rows} and {moment} in (from twins)"))
            con.unregister("twins")
    return repeated, tied - repeated


def _duplicates(con: Connection, sql: str) -> NDArray[np.uint64]:
    # Sorting hashes takes a fraction of the time and memory of grouping as many distinct rows.
    hashes = arrays(con, sql)["h"]
    hashes.sort()
    return np.compress(hashes[1:] == hashes[:-1], hashes[1:])


def judge_log(
    con: Connection, config: Config, totals: Mapping[str, Any], as_of: datetime, scheduled: bool
) -> list[Finding]:
    """Judge the row of `warehouse/totals`, the daily volume and the user's own checks."""
    days = con.execute(query("warehouse/volume"), {"today": as_of.astimezone(config.zone).date()}).fetchall()
    ratios = [(ratio, f"{day}: {rows:,} rows, usually {usual or rows:,.0f}") for day, rows, usual, _, ratio in days]
    last_week = [ratio for ratio, (day, *_) in zip(ratios, days, strict=True) if (days[-1][0] - day).days < 7]
    last_day, peak = (last_week[-1], max(last_week)) if days else [(1.0, "")] * 2
    gaps = [f"{empty:,} from {day - timedelta(empty)}" for day, _, _, empty, _ in reversed(days) if empty]
    last = totals["last"] or as_of
    profile = {
        **totals,
        "age_hours": max(as_of.astimezone(UTC) - last, timedelta()) / timedelta(hours=1),
        "repeated_share": totals["repeated"] / (totals["rows"] or 1),
        "tied_share": totals["tied"] / (totals["rows"] or 1),
        "disordered_share": totals["disordered"] / (totals["rows_read"] or 1),
        "empty_days": sum(empty for _, _, _, empty, _ in days),
        "last_day_ratio": last_day[0],
        "peak_ratio": peak[0],
        "vanished_files": len(totals["vanished"]),
    }
    if totals["rows"]:
        profile |= {own_column(name): _own(con, name, c) for name, c in config.checks.items() if c.own}
    shown = {
        "stale_log": [f"last event: {last.isoformat(' ', 'seconds')}"],
        "empty_days": gaps,
        "thin_last_day": [last_day[1]],
        "volume_jump": [peak[1]],
        "vanished_files": totals["vanished"],
    }

    def examples(name: str) -> list[str]:
        if name not in config.checks or not (rows := config.checks[name].rows):
            return list(shown.get(name, [])[:EXAMPLES])
        cells = ", ".join(f"'{column} ' || coalesce({column}::varchar, 'empty')" for column in COLUMNS)
        found = con.execute(f"""
            select concat_ws(', ', {cells}) from ({query("warehouse/log")})
            where ({rows}\n) is not true order by timestamp, user_id, item_id limit {EXAMPLES}
        """)
        return [text for (text,) in found.fetchall()]

    stale = config.checks.get("stale_log", Check())
    if scheduled and not stale.severity:
        stale = stale.model_copy(update={"severity": "critical"})
    return judge("log", profile, examples=examples, checks=config.checks | {"stale_log": stale})


def _own(con: Connection, name: str, check: Check) -> float | None:
    sql = expression(check.rows or check.aggregate or "", f"checks.{name}")
    if check.rows:
        require_condition(con, sql, query("warehouse/log"), f"checks.{name}")
    number = f"avg(({sql} is not true)::integer)" if check.rows else f"{sql}::double"
    try:
        # The count makes this one row, and so makes SQL that is no aggregate an error.
        found = one_row(con, f"select {number} as number, count(*) from ({query('warehouse/log')})")
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        raise bad_sql(f"checks.{name}", error) from None
    return None if found["number"] is None else float(found["number"])
