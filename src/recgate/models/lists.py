from typing import Literal

from recgate.models.external import GENERATED_AT, External, numbering, snapshot
from recgate.ranking.forms import Recommender
from recgate.reading import Table
from recgate.reading.lists import number_lists, read_lists
from recgate.values.history import History


class Lists(External, Table):
    """Ready-made lists: user_id, item_id, and rank or score; optionally generated_at and prediction."""

    kind: Literal["lists"] = "lists"

    def fit(self, history: History) -> Recommender:
        with numbering(history) as con:
            present = read_lists(con, "given", self, [GENERATED_AT])
            dated = GENERATED_AT.name in present
            made_at = self.made_at(history, *[snapshot(con, "chosen", "given", "user_id", history)] if dated else ())
            found = number_lists(con, "chosen" if dated else "given", present, len(history.items))
        notes = (f"{found.unknown_users:,} users in its lists are unknown.",)[: found.unknown_users]
        return Recommender(lambda _users, _k: found.rows, predict=found.predict, made_at=made_at, notes=notes)
