"""Any source as SQL over its cells, untyped and by position."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from glob import escape
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb

from recgate.database import Connection, literal
from recgate.errors import ConfigError
from recgate.reading import grids
from recgate.reading.databases import query_rows
from recgate.reading.sources import fetch, file_format, first_bytes, spare
from recgate.reading.table import Table


@dataclass(frozen=True)
class Scan:
    """Consecutive files of one layout. `sql` yields c0, c1, ..., `_place` (in `names`) and `_blank`."""

    names: Sequence[str]
    headers: Sequence[str]
    types: Sequence[str]
    sql: str
    lasting: bool = False
    """Cheap to run again, and still there when the scratch folder is gone. Only then is there a `_row`."""
    first_row: int = 1
    semicolons: bool = False


def pick(values: Sequence[str], place: str = "_place") -> str:
    """SQL for the one of `values` that belongs to a row's file."""
    return values[0] if len(set(values)) == 1 else f"[{', '.join(values)}][{place} + 1]"


def scan_frame(con: Connection, name: str, frame: Any, wanted: Collection[str]) -> Scan:
    frame = frame.read_all() if hasattr(frame, "read_all") else frame  # a stream can be read only once
    frame = frame.collect() if hasattr(frame, "collect") else frame
    if hasattr(frame, "reset_index") and hasattr(frame, "columns"):  # pandas
        frame = frame.reset_index([n for n in frame.index.names if grids.fold(n) in wanted and n not in frame.columns])
        foreign = [n for n, kind in frame.dtypes.items() if re.search("interval|period", repr(kind), re.I)]
        frame = frame.astype(dict.fromkeys(foreign, "string")) if foreign else frame
    try:
        con.register(name, frame)
    except duckdb.InvalidInputException:
        raise ConfigError(f"A {type(frame).__name__} is no table. Give a path or a data frame.") from None
    found = con.sql(f"from {name}")
    # DuckDB renames a repeated column, which would hide it.
    headers = list(map(str, getattr(frame, "column_names", getattr(frame, "columns", found.columns))))
    sql = f"""select *, 0 as _place, false as _blank, row_number() over () as _row
        from {name} as cells({_cells(headers)})"""
    return Scan(
        [f"the {name.removeprefix('given_').partition('_')[0]} frame"],
        headers,
        list(map(str, found.types)),
        sql,
        lasting=True,
    )


def scan_database(table: Table, scratch: Path) -> Scan:
    copy = spare(scratch, "query")
    rows = grids.as_typed(query_rows(table), table) if table.decimal == "," else query_rows(table)
    grid = grids.write_grid("the query", rows, None, copy)
    return _text(["the query"], [copy], replace(grid, first_row=1))


def scan_files(
    con: Connection, table: Table, names: Sequence[str], wanted: Collection[str], scratch: Path
) -> Iterator[Scan]:
    """`wanted` holds the folded headers to look for."""
    located = [(name, *_layout(name, table, wanted, scratch)) for name in names]
    for layout, group in groupby(located, lambda file: file[2]):
        names, paths, _ = zip(*group, strict=True)
        if isinstance(layout, grids.Grid):
            found: Iterable[Scan] = [_text(names, paths, layout)]
        elif layout == "json":
            found = _json(con, names, paths, wanted, table.decimal == ",")
        else:
            found = _parquet(con, names, paths, lasting=all(path.parent != scratch for path in paths))
        for scan in found:
            yield _with_partitions(scan, table, wanted)


def check_lines(name: str, table: Table, wanted: Collection[str], scratch: Path) -> None:
    """Go through a file that DuckDB refused, to raise an error that names the line and the fix."""
    _layout(name, table, wanted, scratch, rewrite=True)


def _layout(
    name: str, table: Table, wanted: Collection[str], scratch: Path, rewrite: bool = False
) -> tuple[Path, grids.Grid | str]:
    path, copy = fetch(name, table, scratch), spare(scratch, name)
    kind = file_format(path)
    if kind == "text":
        grid = grids.text_grid(name, path, table, wanted, copy, rewrite)
        return copy if copy.exists() else path, grid
    if kind == "workbook":
        return copy, grids.sheet_grid(name, path, table, wanted, copy)
    if kind == "json" and (rewrite or table.encoding != "utf-8" or first_bytes(path)[:1] not in b"{["):
        grids.recode(name, path, table, copy)
        return copy, kind
    return path, kind


