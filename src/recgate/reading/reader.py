"""A user's table as a typed relation."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, compress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from recgate.database import Connection, identifier, literal, query
from recgate.errors import ConfigError, DataError, suggest
from recgate.reading.cells import Cells, Kind
from recgate.reading.grids import fold
from recgate.reading.scans import Scan, check_lines, pick, scan_database, scan_files, scan_frame
from recgate.reading.sources import File, Source, files
from recgate.reading.table import Table


@dataclass(frozen=True)
class Column:
    """A column under recgate's name. `required`: the table must have it. `nullable`: a row may lack it."""

    name: str
    kind: Kind
    required: bool = True
    nullable: bool = False


class MissingColumn(DataError):
    """A table lacks a column that is needed."""


def read(con: Connection, name: str, source: Source, columns: Sequence[Column], rest: Kind | None = None) -> list[str]:
    """Make `name` a temporary view of `columns`, `_file` and `_row`; return those that the table has.

    `rest` brings every other column too, as that kind. The first bad or missing value raises a DataError.
    """
    staged = _relation(name, "staged")
    present = _stage(con, staged, source, columns, rest)
    faults = [
        f"{_bad(column)} is not null" if column.nullable else f"{identifier(column.name)} is null"
        for column in present
        if _parsed(column) or not column.nullable
    ]
    with _plain_errors():
        if any(_occur(con, staged, faults)):
            raise _first_fault(con, staged, [c for c in present if _parsed(c) or not c.nullable], faults)
    names = "".join(f"{identifier(column.name)}, " for column in dict.fromkeys([*columns, *present]))
    con.execute(f"create or replace temp view {name} as select {names} _file, _row from {staged}")
    return [column.name for column in present]


def stage(
    con: Connection, name: str, source: Source, columns: Sequence[Column], only: Sequence[File] | None = None
) -> list[str]:
    """Like `read`, but a bad value is NULL, with its text in `_bad_<column>`. `only` narrows the files."""
    return [column.name for column in _stage(con, name, source, columns, None, only)]


def release(con: Connection, name: str) -> None:
    """Drop what `read` or `stage` made under `name`, to free its memory before the connection closes."""
    for view in (name, _relation(name, "staged")):
        con.execute(f"drop view if exists temp.{view}; drop table if exists temp.{_relation(view, 'rows')}")
        con.unregister(_relation(view, "frame"))
    con.execute("drop view if exists has_cell_macros")


def _stage(
    con: Connection,
    name: str,
    source: Source,
    columns: Sequence[Column],
    rest: Kind | None,
    only: Sequence[File] | None = None,
) -> list[Column]:
    source = Table(path=str(source)) if isinstance(source, str | Path) else source
    table = source if isinstance(source, Table) else Table(path="the frame")
    for key in table.columns.keys() - (known := [column.name for column in columns]):
        raise ConfigError(f"columns: unknown column {key!r}. {suggest(key, known)}")
    wanted = dict.fromkeys(fold(table.columns.get(column.name, column.name)) for column in columns)
    if not con.execute("from duckdb_views() select 1 where view_name = 'has_cell_macros'").fetchall():
        con.execute(f"{query('cells')} create temp view has_cell_macros as select true")
    with TemporaryDirectory(prefix="recgate-") as scratch, _plain_errors():
        if source is not table:
            return _build(con, name, table, [scan_frame(con, _relation(name, "frame"), source, wanted)], columns, rest)
        if table.url:
            return _build(con, name, table, [scan_database(table, Path(scratch))], columns, rest)
        names = [file.path for file in (files(table) if only is None else only)]
        try:
            scans = list(scan_files(con, table, names, wanted, Path(scratch)))
            return _build(con, name, table, scans or [_no_rows(list(wanted))], columns, rest)
        except duckdb.InvalidInputException as error:
            for file in (file for file in names if Path(file).stem in str(error)):
                check_lines(file, table, wanted, Path(scratch))
            raise


def _no_rows(headers: list[str]) -> Scan:
    cells = "".join(f"null::varchar as c{place}, " for place in range(len(headers)))
    return Scan([""], headers, ["VARCHAR"] * len(headers), f"select {cells} 0 as _place, true as _blank")


def _build(
    con: Connection, name: str, table: Table, scans: list[Scan], columns: Sequence[Column], rest: Kind | None
) -> list[Column]:
    """Typed cells stay where they are, behind a view. Text is parsed once, into a table."""
    bound = [_bind(scan, table, columns, rest) for scan in scans]
    every = list(dict.fromkeys([*columns, *(column for found in bound for column in found)]))
    loose = [cells for found in bound for cells in found.values() if not cells.typed]
    lasting = not loose and all(scan.lasting for scan in scans)
    places = list(accumulate((len(scan.names) for scan in scans), initial=0))

    def union(local: list[Column]) -> str:
        def value(column: Column, cells: Cells) -> str:
            return cells.local_value(con, table) if column in local else cells.value(con, table)

        return " union all ".join(
            _typed(scan, every, found, {c: value(c, found[c]) for c in found}, place, lasting)
            for scan, found, place in zip(scans, bound, places, strict=False)
        )

    rows, stored = union([]), _relation(name, "rows")
    if not lasting:
        con.execute(f"create or replace temp table {stored} as {rows}")
        parsed = [column for column in every if _parsed(column) and loose]
        if unread := list(compress(parsed, _occur(con, stored, [f"{_bad(c)} is not null" for c in parsed]))):
            con.execute(f"create or replace temp table {stored} as {union(unread)}")
        # Rows are numbered here, since numbering them as they are parsed would take one thread.
        counts = dict(con.execute(f"select _place, count(*) from {stored} group by _place").fetchall())
        before = accumulate((counts.get(place, 0) for place in range(places[-1])), initial=0)
        shifts = [str(scan.first_row - 1 - next(before)) for scan in scans for _ in scan.names]
        rows = f"select *, row_number() over () + {pick(shifts)} as _row from {stored}"
    file = pick([literal(file) for scan in scans for file in scan.names])
    con.execute(f"""create or replace temp view {name} as
        select * exclude (_place, _blank, _row), {file} as _file, _row from ({rows}) where not _blank""")
    return [column for column in every if any(column in found for found in bound)]


