"""A check that users run on their own model class, before a night does."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from recgate.errors import DataError, ModelError
from recgate.models.python import fitted
from recgate.ranking import rank
from recgate.ranking.offer import Offer, Ties
from recgate.values.arrays import pairs
from recgate.values.history import Events, History
from recgate.values.ids import Ids


def check_model(make: Callable[[], Any], history: History | None = None) -> None:
    """Raise `ModelError` unless `make()` fits, answers well-formed lists, and gives the same ones each time.

    The default history is synthetic, has no features, and holds one item that nobody has had.
    """
    try:
        _check(make, history or _synthetic())
    except DataError as error:
        raise ModelError(str(error)) from None


def _check(make: Callable[[], Any], history: History) -> None:
    users = np.arange(len(history.users))
    ties = Ties.of("random", history.users.keys, history.items.keys, 0)
    offer = Offer(np.ones(len(history.items), np.bool_), ties, history.matrix)
    model = fitted(make(), history)
    lists = rank(model, users, offer, 5)
    if (lists < 0).all():
        raise ModelError("The model recommends nothing that its users have not had already.")
    if not np.array_equal(rank(model, users[::-3], offer, 5), lists[::-3]):
        raise ModelError("A user's list depends on who else is asked. Index by the user numbers that you are given.")
    if not np.array_equal(rank(fitted(make(), history), users, offer, 5), lists):
        raise ModelError("Two fits on the same history give different lists. Seed the model with history.seed.")
    if model.predict:
        model.predict(users, np.zeros_like(users))


def _synthetic(users: int = 120, items: int = 40, rows: int = 900) -> History:
    rng, cutoff = np.random.default_rng(0), datetime(2024, 3, 1, tzinfo=UTC)
    who = np.sort(np.append(np.arange(users), rng.integers(0, users, rows - users))).astype(np.int32)
    what = ((who % 4 * 10 + rng.geometric(0.2, rows)) % (items - 1)).astype(np.int32)
    times = np.datetime64("2024-01-01", "us") + np.arange(rows) * np.timedelta64(1, "h")
    events = Events(who, what, times, rng.integers(1, 4, rows).astype(np.float32))
    names = (Ids.of([f"{letter}{n:03}" for n in range(size)]) for letter, size in (("u", users), ("i", items)))
    return History(pairs(who, what, (users, items), events.relevance), next(names), next(names), cutoff, lambda: events)
