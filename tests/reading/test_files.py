import bz2
import gzip
import lzma
import subprocess
import sys
import zipfile
from datetime import UTC, datetime

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recgate.errors import ConfigError, DataError
from recgate.reading import Column, MissingColumn, Table, files, read, release, stage

LOG = [Column("user_id", "id"), Column("timestamp", "time"), Column("value", "number")]
PAIR = [Column("a", "id"), Column("b", "id")]
CLEAN = "user_id,timestamp,value\n007,2024-01-31 08:30:00,1234.5\n17850,2024-02-01 00:00:00,2\n"
EXPECTED = [("007", datetime(2024, 1, 31, 8, 30, tzinfo=UTC), 1234.5), ("17850", datetime(2024, 2, 1, tzinfo=UTC), 2)]
JSON = (
    '{"user_id": "007", "timestamp": "2024-01-31T08:30:00Z", "value": 1234.5}\n',
    '{"value": 2, "user_id": 17850, "timestamp": 1706745600000}\n',
)
SAVED = {
    "clean.csv": CLEAN,
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "bom-crlf.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed-line-ends.csv": CLEAN.replace("\n", "\r\n", 2),
    "title.csv": 'Sales; "all"\nExported,today\n\n' + CLEAN,
    "empty-rows.csv": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "headers.csv": CLEAN.replace("user_id,timestamp", " User ID ,TIMESTAMP"),
    "padded.csv": CLEAN.replace(",", " , ").replace("007", "\u00a0007"),
    "trailing-delimiter.csv": CLEAN.replace("\n", ",\n"),
    "joined.csv": CLEAN.replace("17850", "user_id,timestamp,value\n17850"),
    "spreadsheet.csv": "user_id;timestamp;value\n007;31.01.2024 8:30;1.234,5\n17850.0;01.02.2024;2\n",
    "american.csv": 'user_id,timestamp,value\n007,1/31/2024 8:30 AM,"1,234.50"\n17850,2/1/2024,2\n',
    "log.csv.gz": gzip.compress(CLEAN.encode()),
    "log.csv.bz2": bz2.compress(CLEAN.encode()),
    "log.csv.xz": lzma.compress(CLEAN.encode()),
    "log.csv.zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "log.jsonl": "".join(JSON),
    "bom.jsonl": "\ufeff" + "\r\n".join(JSON),
    "log.jsonl.gz": gzip.compress("".join(JSON).encode()),
    "array.json": f"[{','.join(JSON)}]",
    "it's [1].csv": CLEAN,
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(name, table, rows):
    assert rows(table({name: SAVED[name]}, path=name), LOG) == EXPECTED


def test_a_file_gives_the_same_rows_among_others(table, rows):
    names = ["american.csv", "clean.csv", "log.jsonl", "spreadsheet.csv", "title.csv"]
    assert rows(table({name: SAVED[name] for name in names}), LOG) == EXPECTED * len(names)


def test_a_zip_of_one_file_is_read(tmp_path, rows):
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("log.csv", CLEAN)
    assert rows(tmp_path / "log.zip", LOG) == EXPECTED


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_frames_are_read(make, rows):
    frame = make({c.name: [row[place] for row in EXPECTED] for place, c in enumerate(LOG)})
    assert rows(frame, LOG, "*") == [(*row, "the found frame", n) for n, row in enumerate(EXPECTED, 1)]


def test_a_workbook_is_read_from_the_sheet_with_the_columns(tmp_path, rows):
    book, path = openpyxl.Workbook(), str(tmp_path / "log.xlsx")
    book.active.append(["Notes"])
    sheet = book.create_sheet("2024")
    for row in [["Sales"], [], [column.name for column in LOG], ["007", datetime(2024, 1, 31, 8, 30), 1234.5]]:
        sheet.append(row)
    sheet.append([17850, datetime(2024, 2, 1), 2])
    book.save(path)
    assert rows(path, LOG, "* exclude (_file)") == [(*EXPECTED[0], 4), (*EXPECTED[1], 5)]

    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(DataError, match="Set sheet"):
        rows(path, LOG)
    assert rows(Table(path=path, sheet="2024"), LOG) == EXPECTED


@pytest.mark.parametrize("before", [0, 5000])
@pytest.mark.parametrize("line", ["1", "1,2,3", '1,"2', "1," + "x" * 3_000_000], ids=lambda line: line[:5])
def test_a_broken_row_is_an_error_that_names_its_line(line, before, table, rows):
    with pytest.raises(DataError, match=rf"t\.csv, line {before + 2}:"):
        rows(table("a,b\n" + "1,2\n" * before + line + "\n3,4\n"), PAIR)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", "1,2,3\na,b,c\n4,5,6\n", "line 1: data above the header"),
        ("t.csv.gz", gzip.compress(b"a,b\n" + b"1,2\n" * 9999)[:-12], "Cannot unpack t.csv.gz"),
        ("t.parquet", b"PAR1 cut short", "t.parquet"),
        ("t.xlsx", "a,b\n", "workbook t.xlsx"),
        ("t.jsonl", '{"a": 1, "b": 2}\n{"a": 1,\n', "t.jsonl"),
        ("t.csv", "a,b,a\n1,2,3\n", "2 columns named 'a'"),
        ("t.csv", "a,b\n1.23457E+11,2\n", "lost digits"),
        ("t.csv", "a,b\n1,2\n".encode("utf-16"), "set encoding"),
        ("t.csv", ("a,b\n" + "1,2\n" * 9999 + "é,2\n").encode("cp1252"), "set encoding"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unreadable_file_is_refused_with_the_cause(name, content, message, table, rows):
    with pytest.raises(DataError, match=message):
        rows(table({name: content}), PAIR)


def test_a_named_encoding_is_used(table, rows):
    assert rows(table("a\tb\nHuế\t2\n".encode("utf-16"), encoding="utf-16"), PAIR) == [("Huế", "2")]


def test_rows_are_numbered_as_a_spreadsheet_shows_them(table, rows):
    source = table({"1.csv": "a,b\nx,1\n,\ny,2\n", "2.csv": "Title\nb,a\n\n3,z\n", "3.csv": "a,b\nw,4\n"})
    expected = [("x", "1.csv", 2), ("y", "1.csv", 4), ("z", "2.csv", 4), ("w", "3.csv", 2)]
    assert rows(source, PAIR, "a, _file, _row") == expected


def test_odd_lines_far_down_are_read_and_counted_inside_a_transaction(table, con, rows):
    con.begin()
    for odd in ("\n", " \n", "1,2\r\n"):
        assert rows(table("a,b\n" + "1,2\n" * 999 + odd + "3,4"), PAIR, "a, _row")[-1] == ("3", 1002)
    with pytest.raises(DataError, match="line 1001"):
        rows(table("a,b\n" + "1,2\n" * 999 + "3"), PAIR)


def test_large_files_keep_their_order(table, con):
    text = "a,b\n" + "".join(f"{n},{'x' * 60}\n" for n in range(2, 200_000))
    read(con, "found", table({"1.csv": text, "2.csv": text}), PAIR)
    assert con.execute("select count(*), bool_and(a::int = _row) from found").fetchall() == [(399_996, True)]


def test_headerless_files_of_trec_and_movielens(table, rows):
    trec = table("301 \t Q0  more junk\n 302\tQ1\n", delimiter="whitespace", header=["a", "b"])
    assert rows(trec, PAIR) == [("301", "Q0"), ("302", "Q1")]
    movies = table('01::"Great" Gatsby: A Film\n02::12" Single, The\n', delimiter="::", header=["a", "b"])
    assert rows(movies, PAIR, "a, b, _row") == [("01", '"Great" Gatsby: A Film', 1), ("02", '12" Single, The', 2)]


def test_parquet_files_keep_their_own_types_and_partitions(tmp_path, table, rows):
    parts = {"b=01/x": {"a": [1], "value": [1]}, "b=a%20b/x": {"value": [1.5], "a": ["02"]}}
    source = table({f"{name}.parquet": b"" for name in parts} | {"_SUCCESS": ""}, path=".")
    for name, part in parts.items():
        pq.write_table(pa.table(part), tmp_path / f"{name}.parquet")
    assert rows(source, [*PAIR, LOG[2]]) == [("1", "01", 1), ("02", "a b", 1.5)]


def test_typed_parquet_is_not_copied_and_keeps_integer_ids(tmp_path, con, rows):
    pq.write_table(pa.table({"a": [7], "b": [" 8.0"]}), tmp_path / "t.parquet")
    assert rows(tmp_path / "t.parquet", PAIR) == [(7, "8")]
    assert con.execute("from duckdb_tables()").fetchall() == []


def test_files_are_stamped_and_staged_one_by_one(table, con):
    source = table({"b=2/t.csv": "a\ny\n", "b=1/t.csv": "a\nx\n"})
    first, second = files(source)
    stage(con, "found", source, PAIR, only=[second])
    assert con.execute("from found").fetchall() == [("y", "2", second.path, 2)]
    stage(con, "found", source, PAIR, only=[])
    assert con.execute("from found").fetchall() == []
    after = files(table({"b=2/t.csv": "a\nyz\n"}))
    assert (after[0] == first, after[1] == second) == (True, False)
    with pytest.raises(DataError, match="No file matches"):
        files(table({}, path="*.parquet"))


def test_columns_are_mapped_and_optional_ones_are_null(table, con, rows):
    columns = [Column("a", "id"), Column("b", "time", required=False)]
    assert read(con, "found", table("ID,Id\n1,2\n", columns={"a": "Id"}), columns) == ["a"]
    assert con.execute("select a, b from found").fetchall() == [("2", None)]
    with pytest.raises(MissingColumn, match="no column 'when', only 'a'"):
        rows(table("a\n1\n", columns={"b": "when"}), columns)
    with pytest.raises(ConfigError, match="Did you mean 'user_id'"):
        rows(table(CLEAN, columns={"user": "x"}), LOG)


def test_the_rest_comes_by_name_in_file_order(table, con, rows, tmp_path):
    source = table(',"z""; --",a,b\n0,1,x,\n')
    assert read(con, "found", source, PAIR[:1], rest="number") == ["a", 'z"; --', "b"]
    assert con.execute("from found").fetchall() == [("x", 1, None, "t.csv", 2)]
    pq.write_table(pa.table({"a": [1], "b": [2], "B": [3]}), tmp_path / "t.parquet")
    frame = pd.DataFrame([[1, 2, 3]], columns=["a", "b", "b"])
    for repeated in (table("a,b,b\n1,2,3\n", path="t.csv"), frame, tmp_path / "t.parquet"):
        with pytest.raises(DataError, match="'b' is repeated"):
            rows(repeated, PAIR[:1], rest="number")


def test_release_leaves_nothing_behind(table, con):
    for source in (table(CLEAN), pa.table({"user_id": [1]})):
        read(con, "found", source, LOG[:1])
    release(con, "found")
    assert con.execute("show tables").fetchall() == []


def test_local_files_need_no_heavy_import(table, tmp_path):
    table({"t.csv": CLEAN})
    pq.write_table(pa.table({"user_id": [1]}), tmp_path / "t.parquet")
    script = """
import sys
from recgate.database import connect
from recgate.reading import Column, read
read(connect(), "found", "t.*", [Column("user_id", "id")])
print({"pandas", "pyarrow", "fsspec", "sqlalchemy"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "set()\n"


def test_public_files_lose_no_row(public_data, rows):
    for path, delimiter, header in [
        (public_data / "movietweetings/movies.dat", "::", ["a", "b", "genres"]),
        (public_data / "trec/results.trunc", "whitespace", ["a", "q", "b"]),
    ]:
        lines = [line.split("::" if delimiter == "::" else None) for line in path.read_text().splitlines()]
        found = rows(Table(path=str(path), delimiter=delimiter, header=header), PAIR, "a")
        assert found == [(line[0],) for line in lines if line]
