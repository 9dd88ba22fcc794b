"""From aggregated outcomes to a verdict. Nothing here reads or writes anything."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import replace

from scipy.special import chdtrc

from recgate.ab.looks import DAYS, Look
from recgate.ab.moments import NOBODY, Contrast
from recgate.ab.values import (
    HOLDOUT,
    Analysis,
    Arm,
    Group,
    Groups,
    Ledger,
    Outcomes,
    Point,
    Reading,
    Rule,
    Slice,
    Trial,
    Verdict,
)
from recgate.config.ab import AB
from recgate.errors import ConfigError, suggest
from recgate.inference import Estimate, Outcome, above_zero, critical
from recgate.output.terminal import percent
from recgate.settings import Amount

SRM_ALPHA = 0.001
MOST_IN_TWO_ARMS = 0.01
_SHOWN = {Outcome.HOLDS: "Shown", Outcome.BROKEN: "Refuted", Outcome.OPEN: "Not shown"}


def decide(ab: AB, trial: Trial, outcomes: Outcomes, last: Ledger | None = None) -> Analysis:
    """Judge every arm against the control. `last` is the ledger of the previous valid look, if any."""
    shares = _shares(trial, outcomes)
    _check_margins(ab, outcomes.arms.get(trial.control))
    users, days = sum(group.users for group in outcomes.arms.values()), outcomes.days()
    ledger = _next_ledger(last, outcomes.arms, trial.planned_users or users, ab.rules)
    ended = _at_planned_end(ab, trial, users, days - outcomes.unfinished) or ledger.closed_on is not None
    sequential = ab.sequential is True or (ab.sequential == "harm" and not ended)

    def look(users: int, number: int) -> Look:
        progress = users / max(ledger.tuned_for, 1) if sequential else None
        number = 1 if outcomes.settled else number
        return Look(ab.alpha, max(len(shares) - 1, 1), progress, number, trial.planned_days or _horizon(trial))

    now = look(users, max(days, ledger.looks))
    arms = _arms(ab, outcomes.arms, list(shares), now)
    srm_p = sample_ratio([arm.users for arm in arms.values()], list(shares.values()))
    reasons = list(_faults(outcomes, shares, srm_p))
    verdict: Verdict = "invalid"
    winner = None
    if not reasons:
        running = {name: arm for name, arm in arms.items() if name not in outcomes.halted}
        verdict, winner, reason = _verdict(ab, trial, running, outcomes, ended, ledger)
        reasons = [reason, *(_account(name, arm, ab.goal) for name, arm in running.items() if arm.gain)]
        reasons += [f"{name}: Its outcomes have ended, so it counts as switched off." for name in outcomes.halted]
        if ab.sequential is not True and verdict != "continue" and not ledger.closed_on:
            ledger = replace(ledger, closed_on=ledger.fingerprint, closed_for=winner)

    past = {
        day: _arms(ab, groups, list(shares), look(sum(g.users for g in groups.values()), outcomes.days(day)))
        for day, groups in outcomes.earlier.items()
        if sequential  # a fixed look's interval holds at that look alone
    }
    timeline = tuple(
        Point(day, name, arm.users, arm.metrics[ab.goal])
        for day, then in (past | {outcomes.span[1]: arms} if outcomes.span else {}).items()
        for name, arm in then.items()
    )
    return Analysis(
        verdict=verdict,
        winner=winner,
        reasons=tuple(reasons),
        srm_p=srm_p,
        arms=arms,
        control=trial.control,
        primary=ab.goal,
        shares=shares,
        alpha=ab.alpha,
        sequential=sequential,
        stage=outcomes.stage,
        span=outcomes.span,
        slices=tuple(_slices(ab, outcomes, list(shares), now)),
        timeline=timeline,
        profile=outcomes.profile,
        ledger=ledger,
        trial=trial,
        relaxed=tuple(rule for rule in ledger.rules if rule not in ab.rules),
    )


def sample_ratio(counts: list[int], shares: list[float]) -> float:
    """The chi-square p-value of the users in each arm against the arms' planned shares."""
    expected = [share * sum(counts) for share in shares]
    if len(counts) < 2 or not sum(counts):
        return math.nan
    misfit = sum((count - due) ** 2 / due for count, due in zip(counts, expected, strict=True))
    return float(chdtrc(len(counts) - 1, misfit))


def _shares(trial: Trial, outcomes: Outcomes) -> dict[str, float]:
    weights = trial.weights or dict.fromkeys(sorted(outcomes.arms), 1.0)
    if trial.control not in weights:
        problem = f"The control, {trial.control!r}, is not among the arms. Set ab.control."
        raise ConfigError(f"{problem} {suggest(trial.control, weights)}")
    return {arm: weights[arm] / sum(weights.values()) for arm in (trial.control, *weights)}


