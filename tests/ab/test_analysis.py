import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from pytest import approx

from recgate.config.ab import AB
from recgate.errors import ConfigError, DataError
from recgate.inference import Outcome

CTR = {"ctr": {"ratio": ["clicks", "impressions"]}}
GUARDED = {"metrics": CTR | {"left": "opted_out"}, "guardrails": [{"metric": "left", "max_rise": "1pp"}]}
FEES = {"fees": {"mean": "fees", "covariate": "fees_before"}}
SAME, BETTER, BEST, PUSHY = (0.1, 0.005), (0.12, 0.005), (0.14, 0.005), (0.2, 0.05)


def daily(rows, days, seed=0):
    """Each user's totals spread over 1 to 4 random days, with the other columns repeated."""
    rng = np.random.default_rng(seed)
    parts = rng.integers(1, 5, len(rows))
    spread = rows.loc[rows.index.repeat(parts)].reset_index(drop=True)
    for name in ("clicks", "impressions", "fees", "opted_out"):
        spread[name] = spread[name] / parts.repeat(parts)
    return spread.assign(date=pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(0, days, len(spread)), "D"))


def test_the_best_arm_that_keeps_its_guardrails_ships(analysed, customers):
    found = analysed(customers(control=SAME, a=BETTER, b=BEST, pushy=PUSHY), **GUARDED)
    assert (found.verdict, found.winner) == ("ship", "b")
    assert [rule.outcome for rule in found.arms["pushy"].rules] == [Outcome.HOLDS, Outcome.BROKEN]


def test_more_clicks_with_a_broken_guardrail_stop_the_test(analysed, customers):
    assert analysed(customers(control=SAME, pushy=PUSHY), **GUARDED).verdict == "stop"


@pytest.mark.parametrize(("margin", "outcome"), [("1%", "broken"), ("40%", "open"), ("70%", "holds")])
def test_a_relative_guardrail_is_a_share_of_the_control(analysed, customers, margin, outcome):
    limits = [{"metric": "ctr", "max_rise": margin}]
    found = analysed(customers(control=SAME, a=BEST), metrics=CTR, guardrails=limits)
    assert found.arms["a"].guardrails[0].outcome == outcome


@pytest.mark.parametrize(("each", "verdict"), [(300, "continue"), (4000, "ship")])
def test_no_events_show_a_guardrail_to_hold_only_among_many(analysed, customers, each, verdict):
    assert analysed(customers(each, control=(0.1, 0), a=(0.3, 0)), **GUARDED).verdict == verdict


@pytest.mark.parametrize("value", [0, 0.1])
def test_a_constant_metric_decides_nothing(analysed, customers, value):
    found = analysed(customers(700, control=SAME, a=SAME).iloc[7:].assign(y=value), metrics=["y"])
    assert (found.verdict, found.arms["a"].metrics["y"].p) == ("continue", 1)


def test_a_handful_of_users_ships_nothing(analysed):
    found = analysed({"user_id": range(6), "arm": ["control", "a"] * 3, "y": [0, 1] * 3}, metrics=["y"])
    assert found.verdict == "continue"


def test_where_lower_is_better_the_lowest_arm_wins(analysed, customers):
    rows = customers(control=BEST, a=BETTER, b=SAME)
    assert analysed(rows, metrics={"clicks": {"mean": "clicks", "better": "lower"}}).winner == "b"
    assert analysed(rows, metrics=["clicks"]).verdict == "stop"


def test_more_arms_widen_each_interval(analysed, customers):
    rows = customers(control=SAME, a=BETTER, b=SAME)
    two = analysed(rows[rows.arm != "b"], metrics=CTR, sequential=False).arms["a"].metrics["ctr"]
    three = analysed(rows, metrics=CTR, sequential=False).arms["a"].metrics["ctr"]
    assert three.p == approx(2 * two.p, rel=1e-9, abs=0)
    assert (three.diff - three.diff_interval[0]) / three.se == approx(2.2414, abs=1e-3)


def test_daily_rows_give_the_result_of_their_totals(analysed, customers):
    rows, settings = customers(control=SAME, a=BETTER), {"metrics": CTR | FEES, "sequential": False}
    due = analysed(rows, **settings).arms["a"].metrics
    repeated = daily(rows, 10)
    parts = repeated.groupby("user_id").cumcount() + 1
    once = repeated.assign(fees_before=repeated.fees_before * (parts == 1))
    split = repeated.assign(fees_before=repeated.fees_before * parts / parts.groupby(repeated.user_id).transform("sum"))
    for table in (repeated, once, split):
        for name, reading in analysed(table, **settings).arms["a"].metrics.items():
            assert (reading.diff, reading.se) == approx((due[name].diff, due[name].se))


def test_nothing_ships_before_min_days(analysed, customers):
    rows = customers(control=SAME, a=BEST)
    assert [analysed(daily(rows, days), metrics=CTR).verdict for days in (6, 7)] == ["continue", "ship"]


