"""What every kind of model has in common."""

from abc import abstractmethod
from typing import ClassVar, Self

from recgate.plugins import Code
from recgate.ranking.forms import Model
from recgate.settings import Section
from recgate.values.history import History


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

    def code(self) -> Code:
        """The user's own source code that belongs to this recipe."""
        return Code()

    def with_code(self, code: Code) -> Self:
        """This recipe, running `code` in place of what its file holds today."""
        return self

    def identity(self) -> str:
        """Equal for two recipes that are the same model, however fresh their snapshots."""
        return self.model_dump_json(exclude={"trained_until"}, by_alias=True) + str(self.code())
