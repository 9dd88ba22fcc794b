"""DuckDB connections, and the SQL files that run on them."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from tempfile import gettempdir
from typing import Any
from uuid import uuid4

import duckdb
import numpy as np
from numpy.typing import NDArray

from recgate.errors import RecgateError

Connection = duckdb.DuckDBPyConnection


def connect(path: Path | None = None, timezone: str = "UTC", memory: str | None = None) -> Connection:
    """A database, in memory without a path, that downloads nothing and reads times in `timezone`."""
    settings: dict[str, Any] = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
    if path is None:  # or it would spill users' rows into the working directory
        settings["temp_directory"] = f"{gettempdir()}/recgate-{uuid4().hex}"
    con = duckdb.connect(path or ":memory:", config=settings)
    # A pandas column of objects would take the type of a sample, and 1.4 among integers would become 1.
    con.execute("set enable_progress_bar = false; set pandas_analyze_sample = 1000000000")
    # The system caches files already, and NumPy needs the memory that a finished query has freed.
    con.execute("set enable_external_file_cache = false; set allocator_bulk_deallocation_flush_threshold = '32MB'")
    con.execute("set timezone = ?", [timezone])
    if memory:
        con.execute("set memory_limit = ?", [memory])
        # Each thread needs buffers that cannot spill, so many cores would exhaust a small limit.
        affordable = "greatest(1, parse_formatted_bytes($memory) // 250000000)"
        threads = one_row(con, f"select least(current_setting('threads'), {affordable}) as n", memory=memory)["n"]
        con.execute("set threads = ?", [int(threads)])
    return con


@contextmanager
def within_means() -> Iterator[None]:
    """Put DuckDB's lack of disk or memory in plain words."""
    try:
        yield
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        if any(words in str(error) for words in ("No space left", "quota exceeded", "failed to offload")):
            raise RecgateError(f"The disk is full ({cause}). Free some space and run again.") from None
        if isinstance(error, duckdb.OutOfMemoryException):
            advice = "Raise memory in the config, or lower it if the machine has less than that."
            raise RecgateError(f"DuckDB ran out of memory ({cause}). {advice}") from None
        raise


def query(name: str) -> str:
    """The text of `sql/<name>.sql`."""
    return files("recgate.sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")


def bind(con: Connection, **variables: object) -> None:
    """Set what the SQL files read with `getvariable`; a view takes no other bound parameter."""
    for name, value in variables.items():
        con.execute(f"set variable {name} = ?", [value])


def view(con: Connection, name: str, sql: str) -> None:
    con.execute(f"create or replace temp view {name} as {sql}")


def one_row(con: Connection, sql: str, **parameters: object) -> dict[str, Any]:
    """The only row of a query, by column name."""
    (row,) = con.execute(sql, parameters).fetchall()
    return {column[0]: value for column, value in zip(con.description, row, strict=True)}


def arrays(con: Connection, sql: str) -> dict[str, NDArray[Any]]:
    """The numeric columns of a large result without nulls. Arrow fills them on every core; `fetchnumpy` on one."""
    table = con.sql(sql).to_arrow_table()
    if not len(table):
        return {name: np.asarray(column) for name, column in con.sql(sql).fetchnumpy().items()}
    found = {}
    for name in table.column_names:
        found[name] = np.concatenate([np.from_dlpack(chunk) for chunk in table[name].chunks])
        table = table.drop_columns(name)
    return found


def identifier(name: str) -> str:
    """A user's column name, quoted for SQL."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """A user's text, quoted for the places where SQL takes no bound parameter, such as a view."""
    return "'" + text.replace("'", "''") + "'"
