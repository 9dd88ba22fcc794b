"""The nightly evaluation and promotion gate for recommender systems."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recgate.classifier import top_k_accuracy as top_k_accuracy
    from recgate.errors import RecgateError as RecgateError
    from recgate.metrics import metric as metric
    from recgate.models.conformance import check_model as check_model
    from recgate.project import run as run
    from recgate.ranking import top_k as top_k
    from recgate.scoring import compare as compare
    from recgate.scoring import evaluate as evaluate

__version__ = "0.2.0"

# The frameworks read these on import, so they are set before anything can import one.
os.environ.update(
    DO_NOT_TRACK="1",
    GX_ANALYTICS_ENABLED="false",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    MLFLOW_SKIP_PIP_REQUIREMENTS_CHECK="true",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
)

# Imported on first use: `recgate --help` loads nothing heavy, and `evaluate` no framework.
_HOMES = {
    "RecgateError": "errors",
    "check_model": "models.conformance",
    "compare": "scoring",
    "evaluate": "scoring",
    "metric": "metrics",
    "run": "project",
    "top_k": "ranking",
    "top_k_accuracy": "classifier",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'recgate' has no attribute {name!r}")
    return getattr(import_module(f"recgate.{_HOMES[name]}"), name)
