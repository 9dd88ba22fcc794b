import pytest

from recgate.checks.validation import judge
from recgate.config import Config
from recgate.config.checks import Check

SOUND = {
    "history_rows": 9,
    "test_rows": 1,
    "users": 100,
    "history_after_test": 0,
    "pairs_in_both": 0,
    "unaccounted_rows": 0,
}


def failed(changes, **options):
    findings = judge("split", SOUND | changes, {"min_users": 100}, **options)
    return {finding.check: finding.severity for finding in findings if not finding.passed}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {}),
        ({"history_rows": 0}, {"empty_history": "critical"}),
        ({"test_rows": 0}, {"empty_test": "critical"}),
        ({"users": 99}, {"few_users": "warning"}),
        ({"users": 0}, {"no_users": "critical", "few_users": "warning"}),
        ({"history_after_test": 1}, {"history_after_test": "critical"}),
        ({"pairs_in_both": 1}, {"pairs_in_both": "critical"}),
        ({"pairs_in_both": None}, {"pairs_in_both": "critical"}),
        ({"unaccounted_rows": -1}, {"unaccounted_rows": "critical"}),
    ],
)
def test_the_split_suite_finds_each_fault(changes, expected):
    assert failed(changes) == expected


def test_only_failures_get_examples_and_nothing_is_printed(capfd):
    findings = judge("split", SOUND, {"min_users": 1000}, examples=lambda check: [f"of {check}"])
    (finding,) = (finding for finding in findings if finding.examples)
    assert finding.examples == ("of few_users",)
    assert "100, fewer than 1,000" in finding.message
    assert capfd.readouterr() == ("", "")


def test_checks_change_the_limit_and_severity_of_a_warning():
    assert failed({"users": 5}, checks={"few_users": Check(min=5)}) == {}
    assert failed({"users": 5}, checks={"few_users": Check(severity="critical")}) == {"few_users": "critical"}


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        ({"stale_logs": {"max": 1}}, "Did you mean 'stale_log'"),
        ({"unparsed_value": {"severity": "warning"}}, "cannot be changed"),
        ({"stale_log": {"rows": "true"}}, "built-in"),
        ({"thin_last_day": {"max": 1}}, "has no max"),
        ({"mine": {"aggregate": "avg(value)"}}, "needs min or max"),
        ({"mine": {"rows": "value > 0", "max": 10}}, "share of rows"),
    ],
)
def test_checks_that_make_no_sense_are_refused(checks, message):
    with pytest.raises(ValueError, match=message):
        Config(name="shop", checks=checks)
