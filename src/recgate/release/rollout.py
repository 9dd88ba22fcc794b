"""Moving the `champion` alias to a test's winner, and back."""

from datetime import datetime

from recgate.ab.values import Move
from recgate.config import Config
from recgate.errors import ConfigError, suggest
from recgate.release.trials import current
from recgate.tracking import ab as records
from recgate.tracking import registry
from recgate.tracking.store import opened


def rollout(config: Config, arm: str | None = None, reason: str | None = None) -> Move:
    """Make the winner the champion. Without a `ship` verdict for `arm` by the first look's rules, give a `reason`."""
    with opened(config) as store:
        trial, move = current(store)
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
        if not reason and result and result.relaxed:
            rules = "; ".join(result.relaxed)
            raise ConfigError(
                f"Not rolled out. Since the first look, these rules have changed: {rules}. Give --reason."
            )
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
    """Undo the latest rollout that still stands, and serve everyone its test's control. That ends any later test."""
    with opened(config) as store:
        latest = {move.trial: move for move in reversed(records.moves(store))}
        trial = next((t for t in records.trials(store) if t.id in latest and latest[t.id].kind == "rollout"), None)
        if trial is None:
            raise ConfigError("There is no rollout to undo. `recgate history` lists them.")
        done, today = latest[trial.id], datetime.now(config.zone).date()
        undoing = Move("rollback", today, trial.id, trial.control, done.previous, done.version, reason, done.read_until)
        return records.make_move(store, undoing)
