"""From a recipe to its lists. Whatever a model does wrong ends here, as a `Failure`."""

import errno
import pickle
import time
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import numpy as np

from recgate.errors import ModelError, RecgateError, ServiceError
from recgate.models.external import Leak
from recgate.models.recipe import Recipe
from recgate.output.terminal import counted
from recgate.ranking import rank
from recgate.ranking.forms import Model
from recgate.ranking.offer import Offer
from recgate.split import Split
from recgate.split.past import Past
from recgate.values.arrays import Floats, Ints, rows_of

T = TypeVar("T")


@dataclass(frozen=True)
class Answer:
    lists: Ints
    sampled: Ints | None
    shown: Ints | None
    """The lists of the users in the impressions."""
    predictions: Floats | None
    made_at: datetime | None
    notes: tuple[str, ...]
    seconds: float


@dataclass(frozen=True)
class Failure:
    reason: str
    leak: bool = False
    """It has seen the test window, and otherwise works."""


@dataclass(frozen=True)
class Ranker:
    """A fitted model and the number of users that it knows; it does not answer the others."""

    model: Model
    users: int

    @classmethod
    def fit(cls, recipe: Recipe, past: Past) -> "Ranker":
        history = past.everyone if recipe.answers_cold_users else past.history
        return cls(recipe.fit(history), len(history.users))

    def lists(self, users: Ints, offer: Offer, k: int, dropped: Counter[str] | None = None) -> Ints:
        """`users` ascend."""
        known = users[: np.searchsorted(users, self.users)]
        lists = rank(self.model, known, offer, k, dropped)
        return np.pad(lists, ((0, len(users) - len(known)), (0, 0)), constant_values=-1)


def answer(fit: Callable[[], Ranker], split: Split, k: int, *, dated: bool) -> Answer | Failure:
    """A `dated` model must say what it has seen, and that must end before the test."""
    return attempt(lambda: _answer(fit, split, k, dated))


def attempt(work: Callable[[], T]) -> T | Failure:
    """What a model's `work` gives, or how it failed. A service that is down and a full disk are not its fault."""
    try:
        return work()
    except (Exception, SystemExit) as error:
        if isinstance(error, ServiceError) or getattr(error, "errno", None) == errno.ENOSPC:
            raise
        if isinstance(error, RecgateError):
            return Failure(str(error), isinstance(error, Leak))
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Failure(f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})")


def _answer(fit: Callable[[], Ranker], split: Split, k: int, dated: bool) -> Answer:
    start, offer, users = time.perf_counter(), split.past.offer, split.evaluated
    ranker = fit()
    model = ranker.model
    if dated:
        _check_date(model.made_at, split.past.everyone.cutoff)
    dropped: Counter[str] = Counter()
    lists = ranker.lists(users, offer, k, dropped)
    if not (answered := int((lists[:, 0] >= 0).sum())):
        why = "".join(f" {count:,} entries are {reason}." for reason, count in dropped.items() if count)
        raise ModelError(f"It has no list for any of the {len(users):,} users. Check its ids.{why}")
    short = int((lists[:, -1] < 0).sum()) - (len(users) - answered)
    counts = {f"entries of its lists are {reason}": count for reason, count in dropped.items()}
    counts |= {"users are unanswered": len(users) - answered, f"lists are shorter than {k}": short}
    return Answer(
        lists,
        ranker.lists(users, split.sampled, k) if split.sampled else None,
        ranker.lists(split.impressions.users, offer, k) if split.impressions else None,
        _predictions(ranker, split),
        model.made_at,
        (*model.notes, *counted(counts)),
        time.perf_counter() - start,
    )


def _check_date(made_at: datetime | None, cutoff: datetime) -> None:
    if made_at is None:
        raise ModelError("It does not say what it was trained on. Add trained_until, or a generated_at column.")
    if made_at > cutoff:
        raise Leak(
            f"It has seen the test window: it was trained until {made_at:%Y-%m-%d %H:%M}, and the test starts "
            f"at {cutoff:%Y-%m-%d %H:%M}. Give a snapshot from before then, or move the cut-off."
        )


def _predictions(ranker: Ranker, split: Split) -> Floats | None:
    if ranker.model.predict is None:
        return None
    truth = split.truth.relevance
    users, items = split.evaluated[rows_of(truth)], truth.indices
    known = (users < ranker.users) & (items < len(split.past.offer.catalogue))
    predictions = np.full(truth.nnz, np.nan)
    predictions[known] = ranker.model.predict(users[known], items[known])
    return predictions


def resumed(file: Path, work: Callable[[], Answer | Failure]) -> Answer | Failure:
    """The answer that an interrupted night left in `file`, or else a new one, which is left there."""
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        kept: Answer = pickle.loads(file.read_bytes())
        return kept
    found = work()
    if isinstance(found, Answer):
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(pickle.dumps(found))
    return found
