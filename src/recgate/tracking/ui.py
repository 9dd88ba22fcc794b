"""MLflow's UI on a project's own database."""

import os
import socket
import threading
import warnings
from collections.abc import Callable

from recgate.tracking.store import Store, without_credentials


def mlflow_ui(store: Store, listener: socket.socket) -> tuple[str, Callable[[], object]]:
    """The experiment's address, and a function that serves it until interrupted.

    It runs in this process: `mlflow server` takes several more, which a kill would leave behind.
    """
    page = f"/#/experiments/{store.experiment}/runs"
    if store.uri.startswith("http"):
        return without_credentials(store.uri).rstrip("/") + page, threading.Event().wait
    import uvicorn
    from mlflow.server import constants

    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = store.uri
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = (store.state / "artifacts").as_uri()
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    with warnings.catch_warnings(action="ignore"):  # of deprecations within MLflow
        from mlflow.server.fastapi_app import app

    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=2))
    return f"http://127.0.0.1:{listener.getsockname()[1]}{page}", lambda: server.run([listener])
