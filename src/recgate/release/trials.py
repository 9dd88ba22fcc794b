"""The online stage's steps as plain functions. What they freeze and decide is kept in MLflow."""

import glob
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path

from recgate.ab import assignment
from recgate.ab.decision import decide
from recgate.ab.outcomes import collect
from recgate.ab.values import HOLDOUT, Analysis, Move, Outcomes, Trial
from recgate.checks.findings import Finding, stop_if_critical
from recgate.checks.validation import judge
from recgate.config import Config
from recgate.config.ab import AB
from recgate.errors import ConfigError, DataError, suggest
from recgate.reading import Source, Table
from recgate.tracking import ab as records
from recgate.tracking import registry
from recgate.tracking.store import Store, answering


@dataclass(frozen=True)
class Evidence:
    """A test, its latest rollout or rollback, and its outcomes. The trial has no id before its first look."""

    trial: Trial
    move: Move | None
    outcomes: Outcomes


def start(config: Config, *, new: bool = False) -> Trial:
    """Pin the control and the challengers as arms, and freeze the plan. A running test stays as it is."""
    with _project(config) as (ab, store):
        trial, move = _current(store)
        if trial and trial.salt and not move and not new:
            return trial
        return records.save_trial(store, _pinned(config, ab, store))


def assign(config: Config, users: Source | None = None, path: Path | None = None) -> assignment.Assignment:
    """Give users their arms, starting a test if there is none. After a rollout: winner or holdout."""
    with _project(config) as (ab, store):
        trial, move = _current(store)
        if trial is None or not (trial.salt or move):
            trial = records.save_trial(store, _pinned(config, ab, store))
        # A test that was assigned elsewhere has no salt, and draws its holdout at the rollout.
        trial = replace(trial, salt=trial.salt or trial.id)
        written = assignment.write(config, trial, move, users, path or config.state / "assignments.parquet")
        records.note_assigned(store, trial)
        return written


def analyze(config: Config) -> Analysis:
    """Read, check, judge and record the test, or its holdout once there are rows from after a rollout."""
    evidence = observe(config)
    return conclude(config, evidence, check(evidence))


def observe(config: Config) -> Evidence:
    with _project(config) as (ab, store):
        trial, move = _current(store)
        if trial is None or not (trial.salt or trial.assigned or trial.source == _source(ab)):
            trial, move = _unstarted(config, ab, store), None
        elif not trial.salt:
            trial = replace(trial, weights=ab.weights, control=_control(config, ab, store, trial.control))
    assigned = ab.assignments
    if trial.assigned and ab.data and not assigned:
        if not (roster := assignment.roster(config, trial)).exists():
            advice = "Restore it, run `recgate ab assign` for the same users, or set ab.assignments."
            raise DataError(f"{roster} lists who was assigned, and is gone. {advice}")
        assigned = Table(path=glob.escape(str(roster)))
    return Evidence(trial, move, collect(config, ab, trial, move, assigned))


def check(evidence: Evidence) -> list[Finding]:
    findings = judge("outcomes", asdict(evidence.outcomes.profile))
    stop_if_critical(findings)
    return findings


def conclude(config: Config, evidence: Evidence, findings: list[Finding]) -> Analysis:
    trial, move, outcomes = evidence.trial, evidence.move, evidence.outcomes
    with _project(config) as (ab, store):
        earlier = records.results(store, trial, outcomes.stage) if trial.id else []
        last = next((result.ledger for result in earlier if result.verdict != "invalid"), None)
        if move and outcomes.stage == "holdout":
            weights = {HOLDOUT: trial.holdout, move.arm: 1 - trial.holdout}
            trial = replace(trial, control=HOLDOUT, weights=weights, planned_users=None, planned_days=None)
            ab = ab.model_copy(update={"sequential": True})
        analysis = decide(ab, trial, outcomes, last)
        if not trial.id:
            trial = records.save_trial(store, trial)
        reasons = (*analysis.reasons, *_notes(ab, evidence))
        analysis = replace(analysis, trial=trial, findings=tuple(findings), reasons=reasons)
        return replace(analysis, mlflow_run_id=records.save_analysis(store, analysis))


def rollout(config: Config, arm: str | None = None, reason: str | None = None) -> Move:
    """Make the winner the champion. Without a `ship` verdict for `arm`, that takes a `reason`."""
    with _project(config) as (_, store):
        trial, move = _current(store)
        if trial is None:
            raise ConfigError("There is no test to roll out. Run `recgate ab analyze` first.")
        if move and move.kind == "rollout":
            if arm and arm.lower() != move.arm.lower():
                raise ConfigError(f"{move.arm} is rolled out. Run `recgate rollback` first.")
            return move
        result = next(iter(records.results(store, trial, "test")), None)
        arms = result.arms if result else [name for name in trial.weights if name != trial.control]
        winner, reason = result.winner if result and not move else None, (reason or "").strip() or None
        wanted = arm or winner or (arms[0] if len(arms) == 1 else "")
        if not reason and (winner is None or wanted.lower() != winner.lower()):
            state = f"The verdict is {result.verdict}. {result.reason}" if result else "Nothing is analysed yet."
            state = "This test's rollout was undone." if move else state
            raise ConfigError(f"Not rolled out. {state} To overrule that, give --arm and --reason.")
        if (chosen := {name.lower(): name for name in arms}.get(wanted.lower())) is None:
            raise ConfigError(f"Name the arm to roll out with --arm. {suggest(wanted, arms)}")
        pinned = {name.lower(): number for name, number in trial.versions.items()}
        if (version := pinned.get(chosen.lower())) is None:
            advice = "Arms are named after models that `recgate run` promoted before the test began."
            raise ConfigError(f"{chosen} has no registered version to make the champion. {advice}")
        champion = registry.aliases(store).get("champion")
        previous = champion.number if champion else None
        if previous == version:  # an earlier try moved the alias, and failed before it was recorded
            previous = pinned.get(trial.control.lower())
        today, last_day = datetime.now(config.zone).date(), result.last_day if result else None
        return records.make_move(store, Move("rollout", today, trial.id, chosen, version, previous, reason, last_day))


