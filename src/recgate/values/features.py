"""Attributes of users or items, and their sparse encoding."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, hstack

from recgate.database import Connection, identifier
from recgate.values.arrays import Floats, Ints, pairs
from recgate.values.ids import join_numbers

MISSING = "(missing)"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Feature:
    """One column: user or item n has `labels[codes[n]]`. Labels are sorted, with `MISSING` last if needed."""

    labels: list[str]
    codes: Ints

    def take(self, numbers: Ints) -> "Feature":
        return Feature(self.labels, self.codes[numbers])

    def first(self, count: int) -> "Feature":
        """Of the first `count` users or items, with no trace of the others' labels."""
        used = np.bincount(self.codes[:count], minlength=len(self.labels)) > 0
        codes = (np.cumsum(used, dtype=np.int32) - 1)[self.codes[:count]]
        return Feature([label for label, kept in zip(self.labels, used, strict=True) if kept], codes)

    @cached_property
    def quantities(self) -> Floats | None:
        """Each label as a number, NaN if missing; None where the labels name categories.

        Whole numbers other than 0 and 1 are taken for category codes: group 4 is not twice group 2.
        """
        if not all(label == MISSING or _NUMBER.fullmatch(label) for label in self.labels):
            return None
        numbers = np.array([np.nan if label == MISSING else float(label) for label in self.labels])
        known = numbers[~np.isnan(numbers)]
        return numbers if (known % 1).any() or np.isin(known, (0, 1)).all() else None

    @cached_property
    def matrix(self) -> csr_array:
        """One column for a quantity; else one a category, where "a|b" is in both a and b."""
        if self.quantities is not None:
            return csr_array(np.nan_to_num(self.quantities)[self.codes, None])
        parts = [
            (code, part.strip())
            for code, label in enumerate(self.labels)
            for part in label.split("|")
            if label != MISSING and part.strip()
        ]
        names, columns = np.unique([part for _, part in parts], return_inverse=True)
        rows = np.array([code for code, _ in parts], np.int32)
        return pairs(rows, columns, (len(self.labels), len(names)))[self.codes]


Features = Mapping[str, Feature]


def encode(features: Features) -> csr_array:
    """Every feature's columns side by side."""
    parts = [feature.matrix for feature in features.values()]
    if any(feature.quantities is None for feature in features.values()):  # a price must not drown a category
        parts = [part / np.abs(part.data).max(initial=1) for part in parts]
    return hstack(parts, format="csr")


def fetch(con: Connection, relation: str, of: str, names: Sequence[str], size: int) -> Features:
    """The text columns `names` of a relation with one row a user or item, by the numbers of `users` or `items`."""
    con.execute(
        f"""create or replace temp table numbered as
        select {of}s.number as _number, {relation}.* from {relation}
        {join_numbers(con, relation, f"{of}_id", f"{of}s")} where _number is not null"""
    )
    features = {}
    for name in names:
        column = identifier(name)
        con.execute(
            f"""create or replace temp table labels as
            select label, (row_number() over (order by label) - 1)::int as code
            from (select distinct {column} as label from numbered where {column} is not null)"""
        )
        labels = [label for (label,) in con.execute("select label from labels order by code").fetchall()]
        found = con.execute(
            f"select r._number as number, l.code from numbered as r join labels as l on r.{column} = l.label"
        ).fetchnumpy()
        codes = np.full(size, len(labels), np.int32)
        codes[found["number"]] = found["code"]
        features[name] = Feature(labels + [MISSING] * (len(found["code"]) < size), codes)
    return features
