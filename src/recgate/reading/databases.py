"""The rows of a query on a user's database. No error from here holds a password."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from urllib.parse import quote, unquote

from recgate.errors import ConfigError, DataError, RecgateError, ServiceError
from recgate.reading.table import PASSWORD, REFERENCE, Table

secrets: ContextVar[Callable[[str], str] | None] = ContextVar("secrets", default=None)
"""Whoever can load Prefect blocks sets this to a function from a Secret's name to its value."""


def query_rows(table: Table) -> Iterator[Sequence[object]]:
    """The column names, then the rows, streamed in a transaction that is never committed."""
    import sqlalchemy as sa

    address, shown = REFERENCE.sub(_resolve, table.url or ""), table.model_dump()["url"]
    try:
        url = sa.make_url(re.sub(r"^postgres(ql)?:", "postgresql+psycopg:", address))
        if sqlite := url.get_backend_name() == "sqlite":
            url = url.set(database=str(table.folder / (url.database or "")))
            if not (table.folder / (url.database or "")).is_file():
                raise DataError(f"There is no database at {url.database}. Check url.")
        if url.get_backend_name() == "postgresql":
            url = url.set(query={"connect_timeout": "30", **url.query})
        engine = sa.create_engine(url, poolclass=sa.NullPool)
    except RecgateError:
        raise
    except ImportError as error:
        package = "'psycopg[binary]'" if address.startswith("postgres") else error.name
        raise ConfigError(f"{shown} needs a driver. Run: pip install {package}") from None
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigError("url is no database URL. Write postgresql://user:${PASSWORD}@host/name.") from None
    try:
        with engine.connect().execution_options(yield_per=10_000, no_parameters=True) as connection:
            if sqlite:  # whose driver commits `drop table` at once
                connection.exec_driver_sql("pragma query_only = on")
            result = connection.exec_driver_sql(table.query or "")
            yield list(result.keys())
            yield from result
    except sa.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        problem = _scrub(cause, address)
        if re.search("authentication failed|no password|access denied|FATAL.*not exist", cause, re.I):
            raise ConfigError(f"{shown} refused the login: {problem}. Check url.") from None
        if "locked" in cause if sqlite else isinstance(error, sa.exc.OperationalError):
            raise ServiceError(f"{shown} did not answer: {problem}. Check it, and try again.") from None
        raise DataError(f"The query on {shown} failed: {problem}. Check query.") from None


def _resolve(reference: re.Match[str]) -> str:
    name, load = reference[1], secrets.get()
    if not name.startswith("secret:"):
        if (value := os.environ.get(name)) is None:
            raise ConfigError(f"url refers to the environment variable {name}, which is not set. Set it.")
    elif load:
        value = load(name.removeprefix("secret:"))
    else:
        raise ConfigError(f"Only a flow can load {reference[0]}. Use an environment variable: ${{NAME}}.")
    before, after = reference.string[: reference.start()], reference.string[reference.end() :]
    return quote(value, safe="") if "?" in before or ("://" in before and "@" in after) else value


def _scrub(text: str, address: str) -> str:
    for found in PASSWORD.finditer(address):
        password = found[2] or found[4]
        # A driver takes what follows an unescaped @ for the host, and names that.
        for part in filter(None, [password, unquote(password), *re.split("[@/:?]", password)]):
            text = text.replace(part, "***")
    return text
