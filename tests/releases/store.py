"""Store a small synthetic project as the installed release leaves it: after a night, an A/B test and a rollout.

Run it from `tests/` as `python -m releases.store`, once for each release.
"""

import json
import tarfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from projects import Project

MODEL = """from pairs import together


class Neighbours:
    def fit(self, history):
        self.scores = (history.matrix @ together(history.matrix)).toarray()

    def score(self, users):
        return self.scores[users]
"""


def build(project):
    (project.folder / "mine.py").write_text(MODEL)
    (project.folder / "pairs.py").write_text("def together(matrix):\n    return matrix.T @ matrix\n")
    models = {"popular": {"kind": "popularity"}, "mine": {"kind": "python", "class": "mine:Neighbours"}}
    project.write(models=models, ab={"data": "outcomes.csv", "metrics": ["clicks"]})
    said = {"run": project.cli("run")[1]}
    project.cli("ab", "assign")
    arms = pd.read_parquet(project.folder / ".recgate" / "assignments.parquet").sort_values("user_id")
    project.table("outcomes.csv", arms.assign(clicks=np.random.default_rng(0).poisson(3 + 2 * (arms.arm == "mine"))))
    said["analyze"] = project.cli("ab", "analyze")[1]
    assert project.cli("rollout")[0] == 0
    said["history"] = project.cli("history")[1]
    (project.folder / "said.json").write_text(json.dumps(said))


def without_logs_and_owner(entry):
    entry.uname = entry.gname = ""
    return None if "prefect" in entry.name or "reports" in entry.name else entry


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        build(Project(Path(folder)))
        with tarfile.open(Path(__file__).with_name(f"{version('recgate')}.tar.xz"), "w:xz") as archive:
            archive.add(folder, ".", filter=without_logs_and_owner)