def _text(names: Sequence[str], paths: Sequence[Path], grid: grids.Grid) -> Scan:
    columns = ", ".join(f"c{place}: 'varchar'" for place in range(len(grid.headers)))
    quote = literal('"' * (len(grid.delimiter) == 1))
    # Files that were joined end to end repeat their header.
    repeated = " and ".join(f"c{n} = {literal(title)}" for n, title in enumerate(grid.headers[:9]) if title)
    sql = f"""select *, file_index::int as _place,
            coalesce({_cells(grid.headers)}) is null or ({repeated or "false"}) is true as _blank
        from read_csv({_listed(paths)}, columns = {{{columns}}}, delim = {literal(grid.delimiter)},
            quote = {quote}, escape = {quote}, skip = {grid.skip}, header = false, auto_detect = false)"""
    return Scan(names, grid.headers, ["VARCHAR"] * len(grid.headers), sql, False, grid.first_row, grid.semicolons)


def _json(
    con: Connection, names: Sequence[str], paths: Sequence[Path], wanted: Collection[str], commas: bool
) -> Iterator[Scan]:
    keys: list[dict[str, None]] = [{} for _ in paths]
    shapes = f"select distinct file_index, json_keys(json) from read_json_objects({_listed(paths)}) order by all"
    for place, found in con.execute(shapes).fetchall():
        keys[place] |= dict.fromkeys(found or ())
    for headers, places in groupby(range(len(paths)), lambda place: list(keys[place] or wanted)):
        own_names, own_paths = zip(*((names[place], paths[place]) for place in places), strict=True)
        pointers = ", ".join(literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in headers)
        cell = "cells[{0}]"
        if commas:  # JSON's own numbers have a point whatever the setting
            cell = r"if(kinds[{0}] = 'DOUBLE', replace(regexp_replace(cells[{0}], '\.0$', ''), '.', ','), cells[{0}])"
        cells = "".join(f"{cell.format(place + 1)} as c{place}, " for place in range(len(headers)))
        sql = f"""select {cells} _place, false as _blank from (
            select json ->> [{pointers}] as cells, json_type(json, [{pointers}]) as kinds, file_index::int as _place
            from read_json_objects({_listed(own_paths)}))"""
        yield Scan(own_names, headers, ["VARCHAR"] * len(headers), sql)


def _parquet(con: Connection, names: Sequence[str], paths: Sequence[Path], lasting: bool) -> Iterator[Scan]:
    # Read together, files would be cast to the types of the first.
    schemas = dict(
        con.execute(f"""
            select file_name, (list(name order by column_id)[2:], list(duckdb_type order by column_id)[2:],
                list(name order by column_id) filter (type = 'INT96'))
            from parquet_schema({_listed(paths, "")}) group by file_name""").fetchall()
    )
    for (written, _, legacy), group in groupby(zip(names, paths, strict=True), lambda file: schemas[str(file[1])]):
        own_names, own_paths = zip(*group, strict=True)
        found = con.sql(f"from read_parquet({_listed(own_paths[:1])})")
        headers = [title if title in written else title.rpartition("_")[0] for title in found.columns]
        cells, types = [f"c{place}" for place in range(len(headers))], list(map(str, found.types))
        # Spark and Hive write instants as INT96, in UTC, though nothing in the file says so.
        for place in (n for n, title in enumerate(headers) if title in (legacy or ()) and types[n] == "TIMESTAMP"):
            cells[place], types[place] = f"make_timestamptz(epoch_us(c{place})) as c{place}", "TIMESTAMP WITH TIME ZONE"
        sql = f"""select {", ".join(cells)}, file_index::int as _place, false as _blank, file_row_number + 1 as _row
            from read_parquet({_listed(own_paths)}) as cells({_cells(headers)})"""
        yield Scan(own_names, headers, types, sql, lasting)


def _with_partitions(scan: Scan, table: Table, wanted: Collection[str]) -> Scan:
    """Folders named `key=value` are columns too; those that the path spells out, only if asked for."""
    spelled = {part for path in [str(table.folder), *table.patterns] for part in Path(path).parts}
    own, values = set(map(grids.fold, scan.headers)), dict[str, list[str]]()
    for place, name in enumerate(scan.names):
        for folder in Path(name).parts[:-1]:
            key, _, value = map(unquote, folder.partition("="))
            if value and grids.fold(key) not in own and (grids.fold(key) in wanted or folder not in spelled):
                if key not in values:
                    values[key] = ["null"] * len(scan.names)
                values[key][place] = "null" if value == "__HIVE_DEFAULT_PARTITION__" else literal(value)
    cells = "".join(f", {pick(v)}::varchar as c{n}" for n, v in enumerate(values.values(), len(scan.headers)))
    headers, types = [*scan.headers, *values], [*scan.types, *["VARCHAR"] * len(values)]
    return replace(scan, headers=headers, types=types, sql=f"select * {cells} from ({scan.sql})")


def _cells(headers: Sequence[str]) -> str:
    return ", ".join(f"c{place}" for place in range(len(headers)))


def _listed(paths: Sequence[Path], options: str = ", hive_partitioning = false") -> str:
    return f"[{', '.join(literal(escape(str(path))) for path in paths)}]{options}"
