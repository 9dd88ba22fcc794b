"""Keeping the frameworks' embedded SQLite databases at the installed schema, without paying for it each run."""

import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock


def ensure_current(database: Path, package: str, migrate: Callable[[], None]) -> None:
    """Call `migrate` only if another version of `package` last did; a killed first attempt is started over.

    A new project starts from a cached copy of an empty database, since building one takes seconds.
    """
    installed = version(package)
    stamp, unfinished = database.with_suffix(".version"), database.with_suffix(".unfinished")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    empty = cache / "recgate" / f"empty-{package}-{installed}.db"
    with FileLock(database.with_suffix(".lock")):
        if unfinished.exists() or not database.exists():
            unfinished.touch()
            for part in database.parent.glob(f"{database.name}*"):
                part.unlink()
            if os.path.exists(empty):  # noqa: PTH110 (unlike Path's, false for a home that cannot be read)
                shutil.copyfile(empty, database)
            else:
                migrate()
                _keep(database, empty)
            unfinished.unlink()
        elif stamp.exists() and stamp.read_text() == installed:
            return
        else:
            migrate()
        stamp.write_text(installed)


def _keep(database: Path, copy: Path) -> None:
    with suppress(OSError, sqlite3.Error):
        copy.parent.mkdir(parents=True, exist_ok=True)
        partial = copy.with_suffix(f".{os.getpid()}")
        with closing(sqlite3.connect(database)) as source:
            source.execute("vacuum into ?", [str(partial)])
        partial.replace(copy)
