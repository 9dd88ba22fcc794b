"""Past nights, read back for `recgate history` and the report's trends."""

from collections.abc import Mapping
from dataclasses import dataclass

from mlflow.entities import Run

from recgate.inference import Interval
from recgate.tracking.store import Store, key


@dataclass(frozen=True)
class PastModel:
    run_id: str
    verdict: str
    metrics: Mapping[str, float]
    """By MLflow's names; `value` looks one up by recgate's."""
    lift: float | None
    interval: Interval | None
    version: int | None
    override: str | None
    """The reason that a person gave for changing the verdict."""

    def value(self, metric: str) -> float | None:
        return self.metrics.get(key(metric))


@dataclass(frozen=True)
class PastNight:
    run_id: str
    date: str
    stopped: str | None
    """Why it has no verdicts: validation, or interrupted."""
    backfill: bool
    metric: str | None
    users: int
    logged_gini: float | None
    models: Mapping[str, PastModel]


def nights(store: Store, limit: int = 30) -> list[PastNight]:
    """The latest runs, in the order of the nights that they evaluated."""
    parents = store.search("night", limit)[::-1]
    children: dict[str, dict[str, PastModel]] = {run.info.run_id: {} for run in parents}
    for run in reversed(store.search("candidate", None, parents[0].info.start_time) if parents else []):
        children.get(run.data.tags["mlflow.parentRunId"], {})[run.data.tags["candidate"]] = _model(run)
    return sorted((_night(run, children[run.info.run_id]) for run in parents), key=lambda night: night.date)


def _night(run: Run, models: Mapping[str, PastModel]) -> PastNight:
    tags, numbers, finished = run.data.tags, run.data.metrics, run.info.status == "FINISHED"
    return PastNight(
        run.info.run_id,
        tags["night"],
        None if finished else tags.get("stopped", "interrupted"),
        tags["backfill"] == "true",
        tags.get("gate_metric"),
        int(numbers.get("users", 0)),
        numbers.get("logged_gini"),
        models if finished else {},
    )


def _model(run: Run) -> PastModel:
    tags, numbers = run.data.tags, run.data.metrics
    interval = (numbers["lift_low"], numbers["lift_high"]) if "lift_low" in numbers else None
    version = int(tags["version"]) if "version" in tags else None
    return PastModel(
        run.info.run_id, tags["verdict"], numbers, numbers.get("lift"), interval, version, tags.get("override")
    )
