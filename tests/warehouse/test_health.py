from datetime import UTC, date, datetime, timedelta

import pytest

from recgate.checks.findings import ValidationFailed
from recgate.errors import ConfigError

MONDAY = date(2025, 3, 3)


def days(project, *volumes):
    """Write so many rows a day from MONDAY on, and give the time of the next night's run."""
    rows = [(user, "a", MONDAY + timedelta(day), "buy", 1) for day, n in enumerate(volumes) for user in range(n)]
    project.write("a", *rows)
    return datetime(2025, 3, 3, 2, tzinfo=UTC) + timedelta(len(volumes))


@pytest.mark.parametrize(
    ("volumes", "expected"),
    [
        ([100] * 6 + [30] + [100] * 6 + [30], {}),
        ([100] * 9 + [40], {"thin_last_day": ("2025-03-12: 40 rows, usually 100",)}),
        ([100] * 8 + [400, 100], {"volume_jump": ("2025-03-11: 400 rows, usually 100",)}),
        ([100, 0, 0, 100], {"empty_days": ("2 from 2025-03-04",)}),
        ([1, 9, 9, 1], {}),
    ],
)
def test_daily_volume_is_compared_with_the_usual(project, volumes, expected):
    warnings = project.warnings(as_of=days(project, *volumes))
    assert {name: finding.examples for name, finding in warnings.items()} == expected


def test_the_day_under_way_is_not_thin(project):
    assert not project.warnings(as_of=days(project, 100, 100, 5) - timedelta(1))


def test_days_are_those_of_the_project_time_zone(project):
    project.settings = {"timezone": "Asia/Kathmandu"}
    project.write("a", "1,a,2025-01-01 18:14:59+00,,", "1,a,2025-01-02 18:15:00+00,,")
    assert project.warnings()["empty_days"].examples == ("1 from 2025-01-02",)


def test_disorder_is_counted_within_each_file(project):
    project.write("a", "1,a,2025-01-03,,", "2,a,2025-01-02,,", "3,a,2025-01-04,,")
    project.write("b", "4,a,2025-01-01,,", "5,a,2025-01-01,,")
    assert ": 1 (20.00%)" in project.warnings()["out_of_order"].message


def test_a_stale_log_stops_only_a_scheduled_run(project):
    late = days(project, 1) + timedelta(2)
    assert project.warnings(as_of=late)["stale_log"].severity == "warning"
    with pytest.raises(ValidationFailed, match=r"74\.0 hours old"):
        project.ingest(as_of=late, scheduled=True)
    project.settings = {"checks": {"stale_log": {"max": 80}}}
    assert not project.warnings(as_of=late, scheduled=True)
    project.settings = {"checks": {"stale_log": {"severity": "warning"}}}
    assert project.warnings(as_of=late, scheduled=True).keys() == {"stale_log"}


def test_own_checks_judge_the_whole_log(project):
    project.write("a", "1,a,2025-05-30,Buy,1", "2,a,2025-05-30,buy,")
    project.ingest()
    project.write("b", "3,b,2025-05-31,buy,8", "4,b,2025-05-31,buy,3")
    checks = {
        "small": {"rows": "value < 5", "max": "25%"},
        "lenient": {"rows": "value < 5", "max": "50%"},
        "bought": {"rows": "event = 'BUY'"},
        "mean": {"aggregate": "avg(value)", "max": 3.5},
        "users": {"aggregate": "count(distinct user_id)", "min": 4},
        "unknown": {"aggregate": "max(value) filter (item_id = '{z}')", "min": 0},
    }
    project.settings = {"checks": {name: check | {"severity": "warning"} for name, check in checks.items()}}
    warnings = project.warnings()
    assert warnings.keys() == {"small", "mean", "unknown"}
    assert "50% of the rows" in warnings["small"].message
    assert [example.split(",")[0] for example in warnings["small"].examples] == ["item_id a", "item_id b"]
    assert "avg(value) is 4; expected at most 3.5" in warnings["mean"].message


@pytest.mark.parametrize("check", [{"aggregate": "value", "min": 0}, {"rows": "price > 0"}, {"rows": "value"}])
def test_bad_sql_in_an_own_check_is_a_configuration_error(project, check):
    project.settings = {"checks": {"mine": check}}
    project.write("a", "1,a,2025-05-30,buy,1")
    with pytest.raises(ConfigError, match=r"checks\.mine"):
        project.ingest()


def test_an_id_that_means_nothing_stops_the_run_once_it_dwarfs_the_others(project):
    rows = [f"{n},{item},2025-01-01,," for n in range(200) for item in (f"i{n % 20}", "NULL")]
    project.write("a", *rows[:20])
    assert project.warnings()["placeholder_ids"].examples == ("item_id <> 'NULL'",)
    project.write("a", *rows)
    with pytest.raises(ValidationFailed, match="placeholder_ids"):
        project.ingest()
    project.settings = {"checks": {"placeholder_ids": {"max": 1}}}
    assert project.ingest().rows == 400
