"""Small synthetic histories for the tests of the trained models."""

from datetime import UTC, datetime

import numpy as np

from recgate.ranking.forms import Scorer
from recgate.values.arrays import pairs
from recgate.values.history import Events, History
from recgate.values.ids import Ids


def history(users, items, relevance=None, days=None, shape=None, **more):
    """Without `days`, the times are unknown, as in a fixed split."""
    users, items = np.asarray(users), np.asarray(items)
    relevance = np.ones(len(users), np.float32) if relevance is None else np.asarray(relevance, np.float32)
    times = np.asarray(["NaT"] * len(users) if days is None else days, "datetime64[D]").astype("M8[us]")
    shape = shape or (users.max() + 1, items.max() + 1)
    order = np.lexsort((items, times, users))
    events = Events(users[order], items[order], times[order], relevance[order])
    ids = [Ids.of([str(number) for number in range(size)]) for size in shape]
    cutoff = datetime(2024, 1, 1, tzinfo=UTC)
    return History(pairs(users, items, shape, relevance), *ids, cutoff, lambda: events, **more)


def scattered(users, items, events, **more):
    """Skewed random events, with zero and huge relevance among them; the last user and item have none."""
    rng = np.random.default_rng(0)
    who, what = rng.integers(users - 1, size=events), (rng.random(events) ** 2 * (items - 1)).astype(int)
    return history(who, what, rng.choice([0, 1, 1, 2, 5, 1e30], events), shape=(users, items), **more)


def clubs(users, items, count=5, **more):
    """Each user has six events, all with items of their own club: the number modulo `count`."""
    who = np.repeat(np.arange(users), 6)
    what = np.random.default_rng(0).integers(items // count, size=len(who)) * count + who % count
    return history(who, what, shape=(users, items), **more)


def scores(model, past):
    if isinstance(model, Scorer):
        return model.score(np.arange(len(past.users)))
    return model.users @ model.items.T


def share_in_own_club(model, past, count=5):
    """How often the best unseen item is of the user's club; chance is 1 / `count`."""
    best = np.where(past.matrix.toarray() > 0, -np.inf, scores(model, past)).argmax(axis=1)
    return np.mean(best % count == np.arange(len(best)) % count)


def dense_binary(past):
    events, had = past.events(), np.zeros(past.matrix.shape)
    had[events.users, events.items] = 1
    return had
