import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("RECGATE_PUBLIC_DATA")
    if not folder:
        pytest.skip("set RECGATE_PUBLIC_DATA to the folder of public data sets (see CONTRIBUTING.md)")
    return Path(folder)


@pytest.fixture(autouse=True, scope="session")
def _no_team_servers():
    """Tests never write to the MLflow or Prefect server that a developer's shell points at."""
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "PREFECT_API_URL", "PREFECT_PROFILE"):
        os.environ.pop(name, None)
    os.environ["PREFECT_PROFILES_PATH"] = os.devnull
