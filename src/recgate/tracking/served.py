"""MLflow pyfunc models: the ones that recgate registers, and the ones that users bring."""

import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import mlflow
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema

from recgate.tracking.store import Store, tracking_uri

if TYPE_CHECKING:
    from recgate.night.serving import Serving


def save(store: Store, run_id: str, serving: "Serving") -> str:
    """Log the lists as a pyfunc model of this run, and return its location."""
    tables = {
        "users": pa.table({"id": serving.users.arrow}),
        "items": pa.table({"id": serving.items.arrow}),
        "lists": pa.table({str(rank): items for rank, items in enumerate(serving.lists.T, 1)}),
    }
    ids: list[Any] = [ColSpec("string", "user_id")]
    signature = ModelSignature(
        Schema(ids),
        Schema([*ids, ColSpec("string", "item_id"), ColSpec("long", "rank")]),
        ParamSchema([ParamSpec("k", "long", serving.lists.shape[1])]),
    )
    # MLflow asks for an input example, which would put a real user's id into the model's description.
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=UserWarning):
        for name, table in tables.items():
            pq.write_table(table, f"{folder}/{name}.parquet", compression="zstd")
        mlflow.pyfunc.save_model(
            f"{folder}/model",
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={name: f"{folder}/{name}.parquet" for name in tables},
            signature=signature,
            pip_requirements=[f"{name}>={version(name).partition('.')[0]}" for name in ("mlflow", "pandas", "pyarrow")],
        )
        store.client.log_artifacts(run_id, f"{folder}/model", "model")
    return f"{store.client.get_run(run_id).info.artifact_uri}/model"


def load(uri: str, project: Path) -> Callable[[Any, int], Any]:
    """A function from user ids and k to the model's answer. A URI means the project's MLflow; a path, its folder."""
    before = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None  # type: ignore[no-untyped-call]
    mlflow.set_tracking_uri(tracking_uri(project / ".recgate"))
    try:
        model = mlflow.pyfunc.load_model(uri if ":/" in uri else str(project / uri))
    finally:
        mlflow.set_tracking_uri(before)  # type: ignore[arg-type]
    inputs, params = model.metadata.get_input_schema(), model.metadata.get_params_schema()
    column: Any = inputs.inputs[0] if inputs and not inputs.is_tensor_spec() else ColSpec("string")
    kind = column.type.to_numpy() if column.type in (DataType.long, DataType.integer) else object
    takes_k = params and any(param.name == "k" for param in params.params)

    def predict(ids: Any, k: int) -> Any:
        users = pd.DataFrame({column.name or "user_id": ids.astype(kind)})
        return model.predict(users, {"k": k} if takes_k else None)

    return predict
