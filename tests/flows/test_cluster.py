import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from recgate.tasks import workers

DASK = Path(sys.executable).with_name("dask")
# The first worker to rank for this model is killed in the middle of its block.
FRAGILE = """
import os, signal
from counting import Counts

class Fragile:
    def fit(self, history):
        self.counts = Counts(history.events().items)

    def score(self, users):
        if mark := os.environ.get("DIE_ONCE"):
            try:
                os.mkdir(mark)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        return self.counts.times(len(users))
"""
COUNTING = """
import numpy as np

class Counts:
    def __init__(self, items):
        self.counts = np.bincount(items)

    def times(self, rows):
        return np.tile(self.counts, (rows, 1))
"""


@pytest.fixture
def cluster(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, quiet = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    commands = [["scheduler", "--port", str(port)], *[["worker", address, "--no-nanny", "--nthreads", "1"]] * 2]
    environment = os.environ | {"DIE_ONCE": str(project.folder / "died")}
    processes = [
        subprocess.Popen([DASK, *words, *quiet, "--dashboard-address", "127.0.0.1:0"], env=environment)
        for words in commands
    ]
    yield address, processes[1:]
    for process in processes:
        process.kill()
        process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_same_night(project, cluster, monkeypatch):
    address, processes = cluster
    monkeypatch.setattr(workers, "BLOCK", 200)
    (project.folder / "mine.py").write_text(FRAGILE)
    (project.folder / "counting.py").write_text(COUNTING)
    config = {
        "split": {"test": "2 weeks", "windows": 2, "negatives": 5},
        "models": {
            "own": {"kind": "python", "class": "mine:Fragile"},
            "mf": {"kind": "als", "factors": 4},
            "broken": {"kind": "python", "class": "mine:Absent"},
        },
    }
    alone = project.write(**config).run(as_of="2024-03-29")
    spread = project.write(**config, cluster=address).run(as_of="2024-03-29")
    assert spread.decisions == alone.decisions
    assert spread.metrics == alone.metrics
    assert sorted(process.poll() or 0 for process in processes) == [-9, 0]
    assert (spread.failed, spread.promoted) == (["broken"], ["mf"])
    assert not list((project.folder / ".recgate").glob("cache/**/*.parquet"))
