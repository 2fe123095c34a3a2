"""The classifier with sentence embeddings. It needs the `sentences` extra and a small model."""

import pandas as pd
import pytest

from citydesk.labels.chain import label_articles
from citydesk.labels.settings import LabelSettings

NEAR = "playground crosswalk pothole kindergarten mayor neighbourhood"
FAR = "diplomat ambassador ceasefire president nato geopolitics"


@pytest.mark.slow
def test_it_labels_headlines_with_no_known_word(paper):
    pytest.importorskip("sentence_transformers")
    titles = [*NEAR.split(), *FAR.split()]
    unseen = pd.DataFrame({"article_id": range(600, 612), "title": titles, "locality": ""})
    articles = pd.concat([paper, unseen], ignore_index=True)

    def right(model):
        settings = LabelSettings(
            steps=["editors", "classifier"], classifier={"sentence_model": model}
        )
        labels = label_articles(articles, settings).articles["locality"].tail(12)
        return sum(labels == ["local"] * 6 + ["nonlocal"] * 6)

    assert right("sentence-transformers/all-MiniLM-L6-v2") > right(None)
