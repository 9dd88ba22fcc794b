"""The decision record: with the per-user tables, all that it takes to reach a night's verdicts again."""

import json
import math
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recgate.config.gate import Gate
from recgate.errors import ConfigError, DataError
from recgate.gate import Decision, Evidence, decide
from recgate.metrics import Measure
from recgate.metrics.measurements import Measurements
from recgate.night.result import Evaluation, Night
from recgate.output.documents import to_json
from recgate.tracking import past
from recgate.tracking.store import Store
from recgate.values.features import Feature

FORMAT = 1
FILE = "decision.json"
USERS = "per_user.parquet"
_PACKAGES = (
    "recgate",
    "duckdb",
    "numpy",
    "scipy",
    "numba",
    "implicit",
    "jax",
    "great-expectations",
    "mlflow",
    "prefect",
)


def write(night: Night) -> str:
    evaluation = night.evaluation
    evidence = evaluation.evidence
    return to_json(
        {
            "format": FORMAT,
            "fingerprint": evaluation.log.fingerprint,
            "occasion": evaluation.occasion,
            "windows": [each.accounts.window for each in evaluation.rounds],
            "config": evaluation.config.model_dump(mode="json", by_alias=True),
            "versions": {name: version(name) for name in _PACKAGES},
            "gate": evidence.gate.model_dump(mode="json"),
            "champion": evidence.champion,
            "stale": evidence.stale,
            "whole_run": {name: own.measurements.whole_run for name, own in evaluation.scores.items()},
            "decisions": night.decisions,
        }
    )


def write_users(evaluation: Evaluation, name: str, folder: Path) -> str:
    """One row a user: the id, the slices and every per-user metric."""
    columns = {"user_id": evaluation.population.users.arrow}
    for by, feature in evaluation.population.slices.items():
        columns[by] = pa.DictionaryArray.from_arrays(feature.codes, feature.labels)
    columns |= evaluation.scores[name].measurements.per_user
    pq.write_table(pa.table(columns), folder / USERS, use_dictionary=list(columns)[1:], write_statistics=False)
    return str(folder / USERS)


@dataclass(frozen=True)
class Replay:
    recorded: dict[str, str]
    replayed: dict[str, Decision]

    @property
    def agrees(self) -> bool:
        return self.recorded == {name: decision.verdict for name, decision in self.replayed.items()}


def replay(store: Store, run_id: str | None = None) -> Replay:
    """Put a night's stored numbers, by default the latest's, through the gate again."""
    run_id = run_id or next((night.run_id for night in reversed(past.nights(store)) if night.models), "")
    children = store.children(run_id) if run_id.isalnum() else []
    if not children:
        raise ConfigError("There is no such night with verdicts. `recgate history --json` gives their run ids.")
    record = json.loads(store.text(run_id, FILE))
    if record["format"] > FORMAT:
        raise DataError(f"The record has format {record['format']}, from a newer recgate. Upgrade recgate.")
    for text in (
        record["config"]["gate"]["metric"],
        *record["config"]["metrics"],
        *(r["metric"] for r in record["config"]["gate"]["guardrails"]),
    ):
        Measure.parse(text, store.state.parent)  # registers the user's own metrics
    models: dict[str, Measurements | str] = {name: d["reasons"][0] for name, d in record["decisions"].items()}
    slices = {}
    for run in children:
        if (name := run.data.tags["candidate"]) not in record["whole_run"]:
            continue
        if USERS not in [file.path for file in store.client.list_artifacts(run.info.run_id)]:
            raise DataError(f"That night is older than keep_days, so its per-user tables are gone. See {FILE}.")
        with TemporaryDirectory() as folder:
            table = pq.read_table(store.client.download_artifacts(run.info.run_id, USERS, folder))
        columns = {column: table[column].combine_chunks() for column in table.column_names[1:]}
        groups = {by: found for by, found in columns.items() if pa.types.is_dictionary(found.type)}
        slices = {by: Feature(found.dictionary.to_pylist(), np.asarray(found.indices)) for by, found in groups.items()}
        per_user = {metric: np.asarray(found) for metric, found in columns.items() if metric not in groups}
        whole_run = {metric: math.nan if n is None else n for metric, n in record["whole_run"][name].items()}
        models[name] = Measurements(per_user, whole_run, (*per_user, *whole_run))
    evidence = Evidence(Gate.model_validate(record["gate"]), record["champion"], models, slices, record["stale"])
    looks = {name: decision["look"] for name, decision in record["decisions"].items()}
    return Replay(
        {name: decision["verdict"] for name, decision in record["decisions"].items()}, decide(evidence, looks)
    )
