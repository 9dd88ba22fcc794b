"""The registered model. MLflow stores this file with it, so serving needs neither recgate nor a pickle."""

from typing import Any

import numpy as np
import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext


class Lists(PythonModel):
    """user_id in; user_id, item_id and rank out. An unknown user gets the most popular items."""

    def load_context(self, context: PythonModelContext) -> None:
        self.users = pd.Index(pd.read_parquet(context.artifacts["users"])["id"])
        self.items = pd.read_parquet(context.artifacts["items"])["id"].to_numpy()
        self.lists = pd.read_parquet(context.artifacts["lists"]).to_numpy()

    def predict(
        self, context: PythonModelContext, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        ids = model_input["user_id"].to_numpy()
        lists = self.lists[self.users.get_indexer(ids), : max(0, (params or {}).get("k", self.lists.shape[1]))]
        rows, places = np.nonzero(lists >= 0)
        return pd.DataFrame({"user_id": ids[rows], "item_id": self.items[lists[rows, places]], "rank": places + 1})


set_model(Lists())