@pytest.mark.parametrize(("metrics", "ids"), [(CTR, int), (FEES, str)])
def test_the_timeline_is_what_each_day_would_have_shown(analysed, customers, metrics, ids):
    rows = daily(customers(control=SAME, a=BETTER), 14).astype({"user_id": ids})
    settings = {"metrics": metrics, "planned_users": 8000}
    points = [point for point in analysed(rows, **settings).timeline if point.arm == "a"]
    assert [point.day.day for point in points] == [2, 4, 6, 8, 10, 12, 14]
    then = analysed(rows[rows.date <= "2026-03-06"], **settings).arms["a"]
    assert (points[2].users, *points[2].reading.interval) == approx(
        (then.users, *then.metrics[next(iter(metrics))].interval)
    )


def test_growing_totals_get_a_wider_interval_than_settled_ones(analysed, customers):
    rows = daily(customers(control=SAME, a=BETTER), 14)
    readings = [analysed(t, metrics=CTR).arms["a"].metrics["ctr"] for t in (rows.drop_duplicates("user_id"), rows)]
    assert [(r.diff - r.diff_interval[0]) / r.se for r in readings] == approx([3.035, 3.189], abs=2e-3)


def test_days_are_those_of_the_time_zone_and_since_leaves_out_earlier_ones(analysed):
    times = pd.to_datetime(["2026-03-01 16:59Z", "2026-03-01 17:00Z", "2026-03-02 17:00Z"])
    rows = {"user_id": [1, 2, 3], "arm": ["old", "control", "a"], "y": 1, "timestamp": times}
    found = analysed(rows, top={"timezone": "Asia/Ho_Chi_Minh"}, metrics=["y"], since="2026-03-02")
    assert ([day.day for day in found.span], list(found.arms)) == ([2, 3], ["control", "a"])


def test_assigned_users_with_no_rows_count_as_zeros(analysed, customers):
    rows = customers(control=SAME, a=BEST)
    active, everyone = rows[rows.clicks > 0], rows[["user_id", "arm"]].astype(str)
    assert analysed(active, metrics=["clicks"]).verdict == "invalid"
    found = analysed(
        active.drop(columns="arm"), tables={"all": everyone}, assignments="all.parquet", metrics=["clicks"]
    )
    assert found.arms["a"].users == 4000
    assert found.arms["a"].metrics["clicks"].value == approx(rows[rows.arm == "a"].clicks.mean())


def test_a_covariate_that_only_the_active_have_is_not_used(analysed, customers):
    rows = customers(control=SAME, a=BEST)
    rows["fees"] *= rows.clicks > 0
    tables = {"all": rows[["user_id", "arm"]], "users": rows[["user_id", "fees_before"]]}

    def se(table, **settings):
        return analysed(table, tables=tables, **settings).arms["a"].metrics["fees"].se

    active, settings = rows[rows.clicks > 0], {"assignments": "all.parquet", "metrics": FEES}
    assert se(active, **settings) == approx(se(rows, metrics=["fees"]))
    assert se(active, top={"users": "users.parquet"}, **settings) == approx(se(rows, metrics=FEES))


def test_the_projects_slices_are_those_of_the_first_day(analysed, customers):
    rows = daily(customers(400, control=SAME, a=BEST), 9)
    homes = {"2025-01-01": "old", "2026-02-01": "then", "2026-03-05": "moved"}
    users = pd.concat(pd.DataFrame({"id": range(700), "valid_from": k, "home": v, "born": 1}) for k, v in homes.items())
    table = {"path": "users.parquet", "columns": {"user_id": "id", "city": "home", "age": "born"}}
    found = analysed(rows, tables={"users": users}, top={"users": table, "slices": ["city"]}, metrics=CTR)
    assert [(part.value, part.arms["a"].users) for part in found.slices] == [("(missing)", 100), ("then", 300)]


def test_a_covariate_summed_over_rows_that_the_arm_caused_is_not_used(analysed):
    rng = np.random.default_rng(0)
    users = np.arange(2000).repeat(1 + rng.poisson([2, 3] * 1000))
    fees = rng.gamma(2, 5, (2, len(users)))
    rows = {"user_id": users, "arm": np.where(users % 2, "a", "control"), "fees": fees[0], "fees_before": fees[1]}
    found = analysed(rows, metrics=FEES)
    assert found.profile.unbalanced_covariates == 1
    assert found.arms["a"].metrics["fees"].diff == approx(10, abs=2)


@pytest.mark.parametrize(("crossed", "verdict"), [(20, "ship"), (200, "invalid")])
def test_users_in_two_arms_are_left_out_and_many_void_the_test(analysed, customers, crossed, verdict):
    rows = customers(control=SAME, a=BEST)
    found = analysed(pd.concat([rows, rows.head(crossed).assign(arm="a")]), metrics=CTR)
    assert (found.verdict, found.profile.two_arms, found.arms["control"].users) == (verdict, crossed, 4000 - crossed)


