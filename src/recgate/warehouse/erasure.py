"""Taking users out of a project's state for good."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from recgate.config import Config
from recgate.database import Connection, connect, literal
from recgate.reading import Column, read
from recgate.warehouse.store import FILE, database, hold

# Kept outside the warehouse, so that deleting that file brings nobody back.
ERASED = "erased.txt"
# Each has the user's id as its first column. Rows of the first kind keep their places under a random name, so that
# past nights still replay and registered lists stay aligned.
_RENAMED = ("artifacts/**/per_user.parquet", "artifacts/**/users.parquet")
_DELETED = ("ab/*.parquet", "assignments.parquet")


def erased_hashes(config: Config) -> list[str]:
    """The SHA-256 of each erased user id."""
    file = config.state / ERASED
    return sorted(set(file.read_text(encoding="utf-8").split())) if file.exists() else []


def declare_erased(con: Connection, config: Config) -> None:
    """Make the macro `is_erased`. It hashes each id that it is given, so give it distinct ones."""
    hashes = erased_hashes(config)
    con.execute("create or replace temp table erased_hashes as select unnest(?::varchar[])", [hashes])
    test = "sha256(id::varchar) in (from erased_hashes)" if hashes else "false"
    con.execute(f"create or replace temp macro is_erased(id) as {test}")


def erase(config: Config, user_ids: Sequence[str]) -> dict[str, int]:
    """Remove users from the warehouse and from every later ingest. Gives the rows that each had."""
    spelled = _as_read(user_ids)
    rows = dict.fromkeys(spelled, 0)
    path, copy = config.state / FILE, config.state / "erasing.duckdb"
    with hold(config):
        with (config.state / ERASED).open("a", encoding="utf-8") as file:
            file.write("".join(f"\n{hashlib.sha256(user_id.encode()).hexdigest()}" for user_id in rows))
        for folder in (config.state / "cache", config.state / f"{FILE}.tmp"):
            if folder.exists():
                shutil.rmtree(folder)
        for leftover in config.state.glob("erasing.*"):
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        with database(copy, config):
            pass
        # Deleted rows linger in a database's free blocks, so what stays is copied to a new file.
        with database(path, config) as con:
            con.execute("create temp table gone as from user_keys where user_id in ?", [list(rows)])
            counts = "select user_id, count(*) from events join gone using (user_key) group by user_id"
            rows.update(con.execute(counts).fetchall())
            con.execute(f"""
                attach {literal(str(copy))} as copy;
                insert into copy.user_keys from user_keys anti join gone using (user_key);
                insert into copy.events from events anti join gone using (user_key);
                insert into copy.item_keys from item_keys semi join copy.events using (item_key);
                insert into copy.files from files;
                checkpoint copy;
                checkpoint;
            """)
        copy.replace(path)
        for pattern in (*_RENAMED, *_DELETED):
            for table in config.state.glob(pattern):
                _rewrite(table, spelled, rename=pattern in _RENAMED)
    return {given: rows[user_id] for given, user_id in zip(user_ids, spelled, strict=True)}


def _as_read(user_ids: Sequence[str]) -> list[str]:
    """As the reader spells them: 17850.0 is 17850."""
    with connect() as con:
        read(con, "users", pa.table({"user_id": pa.array(user_ids, pa.string())}), [Column("user_id", "id")])
        return [user_id for (user_id,) in con.execute("select user_id from users order by _row").fetchall()]


def _rewrite(file: Path, user_ids: list[str], *, rename: bool) -> None:
    ids = pq.read_table(file, columns=pq.read_schema(file).names[:1]).column(0)
    gone = pc.is_in(ids, pa.array(user_ids, ids.type)).combine_chunks()
    if gone.true_count:
        names = pa.array([f"erased-{uuid4().hex}" for _ in range(gone.true_count)], ids.type)
        table, draft = pq.read_table(file), file.with_suffix(".draft")
        renamed = table.set_column(0, table.field(0), pc.replace_with_mask(ids, gone, names))
        pq.write_table(renamed if rename else table.filter(pc.invert(gone)), draft)
        draft.replace(file)
