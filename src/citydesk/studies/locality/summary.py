"""The study as a page, with the paper's figures beside ours."""

from collections.abc import Iterator

import pandas as pd

from citydesk.studies.markdown import ABSENT, figures, intervals, page, table
from citydesk.studies.study import StudyResults

# HR, MRR and the paper's NDCG at 20 in "Using user's local context to support local news" (2022),
# tables 3 and 4, by model, training set and testing set. Its sequential rules name both decays.
PAPER = {
    ("sknn", "all", "all"): (0.5460, 0.1366, 0.2852),
    ("sknn", "local", "local"): (0.5938, 0.1514, 0.3183),
    ("sknn", "all", "local"): (0.5653, 0.1452, 0.3008),
    ("markov", "all", "all"): (0.3918, 0.1655, 0.2463),
    ("markov", "local", "local"): (0.4441, 0.1904, 0.2764),
    ("markov", "all", "local"): (0.4109, 0.175, 0.25796),
    ("ar", "all", "all"): (0.5117, 0.2128, 0.3213),
    ("ar", "local", "local"): (0.5486, 0.2266, 0.3437),
    ("ar", "all", "local"): (0.5391, 0.22, 0.3382),
    ("sr", "all", "all"): (0.471, 0.17892, 0.2798),
    ("sr", "local", "local"): (0.5011, 0.2151, 0.3193),
    ("sr", "all", "local"): (0.4916, 0.1929, 0.2972),
    ("sknn", "all", "Sports/all"): (0.5410, 0.1334, 0.2862),
    ("sknn", "local", "Sports/local"): (0.5583, 0.1397, 0.2930),
    ("sknn", "all", "Sports/local"): (0.5329, 0.1327, 0.2839),
    ("sknn", "all", "Life & Culture/all"): (0.5797, 0.1906, 0.3478),
    ("sknn", "local", "Life & Culture/local"): (0.6557, 0.1885, 0.3919),
    ("sknn", "all", "Life & Culture/local"): (0.6393, 0.2125, 0.3865),
    ("sknn", "all", "News/all"): (0.6460, 0.1729, 0.3553),
    ("sknn", "local", "News/local"): (0.75, 0.2015, 0.4240),
    ("sknn", "all", "News/local"): (0.6979, 0.1912, 0.3909),
}
AS_IN_THE_PAPER = ["hr_at_20", "mrr_at_20", "paper_ndcg_at_20"]


def summary(study: StudyResults) -> str:
    parts = [*_paper_tables(study.results), *_verdicts(study.comparisons)]
    return page("The locality study (2022 paper)", study.notes, parts)


def _paper_tables(results: pd.DataFrame) -> Iterator[str]:
    if results.empty:
        return
    yield "## Protocol: frozen_sessions"
    yield (
        "One-day sessions and frozen models, as in the paper, whose figures were measured on other "
        "data. `all_filtered` is the global model with only local articles on its list: the fair "
        "baseline of a local model. The CSV file has every model for every table."
    )
    sknn = results[results["model"] == "sknn"]
    yield "### Table 3: local and global models"
    yield _scenarios(results[results["table"] == 3].sort_values("model", kind="stable"))
    if (sknn["table"] == 4).any():
        yield "### Table 4: SKNN by category"
        yield _scenarios(sknn[sknn["table"] == 4])
    if (sknn["table"] == 5).any():
        yield "### Table 5: SKNN's HR@20 by subcategory"
        yield _subcategories(sknn[sknn["table"] == 5])


def _scenarios(rows: pd.DataFrame) -> str:
    gains = pd.Series(intervals(rows, "hr_at_20_difference"), rows.index)
    keys = zip(rows["model"].str.split("_").str[0], rows["train"], rows["test"], strict=True)
    columns = {
        **rows[["model", "train", "test", "questions"]],
        "HR@10": rows["hr_at_10"],
        "HR / MRR / paper's NDCG @20": figures(rows[AS_IN_THE_PAPER].to_numpy()),
        "NDCG@20": rows["ndcg_at_20"],
        "HR@20 over the fair baseline": gains.where(rows["hr_at_20_difference"] != 0, "0"),
        "paper: Syracuse": figures(map(PAPER.get, keys)),
    }
    return table(columns)


def _subcategories(results: pd.DataFrame) -> str:
    """A column for each training and testing set. Only the subcategory's targets count."""
    test = results["test"].replace(r"(?s)^.*/", "category/", regex=True)
    cells = results.assign(scenario=results["train"] + " on " + test).pivot_table(
        "hr_at_20", ["category", "subcategory"], "scenario", sort=False
    )
    return table(cells.astype(object).fillna(ABSENT).reset_index())


def _verdicts(verdicts: pd.DataFrame) -> Iterator[str]:
    yield "## Verdicts. Protocol: live_peers"
    yield (
        "Does a category's own model help? Both models let like-minded readers vote among the "
        "segment's latest clicks. One measures likeness by that segment, the other by more. A "
        "category's verdict is the one against `global`. Intervals are 95%, over readers; p is "
        f"corrected for {len(verdicts)} tests."
    )
    yield table(
        dict(verdicts[["model", "subcategory", "kind", "against", "questions"]])
        | {"NDCG@20": verdicts["ndcg_at_20"], "difference": intervals(verdicts)}
        | {"corrected p": verdicts["p_corrected"], "verdict": verdicts["verdict"]}
    )
