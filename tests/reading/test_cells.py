import io
import unicodedata
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recgate.errors import ConfigError, DataError
from recgate.reading import Column, read, stage

TIME, NUMBER = [Column("x", "time")], [Column("x", "number")]
MOMENT = datetime(2024, 1, 13, 15, 4, 5, tzinfo=UTC)


def column(*cells, delimiter=","):
    return f"n{delimiter}x\n" + "".join(f'1{delimiter}"{cell}"\n' for cell in cells)


def test_ids_stay_as_written(rows):
    written = ["007", "NA", "1e5", "1.10", "17850.0", " a b\t", unicodedata.normalize("NFD", "Nguyễn")]
    expected = ["007", "NA", "1e5", "1.10", "17850", "a b", "Nguyễn"]
    assert rows(pa.table({"x": written}), [Column("x", "id")]) == [(cell,) for cell in expected]


def test_float_and_decimal_ids_become_integers_unless_digits_are_lost(rows):
    ids = [Column("x", "id", nullable=True)]
    assert rows(pa.table({"x": [17850.0, np.nan, 1e15]}), ids) == [("17850",), (None,), ("1" + "0" * 15,)]
    assert rows(pa.table({"x": [Decimal("10.00")]}), ids) == [("10",)]
    with pytest.raises(DataError, match="lost digits"):
        rows(pa.table({"x": [2.0**60]}), ids)


def test_text_is_trimmed_and_lists_are_joined(rows):
    frame = pa.table({"x": [" a ", " "], "y": [["b", "c"], []]})
    assert rows(frame, [], rest="text") == [("a", "b|c"), (None, None)]


def test_every_spelling_of_a_moment_is_that_moment(con, table, rows):
    con.execute("set timezone = 'Asia/Ho_Chi_Minh'")
    spellings = [
        *("2024-01-13 15:04:05 UTC", "2024-01-13 22:04:05", "2024-01-13T15:04:05.000Z", "2024/1/13 22:04:05"),
        *("2024-01-13T10:04:05-05:00", "2024-01-13 20:34:05 +0530", "13/01/2024 10:04:05 pm"),
        *("13 Jan 2024 22:04:05", "January 13, 2024 10:04:05 PM", "20240113220405", "20240113T150405Z"),
        *(f"1705158245{zeros}" for zeros in ("", ".0", "000", "000000", "000000000")),
    ]
    assert rows(table(column(*spellings)), TIME) == [(MOMENT,)] * len(spellings)


def test_typed_times(con, rows):
    con.execute("set timezone = 'Asia/Ho_Chi_Minh'")
    midnight = datetime(2024, 1, 12, 17, tzinfo=UTC)
    assert rows(pa.table({"x": [date(2024, 1, 13)]}), TIME) == [(midnight,)]
    epochs = pa.table({"x": [20240113, 1705158245, 1705158245_000_001_999]})
    assert rows(epochs, TIME) == [(midnight,), (MOMENT,), (MOMENT.replace(microsecond=1),)]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"])
def test_times_without_an_offset_agree_with_the_zone_database(zone, con):
    con.execute("set timezone = ?", [zone])
    seconds = np.random.default_rng(0).integers(-(10**8), 2_100_000_000, 5000)
    clocks = pd.to_datetime([*seconds, *range(1_293_840_000, 1_330_000_000, 1800)], unit="s")
    read(con, "found", pd.DataFrame({"x": clocks}), TIME)
    found = con.execute("select epoch(x) as x from found").fetchnumpy()["x"]
    # A repeated hour is taken as its second pass; a skipped one has no right answer.
    expected = clocks.tz_localize(zone, ambiguous=np.zeros(len(clocks), bool), nonexistent="NaT")
    assert np.array_equal(found[expected.notna()], expected.dropna().as_unit("s").asi8)


@pytest.mark.parametrize("cell", ["01/02/2024", "13/02/24", "01-02-24 10:00"])
def test_an_ambiguous_date_names_the_setting(cell, table, con):
    source = table({"1.csv": column("31/01/2024"), "2.csv": column("2024-01-01", cell)})
    with pytest.raises(DataError, match=rf"2\.csv, row 3: x is '{cell}'.*time_format"):
        stage(con, "found", source, TIME)


def test_time_format_settles_it(table, rows):
    assert rows(table(column("01/02/24"), time_format="%d/%m/%y"), TIME) == [(datetime(2024, 2, 1, tzinfo=UTC),)]
    with pytest.raises(ConfigError, match="time_format"):
        rows(table(column("01/02/24"), time_format="%Q"), TIME)


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["1.234", "2"], ",", [1.234, 2]),
        (["1.234", "2,5"], ",", [1234, 2.5]),
        (["1.234", "0.125"], ";", [1.234, 0.125]),
        (["1.234", "1.000.000"], ";", [1234, 1e6]),
        (["1,234", "0.5", "TRUE"], ",", [1234, 0.5, 1]),
        (["1\u00a0234,5", "\u22121,5e-3"], ";", [1234.5, -0.0015]),
    ],
)
def test_a_file_shows_its_decimal_mark(cells, delimiter, expected, table, rows):
    assert rows(table(column(*cells, delimiter=delimiter)), NUMBER) == [(value,) for value in expected]


