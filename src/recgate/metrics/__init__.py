"""Metrics: plain functions of a `Top`. Importing a module here registers its metrics."""

from importlib import import_module
from pkgutil import iter_modules

from recgate.metrics.registry import Measure, metric
from recgate.metrics.top import Context, Top, Truth

__all__ = ["Context", "Measure", "Top", "Truth", "metric"]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
