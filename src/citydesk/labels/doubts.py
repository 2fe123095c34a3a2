"""Which labels an editor should check."""

import numpy as np
import pandas as pd

CONFIDENT = 0.75
NO_LABEL, UNSURE, DISPUTED = "no label", "the classifier is unsure", "the classifier disagrees"


def support(labelled: pd.DataFrame, probabilities: np.ndarray) -> np.ndarray:
    """The classifier's probability of each article's label, from that of local. Or NaN."""
    return np.where(labelled["locality"] == "local", probabilities, 1 - probabilities)


def reasons(labelled: pd.DataFrame, probabilities: np.ndarray) -> pd.DataFrame:
    """Each article's label, the step that gave it, and the doubt about it, if any."""
    source, supported = labelled["locality_source"], support(labelled, probabilities)
    doubts = {
        NO_LABEL: source == "",
        UNSURE: (source == "classifier") & (supported < CONFIDENT),
        DISPUTED: source.isin(["keywords", "llm"]) & (supported < 1 - CONFIDENT),
    }
    doubt = pd.array(np.select(list(doubts.values()), list(doubts), ""), dtype="str")
    return labelled[["article_id", "locality", "locality_source"]].assign(doubt=doubt)
