"""What travels through the online stage: the test, its aggregated outcomes, and their analysis."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal

from recgate.ab.moments import Moments
from recgate.checks.findings import Finding
from recgate.inference import Interval, Outcome
from recgate.reading import File, Table

HOLDOUT = "holdout"
Verdict = Literal["ship", "continue", "stop", "invalid"]
Stage = Literal["test", "holdout"]


@dataclass(frozen=True)
class Trial:
    """A test as frozen by `ab start`, which gives it a `salt`, or else by the first look at `source`."""

    control: str
    weights: dict[str, float] = field(default_factory=dict)
    versions: dict[str, int] = field(default_factory=dict)
    """The registered version of each arm that has one."""
    holdout: float = 0.0
    planned_users: int | None = None
    planned_days: int | None = None
    min_days: int = 0
    salt: str | None = None
    source: str | None = None
    id: str = ""
    """Its MLflow run."""
    assigned: bool = False
    """Whether `ab assign` has given out its arms."""
    age: int = 0
    """Whole days since it was started or first read."""


@dataclass(frozen=True)
class Earlier:
    """What the outcomes held before a test was served, and so is no part of it."""

    files: list[File]
    until: date | None
    since: date | None
    """`ab.since` as it was then. Another value overrules all this."""


@dataclass(frozen=True)
class Move:
    """A rollout or rollback, after which everyone outside the holdout is served `arm`."""

    kind: Literal["rollout", "rollback"]
    day: date
    trial: str
    arm: str
    version: int | None
    previous: int | None
    reason: str | None = None
    read_until: date | None = None
    """The last day of outcomes that the test had."""
    newest: str | None = None
    """The newest test then. If that is not `trial`, this move ended it."""


@dataclass(frozen=True)
class Scope:
    """Whose outcomes are read. Users of `assigned` who have no rows count as zeros."""

    trial: Trial
    move: Move | None = None
    assigned: Table | None = None
    planning: bool = False
    """Only today's values are wanted, so the rows need no arm."""
    start: date | None = None
    """The first day after the outcomes that there were before the test."""


@dataclass(frozen=True)
class Group:
    """The users of one arm, overall, in a slice or up to a day."""

    users: int
    metrics: dict[str, Moments]


Groups = dict[str, Group]


@dataclass(frozen=True)
class Profile:
    """What the outcomes' expectations judge. Counts are of users unless their name says otherwise."""

    rows: int
    two_arms: int = 0
    no_arm: int = 0
    held_out: int = 0
    inactive: int = 0
    unassigned: int = 0
    empty_days: int = 0
    uneven_days: int = 0
    empty_columns: tuple[str, ...] = ()
    missing_variances: int = 0
    unused_covariates: int = 0
    unbalanced_covariates: int = 0


@dataclass(frozen=True)
class Outcomes:
    """Everything that a verdict needs. `settled` says that each user's outcome came on a single day."""

    arms: Groups
    profile: Profile
    span: tuple[date, date] | None = None
    settled: bool = False
    stage: Stage = "test"
    unfinished: bool = False
    """The last day is still being written."""
    silent: tuple[str, ...] = ()
    """Arms that have users, but not one row."""
    unlogged: tuple[str, ...] = ()
    """Each column of a rule that an arm lacks while others fill it, as "column in arm"."""
    halted: tuple[str, ...] = ()
    """Arms that were switched off."""
    slices: dict[tuple[str, str], Groups] = field(default_factory=dict)
    earlier: dict[date, Groups] = field(default_factory=dict)
    """The primary metric as it stood at the end of some earlier days."""

    def days(self, until: date | None = None) -> int:
        """How many days the rows cover; 0 if they are undated."""
        return ((until or self.span[1]) - self.span[0]).days + 1 if self.span else 0


@dataclass(frozen=True)
class Reading:
    """An arm's `value` as measured, and its comparison with the control, which a covariate adjusts.

    `interval` is of the lift. It, `diff_interval` and `p` allow for every look and arm; `p_nominal` does not.
    """

    value: float
    diff: float | None = None
    se: float | None = None
    lift: float | None = None
    interval: Interval | None = None
    diff_interval: Interval | None = None
    p: float | None = None
    p_nominal: float | None = None


@dataclass(frozen=True)
class Rule:
    """A condition for shipping, in words, and what the evidence shows of it."""

    metric: str
    text: str
    outcome: Outcome


@dataclass(frozen=True)
class Arm:
    """One arm's results. The control has no rules."""

    users: int
    metrics: dict[str, Reading]
    gain: Rule | None = None
    guardrails: tuple[Rule, ...] = ()

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (self.gain, *self.guardrails) if self.gain else ()


@dataclass(frozen=True)
class Slice:
    """The users whose `column` has `value`. In a slice that is too small, nothing is compared."""

    column: str
    value: str
    too_small: bool
    arms: dict[str, Arm]


@dataclass(frozen=True)
class Point:
    """The primary metric of one arm at the end of a day."""

    day: date
    arm: str
    users: int
    reading: Reading


@dataclass(frozen=True)
class Ledger:
    """What the next look must know: the looks at distinct data, and the users that the first tuned for."""

    looks: int
    fingerprint: str
    tuned_for: int
    closed_on: str | None = None
    """The fingerprint at the one final look of a test that has one, which chose `closed_for`."""
    closed_for: str | None = None
    rules: tuple[str, ...] = ()
    """As they were at the first look."""


@dataclass(frozen=True)
class Analysis:
    """The verdict on a test or on its holdout, with all that led to it."""

    verdict: Verdict
    winner: str | None
    reasons: tuple[str, ...]
    srm_p: float
    arms: dict[str, Arm]
    """The control first."""
    control: str
    primary: str
    shares: dict[str, float]
    """Each arm's planned share of the users."""
    alpha: float
    sequential: bool
    stage: Stage
    span: tuple[date, date] | None
    slices: tuple[Slice, ...]
    timeline: tuple[Point, ...]
    profile: Profile
    ledger: Ledger
    trial: Trial
    relaxed: tuple[str, ...] = ()
    """The rules of the first look that have since been changed or removed."""
    findings: tuple[Finding, ...] = ()
    mlflow_run_id: str | None = None
    report: Path | None = None
