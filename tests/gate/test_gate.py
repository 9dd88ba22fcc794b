import numpy as np
import pytest
from scipy import stats

from recgate.config.gate import Gate
from recgate.gate import Evidence, decide, promoted
from recgate.metrics.measurements import Measurements
from recgate.values.features import Feature

RNG = np.random.default_rng(0)
BASE, NOISE = RNG.beta(2, 6, 6000), RNG.normal(0, 0.1, 6000)
REGION = Feature(["north", "south", "isle"], np.repeat([0, 1, 2], [4000, 1950, 50]))
RAILS = [{"metric": "coverage@10", "min": 0.3}, {"metric": "ndcg@10", "by": "region", "max_drop": "5%"}]


def measured(values, coverage=0.5, name="ndcg@10"):
    return Measurements({name: values}, {"coverage@10": coverage}, (name, "coverage@10"))


def judge(candidates, champion=BASE, look=1, stale=None, **gate):
    models = {"old": measured(champion, name=gate.get("metric", "ndcg@10")), **candidates}
    slices = {"region": REGION.take(np.arange(len(champion)))}
    return decide(Evidence(Gate(**gate), "old", models, slices, stale), dict.fromkeys(candidates, look))


def one(values, coverage=0.5, **options):
    return judge({"new": measured(values, coverage, options.get("metric", "ndcg@10"))}, **options)["new"]


def test_a_better_model_is_promoted_and_a_small_slice_is_listed():
    decision = one(BASE * 1.2 + NOISE, min_lift="2%", guardrails=RAILS)
    assert decision.verdict == "promote"
    assert "too small to judge, with under 200 users: isle" in " ".join(decision.reasons)


def test_a_twin_of_the_champion_is_rejected():
    assert one(BASE.copy()).verdict == "reject"


def test_a_model_that_wins_overall_but_harms_one_region_is_rejected():
    decision = one(BASE * np.where(REGION.codes == 1, 0.8, 1.4) + NOISE, guardrails=RAILS)
    assert (decision.verdict, decision.rules[0].outcome) == ("reject", "holds")
    assert "broken (in south" in decision.reasons[0]


def test_not_significantly_worse_is_not_shown_to_hold():
    south = REGION.codes == 1
    decision = one(np.where(south, BASE * 0.95 + NOISE - NOISE[south].mean(), BASE * 1.4), guardrails=RAILS)
    assert decision.verdict == "inconclusive"


def test_too_little_coverage_is_rejected_and_the_exact_bound_holds():
    assert one(BASE * 1.5, 0.29, guardrails=RAILS).verdict == "reject"
    assert one(BASE * 1.5, 3 / 10, guardrails=RAILS).verdict == "promote"


def test_too_few_users_are_inconclusive():
    decision = one(BASE[:30] * 2, champion=BASE[:30])
    assert (decision.verdict, decision.reasons[0][:24]) == ("inconclusive", "30 users are too few to ")


def test_a_gain_below_min_lift_is_rejected_and_one_equal_to_it_too():
    assert one(BASE * 1.01, min_lift="2%").verdict == "reject"
    assert one(BASE + 0.02, min_lift="2pp").verdict == "reject"
    assert one(BASE + 0.02, min_lift=0.019).verdict == "promote"


@pytest.mark.parametrize(("look", "rivals"), [(1, 0), (3, 0), (1, 2)])
def test_the_verdict_turns_where_scipys_paired_test_reaches_tonights_alpha(look, rivals):
    alpha = 0.05 / (1 + rivals) / (look * (look + 1))
    for gain in np.linspace(0.004, 0.012, 30):
        values = BASE + NOISE + gain
        models = {"new": measured(values)} | {f"rival{n}": measured(BASE / 2) for n in range(rivals)}
        significant = stats.ttest_rel(values, 1.02 * BASE, alternative="greater").pvalue < alpha
        assert (judge(models, look=look, min_lift="2%")["new"].verdict == "promote") == significant


def test_an_open_question_says_how_many_users_would_settle_it():
    decision = one(BASE + NOISE - NOISE.mean() + 0.001)
    needed = (stats.norm.isf(0.05 / 6) + stats.norm.ppf(0.8)) ** 2 * NOISE.var() / 0.001**2
    said = int(decision.reasons[-1].split()[1].replace(",", ""))
    assert said == pytest.approx(needed, rel=0.05)  # it is rounded to two digits


def test_the_best_are_promoted_up_to_max_arms():
    decisions = judge({name: measured(BASE * gain) for name, gain in {"a": 1.1, "b": 1.3, "c": 1.2}.items()})
    assert (promoted(decisions), decisions["a"].verdict) == (["b", "c"], "inconclusive")


def test_less_is_better_where_the_metric_says_so():
    assert one(BASE * 0.8, metric="popularity@10", min_lift="10%").verdict == "promote"
    assert one(BASE * 1.2, metric="popularity@10").verdict == "reject"


@pytest.mark.parametrize(
    ("rail", "verdict"),
    [
        ({"max_rise": "10%"}, "reject"),
        ({"max": 0.9}, "promote"),
        ({"min": 0.3, "by": "region"}, "reject"),
        ({"min_ratio": 0.8, "by": "region"}, "reject"),
        ({"max_gap": 0.2, "by": "region"}, "promote"),
    ],
)
def test_each_kind_of_limit(rail, verdict):
    assert one(BASE * np.where(REGION.codes, 1, 1.5), guardrails=[{"metric": "ndcg@10", **rail}]).verdict == verdict


@pytest.mark.parametrize("least", [3000, 5000])
def test_fairness_without_two_large_groups_says_so_and_does_not_block(least):
    decision = one(
        BASE * 1.5, guardrails=[{"metric": "ndcg@10", "by": "region", "min_ratio": 1}], min_slice_users=least
    )
    assert decision.verdict == "promote"
    assert "not judged" in decision.reasons[1]


def test_a_metric_without_a_value_cannot_pass_a_guardrail():
    assert one(BASE * 1.5, np.nan, guardrails=RAILS).verdict == "inconclusive"


def test_a_win_against_a_stale_champion_is_inconclusive_and_a_loss_is_a_loss():
    assert [one(BASE * gain, stale="Old.").verdict for gain in (1.5, 0.5)] == ["inconclusive", "reject"]
