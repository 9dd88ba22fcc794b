"""Where a table is and how it is written."""

from typing import Any, Self

from pydantic import model_validator

from recgate.settings import Section


class Table(Section):
    """A table that a user brings. A bare path stands for `{path: ...}`."""

    path: str | list[str] | None = None
    """A file, a glob or a list of them; local or an fsspec URL."""
    url: str | None = None
    """A database, read with `query`."""
    query: str | None = None
    columns: dict[str, str] = {}
    """recgate's name for a column, then the table's."""
    delimiter: str | None = None
    encoding: str = "utf-8"
    time_format: str | None = None
    header: list[str] | None = None
    """The column names of a file that has none."""

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str | list) else data

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.path is None) == (self.url is None) or (self.url is None) != (self.query is None):
            raise ValueError("give either path, or url and query.")
        return self
