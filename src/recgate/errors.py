"""Failures that a user can act on. Each message says what is wrong, where, and what to do."""

from collections.abc import Iterable
from difflib import get_close_matches


class RecgateError(Exception):
    """The base of every expected failure; the command line prints it without a traceback."""

    exit_status = 4


class ConfigError(RecgateError, ValueError):
    """Wrong usage or configuration."""

    exit_status = 2


class DataError(RecgateError, ValueError):
    """The data is unreadable or failed validation."""

    exit_status = 3


class ModelError(RecgateError):
    """A model raised or answered nonsense."""


class ServiceError(RecgateError):
    """A database, an object store, MLflow or Prefect did not answer. Trying again may help."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown x": the nearest known word, or else all of them."""
    words = {choice.casefold(): choice for choice in known}
    nearest = get_close_matches(word.casefold(), words, n=1)
    if nearest:
        return f"Did you mean {words[nearest[0]]!r}?"
    return f"Choose from: {', '.join(list(words.values())[:40]) or 'none'}."
