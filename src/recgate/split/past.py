"""The history of a split as matrices, and what may be offered after it."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from recgate.config import Config
from recgate.database import Connection, arrays, one_row, query
from recgate.errors import ConfigError, suggest
from recgate.ranking import rank
from recgate.ranking.forms import by_count
from recgate.ranking.offer import Offer, Ties
from recgate.split import side_tables
from recgate.split.side_tables import SideTables
from recgate.values.arrays import Ints, digest, pairs, pattern, with_values
from recgate.values.features import Features
from recgate.values.history import Events, History
from recgate.values.ids import Ids
from recgate.warehouse import Log


@dataclass(frozen=True)
class Past:
    """`everyone` is the history with an empty row after the others for each cold user."""

    everyone: History
    warm_users: int
    offer: Offer
    source: str
    """The log's fingerprint."""

    @cached_property
    def digest(self) -> str:
        """A hash of all that a model and its ranking depend on, but for the cut-off."""
        history, offer = self.everyone, self.offer
        features = [*history.user_features.values(), *history.item_features.values()]
        return digest(
            *(self.source, history.seed, history.users.keys, history.items.keys, offer.catalogue, offer.ties.items),
            offer.seen is not None and offer.seen.indptr,
            *(() if offer.eligible is None else (offer.eligible.indptr, offer.eligible.indices)),
            *(part for feature in features for part in (feature.labels, feature.codes)),
        )

    @property
    def history(self) -> History:
        """Without the cold users, whose very existence is known only from the test."""
        whole, size = self.everyone, self.warm_users
        if size == len(whole.users):
            return whole
        return replace(
            whole,
            matrix=whole.matrix[:size],
            users=whole.users.first(size),
            user_features={name: feature.first(size) for name, feature in whole.user_features.items()},
        )

    def popular(self, users: Ints, k: int) -> Ints:
        return rank(by_count(self.everyone.item_users, len(self.everyone.users)), users, self.offer, k)


def create(con: Connection, kind: str, *names: str) -> None:
    for name in names:
        con.execute(f"create or replace temp {kind} {name} as {query(f'split/{name}')}")


def excluding(con: Connection, config: Config) -> bool | list[str]:
    """Whether every event excludes its item from then on, or else which do."""
    assert config.logs is not None
    chosen, grades = config.split.exclude_seen, config.logs.relevance
    if isinstance(chosen, bool):
        return chosen
    if chosen is None and not isinstance(grades, dict):
        return True
    if isinstance(grades, dict):
        known = [name.strip().lower() for name in grades]
        if chosen is None:
            return [name for name, grade in zip(known, grades.values(), strict=True) if grade == max(grades.values())]
    else:
        known = [
            name for (name,) in con.execute("select distinct event from events where event is not null").fetchall()
        ]
    events = [name.strip().lower() for name in chosen or ()]
    for name in set(events) - set(known):
        raise ConfigError(f"split.exclude_seen names the unknown event {name!r}. {suggest(name, known)}")
    return events


def numbers(con: Connection, dictionary: str) -> Ints:
    """The number of each warehouse key."""
    found = con.execute(f"select key, number from {dictionary}").fetchnumpy()
    by_key = np.full(found["key"].max(initial=0) + 1, -1, np.int32)
    by_key[found["key"]] = found["number"]
    return by_key


def fetch(
    con: Connection, config: Config, log: Log, side: SideTables, cutoff: datetime, end: datetime
) -> tuple[Past, Features, Features]:
    """From the relations `history`, `users` and `items`; with every user's and every item's attributes."""
    users, items = Ids.fetch(con, "users"), Ids.fetch(con, "items")
    flags = con.execute("select in_catalogue from items where known order by number").fetchnumpy()
    catalogue = np.asarray(flags["in_catalogue"], np.bool_)
    shape, known = (len(users), len(catalogue)), items.first(len(catalogue))
    user_numbers, item_numbers = numbers(con, "users"), numbers(con, "items")
    matrix, seen = _matrices(con, config, user_numbers, item_numbers, shape)
    user_features, item_features = side.users.fetch(con, len(users)), side.items.fetch(con, len(items))
    history = History(
        matrix,
        users,
        known,
        cutoff,
        lambda: _events(con),
        {name: user_features[name].first(shape[0]) for name in side.users.for_models},
        {name: item_features[name].first(shape[1]) for name in side.items.for_models},
        config.seed,
        end,
    )
    ties = Ties.of(config.ties, users.keys, known.keys, config.seed)
    offer = Offer(catalogue, ties, seen, side_tables.eligible(con, shape) if config.eligible else None)
    warm = one_row(con, "select count(*) as n from users where warm")["n"]
    return Past(history, warm, offer, log.fingerprint), user_features, item_features


def _matrices(
    con: Connection, config: Config, user_numbers: Ints, item_numbers: Ints, shape: tuple[int, int]
) -> tuple[csr_array, csr_array | None]:
    assert config.logs is not None
    exclude = excluding(con, config)
    optional = ", relevance" * bool(config.logs.relevance) + ", excludes::utinyint as excludes" * isinstance(
        exclude, list
    )
    rows = arrays(con, f"select user_key, item_key {optional} from history")
    users, items = user_numbers[rows.pop("user_key")], item_numbers[rows.pop("item_key")]
    matrix = pairs(users, items, shape, rows.get("relevance"))
    if isinstance(exclude, list):
        excludes = rows["excludes"].view(np.bool_)
        return matrix, pattern(users[excludes], items[excludes], shape)
    return matrix, with_values(matrix, np.ones(matrix.nnz, np.bool_)) if exclude else None


def _events(con: Connection) -> Events:
    rows = arrays(con, query("split/events"))
    return Events(rows["user_number"], rows["item_number"], rows["micros"].view("datetime64[us]"), rows["relevance"])
