"""Tonight's rows: read, graded, sifted and checked before any enters the warehouse."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import duckdb

from recgate.checks.findings import Finding, ValidationFailed
from recgate.checks.validation import judge
from recgate.config import Config
from recgate.config.data import Logs
from recgate.database import Connection, bind, literal, one_row, query
from recgate.errors import ConfigError
from recgate.reading import Column, File, MissingColumn, files, release, stage
from recgate.reading.cells import Kind
from recgate.warehouse.erasure import declare_erased

COLUMNS: dict[str, Kind] = {"user_id": "id", "item_id": "id", "timestamp": "time", "event": "text", "value": "number"}
CLOCK_SKEW = timedelta(hours=1)
EXAMPLES = 5


def columns(config: Config, logs: Logs) -> list[Column]:
    """The log's columns, required where the settings use them."""
    needed = {
        "timestamp": config.split.kind != "fixed",
        "event": isinstance(logs.relevance, dict) or config.split.exclude_seen not in (None, True, False, []),
        "value": logs.relevance == "value",
    }
    named = re.findall(r"\w+", re.sub(r"'[^']*'", "", logs.where or "").lower())
    return [
        Column(name, kind, needed.get(name, True) or name in named, nullable=True) for name, kind in COLUMNS.items()
    ]


def read_batch(con: Connection, config: Config, logs: Logs, only: list[File] | None, as_of: datetime) -> None:
    """Make the view `batch` of the files `only`, or else of the whole source."""
    horizon = max(as_of, datetime.now(UTC)) + CLOCK_SKEW
    bind(con, timed=config.split.kind != "fixed", by_value=logs.relevance == "value", horizon=horizon)
    con.execute("set file_search_path = ?", [f"{config.folder},."])  # of files that `where` reads
    try:
        _stage(con, config, logs, only)
    except MissingColumn as error:
        raise ValidationFailed([Finding("missing_column", "critical", False, str(error))]) from None
    con.execute(f"create or replace temp macro grade(event, value) as ({_grade(logs)})::double")
    declare_erased(con, config)
    con.execute(
        """create or replace temp table erased_users as
        from (select distinct user_id from staged) where is_erased(user_id)"""
    )
    gone = "(id in (from erased_users)) is true" if con.execute("from erased_users limit 1").fetchall() else "false"
    con.execute(f"create or replace temp macro among_erased(id) as {gone}")
    con.execute(query("warehouse/batch"))


def _stage(con: Connection, config: Config, logs: Logs, only: list[File] | None) -> None:
    """A file may lack a column that only `where` uses, if others have it and the file loses no rows for it."""
    needed = columns(config, logs)
    try:
        _sift(con, logs, stage(con, "staged", logs, needed, only))
    except MissingColumn:
        present = stage(con, "staged", logs, columns(config, logs.model_copy(update={"where": None})), only)
        required, every = [column.name for column in needed if column.required], files(logs)
        if set(required) - set(present) and len(only or every) >= len(every):
            raise
        _sift(con, logs, list(dict.fromkeys([*present, *required])))
        losing = con.execute("""
            select _file from batch_wanted group by _file
            having not bool_or(wanted) or bool_or(undecided and user_id is not null and item_id is not null)
        """).fetchall()
        stage(con, "losing", logs, needed, [file for file in every if (file.path,) in losing])
        release(con, "losing")


def _sift(con: Connection, logs: Logs, present: list[str]) -> None:
    """Make `batch_wanted`: the staged rows, with what `where` says of each."""
    where = expression(logs.where or "true", "logs.where")
    visible = ", ".join(f"{name}::varchar as {name}" if "_id" in name else name for name in present)
    require_condition(con, where, f"select {visible} from staged", "logs.where")
    con.execute(f"""
        create or replace temp view batch_wanted as
        select *, {where} is true as wanted, {where} is null as undecided from (
            select
                * exclude (user_id, item_id, event),
                user_id as _user_id, user_id::varchar as user_id,
                item_id as _item_id, item_id::varchar as item_id,
                lower(event) as _event, lower(event) collate nocase as event
            from staged
        )
    """)


def judge_batch(con: Connection, logs: Logs) -> list[Finding]:
    """Summarise `batch` as `arrivals` and judge it. Rows taken in on earlier nights have passed already."""
    try:
        con.execute(query("warehouse/arrivals"))
    except duckdb.DataError as error:
        raise (bad_sql("logs.where", error) if logs.where else error) from None
    faults = one_row(con, r"select coalesce(sum(columns('^fault_(.*)')), 0) as '\1' from arrivals")

    def examples(check: str) -> list[str]:
        found = con.execute(f"""
            select _file, _row, fault_{check} as fault from batch
            where fault is not null order by _file, _row limit {EXAMPLES}
        """).fetchall()
        return [f"{file}, row {row}: {repr(text[:80]) if text else 'empty'}" for file, row, text in found]

    names = {name: f"{logs.columns[name]} ({name})" if name in logs.columns else name for name in COLUMNS}
    schema = Finding("missing_column", "critical", True, "Every column that is needed is there.")
    return [schema, *judge("batch", faults | names, examples=examples)]


def expression(sql: str, key: str) -> str:
    """A user's SQL in brackets, once it is known to be a single expression."""
    try:
        duckdb.SQLExpression(sql)
    except duckdb.Error as error:
        raise bad_sql(key, error) from None
    return f"({sql}\n)"


def require_condition(con: Connection, sql: str, relation: str, key: str) -> None:
    try:
        (kind,) = con.sql(f"select {sql} from ({relation}) where {sql}").types
    except duckdb.Error as error:
        raise bad_sql(key, error, con.sql(relation).columns) from None
    if str(kind) != "BOOLEAN":
        raise ConfigError(f"{key} gives {kind}, not true or false. Write a condition such as value > 0.")


def bad_sql(key: str, error: duckdb.Error, names: Iterable[str] = COLUMNS) -> ConfigError:
    cause = str(error).partition("\n")[0]
    return ConfigError(f"{key}: {cause}\nWrite one SQL expression over {', '.join(names)}. Ids are text.")


def _grade(logs: Logs) -> str:
    if not isinstance(logs.relevance, dict):
        return logs.relevance or "1"
    grades: dict[str, float] = {}
    for event, grade in logs.relevance.items():
        if grades.setdefault(event.strip().lower(), grade) != grade:
            raise ConfigError(f"logs.relevance grades {event!r} twice: case does not tell events apart.")
    cases = (f"when lower({literal(event.strip())}) then {grade:.17e}" for event, grade in logs.relevance.items())
    return f"case event {' '.join(cases)} end" if grades else "null"
