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
from recgate.reading.cells import PLACEHOLDERS
from recgate.warehouse.batch import COLUMNS, EXAMPLES, bad_sql, expression, require_condition

SHOWN = [name for name in COLUMNS if name != "user_id"]
"""Of an example row, which reports and the frameworks' logs keep, out of the reach of `erase`."""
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
    last, placeholders = totals["last"] or as_of, _placeholders(con)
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
        "placeholder_ids": len(placeholders),
    }
    if totals["rows"]:
        profile |= {own_column(name): _own(con, name, c) for name, c in config.checks.items() if c.own}
    shown = {
        "stale_log": [f"last event: {last.isoformat(' ', 'seconds')}"],
        "empty_days": gaps,
        "thin_last_day": [last_day[1]],
        "volume_jump": [peak[1]],
        "vanished_files": totals["vanished"],
        "placeholder_ids": sorted(placeholders),
    }

    def examples(name: str) -> list[str]:
        if name not in config.checks or not (rows := config.checks[name].rows):
            return list(shown.get(name, [])[:EXAMPLES])
        cells = ", ".join(f"'{column} ' || coalesce({column}::varchar, 'empty')" for column in SHOWN)
        found = con.execute(f"""
            select concat_ws(', ', {cells}) from ({query("warehouse/log")})
            where ({rows}\n) is not true order by timestamp, user_id, item_id limit {EXAMPLES}
        """)
        return [text for (text,) in found.fetchall()]

    checks = dict(config.checks)
    for name, grave in (("stale_log", scheduled), ("placeholder_ids", any(placeholders.values()))):
        if grave and not (check := checks.get(name, Check())).severity:
            checks[name] = check.model_copy(update={"severity": "critical"})
    return judge("log", profile, examples=examples, checks=checks)


def _placeholders(con: Connection) -> dict[str, bool]:
    """The condition that drops each id such as NULL, and whether that id dwarfs the others, as no real one would."""
    found = {}
    for side in ("user", "item"):
        spelled = f"select {side}_key, {side}_id from {side}_keys where {side}_id in ?"
        for key, text in con.execute(spelled, [PLACEHOLDERS]).fetchall():
            counts = f"select {side}_key = {key} as own, count(*) as n from events group by {side}_key"
            dwarfs = f"select max(n) filter (own) >= greatest(100, 2 * max(n) filter (not own)) from ({counts})"
            found[f"{side}_id <> '{text}'"] = bool(con.execute(dwarfs).fetchall()[0][0])
    return found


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
