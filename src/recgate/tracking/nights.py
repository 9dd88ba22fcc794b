"""A night in MLflow: a parent run, and a child run for each model."""

import shutil
import socket
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import Dataset, DatasetInput, InputTag

from recgate.checks.findings import Finding
from recgate.night.result import Night, Occasion
from recgate.tracking import ab, ledger, record, registry
from recgate.tracking.store import Store
from recgate.values.arrays import digest


def log_night(store: Store, night: Night) -> Night:
    """Record the night, and return it with the ids of its runs."""
    evaluation = night.evaluation
    config, accounts = evaluation.config, evaluation.rounds[-1].accounts
    close_abandoned(store)
    shared = _tags(store, evaluation.occasion) | {
        "champion": evaluation.roster.title,
        "fingerprint": evaluation.log.fingerprint,
        "gate_metric": evaluation.yardstick.primary.name,
    }
    counts = {
        "users": night.users,
        "rows": evaluation.log.rows,
        "history_rows": accounts.history_rows,
        "test_rows": accounts.test_rows,
        "catalogue": accounts.catalogue,
        "warnings": sum(not finding.passed for finding in evaluation.findings),
    }
    logged = evaluation.rounds[-1].logged
    protocol = config.split.model_dump(mode="json", exclude_none=True) | {"cutoff": accounts.window.cutoff}
    parameters = {f"split.{name}": value for name, value in protocol.items()}
    parameters |= {"seed": config.seed, "ties": config.ties, "fingerprint": evaluation.log.fingerprint}
    tags = shared | {"promoted": ", ".join(night.promoted)}
    with store.run("night", f"night {evaluation.occasion.date}", tags) as parent, TemporaryDirectory() as folder:
        store.log(parent, counts | ({"logged_gini": logged.gini} if logged else {}), parameters)
        _log_data(store, parent, night)
        store.client.log_text(parent, record.write(night), record.FILE)
        run_ids = {name: _log_model(store, night, name, parent, shared, Path(folder)) for name in night.decisions}
    return replace(night, run_id=parent, run_ids=run_ids)


def _log_model(store: Store, night: Night, name: str, parent: str, shared: dict[str, str], folder: Path) -> str:
    evaluation, decision = night.evaluation, night.decisions[name]
    recipe = evaluation.roster.recipes[name]
    tags = shared | {"candidate": name, "verdict": decision.verdict, "mlflow.note.content": _note(decision.reasons)}
    if decision.look:
        tags |= ledger.entry(store, evaluation.evidence, evaluation.roster.title, name, decision.look)
    with store.run("candidate", name, tags, parent) as run_id:
        numbers = dict(night.metrics.get(name, {}))
        if decision.change:
            low, high = decision.change.lift_interval
            numbers |= {"lift": decision.change.lift, "lift_low": low, "lift_high": high}
        unset = {"columns", "encoding"} - recipe.model_fields_set
        store.log(run_id, numbers, recipe.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=unset))
        _log_data(store, run_id, night)
        registry.save_recipe(store, run_id, recipe)
        if name in evaluation.scores:
            store.client.log_artifact(run_id, record.write_users(evaluation, name, folder))
    return run_id


def log_failure(store: Store, occasion: Occasion, findings: Sequence[Finding], report: Path) -> None:
    """A night that stopped at validation: a failed run, with the report."""
    close_abandoned(store)
    problems = [str(finding) for finding in findings if not finding.passed and finding.severity == "critical"]
    tags = _tags(store, occasion) | {"stopped": "validation", "mlflow.note.content": _note(problems)}
    with store.run("night", f"night {occasion.date}", tags, ends="FAILED") as run_id:
        attach_report(store, run_id, report)


def attach_report(store: Store, run_id: str, report: Path) -> None:
    store.client.log_text(run_id, report.read_text(encoding="utf-8"), "report.html")


def close_abandoned(store: Store) -> None:
    """End the runs that a killed night of this project left running. The caller holds the project's lock."""
    where = f"attributes.status = 'RUNNING' and tags.project = '{_project(store)}'"
    for run in store.client.search_runs([store.experiment], where):
        store.client.set_terminated(run.info.run_id, "KILLED")


def prune(store: Store, before: float) -> None:
    """Delete the project's bulky files from before a Unix time. A team's server keeps its own rules."""
    patterns = ["reports/*.html"]
    patterns += [f"artifacts/*/artifacts/{name}" for name in ("report.html", record.USERS, "model")] * store.embedded
    for path in [path for pattern in patterns for path in store.state.glob(pattern) if path.stat().st_mtime < before]:
        if path.is_file():
            path.unlink()
        elif registry.retire(store, path.parents[1].name, ab.versions_used(store)):
            shutil.rmtree(path)


def _log_data(store: Store, run_id: str, night: Night) -> None:
    dataset = Dataset("logs", night.evaluation.log.fingerprint, "code", '{"tags": {}}')
    store.client.log_inputs(run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "evaluation")])])


def _note(lines: Sequence[str]) -> str:
    """MLflow shows a note as Markdown, where indented text stays text."""
    return "\n".join(f"    {line}" for line in "\n".join(lines).splitlines())[:4000]


def _tags(store: Store, occasion: Occasion) -> dict[str, str]:
    return {"night": occasion.date, "backfill": str(occasion.backfill).lower(), "project": _project(store)}


def _project(store: Store) -> str:
    return "embedded" if store.embedded else digest(socket.gethostname(), str(store.state))
