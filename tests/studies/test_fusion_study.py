import dataclasses

import numpy as np
import pandas as pd
import pytest

from citydesk.compute.settings import ComputeSettings
from citydesk.data.log import Log
from citydesk.data.settings import SegmentSettings
from citydesk.data.tables import DAY
from citydesk.errors import CitydeskError
from citydesk.studies.fusion.experts import sized_objective, tuning_task
from citydesk.studies.fusion.labels import flipped, shuffled
from citydesk.studies.fusion.protocols import last_click, time_split, with_negatives
from citydesk.studies.fusion.run import study_fusion
from citydesk.studies.fusion.summary import summary
from citydesk.studies.settings import FusionStudySettings

PAPER = {
    *("sknn_global", "sasrec_global", "sasrec_local", "sasrec_nonlocal"),
    *("sknn_mean_rank", "sknn_mlp", "sasrec_mean_rank", "sasrec_mlp"),
}
OURS = {"sasrec_mlp_with_global", "finetuned_mlp", "heads_mlp", "gated"}
SASREC = {"epochs": 1, "dimension": 16, "blocks": 1, "learning_rate": 0.02}
SMALL = FusionStudySettings(sasrec=SASREC, candidates=60, negatives=50, fusion_questions=300)
SEGMENTS = SegmentSettings(categories=1, min_clicks=100)
COMPUTE = ComputeSettings(device="cpu")


def small(**changes):
    return SMALL.model_copy(update=changes)


def pairs(reader, article):
    return set(zip(reader.tolist(), article.tolist(), strict=True))


@pytest.fixture(scope="module")
def study(log):
    settings = small(protocols=("last_click", "time_split", "sampled"), flip_labels=0.5)
    return study_fusion(log, settings, SEGMENTS, COMPUTE)


@pytest.mark.slow
def test_every_model_has_one_whole_row_for_each_protocol(study):
    results = study.results
    assert not results.duplicated(["model", "protocol"]).any()
    for protocol in ("last_click", "time_split", "sampled"):
        models = set(results["model"][results["protocol"] == protocol])
        assert models >= PAPER | OURS | {"sasrec_News/local", "sknn_News/nonlocal"}
    for table in (results, study.comparisons):
        assert table.notna().all(axis=None)
    assert (results["hr_at_10"] <= results["hr_at_20"]).all()
    assert results["coverage"].between(0, 1, inclusive="right").all()


@pytest.mark.slow
def test_differences_are_from_the_global_sasrec_of_the_same_protocol(study):
    for _, rows in study.results.set_index("model").groupby("protocol"):
        difference = rows["hr_at_10"] - rows["hr_at_10"]["sasrec_global"]
        assert rows["hr_at_10_difference"].tolist() == pytest.approx(difference.tolist())
        assert difference.between(rows["low"] - 1e-9, rows["high"] + 1e-9).all()


@pytest.mark.slow
def test_it_finds_what_is_there_to_find(study):
    hits = study.results.pivot(index="model", columns="protocol", values="hr_at_10")
    tests = study.comparisons.set_index(["protocol", "model", "against"])
    assert hits["last_click"]["sasrec_global"] > 2 * 10 / 146  # twice what chance gives
    assert hits["sampled"]["gated"] > hits["last_click"]["gated"] > hits["time_split"]["gated"]
    assert tests["low"]["last_click", "gated", "sasrec_global"] > 0
    assert tests["low"]["last_click", "gated", "gated_without_timing"] > 0
    assert tests["difference"]["last_click", "gated_flipped", "gated"] != 0
    assert (tests["p_corrected"] >= tests["p_value"]).all()


@pytest.mark.slow
def test_the_page_marks_the_papers_figures_and_the_leak(study):
    page = summary(study)
    assert "0.508 / 0.655 / 0.840" in page
    assert "measured on other data" in page
    assert page.count("sees other readers' future") == 2


def test_last_click_withholds_every_click_that_it_asks_about(log):
    split = last_click(log, SMALL, 0)
    asked, clicks = split.questions, pd.DataFrame({"reader": log.reader, "article": log.article})
    last = clicks.groupby("reader").last()["article"]
    assert (last[asked.reader[split.test]] == asked.target[split.test]).all()
    assert not pairs(asked.reader, asked.target) & pairs(split.train.reader, split.train.article)
    assert not set(asked.reader[split.fusion]) & set(asked.reader[split.validation])
    tuning, _ = tuning_task(split, 0, "cpu").ranks.args
    test = pairs(asked.reader[split.test], asked.target[split.test])
    assert not test & pairs(tuning.reader, tuning.target)


