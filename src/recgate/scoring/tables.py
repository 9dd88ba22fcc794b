"""Truth, history and lists as given, numbered together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from recgate.database import Connection, arrays, one_row, view
from recgate.errors import ConfigError, DataError, suggest
from recgate.metrics import Context, Top, Truth
from recgate.metrics.measurements import activity
from recgate.output.terminal import counted
from recgate.ranking import rank
from recgate.ranking.forms import by_count
from recgate.ranking.offer import Offer, Ties
from recgate.ranking.rows import to_lists
from recgate.reading import Column, Source, Table, read
from recgate.reading.lists import number_lists, read_lists, read_truth
from recgate.values import features
from recgate.values.arrays import Ints, pairs, rows_of
from recgate.values.features import Feature, Features
from recgate.values.ids import Ids, hash_keys, join_numbers

_QRELS = ["user_id", "iteration", "item_id", "relevance"]
_RUN = ["user_id", "iteration", "item_id", "position", "score", "tag"]  # trec_eval ignores the position too
MANY_IDS = 10


@dataclass(frozen=True)
class Sources:
    truth: Source
    recs: Mapping[str, Source]
    train: Source | None = None
    items: Source | None = None
    users: Source | None = None
    trec: bool = False


class Tables:
    """The evaluated users are numbered first, then the other users of `train`."""

    def __init__(self, con: Connection, sources: Sources, ties: str, seed: int) -> None:
        self.con, self.sources, self.notes = con, sources, list[str]()
        self._read()
        self.size = one_row(con, "select count(*) as n from items")["n"]
        self.users = one_row(con, "select count(*) as n from users")["n"]
        if not self.users:
            raise DataError("No user has a relevant item in the truth, so there is nothing to measure.")
        self.truth = Truth(self._matrix("truth", "users", self.users, self.graded))
        self.without_relevant = one_row(con, "select count(*) as n from judged")["n"] - self.users
        self.history = self._history()
        Ties.check(ties)
        self.ties = cache(lambda: Ties.of(ties, hash_keys(con, "users"), hash_keys(con, "items"), seed))
        self.context = self._context()

    def ids(self) -> Ids:
        return Ids.fetch(self.con, "users")

    def top(self, model: str, k: int, rates: bool) -> tuple[Top, list[str]]:
        """A model's lists with notes on them. If `rates`, a score stands in for a missing prediction column."""
        name, present = self.lists[model]
        ratings = "score" if rates and "prediction" not in present else "prediction"
        if rates and ratings not in present:
            raise ConfigError(f"rmse and mae need a prediction or a score column in {model}.")
        if rates and not self.graded:
            raise ConfigError("rmse and mae need the true ratings. Give the truth a relevance column.")
        found = number_lists(self.con, name, present, self.size, ratings)
        rows, truth = found.rows, self.truth.relevance
        lists = to_lists(rows.users, rows.items, rows.scores, self.ties, (self.users, k))
        top = Top(lists, self.truth, self.context, found.predict and found.predict(rows_of(truth), truth.indices))
        counts = {
            "users of the truth have no list": (top.lengths == 0).sum(),
            f"lists are shorter than {k}": ((top.lengths > 0) & (top.lengths < k)).sum(),
            "users with a list have no relevant item and are left out": found.unknown_users,
            "test pairs have no predicted rating": 0 if top.predictions is None else np.isnan(top.predictions).sum(),
        }
        if self.context.catalogue.any():
            counts["list entries are not in the catalogue"] = top.exposure[~self.context.catalogue].sum()
        return top, [*counted(counts), *self._spelling(model, rows.items), *self.notes]

    def _spelling(self, model: str, items: Ints) -> list[str]:
        """Refuse ids that differ from the truth's by leading zeros; a note if the two have no id in common."""
        listed, wanted = (np.bincount(own, minlength=self.size) > 0 for own in (items, self.truth.relevance.indices))
        twins = """select a.number as padded, b.number as bare, a.id as text
            from (from items where id::varchar like '0_%') as a
            join items as b on ltrim(a.id::varchar, '0') = b.id::varchar"""
        found = self.con.execute(twins).fetchnumpy()
        side = listed.astype(np.int8) - wanted
        apart = side[found["padded"]] * side[found["bare"]] < 0
        if apart.sum() >= MANY_IDS and apart.mean() > 0.5:
            text = found["text"][apart][0]
            raise DataError(
                f"{model} and the truth spell {apart.sum():,} items differently, as {text} and {text.lstrip('0')}. "
                "Read the ids as text everywhere (dtype=str in pandas)."
            )
        if (listed & wanted).any() or not listed.any():
            return []
        ours, theirs = Ids.fetch(self.con, "items").text[[listed.argmax(), wanted.argmax()]]
        return [f"None of its items is in the truth. Check that ids such as {ours} and {theirs} are spelled alike."]

    def slices(self, names: Sequence[str]) -> Features:
        found = {}
        if self.sources.users is not None:
            found = dict(self._attributes("user", self.users))
        if self.sources.train is not None:
            found["activity"] = activity(np.diff(self.history.indptr[: self.users + 1]))
        for name in set(names) - set(found):
            raise ConfigError(
                f"Unknown slice {name!r}: it is a column of users, or activity with train. {suggest(name, found)}"
            )
        return {name: found[name] for name in names}

    def _read(self) -> None:
        con, sources = self.con, self.sources

        def trec(source: Source, header: list[str]) -> Source:
            is_file = sources.trec and isinstance(source, str | Path)
            return Table(path=str(source), delimiter="whitespace", header=header) if is_file else source

        self.graded = read_truth(con, "truth", trec(sources.truth, _QRELS), trec=sources.trec)
        self.lists = {
            model: (f"lists_{n}", read_lists(con, f"lists_{n}", trec(source, _RUN)))
            for n, (model, source) in enumerate(sources.recs.items())
        }
        self.columns = {
            of: read(con, f"given_{of}s", source, [Column(f"{of}_id", "id")], rest="text")[1:]
            for of, source in (("item", sources.items), ("user", sources.users))
            if source is not None
        }
        with_items = ["truth", *(name for name, _ in self.lists.values()), *["given_items"] * ("item" in self.columns)]
        if sources.train is not None:
            read(con, "train", sources.train, [Column("user_id", "id"), Column("item_id", "id")])
            with_items.append("train")
        every_item = " union by name ".join(f"select distinct item_id as id from {name}" for name in with_items)
        con.execute(
            f"""create temp table items as
            select (row_number() over (order by id::varchar) - 1)::int as number, id from ({every_item});
            create temp table judged as
            select user_id as id, bool_or(coalesce(relevance, 1) > 0) as evaluated from truth group by user_id;
            create temp table users as
            select (row_number() over (order by id) - 1)::int as number, id from judged where evaluated"""
        )

    def _history(self) -> csr_array:
        if self.sources.train is None:
            return csr_array((self.users, self.size))
        self.con.execute(
            f"""create temp table everyone as
            from users union all by name
            select ({self.users - 1} + row_number() over ())::int as number, user_id as id
            from (select distinct user_id from train) as train {join_numbers(self.con, "train", "user_id", "users")}
            where users.number is null"""
        )
        return self._matrix("train", "everyone", one_row(self.con, "select count(*) as n from everyone")["n"])

    def _matrix(self, relation: str, users: str, rows: int, graded: bool = False) -> csr_array:
        joins = join_numbers(self.con, relation, "user_id", users), join_numbers(self.con, relation, "item_id", "items")
        found = arrays(
            self.con,
            f"""select {users}.number as u, items.number as i {", greatest(relevance, 0) as value" * graded}
            from {relation} {" ".join(joins)} where u is not null and i is not null""",
        )
        return pairs(found["u"], found["i"], (rows, self.size), found.get("value"))

    def _attributes(self, of: str, size: int) -> Features:
        view(self.con, "attributes", f"select distinct * exclude (_file, _row) from given_{of}s")
        found = features.fetch(self.con, "attributes", of, self.columns[of], size)
        twice = self.con.execute(f"select {of}_id from numbered group by all having count(*) > 1 limit 1")
        for (which,) in twice.fetchall():
            raise DataError(f"The {of}s table has different rows for {of} {which}. Keep one.")
        return found

    def _context(self) -> Context:
        catalogue, attributes = np.zeros(self.size, np.bool_), {}
        if "item" in self.columns:
            attributes = dict(self._attributes("item", self.size))
            catalogue[self.con.execute("select _number from numbered").fetchnumpy()["_number"]] = True
        else:
            catalogue[self.history.indices] = True
        providers = next((attributes.pop(name) for name in list(attributes) if name.casefold() == "provider"), None)
        for name, feature in list(attributes.items()):
            if name.casefold() != "category" and _unshared(feature):
                self.notes.append(f"The items' {name} is no feature, since hardly any two share one.")
                del attributes[name]
        if self.sources.train is not None and not self.history.indptr[self.users]:
            self.notes.append("No user of the truth is in train. Check that the ids are spelled alike.")
        users = np.arange(self.users)

        @cache
        def popular(k: int) -> Ints:
            offer = Offer(catalogue, self.ties(), self.history)
            return rank(by_count(context.item_users, self.users), users, offer, k)

        context = Context(catalogue, users, self.history, popular, attributes, providers)
        return context


def _unshared(feature: Feature) -> bool:
    """Whether a column is like a title, where nearly every entry is a category of its own."""
    return feature.quantities is None and feature.matrix.shape[1] > max(50, 0.95 * feature.matrix.nnz)
