"""Seeded tests through the real decision. RECGATE_SIMULATIONS sets how many; `pytest -s` prints the rates."""

import os
from datetime import date, timedelta

import numpy as np
import pytest
from scipy.stats import norm

from recgate.ab.decision import decide
from recgate.ab.moments import Moments
from recgate.ab.plan import plan
from recgate.ab.values import Group, Outcomes, Profile, Trial
from recgate.config.ab import AB

RUNS = int(os.environ.get("RECGATE_SIMULATIONS", 120))
DAYS, START = 28, date(2026, 3, 1)


def rates(users, **events):
    shares = {name: count / users for name, count in events.items()}
    return Group(users, {n: Moments.of_mean(users, p, p * (1 - p) * users / (users - 1)) for n, p in shares.items()})


def arriving(rng, chances):
    """500 users an arm a day, each of whom converts that day or never."""
    converted = rng.binomial(500, chances, (DAYS, len(chances))).cumsum(0)
    return [[rates(500 * day, y=count) for count in row] for day, row in enumerate(converted, 1)]


def growing(rng, chances):
    """300 users an arm from the first day, whose totals grow by independent days."""
    totals = rng.poisson(chances, (DAYS, 300, len(chances))).cumsum(0)
    days = zip(totals.mean(1), totals.var(1, ddof=1), strict=True)
    return [[Group(300, {"y": Moments.of_mean(300, *arm)}) for arm in zip(*day, strict=True)] for day in days]


def read_daily(ab, days, *, dated=True, settled=False):
    trial, ledger = Trial("0", planned_users=ab.planned_users, min_days=ab.min_days), None
    for day, groups in enumerate(days):
        span = (START, START + timedelta(day)) if dated else None
        arms = {str(arm): group for arm, group in enumerate(groups)}
        analysis = decide(ab, trial, Outcomes(arms, Profile(1), span, settled and dated), ledger)
        ledger = analysis.ledger
        yield analysis


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("draw", [arriving, growing])
def test_a_a_tests_read_daily_rarely_ship(draw, dated):
    rng, ab = np.random.default_rng(1), AB(metrics=["y"])
    shipped = naive = 0
    for _ in range(RUNS):
        looks = list(read_daily(ab, draw(rng, [0.2, 0.2]), dated=dated, settled=draw is arriving))
        shipped += any(look.verdict == "ship" for look in looks)
        readings = [look.arms["1"].metrics["y"] for look in looks]
        naive += any(reading.diff > 0 and reading.p_nominal < 0.05 for reading in readings)
    print(f"{draw.__name__}, dated {dated}: {shipped / RUNS:.2%} ship; by a daily t test {naive / RUNS:.2%}")
    assert shipped / RUNS <= 0.05 < naive / RUNS


@pytest.mark.parametrize("draw", [arriving, growing])
def test_intervals_cover_a_known_lift(draw):
    rng, sequential, fixed = np.random.default_rng(2), AB(metrics=["y"]), AB(metrics=["y"], sequential=False)

    def covers(analysis):
        low, high = analysis.arms["1"].metrics["y"].interval
        return low < 0.1 < high

    always = once = 0
    for _ in range(RUNS):
        days = draw(rng, [0.2, 0.22])
        always += all(map(covers, read_daily(sequential, days, settled=draw is arriving)))
        once += all(map(covers, read_daily(fixed, days[-1:], dated=False)))
    print(f"{draw.__name__}: covered on all {DAYS} days {always / RUNS:.2%}; at one look {once / RUNS:.2%}")
    assert always / RUNS >= 0.95
    assert once / RUNS == pytest.approx(0.95, abs=3 * (0.95 * 0.05 / RUNS) ** 0.5)


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize("sequential", [True, False])
def test_a_planned_test_has_the_power_promised(project, sequential, guarded):
    config = project(
        metrics={"y": {"mean": "y", "rate": "10%"}, "left": {"mean": "left", "rate": "2%"}},
        guardrails=[{"metric": "left", "max_rise": "0.25pp"}] * guarded,
        weights={"0": 2, "1": 1, "2": 1},
        lift="5%",
        sequential=sequential,
    )
    sized, rng, runs, shipped = plan(config), np.random.default_rng(3), 4 * RUNS, 0
    trial = Trial("0", config.ab.weights, planned_users=sized.users)
    for _ in range(runs):
        arms = {
            arm: rates(users, y=rng.binomial(users, 0.105 if arm == "1" else 0.1), left=rng.binomial(users, 0.02))
            for arm, users in sized.users_by_arm.items()
        }
        outcomes = Outcomes(arms, Profile(1), (START, START + timedelta(DAYS - 1)))
        shipped += decide(config.ab, trial, outcomes).winner == "1"
    print(f"sequential {sequential}, guardrail {guarded}: power {shipped / runs:.2%} for 80% promised")
    noise = norm.isf(0.001) * (0.8 * 0.2 / runs) ** 0.5
    assert 0.8 - noise < shipped / runs < (0.9 if guarded else 0.8) + noise
