import numpy as np
import pandas as pd
import pytest

from citydesk.data.synthetic import newspaper
from citydesk.data.synthetic.settings import SyntheticSettings
from citydesk.data.synthetic.words import HOME
from citydesk.errors import CitydeskError
from citydesk.labels.chain import label_articles
from citydesk.labels.files import LabelFiles
from citydesk.labels.gazetteer import place_terms
from citydesk.labels.quality import Agreement
from citydesk.labels.settings import LabelSettings
from citydesk.labels.terms import Term, TermMatcher


def labels(names, home, scope="region", texts=()):
    terms = TermMatcher(place_terms(home, scope, None, texts))
    return [terms.label([name]) for name in names]


def test_what_local_means():
    names = ["Aarhus", "Randers", "København", "Sverige", "Danmark"]
    assert labels(names, "Aarhus, Denmark", "town", names) == ["local", *["nonlocal"] * 3, ""]
    assert labels(names, "Denmark", "country", names) == ["local"] * 3 + ["nonlocal", "local"]


def test_everyday_words_and_names_both_near_and_far_are_left_out():
    texts = ["Children love reading", "Reading helps"]
    assert labels(["Reading", "Banbury"], "Oxford, UK", texts=texts) == ["", "local"]
    assert labels(["Rome", "Ohio"], "Syracuse, New York, USA") == ["", "nonlocal"]


def test_names_come_in_the_papers_script():
    found = labels(["Львів", "Польща"], "Lviv, Ukraine", texts=["Новини міста"])
    assert found == ["local", "nonlocal"]


def test_an_unknown_home_is_refused_with_a_hint():
    with pytest.raises(CitydeskError, match=r"Trondhiem.*it knows Trondheim"):
        place_terms("Trondhiem, Norway", "region", None, [])


def test_keywords_recover_the_synthetic_labels_and_an_editor_overrides_a_place():
    articles = newspaper(SyntheticSettings(scale=0.1))[1]
    files = LabelFiles(terms=[Term("Binghamton", "")])
    result = label_articles(articles, LabelSettings(home=HOME, steps=["keywords"]), files)
    quality = result.summary()["quality"]["keywords"]
    assert quality["coverage"] > 0.75
    assert quality["accuracy_when_answered"] > 0.99
    assert {"Ithaca", "Binghamton"} & set(result.places()["term"]) == {"Ithaca"}


def test_adressa_headlines(real_data):
    table = pd.read_csv(real_data / "adressa-headlines" / "headlines.csv")
    hidden = np.random.default_rng(0).permutation(len(table)) >= 800
    shown = table[["article_id", "title"]].assign(locality=table["locality"].mask(hidden, ""))
    found = label_articles(shown, LabelSettings(home="Trondheim, Norway")).articles
    truth, answers = (t["locality"].to_numpy(object)[hidden] for t in (table, found))
    assert Agreement.between(truth, answers).balanced_accuracy >= 0.66


def test_headlines_that_were_taken_from_urls_are_labelled_and_hide_no_place():
    titles = ["chicago wins again", "auburn opens a school", "Chicago loses", "3 oswego foxes"]
    articles = pd.DataFrame({"article_id": range(4), "title": titles})
    found = label_articles(articles, LabelSettings(home=HOME, steps=["keywords"])).articles
    assert found["locality"].tolist() == ["nonlocal", "local", "nonlocal", ""]
