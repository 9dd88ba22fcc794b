"""A user's table as a typed relation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from recgate.database import Connection, identifier
from recgate.errors import DataError
from recgate.reading.sources import File, Source, scan
from recgate.reading.table import Table

Kind = Literal["id", "text", "number", "time"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    required: bool = True
    nullable: bool = False


class MissingColumn(DataError):
    """A table lacks a column that is needed."""


def stage(
    con: Connection,
    name: str,
    source: Source,
    columns: Sequence[Column],
    only: list[File] | None = None,
    rest: Kind | None = None,
) -> list[str]:
    source = Table(path=str(source)) if isinstance(source, str | Path) else source
    sql, lazy = scan(con, name, source, only)
    raw = con.sql(sql)
    types = {c: str(t) for c, t in zip(raw.columns, raw.types) if c not in ("_file", "_row")}
    headers = {h.strip().casefold(): h for h in types}
    mapped = source.columns if isinstance(source, Table) else {}
    bound = {c: headers.get(mapped.get(c.name, c.name).strip().casefold()) for c in columns}
    if rest:
        bound |= {Column(h, rest, nullable=True): h for h in types if h not in bound.values()}
    parts = []
    for column, header in bound.items():
        if header is None and (column.required or column.name in mapped):
            raise MissingColumn(f"No column {mapped.get(column.name, column.name)!r} among {list(types)}.")
        cell = identifier(header) if header else "null"
        text = f"nullif(trim({cell}::varchar), '')"
        value = {
            "id": cell
            if header and "INT" in types[header]
            else rf"regexp_replace({text}, '^(\d+)\.0+$', '\1')",
            "text": text,
            "number": f"case when isfinite(try_cast({cell} as double)) then try_cast({cell} as double) end",
            "time": f"coalesce(to_timestamp(try_cast({text} as double)), try_cast({text} as timestamptz))",
        }[column.kind]
        parts.append(f"{value} as {identifier(column.name)}")
        if column.kind in ("number", "time"):
            parts.append(f"case when {value} is null then {text} end as {identifier('_bad_' + column.name)}")
    con.execute(f"create or replace temp table {name} as select {', '.join(parts)}, _file, _row from ({sql})")
    return [column.name for column, header in bound.items() if header]


def read(
    con: Connection, name: str, source: Source, columns: Sequence[Column], rest: Kind | None = None
) -> list[str]:
    present = stage(con, name, source, columns, rest=rest)
    for column in columns:
        if column.name in present:
            bad = identifier("_bad_" + column.name) if column.kind in ("number", "time") else "null"
            wrong = f"{bad} is not null" if column.nullable else f"{identifier(column.name)} is null"
            for file, row, value in con.execute(
                f"select _file, _row, {bad} from {name} where {wrong} limit 1"
            ).fetchall():
                raise DataError(f"{file}, row {row}: {column.name} is {value!r}, which is no {column.kind}.")
    return present
