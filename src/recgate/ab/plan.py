"""How many users a test needs, sized for the analysis that will be run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from recgate.ab.looks import DAYS, Look
from recgate.ab.moments import NOBODY
from recgate.ab.outcomes import collect
from recgate.ab.values import Groups, Scope, Trial
from recgate.config import Config
from recgate.config.ab import AB
from recgate.errors import ConfigError, DataError
from recgate.inference import critical
from recgate.reading import Table
from recgate.settings import Amount


@dataclass(frozen=True)
class Plan:
    """`users` is what all rules need over all arms, and `at_hand` what there is. Infinite means never."""

    metric: str
    power: float
    lift: Amount | None
    users: float
    users_by_arm: dict[str, float]
    needs: dict[str, float]
    """The users that each rule needs on its own."""
    days: int | None
    at_hand: int | None
    detectable: Amount | None
    too_few: bool
    active_only: bool = False
    """Today's values come from users who have outcomes, so only such users count towards the plan."""

    def __str__(self) -> str:
        lines = []
        if math.isinf(self.users):
            lines.append(f"No number of users can show that {max(self.needs, key=self.needs.__getitem__)}.")
        elif self.lift:
            arms = ", ".join(f"{arm} {users:,.0f}" for arm, users in self.users_by_arm.items())
            days = f", or {self.days} days" if self.days else ""
            lines.append(
                f"To ship a gain of {self.lift} in {self.metric} with {self.power:.0%} power, "
                f"the test needs {self.users:,.0f} users ({arms}){days}."
            )
        if self.detectable:
            lines.append(f"{self.at_hand:,} users can detect a gain of {self.detectable} in {self.metric}.")
        if self.too_few:
            short = [f"that {rule} ({n:,.0f})" for rule, n in self.needs.items() if n > (self.at_hand or 0)]
            lines.append(f"Too few users: {self.at_hand:,} cannot be expected to show {', or '.join(short)}.")
        if self.active_only:
            lines.append("These are users with a row in ab.data. To count inactive ones too, set ab.assignments.")
        return "\n".join(lines)


@dataclass(frozen=True)
class _Baseline:
    value: float
    variance: float
    binary: bool

    def size(self, amount: Amount) -> float:
        return amount.size * abs(self.value) if amount.relative else amount.size

    def variance_after(self, change: float) -> float:
        moved = min(max(self.value + change, 0), 1)
        return moved * (1 - moved) if self.binary else self.variance


def plan_for(config: Config, arms: Sequence[str] = ()) -> Plan | None:
    """`plan`, or None when the config and its data lack what that needs."""
    try:
        return plan(config, arms=arms)
    except (ConfigError, DataError):
        return None


def plan(
    config: Config,
    lift: Amount | None = None,
    users: int | None = None,
    arms: Sequence[str] = (),
    assigned: Table | None = None,
) -> Plan:
    """The users that `lift` needs, and the lift that `users` can detect; both default to the config's."""
    ab = config.ab
    if ab is None or not ab.metrics:
        raise ConfigError("A plan needs ab.metrics. Add the primary metric.")
    baselines, seen = _baselines(config, ab, assigned or ab.assignments)
    arriving = ab.daily_users and ab.daily_users * (ab.planned_days or DAYS)
    lift = lift or ab.lift
    users = users or ab.planned_users or arriving or sum(arm.users for arm in seen.values()) or None
    if not (lift or users) or (lift and lift.size <= 0) or (users or 0) < 0:
        raise ConfigError("Give ab.lift or --lift, or else ab.planned_users or --users, above 0.")
    goal = baselines[ab.goal]
    if lift and goal.binary and not 0 <= goal.value + ab.metrics[ab.goal].direction * goal.size(lift) <= 1:
        raise ConfigError(f"A rate of {goal.value:.3g} cannot gain {lift}. Write 5% for a relative lift.")
    count = max(min(config.gate.max_arms, len(config.models) - 1), 1)
    unnamed = [ab.control or "control", *(f"arm {n + 1}" for n in range(count))]
    arms = arms or (list(seen) if len(seen) > 1 else unnamed)
    weights = ab.weights or dict.fromkeys(arms, 1.0)
    days = ab.planned_days or DAYS
    # More days mean more looks, which need more users, who take more days.
    while (found := _sized(ab, weights, baselines, lift, users, days)).days and found.days > days:
        days = found.days
    return replace(found, active_only=bool(seen and ab.data and not (assigned or ab.assignments)))


