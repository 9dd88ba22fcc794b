"""Small synthetic projects for tests that run whole flows."""

import io
import json
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import recgate
from recgate.cli import main
from recgate.tracking.store import Store

CUTOFF = pd.Timestamp("2024-03-01")
ITEMS = [f"i{n:02}" for n in range(40)]


def taste_log(users=600, seed=0):
    """Ten events a user from January to March 2024, mostly within one of four tastes of ten items."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(users), 10)
    taste = np.where(rng.random(len(who)) < 0.85, who % 4, rng.integers(0, 4, len(who)))
    return pd.DataFrame(
        {
            "user_id": [f"u{n:04}" for n in who],
            "item_id": np.array(ITEMS)[taste * 10 + (10 * rng.random(len(who)) ** 1.5).astype(int)],
            "timestamp": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90 * 86400, len(who)), "s"),
        }
    ).sort_values("timestamp", ignore_index=True)


@dataclass
class Project:
    folder: Path

    def write(self, log=None, **config):
        """Write `log.csv` and a config in which ALS challenges popularity; `config` replaces its keys."""
        self.table("log.csv", taste_log() if log is None else log)
        defaults = {
            "name": "shop",
            "logs": {"path": "log.csv"},
            "split": {"cutoff": str(CUTOFF.date())},
            "models": {"popular": {"kind": "popularity"}, "mf": {"kind": "als", "factors": 4}},
            "metrics": ["ndcg@10", "recall@5", "coverage@10"],
        }
        (self.folder / "recgate.yaml").write_text(json.dumps(defaults | config))
        return self

    def table(self, name, rows):
        frame = pd.DataFrame(rows)
        (frame.to_parquet if name.endswith(".parquet") else frame.to_csv)(self.folder / name, index=False)

    def run(self, **options):
        return recgate.run(self.folder, **options)

    def cli(self, *arguments):
        """The exit status and JSON of a command, given this project as its last argument."""
        with redirect_stdout(io.StringIO()) as out:
            status = main([*arguments, str(self.folder), "--json"])
        return status, json.loads(out.getvalue())

    @property
    def store(self):
        return Store("shop", self.folder / ".recgate")
