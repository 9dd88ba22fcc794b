"""A table of impressions, checked and numbered."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recgate.checks.findings import Finding, stop_if_critical
from recgate.checks.validation import judge
from recgate.database import Connection, one_row, query, view
from recgate.reading import Column, Source, read
from recgate.values.arrays import Flags, Floats, Ints
from recgate.values.ids import join_numbers

COLUMNS = (
    Column("item_id", "id"),
    Column("position", "number"),
    Column("click", "number"),
    Column("propensity", "number", required=False, nullable=True),
    Column("randomized", "number", required=False, nullable=True),
)


@dataclass(frozen=True)
class Log:
    """One entry an impression. An unknown user or item is -1, a propensity that was not logged is NaN."""

    users: Ints
    items: Ints
    positions: Ints
    clicks: Flags
    propensities: Floats

    def where(self, kept: Flags) -> "Log":
        return self if kept.all() else Log(*(column[kept] for column in vars(self).values()))


def check(con: Connection, source: Source, more: Sequence[Column]) -> tuple[list[str], list[Finding]]:
    """Make the relation `impressions`; return the columns present and the findings, none of them critical."""
    present = read(con, "impressions", source, [*COLUMNS, *more])
    view(con, "impression_faults", query("impressions/faults"))

    def examples(fault: str) -> list[str]:
        if not fault.startswith("bad_"):
            return []
        rows = f"select _file, _row, {fault[4:]} from impression_faults where {fault} order by all limit 3"
        return [f"{file}, row {row}: {value:g}" for file, row, value in con.execute(rows).fetchall()]

    findings = judge("impressions", one_row(con, query("impressions/profile")), examples=examples)
    stop_if_critical(findings)
    return present, findings


def numbered(con: Connection, relation: str) -> str:
    """SQL that joins the relations `users` and `items` to a relation by its ids."""
    joins = (join_numbers(con, relation, f"{kind}_id", f"{kind}s") for kind in ("user", "item"))
    return " ".join((relation, *joins))


def fetch(con: Connection, user: str, top: int = 0, where: str = "true", **parameters: object) -> Log:
    """The impressions `where`, with the SQL `user` as each one's user and `top` as position 0."""
    found = con.execute(
        f"""select coalesce({user}, -1)::integer, coalesce(items.number, -1)::integer,
            (position - {top})::smallint, click = 1, coalesce(propensity, 'nan')
        from {numbered(con, "impressions")} where {where}""",
        parameters,
    ).fetchnumpy()
    return Log(*map(np.asarray, found.values()))