def test_letter_case_the_holdout_and_users_without_an_arm_disturb_nothing(analysed, customers):
    rows = customers(1000, Rules=SAME, MF=BEST, Holdout=PUSHY, nobody=PUSHY).replace({"nobody": None})
    rows = pd.concat([rows, rows.assign(arm=rows.arm.str.upper())])
    found = analysed(rows, metrics=CTR, control="rules", weights={"rules": 1, "mf": 1})
    assert (found.winner, {name: arm.users for name, arm in found.arms.items()}) == ("mf", {"rules": 1000, "mf": 1000})
    assert (found.profile.held_out, found.profile.no_arm) == (1000, 1000)


@pytest.mark.parametrize(
    ("weights", "reason"),
    [({"a": 2, "b": 1}, "Sample ratio"), ({"a": 1, "b": 1, "c": 1}, "c 0 "), ({"a": 1}, "'b', which is no planned")],
)
def test_a_wrong_split_an_empty_arm_or_an_unknown_one_is_invalid(analysed, customers, weights, reason):
    found = analysed(customers(1000, control=SAME, a=BEST, b=SAME), metrics=CTR, weights={"control": 1} | weights)
    assert (found.verdict, found.winner) == ("invalid", None)
    assert reason in found.reasons[0]


def test_an_unknown_control_names_the_nearest_arm(analysed, customers):
    with pytest.raises(ConfigError, match="Did you mean 'rules'"):
        analysed(customers(10, rules=SAME, a=SAME), metrics=CTR, control="rule")


def test_slices_are_compared_unless_too_small(analysed, customers):
    rows = customers(control=SAME, a=BEST)
    isle, north, _ = analysed(daily(rows, 9), metrics=["clicks"], slices=["region"]).slices
    means = rows[rows.region == "north"].groupby("arm").clicks.mean()
    assert north.arms["a"].metrics["clicks"].diff == approx(means["a"] - means["control"])
    assert (isle.value, isle.too_small, isle.arms["a"].metrics["clicks"].diff) == ("isle", True, None)


@pytest.mark.parametrize(
    ("sequential", "arm", "planned", "verdict"),
    [
        (False, BEST, 9000, "continue"),
        (False, PUSHY, 9000, "continue"),
        (False, BEST, 8000, "ship"),
        ("harm", BEST, 9000, "continue"),
        ("harm", PUSHY, 9000, "stop"),
        ("harm", BEST, 8000, "ship"),
        (True, SAME, 9000, "continue"),
        (True, SAME, 8000, "stop"),
    ],
)
def test_what_each_design_decides_before_and_at_its_end(analysed, customers, sequential, arm, planned, verdict):
    found = analysed(customers(control=SAME, a=arm), sequential=sequential, planned_users=planned, **GUARDED)
    assert found.verdict == verdict


def test_a_fixed_test_has_no_second_chance(analysed, customers):
    first = analysed(customers(control=SAME, a=SAME), metrics=CTR, sequential=False)
    second = analysed(customers(control=SAME, a=BEST), first.ledger, metrics=CTR, sequential=False)
    assert (first.verdict, second.verdict) == ("stop", "stop")


def test_a_summary_without_a_variance_cannot_ship(analysed):
    summary = pd.DataFrame({"arm": ["Control", "a"] * 2, "metric": [*"yyzz"], "users": 9000, "mean": [1, 2, 1, 1]})
    settings = {"summary": "s.parquet", "metrics": ["y", "z"], "guardrails": [{"metric": "z", "max_drop": "20%"}]}
    assert analysed(tables={"s": summary.assign(variance=1)}, **settings).verdict == "ship"
    found = analysed(tables={"s": summary.assign(variance=[1, 1, 1, None])}, **settings)
    assert (found.verdict, found.profile.missing_variances, found.arms["a"].metrics["z"].p) == ("continue", 1, None)
    with pytest.raises(DataError, match="repeated"):
        analysed(tables={"s": pd.concat([summary, summary]).assign(variance=1)}, **settings)


def test_a_dated_summary_is_judged_at_its_last_day(analysed):
    days = ["2026-03-09"] * 2 + ["2026-03-01"] * 2
    summary = {
        "date": days,
        "arm": ["control", "a"] * 2,
        "users": [900, 900, 200, 200],
        "mean": [1, 2, 2, 1],
        "variance": 1,
    }
    found = analysed(tables={"s": summary}, summary="s.parquet", metrics=["y"])
    assert (found.winner, [point.reading.diff for point in found.timeline if point.arm == "a"]) == ("a", [-1, 1])


@pytest.mark.parametrize(
    ("section", "problem"),
    [
        ({"metrics": ["ctr"], "primary": "crt"}, "Did you mean 'ctr'"),
        ({"metrics": ["y"], "guardrails": [{"metric": "y"}]}, "needs max_drop or max_rise"),
        ({"weights": {"a": 1, "A": 1}}, "letter case"),
        ({"weights": {"a": 1, "b": 1}, "control": "c"}, "has no weight"),
        ({"metrics": ["y"], "slices": ["arm"]}, "Name another column"),
        ({"metrics": CTR, "summary": "s.csv"}, "serves only means"),
    ],
)
def test_a_contradictory_section_is_refused(section, problem):
    with pytest.raises(ValidationError, match=problem):
        AB(**section)