def test_no_model_can_know_when_a_test_click_happened(log):
    is_last = ~pd.Series(log.reader).duplicated(keep="last").to_numpy()
    later = dataclasses.replace(log, time=log.time + 3 * DAY * is_last).in_time_order()
    one, other = (last_click(own, SMALL, 0).questions for own in (log, later))
    for name in ("reader", "target", "last_time", "depth"):
        assert np.array_equal(getattr(one, name), getattr(other, name))
    assert all(map(np.array_equal, one.events(), other.events(), strict=True))


def test_time_split_runs_forwards(log):
    split = time_split(log, SMALL, 0)
    when = pd.Series(log.time, [log.reader, log.article])
    times = when[list(zip(split.questions.reader, split.questions.target, strict=True))].to_numpy()
    parts = [
        split.train.time,
        *(times[own] for own in (split.fusion, split.validation, split.test)),
    ]
    assert all(parts[n].max() < parts[n + 1].min() for n in range(3))


def test_sampled_negatives_are_distinct_and_unread(log):
    asked = last_click(log, SMALL, 0).questions
    drawn = with_negatives(asked, np.unique(log.article), 50, 0)
    assert (drawn[:, 0] == asked.target).all()
    assert all(len(set(row)) == 51 for row in drawn.tolist())
    assert not np.take_along_axis(asked.read().toarray(), drawn, 1).any()


def test_the_objective_prefers_a_model_that_learns(log):
    task, reports = tuning_task(last_click(log, SMALL, 0), 0, "cpu"), []
    good, idle = (
        SMALL.sasrec.model_copy(update={"epochs": 2, "learning_rate": rate})
        for rate in (0.02, 1e-7)
    )
    values = [
        sized_objective(task, one, lambda _, value: reports.append(value)) for one in (good, idle)
    ]
    assert values[0] > 2 * values[1]
    assert len(reports) == 2


def test_spoiled_labels_leave_the_real_ones_alone(log):
    real = log.catalogue.to_frame()[["category", "locality"]]
    wrong, dealt = (
        spoiled.catalogue.to_frame()[real.columns]
        for spoiled in (flipped(log, 0.2, 0), shuffled(log, 0))
    )
    assert (wrong != real).sum().to_dict() == {"category": 0, "locality": round(0.2 * len(real))}
    assert dealt.value_counts().to_dict() == real.value_counts().to_dict()
    assert (dealt != real).any(axis=1).mean() > 0.5
    assert log.catalogue.to_frame()[real.columns].equals(real)


@pytest.mark.slow
def test_no_local_article_and_a_five_click_segment_get_notes(frames):
    clicks, articles = frames
    rare = clicks.iloc[:40].drop_duplicates("reader_id").head(5).assign(article_id="rare")
    extra = pd.DataFrame({"article_id": ["rare"], "category": ["Chess"]})
    log = Log.from_frames(
        pd.concat([rare, clicks]), pd.concat([articles.assign(locality=""), extra])
    )

    found = study_fusion(
        log, small(protocols=("time_split",), ablation=False), SegmentSettings(), COMPUTE
    )

    assert "No expert for Chess/all: it has 5 clicks, and needs 500." in found.notes
    assert any(note.startswith("No expert for local, nonlocal") for note in found.notes)
    assert set(found.results["model"]) >= OURS
    assert "sasrec_local" not in set(found.results["model"])
    assert found.results.notna().all(axis=None)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda clicks, articles: (clicks, None), "no expert to fuse"),
        (lambda clicks, articles: (clicks.head(40), articles), "Use a longer log"),
        (lambda clicks, articles: (clicks.assign(reader_id=clicks.index), articles), "0 test"),
    ],
)
def test_a_log_that_cannot_be_studied_is_refused(frames, spoil, message):
    with pytest.raises(CitydeskError, match=message):
        study_fusion(Log.from_frames(*spoil(*frames)), SMALL, SEGMENTS, COMPUTE)
