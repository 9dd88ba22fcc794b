"""Delimited text and workbooks: where the header is, and how the rows below it reach DuckDB.

DuckDB reads a regular file where it lies. Any other grid is first written out as a regular one.
"""

import csv
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path
from typing import TextIO

from recgate.errors import ConfigError, DataError, suggest
from recgate.reading.table import Table

HEAD = 50
"""The header is looked for in this many rows."""

_BLANK_LINE = re.compile(rb"\n(?:[ \t\x1a]+(?![^\r\n])|\r?\n[^\r\n])")
_LATE_DAY = re.compile(r"(\d\d?[-/.])?(1[3-9]|[23]\d)([-/.]\d\d?)?[-/.]\d{2,4}\b")

Row = Sequence[object]


@dataclass(frozen=True)
class Grid:
    """The layout of a regular file. Its first record is row `first_row` of what the user sees."""

    headers: tuple[str, ...]
    first_row: int
    delimiter: str = ","
    skip: int = 0
    semicolons: bool = False


def fold(header: object) -> str:
    """What headers are matched by: `User ID` is `user_id`."""
    return "_".join(unicodedata.normalize("NFC", str(header)).casefold().split())


def head(name: str, path: Path, table: Table, wanted: Collection[str] = ()) -> tuple[str, list[Row]]:
    """The delimiter of a text file and its first rows."""
    with _decoded(name, path, table) as file:
        lines = list(islice(file, HEAD))
    if "\0" in "".join(lines[:1]):
        raise _not_text(name, table)
    splits: dict[str, list[Row]] = {}
    usual = [mark for mark in ("\t", ";", ",", "::", "|") if mark in "".join(lines)] or [","]
    for delimiter in [table.delimiter.replace(r"\t", "\t")] if table.delimiter else usual:
        rows = splits[delimiter] = []
        with suppress(csv.Error):
            rows.extend(_split(lines, delimiter))

    def fit(delimiter: str) -> tuple[int, int, int]:
        rows = [row for row in splits[delimiter] if any(row)]
        if table.header:
            return sum(len(row) == len(table.header) for row in rows), 0, 0
        names, header = _header(rows, wanted)
        width = len(rows[header]) if rows else 0
        return names, sum(len(row) == width > 1 for row in rows), width

    best = max(splits, key=fit) if len(splits) > 1 else delimiter
    return best, splits[best]


def text_grid(name: str, path: Path, table: Table, wanted: Collection[str], copy: Path, rewrite: bool) -> Grid:
    """The layout of a text file, or of `copy` where that had to be written."""
    delimiter, rows = head(name, path, table, wanted)
    above = _title_rows(name, rows, table, wanted)
    headers, skip = tuple(table.header or map(str, rows[0] if rows else ())), int(not table.header)
    plain = headers and not above and len(delimiter) < 3 and table.encoding == "utf-8" and not rewrite
    if plain and all(len(row) == len(headers) for row in rows if row) and _even_lines(path):
        return Grid(headers, skip + 1, delimiter, skip, delimiter == ";")
    with _decoded(name, path, table) as file:
        split: Iterator[Row] = _split(file, delimiter)
        if delimiter == "whitespace" and table.header:
            split = (row[: len(table.header)] for row in split)
        return write_grid(name, islice(split, above, None), table.header, copy, above, delimiter == ";")


