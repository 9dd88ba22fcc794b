"""Taking users out of the warehouse for good."""

import hashlib
import shutil
from collections.abc import Sequence

from recgate.config import Config
from recgate.database import literal
from recgate.warehouse.store import FILE, database, hold

# Kept outside the warehouse, so that deleting that file brings nobody back.
ERASED = "erased.txt"


def erased_hashes(config: Config) -> list[str]:
    """The SHA-256 of each erased user id."""
    file = config.state / ERASED
    return sorted(set(file.read_text(encoding="utf-8").split())) if file.exists() else []


def erase(config: Config, user_ids: Sequence[str]) -> dict[str, int]:
    """Remove users from the warehouse and from every later ingest. Gives the rows that each had."""
    rows = dict.fromkeys((user_id.strip() for user_id in user_ids), 0)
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
                checkpoint copy;
                checkpoint;
            """)
        copy.replace(path)
    return rows
