"""What models trained elsewhere share: a date, so that none is judged on data that it has seen."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import ClassVar

from recgate.database import Connection, connect, one_row, query, view
from recgate.errors import ModelError
from recgate.models.recipe import Recipe
from recgate.reading import Column
from recgate.settings import Moment, instant
from recgate.values.history import History

GENERATED_AT = Column("generated_at", "time", required=False)
SPREAD = timedelta(hours=12)


class Leak(ModelError):
    """A model has seen the test window."""


class External(Recipe):
    trained_until: Moment | None = None
    """The end of what the model has seen. A date includes that day."""
    answers_cold_users: ClassVar[bool] = True
    reads_files: ClassVar[bool] = True

    def made_at(self, history: History, *snapshots: datetime) -> datetime | None:
        """The latest time that the config or the chosen snapshots give."""
        if self.trained_until is None:
            return max(snapshots, default=None)
        assert history.cutoff.tzinfo is not None
        whole_day = timedelta(days=not isinstance(self.trained_until, datetime))
        return max([instant(self.trained_until + whole_day, history.cutoff.tzinfo), *snapshots])


@contextmanager
def numbering(history: History) -> Iterator[Connection]:
    """A database whose relations `users` and `items` number the history's ids."""
    with connect(timezone=str(history.cutoff.tzinfo)) as con:
        history.users.register(con, "users")
        history.items.register(con, "items")
        yield con


def snapshot(con: Connection, name: str, relation: str, key: str, history: History) -> datetime:
    """Make `name` the newest snapshot of a relation from before the cut-off, and return when it was made.

    A snapshot may be written in parts over `SPREAD`; each value of `key` comes from the newest that has it.
    """
    view(con, "stamped", f"from {relation}")
    con.execute(
        f"""create or replace temp table usable as from ({query("snapshots")})
        where ended < $cutoff and (made_at <= $cutoff or $final) qualify ended > max(ended) over () - $spread""",
        {"cutoff": history.cutoff, "final": history.final, "spread": SPREAD},
    )
    made_at: datetime | None = one_row(con, "select max(made_at) as time from usable")["time"]
    if made_at is None:
        raise Leak(
            f"No snapshot was generated before the cut-off, {history.cutoff:%Y-%m-%d %H:%M}, so each may have "
            "seen the test window. Keep older snapshots, or move the cut-off."
        )
    con.execute(
        f"""create temp table {name} as
        with parts as (select given.*, ended as _ended from {relation} as given join usable using (generated_at))
        select * exclude (_ended) from parts
        semi join (select {key}, max(_ended) as _ended from parts group by {key}) using ({key}, _ended)"""
    )
    return made_at
