"""Starting an A/B test, and giving users their arms. What a test freezes is kept in MLflow."""

import glob
import hashlib
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path

from recgate.ab import assignment
from recgate.ab.outcomes import last_day
from recgate.ab.values import HOLDOUT, Earlier, Move, Trial
from recgate.config import Config
from recgate.config.ab import AB
from recgate.errors import ConfigError, DataError, suggest
from recgate.reading import Source, Table, files
from recgate.tracking import ab as records
from recgate.tracking import registry
from recgate.tracking.store import Store, opened

LAG = timedelta(days=7)
"""Outcomes that end within this of today are a live feed, with more from before the test still to come."""


def start(config: Config, *, new: bool = False) -> Trial:
    """Pin the control and the challengers as arms, and freeze the plan. A running test stays as it is."""
    with opened(config) as store:
        before, move = current(store)
        if before and before.salt and not move and not new:
            return before
        trial = _pinned(config, store)
        # A test of the same versions, with nothing rolled out, only restates the one before it.
        follows = before and (move or any(before.versions.get(arm) != n for arm, n in trial.versions.items()))
        earlier = _earlier(config, store) if follows else before and records.earlier(store, before)
        trial = records.save_trial(store, trial)
        if earlier:
            records.save_earlier(store, trial, earlier)
        return trial


def assign(config: Config, users: Source | None = None, path: Path | None = None) -> assignment.Assignment:
    """Give users their arms, starting a test if there is none. After a rollout: winner or holdout."""
    path = path or config.state / "assignments.parquet"
    audience = assignment.audience(config, users, path)
    with opened(config) as store:
        trial, move = current(store)
        results = records.results(store, trial, "test") if trial else []
        if trial is None or not (trial.salt or move):
            if results and results[0].winner:
                problem = f"{results[0].winner} won a test that was assigned elsewhere, and is not rolled out."
                raise ConfigError(f"{problem} Run `recgate rollout` first, or `recgate ab start` for another test.")
            trial, results = records.save_trial(store, _pinned(config, store)), []
        # A test that was assigned elsewhere has no salt, and draws its holdout at the rollout.
        written = assignment.write(config, replace(trial, salt=trial.salt or trial.id), move, audience, path)
        if not trial.assigned:
            if not (move or results) and (earlier := _earlier(config, store)):
                records.save_earlier(store, trial, earlier)
            records.note_assigned(store, trial)
        return written


def current(store: Store) -> tuple[Trial | None, Move | None]:
    """The test that says who is served what, and its latest rollout or rollback."""
    trials, moves = records.trials(store), records.moves(store)
    if not trials:
        return None, None
    wanted = moves[0].trial if moves and moves[0].newest == trials[0].id else trials[0].id
    return next(t for t in trials if t.id == wanted), next((move for move in moves if move.trial == wanted), None)


def assigned(config: Config, trial: Trial | None) -> Table | None:
    """Everyone in a test: `ab.assignments`, or else those whom `assign` gave an arm."""
    ab = config.ab or AB()
    if ab.assignments or not (trial and trial.assigned and ab.data):
        return ab.assignments
    if not (roster := assignment.roster(config, trial)).exists():
        advice = "Restore it, run `recgate ab assign` for the same users, or set ab.assignments."
        raise DataError(f"{roster} lists who was assigned, and is gone. {advice}")
    return Table(path=glob.escape(str(roster)))


def assigned_for_plan(config: Config) -> Table | None:
    """Everyone in the current test, unless the outcomes hold an earlier one."""
    with opened(config) as store:
        trial, _ = current(store)
        return None if trial and records.earlier(store, trial) else assigned(config, trial)


def unstarted(config: Config, store: Store, control: str | None = None, began: datetime | None = None) -> Trial:
    """A test as the config has it today. If it `began` earlier, its arms are the versions that there were then."""
    ab, champion = config.ab or AB(), registry.aliases(store).get("champion")
    control = control or control_of(config, store)
    versions = {name: n for name, n in records.newest_versions(store, began).items() if name.lower() != control.lower()}
    versions |= {control: champion.number} if champion else {}
    plan = ab.planned_users, ab.planned_days, ab.min_days
    return Trial(control, ab.weights, versions, ab.holdout, *plan, source=source_of(ab))


def control_of(config: Config, store: Store, default: str | None = None) -> str:
    ab = config.ab or AB()
    arms = {arm.lower(): arm for arm in ab.weights}
    name = ab.control or default or _champion(config, store) or "control"
    if arms and not {name.lower(), "control"} & arms.keys():
        raise ConfigError(f"Say which arm is the control with ab.control. {suggest(name, ab.weights)}")
    return arms.get(name.lower()) or arms.get("control") or name


def source_of(ab: AB) -> str:
    """What tells one test that was assigned elsewhere from the next. Hashed, as a query may hold a secret."""
    return hashlib.sha256(repr((ab.source and (ab.source.path, ab.source.query), ab.since)).encode()).hexdigest()[:16]


def _champion(config: Config, store: Store) -> str | None:
    version = registry.aliases(store).get("champion")
    return version.model if version else config.first_champion


def _pinned(config: Config, store: Store) -> Trial:
    ab, trial, champion = config.ab or AB(), unstarted(config, store), _champion(config, store)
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


def _earlier(config: Config, store: Store) -> Earlier | None:
    """The outcomes that there are now, before anyone has been served the new arms."""
    if not (config.ab and (table := config.ab.source)):
        return None
    try:
        found, last, today = files(table), last_day(config, table), datetime.now(config.zone).date()
    except DataError:  # usually there are none yet; the analysis will name any other fault
        return None
    # `since` says where the test begins, unless it is left over from a test that has read those days.
    if last and (since := config.ab.since) and since > (records.last_day_read(store) or date.min):
        return None
    return Earlier(found, max(last, today) if last and last >= today - LAG else last, config.ab.since)
