"""Projects as earlier releases left them; `store.py` makes the archives."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from recgate.tracking import served


def holds(now, then):
    """Whether `now` says all that `then` did; keys may have been added."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == pytest.approx(then)


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_released_project_opens_whole_and_goes_on(project, archive):
    with tarfile.open(archive) as stored:
        stored.extractall(project.folder, filter="data")
    said = json.loads((project.folder / "said.json").read_text())

    assert holds(project.cli("history")[1], said["history"])
    assert project.cli("replay")[0] == 0
    assert len(served.load("models:/shop@champion", project.folder)(np.array(["u0001"]), 3)) == 3

    analysis = project.cli("ab", "analyze")[1]
    assert holds(analysis, {key: said["analyze"][key] for key in ("verdict", "winner", "arms")})

    models = project.cli("run")[1]["models"]
    assert {name: own["verdict"] for name, own in models.items()} == {"mine": "champion", "popular": "reject"}
    assert holds(models, {name: {"metrics": own["metrics"]} for name, own in said["run"]["models"].items()})

    assert project.cli("rollback")[1]["arm"] == "popular"
