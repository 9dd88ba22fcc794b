import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from recgate.cli import main
from recgate.errors import DataError
from recgate.impressions import policy_value

LOG = pd.DataFrame(
    {"item_id": list("abab"), "position": 1, "click": [1, 1, 0, 0], "propensity": [0.5, 0.5, 0.25, 0.75]}
)
ALWAYS_A = pd.DataFrame({"item_id": ["a"], "position": 1, "probability": 1.0})


def uniform(items, positions):
    cells = pd.MultiIndex.from_product([items, positions], names=["item_id", "position"]).to_frame(index=False)
    return cells.assign(probability=1 / len(items))


def test_the_worked_case():
    found = policy_value(LOG, ALWAYS_A)
    assert (found.ips.value, found.snips.value, found.ess) == pytest.approx((0.5, 1 / 3, 1.8))
    assert found.snips.se == pytest.approx(0.31427, abs=1e-5)
    assert (found.mean_weight, found.max_weight, found.overlap, found.logged) == (1.5, 4, 1, 0.5)


def test_doubly_robust_in_the_worked_case():
    # Each user clicks each item half the time, so the model gives q = 0.5 whoever it is fitted on.
    # Their weights, 1 0 2 0 and 3 0 6 0, average 2 0 4 0.
    users = [LOG.assign(user_id=1, propensity=[1, 0.5, 0.5, 0.5])]
    users += [LOG.assign(user_id=2, propensity=[1 / 3, 0.5, 1 / 6, 0.5])]
    assert policy_value(pd.concat(users), ALWAYS_A).dr.value == pytest.approx(0.25)


def test_snips_has_no_error_when_every_impression_is_clicked():
    log = LOG.assign(item_id=list("abcd"), click=1, propensity=0.25 / np.array([0.5, 1, 4, 2.5]))
    assert policy_value(log, uniform(list("abcd"), [1])).snips.interval == (1, 1)


def test_no_click_is_no_proof_of_a_rate_of_zero():
    assert policy_value(LOG.assign(click=[0, 1, 0, 0]), ALWAYS_A).ips.interval[1] == np.inf


def test_open_bandit(public_data, tmp_path, capsys):
    log = pd.read_csv(public_data / "open-bandit/bts.csv.gz").rename(columns={"propensity_score": "propensity"})
    log.to_csv(tmp_path / "log.csv", index=False)
    uniform(range(80), [1, 2, 3]).to_parquet(tmp_path / "policy.parquet")
    assert main(["ope", f"--log={tmp_path}/log.csv", f"--policy={tmp_path}/policy.parquet", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["ips"]["value"], found["snips"]["value"]) == pytest.approx((0.00235964, 0.00233371), abs=1e-8)
    assert found["ess"] == pytest.approx(340.38, abs=0.01)
    assert found["overlap"] == pytest.approx(1 - (log.position == 2).mean() / 80)


@pytest.fixture
def personal():
    random = np.random.default_rng(0)
    log = pd.DataFrame({"user_id": random.integers(200, size=4000), "item_id": random.integers(4, size=4000)})
    log = log.assign(position=random.integers(2, size=4000), propensity=0.25)
    log["click"] = (random.random(4000) < log.user_id / 300) * 1
    policy = uniform(range(4), [0, 1]).merge(pd.DataFrame({"user_id": range(210)}), how="cross")
    policy["probability"] = np.where(policy.item_id == (policy.user_id + policy.position) % 4, 0.7, 0.1)
    return log, policy


def test_errors_are_clustered_by_user_as_statsmodels_does(personal):
    log, policy = personal
    found = policy_value(log, policy.astype({"user_id": str, "item_id": str}))
    weights = log.merge(policy, how="left").probability / log.propensity
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": log.user_id, "use_correction": False}}
    ips = sm.OLS(weights * log.click, np.ones(4000)).fit(**clustered)
    snips = sm.WLS(log.click, np.ones(4000), weights).fit(**clustered)
    for rate, fit in [(found.ips, ips), (found.snips, snips)]:
        assert (rate.value, rate.se) == pytest.approx((fit.params.iloc[0], fit.bse.iloc[0]))


@pytest.mark.parametrize("without", [[], ["user_id"]])
def test_row_order_changes_nothing(personal, without):
    log, policy = personal[0].drop(columns=without), uniform([0, 1], [0, 1])
    shuffled = policy_value(log.sample(frac=1, random_state=0), policy)
    assert shuffled.dr.interval == pytest.approx(policy_value(log, policy).dr.interval, rel=1e-12)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda log, policy: (log.drop(columns="propensity"), policy), "has a propensity"),
        (lambda log, policy: (log, uniform([0, 9], [0, 1])), "50.0% of the policy"),
        (lambda log, policy: (log, uniform([0, 1], [0, 2])), "no position 2"),
        (lambda log, policy: (log.assign(propensity=0.05), policy), "weights average"),
        # Every item is shown at every position, but to each user only one.
        (lambda log, policy: (log.assign(item_id=log.user_id % 4, propensity=1), policy), "weights average"),
    ],
)
def test_without_propensities_or_overlap_there_is_no_number(personal, change, why):
    found = policy_value(*change(*personal))
    assert found.reason.startswith("not identifiable") and why in found.reason
    assert found.ips.value is found.snips.value is found.dr.value is None


