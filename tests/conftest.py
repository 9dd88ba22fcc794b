import gc
import os
from importlib import import_module
from pathlib import Path

import pytest

# Test processes share the cores, so idle threads must not spin; and the frameworks make collections slow.
os.environ.update(OMP_WAIT_POLICY="passive", OPENBLAS_THREAD_TIMEOUT="4")
gc.set_threshold(200_000)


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


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """One real Prefect server for every flow that a test runs in this process."""
    from recgate.embedded.server import prefect_api

    with prefect_api(tmp_path_factory.mktemp("prefect")) as ready:
        # Prefect sets logging up on this import. Under capsys, a handler of JAX's would then close pytest's stream.
        import_module("prefect.main")
        yield f"{ready()}/api"


@pytest.fixture
def project(tmp_path, prefect_server, monkeypatch):
    """An empty project folder whose flows use the shared server."""
    from projects import Project

    monkeypatch.setenv("PREFECT_API_URL", prefect_server)
    return Project(tmp_path)
