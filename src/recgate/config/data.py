"""The sections that say what the data is and how it is split."""

from importlib.resources import files
from typing import TYPE_CHECKING, Literal, Self

from pydantic import NonNegativeFloat, PositiveInt, model_validator

from recgate.reading.table import Table
from recgate.settings import Duration, Moment, Section

if TYPE_CHECKING:
    Kind = str
else:  # each file in sql/protocols is one
    Kind = Literal[
        *sorted(file.name.removesuffix(".sql") for file in files("recgate.sql").joinpath("protocols").iterdir())
    ]


class Logs(Table):
    """The event log: user_id, item_id, timestamp, and optionally event and value."""

    where: str | None = None
    """SQL over the five typed columns; only rows where it is true are kept."""
    relevance: dict[str, NonNegativeFloat] | Literal["value"] | None = None
    """A grade for each event, or `value`. By default every row counts 1."""


class SideTable(Table):
    """Attributes of users or items, one row each, or several dated by `valid_from`."""

    features: list[str] = []
    static: bool = False
    """The features never change, so a model may see them although they are undated."""


class Items(SideTable):
    """Item attributes, with optional `available_from`, `available_until` and `provider` columns."""


class Protocol(Section):
    """How the log becomes history and truth."""

    kind: Kind = "temporal"
    test: Duration | None = None
    """The length of the test window. By default, the last fifth of the log's span."""
    cutoff: Moment | None = None
    truth: Table | None = None
    """The test set of a fixed split: user_id, item_id and optionally relevance."""
    target: Literal["all", "first", "last"] = "all"
    windows: PositiveInt = 1
    """More than 1 makes a rolling backtest."""
    negatives: PositiveInt | Table | None = None
    """Negatives a user, or a table of user_id and item_id. Adds the sampled_* metrics."""
    sampling: Literal["uniform", "popularity"] = "uniform"
    exclude_seen: bool | list[str] | None = None
    """Whether, or after which events, an item is no longer offered. By default the top-graded ones."""
    cold_users: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.test and self.cutoff:
            raise ValueError("give test or cutoff, not both.")
        if self.kind != "temporal" and (self.test or self.cutoff or self.windows > 1):
            raise ValueError(f"test, cutoff and windows belong to kind: temporal, not {self.kind}.")
        if (self.kind == "fixed") != (self.truth is not None):
            raise ValueError("kind: fixed and a truth table go together.")
        if self.kind == "fixed" and self.target != "all":
            raise ValueError("a fixed truth has no times to pick a target by. Remove target.")
        return self