def sheet_grid(name: str, path: Path, table: Table, wanted: Collection[str], copy: Path) -> Grid:
    """Write to `copy` the one sheet of a workbook that has the columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            if table.sheet and table.sheet not in book.sheet_names:
                raise ConfigError(f"{name} has no sheet {table.sheet!r}. {suggest(table.sheet, book.sheet_names)}")
            titles = [table.sheet] if table.sheet else book.sheet_names
            sheets = {
                title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(skip_empty_area=False)
                for title in titles
            }
    except CalamineError as error:
        raise DataError(f"Cannot read the workbook {name}: {error}. Save it again.") from None
    fits = {title: (_header(rows[:HEAD], wanted)[0], bool(rows)) for title, rows in sheets.items()}
    best, *others = [title for title in fits if fits[title] == max(fits.values())]
    headers = {t: set(map(fold, rows[_header(rows[:HEAD], wanted)[1]])) - {""} for t, rows in sheets.items() if rows}
    others += [t for t in headers if t != best and fits[t][0] > 1 and headers[t] <= headers[best]]  # it goes on there
    if others and sheets[best]:
        raise DataError(f"{name}: the table could be on {best!r} or {others[0]!r}. Set sheet to one of them.")
    above = _title_rows(name, sheets[best][:HEAD], table, wanted)
    for title, *cells in zip(*sheets[best][above:], strict=False):
        if fold(title) in wanted and _half_converted(cells):
            raise DataError(
                f"{name}: {title} mixes dates with text that did not pass for one, so the spreadsheet has probably "
                "swapped day and month. Use the file that it was opened from."
            )
    return write_grid(name, as_typed(sheets[best][above:], table), table.header, copy, above)


def as_typed(rows: Iterable[Row], table: Table) -> Iterator[Row]:
    """Numbers as a person would type them into this table: 4, not 4.0, and with its decimal mark."""

    def typed(number: float) -> object:
        return (
            int(number)
            if number.is_integer() and abs(number) < 2**53
            else str(number).replace(".", table.decimal or ".")
        )

    return ([typed(cell) if isinstance(cell, float) else cell for cell in row] for row in rows)


def _half_converted(cells: Sequence[object]) -> bool:
    latest = max((cell.day for cell in cells if isinstance(cell, date)), default=31)
    return latest <= 12 and any(isinstance(cell, str) and _LATE_DAY.match(cell) for cell in cells)


def write_grid(
    name: str, rows: Iterator[Row], header: Row | None, copy: Path, above: int = 0, semicolons: bool = False
) -> Grid:
    """Write `rows`, which start with their header unless one is given, as a regular file."""
    first_row = above + 1 + (not header)
    number = above
    try:
        headers = tuple(map(str, header or next(rows, ())))
        if not headers:
            raise DataError(f"{name} is empty: it has not even a header. Export it again, or remove it.")
        width, number = len(headers), first_row - 1
        named = max((place for place, title in enumerate(headers, 1) if title.strip()), default=width)
        with copy.open("w", encoding="utf-8", newline="") as file:
            write = csv.writer(file).writerow
            for number, row in enumerate(rows, first_row):
                if len(row) != width:
                    filled = [place for place, cell in enumerate(row) if str(cell).strip(" \t\x1a")]
                    if filled and (len(row) < named or filled[-1] >= width):
                        raise DataError(
                            f"{name}, line {number}: {len(row)} fields where {width} are expected: "
                            f"{str(list(row))[:200]}. Repair or remove the line, or set delimiter."
                        )
                    row = [*(row if filled else ()), *[""] * width][:width]
                write(row)
    except csv.Error as error:
        fix = 'Close each quote, double those inside a field ("") and keep fields under 128 kB.'
        raise DataError(f"{name}, line {number + 1}: {error}. {fix}") from None
    return Grid(headers, first_row, semicolons=semicolons)


def _even_lines(path: Path) -> bool:
    """Whether all lines end alike, which DuckDB insists on, and none is blank, which it would not count."""
    with path.open("rb") as file:
        crlf = file.readline().endswith(b"\r\n")
        file.seek(0)
        while lines := file.read(1 << 20) + file.readline():
            if lines.count(b"\r") != (crlf and lines.count(b"\n")) or _BLANK_LINE.search(b"\n" + lines):
                return False
    return True


def _title_rows(name: str, rows: Sequence[Row], table: Table, wanted: Collection[str]) -> int:
    """How many rows stand above the header. They are skipped, so none may look like data."""
    names, above = (0, 0) if table.header else _header(rows, wanted)
    for number, row in enumerate(rows[:above] if names else (), 1):
        full = len(row) == len(rows[above]) > 2 and "" not in row
        if full and any(str(cell)[0].isdigit() for cell in row):
            raise DataError(f"{name}, line {number}: data above the header in line {above + 1}. Move it below.")
    return above


def _header(rows: Sequence[Row], wanted: Collection[str]) -> tuple[int, int]:
    """The count of wanted names in the header, and its place: the first row with most, or a full one."""
    names = [len({fold(cell) for cell in row}.intersection(wanted)) for row in rows]
    if any(names):
        return max(names), names.index(max(names))
    filled = [sum(cell != "" for cell in row[1:]) for row in rows]  # pandas leaves its index unnamed
    return 0, next((place for place, row in enumerate(rows) if any(row) and filled[place] == max(filled)), 0)


def _split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == "whitespace":
        return (line.split() for line in lines)
    if len(delimiter) > 1:
        return (line.rstrip("\r\n").split(delimiter) if line.strip() else [] for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True)


@contextmanager
def _decoded(name: str, path: Path, table: Table) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig" if table.encoding == "utf-8" else table.encoding, newline="") as file:
            yield file
    except UnicodeError:
        raise _not_text(name, table) from None


def recode(name: str, path: Path, table: Table, copy: Path) -> None:
    """Write the text of a file to `copy` as plain UTF-8."""
    with _decoded(name, path, table) as file, copy.open("w", encoding="utf-8", newline="") as target:
        target.writelines(file)


def _not_text(name: str, table: Table) -> DataError:
    fix = "Save it as UTF-8, or in a config, set encoding (such as utf-16, cp1252 or cp1258)."
    return DataError(f"{name} is not text in the encoding {table.encoding}. {fix}")
