import os
import socket
import sqlite3
import sys
import traceback
from contextlib import closing
from datetime import UTC, datetime
from uuid import uuid4

import pytest
from pydantic import ValidationError

from recgate.errors import ConfigError, DataError, ServiceError
from recgate.reading import Column, Table, files, secrets

LOG = [Column("user_id", "id"), Column("timestamp", "time"), Column("value", "number", nullable=True)]
MOMENT = datetime(2024, 1, 2, 3, tzinfo=UTC)


def service(variable):
    return os.environ.get(variable) or pytest.skip(f"set {variable}; .ci/services.sh starts the server")


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def s3(monkeypatch):
    import s3fs

    monkeypatch.setenv("AWS_ENDPOINT_URL", service("RECGATE_TEST_S3"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "testing")
    s3fs.S3FileSystem.clear_instance_cache()
    yield s3fs.S3FileSystem(skip_instance_cache=True)
    s3fs.S3FileSystem.clear_instance_cache()


def test_sqlite_is_found_beside_the_config_and_left_as_it_is(tmp_path, table, rows):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.executescript("""create table log (user_id, timestamp, value);
            insert into log values ('007', '2024-01-02 03:00', 1.5), (8, 1704164400, null)""")
    with pytest.raises(DataError):
        rows(table({}, url="sqlite:///shop.db", query="drop table log"), LOG)
    source = table({}, url="sqlite:///shop.db", query="select * from log where user_id not like ':x%'")
    assert rows(source, LOG) == [("007", MOMENT, 1.5), ("8", MOMENT, None)]
    assert files(source) == []
    with pytest.raises(DataError, match="no such table"):
        rows(table({}, url="sqlite:///shop.db", query="select * from lag"), LOG)
    with pytest.raises(DataError, match="no database"):
        rows(table({}, url="sqlite:///shap.db", query="select 1"), LOG)


def test_postgres_with_a_password_from_the_environment_or_a_secret(monkeypatch, rows):
    import sqlalchemy as sa

    url = sa.make_url(service("RECGATE_TEST_POSTGRES"))
    monkeypatch.setenv("SHOP_PASSWORD", url.password)
    query = """select 9007199254740993 as user_id, timestamptz '2024-01-02 10:00+07' as timestamp,
        1.234::numeric as value from generate_series(1, 25000) as n where n % 2 = 0"""

    def source(password, query=query):
        return Table(url=str(url).replace("***", password), query=query)

    expected = [("9007199254740993", MOMENT, 1.234)] * 12500
    assert rows(source("${SHOP_PASSWORD}"), LOG) == expected
    token = secrets.set({"shop": url.password}.__getitem__)
    assert rows(source("${secret:shop}"), LOG) == expected
    secrets.reset(token)
    with pytest.raises(ConfigError, match="refused the login"):
        rows(source("wrong"), LOG)
    with pytest.raises(DataError, match="does not exist"):
        rows(source("${SHOP_PASSWORD}", "select * from nowhere"), LOG)


@pytest.mark.parametrize("form", ["me:hunter2@{}/shop", "me:${{PW}}@{}/shop", "{}/shop?password=hunter2"])
def test_a_database_that_is_down_is_transient_and_no_password_shows(form, closed_port, monkeypatch, rows):
    monkeypatch.setenv("PW", "hunter2@/")
    source = Table(url="postgresql://" + form.format(f"127.0.0.1:{closed_port}"), query="select 1")
    with pytest.raises(ServiceError) as caught:
        rows(source, LOG)
    shown = [*traceback.format_exception(caught.value), repr(source), source.model_dump_json()]
    assert "hunter2" not in "".join(shown)


def test_an_invalid_table_does_not_show_its_password():
    for settings in ({"url": "x://me:hunter2@db"}, {"path": "sftp://me:hunter2@host/log.csv"}):
        with pytest.raises(ValidationError) as caught:
            Table(**settings)
        assert "hunter2" not in str(caught.value)


def test_what_is_missing_is_named(closed_port, monkeypatch, rows):
    with pytest.raises(ConfigError, match="RECGATE_UNSET"):
        rows(Table(url="${RECGATE_UNSET}", query="select 1"), LOG)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(ConfigError, match=r"psycopg\[binary\]"):
        rows(Table(url=f"postgresql://127.0.0.1:{closed_port}/shop", query="select 1"), LOG)


def test_an_object_store_is_listed_afresh_and_read(s3, rows):
    import pandas as pd

    bucket = uuid4().hex
    s3.mkdir(bucket)
    frame = pd.DataFrame({"user_id": ["007"], "timestamp": [MOMENT]})
    s3.pipe(f"{bucket}/logs/value=1/a.parquet", frame.to_parquet())
    s3.pipe(f"{bucket}/logs/value=2/a.csv", frame.to_csv().encode())
    source = Table(path=f"s3://{bucket}/logs")
    before = files(source)
    assert rows(source, LOG, "* exclude (_row)") == [("007", MOMENT, n + 1, before[n].path) for n in (0, 1)]

    s3.pipe(f"{bucket}/logs/value=2/a.csv", frame.to_csv().replace("007", "008").encode())
    assert [old == new for old, new in zip(before, files(source), strict=True)] == [True, False]
    with pytest.raises(DataError, match="No file matches"):
        files(Table(path=f"s3://{bucket}/other.csv"))


def test_an_object_store_that_is_down_is_transient(s3, closed_port, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed_port}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    monkeypatch.setattr(type(s3), "retries", 1)
    with pytest.raises(ServiceError):
        files(Table(path="s3://bucket/logs/*.csv"))
