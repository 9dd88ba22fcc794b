"""`recgate ab analyze` on 20 million outcomes and `recgate ope` on 10 million impressions, both synthetic."""

import shutil
import sys

import duckdb
from peers import HOME
from timing import RECGATE, command

from recgate.output.terminal import table

FILES = {
    "outcomes.parquet": """select range % 800000 as user_id, 'arm' || range % 800000 % 3 as arm,
        date '2024-01-01' + (range // 800000)::int as date, 5 as shown, (hash(range) % 20 = 0)::int as clicks,
        hash(range, 1) % 100 / 10 as fees, hash(range % 800000) % 50 as fees_before from range(20000000)""",
    "shown.parquet": """select range // 20 as user_id, hash(range) % 1000 as item_id, range % 5 + 1 as position,
        (hash(range, 1) % 50 = 0)::int as click, 0.001 as propensity from range(10000000)""",
    "policy.parquet": "select i as item_id, p as position, 0.01 as probability from range(100) a(i), range(1, 6) b(p)",
}
CONFIG = """name: bench
ab:
  data: outcomes.parquet
  control: arm0
  metrics: {ctr: {ratio: [clicks, shown]}, revenue: {mean: fees, covariate: fees_before}}
"""

if __name__ == "__main__":
    folder = HOME / "online"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, query in FILES.items():
        duckdb.sql(f"copy ({query}) to '{folder / name}'")
    (folder / "recgate.yaml").write_text(CONFIG)
    runs = {
        "importing the four frameworks": [
            sys.executable,
            "-c",
            "import duckdb, great_expectations, mlflow, prefect.flows",
        ],
        "ab analyze": [RECGATE, "ab", "analyze"],
        "ope": [RECGATE, "ope", "--log", "shown.parquet", "--policy", "policy.parquet"],
    }
    found = {name: command(*words, cwd=folder) for name, words in runs.items()}
    table(["command", "seconds", "GB"], [[n, f"{r.seconds:.1f}", f"{r.gigabytes:.1f}"] for n, r in found.items()])
