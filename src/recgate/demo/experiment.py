"""A simulated A/B test, in which the synthetic customers respond to the lists that each model gives."""

import numpy as np
import pandas as pd

from recgate.config import Config
from recgate.demo import bank
from recgate.demo.customers import CONVERSION, Customers
from recgate.demo.products import FEES, PRODUCTS
from recgate.release import trials
from recgate.tracking import served
from recgate.values.arrays import Ints

DAYS = np.arange("2025-01-01", "2025-01-29", dtype="datetime64[D]")
ATTENTION = np.array([1, 0.85, 0.7, 0.6, 0.5])
OPT_OUT = 0.02
"""The chance that a customer who clicks none of the five offers turns them off."""


def simulate(config: Config, people: Customers) -> None:
    """Start the test, give every customer an arm, and write a file of outcomes for each day."""
    trial, rng = trials.start(config), np.random.default_rng(config.seed)
    assigned = pd.read_parquet(trials.assign(config).path)
    arms = assigned["arm"].astype("category").set_axis(assigned["user_id"].astype("int64") - 1).sort_index()
    lists = bank.rules(people, people.held)
    for arm, version in trial.versions.items():
        _serve(f"models:/{config.name}/{version}", config, np.flatnonzero(arms == arm), lists)
    (config.folder / "outcomes").mkdir()
    listening = np.ones(len(lists), np.bool_)
    for day in DAYS:
        who = np.flatnonzero(listening & (rng.random(len(lists)) < people.activity / 7))
        offers = lists[who]
        chances = people.propensity(who[:, None], offers) * ATTENTION * (offers >= 0)
        reached = chances.cumsum(axis=1) > rng.random((len(who), 1))
        clicked, product = reached[:, -1], offers[np.arange(len(who)), reached.argmax(axis=1)]
        bought = clicked & (rng.random(len(who)) < CONVERSION[product])
        left = ~clicked & (rng.random(len(who)) < OPT_OUT)
        people.held[who[bought], product[bought]], listening[who[left]] = True, False
        outcomes = {
            "customer_id": who + 1,
            "variant": arms.array[who],
            "date": np.full(len(who), day),
            "impressions": (offers >= 0).sum(axis=1),
            "clicks": clicked * 1,
            "purchases": bought * 1,
            "fees": bought * FEES[product],
            "opted_out": left * 1,
        }
        pd.DataFrame(outcomes).to_parquet(config.folder / "outcomes" / f"{day}.parquet", index=False)


def _serve(uri: str, config: Config, customers: Ints, lists: Ints) -> None:
    """Ask the registered model, as a serving system would."""
    answer = served.load(uri, config.folder)((customers + 1).astype(str), lists.shape[1])
    products = pd.Index([product.name for product in PRODUCTS]).get_indexer(answer["item_id"])
    lists[customers] = -1
    lists[answer["user_id"].astype("int64") - 1, answer["rank"] - 1] = products
