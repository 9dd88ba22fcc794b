"""Seeded simulations in which the truth is known."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.sparse import csr_array
from statsmodels.api import families

from recgate.config import Config
from recgate.database import connect
from recgate.errors import DataError
from recgate.impressions import Impressions, load
from recgate.impressions.log import Log
from recgate.inference import paired
from recgate.metrics import Measure, Top, Truth
from recgate.values.ids import Ids

CURVE = np.array([1, 0.5, 0.3, 0.2, 0.1])
START = datetime(2026, 3, 1, tzinfo=UTC)
BEFORE, END = START - timedelta(1), START + timedelta(7)


def show(random, relevance, lists, **columns):
    """Each user's list once, clicked by the position-based model."""
    users, places = np.indices(lists.shape).reshape(2, -1)
    clicks = random.random(lists.size) < relevance[users, lists.ravel()] * CURVE[places]
    rows = {"user_id": users, "item_id": lists.ravel(), "position": places + 1, "click": clicks * 1}
    return pd.DataFrame(rows | {"timestamp": START} | columns)


def shuffled(random, users):
    return random.random((users, 5)).argsort(axis=1)


@pytest.fixture
def loaded(tmp_path):
    def run(rows, users, end=END, **section):
        rows.to_parquet(tmp_path / "shown.parquet", index=False)
        config = Config(name="test", impressions={"path": str(tmp_path / "shown.parquet"), **section})
        with connect() as con:
            Ids.of([str(user) for user in range(users)]).register(con, "users")
            Ids.of(list("01234")).register(con, "items")
            return load(con, config, START, end)

    return run


def assert_recovered(attention, source):
    assert (attention.source, len(attention.curve)) == (source, 5)
    assert (np.abs(attention.curve - CURVE) <= 3 * np.array(attention.se)).all()
    assert max(attention.se) < 0.02


@pytest.mark.parametrize("top", [0, 1])
def test_shuffled_lists_give_the_curve_that_raw_click_rates_do_not(loaded, top):
    random = np.random.default_rng(0)
    relevance = random.random((12_000, 5))
    ranked = show(random, relevance, np.argsort(-relevance), randomized=0)
    mixed = show(random, relevance, shuffled(random, 12_000), randomized=1, timestamp=BEFORE)
    # Keen users get shorter lists, which would make the top look better than it is.
    mixed = mixed[(mixed.position < 3) | (relevance.mean(axis=1)[mixed.user_id] < 0.5)]
    rows = pd.concat([ranked, mixed]).assign(position=lambda rows: rows.position - 1 + top)
    assert_recovered(loaded(rows, 12_000).attention, "randomized")
    unmarked = loaded(rows.drop(columns="randomized"), 12_000)
    assert unmarked.attention is unmarked.clicks is None and "No column marks" in unmarked.reason


def test_two_arms_give_the_curve_as_a_poisson_regression_does(loaded):
    random = np.random.default_rng(0)
    contexts, arms = random.integers(8, size=20_000), random.integers(2, size=20_000)
    taste = random.random((8, 5))
    rankers = np.argsort(-taste - random.normal(0, 0.3, (2, 8, 5)))
    rows = show(random, taste[contexts], rankers[arms, contexts], arm=arms.repeat(5), context=contexts.repeat(5))
    attention = loaded(rows, 20_000).attention
    assert_recovered(attention, "arms")
    cells = rows.groupby(["context", "item_id", "position"]).click.agg(["sum", "size"]).reset_index()
    formula = "sum ~ C(position) + C(context * 5 + item_id)"
    fit = smf.glm(formula, cells, family=families.Poisson(), exposure=cells["size"]).fit()
    assert attention.curve[1:] == pytest.approx(np.exp(fit.params[1:5]), rel=1e-4)
    assert attention.se[1:] == pytest.approx(np.exp(fit.params[1:5]) * fit.bse[1:5], rel=1e-3)
    assert "differs between users" in loaded(rows.drop(columns="context"), 20_000).reason


def test_the_curve_ends_where_the_evidence_does(loaded):
    random = np.random.default_rng(0)
    arms, relevance = random.integers(2, size=4000), np.full((4000, 5), 0.5)
    rows = show(random, relevance, np.array([[0, 1, 2, 3, 4], [1, 0, 2, 4, 3]])[arms], arm=arms.repeat(5))
    assert loaded(rows, 4000).attention.curve == pytest.approx(CURVE[:2], abs=0.05)
    for scant in (rows[rows.arm == 0], rows[:100], rows.assign(timestamp=END), rows.assign(randomized=0, arm=None)):
        assert "too few clicks" in loaded(scant, 4000).reason


