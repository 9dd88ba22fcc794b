"""One rule against one candidate: its numbers, its outcome, and a sentence that says so."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from recgate import inference
from recgate.config.gate import Gate, Guardrail
from recgate.inference import Estimate, Outcome
from recgate.metrics import Measure
from recgate.metrics.measurements import Measurements
from recgate.settings import Amount
from recgate.values.arrays import Floats
from recgate.values.features import Features

POWER = 0.8


@dataclass(frozen=True)
class Rule:
    """`slack` is by how much the rule is met, negative if missed; as measured, its standard error is 0."""

    name: str
    outcome: Outcome
    text: str
    slack: Estimate
    users: int

    def users_needed(self, alpha: float) -> int | None:
        """How many would settle it four times in five, if the slack is what it seems."""
        if not self.slack.value or not math.isfinite(self.slack.value + self.slack.se):
            return None
        width = inference.critical(alpha) + inference.critical(1 - POWER)
        return math.ceil(self.users * (width * self.slack.se / self.slack.value) ** 2)


@dataclass(frozen=True)
class Trial:
    """A candidate against the champion, on the same users, at a one-sided `alpha`."""

    candidate: Measurements
    champion: Measurements
    slices: Features
    gate: Gate
    alpha: float

    def superiority(self) -> tuple[Rule, inference.Comparison]:
        measure, margin = Measure.parse(self.gate.metric), self.gate.min_lift
        ours, theirs = (side.per_user[measure.name] for side in (self.candidate, self.champion))
        slack = inference.mean(inference.excess(ours, theirs, margin, measure.direction))
        outcome, change = self._outcome(slack, strictly=True), inference.paired(ours, theirs, 2 * self.alpha)
        low, high = change.lift_interval
        if math.isfinite(low) and (margin.relative or not margin.size):
            size = f"{change.lift:+.1%} against the champion ({low:+.1%} to {high:+.1%})"
        else:
            low, high = change.difference.interval(2 * self.alpha)
            size = f"{change.difference.value:+.4f} against the champion ({low:+.4f} to {high:+.4f})"
        goal = f"better by more than {margin}" if margin.size else "better"
        shown = {Outcome.HOLDS: "shown to be", Outcome.BROKEN: "shown not to be", Outcome.OPEN: "not shown to be"}
        text = f"{measure.name} is {size}: {shown[outcome]} {goal}."
        return Rule(f"{measure.name} min_lift", outcome, text, slack, int(slack.df) + 1), change

    def guardrail(self, rail: Guardrail) -> Iterator[Rule]:
        measure = Measure.parse(rail.metric)
        for limit in ("min", "max", "max_drop", "max_rise"):
            if (bound := getattr(rail, limit)) is None:
                continue
            sign = 1 if limit in ("min", "max_drop") else -1
            if isinstance(bound, Amount):
                demand = f"{measure.name} may {'drop' if sign > 0 else 'rise'} by at most {bound}"
            else:
                demand = f"{measure.name} must be at {'least' if sign > 0 else 'most'} {bound:g}"
            yield self._limit(f"{measure.name} {limit}", demand, measure, bound, sign, rail.by)
        if rail.by:
            yield from self._fairness(rail, measure.name, rail.by)

    def _limit(
        self, name: str, demand: str, measure: Measure, bound: Amount | float, sign: int, by: str | None
    ) -> Rule:
        values = [side.values.get(measure.name, math.nan) for side in (self.candidate, self.champion)]
        found = f"it is {values[0]:.4g}" + f", the champion's {values[1]:.4g}" * isinstance(bound, Amount)
        if measure.metric.whole_run:
            return _as_measured(name, demand, found, float(_slack(values[0], values[1], bound, sign)))
        slack = _slack(self.candidate.per_user[measure.name], self.champion.per_user[measure.name], bound, sign)
        if by:
            return self._in_groups(f"{name} by {by}", f"{demand} in each {by}", slack, by)
        estimate = inference.mean(slack)
        return _rule(name, self._outcome(estimate), demand, found, estimate, int(estimate.df) + 1)

    def _in_groups(self, name: str, demand: str, slack: Floats, by: str) -> Rule:
        """Every group must be shown to hold; that one is shown broken is corrected for their number."""
        feature, least = self.slices[by], self.gate.min_slice_users
        means = zip(feature.labels, inference.group_means(slack, feature.codes, len(feature.labels)), strict=True)
        groups = {label: (users, estimate) for label, (users, estimate) in means if users}
        judged = {label: estimate for label, (users, estimate) in groups.items() if users >= least}
        harm = inference.holm([e.p / 2 if e.value < 0 else 1 for e in judged.values()])
        broken = [label for label, p in zip(judged, harm, strict=True) if p < self.alpha]
        doubted = [label for label, estimate in judged.items() if self._outcome(estimate) != Outcome.HOLDS]
        outcome = Outcome.BROKEN if broken else Outcome.OPEN if doubted else Outcome.HOLDS
        found = [f"in {_listed(broken or doubted)}" if doubted else f"{len(judged)} judged"]
        if small := [label for label in groups if label not in judged]:
            found.append(f"too small to judge, with under {least} users: {_listed(small)}")
        if not judged:
            return _unjudged(name, demand, found[-1])
        worst = min(broken or doubted or judged, key=lambda label: judged[label].value)
        return _rule(name, outcome, demand, "; ".join(found), judged[worst], len(slack))

    def _fairness(self, rail: Guardrail, metric: str, by: str) -> Iterator[Rule]:
        everyone = self.candidate.by_group(metric, self.slices[by])
        sliced = everyone.at_least(self.gate.min_slice_users)
        small = [group.label for group in everyone.groups if group.users < self.gate.min_slice_users]
        aside = f"; too small to judge: {_listed(small)}" * bool(small)
        limits = {
            "max_gap": (rail.max_gap, "{0} may differ by at most {1:g} across {2}", sliced.gap, -1),
            "min_ratio": (
                rail.min_ratio,
                "The lowest {2}'s {0} must be at least {1:g} of the highest's",
                sliced.ratio,
                1,
            ),
        }
        for limit, (bound, wording, value, sign) in limits.items():
            if bound is None:
                continue
            name, demand = f"{metric} {limit} by {by}", wording.format(metric, bound, by)
            if len(sliced.groups) < 2:
                yield _unjudged(name, demand, f"it takes two groups{aside}")
            else:
                yield _as_measured(name, demand, f"it is {value:.4g}{aside}", sign * (value - bound))

    def _outcome(self, slack: Estimate, *, strictly: bool = False) -> Outcome:
        # Rounding keeps the last bits of a sum from deciding a rule that is met exactly.
        low, high = slack.interval(2 * self.alpha)
        return inference.above_zero((round(low, 12), round(high, 12)), strictly=strictly)


def _slack(ours: Any, theirs: Any, bound: Amount | float, sign: int) -> Floats:
    if isinstance(bound, Amount):
        return inference.excess(ours, theirs, -bound, sign)
    slack: Floats = sign * (ours - bound)
    return slack


def _as_measured(name: str, demand: str, found: str, slack: float) -> Rule:
    slack = round(slack, 12)
    return _rule(name, inference.above_zero((slack, slack)), demand, found, Estimate(slack, 0), 0)


def _unjudged(name: str, demand: str, why: str) -> Rule:
    """Groups that are too small say so, but do not block for ever."""
    return Rule(name, Outcome.HOLDS, f"{demand}: not judged ({why}).", Estimate(math.nan, math.inf), 0)


def _rule(name: str, outcome: Outcome, demand: str, found: str, slack: Estimate, users: int) -> Rule:
    state = {Outcome.HOLDS: "holds", Outcome.BROKEN: "broken", Outcome.OPEN: "not shown to hold"}[outcome]
    return Rule(name, outcome, f"{demand}: {state} ({found}).", slack, users)


def _listed(labels: list[str], most: int = 5) -> str:
    return ", ".join(labels[:most]) + f" and {len(labels) - most} more" * (len(labels) > most)
