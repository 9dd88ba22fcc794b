import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from recgate import inference


def test_the_paired_test_on_a_worked_case():
    a, b = np.array([0.1, 0.4, 0.6, 0.9]), np.array([0.2, 0.52, 0.68, 1.0])
    difference = inference.paired(b, a).difference
    assert (difference.value / difference.se, difference.p) == pytest.approx((12.247, 0.00117), rel=2e-3)
    assert inference.paired(a, a).difference.p == 1


def test_the_lifts_interval_ends_where_the_t_test_of_that_margin_turns():
    rng = np.random.default_rng(0)
    baseline = rng.exponential(size=80)
    candidate = baseline * 1.1 + rng.normal(0, 0.5, 80)
    for end in inference.paired(candidate, baseline, 0.05).lift_interval:
        assert stats.ttest_rel(candidate, (1 + end) * baseline).pvalue == pytest.approx(0.05)


def test_holm_equals_statsmodels():
    p = (np.random.default_rng(0).random(12) ** 3).tolist()
    assert inference.holm(p) == pytest.approx(multipletests(p, method="holm")[1])
