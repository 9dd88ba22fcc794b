"""A user's own class: `fit(history)`, then one of `vectors()`, `score(users)` or `recommend(users, k)`."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr

from recgate.errors import ModelError
from recgate.models.recipe import Recipe
from recgate.plugins import Code, code_of, load_object
from recgate.ranking import check_vectors
from recgate.ranking.forms import Model, Recommender, Scorer, Vectors
from recgate.values.arrays import Floats, Ints
from recgate.values.history import History
from recgate.values.rows import Rows


class Python(Recipe):
    """A class of the user's, from the project folder or an installed package."""

    kind: Literal["python"] = "python"
    reference: str = Field(alias="class", pattern=r"^[\w.]+:\w+$")
    """module:Class"""
    params: dict[str, Any] = {}
    """Keyword arguments of the class."""
    _pinned: Code | None = PrivateAttr(None)

    def code(self) -> Code:
        return self._pinned or code_of(self.reference, self.folder)

    def with_code(self, code: Code) -> Self:
        pinned = self.model_copy()
        pinned._pinned = code if code.text else None
        return pinned

    def fit(self, history: History) -> Model:
        return fitted(load_object(self.reference, self.folder, self._pinned)(**self.params), history)


def fitted(instance: Any, history: History) -> Model:
    """Fit a user's object on a copy of the matrix, which it may change, and wrap its answers in checks."""
    if not any(hasattr(instance, method) for method in ("vectors", "score", "recommend")):
        raise ModelError(f"{type(instance).__name__} needs a method vectors(), score(users) or recommend(users, k).")
    instance.fit(replace(history, matrix=history.matrix.copy()))
    shape = history.matrix.shape

    def predict(users: Ints, items: Ints) -> Floats:
        ratings = np.asarray(instance.predict(users, items), np.float64)
        if ratings.shape != users.shape:
            raise ModelError(f"predict gave the shape {ratings.shape} for {len(users)} pairs.")
        return ratings

    rates = predict if hasattr(instance, "predict") else None
    if hasattr(instance, "vectors"):
        users, items = (np.asarray(side) for side in instance.vectors())
        check_vectors(users, items)
        if (len(users), len(items)) != shape:
            raise ModelError(f"vectors gave {len(users)} user and {len(items)} item rows; the history is {shape}.")
        return Vectors(users, items, predict=rates)
    if hasattr(instance, "score"):
        return Scorer(lambda users: instance.score(users.copy()), thread_safe=False, predict=rates)
    return Recommender(lambda users, k: _rows(instance.recommend(users.copy(), k), users, history), predict=rates)


def _rows(lists: Any, users: Ints, history: History) -> Rows:
    if len(lists) != len(users):
        raise ModelError(f"recommend gave {len(lists)} lists for {len(users)} users.")
    if isinstance(lists, np.ndarray) and lists.ndim == 2:
        lengths, items = np.full(len(users), lists.shape[1]), lists.ravel()
    else:
        lengths, items = (np.array([len(row) for row in lists]), np.array([item for row in lists for item in row]))
    size = len(history.items)
    if len(items) and (items.dtype.kind not in "iu" or items.min() < -1 or items.max() >= size):
        raise ModelError(f"recommend must give item numbers from 0 to {size - 1}, or -1 to pad; not ids or scores.")
    listed = np.flatnonzero(items >= 0)
    rows = Rows(np.repeat(users, lengths)[listed], items[listed].astype(np.int32), -listed.astype(np.float64))
    if twice := rows.repeated(size):
        user, item = history.users.text[twice[0]], history.items.text[twice[1]]
        raise ModelError(f"recommend lists item {item} twice for user {user}. List each item once.")
    return rows
