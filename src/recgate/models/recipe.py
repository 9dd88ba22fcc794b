"""What every kind of model has in common, and the three forms that a fitted one takes."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar, Self

from recgate.arrays import Flags, Floats, Ints
from recgate.history import History
from recgate.settings import Section

if TYPE_CHECKING:
    from recgate.ranking.offer import Ties


@dataclass(frozen=True, kw_only=True)
class Fitted:
    """What a fitted model may tell besides its ranking."""

    predict: Callable[[Ints, Ints], Floats] | None = None
    """The rating of each user and item pair, NaN where it has none."""
    made_at: datetime | None = None
    """Of a model trained elsewhere: the end of what it has seen."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Vectors(Fitted):
    """A score is the dot product of a user's row and an item's row."""

    users: Floats
    items: Floats
    known_users: Flags | None = None
    known_items: Flags | None = None
    shuffle: "Ties | None" = None
    """An order of equal scores that takes the place of the tie rule."""


@dataclass(frozen=True)
class Scorer(Fitted):
    """`score(users)` gives a users x items array for a block of user numbers. Minus infinity withholds."""

    score: Callable[[Ints], Floats]
    thread_safe: bool = True


@dataclass(frozen=True)
class Rows:
    """Lists as a long table. The higher score comes first; an item number past the known ones is unknown."""

    users: Ints
    items: Ints
    scores: Floats


@dataclass(frozen=True)
class Recommender(Fitted):
    """`recommend(users, k)` gives the lists of these user numbers; it may give more users or longer lists."""

    recommend: Callable[[Ints, int], Rows]


Model = Vectors | Scorer | Recommender


class Recipe(Section):
    """A model's kind and parameters, fitted anew at each cut-off.

    Import heavy libraries inside `fit`: every kind is imported whenever a config is read.
    """

    kind: str
    answers_cold_users: ClassVar[bool] = False
    """Whether `fit` is also given, as empty rows, the users who have no history."""
    reads_files: ClassVar[bool] = False
    """Whether its result depends on more than the history and this recipe."""

    @abstractmethod
    def fit(self, history: History) -> Model:
        """Raises `ModelError`, with advice, where it can tell why it cannot."""

    def code(self) -> str:
        """The user's own source code that belongs to this recipe."""
        return ""

    def with_code(self, code: str) -> Self:
        """This recipe, running `code` in place of what its file holds today."""
        return self

    def identity(self) -> str:
        """Equal for two recipes that are the same model, however fresh their snapshots."""
        return self.model_dump_json(exclude={"trained_until"}, by_alias=True) + self.code()
