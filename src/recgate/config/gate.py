"""The rules that a candidate must pass."""

from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from recgate.settings import Amount, Duration, Margin, Period, Section


class Guardrail(Section):
    """A limit on a metric, overall or in every group of the slice `by`."""

    metric: str
    by: str | None = None
    min: float | None = None
    max: float | None = None
    max_drop: Margin | None = None
    """How far the metric may fall below the champion's."""
    max_rise: Margin | None = None
    max_gap: float | None = None
    """The most that the highest group's mean may exceed the lowest's."""
    min_ratio: float | None = None
    """The least that the lowest group's mean may be, as a share of the highest's."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.model_dump(exclude_none=True, exclude={"metric", "by"}):
            raise ValueError("a guardrail needs min, max, max_drop, max_rise, max_gap or min_ratio.")
        if self.by is None and (self.max_gap is not None or self.min_ratio is not None):
            raise ValueError("max_gap and min_ratio compare groups. Name the slice with by.")
        return self


class Gate(Section):
    """Who earns an A/B test."""

    champion: str | None = None
    """The model in production until a rollout moves the registry's alias. By default the first."""
    metric: str = "ndcg@10"
    min_lift: Margin = Amount()
    alpha: Annotated[float, Field(gt=0, lt=0.5)] = 0.05
    """One-sided, and shared by all candidates and all nights."""
    max_arms: PositiveInt = 2
    min_users: PositiveInt = 100
    """With fewer users, every verdict is inconclusive."""
    min_slice_users: PositiveInt = 200
    """A smaller group is listed as too small to judge."""
    max_age: Duration = Period(7, "day")
    """A win against a champion snapshot older than this at the cut-off is inconclusive."""
    guardrails: list[Guardrail] = []
