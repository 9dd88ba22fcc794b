import math

import duckdb
import numpy as np
import pytest
import tea_tasting as tt
from pytest import approx
from scipy import stats

from recgate.ab.decision import decide, sample_ratio
from recgate.ab.looks import Look
from recgate.ab.moments import Contrast, Moments
from recgate.ab.values import Group, Outcomes, Profile, Trial
from recgate.config.ab import AB
from recgate.inference import critical


def test_impressions_are_not_users(analysed):
    rows = {"user_id": range(8), "arm": ["control"] * 4 + ["b"] * 4, "c": [0, 1, 0, 9, 1, 1, 1, 1], "i": 10}
    reading = analysed(rows, metrics={"ctr": {"ratio": ["c", "i"]}}).arms["b"].metrics["ctr"]
    assert reading.se == approx(0.218, abs=5e-4)


def test_cuped_lift_is_over_the_adjusted_control(analysed):
    rows = {"user_id": range(6), "arm": [*"aaabbb"], "y": [2, 4, 9, 5, 6, 13], "x": [1, 3, 5, 2, 4, 6]}
    found = analysed(rows, control="a", metrics={"y": {"mean": "y", "covariate": "x"}}, sequential=False)
    reading = found.arms["b"].metrics["y"]
    assert (reading.diff, reading.lift, reading.p) == approx((1.02857, 0.17184, 0.43326), abs=1e-5)
    assert reading.value == 8


def test_cookie_cats_from_its_summary(analysed):
    users, rates = np.array([44_700, 45_489]), np.array([8502 / 44_700, 8279 / 45_489])
    summary = {"arm": ["gate_30", "gate_40"], "users": users, "mean": rates, "variance": rates * (1 - rates)}
    settings = {"summary": "s.parquet", "control": "gate_30", "metrics": ["day_7"], "sequential": False}
    found = analysed(tables={"s": summary}, **settings)
    assert found.arms["gate_40"].metrics["day_7"].p == approx(0.00155, abs=1e-5)
    assert found.srm_p == approx(0.0086, abs=5e-5)
    assert found.verdict == "stop"


@pytest.mark.parametrize("seed", range(3))
def test_results_equal_tea_tasting(analysed, customers, seed):
    rows = customers(1500, seed, control=(0.1, 0.05), b=(0.11, 0.06)).iloc[40:]
    metrics = {
        "clicks": ("clicks", tt.Mean("clicks")),
        "fees": ({"mean": "fees", "covariate": "fees_before"}, tt.Mean("fees", "fees_before")),
        "ctr": ({"ratio": ["clicks", "impressions"]}, tt.RatioOfMeans("clicks", "impressions")),
        "yield": (
            {"ratio": ["fees", "impressions"], "covariate": "fees_before"},
            tt.RatioOfMeans("fees", "impressions", "fees_before"),
        ),
    }
    ours = analysed(rows, metrics={name: pair[0] for name, pair in metrics.items()}, sequential=False)
    oracle = {name: pair[1] for name, pair in metrics.items()} | {"srm": tt.SampleRatio(correction=False)}
    theirs = tt.Experiment(oracle, variant="arm").analyze(rows, control="control")
    assert ours.srm_p == approx(theirs["srm"].pvalue)
    for name, reading in ours.arms["b"].metrics.items():
        due = theirs[name]
        assert (reading.diff, reading.lift, reading.p) == approx((due.effect_size, due.rel_effect_size, due.pvalue))
        assert reading.diff_interval == approx((due.effect_size_ci_lower, due.effect_size_ci_upper))
        # Fieller's interval against one on the log scale, which agree to the second order
        assert reading.interval == approx((due.rel_effect_size_ci_lower, due.rel_effect_size_ci_upper), abs=1e-3)


def test_the_78_asos_tests_give_the_published_counts(public_data):
    last = duckdb.execute(
        """select experiment_id, metric_id, count_c, mean_c, variance_c, count_t, mean_t, variance_t
        from read_parquet(?)
        qualify time_since_start = max(time_since_start) over (partition by experiment_id)""",
        [str(public_data / "asos" / "experiments.parquet")],
    ).fetchall()
    ab, significant = AB(metrics=["m"], sequential=False), dict.fromkeys(range(1, 5), 0)
    for _, metric, *numbers in last:
        numbers = [math.nan if number is None else number for number in numbers]
        sides = {"c": numbers[:3], "t": numbers[3:]}
        arms = {arm: Group(own[0], {"m": Moments.of_mean(*own)}) for arm, own in sides.items()}
        p = decide(ab, Trial("c"), Outcomes(arms, Profile(2))).arms["t"].metrics["m"].p
        significant[metric] += p is not None and p < 0.05
    assert len({row[0] for row in last}) == 78
    assert list(significant.values()) == [26, 27, 25, 27]


def test_the_always_valid_bound_at_the_planned_size():
    assert critical(Look(0.05, progress=1).level / 2) == approx(3.035, abs=5e-4)


@pytest.mark.parametrize("look", [Look(0.05, 2), Look(0.05, 2, 0.1), Look(0.1, 1, 1, 9), Look(0.01, 3, 2, 90)])
def test_p_reaches_alpha_where_the_interval_reaches_zero(look):
    assert look.p(look.level) == approx(look.alpha)


@pytest.mark.parametrize("days", [1, 7, 28, 365])
def test_all_looks_together_spend_less_than_alpha(days):
    assert sum(Look(0.05, 1, 1, number, days).level for number in range(1, 3000)) < 0.05


def test_the_sample_ratio_is_scipys_chi_square():
    assert sample_ratio([480, 260, 260], [0.5, 0.25, 0.25]) == approx(
        stats.chisquare([480, 260, 260], [500, 250, 250]).pvalue
    )


def test_the_lift_interval_covers_a_large_lift_under_a_strong_covariate():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(1500):
        x = rng.normal(10, 3, (2, 200))
        y = x + rng.normal(0, 0.5, x.shape) + [[8], [0]]
        tables = [np.stack([y[arm], np.ones(200), x[arm]]) for arm in (0, 1)]
        low, high = Contrast.of(*(Moments(200, t.mean(1), np.cov(t)) for t in tables)).lift_interval(1.96)
        covered += low < 0.8 < high
    assert covered / 1500 == approx(0.95, abs=0.02)
