import duckdb
import pytest

from recgate.checks.findings import ValidationFailed
from recgate.errors import ConfigError, DataError

GOOD = "1,a,2025-01-01,click,1"


def failures(project):
    with pytest.raises(ValidationFailed) as caught:
        project.ingest()
    return {f.check: f.examples for f in caught.value.findings if not f.passed}


def test_each_fault_is_critical_and_shows_its_file_row_and_value(project):
    project.logs |= {"relevance": {"click": 1}}
    project.write(
        "a",
        GOOD,
        "1,a,soon,click,1",
        "1,a,2025-01-01,click,lots",
        ",a,2025-01-01,click,1",
        "1,,2025-01-01,click,1",
        "1,a,,click,1",
        "1,a,2025-01-01,wink,1",
        "1,a,2199-01-01,click,1",
        "1,a,1970-01-01,click,1",
    )
    assert failures(project) == {
        "unparsed_timestamp": ("logs/a.csv, row 3: 'soon'",),
        "unparsed_value": ("logs/a.csv, row 4: 'lots'",),
        "missing_user_id": ("logs/a.csv, row 5: empty",),
        "missing_item_id": ("logs/a.csv, row 6: empty",),
        "missing_timestamp": ("logs/a.csv, row 7: empty",),
        "unknown_event": ("logs/a.csv, row 8: 'wink'",),
        "future_timestamp": ("logs/a.csv, row 9: '2199-01-01 00:00:00+00'",),
        "ancient_timestamp": ("logs/a.csv, row 10: '1970-01-01 00:00:00+00'",),
    }


def test_where_hides_missing_ids_and_unknown_events_but_not_values_that_do_not_parse(project):
    project.logs |= {"where": "value > 0", "relevance": {"click": 1}}
    project.write("a", GOOD, ",a,2025-01-01,wink,0", "1,a,2025-01-01,click,lots")
    assert failures(project).keys() == {"unparsed_value"}


def test_a_value_used_as_relevance_must_be_there_and_not_negative(project):
    project.logs |= {"relevance": "value"}
    project.write("a", "1,a,2025-01-01,,2.5", "1,a,2025-01-01,,-1", "1,a,2025-01-01,,")
    assert failures(project) == {"bad_relevance": ("logs/a.csv, row 3: '-1.0'", "logs/a.csv, row 4: empty")}
    project.logs |= {"where": "value >= 0"}
    project.ingest()
    assert project.events("relevance") == [(2.5,)]


@pytest.mark.parametrize(
    "where", ["event = 'MUA HÀNG'", "event in ('Mua Hàng', 'x')", "event like 'MUA%'", "event <> 'CLICK' -- why"]
)
def test_events_match_whatever_their_case(project, where):
    project.logs |= {"where": where, "relevance": {"Mua hàng": 3, "it's": 1}}
    project.write("a", GOOD, "1,a,2025-01-01, mua HÀNG ,1")
    project.ingest()
    assert project.events("event, relevance") == [("mua hàng", 3)]


def test_a_column_that_the_settings_need_must_be_there(project):
    project.logs |= {"relevance": {"click": 1}}
    project.write("a", "1,a,2025-01-01", header="user_id,item_id,timestamp")
    assert failures(project).keys() == {"missing_column"}


def test_a_log_with_no_row_left_is_critical(project):
    project.logs |= {"where": "value > 5"}
    project.write("a", GOOD)
    assert failures(project).keys() == {"empty_log"}


@pytest.mark.parametrize(
    "where",
    [
        "amount > 0",
        "_row > 2",
        "user_id",
        "user_id > 0",
        "count(*) > 0",
        "item_id::integer > 0",
        "true; drop table events",
        "true) or (true",
        "true from events",
    ],
)
def test_a_bad_where_is_a_configuration_error(project, where):
    project.logs |= {"where": where}
    project.write("a", "1,a,2025-01-01", header="user_id,item_id,timestamp")
    with pytest.raises(ConfigError, match=r"logs\.where"):
        project.ingest()


def test_a_parquet_file_damaged_inside_is_a_data_error(project):
    project.logs = {"path": "logs/a.parquet"}
    file = project.folder / "logs" / "a.parquet"
    rows = "select range as user_id, 1 as item_id, date '2025-01-01' as timestamp from range(5000)"
    duckdb.sql(rows).write_parquet(str(file))
    content = file.read_bytes()
    file.write_bytes(content[:4] + bytes(200) + content[204:])
    with pytest.raises(DataError, match="Cannot read"):
        project.ingest()


def test_a_file_without_a_column_that_where_uses_does_not_lose_its_rows(project):
    project.logs |= {"where": "value > 0 and user_id not in (select bot::varchar from 'bots.csv')"}
    (project.folder / "bots.csv").write_text("bot\n2\n")
    project.write("a", "1,a,2025-01-01,,5", "2,a,2025-01-01,,5")
    assert project.ingest().rows == 1
    project.write("b", "1,b,2025-01-02,,5", header="user_id,item_id,timestamp,event,amount")
    project.write("c", "1,c,2025-01-03,,5")
    with pytest.raises(ValidationFailed, match=r"b\.csv has no column 'value'"):
        project.ingest()


@pytest.mark.parametrize("where", ["coalesce(value, 0) >= 0", "event = 'view' or value > 0"])
def test_a_where_that_allows_for_no_value_needs_no_such_column(project, where):
    project.logs |= {"where": where}
    project.write("orders", "1,a,2025-01-01,buy,5", "2,a,2025-01-01,buy,-5")
    project.write("views", "1,b,2025-01-02,view", header="user_id,item_id,timestamp,event")
    assert project.ingest().rows == 2


def test_an_or_elsewhere_in_the_where_does_not_excuse_a_missing_column(project):
    project.logs |= {"where": "value > 0 and (event = 'buy' or event = 'view')"}
    project.write("a", "1,a,2025-01-01,buy,5")
    project.write("b", "1,b,2025-01-02,buy,5", header="user_id,item_id,timestamp,event,amount")
    with pytest.raises(ValidationFailed, match=r"b\.csv has no column 'value'"):
        project.ingest()


def test_a_file_without_values_may_arrive_alone_and_one_with_empty_values_may_be_dropped(project):
    project.logs |= {"where": "event = 'view' or value > 0"}
    project.write("orders", "1,a,2025-01-01,buy,5")
    assert project.ingest().rows == 1
    project.write("views", "1,b,2025-01-02,view", header="user_id,item_id,timestamp,event")
    assert project.ingest().rows == 2
    project.write("clicks", "1,c,2025-01-03,click,")
    assert project.ingest().rows == 2


@pytest.mark.parametrize(
    ("where", "others"), [("event = 'view' or value > 0", ["1,a,2025-01-01,buy,5"]), ("coalesce(value, 0) >= 0", [])]
)
def test_a_column_that_some_rows_need_or_that_no_file_has_is_missing(project, where, others):
    project.logs |= {"where": where}
    for row in others:
        project.write("a", row)
    project.write("b", "1,b,2025-01-02,view,", "1,c,2025-01-02,buy,5", header="user_id,item_id,timestamp,event,amount")
    with pytest.raises(ValidationFailed, match=r"b\.csv has no column 'value'"):
        project.ingest()
