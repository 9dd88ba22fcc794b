"""How a function becomes a Prefect task here."""

import ctypes
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

import pyarrow as pa
from prefect import task
from prefect.cache_policies import NO_CACHE

from recgate.errors import ServiceError
from recgate.output.terminal import progress
from recgate.tracking.store import answering

P = ParamSpec("P")
R = TypeVar("R")
RETRY_DELAYS = [2.0, 5.0, 15.0]
_call: ContextVar[Callable[[], None]] = ContextVar("call")


def step(label: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Run as a task named `label`, formatted with the arguments; show progress; retry a `ServiceError`.

    Arguments and results bypass Prefect, which would walk them and hold every split until the flow ends.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> R:
            name, results = label.format_map(signature(function).bind(*args, **kwargs).arguments), []
            token = _call.set(lambda: results.append(function(*args, **kwargs)))
            try:
                with progress(name):
                    task(
                        name=function.__name__,
                        task_run_name="{name}",
                        cache_policy=NO_CACHE,
                        persist_result=False,
                        retries=len(RETRY_DELAYS),
                        retry_delay_seconds=RETRY_DELAYS,
                        retry_condition_fn=_transient,
                    )(_work)(name)
            finally:
                _call.reset(token)
            _give_memory_back()
            return results.pop()

        return run

    return decorate


def _work(name: str) -> None:
    with answering():
        _call.get()()


def _give_memory_back() -> None:
    """Arrow, NumPy and DuckDB each have an allocator that keeps what it frees, out of the others' reach."""
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc's alone
        trim(0)


def _transient(_task: Any, _run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), ServiceError)
