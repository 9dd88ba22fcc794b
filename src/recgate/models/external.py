"""What models trained elsewhere share: a date, so that none is judged on data that it has seen."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import ClassVar

from recgate.database import Connection, connect, one_row
from recgate.errors import ModelError
from recgate.history import History
from recgate.models.recipe import Recipe
from recgate.reading import Column
from recgate.settings import Moment, instant

GENERATED_AT = Column("generated_at", "time", required=False)


class Leak(ModelError):
    """A model has seen the test window."""


class External(Recipe):
    trained_until: Moment | None = None
    """The end of what the model has seen. A date includes that day."""
    answers_cold_users: ClassVar[bool] = True
    reads_files: ClassVar[bool] = True

    def declared(self, history: History) -> datetime | None:
        if self.trained_until is None:
            return None
        assert history.cutoff.tzinfo is not None
        whole_day = timedelta(days=not isinstance(self.trained_until, datetime))
        return instant(self.trained_until + whole_day, history.cutoff.tzinfo)


@contextmanager
def numbering(history: History) -> Iterator[Connection]:
    """A database whose relations `users` and `items` number the history's ids."""
    with connect(timezone=str(history.cutoff.tzinfo)) as con:
        history.users.register(con, "users")
        history.items.register(con, "items")
        yield con


def snapshot(con: Connection, name: str, relation: str, history: History) -> datetime:
    """Make `name` the newest `generated_at` snapshot of a relation from before the cut-off; return its end."""
    # A bare date does not say when that day the snapshot was made, so it counts as the day's end.
    con.execute(
        f"""create or replace temp table snapshots as
        select generated_at, generated_at + to_days(
            (bool_and(generated_at = date_trunc('day', generated_at)) over ())::int) as made_at
        from (select distinct generated_at from {relation})"""
    )
    newest = one_row(
        con,
        """select epoch_us(max(generated_at)) as stamp, max(made_at) as made_at from snapshots
        where generated_at < $cutoff and (made_at <= $cutoff or not $judged)""",
        cutoff=history.cutoff,
        judged=not history.final,
    )
    if newest["stamp"] is None:
        raise Leak(
            f"No snapshot was generated before the cut-off, {history.cutoff:%Y-%m-%d %H:%M}, so each may have "
            "seen the test window. Keep older snapshots, or move the cut-off."
        )
    con.execute(f"create temp view {name} as from {relation} where epoch_us(generated_at) = {newest['stamp']}")
    made_at: datetime = newest["made_at"]
    return made_at
