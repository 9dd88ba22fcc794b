"""Text ids and the dense numbers that stand for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recgate.database import Connection, connect
from recgate.values.arrays import Keys

_scratch = cache(connect)  # opening a database takes longer than hashing a small catalogue


@dataclass(frozen=True)
class Ids:
    """The ids of users or items, in the order of their numbers."""

    arrow: Any

    @classmethod
    def of(cls, text: Sequence[str]) -> Self:
        import pyarrow as pa

        return cls(pa.array(text, pa.string()))

    @classmethod
    def fetch(cls, con: Connection, dictionary: str) -> Self:
        """From a relation of `number` and `id`."""
        table = con.sql(f"select id::varchar from {dictionary} order by number").to_arrow_table()
        return cls(table.column(0).combine_chunks())

    def __len__(self) -> int:
        return len(self.arrow)

    def first(self, count: int) -> "Ids":
        return self if count == len(self) else Ids(self.arrow[:count])

    @cached_property
    def text(self) -> NDArray[np.object_]:
        """The ids as a NumPy array of strings."""
        return np.asarray(self.arrow)

    @cached_property
    def keys(self) -> Keys:
        """A hash of each id, the same on every machine and night, for the tie rule."""
        with _scratch().cursor() as con:
            self.register(con, "ids")
            return hash_keys(con, "ids")

    def register(self, con: Connection, dictionary: str) -> None:
        """Make these a relation of `number` and `id`."""
        import pyarrow as pa

        con.register(dictionary, pa.table({"number": np.arange(len(self), dtype=np.int32), "id": self.arrow}))


def hash_keys(con: Connection, dictionary: str) -> Keys:
    found = con.execute(f"select md5_number_lower(id::varchar) as key from {dictionary} order by number")
    return np.asarray(found.fetchnumpy()["key"])


def join_numbers(con: Connection, relation: str, column: str, dictionary: str) -> str:
    """SQL that left-joins `dictionary` to `relation` by the id in `column`, compared as text.

    An integer column is not turned into text row by row: the far shorter dictionary is turned into integers.
    """
    (kind,) = con.sql(f"select {column} from {relation}").types
    (own_kind,) = con.sql(f"select id from {dictionary}").types
    if kind == own_kind:
        return f"left join {dictionary} on {relation}.{column} = {dictionary}.id"
    return f"""left join (
        select number, try_cast(id as {kind}) as id from {dictionary} as d
        where try_cast(d.id as {kind})::varchar = d.id::varchar
    ) as {dictionary} on {relation}.{column} = {dictionary}.id"""
