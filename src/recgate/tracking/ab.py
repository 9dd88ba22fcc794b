"""The online stage in MLflow: a run for each test, analysis, rollout and rollback."""

import time
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cache
from typing import Any, TypeVar

from mlflow.entities import Run
from mlflow.utils.validation import MAX_TAG_VAL_LENGTH
from pydantic import TypeAdapter

from recgate.ab.values import Analysis, Earlier, Ledger, Move, Stage, Trial, Verdict
from recgate.errors import ConfigError
from recgate.inference import Interval
from recgate.output.documents import to_json
from recgate.tracking import registry
from recgate.tracking.store import Store, key

T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    """What later commands need of an analysis."""

    verdict: Verdict
    winner: str | None
    reason: str
    arms: list[str]
    last_day: date | None
    ledger: Ledger
    relaxed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Tested:
    """A model in a test: the lift that promoted it, beside its lift at the test's latest analysis."""

    model: str
    version: int | None
    control: str
    offline_lift: float | None
    metric: str | None = None
    online_lift: float | None = None
    interval: Interval | None = None
    verdict: Verdict | None = None
    winner: bool = False


@dataclass(frozen=True)
class Online:
    """The tested models and the rollouts and rollbacks, both newest first."""

    tested: list[Tested]
    moves: list[Move]


def trials(store: Store) -> list[Trial]:
    """Every test, newest first. Deleting a run in MLflow's UI unfreezes nothing."""
    return [
        replace(
            _load(Trial, run),
            id=run.info.run_id,
            assigned="assigned" in run.data.tags,
            age=int(time.time() - run.info.start_time / 1000) // 86400,
        )
        for run in _finished(store, "test")
    ]


def note_assigned(store: Store, trial: Trial) -> None:
    store.client.set_tag(trial.id, "assigned", "true")


def save_earlier(store: Store, trial: Trial, found: Earlier) -> None:
    store.client.log_text(trial.id, to_json(found), "earlier.json")
    store.client.set_tag(trial.id, "earlier", "true")


def earlier(store: Store, trial: Trial) -> Earlier | None:
    kept = trial.id and "earlier" in store.client.get_run(trial.id).data.tags
    return _adapter(Earlier).validate_json(store.text(trial.id, "earlier.json")) if kept else None


def save_trial(store: Store, trial: Trial) -> Trial:
    with store.run("test", f"test against {trial.control}", _tags(trial)) as run_id:
        plan = ("control", "weights", "versions", "salt", "holdout", "planned_users", "planned_days", "min_days")
        store.log(run_id, {}, {name: getattr(trial, name) for name in plan})
    return replace(trial, id=run_id)


def results(store: Store, trial: Trial, stage: Stage) -> list[Result]:
    """A test's analyses, newest first."""
    return [_load(Result, run) for run in _finished(store, "analysis", test=trial.id, stage=stage)]


def last_day_read(store: Store) -> date | None:
    """The latest day of outcomes in any analysis of any test."""
    return max(filter(None, (_load(Result, run).last_day for run in _finished(store, "analysis"))), default=None)


def save_analysis(store: Store, analysis: Analysis) -> str:
    """Record the numbers as metrics named `arm.metric.what`, and the whole as `analysis.json`."""
    last_day = analysis.span[1] if analysis.span else None
    arms, reason = list(analysis.arms)[1:], analysis.reasons[0][:300]
    result = Result(analysis.verdict, analysis.winner, reason, arms, last_day, analysis.ledger, analysis.relaxed)
    tags = {"test": analysis.trial.id, "stage": analysis.stage, "verdict": analysis.verdict}
    numbers = {"srm_p": analysis.srm_p}
    for name, arm in analysis.arms.items():
        numbers[f"{name}.users"] = arm.users
        for metric, own in arm.metrics.items():
            low, high = own.interval or (None, None)
            parts = {"value": own.value, "diff": own.diff, "lift": own.lift, "low": low, "high": high, "p": own.p}
            numbers |= {f"{name}.{metric}.{part}": n for part, n in parts.items() if n is not None}
    name = f"{analysis.stage} {last_day or f'look {analysis.ledger.looks}'}"
    with store.run("analysis", name, tags | _tags(result), parent=analysis.trial.id) as run_id:
        store.log(run_id, numbers, {"primary": analysis.primary, "alpha": analysis.alpha})
        store.client.log_text(run_id, to_json(replace(analysis, mlflow_run_id=run_id)), "analysis.json")
    return run_id


def moves(store: Store) -> list[Move]:
    """Every rollout and rollback, newest first."""
    return [_load(Move, run) for run in _finished(store, "move")]


def make_move(store: Store, move: Move) -> Move:
    """Point `champion` at the move's version. It counts once the alias has moved, so a retry is safe."""
    move = replace(move, newest=trials(store)[0].id)
    with store.run("move", f"{move.kind} to {move.arm}", _tags(move), parent=move.trial):
        if move.version or "champion" in registry.aliases(store):
            registry.point(store, "champion", registry.version(store, move.version) if move.version else None)
    return move


def versions_used(store: Store) -> set[int]:
    """Those that a test, a rollout or a rollback refers to."""
    pinned = {number for trial in trials(store) for number in trial.versions.values()}
    return pinned | {number for move in moves(store) for number in (move.version, move.previous) if number}


def newest_versions(store: Store, by: datetime | None = None) -> dict[str, int]:
    """The latest registered version of each model: of those that there were `by` then, if there were any."""
    found = store.client.search_model_versions(f"name = '{store.name}'", order_by=["version_number DESC"])[::-1]
    then = [version for version in found if by and version.creation_timestamp / 1000 < by.timestamp()]
    return {version.model: version.number for version in map(registry.Version.of, [*found, *then])}


def online(store: Store) -> Online:
    """What `recgate history` shows of the online stage."""
    tested = []
    for trial in trials(store):
        run = next(iter(_finished(store, "analysis", test=trial.id, stage="test")), None)
        result = _load(Result, run) if run else None
        for arm in result.arms if result else [arm for arm in trial.weights if arm != trial.control]:
            version = trial.versions.get(arm)
            row = Tested(arm, version, trial.control, _offline_lift(store, version))
            if run and result:
                metric = run.data.params["primary"]
                lift, low, high = (run.data.metrics.get(key(f"{arm}.{metric}.{n}")) for n in ("lift", "low", "high"))
                interval = None if low is None or high is None else (low, high)
                row = replace(row, metric=metric, online_lift=lift, interval=interval)
                row = replace(row, verdict=result.verdict, winner=arm == result.winner)
            tested.append(row)
    return Online(tested, moves(store))


def _offline_lift(store: Store, version: int | None) -> float | None:
    run_id = registry.version(store, version).run_id if version else None
    return store.client.get_run(run_id).data.metrics.get("lift") if run_id else None


def _finished(store: Store, kind: str, **tags: str) -> list[Run]:
    return [run for run in store.search(kind, deleted=True, **tags) if run.info.status == "FINISHED"]


def _tags(record: object) -> dict[str, str]:
    if len(text := to_json(record)) > MAX_TAG_VAL_LENGTH:  # MLflow would cut it short
        raise ConfigError("This is too long for MLflow to record. Shorten the reason, or the arms' names.")
    return {"record": text}


def _load(kind: type[T], run: Run) -> T:
    record: T = _adapter(kind).validate_json(run.data.tags["record"])
    return record


_adapter: Any = cache(TypeAdapter)