def rollback(config: Config, reason: str | None = None) -> Move:
    """Undo the latest rollout that still stands, and serve everyone its test's control again."""
    with _project(config) as (_, store):
        latest = {move.trial: move for move in reversed(records.moves(store))}
        trial = next((t for t in records.trials(store) if t.id in latest and latest[t.id].kind == "rollout"), None)
        if trial is None:
            raise ConfigError("There is no rollout to undo. `recgate history` lists them.")
        done, today = latest[trial.id], datetime.now(config.zone).date()
        undoing = Move("rollback", today, trial.id, trial.control, done.previous, done.version, reason, done.read_until)
        return records.make_move(store, undoing)


@contextmanager
def _project(config: Config) -> Iterator[tuple[AB, Store]]:
    with answering():
        yield config.ab or AB(), Store(config.name, config.state)


def _current(store: Store) -> tuple[Trial | None, Move | None]:
    trial = next(iter(records.trials(store)), None)
    return trial, next((move for move in records.moves(store) if trial and move.trial == trial.id), None)


def _champion(config: Config, store: Store) -> str | None:
    version = registry.aliases(store).get("champion")
    return version.model if version else config.gate.champion or next(iter(config.models), None)


def _control(config: Config, ab: AB, store: Store, default: str | None = None) -> str:
    arms = {arm.lower(): arm for arm in ab.weights}
    name = ab.control or default or _champion(config, store) or "control"
    if arms and not {name.lower(), "control"} & arms.keys():
        raise ConfigError(f"Say which arm is the control with ab.control. {suggest(name, ab.weights)}")
    return arms.get(name.lower()) or arms.get("control") or name


def _unstarted(config: Config, ab: AB, store: Store) -> Trial:
    control, champion = _control(config, ab, store), registry.aliases(store).get("champion")
    versions = {name: n for name, n in records.newest_versions(store).items() if name.lower() != control.lower()}
    versions |= {control: champion.number} if champion else {}
    plan = ab.planned_users, ab.planned_days, ab.min_days
    return Trial(control, ab.weights, versions, ab.holdout, *plan, source=_source(ab))


def _pinned(config: Config, ab: AB, store: Store) -> Trial:
    trial, champion = _unstarted(config, ab, store), _champion(config, store)
    if trial.control != champion and trial.control in config.models and trial.control in trial.versions:
        raise ConfigError(f"ab.control is {trial.control}, but the champion is now {champion}. Update ab.")
    # A changed recipe may challenge under the champion's own name.
    challengers = {
        f"{version.model}-v{version.number}" if version.model == trial.control else version.model: version.number
        for version in registry.challengers(store)
        if version.number != trial.versions.get(trial.control)
    }
    weights = ab.weights or dict.fromkeys([trial.control, *challengers], 1.0)
    if len(weights) < 2:
        raise ConfigError("No model is promoted. Run `recgate run`, or name the arms in ab.weights.")
    if ab.holdout and HOLDOUT in map(str.lower, weights):
        raise ConfigError(f"The arm name {HOLDOUT!r} is taken. Rename the arm, or set ab.holdout to 0.")
    known = {name.lower(): number for name, number in (trial.versions | challengers).items()}
    versions = {arm: known[arm.lower()] for arm in weights if arm.lower() in known}
    salt = f"{config.name}-{sum(bool(earlier.salt) for earlier in records.trials(store)) + 1}"
    return replace(trial, weights=weights, versions=versions, salt=salt, source=None)


def _source(ab: AB) -> str:
    """What tells one test that was assigned elsewhere from the next. Hashed, as a URL may hold a password."""
    table = ab.data or ab.summary
    return hashlib.sha256(repr((table and (table.path, table.query), ab.since)).encode()).hexdigest()[:16]


def _notes(ab: AB, evidence: Evidence) -> Iterator[str]:
    trial, move = evidence.trial, evidence.move
    frozen = ("weights", "planned_users", "planned_days", "min_days")
    if changed := [key for key in frozen if getattr(ab, key) not in (getattr(trial, key), {}, None)]:
        yield f"This test keeps its frozen {', '.join(changed)}. `recgate ab start --new` begins another."
    if move and evidence.outcomes.stage == "holdout":
        yield f"This compares {move.arm} with the holdout. `recgate rollback` undoes the rollout."
    elif move and move.kind == "rollout":
        waiting = f" The holdout is read once the data goes on with only {move.arm} and {HOLDOUT}."
        yield f"{move.arm} is rolled out.{waiting * bool(trial.holdout)}"
