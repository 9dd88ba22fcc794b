from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from recgate.database import Connection, identifier, one_row
from recgate.errors import DataError
from recgate.models.external import GENERATED_AT, SPREAD, External, numbering, snapshot
from recgate.output.terminal import counted
from recgate.ranking.forms import Vectors
from recgate.reading import Column, Table, read
from recgate.values.arrays import Flags, Floats
from recgate.values.history import History
from recgate.values.ids import join_numbers


class Embeddings(External):
    """Ready-made vectors: an id, then one column a dimension or one column of lists; optionally generated_at."""

    kind: Literal["embeddings"] = "embeddings"
    users: Table
    items: Table

    def fit(self, history: History) -> Vectors:
        with numbering(history) as con:
            users = _load(con, "user", self.users, len(history.users), history)
            items = _load(con, "item", self.items, len(history.items), history)
        times = [side.made_at for side in (users, items) if side.made_at]
        if len(times) == 1 or (times and max(times) - min(times) > SPREAD):
            raise DataError(
                f"The user vectors are from {users.made_at or 'no date'} and the item vectors from "
                f"{items.made_at or 'no date'}. Give both halves of a snapshot the same generated_at."
            )
        by_name = len(users.columns) > 1 and set(users.columns) == set(items.columns)
        vectors = items.vectors[:, [items.columns.index(name) for name in users.columns]] if by_name else items.vectors
        made_at = self.made_at(history, *times)
        return Vectors(
            users.vectors, vectors, users.known, items.known, made_at=made_at, notes=users.notes + items.notes
        )


@dataclass(frozen=True)
class _Side:
    vectors: Floats
    known: Flags
    columns: list[str]
    made_at: datetime | None
    notes: tuple[str, ...]


def _load(con: Connection, of: str, table: Table, size: int, history: History) -> _Side:
    key, name = f"{of}_id", f"given_{of}s"
    present = read(con, name, table, [Column(key, "id"), GENERATED_AT], rest="vector")
    columns = [column for column in present if column not in (key, GENERATED_AT.name)]
    made_at = None
    if GENERATED_AT.name in present:
        made_at, name = snapshot(con, f"chosen_{of}s", name, key, history), f"chosen_{of}s"
    if not columns:
        raise DataError(f"The table of {of} vectors has only ids. Add one column a dimension.")
    parts = ", ".join(f"{name}.{identifier(column)}" for column in columns)
    con.execute(
        f"""create temp table {of}_vectors as
        select {of}s.number, {name}.{key} as id, flatten([{parts}]) as vector, _file, _row
        from {name} {join_numbers(con, name, key, f"{of}s")}"""
    )
    width = one_row(con, f"select coalesce(max(len(vector)), 0) as n from {of}_vectors")["n"]
    faults = con.execute(
        f"""select _file, _row, id, count(*) over (partition by id) > 1 as twice from {of}_vectors
        qualify twice or list_count(vector) < {width} limit 1"""
    )
    for file, row, which, twice in faults.fetchall():
        fault = "has two vectors. Keep one" if twice else f"has fewer than {width} numbers. Fill them in"
        raise DataError(f"{file}, row {row}: {of} {which} {fault}.")
    found = con.sql(f"select number, vector from {of}_vectors where number is not null").to_arrow_table()
    numbers = np.asarray(found["number"])
    vectors, known = np.zeros((size, width)), np.zeros(size, np.bool_)
    vectors[numbers] = np.asarray(found["vector"].combine_chunks().flatten()).reshape(len(numbers), width)
    known[numbers] = True
    unknown = one_row(con, f"select count(*) as n from {of}_vectors where number is null")["n"]
    counts = {f"{of}s with a vector are unknown": unknown, f"{of}s have no vector": size - len(numbers)}
    notes = tuple(counted(counts))
    single = vectors.astype(np.float32)  # twice as fast to multiply, where it loses nothing
    return _Side(single if (single == vectors).all() else vectors, known, columns, made_at, notes)