@pytest.mark.parametrize(("cell", "delimiter", "decimal"), [("1,234", ",", "."), ("1.234", ";", ",")])
def test_an_ambiguous_number_names_the_setting(cell, delimiter, decimal, table, rows):
    text = column("5", cell, delimiter=delimiter)
    with pytest.raises(DataError, match=r"row 3.*Set decimal"):
        rows(table(text), NUMBER)
    assert rows(table(text, decimal=decimal), NUMBER) == [(5,), (1234,)]


@pytest.mark.parametrize(
    ("columns", "good", "bad"),
    [
        (NUMBER, "1.5", ["abc", "NaN", "-inf", "1e999", "1,2,3"]),
        (TIME, "2024-01-01", ["2024-02-30", "20241301", "45296.35", "infinity", "1.7E+09", "2024-01-01 10:00:00 BST"]),
    ],
)
def test_stage_keeps_what_read_refuses(columns, good, bad, table, con):
    source = table(column(good, *bad, ""))
    stage(con, "found", source, columns)
    found = con.execute("select x is null, _bad_x from found").fetchall()
    assert found == [(False, None), *((True, cell) for cell in bad), (True, None)]
    with pytest.raises(DataError, match=rf"t\.csv, row 3: x is '{bad[0]}'"):
        read(con, "found", source, columns)


def test_vectors_come_from_lists_numbers_and_text(table, rows):
    frame = pa.table({"a": [[0.5, 2]], "b": [3], "c": ["[4, 5]"]})
    assert rows(frame, [], rest="vector") == [([0.5, 2], [3], [4, 5])]
    assert rows(table(column("1,5")), [Column("x", "vector")]) == [([1.5],)]
    for broken in (np.nan, None):
        with pytest.raises(DataError, match="row 2: a is"):
            rows(pa.table({"a": [[1, 2], [1, broken]]}), [], rest="vector")


def test_frames_are_checked_too(rows):
    with pytest.raises(DataError, match="row 2: x is 'inf'"):
        rows(pa.table({"x": [1, np.inf]}), [Column("x", "number", nullable=True)])
    with pytest.raises(DataError, match="row 2: x is missing"):
        rows(pa.table({"x": [1, None]}), [Column("x", "id")])
    with pytest.raises(ConfigError, match="no table"):
        rows(3, NUMBER)


def workbook(*sheets):
    with pd.ExcelWriter(file := io.BytesIO(), "openpyxl") as book:
        for number, sheet in enumerate(sheets):
            pd.DataFrame(sheet).to_excel(book, sheet_name=f"s{number}", index=False)
    return {"t.xlsx": file.getvalue()}


def test_sparks_times_are_instants(con, table, rows):
    pq.write_table(pa.table({"x": [MOMENT]}), file := io.BytesIO(), flavor="spark")
    con.execute("set timezone = 'Asia/Ho_Chi_Minh'")
    assert rows(table({"t.parquet": file.getvalue()}), TIME) == [(MOMENT,)]


def test_a_format_that_ends_in_z_is_in_utc(con, table, rows):
    con.execute("set timezone = 'Asia/Ho_Chi_Minh'")
    assert rows(table(column("13.01.2024 15:04:05Z"), time_format="%d.%m.%Y %H:%M:%SZ"), TIME) == [(MOMENT,)]


@pytest.mark.parametrize("slip", ["%d/%M/%Y", "%Y-%m-%d %H:%m", "dd/mm/yyyy"])
def test_a_slip_in_the_time_format_is_refused(table, slip):
    with pytest.raises(ValueError, match="%m is the month"):
        table(column("x"), time_format=slip)


def test_dates_that_a_spreadsheet_half_converted_are_refused(table, rows):
    with pytest.raises(DataError, match="swapped day and month"):
        rows(table(workbook({"n": 1, "x": [datetime(2024, 12, 3), "13/03/2024"]})), TIME)


def test_a_table_that_goes_on_in_another_sheet_is_not_cut_short(table, rows):
    with pytest.raises(DataError, match="Set sheet"):
        rows(
            table(workbook({"a": [1], "b": 2, "c": 3}, {"a": [1], "b": 2})), [Column(n, "id", n != "c") for n in "abc"]
        )


@pytest.mark.parametrize("kind", ["workbook", "json"])
def test_typed_numbers_ignore_the_decimal_mark_and_gain_no_point(table, rows, kind):
    cells = {"x": [1.125, 2.0], "event": [4.0, 1.0]}
    files = workbook(cells) if kind == "workbook" else {"t.json": pd.DataFrame(cells).to_json(orient="records")}
    assert rows(table(files, decimal=","), [*NUMBER, Column("event", "text")]) == [(1.125, "4"), (2, "1")]


@pytest.mark.parametrize("text", ["9704123456789012.0", "1.23457E11", "1.23457E+11"])
def test_an_id_that_has_been_a_long_float_is_refused_in_any_source(table, rows, text):
    for source in (table(column(text)), pa.table({"x": [text]})):
        with pytest.raises(DataError, match="lost digits"):
            rows(source, [Column("x", "id")])
