"""The study's two tables: every model's figures, and the comparisons that it set out to make."""

import numpy as np
import pandas as pd

from citydesk.evaluation.metrics import accuracy
from citydesk.studies.fusion.experts import BASELINE
from citydesk.studies.fusion.variants import CONTRASTS
from citydesk.studies.questions import Questions
from citydesk.studies.study import comparison_table, gain_columns, paired_test
from citydesk.studies.top_k import TopK

METRIC = "hr_at_10"


def tables(
    protocol: str, models: list[tuple[str, str, TopK]], test: Questions, articles: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From each model's name, kind and lists. Coverage is of `articles`, in someone's first ten."""
    ranks = {model: top.ranks(test.target) for model, _, top in models}
    results = pd.DataFrame(
        {"model": model, "protocol": protocol, "kind": kind, "questions": len(test)}
        | accuracy(ranks[model])
        | {"coverage": len(np.setdiff1d(top.articles[:, :10], -1)) / articles}
        | gain_columns(ranks[model], ranks[str(BASELINE)], test.reader, METRIC)
        for model, kind, top in models
    )
    tests = [
        (question, a, b, protocol, *paired_test(ranks[a], ranks[b], test.reader, METRIC))
        for question, a, b in CONTRASTS
        if a in ranks and b in ranks
    ]
    return results, comparison_table(tests, ("question", "model", "against", "protocol"))