@pytest.mark.parametrize(
    ("log", "policy", "message"),
    [
        (LOG.assign(propensity=[0.5, 0, 1.5, 1]), ALWAYS_A, r"(?s)2 propensities.*row 2: 0\n.*row 3: 1.5"),
        (LOG.assign(click=[0, 0, 2, 0]), ALWAYS_A, "1 clicks"),
        (LOG.assign(position=[1, -1, 1.5, 1e9]), ALWAYS_A, "3 positions"),
        (LOG.assign(position=[0, 0, 1, 1]), ALWAYS_A, "from 0 and the other from 1"),
        (LOG[:0], ALWAYS_A, "empty|no rows"),
        (LOG, ALWAYS_A[:0], "empty|no rows"),
        (LOG, ALWAYS_A.assign(probability=0.5), "position 1 do not sum to 1"),
        (LOG, uniform(["a", "b"], [1]).assign(probability=[2, -1]), "negative"),
        (LOG, ALWAYS_A.assign(user_id="u"), "the log has none"),
        (LOG.assign(user_id=list("uuvv")), ALWAYS_A.assign(user_id="u"), "logged user v"),
        (LOG.assign(user_id="u"), ALWAYS_A.assign(user_id="v"), "logged user u"),
    ],
)
def test_bad_tables_are_refused(log, policy, message):
    with pytest.raises(DataError, match=message):
        policy_value(log, policy)


@pytest.mark.parametrize(("columns", "shown"), [(4, "effective sample size 1.8"), (3, "not identifiable")])
def test_the_command_prints_the_estimates_or_why_there_are_none(tmp_path, capsys, columns, shown):
    LOG.iloc[:, :columns].to_csv(tmp_path / "log.csv", index=False)
    ALWAYS_A.to_csv(tmp_path / "policy.csv", index=False)
    assert main(["ope", f"--log={tmp_path}/log.csv", f"--policy={tmp_path}/policy.csv"]) == 0
    output = capsys.readouterr().out
    assert shown in output and ("0.3333" in output) == (columns == 4)


def test_what_limits_an_estimate_is_said():
    log = pd.DataFrame({"item_id": "a", "position": 1, "click": [1, 1, 1], "propensity": [1, 1, None]})
    notes = " ".join(policy_value(log, pd.DataFrame({"item_id": ["a"], "position": 1, "probability": 1})).notes)
    assert all(
        words in notes for words in ("without a click", "no user_id", "1 impressions have no propensity", "2 clicks")
    )
