"""The page as read by someone with no technical background."""

import itertools
import re
from dataclasses import replace
from datetime import UTC, datetime

import pandas as pd
import pytest
from report.reading import bare, text_of, with_champion, with_labels

from citydesk.evaluation.promotion import Comparison, decide
from citydesk.evaluation.significance import Interval
from citydesk.labels.chain import label_articles
from citydesk.labels.files import LabelFiles
from citydesk.project.folder import Project
from citydesk.report import background, words
from citydesk.report.page import render
from citydesk.tracking.registry import HOLD_NOTE, Reason

JARGON = re.compile(
    r"(?i)MRR|NDCG|@\d|held.out|balanced accuracy|champion|challenger|fusion|validation|window|"
    r"expert|segment|protocol|sasrec|sknn|gated|MLflow|significant|diverge|replay|baseline|"
    r"nonlocal|\w_\w|\b[a-z]+\.[a-z]+\b|--\w|`|\b(?-i:a) (?!one|use)[aeiou]"
)
DEFINED = ("Most read today", "Trending now", "The model in use", "Score", "95% interval")
STUDIED = {"protocol": "last_click", "difference": 0.02, "low": 0.01, "high": 0.03}


def every_decision():
    scores = [(0.319, 0.219), (0.219, 0.319), (0.219, 0.22)]
    compared = [
        Comparison(a, b, Interval(a - b, a - b - 0.01, a - b + 0.01, 1), 900) for a, b in scores
    ]
    compared.append(compared[0]._replace(questions=20))
    outcomes = itertools.product([*compared, None], (True, False))
    champions = [None, *((lambda outcome=outcome: outcome) for outcome in outcomes)]
    return {decide(*case).reason for case in itertools.product(compared, compared, champions)}


def eventful(data):
    reasons = [Reason(datetime.now(UTC), text) for text in (*every_decision(), HOLD_NOTE)]
    drift = (
        "In the test window the locality 'nonlocal' has 9.0% of the clicks, against 30.0% in the "
        "train window. The whole locality mix diverges by 0.31."
    )
    team = STUDIED | {"model": "sasrec_mlp", "against": "sasrec_global", "p_corrected": 0.01}
    own = STUDIED | {"category": "News", "subcategory": "all", "model": "News/local"}
    return replace(
        with_champion(data, False, reasons=reasons),
        validation=data.validation | {"checks": [{"problems": [drift]}]},
        fusion_study=[team],
        locality_study=[own | {"against": "global", "p_corrected": 0.2}],
    )


@pytest.mark.parametrize("state", [replace, bare, eventful])
def test_there_is_no_jargon_but_what_the_page_defines(data, state):
    page = render(state(data))
    assert JARGON.findall(text_of(page)) == []
    terms = " ".join(re.findall("<dt>(.*?)</dt>", page))
    assert [term for term in DEFINED if term not in terms] == []
    assert "…" not in text_of(page)


def test_a_reason_keeps_its_sense_and_loses_the_figures_of_other_clicks():
    plain = {words.reason(text) for text in every_decision()}
    assert "It beats trending. It beats the starter blend." in plain
    assert "It is clearly worse than the model then in use." in plain
    assert not re.search(r"\d\.\d", " ".join(plain))
    assert words.reason(own := "Promoted by hand. Keep the champion.") == own


def test_no_check_has_a_wrong_article(data):
    names = " ".join(check["name"] for check in data.validation["checks"])
    assert "article_id" in names and not re.search(r"\ba [aeiou]", names)


def test_the_models_are_told_apart(data):
    names, descriptions = zip(*words.MODELS.values(), strict=True)
    assert len(set(names)) == len(set(descriptions)) == len(words.MODELS)
    for model in ("sasrec_global", "sasrec_mlp", "sasrec_mean_rank"):
        page = render(replace(data, leaderboard={model: {}} | data.leaderboard))  # as the best
        assert " ".join([words.model_label(model), words.MODELS[model][1]]) in text_of(page)


def test_the_counts_of_clicks_add_up_and_no_score_is_of_other_clicks(data):
    page = render(eventful(data))
    counts = re.findall(r"\d[\d,]*", text_of(page, "clicks"))
    whole, returning, new, others = (int(count.replace(",", "")) for count in counts)
    assert whole == returning + new + others == data.validation["windows"]["test"]["clicks"]
    assert f"Returning readers {returning:,} clicks" in text_of(page, "opening")
    tested = {f"{row['mrr_at_10']:.3f}" for row in data.leaderboard.values()}
    assert set() < set(re.findall(r"\b0\.\d{3}\b", text_of(page))) <= tested


def test_a_study_is_marked_by_its_corrected_test_alone(data):
    found = text_of(render(eventful(data)), "studies")
    assert "News, local ≈ Too close to call" in found and "way ▲ Clearly better" in found
    assert not re.search(r"\d", found)


def test_the_classifier_is_not_judged_by_the_corrections_of_its_mistakes(data, trained_project):
    articles = pd.read_parquet(Project(trained_project).articles).drop(columns="locality_source")
    wrong = {"local": "nonlocal", "nonlocal": "local"}
    corrections = articles[:6].set_index("article_id")["locality"].map(wrong).to_dict()
    summary = label_articles(articles, files=LabelFiles(corrections=corrections)).summary()
    accuracy, tried, used = background.classifier_trial(with_labels(data, **summary))
    assert (tried, used) == (str(len(articles)), True)
    assert accuracy == pytest.approx(
        summary["quality"]["classifier"]["balanced_accuracy"], abs=0.01
    )
    assert "Agreement with the editors" in render(with_labels(data, **summary))

    missed = {label: {label: 0, other: 3, "unlabelled": 0} for label, other in wrong.items()}
    summary["sources"] |= {"editors": 6, "keywords": len(articles) - 6}
    summary["quality"] = {"classifier": {"confusion": missed}}
    labels = text_of(render(with_labels(data, **summary)), "labels")
    assert f"it was right {accuracy:.0%} of the time" in labels and "the hardest" in labels
    assert "Agreement" not in labels and not re.search(r"\b0%", labels)
