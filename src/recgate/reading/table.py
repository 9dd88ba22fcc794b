"""Where a table is and how it is written."""

import re
from collections.abc import Collection
from typing import ClassVar, Literal, Self

from pydantic import ConfigDict, Field, field_serializer, field_validator, model_validator

from recgate.settings import Section

PASSWORD = re.compile(r"(://[^:/]*:)(.+)(?=@)|((?:password|pwd|secret|token)(?:=|%3D))([^&;]+)", re.I)
REFERENCE = re.compile(r"\$\{([^}]+)\}")


class Table(Section):
    """A table that a user brings. A bare path stands for `{path: ...}`."""

    model_config = ConfigDict(hide_input_in_errors=True)

    path: str | list[str] | None = None
    """A file, a folder, a glob or a list of them; local or an fsspec URL."""
    url: str | None = Field(default=None, repr=False)
    """A database, read with `query`. ${NAME} is an environment variable, ${secret:name} a Prefect Secret."""
    query: str | None = None
    columns: dict[str, str] = {}
    """recgate's name for a column, then the table's."""
    delimiter: str | None = Field(default=None, min_length=1)
    """What separates the fields, or `whitespace`. By default, whatever separates the column names."""
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where a file does not show it."""
    time_format: str | None = None
    """Such as %d/%m/%Y %H:%M, where a file does not show it."""
    header: list[str] | None = Field(default=None, min_length=1)
    """The column names of a file that has none."""
    sheet: str | None = None
    """The sheet of a workbook, where several have the columns."""

    shorthand: ClassVar[str] = "path"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.path) == bool(self.url) or bool(self.url) != bool(self.query):
            raise ValueError("give either path, or url and query.")
        if any(re.search(r"://[^:/]*:[^/]+@", pattern) for pattern in self.patterns):
            raise ValueError("a path may hold no password. Give it to the store through the environment.")
        return self

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"unknown encoding {name!r}. Write utf-8, utf-16, cp1252 or the like.") from None
        return name

    @field_validator("time_format")
    @classmethod
    def _whole_date(cls, text: str | None) -> str | None:
        codes = re.findall(r"%-?(.)", text or "%c")
        if not codes or len(set(codes)) < len(codes) or ("d" in codes and not set("mbhB") & set(codes)):
            raise ValueError("write it like %d/%m/%Y %H:%M, where %m is the month and %M the minute.")
        return text

    @field_serializer("url")
    def _without_password(self, url: str | None) -> str | None:
        def mask(found: re.Match[str]) -> str:
            return found[0] if REFERENCE.fullmatch(found[2] or found[4]) else f"{found[1] or found[3]}***"

        return url and PASSWORD.sub(mask, url)

    def mapping_only(self, names: Collection[str]) -> Self:
        """For reading some of the columns: the reader would take the others' mapping for typos."""
        return self.model_copy(update={"columns": {name: own for name, own in self.columns.items() if name in names}})

    @property
    def patterns(self) -> list[str]:
        return [self.path] if isinstance(self.path, str) else self.path or []
