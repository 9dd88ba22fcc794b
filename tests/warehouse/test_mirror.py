import os
import pickle
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from recgate.checks.findings import ValidationFailed
from recgate.errors import DataError
from recgate.warehouse import erase, health, mirror

A, B, C = "007,a,2025-01-01 10:00,click,1", "7,b,2025-01-02 10:00,buy,2", "8,a,2025-01-03 10:00,buy,3"


def test_any_series_of_nights_leaves_what_the_files_hold(project, monkeypatch):
    monkeypatch.setattr(health, "HASHES_AT_ONCE", 25)
    monkeypatch.setattr(health, "FEW_TWINS", 12)
    rng, source = random.Random(1), {}
    project.logs |= {"where": "value > 0"}
    for night in range(9):
        name, start = rng.choice("abcd"), datetime(2025, 1, rng.randint(1, 5))
        if night % 3 == 2 and len(source) > 1:
            del source[name := rng.choice(sorted(source))]
            (project.folder / "logs" / f"{name}.csv").unlink()
        else:
            users = ["u1", "u2", f"only{night}"]
            source[name] = [
                (rng.choice(users), rng.choice("xy"), start + timedelta(rng.randrange(3)), "buy", rng.randrange(3))
                for _ in range(30)
            ]
            project.write(name, *source[name])
        log = project.ingest()

        kept = [row for rows in source.values() for row in rows if row[4] > 0]
        assert project.events("user_id, item_id, timestamp::timestamp, event, value") == sorted(kept)
        assert project.sql("select user_id from user_keys order by all") == sorted({r[:1] for r in kept})
        assert (log.rows_read, log.dropped) == (30 * len(source), {"where": 30 * len(source) - len(kept)})
        assert log.last == max(row[2] for row in kept).replace(tzinfo=UTC)
        instants = Counter((row[0], row[2]) for row in kept)
        twins = (len(kept) - len(set(kept)), len(set(kept)) - len(instants))
        assert project.sql("select repeated, tied from state") == [twins]

    shutil.rmtree(project.config.state)
    assert project.ingest().fingerprint == log.fingerprint


def test_the_fingerprint_follows_the_content_and_not_the_layout(project):
    def fingerprint(*contents):
        for file in (project.folder / "logs").iterdir():
            file.unlink()
        for number, rows in enumerate(contents):
            project.write(f"{len(contents)}-{number}", *rows)
        return project.ingest().fingerprint

    assert (whole := fingerprint([A, B, C])) == fingerprint([C], [B, A])
    swapped = [A.replace(",a,", ",b,"), B.replace(",b,", ",a,"), C]
    assert len({whole, fingerprint([A, B, C, C]), fingerprint(swapped)}) == 3


def test_only_new_files_are_read_even_after_the_project_moves(project, monkeypatch, tmp_path):
    project.write("a", A, B)
    project.ingest()
    project.folder = project.folder.rename(tmp_path / "moved")
    project.write("b", C)
    read, real = [], mirror.read_batch
    monkeypatch.setattr(mirror, "read_batch", lambda *given: (read.extend(given[3]), real(*given)))
    log = project.ingest()
    assert [file.path for file in read] == ["logs/b.csv"]
    assert (log.rows, log.new_rows, log.late_rows) == (3, 1, 0)
    assert pickle.loads(pickle.dumps(log)) == log


def test_late_rows_and_vanished_files_are_reported_until_the_log_next_changes(project):
    gone = project.write("a", A)
    project.write("b", C)
    project.ingest()
    gone.unlink()
    project.write("b", C, B)
    night, again = project.ingest(), project.ingest()
    failed = {finding.check: finding for finding in night.findings if not finding.passed}
    assert failed["vanished_files"].examples == ("logs/a.csv",)
    assert "late_rows" in failed
    assert (night.new_rows, night.late_rows, again.new_rows, again.late_rows) == (1, 1, 0, 0)
    assert again.findings == night.findings
    project.write("c", "9,a,2025-01-04,buy,1")
    assert not {"late_rows", "vanished_files"} & project.warnings().keys()


def test_a_database_is_read_whole_each_night(project):
    def night(*rows):
        with closing(sqlite3.connect(project.folder / "shop.db")) as database, database:
            database.execute("create table if not exists log (user_id, item_id, timestamp)")
            database.executemany("insert into log values (?, ?, ?)", [row.split(",")[:3] for row in rows])
        return project.ingest()

    project.logs = {"url": f"sqlite:///{project.folder / 'shop.db'}", "query": "select * from log"}
    night(B)
    second, third = night(A, C), night()
    assert (second.rows, second.new_rows, second.late_rows, third.new_rows) == (3, 2, 1, 0)
    assert third.findings == second.findings


