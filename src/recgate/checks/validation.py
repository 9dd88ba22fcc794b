"""Great Expectations suites that judge a one-row profile, which DuckDB computes far faster than GX could."""

import gc
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import scipy

from recgate.checks.findings import Finding
from recgate.config.checks import Check, Checks, expectations


def judge(
    suite: str,
    profile: Mapping[str, object],
    parameters: Mapping[str, float] = {},
    examples: Callable[[str], Sequence[str]] | None = None,
    checks: Checks | None = None,
) -> list[Finding]:
    """One finding for each expectation of `expectations/<suite>.json`, in order. A None value fails.

    `examples` is asked about each failed check, by name. `checks` changes limits and severities, and adds
    those of the user's own checks that the profile has a value for, under `own_column(name)`.
    """
    checks = checks or {}
    values = {name: math.nan if value is None else value for name, value in profile.items()}
    own = [_own(name, c, values[own_column(name)]) for name, c in checks.items() if own_column(name) in values]
    rules = [_adjusted(rule, checks.get(rule["meta"]["check"])) for rule in expectations(suite) + own]
    results = _validate(suite, rules, values, parameters)
    findings = []
    for rule in rules:
        name = rule["meta"]["check"]
        passed, limits = results[name].success, results[name].expectation_config.kwargs
        words = {**values, **parameters, **limits, "observed": values[limits["column"]]}
        message = (rule["description"] if passed else rule["meta"]["problem"]).format_map(words)
        shown = tuple(examples(name)) if examples and not passed else ()
        findings.append(Finding(name, rule["severity"], bool(passed), message, shown))
    return findings


def own_column(name: str) -> str:
    return f"own {name}"


@cache
def great_expectations() -> ModuleType:
    """The library, imported on first use. Call this early to load it while something else is awaited."""
    # The import makes a million objects that last, and a third of its time goes on the collector's visits.
    collecting = gc.isenabled()
    gc.disable()
    # It wants scipy.stats, a quarter of its import, only for expectations about distributions.
    deferred = ModuleType("scipy.stats")
    deferred.__getattr__ = lambda name: getattr(import_module("scipy.stats"), name)  # type: ignore[method-assign]
    vars(scipy).setdefault("stats", deferred)
    try:
        import great_expectations

        gc.freeze()
        return great_expectations
    finally:
        if vars(scipy)["stats"] is deferred:
            del scipy.stats
        if collecting:
            gc.enable()


def _validate(
    suite: str, rules: list[dict[str, Any]], values: Mapping[str, object], parameters: Mapping[str, float]
) -> dict[str, Any]:
    gx = great_expectations()
    import pandas as pd

    types = gx.data_context.types.base
    settings = types.DataContextConfig(
        store_backend_defaults=types.InMemoryStoreBackendDefaults(),
        analytics_enabled=False,
        progress_bars=types.ProgressBarsConfig(globally=False),
    )
    # Made directly, since get_context would look for a GX project or a cloud account of the user's.
    context = gx.data_context.EphemeralDataContext(settings)
    gx.data_context.data_context.context_factory.project_manager.set_project(context)
    row = {rule["kwargs"]["column"]: values[rule["kwargs"]["column"]] for rule in rules}
    batch = context.data_sources.pandas_default.read_dataframe(pd.DataFrame([row], dtype=float))
    found = batch.validate(gx.ExpectationSuite(suite, rules), expectation_parameters=dict(parameters))
    for result in found.results:
        if "observed_value" not in result.result:  # GX reports its own faults as failed expectations
            raise RuntimeError(f"Great Expectations could not judge {suite}: {result.exception_info}")
    return {result.expectation_config.meta["check"]: result for result in found.results}


def _adjusted(rule: dict[str, Any], check: Check | None) -> dict[str, Any]:
    if check is None:
        return rule
    limits = {f"{side}_value": limit for side, limit in check.model_dump(include={"min", "max"}).items()}
    kwargs = rule["kwargs"] | {key: limit for key, limit in limits.items() if limit is not None}
    return rule | {"kwargs": kwargs, "severity": check.severity or rule["severity"]}


def _own(name: str, check: Check, observed: Any) -> dict[str, Any]:
    if check.rows:
        limit = 100 * (check.max or 0)
        text = f"{check.rows} is not true of {100 * observed:.3g}% of the rows; the limit is {limit:g}%."
    else:
        sides = {"at least": check.min, "at most": check.max}
        limits = " and ".join(f"{side} {limit:,.10g}" for side, limit in sides.items() if limit is not None)
        text = f"{check.aggregate} is {observed:,.10g}; expected {limits}."
    text = text.replace("{", "{{").replace("}", "}}")
    return {
        "type": "expect_column_max_to_be_between",
        "kwargs": {"column": own_column(name)} | ({"max_value": 0} if check.rows else {}),
        "severity": "critical",
        "description": text,
        "meta": {"check": name, "problem": f"{text} Correct the log, or change checks in the config."},
    }
