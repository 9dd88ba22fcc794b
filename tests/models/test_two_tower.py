import subprocess
import sys

import numpy as np
import pytest
from models.histories import clubs, history, scattered, scores, share_in_own_club
from scipy.special import log_softmax

from recgate.errors import ModelError
from recgate.models.two_tower import TwoTower, network
from recgate.values.features import Feature

pytestmark = pytest.mark.filterwarnings("error")


def untrained(past):
    examples = network.Examples(past, np.random.default_rng(0))
    return examples, network._initial(examples, past, 8)


def test_reading_a_config_does_not_import_jax():
    code = "import sys, recgate.models as m; assert 'two_tower' in m.kinds(); sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_learns_from_user_features_and_from_the_order_of_events():
    # A user starts with the item of their group, 0 to 4, and then takes that item plus 5.
    group = np.arange(1005) % 5
    who = np.repeat(np.arange(1000), 2)
    second = np.arange(2000) % 2
    features = {"group": Feature(list("abcde"), group)}
    days = who % 7 * 2 + second
    past = history(who, group[who] + 5 * second, days=days, shape=(1005, 10), user_features=features)
    best = scores(TwoTower(factors=8).fit(past), past).argmax(axis=1)
    assert (best[:1000] == group[:1000] + 5).all()
    assert (best[1000:] == group[1000:]).all()


def test_sampled_softmax_learns_without_times_and_places_unused_items_by_their_features(monkeypatch):
    monkeypatch.setattr(network, "_CANDIDATES", 32)
    events = clubs(1000, 100).events()
    features = {"club": Feature(list("abcde"), np.arange(105) % 5)}
    past = history(events.users, events.items, shape=(1000, 105), item_features=features)
    model = TwoTower(factors=8, steps=200).fit(past)
    assert share_in_own_club(model, past) > 0.95
    assert np.mean(scores(model, past)[:, 100:].argmax(axis=1) == np.arange(1000) % 5) > 0.95


@pytest.mark.parametrize(("items", "tolerance"), [(40, 1e-4), (5000, 0.05)])
def test_the_loss_is_the_full_softmax_or_estimates_it(items, tolerance):
    examples, towers = untrained(scattered(500, items, 20_000))
    batch = examples.training()
    logits = towers.users(batch.users) @ examples.vectors(towers).items.T
    expected = -log_softmax(logits, axis=1)[np.arange(len(logits)), batch.targets.numbers].mean()
    assert float(towers.loss(batch)) == pytest.approx(expected, abs=tolerance)


def test_an_example_sees_only_earlier_events_of_its_user_and_never_a_held_out_target():
    # Item n is the log's event n. User 0 has 100,000 events, and 200 others have 5.
    who = np.append(np.zeros(100_000, int), np.repeat(np.arange(1, 201), 5))
    examples, _ = untrained(history(who, np.arange(len(who)), days=np.arange(len(who))))
    held_out = examples.validation()[0].targets.numbers
    assert (who[held_out] >= 100).all()
    assert (held_out % 5 == 4).all()
    for batch in (examples.training() for _ in range(20)):
        had, targets = batch.users.had, batch.targets.numbers[:, None]
        assert had.columns.shape == (512, 16)
        assert ((had.columns < targets) & (who[had.columns] == who[targets]))[had.values > 0].all()
        np.testing.assert_array_equal(had.values.sum(axis=1), batch.users.events)
        assert not np.isin(targets, held_out).any()


def test_stops_early_and_repeats_for_a_seed_on_awkward_data():
    features = {"income": Feature(["0", "1234567890.5", "(missing)"], np.arange(200) % 3)}
    names = {"name": Feature([f"item {n:02}" for n in range(50)], np.arange(50))}
    past = scattered(200, 50, 1000, user_features=features, item_features=names)
    first, unbounded = (scores(TwoTower(steps=steps).fit(past), past) for steps in (2000, 10**9))
    assert np.isfinite(first).all()
    np.testing.assert_array_equal(first, unbounded)


def test_divergence_is_an_error():
    with pytest.raises(ModelError, match="Lower it"):
        TwoTower(learning_rate=1e30).fit(history([0, 0, 1], [0, 1, 1]))