def _bind(scan: Scan, table: Table, columns: Sequence[Column], rest: Kind | None) -> dict[Column, Cells]:
    """The cells of each column that the scan has."""
    found, file, folded = {}, scan.names[0], list(map(fold, scan.headers))
    for column in columns:
        header = table.columns.get(column.name, column.name)
        alike = [place for place, title in enumerate(folded) if title == fold(header)]
        places = [place for place in alike if scan.headers[place] == header] or alike
        if len(places) > 1:
            raise DataError(f"{file} has {len(places)} columns named {header!r}. Rename all but one.")
        if places:
            found[column] = Cells(scan, places[0], column.kind)
        elif column.required or column.name in table.columns:
            has = ", ".join(repr(title[:40]) for title in scan.headers[:20])
            fix = f"Rename one, or in a config, set columns: {{{column.name}: its name}}, or header if there is none."
            raise MissingColumn(f"{file} has no column {header!r}, only {has}. {fix}")
    if rest:
        taken = {cells.place for cells in found.values()}
        titles = [unicodedata.normalize("NFC", title).strip() for title in scan.headers]
        unnamed = re.compile(r"|__index_level_\d+__")  # how pandas saves its row labels
        others = [(title, n) for n, title in enumerate(titles) if n not in taken and not unnamed.fullmatch(title)]
        names = ["_file", "_row", "_place", "_blank", *(c.name for c in columns), *(title for title, _ in others)]
        for title, count in Counter(name.lower() for name in names).items():
            if count > 1:
                raise DataError(f"{file}: the column name {title!r} is repeated, in any letter case. Rename one.")
        found |= {Column(title, rest, False, True): Cells(scan, place, rest) for title, place in others}
    return found


def _typed(
    scan: Scan, every: list[Column], found: dict[Column, Cells], values: dict[Column, str], place: int, lasting: bool
) -> str:
    types = {"id": "varchar", "text": "varchar", "number": "double", "time": "timestamptz", "vector": "double[]"}
    inner = "".join(f"{values.get(c, f'null::{types[c.kind]}')} as v{n}, " for n, c in enumerate(every))
    outer = [f"v{n} as {identifier(column.name)}" for n, column in enumerate(every)]
    for n, column in enumerate(every):
        if _parsed(column):
            text = f"nullif(trim({found[column].text}), '')" if column in found else "null::varchar"
            outer.append(f"case when v{n} is null then {text} end as {_bad(column)}")
    outer += [f"_place + {place} as _place", "_blank", *["_row"] * lasting]
    return f"select {', '.join(outer)} from (select {inner} * from ({scan.sql}))"


def _occur(con: Connection, relation: str, faults: list[str]) -> Sequence[bool]:
    tests = ", ".join(f"bool_or({fault})" for fault in faults)
    return con.execute(f"select {tests} from {relation}").fetchall()[0] if faults else []


def _first_fault(con: Connection, staged: str, columns: list[Column], faults: list[str]) -> DataError:
    which = "".join(f"when {fault} then {place} " for place, fault in enumerate(faults))
    texts = ", ".join(_bad(column) if _parsed(column) else "null" for column in columns)
    ((file, row, place, values),) = con.execute(f"""
        select _file, _row, case {which} end as _fault, [{texts}] from {staged}
        where _fault is not null order by _file, _row limit 1""").fetchall()
    column, value = columns[place], values[place]
    where = f"{file}, row {row}: {column.name} is"
    if value is None:
        return DataError(f"{where} missing. Fill it in, or remove the row.")
    if column.kind != "time":
        return DataError(f"{where} {value[:80]!r}, which is no finite number. Write it like 1234.5.")
    return DataError(f"{where} {value[:80]!r}, which is no time. Write it like 2026-11-01 08:30, or set time_format.")


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (PermissionError, FileNotFoundError) as error:
        raise DataError(f"Cannot read {error.filename}: {error.strerror}.") from None
    except duckdb.Error as error:
        problem = str(error).partition("\n")[0].split("Error: ", 1)[-1]
        problem = re.sub(r"[^ '\"]*\b[0-9a-f]{32}-", "", problem)  # the scratch folder
        if isinstance(error, duckdb.OutOfMemoryException | duckdb.InterruptException) or "No space" in problem:
            raise
        if "format specifier" in problem:
            raise ConfigError(f"time_format: {problem}. Write it like %d/%m/%Y %H:%M.") from None
        raise DataError(f"Cannot read the table: {problem[:400].rstrip('. ')}.") from None


def _parsed(column: Column) -> bool:
    return column.kind in ("number", "time", "vector")


def _bad(column: Column) -> str:
    return identifier(f"_bad_{column.name}")


def _relation(name: str, role: str) -> str:
    return f"{name}__{role}"
