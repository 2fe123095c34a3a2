"""A bundle as an MLflow model. Registered versions import this class, so it keeps its name."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.pyfunc import PythonModel


class Recommendations(PythonModel):
    """Takes rows of `history`, `k` and context columns, all optional. Gives a row for each, with
    the lists `article_id` and `score`, best first.
    """

    def load_context(self, context: Any) -> None:
        from citydesk.tracking.loading import open_bundle

        self.model = open_bundle(Path(context.artifacts["bundle"]))
        self.turn = threading.Lock()  # MLflow's server answers from several threads

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        if isinstance(model_input, Mapping) and not _is_columns(model_input):
            model_input = [model_input]
        rows = pd.DataFrame(model_input)
        with self.turn:
            answers = [self._answer(row) for row in rows.to_dict("records")]
        return pd.DataFrame(answers, columns=["article_id", "score"])

    def _answer(self, row: dict[str, Any]) -> tuple[list[str], list[float]]:
        given = {name: value for name, value in row.items() if pd.isna(value) is not True}
        history = given.get("history", [])
        known = {name: given[name] for name in self.model.context if name in given}
        answer = self.model.recommend(
            k=int(given.get("k", 10)),
            history=list(history) if pd.api.types.is_list_like(history) else [history],
            context=known | dict(given.get("context", {})),
        )
        return answer["article_id"].tolist(), answer["score"].tolist()


def _is_columns(table: Mapping[str, Any]) -> bool:
    """{"history": [["a1"], ["a2"]]} is two rows, and {"history": ["a1", "a2"]} is one."""
    is_list = pd.api.types.is_list_like
    return all(map(is_list, table.values())) and all(map(is_list, table.get("history", [])))
