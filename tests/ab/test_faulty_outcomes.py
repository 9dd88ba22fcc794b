"""Outcomes as pipelines really deliver them give the clean result, or no verdict."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from recgate.ab.decision import decide
from recgate.ab.moments import Moments
from recgate.ab.values import Group, Outcomes, Profile, Trial
from recgate.config.ab import AB
from recgate.errors import ConfigError, DataError

DAYS = pd.date_range("2026-03-01", periods=10)
EVERYONE = pd.DataFrame({"user_id": [f"{n:04}" for n in range(1000)], "arm": ["control", "b"] * 500})
LISTED = {"tables": {"all": EVERYONE}, "assignments": "all.parquet", "metrics": ["clicks"]}


def daily(lift=0.0):
    rng, rows = np.random.default_rng(0), EVERYONE.merge(pd.DataFrame({"date": DAYS}), "cross")
    return rows.assign(clicks=rng.poisson(1 + lift * (rows.arm == "b")), left=rng.random(len(rows)) < 0.002)


def lift(analysis):
    return analysis.arms["b"].metrics["clicks"].lift


@pytest.mark.parametrize("again", ["arm == 'b' and date >= '2026-03-10'", "date < '2026-03-05'", "clicks >= 0"])
def test_rows_that_were_exported_twice_are_refused(analysed, again):
    with pytest.raises(DataError, match=r"outcomes \(1\).parquet and outcomes.parquet hold the same rows"):
        analysed(daily(), tables={"outcomes (1)": daily().query(again)}, data="out*", metrics=["clicks"])


def test_a_day_may_be_spread_over_files(analysed):
    rows = daily()
    parts = {f"part{n}": rows[rows.index % 3 == n] for n in range(3)}
    assert lift(analysed(tables=parts, data="part*", metrics=["clicks"])) == approx(
        lift(analysed(rows, metrics=["clicks"]))
    )


def test_undated_files_may_agree_in_an_arm_where_nothing_happened(analysed):
    days = {f"day{n}": EVERYONE.assign(shown=1, clicks=(EVERYONE.index == 2 * n) * 1) for n in range(3)}
    assert analysed(tables=days, data="day*", metrics=["clicks", "shown"]).profile.rows == 3000


def test_an_arm_that_was_never_logged_makes_the_test_invalid(analysed):
    found = analysed(daily(-0.2).query("arm == 'b'"), **LISTED)
    assert found.verdict == "invalid"
    assert "No user of control has any outcome" in found.reasons[0]


def test_a_day_that_one_arm_lacks_counts_for_no_arm(analysed):
    rows = daily()
    found = analysed(rows[(rows.arm == "b") | ~rows.date.isin(DAYS[3:6])], **LISTED)
    assert (found.verdict, found.profile.uneven_days, found.profile.empty_days) == ("continue", 3, 0)
    assert lift(found) == approx(lift(analysed(rows[~rows.date.isin(DAYS[3:6])], **LISTED)))


def test_a_day_on_which_few_users_of_another_arm_left_many_rows_counts(analysed):
    rows = daily()
    visit = rows[rows.user_id == "0000"].head(1).assign(date=DAYS[-1] + pd.Timedelta(days=1))
    found = analysed(pd.concat([rows, *[visit] * 200]), **LISTED)
    assert (found.profile.uneven_days, found.profile.rows) == (0, 10_200)


@pytest.mark.parametrize(("missing", "winner"), [(6, "b"), (1, "c")])
def test_the_test_goes_on_without_an_arm_that_was_switched_off_but_waits_for_a_late_one(analysed, missing, winner):
    rows = daily(0.3)
    third = rows.query("arm == 'b'").assign(user_id=lambda own: "c" + own.user_id, arm="c", clicks=5)
    found = analysed(pd.concat([rows, third[third.date < DAYS[-missing]]]), metrics=["clicks"])
    assert (found.winner, found.span[1]) == (winner, DAYS[-1 if winner == "b" else -2].date())
    assert ("switched off" in found.reasons[-1]) == (winner == "b")


@pytest.mark.parametrize("without", [[], ["arm"]])
def test_ids_that_lost_their_zeros_make_the_test_invalid(analysed, without):
    found = analysed(daily(0.3).astype({"user_id": int}).drop(columns=without), **LISTED)
    assert found.verdict == "invalid"
    assert "ids are spelled" in found.reasons[0]


def test_newcomers_whom_the_server_assigned_count(analysed):
    rows = daily(0.3)
    found = analysed(rows, **LISTED | {"tables": {"all": EVERYONE[:400]}})
    assert (found.verdict, found.arms["b"].users) == ("ship", 500)


@pytest.mark.parametrize(("arms", "verdict"), [(["b"], "invalid"), (["b", "control"], "continue")])
def test_an_empty_column_does_not_show_a_guardrail_to_hold(analysed, arms, verdict):
    rows = daily(0.3)
    settings = {"metrics": ["clicks", "left"], "guardrails": [{"metric": "left", "max_rise": "8pp"}]}
    assert analysed(rows, **settings).verdict == "ship"
    found = analysed(rows.assign(left=rows.left.astype(float).mask(rows.arm.isin(arms))), **settings)
    assert (found.verdict, found.profile.empty_columns) == (verdict, tuple(f"left in {arm}" for arm in arms))


def test_a_rare_event_that_is_one_or_empty_may_spare_an_arm(analysed):
    rows = daily(0.3).assign(left=lambda rows: np.where(rows.index < 2, 1, np.nan))
    found = analysed(rows, metrics=["clicks", "left"], guardrails=[{"metric": "left", "max_rise": "8pp"}])
    assert (found.verdict, found.profile.empty_columns) == ("ship", ())


def test_a_margin_without_its_unit_is_refused_for_a_share(analysed):
    rows = daily().drop_duplicates("user_id").assign(left=[1, 0, 0, 0, 0] * 200)
    with pytest.raises(ConfigError, match="Add % or pp"):
        analysed(rows, metrics=["clicks", "left"], guardrails=[{"metric": "left", "max_rise": 2}])


def test_what_a_user_did_before_being_assigned_is_no_outcome(analysed):
    rows, entry = daily(0.3), DAYS[np.arange(1000) // 200] + pd.Timedelta(hours=9)
    settings = LISTED | {"tables": {"all": EVERYONE.assign(timestamp=entry)}}
    after = rows[rows.date >= entry.normalize().repeat(10)]
    assert analysed(rows, **settings).arms["b"].metrics["clicks"].value == approx(
        after.query("arm == 'b'").clicks.sum() / 500
    )


def test_a_stray_early_row_does_not_age_the_test(analysed):
    rows = daily(0.5).query("date >= '2026-03-10'")
    found = analysed(pd.concat([rows, rows.head(1).assign(date=DAYS[0])]), metrics=["clicks"])
    assert (found.verdict, found.reasons[0]) == ("continue", "This is day 1, and nothing ships before day 7.")


def test_quiet_days_after_a_busy_first_one_age_the_test_and_a_future_row_does_not(analysed):
    rows = daily(0.5).query("date <= '2026-03-01' or user_id < '0004'")
    found = analysed(pd.concat([rows, rows.head(1).assign(date=pd.Timestamp("2200-01-01"))]), metrics=["clicks"])
    assert found.span == (DAYS[0].date(), DAYS[-1].date())


def test_the_final_look_waits_for_the_last_day_to_be_written(analysed):
    rows, settings = daily(0.3), {"metrics": ["clicks"], "sequential": False, "planned_days": 10}
    thin = (rows.date < DAYS[-1]) | (rows.user_id < "0100")
    assert analysed(rows[thin], **settings).verdict == "ship"  # long ago, so that was just a quiet day
    rows["date"] += pd.Timestamp(datetime.now(UTC).date()) - DAYS[-1]
    early = analysed(rows[thin], **settings)
    assert (early.verdict, analysed(rows, early.ledger, **settings).verdict) == ("continue", "ship")


def test_a_covariate_from_after_the_start_does_not_absorb_the_effect(analysed):
    rows = daily(-0.2)
    users = rows.groupby("user_id", as_index=False).agg(before=("clicks", "sum"))
    metrics = {"clicks": {"mean": "clicks", "covariate": "before"}}
    found = analysed(rows, tables={"users": users}, top={"users": "users.parquet"}, metrics=metrics)
    assert (lift(found), found.profile.unbalanced_covariates) == (approx(lift(analysed(rows, metrics=["clicks"]))), 1)


def test_a_summary_of_single_days_is_not_taken_for_totals(analysed):
    summary = {
        "date": DAYS[[0, 0, 9, 9]],
        "arm": ["control", "b"] * 2,
        "users": [900, 900, 700, 700],
        "mean": 1,
        "variance": 1,
    }
    with pytest.raises(DataError, match="totals so far"):
        analysed(tables={"s": summary}, summary="s.parquet", metrics=["y"])


@pytest.mark.parametrize(
    ("sequential", "plan"),
    [
        (True, {"planned_users": 2000, "assigned": True}),
        (False, {"planned_days": 28}),
        (False, {"planned_days": 28, "planned_users": 2000, "assigned": True}),
        ("harm", {}),
    ],
)
def test_undated_totals_reach_the_planned_end_with_time(sequential, plan):
    arm = Group(1000, {"y": Moments.of_mean(1000, 1, 1)})
    ab, outcomes = AB(metrics=["y"], sequential=sequential), Outcomes({"a": arm, "b": arm}, Profile(1))
    assert [decide(ab, Trial("a", age=age, **plan), outcomes).verdict for age in (0, 27, 28)] == [
        "continue",
        "continue",
        "stop",
    ]
