"""A project's MLflow experiment: embedded in SQLite, or the server that MLFLOW_TRACKING_URI names."""

import logging
import math
import os
import re
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, ViewType
from mlflow.exceptions import MlflowException
from requests import RequestException

from recgate.embedded.migrations import ensure_current
from recgate.errors import ConfigError, ServiceError

if TYPE_CHECKING:
    from recgate.config import Config

logging.getLogger("mlflow").setLevel(logging.ERROR)
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")  # a failed step is retried as a whole
_OPENS_ON_RUNS = {"mlflow.experimentKind": "custom_model_development"}  # and not on the UI's pages for chatbots


def key(name: str) -> str:
    """A name that MLflow accepts for a metric or parameter: `ndcg@5` is `ndcg_at_5`."""
    return re.sub(r"[^\w .-]", "_", name.replace("@", "_at_"))


def tracking_uri(state: Path) -> str:
    """The team's server, or else the project's own database, made ready for use."""
    if team := os.environ.get("MLFLOW_TRACKING_URI"):
        return team
    database = state / "mlflow.db"
    uri = f"sqlite:///{quote(str(database))}"

    def migrate() -> None:
        from mlflow.store.db import utils

        schema: Any = utils
        engine = schema.create_sqlalchemy_engine(uri)
        (schema._upgrade_db if database.exists() else schema._initialize_tables)(engine)
        engine.dispose()

    ensure_current(database, "mlflow", migrate)
    _follow_move(database, (state / "artifacts").as_uri())
    return uri


def _follow_move(database: Path, artifacts: str) -> None:
    """MLflow stores absolute paths, so a copied project would go on using the original's files."""
    columns = [("runs", "artifact_uri"), ("model_versions", "source"), ("model_versions", "storage_location")]
    with closing(sqlite3.connect(database, timeout=30)) as con, con:
        stale = "select distinct artifact_location as place from experiments where place like ? and place != ?"
        for (old,) in con.execute(stale, ["file:%/.recgate/artifacts", artifacts]).fetchall():
            for table, column in (("experiments", "artifact_location"), *columns):
                con.execute(f"update {table} set {column} = replace({column}, ?, ?)", [old, artifacts])


@contextmanager
def answering() -> Iterator[None]:
    """Turn MLflow's failures into a `ServiceError`, without the credentials that a URL may hold."""
    try:
        yield
    except (MlflowException, RequestException) as error:
        raise ServiceError(f"MLflow failed: {without_credentials(str(error))} Run again once it answers.") from None


def without_credentials(text: str) -> str:
    return re.sub(r"://[^/\s]+@", "://", text)


class Store:
    """The experiment `name`. Every run carries a `kind` tag: night, candidate, analysis, ..."""

    def __init__(self, name: str, state: Path) -> None:
        state.mkdir(parents=True, exist_ok=True)
        self.name, self.state, self.uri = name, state, tracking_uri(state)
        self.embedded = not os.environ.get("MLFLOW_TRACKING_URI")
        self.client = MlflowClient(self.uri, os.environ.get("MLFLOW_REGISTRY_URI") or self.uri)
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            served = not self.uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))
            location = None if served else (state / "artifacts").as_uri()
            self.experiment: str = self.client.create_experiment(name, location, _OPENS_ON_RUNS)
        elif experiment.lifecycle_stage == "deleted":
            raise ConfigError(f"The MLflow experiment {name!r} is deleted. Restore it, or change name.")
        else:
            self.experiment = experiment.experiment_id

    @contextmanager
    def run(
        self, kind: str, name: str, tags: Mapping[str, str], parent: str | None = None, ends: str = "FINISHED"
    ) -> Iterator[str]:
        """A new run's id. The run ends with the block, as failed if that raises."""
        every_tag = {"kind": kind, **tags} | ({"mlflow.parentRunId": parent} if parent else {})
        run_id = self.client.create_run(self.experiment, run_name=name, tags=every_tag).info.run_id
        try:
            yield run_id
        except BaseException:
            with suppress(MlflowException):
                self.client.set_terminated(run_id, "FAILED")
            raise
        self.client.set_terminated(run_id, ends)

    def log(self, run_id: str, metrics: Mapping[str, float], parameters: Mapping[str, object]) -> None:
        """Log in one batch. A metric that is not a finite number is left out."""
        now = int(time.time() * 1000)
        self.client.log_batch(
            run_id,
            [Metric(key(name), value, now, 0) for name, value in metrics.items() if math.isfinite(value)],
            [Param(key(name), str(value)) for name, value in parameters.items()],
        )

    def children(self, run_id: str) -> list[Run]:
        return self.client.search_runs([self.experiment], f"tags.`mlflow.parentRunId` = '{run_id}'", ViewType.ALL)

    def text(self, run_id: str, artifact: str) -> str:
        with TemporaryDirectory() as folder:
            return Path(self.client.download_artifacts(run_id, artifact, folder)).read_text(encoding="utf-8")

    def search(
        self, kind: str, limit: int | None = None, since: int = 0, /, *, deleted: bool = False, **tags: Any
    ) -> list[Run]:
        """Runs of a kind with these tags, newest first. Tag values are names and hashes, never free text."""
        where = " and ".join(f'tags.`{tag}` = "{value}"' for tag, value in {"kind": kind, **tags}.items())
        where += f" and attributes.start_time >= {since}"
        view = ViewType.ALL if deleted else ViewType.ACTIVE_ONLY
        runs: list[Run] = []
        token = None
        while True:
            page = self.client.search_runs([self.experiment], where, view, limit or 1000, page_token=token)
            runs += page
            if limit or not (token := page.token):
                return runs


@contextmanager
def opened(config: "Config") -> Iterator[Store]:
    """A project's experiment, with MLflow's failures in the block put in plain words."""
    with answering():
        yield Store(config.name, config.state)