def _horizon(trial: Trial) -> int:
    return 365 if trial.control == HOLDOUT else DAYS


def _next_ledger(last: Ledger | None, groups: Groups, tuned_for: int, rules: tuple[str, ...]) -> Ledger:
    numbers = [
        f"{arm} {group.users} {moments.value:.7g}"
        for arm, group in sorted(groups.items())
        for moments in group.metrics.values()
    ]
    fingerprint = hashlib.sha256(" ".join(numbers).encode()).hexdigest()[:16]
    if last is None:
        return Ledger(1, fingerprint, tuned_for, rules=rules)
    looks = last.looks + (fingerprint != last.fingerprint)
    return replace(last, looks=looks, fingerprint=fingerprint, rules=last.rules or rules)


def _at_planned_end(ab: AB, trial: Trial, users: int, days: int) -> bool:
    """Undated rows have run for as many days as the test is old."""
    elapsed = days or trial.age
    if trial.planned_days and (days or not trial.planned_users):
        return elapsed >= trial.planned_days
    if not trial.planned_users:
        return ab.sequential is False or (ab.sequential == "harm" and elapsed >= DAYS)
    # Everyone may have been assigned on the first day, so where time can be told, the users alone end nothing.
    if ab.sequential is True:
        length = trial.planned_days or DAYS * bool(days or trial.assigned)
    else:
        length = (trial.planned_days or 0) * trial.assigned
    return users >= trial.planned_users and elapsed >= length


def _check_margins(ab: AB, control: Group | None) -> None:
    for limit in ab.guardrails if control else ():
        for _, margin in limit.sides:
            if margin.size >= 1 and not margin.relative and control and control.metrics[limit.metric].is_share:
                raise ConfigError(
                    f"{limit.metric} lies within 0 and 1, so a margin of {margin} says nothing. Add % or pp."
                )


def _faults(outcomes: Outcomes, shares: dict[str, float], srm_p: float) -> Iterator[str]:
    counts = {arm: group.users for arm, group in outcomes.arms.items()}
    for arm in sorted(counts.keys() - shares.keys())[:5]:
        advice = "Correct the data, or list it in ab.weights (then `recgate ab start --new`, if started)."
        yield f"{counts[arm]:,} users are in {arm!r}, which is no planned arm. {advice}"
    if outcomes.silent:
        advice = "Check that it is served and logged, and that the ids are spelled as in the assignments."
        yield f"No user of {' or '.join(outcomes.silent)} has any outcome. {advice}"
    if outcomes.unlogged:
        yield f"There is no value of {' or '.join(outcomes.unlogged)}. Log it, or write 0 where nothing happened."
    # A misspelled id makes both a stranger and an inactive user; a newcomer only the first.
    strangers, inactive = outcomes.profile.unassigned, outcomes.profile.inactive
    if 2 * min(strangers, inactive) > sum(counts.values()) - inactive > 0:
        advice = "Check that the ids are spelled alike (007 is not 7), or assign them too."
        yield f"Most users with outcomes, {strangers:,}, are not among the assignments. {advice}"
    if len(shares) < 2:
        yield "The data has no arm but the control. Check that every arm is served and logged."
    if srm_p < SRM_ALPHA:
        split = ", ".join(f"{arm} {counts.get(arm, 0):,} ({share:.1%} due)" for arm, share in shares.items())
        advice = "Check ab.weights, the assignment, and that inactive users are in data or ab.assignments."
        yield f"Sample ratio mismatch (p = {srm_p:.2g}): {split}. {advice}"
    if (crossed := outcomes.profile.two_arms) > MOST_IN_TWO_ARMS * (crossed + sum(counts.values())):
        advice = "Make the assignment stable, or leave out an earlier test's rows with ab.since."
        yield f"{crossed:,} users are in two arms, more than {MOST_IN_TWO_ARMS:.0%} of all. {advice}"


