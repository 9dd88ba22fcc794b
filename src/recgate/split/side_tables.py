"""The tables beside the log, read once a night and joined as of each cut-off."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from recgate.config import Config
from recgate.config.data import SideTable
from recgate.database import Connection, arrays, identifier
from recgate.errors import DataError
from recgate.reading import Column, Table, read
from recgate.reading.lists import read_truth
from recgate.values import features
from recgate.values.arrays import Ints, pattern
from recgate.values.features import MISSING, Features
from recgate.values.ids import join_numbers

PAIR = (Column("user_id", "id"), Column("item_id", "id"))
_VALID_FROM = Column("valid_from", "time", required=False)
_ITEM_COLUMNS = (
    Column("available_from", "time", required=False, nullable=True),
    Column("available_until", "time", required=False, nullable=True),
    Column("provider", "text", required=False, nullable=True),
)


@dataclass(frozen=True)
class Attributes:
    """What the users or the items table holds."""

    of: str
    columns: tuple[str, ...] = ()
    """Its text columns."""
    for_models: tuple[str, ...] = ()
    """The features that cannot hold the answer: dated ones, or those declared static."""

    def fetch(self, con: Connection, size: int) -> Features:
        """As of the cut-off, by the numbers of the `users` or `items` relation."""
        return features.fetch(con, f"{self.of}_attributes", self.of, self.columns, size) if self.columns else {}

    def unmatched(self, found: Features, numbers: Ints) -> list[str]:
        """A note on those of these users or items that the table says nothing of; an error if that is all."""
        if not found:
            return []
        blank = [np.array([label == MISSING for label in each.labels])[each.codes[numbers]] for each in found.values()]
        count, whom = int(np.all(blank, axis=0).sum()), "evaluated users" if self.of == "user" else "catalogue's items"
        if count == len(numbers):
            raise DataError(
                f"The {self.of}s table has attributes for none of the {whom} at the cut-off. "
                "Check that its ids are spelled as in the log, and that any valid_from is before the cut-off."
            )
        return [f"The {self.of}s table has no attributes for {count:,} of the {whom} at the cut-off."][:count]


@dataclass(frozen=True)
class SideTables:
    users: Attributes
    items: Attributes
    notes: tuple[str, ...]


def load(con: Connection, config: Config) -> SideTables:
    """Read them as temporary relations; `all_users` and `all_items` give a key to ids that the log lacks."""
    slices = [name for name in config.slice_names if name != "activity"]
    users = _attributes(con, "user", config.users, slices, ())
    items = _attributes(con, "item", config.items, [], _ITEM_COLUMNS)
    if config.eligible:
        valid_until = Column("valid_until", "time", required=False, nullable=True)
        read(con, "given_eligible", config.eligible, [*PAIR, _VALID_FROM, valid_until])
    if isinstance(config.split.negatives, Table):
        read(con, "given_negatives", config.split.negatives, PAIR)
    if config.split.truth:
        read_truth(con, "given_truth", config.split.truth)
    truth = ["given_truth"] if config.split.truth else []
    add_keys(con, "user", truth)
    add_keys(con, "item", [*truth, "given_items"])
    notes = tuple(
        f"The {found.of}s' features are undated, so no model sees them. Add valid_from, or static: true."
        for found, table in ((users, config.users), (items, config.items))
        if table and table.features and not found.for_models
    )
    return SideTables(users, items, notes)


def add_keys(con: Connection, of: str, relations: Sequence[str]) -> None:
    others = " union ".join(
        f"select distinct {of}_id::varchar as {of}_id from (select distinct {of}_id from {name})" for name in relations
    )
    con.execute(
        f"""create or replace temp table new_{of}s as
        select ((select coalesce(max({of}_key), 0) from {of}_keys) + row_number() over ())::int as {of}_key, {of}_id
        from ({others or f"select '' as {of}_id limit 0"}) anti join {of}_keys using ({of}_id);
        create or replace temp view all_{of}s as
        select {of}_key, {of}_id from {of}_keys union all select * from new_{of}s"""
    )


def eligible(con: Connection, shape: tuple[int, int]) -> csr_array:
    con.execute(
        """create or replace temp view eligible_now as select user_id, item_id from given_eligible
        where coalesce(valid_from < getvariable('cutoff'), true)
        and coalesce(valid_until >= getvariable('cutoff'), true)"""
    )
    return numbered_pairs(con, "eligible_now", shape)


def numbered_pairs(con: Connection, relation: str, shape: tuple[int, int]) -> csr_array:
    """The pairs of a relation whose user and item both have a number within `shape`."""
    found = arrays(
        con,
        f"""select users.number as u, items.number as i from {relation}
        {join_numbers(con, relation, "user_id", "users")} {join_numbers(con, relation, "item_id", "items")}
        where u < {shape[0]} and i < {shape[1]}""",
    )
    return pattern(found["u"], found["i"], shape)


def _attributes(
    con: Connection, of: str, table: SideTable | None, slices: Sequence[str], extra: Sequence[Column]
) -> Attributes:
    given, key = f"given_{of}s", f"{of}_id"
    if table is None:
        times = "null::timestamptz as available_from, null::timestamptz as available_until"
        con.execute(f"create or replace temp view {given} as select '' as {key}, {times} limit 0")
        con.execute(f"create or replace temp view {of}_attributes as from {given}")
        return Attributes(of)
    named = [Column(name, "text", nullable=True) for name in (*table.features, *slices)]
    columns = list({c.name: c for c in (*extra, *named, Column(key, "id"), _VALID_FROM)}.values())
    present = read(con, given, table, columns)
    dated = "valid_from" in present
    values = ", ".join(identifier(column.name) for column in columns)
    con.execute(f"create or replace temp table {of}_versions as select {values} from {given}")
    if con.execute(f"from {of}_versions select 1 group by {key}, valid_from having count(*) > 1 limit 1").fetchall():
        con.execute(f"create or replace temp table {of}_versions as select distinct * from {of}_versions")
        _refuse_conflicts(con, of)
    latest = f"""where valid_from < getvariable('cutoff')
        qualify valid_from = max(valid_from) over (partition by {key})"""
    con.execute(f"create or replace temp view {of}_attributes as from {of}_versions {latest * dated}")
    text = tuple(column.name for column in columns if column.kind == "text" and column.name in present)
    return Attributes(of, text, tuple(table.features) if dated or table.static else ())


def _refuse_conflicts(con: Connection, of: str) -> None:
    conflicts = con.execute(
        f"""select {of}_id, min(_file), list(_row order by _row)[:2] from given_{of}s
        where {of}_id = (
            select {of}_id from {of}_versions group by {of}_id, valid_from having count(*) > 1 order by 1 limit 1
        )
        group by {of}_id"""
    )
    for name, file, rows in conflicts.fetchall():
        raise DataError(
            f"{file}, rows {rows[0]} and {rows[1]}: {of} {name} has different attributes. "
            "Keep one row for each, or date the rows with a valid_from column."
        )
