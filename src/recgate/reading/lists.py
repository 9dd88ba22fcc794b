"""Truth and ready-made lists, as users bring them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from recgate.database import Connection, arrays, one_row
from recgate.errors import DataError
from recgate.reading import Column, Source, Table, read
from recgate.reading.grids import fold
from recgate.values.arrays import Floats, Ints, lookup, pairs
from recgate.values.ids import join_numbers
from recgate.values.rows import Rows

_ORDERS = ("rank", "score", "prediction")
_LABELS = ("label", "click", "clicked", "relevant", "rel", "target")


def read_truth(con: Connection, name: str, source: Source, *, trec: bool = False) -> bool:
    """`user_id, item_id, relevance`, and whether the last is given. Only TREC's files may grade below 0."""
    columns = [Column("user_id", "id"), Column("item_id", "id"), Column("relevance", "number", required=False)]
    mapped = {fold(header) for header in source.columns.values()} if isinstance(source, Table) else set()
    labels = [Column(label, "text", False, True) for label in _LABELS if label not in mapped]
    present = read(con, name, source, [*columns, *labels])
    graded = "relevance" in present
    for label in () if graded else (label for label in _LABELS if label in present):
        zeros = f"select _file, _row from {name} where lower({label}) in ('0', '0.0', 'false') limit 1"
        for file, row in con.execute(zeros).fetchall():
            raise DataError(
                f"{file}, row {row}: {label} is 0, but without a relevance column every row counts as relevant. "
                f"Rename {label} to relevance, or remove it."
            )
    if graded and not trec:
        negative = con.execute(f"select _file, _row, relevance from {name} where relevance < 0 limit 1")
        for file, row, value in negative.fetchall():
            raise DataError(f"{file}, row {row}: relevance is {value:g}. Use 0 for an item that is not relevant.")
    return graded


def read_lists(con: Connection, name: str, source: Source, extra: Sequence[Column] = ()) -> list[str]:
    """`user_id, item_id` with `rank`, `score` or `prediction`; the first of these that is there gives the order."""
    numbers = [Column(order, "number", required=False) for order in _ORDERS]
    present = read(con, name, source, [Column("user_id", "id"), Column("item_id", "id"), *numbers, *extra])
    if not set(present) & set(_ORDERS):
        file = one_row(con, f"select coalesce(min(_file), 'The lists') as name from {name}")["name"]
        raise DataError(f"{file}: lists need a rank or a score column. Add one, or rename one.")
    if "rank" in present and "score" in present:
        slopes = (
            f"select corr(rank, score) as slope, min(_file) as file from (from {name} limit 100000) group by user_id"
        )
        found = one_row(
            con, f"select count(*) as n, min(slope) as least, min(file) as file from ({slopes}) where isfinite(slope)"
        )
        if found["n"] >= 50 and found["least"] > 0:
            raise DataError(
                f"{found['file']}: in list after list, the first rank has the lowest score. Rank from the highest "
                "(ascending=False in pandas), or if lower scores are better, remove the score column."
            )
    return present


@dataclass(frozen=True)
class Numbered:
    rows: Rows
    predict: Callable[[Ints, Ints], Floats] | None
    unknown_users: int


def number_lists(
    con: Connection, name: str, present: Sequence[str], size: int, ratings: str = "prediction"
) -> Numbered:
    """By the relations `users` and `items`. Rows of other users are left out; another item is numbered `size`."""
    order = next(order for order in _ORDERS if order in present)
    found = arrays(
        con,
        f"""select users.number as u, coalesce(items.number, {size}) as i,
            {"-rank" if order == "rank" else order} as score {f", {ratings} as rating" * (ratings in present)}
        from {name} {join_numbers(con, name, "user_id", "users")} {join_numbers(con, name, "item_id", "items")}
        where u is not null""",
    )
    strangers = 0
    if len(found["u"]) < one_row(con, f"select count(*) as n from {name}")["n"]:
        everyone = one_row(con, f"select count(distinct user_id) as users from {name}")["users"]
        strangers = everyone - int(np.count_nonzero(np.bincount(found["u"])))
    rows = Rows(found["u"], found["i"], found["score"])
    if rows.repeated(size):
        _refuse_repeat(con, name)
    return Numbered(rows, _predictor(rows, found["rating"], size) if "rating" in found else None, strangers)


def _refuse_repeat(con: Connection, name: str) -> None:
    twice = one_row(
        con,
        f"""select min(_file) as file, min(_row) as first, max(_row) as last, user_id, item_id from {name}
        group by user_id, item_id having count(*) > 1 order by file, last limit 1""",
    )
    raise DataError(
        "{file}, rows {first} and {last}: item {item_id} stands twice in the list of user {user_id}. "
        "List each item once.".format_map(twice)
    )


def _predictor(rows: Rows, ratings: Floats, size: int) -> Callable[[Ints, Ints], Floats]:
    def predict(users: Ints, items: Ints) -> Floats:
        shape = (max(rows.users.max(initial=0), users.max(initial=0)) + 1, size + 1)
        places = pairs(rows.users, rows.items, shape, np.arange(1.0, len(ratings) + 1))
        return np.append(np.nan, ratings)[lookup(places, users, items).astype(np.int64)]

    return predict
