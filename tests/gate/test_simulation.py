"""Nights through the real gate, on synthetic users. RECGATE_SIMULATIONS=1000 gives the documented rates."""

import os

import numpy as np
import pytest

from recgate.config.gate import Gate
from recgate.gate import Evidence, decide
from recgate.metrics.measurements import Measurements

RUNS = int(os.environ.get("RECGATE_SIMULATIONS", 60))
NDCG = np.append(1 / np.log2(np.arange(2, 7)), 0)


def users(rng, count, lift):
    """NDCG@5 with one target each. The champion hits 35% of the time; on half the users both models agree."""

    def draw(rate):
        return NDCG[rng.choice(6, count, p=[*[rate / 5] * 5, 1 - rate])]

    champion = draw(0.35)
    return np.where(rng.random(count) < 0.5, champion, draw(0.35 * (1 + 2 * lift))), champion


def promotes(candidate, champion, look, gate, rivals=0):
    models = {"old": champion, "new": candidate} | {f"rival{n}": champion for n in range(rivals)}
    measured = {name: Measurements({"ndcg@5": values}, {}, ("ndcg@5",)) for name, values in models.items()}
    return decide(Evidence(gate, "old", measured, {}), dict.fromkeys(models, look))["new"].verdict == "promote"


@pytest.mark.parametrize("window", [1, 7, 28])
def test_a_no_better_model_is_rarely_promoted_however_many_nights_look(window):
    rng, gate, daily, first = np.random.default_rng(window), Gate(metric="ndcg@5"), 700 // window, []
    for _ in range(RUNS):
        candidate, champion = users(rng, (365 + window) * daily, 0)
        spans = (slice(night * daily, (night + window) * daily) for night in range(365))
        first.append(next((n for n, s in enumerate(spans, 1) if promotes(candidate[s], champion[s], n, gate)), np.inf))
    month, year = np.mean(np.array(first) <= 30), np.mean(np.array(first) <= 365)
    print(f"{window}-day windows: false promotions {month:.1%} in 30 nights, {year:.1%} in 365")
    assert year <= 0.05 + 2.5 * np.sqrt(0.05 * 0.95 / RUNS)  # 5%, with the simulation's own error


@pytest.mark.parametrize("look", [1, 365])
def test_a_true_lift_of_5_percent_is_promoted_at_the_banks_size(look):
    rng, gate = np.random.default_rng(look), Gate(metric="ndcg@5", min_lift="2%")
    power = np.mean([promotes(*users(rng, 380_000, 0.05), look, gate, rivals=2) for _ in range(RUNS // 5)])
    print(f"look {look}: power {power:.1%}")
    assert power >= 0.9
