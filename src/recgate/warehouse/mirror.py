"""Bringing the warehouse level with the log's source, reading only what has changed."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import duckdb

from recgate import __version__
from recgate.checks.findings import Finding, stop_if_critical
from recgate.config import Config
from recgate.config.data import Logs
from recgate.database import Connection, literal, one_row, query
from recgate.errors import ConfigError, DataError, ServiceError
from recgate.reading import File, files, release
from recgate.settings import instant
from recgate.warehouse.batch import columns, judge_batch, read_batch
from recgate.warehouse.erasure import erased_hashes
from recgate.warehouse.health import count_twins, judge_log

MAX_ROWS = 500_000_000
MAX_FILES = 100_000
# A `where` that reads the clock or another table may keep other rows tomorrow.
UNSTEADY = re.compile(r"(?i)\b(now|today|ag[eo]|\w*current_\w+|localtime\w*|transaction_timestamp|select)\b|\(\s*from")


@dataclass(frozen=True)
class Log:
    """The log as the warehouse holds it. `new_rows` and `late_rows` are what this ingest added."""

    rows_read: int
    dropped: dict[str, int]
    first: datetime | None
    last: datetime | None
    fingerprint: str
    new_rows: int
    late_rows: int
    findings: tuple[Finding, ...]

    @property
    def rows(self) -> int:
        """The rows of `events`."""
        return self.rows_read - sum(self.dropped.values())


def ingest(con: Connection, config: Config, as_of: datetime | None = None, scheduled: bool = False) -> Log:
    """Make `events`, `user_keys` and `item_keys` hold the whole log, or raise and leave them as they were."""
    if config.logs is None:
        raise ConfigError("The config has no logs section. Add one.")
    con.begin()
    try:
        log = _mirror(con, config, config.logs, instant(as_of or datetime.now(UTC), config.zone), scheduled)
    except BaseException as error:
        with suppress(duckdb.Error):  # after a fatal error there is nothing left to roll back
            con.rollback()
        if type(error) in (duckdb.Error, duckdb.InvalidInputException):  # as Parquet's decoders raise them
            raise DataError(f"Cannot read the log: {error}. Write the damaged file again.") from error
        raise
    con.commit()
    return log


def _mirror(con: Connection, config: Config, logs: Logs, as_of: datetime, scheduled: bool) -> Log:
    listed = {file.path: file for file in files(logs)}
    _limit(len(listed), MAX_FILES, "files")
    settings = (logs.model_dump_json(), config.timezone, columns(config, logs), erased_hashes(config))
    signature = hashlib.sha256(repr((settings, __version__, duckdb.__version__)).encode()).hexdigest()
    was = dict(con.execute("select file, rows_read from files").fetchall())
    if one_row(con, "select signature from state")["signature"] != signature:
        con.execute(query("warehouse/schema"))
        # Files that other settings leave out have not vanished.
        left_out = {name for name in was.keys() - listed.keys() if "://" in name or (config.folder / name).exists()}
        was = {name: rows for name, rows in was.items() if listed and name not in left_out}
    before = one_row(con, query("warehouse/totals"))
    held = {name: rest for name, *rest in con.execute("select file, stamp, kept from files").fetchall()}
    steady = [name for name, (stamp, _) in held.items() if name in listed and _stamp(listed[name]) == stamp]
    steady = [] if UNSTEADY.search(logs.where or "") else steady
    changed = [listed[name] for name in sorted(listed.keys() - steady)]

    read_batch(con, config, logs, changed, as_of)
    staying = "select coalesce(sum(rows_read), 0) from files where file in (select unnest($steady))"
    size = one_row(con, f"select count(*) + ({staying}) as rows from staged", steady=steady)
    _limit(size["rows"], MAX_ROWS, "rows")
    con.execute("set variable watermark = ?::timestamptz", [before["last"]])
    findings = judge_batch(con, logs)
    stop_if_critical(findings)

    arrived = con.execute("select _file, kept, early from arrivals").fetchall()
    changed = changed if listed else [File(source, "") for source, _, _ in arrived]
    new_rows = late_rows = 0
    for path, kept, early in arrived:
        _, had = held.get(path, ("", 0))
        new_rows, late_rows = new_rows + max(kept - had, 0), late_rows + max(early - had, 0)
    if changed or len(steady) < len(held):
        _replace(con, config, steady, changed)

    totals = one_row(con, query("warehouse/totals"))
    if totals["rows"] + totals["filtered"] + totals["erased"] != totals["rows_read"]:
        raise ServiceError("The log changed while it was being read. Run again once it is written.")
    # A change's warnings stand until the next change, so that `validate` does not hide them from `run`.
    quiet = totals["fingerprint"] == before["fingerprint"]
    now = dict(con.execute("select file, rows_read from files").fetchall())
    vanished = sorted(name for name, rows in was.items() if now.get(name, 0) < 0.9 * rows)
    latest = {
        "signature": signature,
        "late_rows": before["late_rows"] if quiet else late_rows,
        "vanished": before["vanished"] if quiet else vanished,
    }
    con.execute("update state set signature = $signature, late_rows = $late_rows, vanished = $vanished", latest)
    findings += judge_log(con, config, totals | latest, as_of, scheduled)
    stop_if_critical(findings)
    release(con, "staged")
    con.execute(query("warehouse/tidy"))
    dropped = {"where": totals["filtered"], "erased": totals["erased"]}
    first, last = (totals[end] and instant(totals[end], config.zone) for end in ("first", "last"))
    return Log(
        rows_read=totals["rows_read"],
        dropped={reason: rows for reason, rows in dropped.items() if rows},
        first=first,
        last=last,
        fingerprint=totals["fingerprint"],
        new_rows=new_rows,
        late_rows=0 if quiet else late_rows,
        findings=tuple(findings),
    )


def _replace(con: Connection, config: Config, steady: list[str], changed: list[File]) -> None:
    """Keep the rows of the `steady` files, and put the batch in place of all others."""
    if not steady:
        con.execute(query("warehouse/schema"))
    others = "select list(file_key) as keys from files where file not in (select unnest($steady))"
    gone = one_row(con, others, steady=steady)["keys"] or []
    # Twins share an instant, so only the stretch of time that changes has to be counted again.
    touched = "select first, last from files where file_key in (select unnest($gone))"
    touched += " union all select first, last from arrivals"
    ends = f"select min(first)::varchar, max(last)::varchar from ({touched})"
    ((first, last),) = con.execute(ends, {"gone": gone}).fetchall()
    span = f"timestamp between {literal(first)} and {literal(last)}" if first else "false"
    span = "true" if config.split.kind == "fixed" else span
    repeated_before, tied_before = count_twins(con, span)

    for table in ("events", "days", "files") if gone else ():
        con.execute(f"delete from {table} where file_key in ({', '.join(map(str, gone))})")
    if changed:
        _append(con, changed)
    for side in ("user", "item") if gone else ():
        con.execute(f"delete from {side}_keys where {side}_key not in (select {side}_key from events)")

    repeated, tied = count_twins(con, span)
    change = [repeated - repeated_before, tied - tied_before]
    con.execute("update state set repeated = repeated + ?, tied = tied + ?", change)


def _append(con: Connection, changed: list[File]) -> None:
    first_key = one_row(con, "select coalesce(max(file_key) + 1, 0) as key from files")["key"]
    keys = list(range(first_key, first_key + len(changed)))
    con.execute(
        """create or replace temp table incoming (file_key, _file, stamp) as
        select unnest(?)::integer, unnest(?), unnest(?)""",
        [keys, [file.path for file in changed], list(map(_stamp, changed))],
    )
    for side in ("user", "item"):
        con.execute(f"""
            create or replace temp view batch_ids as select {side}_id as id from batch where kept;
            create or replace temp view batch_known (key, id) as from {side}_keys;
            create or replace temp table batch_{side}s ({side}_id, {side}_hash, {side}_key, new) as
            {query("warehouse/keys")};
            insert into {side}_keys select {side}_key, {side}_id from batch_{side}s where new;
        """)
    con.execute(query("warehouse/files"))
    con.execute(query("warehouse/events"))
    con.execute(query("warehouse/days"), {"first_key": first_key})


def _stamp(file: File) -> str:
    return f"{file.stamp}-{file.touched}"


def _limit(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise DataError(f"The log has {size:,} {what}; the limit is {limit:,}. Narrow the logs section.")
