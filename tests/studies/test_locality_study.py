import dataclasses
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from citydesk.compute.settings import ComputeSettings
from citydesk.data.log import Log
from citydesk.data.segments import GLOBAL, Segment
from citydesk.data.settings import SegmentSettings
from citydesk.data.synthetic import newspaper
from citydesk.data.synthetic.settings import SyntheticSettings
from citydesk.data.tables import DAY, HOUR
from citydesk.errors import CitydeskError
from citydesk.studies.locality.neighbours import NEIGHBOURS, TIE_BREAK, VOTERS, UserKNN
from citydesk.studies.locality.protocol import cut_days
from citydesk.studies.locality.run import study_locality
from citydesk.studies.locality.summary import summary
from citydesk.studies.settings import LocalityStudySettings

SETTINGS = LocalityStudySettings()
SEGMENTS = SegmentSettings(min_clicks=100)
COMPUTE = ComputeSettings()


def on_syracuse(**taste_by_category):
    settings = SyntheticSettings(local_taste=0, local_taste_by_category=taste_by_category)
    return study_locality(Log.from_frames(*newspaper(settings)), SETTINGS, SEGMENTS, COMPUTE)


def helped(study):
    rows = study.comparisons.query("subcategory == 'all' and verdict == 'helps'")
    return set(rows["category"])


@pytest.fixture(scope="module")
def no_taste():
    return on_syracuse()


def test_without_local_taste_no_local_model_helps(no_taste):
    assert len(no_taste.comparisons) == 3 * (2 + 3)
    assert "helps" not in set(no_taste.comparisons["verdict"])


@pytest.mark.slow
@pytest.mark.parametrize("category", ["Sports", "News", "Life & Culture"])
def test_a_local_taste_in_one_category_is_found_there(category):
    assert helped(on_syracuse(**{category: 1})) == {category}


def test_the_papers_three_tables_are_whole(no_taste):
    results = no_taste.results
    assert results.notna().all(axis=None)
    assert results.groupby("table")["model"].nunique().to_dict() == {3: 5, 4: 5, 5: 5}
    assert results.query("table == 4")["test"].nunique() == 6
    assert "/basketball" in set(results.query("table == 5")["subcategory"])
    assert (results["paper_ndcg_at_20"] >= results["ndcg_at_20"]).all()
    assert "0.546 / 0.137 / 0.285" in summary(no_taste)


def test_association_rules_gain_nothing_from_a_local_model_but_its_filter(no_taste):
    """Two local articles share the same sessions whether or not the other clicks are kept."""
    hits = no_taste.results.query("model == 'ar' and test == 'local' and table == 3")
    hits = hits.set_index("train")["hr_at_10"]
    assert hits["local"] == hits["all_filtered"] > hits["all"]


@pytest.mark.parametrize(("days", "held_out"), [(3, 1), (12, 1), (36, 3), (120, 10), (400, 10)])
def test_the_test_is_ten_days_or_a_twelfth(log, days, held_out):
    stump_and_stray = [days * DAY + HOUR, (days + 90) * DAY]
    time = np.append(np.arange(days * 24) * HOUR, stump_and_stray)
    assert cut_days(dataclasses.replace(log, time=time)) == ((days - held_out) * DAY, held_out)


def test_the_user_knn_agrees_with_a_plain_count_of_earlier_votes(log):
    sports, (cut, _) = Segment("Sports", "local"), cut_days(log)
    inside, train = sports.mask(log.catalogue), log.before(cut)
    reads = pd.Series(train.article).groupby(train.reader).agg(set)
    known = {reader for reader, read in reads.items() if inside[list(read)].any()}
    clicks = list(zip(log.reader, log.article, log.time, strict=True))
    knn, expected = UserKNN(log, cut, sports, 25, 0), []
    for reader, target, now in (clicks[row] for row in knn.rows):
        past = [(who, what) for who, what, time in clicks[::-1] if time < now]
        latest = [(who, what) for who, what in past if inside[what] and who in known][:VOTERS]
        own, votes = reads[reader], Counter()
        cosine = {who: len(own & reads[who]) / (len(own) * len(reads[who])) ** 0.5 for who in known}
        others = sorted((b for b in latest if b[0] != reader), key=lambda b: -cosine[b[0]])
        for position, (who, what) in enumerate(others):
            if (reader, what) not in past:
                votes[what] += cosine[who] * (position < NEIGHBOURS) + TIE_BREAK
        ahead = sum(count > votes[target] - 1e-12 for count in votes.values())
        expected.append(ahead if target in votes else np.inf)
    assert knn.ranks(GLOBAL).tolist() == expected
    assert np.isfinite(expected).mean() > 0.5


def test_a_category_of_one_locality_meets_the_global_model_only(frames):
    clicks, articles = frames
    wholly = articles.assign(
        locality=np.where(articles["category"] == "Sports", "local", "nonlocal")
    )
    found = study_locality(Log.from_frames(clicks, wholly), SETTINGS, SEGMENTS, COMPUTE).comparisons
    assert set(found["against"]) == {"global"}
    kinds = dict(zip(found["model"], found["kind"], strict=True))
    assert (kinds["Sports/all"], kinds["News/all"]) == ("wholly local", "not local")


@pytest.mark.slow
def test_a_five_click_category_gets_a_note_and_its_name_stays_text(frames):
    clicks, articles = frames
    extra = pd.DataFrame({"article_id": ["rare"], "category": ["<b>|Chess"], "url": ["http://["]})
    rare = clicks.head(5).assign(article_id="rare")
    log = Log.from_frames(pd.concat([rare, clicks]), pd.concat([articles, extra]))
    found = study_locality(log, SETTINGS, SEGMENTS, COMPUTE)
    assert r"\<b\>\|Chess is left out: it has 5 training clicks, and needs 100." in summary(found)
    assert found.results.notna().all(axis=None)
    assert found.comparisons.notna().all(axis=None)


def test_news_that_dies_within_its_day_still_gets_verdicts(frames):
    clicks, articles = frames
    day = clicks["time"].dt.day.astype(str)
    daily = [articles.assign(article_id=articles["article_id"] + "-" + one) for one in set(day)]
    log = Log.from_frames(
        clicks.assign(article_id=clicks["article_id"] + "-" + day), pd.concat(daily)
    )
    found = study_locality(log, SETTINGS, SEGMENTS, COMPUTE)
    assert found.results.empty
    assert "Too few test clicks on articles that training saw" in summary(found)
    assert len(found.comparisons) > 3


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda clicks, articles: (clicks, articles.assign(locality="nonlocal")), "have 0 train"),
        (lambda clicks, articles: (clicks, articles.assign(category="")), "No category has"),
        (lambda clicks, articles: (clicks.head(1500), articles), "covers 2 full days"),
    ],
)
def test_a_log_that_cannot_be_studied_is_refused(frames, spoil, message):
    with pytest.raises(CitydeskError, match=message):
        study_locality(Log.from_frames(*spoil(*frames)), SETTINGS, SEGMENTS, COMPUTE)
