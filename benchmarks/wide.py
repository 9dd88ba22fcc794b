"""Whole first nights on awkward inputs, each against the plain night of the same run.

Usage: wide.py [WORD ...] runs the cases whose names hold a word.
"""

import os
import sys
import tempfile

import duckdb
from peers import ELEVEN, data, project
from shapes import CUTOFF
from timing import RECGATE, command

from recgate.output.terminal import table

FOLDER, SHAPE = data("medium")
UUID = "md5(user_id::varchar)::uuid::varchar as user_id, 'item-' || item_id as item_id, timestamp"
HEAVY = f"select 0, range % {SHAPE.items}, timestamp '2024-01-01' + to_minutes(range * 5) from range(100000)"
FILES = {
    "uuid.parquet": f"select {UUID} from log",
    "log.csv": "from log",
    "heavy.parquet": f"from log union all {HEAVY}",
    "users.parquet": "select distinct user_id, user_id % 1000 as branch from log",
    "flat_users.parquet": "select distinct user_id, [1.0, 1.0] as vector from log",
    "flat_items.parquet": "select distinct item_id, [1.0, 1.0] as vector from log",
    "lists.parquet": """select user_id, range as item_id, range as rank
        from (select distinct user_id from log), range(50)""",
}


def against_popularity(**model):
    return {"models": {"popular": {"kind": "popularity"}, "model": model}, "gate": {"min_lift": "10000%"}}


DATED = {"trained_until": "2024-10-31"}
MORE = ["map", "dcg", "ndcg_exp", "long_tail", "calibration", "gini", "entropy", "personalization", "user_coverage"]
CASES = {
    "plain": {},
    "nothing compiled or cached": {},
    "UUID and text ids": {"logs": "uuid.parquet", "items": None, "metrics": ELEVEN[:9]},
    "CSV": {"logs": "log.csv"},
    "a zone with daylight saving": {"timezone": "Europe/Berlin"},
    "one user with 100,000 events": {"logs": "heavy.parquet"},
    "k = 100": {"metrics": [name.replace("@10", "@100") for name in ELEVEN]},
    "every metric": {"metrics": ELEVEN + MORE},
    "diversity without item features": {"items": None},
    "1,000 slices": {"users": "users.parquet", "slices": ["branch"]},
    "99 negatives": {"split": {"cutoff": CUTOFF, "negatives": 99}},
    "99 negatives by popularity": {"split": {"cutoff": CUTOFF, "negatives": 99, "sampling": "popularity"}},
    "leave-one-out": {"split": {"kind": "leave_one_out"}},
    "12 windows": {"split": {"test": "1 week", "windows": 12}},
    "all scores tied": against_popularity(
        kind="embeddings", users="flat_users.parquet", items="flat_items.parquet", **DATED
    ),
    "lists": against_popularity(kind="lists", path="lists.parquet", **DATED),
    **{kind: against_popularity(kind=kind) for kind in ("random", "item_knn", "ease", "two_tower")},
}

if __name__ == "__main__":
    duckdb.read_parquet(str(FOLDER / "log.parquet")).create_view("log")
    for name, query in FILES.items():
        duckdb.sql(f"copy ({query}) to '{FOLDER / name}'")
    results = {}
    for name, changes in CASES.items():
        if name == "plain" or any(word in name for word in sys.argv[1:] or [""]):
            with tempfile.TemporaryDirectory() as empty:
                caches = {"NUMBA_CACHE_DIR": empty, "XDG_CACHE_HOME": empty} if "nothing" in name else {}
                results[name] = command(RECGATE, "run", project(FOLDER, SHAPE, **changes), env=os.environ | caches)
            print(name, results[name].progress, sep="\n", file=sys.stderr)
    plain = results["plain"].seconds
    rows = [[n, f"{r.seconds:.1f}", f"{r.seconds / plain:.1f}x", f"{r.gigabytes:.1f}"] for n, r in results.items()]
    table(["night", "seconds", "of plain", "GB"], rows)