def _sized(
    ab: AB,
    weights: dict[str, float],
    baselines: dict[str, _Baseline],
    lift: Amount | None,
    users: int | None,
    days: int,
) -> Plan:
    shares = {arm: weight / sum(weights.values()) for arm, weight in weights.items()}
    control = next((arm for arm in shares if arm.lower() == (ab.control or "control").lower()), next(iter(shares)))
    smallest = min(share for arm, share in shares.items() if arm != control)
    limits = [(limit, *side) for limit in ab.guardrails for side in limit.sides]
    look = Look(ab.alpha, len(shares) - 1, 1.0 if ab.sequential is True else None, days, days)
    width = critical(look.level / 2)
    # Every rule must pass, so each may miss only its part of what the power leaves.
    reach = width + critical((1 - ab.power) / (len(limits) + 1))

    def spread(base: _Baseline, change: float, scale: float = 1) -> float:
        return scale**2 * base.variance / shares[control] + base.variance_after(change) / smallest

    def needed(variance: float, gap: float) -> float:
        return max(reach**2 * variance / gap**2, ab.min_users / min(shares.values())) if gap**2 else math.inf

    goal, direction, needs = baselines[ab.goal], ab.metrics[ab.goal].direction, {}
    if lift:
        gain = goal.size(lift)
        needs[f"{ab.goal} gains {lift}"] = needed(spread(goal, direction * gain), gain)
    for limit, side, margin in limits:
        base = baselines[limit.metric]
        variance = spread(base, 0, 1 - side * margin.size * margin.relative)
        needs[limit.wording(side, margin)] = needed(variance, base.size(margin))
    total = max(needs.values(), default=0)
    by_arm = {arm: math.ceil(total * share) if total < math.inf else total for arm, share in shares.items()}
    total = sum(by_arm.values())

    detectable = None
    if users:
        gain = 0
        for _ in range(20):  # a rate's variance depends on the gain
            gain = reach * math.sqrt(spread(goal, direction * gain) / users)
        detectable = Amount(float(f"{gain / (abs(goal.value) or 1):.3g}"), relative=bool(goal.value))
    length = max(math.ceil(total / ab.daily_users), ab.min_days) if ab.daily_users and 0 < total < math.inf else None
    too_few = bool(users and users < max(needs.values(), default=0))
    return Plan(ab.goal, ab.power, lift, total, by_arm, needs, length, users, detectable, too_few)


def _baselines(config: Config, ab: AB, assigned: Table | None) -> tuple[dict[str, _Baseline], Groups]:
    """Each rule's metric as the config states it, or else as the data has it; and the arms in that data."""
    found, unknown = {}, []
    for name in dict.fromkeys([ab.goal, *(limit.metric for limit in ab.guardrails)]):
        metric = ab.metrics[name]
        if metric.rate:
            found[name] = _Baseline(metric.rate, metric.rate * (1 - metric.rate), binary=True)
        elif metric.baseline is not None and metric.sd:
            found[name] = _Baseline(metric.baseline, metric.sd**2, binary=False)
        else:
            unknown.append(name)
    if not unknown:
        return found, {}
    advice = f"Give {', '.join(unknown)} a rate, or a baseline and an sd, or point ab.data at earlier outcomes."
    try:
        arms = collect(config, ab, Scope(Trial(ab.control or "control"), assigned=assigned, planning=True)).arms
    except (ConfigError, DataError) as error:
        raise ConfigError(f"The plan needs today's values. {advice} ({error})") from None
    group = arms.get(ab.control or "control") or max(arms.values(), key=lambda arm: arm.users, default=None)
    for name in unknown:
        moments = group.metrics[name] if group else NOBODY
        value, variance = moments.value, moments.variance(moments.theta)
        if not 0 < variance < math.inf:
            raise ConfigError(f"The data shows no spread of {name}. {advice}")
        binary = math.isclose(variance * (moments.users - 1) / moments.users, value * (1 - value), rel_tol=1e-6)
        found[name] = _Baseline(value, variance, binary)
    return found, arms
