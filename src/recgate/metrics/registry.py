"""Metrics by name: `ndcg@10`, `sampled_recall@5`, `my_module:my_metric@10`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, overload

from recgate.errors import ConfigError, suggest
from recgate.metrics.top import Top
from recgate.plugins import load_object

Need = Literal["history", "catalogue", "likeness", "categories", "providers", "ratings", "impressions"]
Function = TypeVar("Function", bound=Callable[[Top], Any])
MAX_K = 10_000


@dataclass(frozen=True)
class Metric:
    name: str
    function: Callable[[Top], Any]
    higher_is_better: bool = True
    whole_run: bool = False
    needs: Need | None = None
    counts_hits: bool = False
    share: bool = False
    """It lies within 0 and 1."""
    meaning: str = ""
    """A few plain words for the report."""


METRICS: dict[str, Metric] = {}


@overload
def metric(function: Function, /) -> Function: ...
@overload
def metric(
    *,
    higher_is_better: bool = ...,
    whole_run: bool = ...,
    needs: Need | None = ...,
    counts_hits: bool = ...,
    share: bool = ...,
    meaning: str = ...,
) -> Callable[[Function], Function]: ...
def metric(function: Any = None, /, **traits: Any) -> Any:
    """Register a function of a `Top` under its own name.

    It returns one value a user, NaN where there is none, or one number if `whole_run`.
    """
    if function is None:
        return lambda function: metric(function, **traits)
    name = function.__name__
    if name in METRICS and METRICS[name].function.__module__.startswith("recgate."):
        raise ConfigError(f"{name} is a built-in metric. Give your function another name.")
    METRICS[name] = Metric(name, function, **traits)
    return function


@dataclass(frozen=True)
class Measure:
    """A metric at a cut-off k, on the full ranking or among sampled negatives."""

    metric: Metric
    k: int
    sampled: bool = False

    @classmethod
    def parse(cls, text: str | Callable[[Top], Any], folder: Path | None = None) -> Self:
        """Without `@k`, k is 10. A `module:function` is looked for in `folder` first."""
        if callable(text):
            return cls(_own(text), 10)
        name, at, k = str(text).replace(" ", "").partition("@")
        if at and not (re.fullmatch(r"[0-9]{1,9}", k) and 1 <= int(k) <= MAX_K):
            raise ConfigError(f"In {text!r}, k must be a whole number from 1 to {MAX_K:,}, as in ndcg@10.")
        if ":" in name:
            return cls(_own(load_object(name, folder or Path.cwd())), int(k or 10))
        name = name if name in METRICS else name.lower().replace("isation", "ization")
        base = name if name in METRICS else name.removeprefix("sampled_")
        if base not in METRICS:
            raise ConfigError(f"Unknown metric {text!r}. {suggest(base, METRICS)}")
        return cls(METRICS[base], int(k or 10), base != name)

    @property
    def name(self) -> str:
        at = "" if self.metric.needs == "ratings" else f"@{self.k}"
        return f"{'sampled_' * self.sampled}{self.metric.name}{at}"

    @property
    def direction(self) -> int:
        return 1 if self.metric.higher_is_better else -1

    def among_negatives(self) -> Self:
        return replace(self, sampled=True)


def _own(function: Callable[[Top], Any]) -> Metric:
    known = METRICS.get(function.__name__)
    if not known or known.function is not function:
        metric(function)
    return METRICS[function.__name__]
