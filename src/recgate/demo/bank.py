"""Writes the synthetic bank as a recgate project."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recgate.demo.customers import AGE_BANDS, REGIONS, Customers
from recgate.demo.products import FEES, PRODUCTS
from recgate.values.arrays import Flags, Ints

MONTHS = np.arange("2024-01", "2025-01", dtype="datetime64[M]")
CUTOFF = np.datetime64("2024-11")
_NAMES = [product.name for product in PRODUCTS]
_BLOCK = 25_000


def write(folder: Path, customers: int = 800_000, seed: int = 0) -> Customers:
    """Write the project, replacing files of the same names. Gives the customers as the log leaves them."""
    rng = np.random.default_rng(seed)
    people = Customers.draw(customers, rng)
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    (folder / "recgate.yaml").write_bytes(files("recgate.demo").joinpath("recgate.yaml").read_bytes())
    rows = ["product,category,provider", *(f"{p.name},{p.category},{p.provider}" for p in PRODUCTS)]
    (folder / "products.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")
    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(_save, folder / "eligible.parquet", _eligible(people))]
        for month in MONTHS:
            if month == CUTOFF:
                jobs.append(pool.submit(_save, folder / "rules.parquet", _rule_rows(people, people.held.copy())))
            jobs.append(pool.submit(_save, folder / f"logs/{month}.parquet", [_month(people, month, rng)]))
    _save(folder / "customers.parquet", [_customers(people)])
    for job in jobs:
        job.result()
    return people


def _month(people: Customers, month: np.datetime64, rng: np.random.Generator) -> pa.Table:
    """Four rounds of visits. A purchase follows its click within ten minutes."""
    bounds = np.array([month, month + np.timedelta64(1, "M")], "datetime64[s]").astype(np.int64)
    parts = []
    for start, end in pairwise(np.linspace(bounds[0], bounds[1], 5, dtype=np.int64)):
        visitors = np.flatnonzero(rng.random(len(people.activity)) < people.activity)
        who, what, bought = people.visit(visitors, rng)
        when = rng.integers(start, end - 600, len(who))
        paid = when[bought] + rng.integers(30, 600, bought.sum())
        parts += [(who, what, when, np.zeros_like(who)), (who[bought], what[bought], paid, np.ones_like(paid))]
    who, what, when, action = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(when * len(people.activity) + who)
    return pa.table(
        {
            "customer_id": _ids(who[order]),
            "product": _labels(what[order], _NAMES),
            "occurred_at": when[order].astype("datetime64[s]"),
            "action": _labels(action[order], ["click", "purchase"]),
        }
    )


def _customers(people: Customers) -> pa.Table:
    return pa.table(
        {
            "customer_id": _ids(np.arange(len(people.region))),
            "region": _labels(people.region, REGIONS),
            "age_band": _labels(people.age_band, AGE_BANDS),
            "fees_before": np.einsum("ij,j->i", people.held, FEES),
        }
    )


def _eligible(people: Customers) -> Iterator[pa.Table]:
    for start in range(0, len(people.eligible), _BLOCK):
        cells = np.flatnonzero(people.eligible[start : start + _BLOCK]).astype(np.int32)
        who = cells // len(PRODUCTS)
        what = cells - who * len(PRODUCTS)
        yield pa.table({"user_id": _ids(start + who), "item_id": _labels(what, _NAMES)})


def rules(people: Customers, held: Flags) -> Ints:
    """The old rules: the five best sellers of the customer's age band that they may have and do not."""
    lists = np.full((len(held), 5), -1, np.int8)
    for band in range(len(AGE_BANDS)):
        who = np.flatnonzero(people.age_band == band)
        best_first = np.argsort(-held[who].sum(axis=0), kind="stable")
        allowed = (people.eligible[who] & ~held[who])[:, best_first]
        rank = allowed.cumsum(axis=1, dtype=np.int8)
        rows, columns = np.nonzero(allowed & (rank <= 5))
        lists[who[rows], rank[rows, columns] - 1] = best_first[columns]
    return lists


def _rule_rows(people: Customers, held: Flags) -> Iterator[pa.Table]:
    lists = rules(people, held)
    who, place = np.nonzero(lists >= 0)
    rank = place.astype(np.int32) + 1
    yield pa.table({"user_id": _ids(who), "item_id": _labels(lists[who, place], _NAMES), "rank": rank})


def _ids(numbers: Ints) -> Ints:
    return numbers.astype(np.int32) + 1


def _labels(codes: Ints, labels: Sequence[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(codes.astype(np.int8), labels)


def _save(path: Path, parts: Iterable[pa.Table]) -> None:
    first = next(rest := iter(parts))
    text = [field.name for field in first.schema if pa.types.is_dictionary(field.type)]
    deltas = {name: "DELTA_BINARY_PACKED" for name in first.column_names if name not in text}
    with pq.ParquetWriter(
        path, first.schema, use_dictionary=text, column_encoding=deltas, store_schema=False
    ) as writer:
        for part in chain([first], rest):
            writer.write_table(part)
