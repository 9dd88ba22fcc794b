"""Reading, checking, judging and recording an A/B test, or its holdout after a rollout."""

import glob
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import timedelta

from recgate.ab.decision import decide
from recgate.ab.outcomes import collect
from recgate.ab.values import HOLDOUT, Analysis, Earlier, Outcomes, Scope
from recgate.checks.findings import Finding, stop_if_critical
from recgate.checks.validation import judge
from recgate.config import Config
from recgate.config.ab import AB
from recgate.errors import DataError
from recgate.reading import File, files
from recgate.release import trials
from recgate.settings import instant
from recgate.tracking import ab as records
from recgate.tracking.store import opened


@dataclass(frozen=True)
class Evidence:
    """A test and its outcomes. The trial has no id before its first look."""

    scope: Scope
    outcomes: Outcomes
    earlier: Earlier | None


def observe(config: Config) -> Evidence:
    ab = config.ab or AB()
    with opened(config) as store:
        trial, move = trials.current(store)
        if trial is None or not (trial.salt or trial.assigned or trial.source == trials.source_of(ab)):
            trial, move = trials.unstarted(config, store), None
        elif not trial.salt:
            trial = replace(trial, weights=ab.weights, control=trials.control_of(config, store, trial.control))
        earlier = records.earlier(store, trial)
    earlier = earlier if earlier and earlier.since == ab.since else None
    start = earlier.until + timedelta(days=1) if earlier and earlier.until else None
    scope = Scope(trial, move, trials.assigned(config, trial), start=start)
    own = _without(ab, set(earlier.files)) if earlier else ab
    outcomes = own and collect(config, own, scope)
    if not outcomes or (earlier and not outcomes.profile.rows):
        raise DataError(
            "There are no outcomes yet but those from before this test was served. Wait for new ones, or if "
            "they are this test's after all, change ab.since to a day on or before their first."
        )
    return Evidence(scope, outcomes, earlier)


def check(evidence: Evidence) -> list[Finding]:
    profile = evidence.outcomes.profile
    shown = {"empty_columns": profile.empty_columns}
    counts = asdict(profile) | {"empty_columns": len(profile.empty_columns)}
    findings = judge("outcomes", counts, examples=lambda name: shown.get(name, ()))
    stop_if_critical(findings)
    return findings


def conclude(config: Config, evidence: Evidence, findings: list[Finding]) -> Analysis:
    ab, trial, move, outcomes = config.ab or AB(), evidence.scope.trial, evidence.scope.move, evidence.outcomes
    with opened(config) as store:
        if not trial.id:
            named = {arm.lower(): arm for arm in outcomes.arms}
            control = named.get("control") if not ab.control and trial.control not in outcomes.arms else None
            began = outcomes.span and instant(outcomes.span[0] + timedelta(days=1), config.zone)
            trial = trials.unstarted(config, store, control, began)
        results = records.results(store, trial, outcomes.stage) if trial.id else []
        last = next((result.ledger for result in results if result.verdict != "invalid"), None)
        if move and outcomes.stage == "holdout":
            weights = {HOLDOUT: trial.holdout, move.arm: 1 - trial.holdout}
            trial = replace(trial, control=HOLDOUT, weights=weights, planned_users=None, planned_days=None)
            ab = ab.model_copy(update={"sequential": True})
        analysis = decide(ab, trial, outcomes, last)
        analysis = replace(analysis, trial=trial if trial.id else records.save_trial(store, trial))
        reasons = (*analysis.reasons, *_notes(ab, evidence, analysis))
        analysis = replace(analysis, findings=tuple(findings), reasons=reasons)
        return replace(analysis, mlflow_run_id=records.save_analysis(store, analysis))


def _without(ab: AB, known: set[File]) -> AB | None:
    """The settings that leave out these files; None if no other is left."""
    table = ab.source
    if table and (every := files(table)) and known.intersection(every):
        if not (new := [glob.escape(file.path) for file in every if file not in known]):
            return None
        table = table.model_copy(update={"path": new})
    return ab.model_copy(update={"data" if ab.data else "summary": table})


def _notes(ab: AB, evidence: Evidence, analysis: Analysis) -> Iterator[str]:
    trial, move, earlier = evidence.scope.trial, evidence.scope.move, evidence.earlier
    if earlier:
        which = f"up to {earlier.until}" if earlier.until else "in files that have not changed since then"
        yield f"Outcomes from before this test was served are left out: those {which}."
    if analysis.relaxed:
        advice = " A rollout therefore takes a --reason." * (not move)
        yield f"Since the first look, these rules have changed: {'; '.join(analysis.relaxed)}.{advice}"
    frozen = ("weights", "planned_users", "planned_days", "min_days", "holdout")
    if changed := [key for key in frozen if getattr(ab, key) not in (getattr(trial, key), {}, None)]:
        yield f"This test keeps its frozen {', '.join(changed)}. `recgate ab start --new` begins another."
    if move and analysis.stage == "holdout":
        yield f"This compares {move.arm} with the holdout. `recgate rollback` undoes the rollout."
    elif move and move.kind == "rollout":
        yield f"{move.arm} is rolled out." + " The holdout has no outcomes from since then yet." * bool(trial.holdout)
