"""Who has earned an A/B test. Pure: the same evidence and looks always give the same decisions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from recgate.config.gate import Gate
from recgate.gate.rules import Rule, Trial
from recgate.inference import Comparison, Outcome
from recgate.metrics import Measure
from recgate.metrics.measurements import Measurements
from recgate.values.arrays import digest
from recgate.values.features import Features

Verdict = Literal["champion", "promote", "reject", "inconclusive", "invalid"]


@dataclass(frozen=True)
class Evidence:
    """All that the gate reads. A model has either measurements or, as text, why it has none."""

    gate: Gate
    champion: str
    models: Mapping[str, Measurements | str]
    slices: Features
    stale: str | None = None
    """Why a win against this champion would prove nothing."""

    @property
    def candidates(self) -> list[str]:
        """Those that can be compared tonight, and so share its alpha."""
        measured = [name for name, found in self.models.items() if isinstance(found, Measurements)]
        return [name for name in measured if name != self.champion] if self.champion in measured else []

    def key(self, candidate: str) -> str:
        """Equal for two nights that put the same question to the same numbers."""
        names = [Measure.parse(text).name for text in (self.gate.metric, *(r.metric for r in self.gate.guardrails))]
        sides = [self.models[name] for name in (candidate, self.champion)]
        numbers = [s.per_user.get(n, s.whole_run.get(n)) for s in sides if isinstance(s, Measurements) for n in names]
        groups = [self.slices[rail.by].codes for rail in self.gate.guardrails if rail.by]
        return digest(self.gate.model_dump_json(exclude={"champion"}), *numbers, *groups)


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    reasons: tuple[str, ...]
    rules: tuple[Rule, ...] = ()
    change: Comparison | None = None
    """In the gate's metric against the champion, with the interval that the gate used."""
    look: int | None = None
    alpha: float | None = None
    place: int | None = None
    """Among the promoted, from 0 for the best."""


def spend(alpha: float, look: int, candidates: int) -> float:
    """One candidate's alpha at its nth look. Over any number of looks, these add up to less than its share."""
    return alpha / candidates / (look * (look + 1))


def decide(evidence: Evidence, looks: Mapping[str, int]) -> dict[str, Decision]:
    """`looks` says, for each candidate, which look at it against this champion tonight's is, from 1."""
    decisions = {name: _decide(evidence, name, looks) for name in evidence.models}
    passed = [name for name, decision in decisions.items() if decision.verdict == "promote"]
    passed.sort(key=lambda name: -decisions[name].rules[0].slack.value)
    arms = evidence.gate.max_arms
    for place, name in enumerate(passed):
        if place < arms:
            decisions[name] = replace(decisions[name], place=place)
        else:
            full = f"It passed, but max_arms is {arms} and {', '.join(passed[:arms])} did better."
            decisions[name] = replace(decisions[name], verdict="inconclusive", reasons=(full, *decisions[name].reasons))
    return decisions


def promoted(decisions: Mapping[str, Decision]) -> list[str]:
    """Best first."""
    return [name for _, name in sorted((d.place, name) for name, d in decisions.items() if d.place is not None)]


def _decide(evidence: Evidence, name: str, looks: Mapping[str, int]) -> Decision:
    gate, ours, theirs = evidence.gate, evidence.models[name], evidence.models[evidence.champion]
    if isinstance(ours, str):
        return Decision("invalid", (ours,))
    if name == evidence.champion:
        return Decision("champion", ("The model that the others must beat.",))
    if isinstance(theirs, str):
        return Decision("inconclusive", (f"The champion, {evidence.champion}, is invalid, so nobody is promoted.",))
    look, count = looks[name], len(evidence.candidates)
    trial = Trial(ours, theirs, evidence.slices, gate, spend(gate.alpha, look, count))
    primary, change = trial.superiority()
    rules = (primary, *(rule for rail in gate.guardrails for rule in trial.guardrail(rail)))
    worst_first = (Outcome.BROKEN, Outcome.OPEN, Outcome.HOLDS)
    ordered = sorted(rules, key=lambda rule: worst_first.index(rule.outcome))
    reasons, verdict = [rule.text for rule in ordered], _VERDICTS[ordered[0].outcome]
    if primary.users < gate.min_users:
        few = f"{primary.users:,} users are too few to judge by; the gate needs {gate.min_users:,}."
        verdict, reasons = "inconclusive", [few]
    elif verdict == "inconclusive":
        needs = [
            rule.users_needed(spend(gate.alpha, look + 1, count)) for rule in rules if rule.outcome == Outcome.OPEN
        ]
        if needed := max(filter(None, needs), default=0):
            reasons.append(f"About {float(f'{needed:.2g}'):,.0f} users would settle it; there are {primary.users:,}.")
    elif verdict == "promote" and evidence.stale:
        verdict, reasons = "inconclusive", [evidence.stale, *reasons]
    return Decision(verdict, tuple(reasons), rules, change, look, trial.alpha)


_VERDICTS: dict[Outcome, Verdict] = {Outcome.HOLDS: "promote", Outcome.BROKEN: "reject", Outcome.OPEN: "inconclusive"}
