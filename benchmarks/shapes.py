"""Seeded synthetic logs: Zipf popularity within taste clusters, over the year 2024."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

START, DAYS, CUTOFF = np.datetime64("2024-01-01", "s"), 366, "2024-11-01"
CLUSTERS, CATEGORIES = 20, 12


@dataclass(frozen=True)
class Shape:
    users: int
    items: int
    events: int
    factors: int


SHAPES = {
    "bank": Shape(800_000, 42, 5_000_000, 16),
    "media": Shape(138_000, 27_000, 20_000_000, 64),
    "small": Shape(5_000, 500, 100_000, 16),
    "medium": Shape(100_000, 8_000, 3_000_000, 32),
    "10M": Shape(100_000, 100_000, 10_000_000, 32),
    "100M": Shape(1_000_000, 100_000, 100_000_000, 32),
}


def write(shape: Shape, folder: Path, seed: int = 0) -> None:
    """`log.parquet` in time order, with no pair twice, and `items.parquet` with a category."""
    rng = np.random.default_rng(seed)
    activity = rng.lognormal(0, 0.5 if shape.items < 100 else 1, shape.users)
    popularity = np.cumsum(1 / np.arange(1, shape.items + 1))
    # A cluster's order of the items is the common one, jumbled.
    orders = np.argsort(np.log(np.arange(1, shape.items + 1)) + rng.normal(0, 1, (CLUSTERS, shape.items)), axis=1)
    pairs = np.empty(0, np.int64)
    while (missing := shape.events - len(pairs)) > 0:
        users = np.repeat(np.arange(shape.users), rng.poisson((1.5 * missing + 1000) * activity / activity.sum()))
        places = np.searchsorted(popularity, rng.random(len(users)) * popularity[-1])
        pairs = np.concatenate([pairs, users * shape.items + orders[users % CLUSTERS, places]])
        pairs.sort()
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    rng.shuffle(pairs)
    users, items = np.divmod(pairs[: shape.events], shape.items)
    times = START + np.sort(rng.integers(0, DAYS * 86400, shape.events))
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"user_id": users, "item_id": items, "timestamp": times}), folder / "log.parquet")
    categories = [f"c{n}" for n in rng.integers(0, CATEGORIES, shape.items)]
    pq.write_table(pa.table({"item_id": np.arange(shape.items), "category": categories}), folder / "items.parquet")