def test_plain_ndcg_picks_the_imitator_and_debiased_dcg_the_better_model(loaded):
    random = np.random.default_rng(0)
    relevance = random.random((5000, 5))
    imitator = np.argsort(-relevance - random.normal(0, 1, relevance.shape))
    better = np.argsort(-relevance - random.normal(0, 0.3, relevance.shape))
    past = show(random, relevance, shuffled(random, 5000), randomized=1, timestamp=BEFORE)
    window = show(random, relevance, imitator, randomized=0)
    clicks = loaded(pd.concat([past, window]), 5000).clicks
    clicked = csr_array((window.click * 1.0, (window.user_id, window.item_id)))
    users = np.unique(window.user_id[window.click == 1])
    truth = Truth(clicked[users], clicks[users])

    def gain(name):
        metric = Measure.parse(name).metric.function
        return paired(*(metric(Top(lists[users, :3], truth, None)) for lists in (better, imitator))).difference

    true_dcg = [np.take_along_axis(relevance, lists[:, :3], 1) @ [1, 0.63093, 0.5] for lists in (better, imitator)]
    low, high = gain("debiased_dcg").interval()
    assert gain("ndcg").interval()[1] < 0 < low < (true_dcg[0] - true_dcg[1]).sum() / len(users) < high


def test_clicks_are_those_of_the_window_over_the_attention_that_the_item_got(loaded):
    rows = [(0, 1, 2, 1, START), (0, 2, 1, 1, START), (0, 2, 2, 0, START), (1, 0, 3, 1, START)]
    rows += [(1, 1, 1, 1, BEFORE), (1, 2, 1, 1, END), (7, 1, 1, 1, START), (1, 9, 1, 1, START)]
    rows = pd.DataFrame(rows, columns=["user_id", "item_id", "position", "click", "timestamp"])
    found = loaded(rows, 2, attention=[0.8, 0.2])
    assert found.clicks.toarray().tolist() == [[0, 4, 1 / 1.25, 0, 0], [0, 0, 0, 0, 0]]
    assert found.users.tolist() == [0, 1] and all(finding.passed for finding in found.findings)
    assert loaded(rows, 2, end=None, attention=[1]).clicks[1, 2] == 1
    stale = loaded(rows.assign(timestamp=BEFORE), 2, attention=[1])
    assert stale.clicks is None and "test window" in stale.reason
    assert "not identifiable" in stale.value(np.arange(2), np.zeros((2, 3), int)).reason


def explored(random, relevance, visits=4):
    """Half the lists are the items in order, half are shuffled."""
    users = np.arange(len(relevance)).repeat(visits)
    lists = np.where(random.random((len(users), 1)) < 0.5, np.arange(5), shuffled(random, len(users)))
    users, places = users.repeat(5), np.tile(np.arange(5), len(users))
    clicks = random.random(len(users)) < relevance[users, lists.ravel()] * CURVE[places]
    log = Log(users, lists.ravel(), places, clicks, 0.1 + 0.5 * (lists.ravel() == places))
    return Impressions(log, [], None, None, None)


def test_intervals_cover_the_true_click_rate_at_their_stated_rate():
    random, covered = np.random.default_rng(0), []
    # A user is keen or not, so their impressions are far from independent. Order statistics give the truth.
    truth = 0.5 * (np.array([5, 4, 3]) / 6 * CURVE[:3]).mean()
    for _ in range(400):
        relevance = random.random((600, 5)) * random.integers(2, size=(600, 1))
        lists = np.argsort(-relevance - 1e-9 * random.random((600, 5)))[:, :3]
        found = explored(random, relevance, visits=8).value(np.arange(600), lists)
        if not found.reason:
            covered.append([r.interval[0] < truth < r.interval[1] for r in (found.ips, found.snips, found.dr)])
    assert len(covered) >= 398
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.03)


def test_an_empty_slot_earns_nothing_and_other_users_are_left_out():
    shown = explored(np.random.default_rng(0), np.full((20_000, 5), 0.5))
    users = np.arange(10_000)[::-1] * 2
    found = shown.value(users, np.where(users[:, None] % 4, [[4, 3]], -1))
    assert found.impressions == 10_000 * 4 * 2
    for rate in (found.ips, found.snips, found.dr):
        assert rate.value == pytest.approx(0.5 * 0.5 * 0.75, abs=0.015)
    assert "never shown" in shown.value(users, np.full((10_000, 1), 5)).reason


def test_shuffled_lists_of_different_lengths_do_not_bend_the_curve(loaded):
    random = np.random.default_rng(0)
    long = show(random, np.full((20_000, 5), 0.3), shuffled(random, 20_000), randomized=1)
    short = show(random, np.full((20_000, 5), 0.9), shuffled(random, 20_000)[:, :2], randomized=1, timestamp=BEFORE)
    assert_recovered(loaded(pd.concat([long, short]), 20_000).attention, "randomized")


def test_a_stray_position_0_does_not_shift_the_log(loaded):
    random = np.random.default_rng(0)
    rows = show(random, random.random((500, 5)), shuffled(random, 500))
    with pytest.raises(DataError, match="row 2501: position is 0"):
        loaded(pd.concat([rows, rows.head(1).assign(position=0)]), 500)


def test_a_list_that_is_logged_in_pages_gives_the_whole_curve(loaded):
    random = np.random.default_rng(0)
    rows = show(random, np.full((20_000, 5), 0.5), shuffled(random, 20_000), randomized=1)
    rows["timestamp"] += pd.to_timedelta(2 * (rows.position > 3), "s")
    assert_recovered(loaded(rows, 20_000).attention, "randomized")
