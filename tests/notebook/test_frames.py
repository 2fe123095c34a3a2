"""`observe` and `add_articles` take the column names and the types that files may have."""

import uuid

import pandas as pd
import pytest
from core.world import START, clicks_of, untrained

from citydesk import CitydeskError
from citydesk.experts.trending import Trending
from citydesk.ingest.formats.frame import FrameTable, as_frame
from citydesk.ingest.frames import article_frame, click_frame
from citydesk.ingest.ingestion import ingest
from citydesk.ingest.settings import SourceSettings

OURS = clicks_of(("7", "12", 30), ("8", "11", 0), ("7", "11", 10), ("9", "12", 70)).assign(
    device=["phone", "", "phone", "desktop"]
)
THEIRS = OURS.set_axis(["user_id", "item_id", "datetime", "device_type"], axis=1)
SECONDS = (OURS["time"] - pd.Timestamp(0, tz="UTC")) // pd.Timedelta(seconds=1)
IMPRESSION = THEIRS[:1].assign(item_id="99", event="impression")
FRAMES = {
    "names": THEIRS,
    "our names but for the context": OURS.rename(columns={"device": "Device Type"}),
    "whole numbers": THEIRS.astype({"user_id": int, "item_id": "UInt8"}),
    "floats": THEIRS.astype({"user_id": float, "item_id": "float32"}),
    "categories": THEIRS.astype({"user_id": int}).astype("category"),
    "mixed ids": THEIRS.assign(user_id=[7, "8", 7.0, 9]),
    "naive times": THEIRS.assign(datetime=OURS["time"].dt.tz_localize(None)),
    "zoned times": THEIRS.assign(datetime=OURS["time"].dt.tz_convert("America/Sao_Paulo")),
    "written times": OURS.assign(time=OURS["time"].dt.strftime("%d %b %Y %H:%M")),
    "seconds": OURS.assign(time=SECONDS),
    "milliseconds as floats": THEIRS.assign(datetime=SECONDS * 1000.0),
    "an index": THEIRS.set_index(["datetime", "user_id"]),
    "an index that is a column too": OURS.set_index("time", drop=False),
    "other events": pd.concat([THEIRS.assign(event="click"), IMPRESSION]),
    "odd columns": pd.concat([THEIRS, pd.DataFrame({0: [uuid.UUID(int=1), {}, None, 1j]})], axis=1),
    "records": THEIRS.to_dict("records"),
}


def reads(frame, **settings):
    model = untrained(Trending(60), context=("device",))
    model.source = SourceSettings(**settings)
    model.observe(frame)
    log, readers = model.stream.histories.log(), model.stream.readers.names
    rows = zip(log.reader, log.article, log.time, log.context[:, 0], strict=True)
    return [(readers[r], model.catalogue.ids.names[a], time, code) for r, a, time, code in rows]


@pytest.mark.parametrize("name", FRAMES)
def test_observe_and_fit_read_the_same_clicks_from_any_frame(name, tmp_path):
    frame, before = FRAMES[name], repr(FRAMES[name])
    FrameTable(as_frame(frame, "clicks"), "clicks").write(tmp_path / "clicks")
    ingested = ingest(SourceSettings(clicks="clicks"), tmp_path).clicks
    assert len(reads(OURS)) == 4
    assert reads(frame) == reads(ingested) == reads(OURS)
    assert repr(frame) == before


def test_the_settings_of_a_fit_hold_for_later_frames():
    local = OURS.assign(time=OURS["time"].dt.tz_convert("Europe/Oslo").dt.tz_localize(None))
    settings = {"timezone": "Europe/Oslo", "columns": {"reader_id": "who"}}
    for frame in (local.rename(columns={"reader_id": "who"}), local, OURS):
        assert reads(frame, **settings) == reads(OURS)
    assert reads(THEIRS[:0]) == []


def test_frames_with_our_names_are_not_copied_or_read_in_another_way():
    clicks = OURS.assign(user_id="other", timestamp=0, event="share")
    articles = pd.DataFrame({"article_id": ["a"], "id": [1], "published_at": ["2020-03-02"]})
    assert click_frame(clicks, ("device",), SourceSettings()) is clicks
    assert article_frame(articles, SourceSettings()) is articles
    assert reads(clicks.assign(time=SECONDS)) == reads(OURS)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (THEIRS.drop(columns="user_id"), r"no column for reader_id \(found: item_id"),
        (THEIRS.assign(user_id=[7, None, 7, 9]), "no reader id"),
        (THEIRS.assign(datetime=[START, None, START, START]), "no time"),
        (THEIRS.assign(datetime=range(1, 5)), "'1' cannot be read as a time"),
        (THEIRS.assign(user_id=2.0**60), "rounded"),
        ("clicks.csv", "no table"),
    ],
)
def test_a_bad_frame_is_refused(frame, message):
    with pytest.raises(CitydeskError, match=message):
        reads(frame)


def test_add_articles_takes_an_article_tables_names_and_leaves_the_rest_as_it_was():
    model = untrained(Trending(60))
    model.add_articles(pd.DataFrame({"article_id": [5], "status": "draft", "locality": "local"}))
    theirs = {"item_id": [5.0, 6.0], "Headline": ["Flood", "Derby"], "section": ["News", "Sport"]}
    model.add_articles(pd.DataFrame(theirs | {"published": SECONDS[1]}).set_index("item_id"))
    model.add_articles(pd.DataFrame({"link": ["https://example.org/fair"], "premium": ["yes"]}))
    known = model.catalogue.to_frame()
    assert known["article_id"][:2].tolist() == ["5", "6"]
    assert known["title"].tolist() == ["Flood", "Derby", ""]
    assert known["category"].tolist() == ["News", "Sport", ""]
    assert known["published_at"][:2].tolist() == [START, START]
    assert known["locality"].tolist() == ["local", "", ""]
    assert known["unpublished"].tolist() == [True, False, False]
    assert known["paywalled"].tolist() == [False, False, True]
    assert model.catalogue.code("https://example.org/fair?utm_source=x") == 2
