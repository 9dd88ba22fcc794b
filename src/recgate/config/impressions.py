"""The `impressions` section: what was shown to whom, and where."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from recgate.reading.table import Table


class ImpressionLog(Table):
    """user_id, item_id, position, click, timestamp; optionally propensity, randomized, arm and context."""

    attention: Annotated[list[PositiveFloat], Field(min_length=1)] | None = None
    """How much each position is looked at, top first. By default estimated from `randomized` or `arm`."""