def test_changed_settings_leave_no_stale_rows(project):
    project.write("a", A, B)
    project.ingest()
    project.logs |= {"where": "value > 1"}
    assert project.ingest().rows == 1
    project.settings = {"timezone": "Asia/Ho_Chi_Minh"}
    assert project.ingest().last == datetime(2025, 1, 2, 3, tzinfo=UTC)


def test_a_where_that_reads_another_table_is_applied_afresh(project):
    project.write("a", A, B, C)
    robots = project.folder / "robots.csv"
    project.logs |= {"where": f"item_id not in (select item_id from '{robots}')"}
    for blocked, left in (("a", 1), ("b", 2)):
        robots.write_text(f"item_id\n{blocked}\n")
        assert project.ingest().rows == left


@pytest.mark.parametrize("row", ["9,z,soon,buy,1", "9,z,2025-01-04,buy,999"])
def test_a_batch_that_fails_leaves_the_warehouse_as_it_was(project, row):
    project.settings = {"checks": {"small": {"rows": "value < 10"}}}
    project.write("a", A)
    project.write("b", B)
    project.ingest()
    tables = ("events", "user_keys", "item_keys", "files", "days", "state")
    before = [project.sql(f"from {table} order by all") for table in tables]
    project.write("b", C, row)
    with pytest.raises(ValidationFailed):
        project.ingest()
    assert [project.sql(f"from {table} order by all") for table in tables] == before


def test_integer_and_text_ids_are_the_same_users(project):
    project.logs = {"path": "logs/*.parquet", "where": "user_id <> '5'"}
    for name, ids in (("a", "[7, 5]"), ("b", "['7', '07']")):
        rows = f"select unnest({ids}) as user_id, 1 as item_id, date '2025-01-01' as timestamp"
        duckdb.sql(rows).write_parquet(str(project.folder / "logs" / f"{name}.parquet"))
        project.ingest()
    assert project.events() == [("07", "1"), ("7", "1"), ("7", "1")]
    assert project.sql("select count(*) from user_keys") == [(2,)]


def test_a_fixed_split_needs_no_times(project):
    project.settings = {"split": {"kind": "fixed", "truth": "truth.csv"}}
    project.write("a", "1,a", "1,b", "1,b", header="user_id,item_id")
    log = project.ingest(scheduled=True)
    assert (log.rows, log.first, log.last) == (3, None, None)
    assert [finding.check for finding in log.findings if not finding.passed] == ["repeated_rows"]


def test_a_log_past_the_size_limit_is_refused(project, monkeypatch):
    monkeypatch.setattr(mirror, "MAX_ROWS", 2)
    project.write("a", A, B)
    project.ingest()
    project.write("b", C)
    with pytest.raises(DataError, match="3 rows; the limit is 2"):
        project.ingest()


def test_online_retail_has_its_published_counts(project, public_data):
    columns = {"user_id": "CustomerID", "item_id": "StockCode", "timestamp": "InvoiceDate", "value": "Quantity"}
    project.logs = {"path": str(public_data / "online-retail" / "online_retail.parquet"), "columns": columns}
    with pytest.raises(ValidationFailed, match=r"no CustomerID \(user_id\): 135,080"):
        project.ingest()
    project.logs |= {"where": "user_id is not null and value > 0"}
    log = project.ingest()
    assert (log.rows_read, log.rows) == (541_909, 266_518 + 131_406)


def test_a_file_that_shrinks_is_reported_and_one_that_is_renamed_is_not(project):
    file = project.write("a", A, B, C)
    project.ingest()
    file.rename(file.with_stem("b"))
    assert not {"late_rows", "vanished_files"} & project.warnings().keys()
    project.write("b", C)
    assert project.warnings()["vanished_files"].examples == ("logs/b.csv",)


@pytest.mark.parametrize("change", ["erase", "where"])
def test_a_rebuild_does_not_hide_a_vanished_file(project, change):
    gone = project.write("a", A)
    project.write("b", B, C)
    project.ingest()
    gone.unlink()
    erase(project.config, ["nobody"]) if change == "erase" else project.logs.update(where="user_id <> 'nobody'")
    assert project.warnings()["vanished_files"].examples == ("logs/a.csv",)


def test_a_rewrite_that_keeps_size_and_time_is_read(project):
    before = project.write("a", "1,a,2025-01-01,,").stat()
    project.ingest()
    os.utime(project.write("a", "1,b,2025-01-01,,"), ns=(before.st_atime_ns, before.st_mtime_ns))
    project.ingest()
    assert project.events() == [("1", "b")]
