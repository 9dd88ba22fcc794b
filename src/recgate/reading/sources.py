"""Files and frames as untyped relations."""

import glob
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from recgate.database import Connection, literal
from recgate.errors import DataError
from recgate.reading.table import Table

Source: TypeAlias = Table | str | Path | Any


@dataclass(frozen=True)
class File:
    path: str
    stamp: str


def files(table: Table) -> list[File]:
    found = set()
    for pattern in [table.path] if isinstance(table.path, str) else table.path or []:
        paths = glob.glob(str(table.folder / pattern), recursive=True)
        if not paths:
            raise DataError(f"No file matches {table.folder / pattern}.")
        found.update(paths)
    return [File(p, f"{Path(p).stat().st_size}-{Path(p).stat().st_mtime_ns}") for p in sorted(found)]


def scan(con: Connection, name: str, source: Source, only: list[File] | None) -> tuple[str, bool]:
    if not isinstance(source, Table):
        con.register(f"{name}_frame", source)
        return f"select *, 'the frame' as _file, row_number() over () as _row from {name}_frame", True
    paths = [file.path for file in (files(source) if only is None else only)]
    listed = f"[{', '.join(map(literal, paths))}], filename = '_file', union_by_name = true"
    if paths[0].endswith(".parquet"):
        return f"select *, file_row_number + 1 as _row from read_parquet({listed})", True
    if ".json" in paths[0]:
        return f"select *, row_number() over () as _row from read_json({listed})", False
    listed += f", all_varchar = true, header = {not source.header}"
    if source.header:
        listed += f", names = [{', '.join(map(literal, source.header))}]"
    if source.delimiter:
        listed += f", delim = {literal(source.delimiter)}"
    return f"select *, row_number() over () + 1 as _row from read_csv({listed})", False
