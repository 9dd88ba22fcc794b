"""The warehouse's file, and the lock that gives a project to one command at a time."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from recgate.config import Config
from recgate.database import Connection, connect, one_row, query, within_means
from recgate.errors import RecgateError

FORMAT = 1
FILE = "warehouse.duckdb"
PATIENCE_SECONDS = 5.0


@contextmanager
def open_warehouse(config: Config) -> Iterator[Connection]:
    """The project's warehouse. No other command can use the project until the block ends."""
    with hold(config), database(config.state / FILE, config) as con:
        yield con


@contextmanager
def hold(config: Config) -> Iterator[None]:
    """Take the project's lock, which the operating system releases however the process ends."""
    config.state.mkdir(exist_ok=True)
    lock, holder = FileLock(config.state / "lock"), config.state / "lock.holder"
    try:
        lock.acquire(timeout=PATIENCE_SECONDS)
    except Timeout:
        who = holder.read_text(encoding="utf-8") if holder.exists() else "another process"
        raise RecgateError(f"{config.folder} is in use by {who}. Try again when that has finished.") from None
    try:
        since = datetime.now(config.zone).isoformat(" ", "seconds")
        holder.write_text(f"process {os.getpid()} on {socket.gethostname()} since {since}", encoding="utf-8")
        (config.state / ".gitignore").write_text("*\n", encoding="utf-8")
        yield
    finally:
        lock.release()


@contextmanager
def database(path: Path, config: Config) -> Iterator[Connection]:
    """A warehouse file in today's format. A lack of disk or memory in the block is put in plain words."""
    with within_means(), _connect(path, config) as con:
        _check_format(con, path)
        yield con


def _connect(path: Path, config: Config) -> Connection:
    if not path.exists():
        # A file cut short by a kill or a full disk must never bear the warehouse's name.
        draft = path.with_suffix(".draft")
        draft.unlink(missing_ok=True)
        connect(draft).close()
        draft.replace(path)
    try:
        return connect(path, config.timezone, config.memory)
    except (duckdb.IOException, duckdb.SerializationException) as error:
        advice = "Close any program that has it open. If it is damaged, delete it: the next run rebuilds it."
        raise RecgateError(f"Cannot open {path}: {error}\n{advice}") from None


def _check_format(con: Connection, path: Path) -> None:
    con.execute("create table if not exists format as select 0 as version")
    version = one_row(con, "select version from format")["version"]
    if version > FORMAT:
        raise RecgateError(
            f"{path} has format {version}, from a newer recgate; this one reads format {FORMAT}. "
            "Upgrade recgate, or delete the file to have it rebuilt from the logs."
        )
    if version < FORMAT:
        con.execute(query("warehouse/schema"))
        con.execute("update format set version = ?", [FORMAT])