def _verdict(
    ab: AB, trial: Trial, arms: dict[str, Arm], outcomes: Outcomes, ended: bool, ledger: Ledger
) -> tuple[Verdict, str | None, str]:
    shown = {name: {rule.outcome for rule in arm.rules} for name, arm in arms.items() if arm.gain}
    passing = [name for name, found in shown.items() if found == {Outcome.HOLDS}]
    early = 0 < (days := outcomes.days()) < trial.min_days
    if ledger.closed_on not in (None, ledger.fingerprint):
        passing = [name for name in passing if name == ledger.closed_for]
        if not passing:
            return "stop", None, "The one final look is spent. `recgate ab start --new` begins another test."
    if passing and not early and (ended or ab.sequential is True):
        direction = ab.metrics[ab.goal].direction
        winner = max(passing, key=lambda name: direction * (arms[name].metrics[ab.goal].diff or 0))
        return "ship", winner, f"{winner} beats {trial.control} on {ab.goal} and breaks no guardrail."
    if (ab.sequential or ended) and all(Outcome.BROKEN in found for found in shown.values()):
        return "stop", None, f"Every arm is worse than {trial.control} or breaks a guardrail."
    if early:
        return "continue", None, f"This is day {days}, and nothing ships before day {trial.min_days}."
    if min(arm.users for arm in arms.values()) < ab.min_users:
        return "continue", None, f"An arm with fewer than {ab.min_users} users is not judged."
    if ended:
        return "stop", None, "The planned end is reached, and no arm is shown to pass."
    if ab.sequential is not True:
        advice = "" if days else " Undated rows cannot show that it has come: date them if it has."
        advice += " The last day has few rows so far, and does not count yet." * outcomes.unfinished
        return "continue", None, f"Nothing ships before the one final look, at the planned end.{advice}"
    return "continue", None, "No arm is shown to pass yet."


def _account(name: str, arm: Arm, goal: str) -> str:
    reading = arm.metrics[goal]
    size = ""
    if reading.interval and reading.lift is not None and math.isfinite(reading.interval[0]):
        low, high = map(percent, reading.interval)
        size = f" {goal} {percent(reading.lift)} ({low} to {high})."
    return f"{name}:{size} " + " ".join(f"{_SHOWN[rule.outcome]}: {rule.text}." for rule in arm.rules)


def _arms(ab: AB, groups: Groups, names: list[str], look: Look | None) -> dict[str, Arm]:
    """Each named arm against the first; without a `look`, their values alone."""
    metrics = next((group.metrics for group in groups.values()), ab.metrics)
    nobody = Group(0, dict.fromkeys(metrics, NOBODY))
    control = groups.get(names[0], nobody)
    arms = {}
    for name in names:
        group = groups.get(name, nobody)
        if name == names[0] or look is None:
            arms[name] = Arm(group.users, {metric: Reading(group.metrics[metric].value) for metric in metrics})
        else:
            arms[name] = _compared(ab, group, control, look)
    return arms


def _compared(ab: AB, group: Group, control: Group, look: Look) -> Arm:
    contrasts = {name: Contrast.of(own, control.metrics[name]) for name, own in group.metrics.items()}
    readings = {name: _reading(group.metrics[name].value, contrasts[name], look) for name in contrasts}

    def rule(metric: str, text: str, excess: Estimate) -> Rule:
        enough = min(group.metrics[metric].users, control.metrics[metric].users) >= ab.min_users
        interval = excess.interval(look.level)
        return Rule(metric, text, above_zero(interval) if enough and any(interval) else Outcome.OPEN)

    guardrails = []
    for limit in (limit for limit in ab.guardrails if limit.metric in contrasts):
        contrast = contrasts[limit.metric]
        for side, margin in limit.sides:
            excess = contrast.excess(-margin, side)
            # A few events, or none, understate their own variance. Widen the interval as Wilson's would be.
            se = math.hypot(excess.se, critical(look.level / 2) * contrast.one_event)
            guardrails.append(rule(limit.metric, limit.wording(side, margin), replace(excess, se=se)))
    goal = ab.metrics[ab.goal]
    gain = rule(ab.goal, f"{ab.goal} is {goal.better}", contrasts[ab.goal].excess(Amount(), goal.direction))
    return Arm(group.users, readings, gain, tuple(guardrails))


def _reading(value: float, contrast: Contrast, look: Look) -> Reading:
    change = contrast.difference
    if not math.isfinite(change.se):
        return Reading(value, change.value, lift=contrast.lift)
    width = critical(look.level / 2, change.df)
    intervals = contrast.lift_interval(width), change.bounds(width)
    return Reading(value, change.value, change.se, contrast.lift, *intervals, look.p(change.p), change.p)


def _slices(ab: AB, outcomes: Outcomes, names: list[str], look: Look) -> Iterator[Slice]:
    large = {
        key
        for key, groups in outcomes.slices.items()
        if all(name in groups and groups[name].users >= ab.min_users for name in names)
    }
    look = replace(look, comparisons=look.comparisons * max(len(large), 1))
    for key, groups in outcomes.slices.items():
        yield Slice(*key, key not in large, _arms(ab, groups, names, look if key in large else None))
