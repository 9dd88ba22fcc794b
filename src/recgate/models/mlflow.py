from typing import Any, Literal

from recgate.errors import ModelError
from recgate.models.external import External, numbering
from recgate.ranking.forms import Recommender
from recgate.reading.lists import number_lists, read_lists
from recgate.values.arrays import Ints
from recgate.values.history import History
from recgate.values.rows import Rows


class Logged(External):
    """An MLflow pyfunc that turns a user_id column into lists: user_id, item_id, and rank or score."""

    kind: Literal["mlflow"] = "mlflow"
    uri: str
    """Such as models:/name/3, runs:/id/model, or a folder."""

    def fit(self, history: History) -> Recommender:
        import pandas as pd

        from recgate.tracking.served import load

        predict = load(self.uri, self.folder)

        def recommend(users: Ints, k: int) -> Rows:
            ids = history.users.text[users]
            answer = predict(ids, k)
            if not isinstance(answer, pd.DataFrame) or "item_id" not in answer:
                answer = _long(answer, ids)
            with numbering(history) as con:
                return number_lists(con, "answer", read_lists(con, "answer", answer), len(history.items)).rows

        return Recommender(recommend, made_at=self.made_at(history))


def _long(answer: Any, ids: Any) -> Any:
    """From one list of item ids a user: as the rows of an array, as lists, or as a frame's column of lists."""
    import pandas as pd

    if isinstance(answer, pd.DataFrame):
        answer = answer.drop(columns="user_id", errors="ignore")
        answer = answer.iloc[:, 0] if answer.shape[1] == 1 else answer.to_numpy()
    if len(answer) != len(ids):
        raise ModelError(f"The model gave {len(answer)} rows for {len(ids)} users, and no item_id column.")
    table = pd.DataFrame({"user_id": ids, "item_id": list(answer)}).explode("item_id").dropna()
    return table.assign(rank=table.groupby(level=0).cumcount() + 1).infer_objects()
