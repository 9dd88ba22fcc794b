"""The `ab` section: an online test's data, metrics, rules and plan."""

from datetime import date
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from recgate.errors import suggest
from recgate.reading.table import Table
from recgate.settings import Amount, Margin, Section, Share


class Metric(Section):
    """A column's mean over users, or the ratio of two columns' sums. A bare name stands for `{mean: ...}`."""

    mean: str | None = None
    ratio: tuple[str, str] | None = None
    covariate: str | None = None
    """A column from before the assignment, which narrows the interval (CUPED)."""
    better: Literal["higher", "lower"] = "higher"
    rate: Annotated[Share, Field(gt=0)] | None = None
    """For the plan: today's share of users with a 1, where each has 0 or 1."""
    baseline: float | None = None
    """For the plan: today's value, with `sd`, its standard deviation between users."""
    sd: PositiveFloat | None = None

    shorthand: ClassVar[str] = "mean"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.mean is None) == (self.ratio is None):
            raise ValueError("give either mean: column, or ratio: [numerator, denominator].")
        if (self.baseline is None) != (self.sd is None) or (self.rate and (self.sd or self.ratio)):
            raise ValueError("give baseline and sd together, or rate alone for a mean of 0s and 1s.")
        if self.covariate in self.columns:
            raise ValueError("the covariate must be another column, from before the assignment.")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return self.ratio or (str(self.mean),)

    @property
    def direction(self) -> int:
        return 1 if self.better == "higher" else -1


class Limit(Section):
    """How far a metric may move from the control's."""

    metric: str
    max_drop: Margin | None = None
    max_rise: Margin | None = None

    @model_validator(mode="after")
    def _has_a_margin(self) -> Self:
        if not self.sides or any(margin.size < 0 for _, margin in self.sides):
            raise ValueError("a guardrail needs max_drop or max_rise, of 0 or more.")
        return self

    @property
    def sides(self) -> list[tuple[int, Amount]]:
        """Each margin with the direction that is safe: 1 for a limit on falling."""
        return [(side, margin) for side, margin in ((1, self.max_drop), (-1, self.max_rise)) if margin]

    def wording(self, side: int, margin: Amount) -> str:
        return f"{self.metric} {'falls' if side > 0 else 'rises'} by at most {margin}"


class AB(Section):
    """Which arm ships."""

    data: Table | None = None
    """Rows of user_id, arm, the metrics' columns and optionally date or timestamp, summed for each user."""
    summary: Table | None = None
    """In place of data: rows of arm, metric, users, mean, variance and optionally date."""
    assignments: Table | None = None
    """The user_id and arm of everyone in the test, active or not. By default what `ab assign` gave out."""
    since: date | None = None
    """Earlier rows are no part of this test."""
    control: str | None = None
    """By default the champion, or else the arm named control."""
    weights: dict[str, PositiveFloat] = {}
    """Every arm's planned share. By default equal."""
    metrics: dict[str, Metric] = {}
    primary: str | None = None
    """By default the first metric."""
    guardrails: list[Limit] = []
    slices: list[str] | None = None
    """Columns of assignments, users or data. By default the project's slices."""
    alpha: Annotated[float, Field(gt=0, lt=0.5)] = 0.05
    """Two-sided, and shared by all arms and all looks."""
    sequential: bool | Literal["harm"] = True
    """true: read it at any time. false: one final look. harm: stop at any time, ship at the final look."""
    planned_users: PositiveInt | None = None
    """Over all arms."""
    planned_days: PositiveInt | None = None
    min_days: NonNegativeInt = 7
    min_users: PositiveInt = 100
    """An arm with fewer is not judged, and a slice with fewer in any arm is not compared."""
    holdout: Share = 0.05
    """Users who stay on the old champion through the test and after a rollout."""
    lift: Margin | None = None
    """For the plan: the smallest gain in the primary metric worth finding."""
    power: Annotated[Share, Field(ge=0.5)] = 0.8
    daily_users: PositiveInt | None = None
    """For the plan: how many users enter the test each day."""

    @field_validator("metrics", mode="before", json_schema_input_type=dict[str, Metric] | list[str])
    @classmethod
    def _bare_columns(cls, data: Any) -> Any:
        bare = isinstance(data, list) and all(isinstance(name, str) for name in data)
        return {name: name for name in data} if bare else data

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in (self.primary, *(limit.metric for limit in self.guardrails)):
            if name is not None and name not in self.metrics:
                raise ValueError(f"{name!r} is not among ab.metrics. {suggest(name, self.metrics)}")
        for name in (*self.columns, *self.covariates, *(self.slices or ())):
            if name.lower() in {"user_id", "arm", "date", "timestamp"}:
                raise ValueError(f"{name} cannot be a metric, covariate or slice. Name another column.")
        arms = {arm.lower() for arm in self.weights}
        if self.weights and not 2 <= len(arms) == len(self.weights):
            raise ValueError("weights needs two or more arms that differ by more than letter case.")
        if self.control and arms and self.control.lower() not in arms:
            raise ValueError(f"control {self.control!r} has no weight. {suggest(self.control, self.weights)}")
        if self.summary and (self.data or any(m.ratio or m.covariate for m in self.metrics.values())):
            raise ValueError("a summary stands in place of data, and serves only means without a covariate.")
        return self

    @property
    def goal(self) -> str:
        """The name of the primary metric."""
        return self.primary or next(iter(self.metrics))

    @property
    def source(self) -> Table | None:
        return self.data or self.summary

    @property
    def columns(self) -> list[str]:
        """Those that the metrics sum."""
        return list(dict.fromkeys(name for metric in self.metrics.values() for name in metric.columns))

    @property
    def covariates(self) -> list[str]:
        return list(dict.fromkeys(metric.covariate for metric in self.metrics.values() if metric.covariate))

    @property
    def rules(self) -> tuple[str, ...]:
        """All that a verdict depends on but the data and the plan, in words."""
        goal = self.metrics[self.goal]
        limits = (limit.wording(*side) for limit in self.guardrails for side in limit.sides)
        settings = f"alpha is {self.alpha:g}", f"sequential is {str(self.sequential).lower()}"
        return f"{' / '.join(goal.columns)} is to be {goal.better}", *limits, *settings
