"""A night at 10 and at 100 million events under `memory: 2GB`, and the ingest of one more day."""

import shutil
import time

import duckdb
from peers import HOME, data, project
from timing import RECGATE, command

from recgate import warehouse
from recgate.checks.validation import great_expectations
from recgate.config import load
from recgate.output.terminal import table


def one_more_day():
    source, shape = data("media")
    folder = HOME / "daily"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    config = load(project(folder, shape, logs="*.parquet", items=None))
    great_expectations()
    for name, days in {"year": "< '2024-12-31'", "day": ">= '2024-12-31'"}.items():
        duckdb.sql(f"copy (from '{source}/log.parquet' where timestamp {days}) to '{folder}/{name}.parquet'")
        start = time.perf_counter()
        with warehouse.open_warehouse(config) as con:
            warehouse.ingest(con, config)
        yield time.perf_counter() - start


if __name__ == "__main__":
    first, later = one_more_day()
    print(f"Ingest and checks of 20M events: {first:.2f} s; of one more day: {later:.2f} s ({later / first:.0%}).")
    nights = {name: command(RECGATE, "run", project(*data(name), memory="2GB")) for name in ("10M", "100M")}
    print(*(night.progress for night in nights.values()), sep="\n")
    ratios = [(name, night, night.seconds / nights["10M"].seconds) for name, night in nights.items()]
    rows = [[name, f"{night.seconds:.0f}", f"{ratio:.1f}x", f"{night.gigabytes:.1f}"] for name, night, ratio in ratios]
    table(["events", "seconds", "of 10M", "GB"], rows)
