import numpy as np
import pandas as pd
import pytest
from labels.scripted import failure, question, reply
from sklearn.metrics import balanced_accuracy_score

from citydesk.errors import CitydeskError
from citydesk.labels.chain import label_articles
from citydesk.labels.files import LabelFiles
from citydesk.labels.labeller import Labeller
from citydesk.labels.quality import Agreement
from citydesk.labels.settings import STEPS, LabelSettings
from citydesk.labels.terms import Term

FILES = LabelFiles(terms=[Term("Millbrook", "local"), Term("Atlantis", "nonlocal")])


def half_hidden(paper):
    return paper.assign(locality=paper["locality"].mask(paper.index >= 300, ""))


def answers(table):
    return list(zip(table["locality"], table["locality_source"], strict=True))


@pytest.mark.parametrize(
    ("article", "expected"),
    [
        ({"article_id": "fixed", "locality": "local"}, "nonlocal"),
        ({"locality": "Non-local", "category": "News"}, "nonlocal"),
        ({"category": "NEWS", "tags": "un"}, "local"),
        ({"category": "News", "subcategory": "World"}, "nonlocal"),
        ({"category": 141}, "local"),
        ({"category": "Newsletters"}, ""),
        ({"tags": "rain|UN"}, "nonlocal"),
        ({"tags": "un|derby"}, ""),
        ({"url": "https://paper.example/nyheter/tr%C3%B8ndelag/2026/story"}, "local"),
        ({"url": "https://abroad/abroad-again?from=/abroad/"}, ""),
        ({"locality": "local", "locality_source": "classifier"}, ""),
    ],
)
def test_the_editors_word(article, expected):
    editors = {
        "sections": {"news": "local", "news/world": "nonlocal", 141: "local"},
        "tags": {"un": "nonlocal", "derby": "local"},
        "url_folders": {"/Trøndelag/": "local", "abroad": "nonlocal"},
    }
    table = pd.DataFrame([{"article_id": "a", **article}])
    result = label_articles(
        table, LabelSettings(editors=editors), LabelFiles({"fixed": "nonlocal"})
    )
    assert answers(result.articles) == [(expected, "editors" if expected else "")]


def test_each_article_takes_its_first_answer_now_and_after_loading(paper, server, tmp_path):
    server.script = lambda request: None if "from " in question(request) else reply("")
    new = pd.DataFrame(
        {
            "article_id": list("abcde"),
            "title": ["Atlantis", "Millbrook from abroad", "Fair from abroad", "Treaty row", " "],
            "locality": ["local", "", "", "", ""],
        }
    )
    expected = [
        ("local", "editors"),
        ("local", "keywords"),
        ("nonlocal", "llm"),
        ("nonlocal", "classifier"),
        ("", ""),
    ]
    result = label_articles(pd.concat([new, paper]), server.settings(STEPS, audit=0), FILES)
    assert answers(result.articles)[:5] == expected
    assert len(server.requests) == 2

    result.labeller.save(tmp_path)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}
    labeller = Labeller.load(tmp_path)
    assert answers(labeller.label(new)) == expected
    server.script = lambda request: failure(500, "down")
    assert labeller.label(new)["locality_source"][2] == "classifier"


def test_a_chain_of_another_format_is_refused(tmp_path):
    (tmp_path / "chain.json").write_text('{"format": 99}')
    with pytest.raises(CitydeskError, match="another version"):
        Labeller.load(tmp_path)


def test_the_classifier_recovers_a_planted_pattern_in_any_order(paper):
    result = label_articles(half_hidden(paper))
    assert result.articles["locality"].tolist() == paper["locality"].tolist()
    assert result.summary()["sources"]["classifier"] == 300
    backwards = label_articles(half_hidden(paper)[::-1])
    np.testing.assert_allclose(backwards.probabilities[::-1], result.probabilities, atol=1e-6)


def test_the_classifier_is_not_used_on_noise_or_few_labels(paper):
    noise = paper.assign(locality=np.random.default_rng(1).permutation(paper["locality"]))
    for articles, why in [(half_hidden(noise), "proves too little"), (paper[:50], "needs 30")]:
        result = label_articles(articles)
        assert result.labeller.classifier is None
        assert result.summary()["sources"]["classifier"] == 0
        assert why in result.notes[-1]


def test_learning_the_keywords_back_proves_nothing(paper):
    places = np.random.default_rng(1).choice([" Millbrook", " Atlantis", ""], len(paper))
    result = label_articles(paper.assign(title=paper["title"] + places, locality=""), files=FILES)
    assert set(result.articles["locality_source"]) == {"keywords", ""}


def test_the_classifier_is_measured_on_labels_it_never_saw(paper):
    flipped = paper["locality"].map({"local": "nonlocal", "nonlocal": "local"})
    codes = [f" {n * 7919:x}qz{n}" for n in paper.index]  # lets it learn each example by heart
    noisy = paper["locality"].mask(paper.index % 5 == 0, flipped)
    articles = paper.assign(title=paper["title"] + codes, locality=noisy)
    result = label_articles(articles, LabelSettings(steps=["classifier"]))
    assert set(result.articles["locality_source"]) == {"classifier"}
    assert 0.6 < result.summary()["quality"]["classifier"]["accuracy_when_answered"] < 0.82


def test_a_timid_classifier_leaves_unknown_words_unlabelled(paper):
    settings = LabelSettings(classifier={"min_confidence": 0.99})
    labeller = label_articles(paper, settings).labeller
    new = pd.DataFrame({"article_id": [1, 2], "title": ["new plan row over council", "?"]})
    assert labeller.label(new)["locality"].tolist() == ["local", ""]


def test_doubtful_articles_come_most_read_first(paper):
    extra = pd.DataFrame({"article_id": ["blank", "odd"], "title": ["", "Millbrook treaty summit"]})
    result = label_articles(pd.concat([paper, extra]), files=FILES)
    listed = result.doubtful(pd.Series({"blank": 3, "odd": 9, "0": 99}))
    assert listed[["article_id", "clicks", "doubt", "locality"]].to_numpy().tolist() == [
        ["odd", 9, "the classifier disagrees", ""],
        ["blank", 3, "no label", ""],
    ]


def test_no_articles():
    result = label_articles(pd.DataFrame({"article_id": []}), files=FILES)
    assert result.summary()["articles"] == 0


def test_balanced_accuracy_counts_no_answer_as_half_right():
    truth, said = np.random.default_rng(0).choice(["local", "nonlocal"], (2, 99), p=[0.8, 0.2])
    plain = balanced_accuracy_score(truth, said)
    assert Agreement.between(truth, said).balanced_accuracy == pytest.approx(plain)
    only_local = np.where(truth == "local", truth, "")
    assert Agreement.between(truth, only_local).balanced_accuracy == 0.75
