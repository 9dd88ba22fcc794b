"""The one ranking path: every kind of model ends here as a users x k matrix of item numbers."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from recgate.errors import ConfigError, DataError
from recgate.ranking.forms import Model, Recommender, Scorer, Vectors
from recgate.ranking.offer import Offer, TieRule, Ties
from recgate.ranking.rows import by_lists
from recgate.values.arrays import Ints


def top_k(
    user_vectors: ArrayLike,
    item_vectors: ArrayLike,
    k: int,
    exclude: Any = None,
    *,
    ties: TieRule = "random",
    seed: int = 0,
) -> Ints:
    """Each user's k items of highest dot product, exactly, as item numbers padded with -1.

    `exclude` is a users x items sparse matrix whose stored entries are never listed.
    """
    users, items = np.asarray(user_vectors), np.asarray(item_vectors)
    if not isinstance(k, int | np.integer) or k < 1:
        raise ConfigError(f"k must be a whole number of at least 1, not {k!r}.")
    check_vectors(users, items)
    shape = (len(users), len(items))
    if not (exclude is None or issparse(exclude) or _is_matrix(exclude)):
        raise DataError("exclude must be a users x items matrix without NaN. Give a scipy.sparse.csr_array.")
    if exclude is not None and (exclude := csr_array(exclude)).shape != shape:
        raise DataError(f"exclude has the shape {exclude.shape}; it must be users x items, {shape}.")
    # The kernel trusts these indices.
    if exclude is not None and exclude.nnz and exclude.indices.view(f"u{exclude.indices.itemsize}").max() >= shape[1]:
        raise DataError(f"exclude holds an item number outside 0 to {shape[1] - 1}.")
    keys = (np.arange(size, dtype=np.uint64) for size in shape)
    offer = Offer(np.ones(shape[1], np.bool_), Ties.of(ties, next(keys), next(keys), seed), exclude)
    return rank(Vectors(users, items), np.arange(shape[0]), offer, int(k))


def _is_matrix(rows: Any) -> bool:
    try:
        return not np.isnan(np.asarray(rows, np.float32)).any()
    except (TypeError, ValueError):
        return False


def check_vectors(users: np.ndarray, items: np.ndarray) -> None:
    if users.ndim != 2 or items.ndim != 2 or users.shape[1] != items.shape[1]:
        raise DataError(
            f"User vectors have the shape {users.shape} and item vectors {items.shape}. "
            "Give two matrices with one row a user or item and the same number of columns."
        )
    if not {users.dtype.kind, items.dtype.kind} <= set("fiub"):
        raise DataError(f"Vectors must hold real numbers, not {users.dtype} and {items.dtype}.")


def rank(model: Model, users: Ints, offer: Offer, k: int, dropped: Counter[str] | None = None) -> Ints:
    """The lists of these user numbers: what the offer allows, by falling score and the tie rule.

    `dropped` counts, by reason, the entries of a model's own lists that the offer does not allow.
    """
    from recgate.ranking import tiles  # Numba takes a third of a second to import

    if not len(users) or not offer.catalogue.any():
        return np.full((len(users), k), -1, np.int32)
    match model:
        case Vectors():
            if model.known_items is not None:
                offer = replace(offer, catalogue=offer.catalogue & model.known_items)
            lists = tiles.by_vectors(
                model.users, model.items, users, replace(offer, ties=model.shuffle or offer.ties), k
            )
            if model.known_users is not None:
                lists[~model.known_users[users]] = -1
            return lists
        case Scorer():
            return tiles.by_scores(model.score, users, offer, k, model.thread_safe)
        case Recommender():
            return by_lists(model, users, offer, k, Counter() if dropped is None else dropped)
