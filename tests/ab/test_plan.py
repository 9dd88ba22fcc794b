import subprocess
import sys

import pytest
from pytest import approx
from statsmodels.stats.power import NormalIndPower

from recgate.ab.plan import plan, plan_for
from recgate.config import Config
from recgate.errors import ConfigError
from recgate.settings import Amount

BOUGHT = {"bought": {"mean": "bought", "rate": "2%"}}


@pytest.mark.parametrize(("guardrails", "each"), [(0, 315_200), (3, 521_900)])
def test_the_textbook_sample_size(project, guardrails, each):
    others = {f"g{n}": {"mean": f"g{n}", "rate": "1%"} for n in range(guardrails)}
    limits = [{"metric": name, "max_rise": "0.5pp"} for name in others]
    found = plan(project(metrics=BOUGHT | others, guardrails=limits, lift="0.1pp", sequential=False))
    assert list(found.users_by_arm.values()) == approx([each, each], abs=50)


def test_unequal_arms_match_statsmodels(project):
    metrics = {"fees": {"mean": "fees", "baseline": 10, "sd": 25}}
    found = plan(project(metrics=metrics, weights={"a": 9, "b": 1}, lift="5%", sequential=False))
    assert found.users_by_arm["b"] == approx(NormalIndPower().solve_power(0.5 / 25, None, 0.05, 0.8, 9), abs=2)


def test_the_detectable_lift_inverts_the_sample_size(project):
    config = project(metrics=BOUGHT)
    assert plan(config, users=plan(config, Amount(0.08, True)).users).detectable == Amount(0.08, True)


def test_a_longer_test_pays_for_its_looks(project):
    quick, slow = (plan(project(metrics=BOUGHT, lift="5%", daily_users=n)) for n in (100_000, 10_000))
    assert (quick.days, quick.too_few, slow.too_few) == (14, False, True)
    assert slow.users > quick.users
    assert slow.days == -(-slow.users // 10_000)


def test_too_few_users_for_a_guardrail_is_said_plainly(project):
    metrics = BOUGHT | {"left": {"mean": "left", "rate": "5%"}}
    limits = [{"metric": "left", "max_rise": "0.1pp"}]
    text = str(plan(project(metrics=metrics, guardrails=limits, lift="50%", planned_users=50_000)))
    assert "Too few users: 50,000 cannot be expected to show that left rises by at most 0.1pp" in text


def test_a_margin_of_zero_can_never_be_shown(project):
    config = project(metrics=BOUGHT, guardrails=[{"metric": "bought", "max_drop": 0}], lift="5%")
    assert str(plan(config)) == "No number of users can show that bought falls by at most 0."


def test_baselines_come_from_the_data_and_a_covariate_saves_users(project, customers):
    rows = customers(control=(0.1, 0))
    stated = {"mean": "fees", "baseline": rows.fees.mean(), "sd": rows.fees.std()}
    by_hand, measured, adjusted = (
        plan(project(rows, metrics={"fees": metric}, lift="2%"))
        for metric in (stated, "fees", {"mean": "fees", "covariate": "fees_before"})
    )
    assert (measured.users, measured.at_hand) == (by_hand.users, 4000)
    assert adjusted.users / measured.users == approx(1 - rows.fees.corr(rows.fees_before) ** 2, rel=1e-3)


def test_there_is_no_plan_without_its_inputs(project):
    assert plan_for(Config(name="shop")) is None
    assert plan_for(project(metrics=BOUGHT)) is None
    assert plan_for(project(metrics=BOUGHT, planned_users=10_000)).detectable
    with pytest.raises(ConfigError, match="Give fees a rate, or a baseline and an sd"):
        plan(project(metrics=["fees"], lift="5%"))


@pytest.mark.parametrize(("lift", "users"), [(Amount(5), None), (Amount(-0.1, True), None), (None, -5)])
def test_an_impossible_lift_or_count_is_refused(project, lift, users):
    with pytest.raises(ConfigError, match="lift"):
        plan(project(metrics=BOUGHT), lift, users)


def test_planning_imports_no_framework():
    code = "import sys, recgate.ab.plan; print({'mlflow', 'prefect', 'great_expectations'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
