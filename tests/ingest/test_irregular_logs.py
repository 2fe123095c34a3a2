"""Stray quotes, events that look like a header, and thin parts of an export."""

import csv
import gzip
import io
import json
import random

import pandas as pd
import pytest

from citydesk.errors import CitydeskError
from citydesk.ingest.articles import read_articles
from citydesk.ingest.formats import delimited, jsonlines
from citydesk.ingest.formats.delimited import read_csv
from citydesk.ingest.inspection import inspect
from citydesk.ingest.settings import SourceSettings

URL = "https://paper.example/news/fire-at-the-mill"


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 512)
    monkeypatch.setattr(jsonlines, "_SAMPLE_LENGTH", 512)


def enriched(reader, event="page_view", name="page_view", **others):
    fields = {3: "2026-03-04 08:00:01", 5: event, 15: reader, 29: URL, 126: name}
    fields |= {{"app": 0, "title": 30, "action": 54}[key]: text for key, text in others.items()}
    return "\t".join(fields.get(place, "") for place in range(131)) + "\n"


@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize("start", ["", "\ufeff", "\n"])
def test_a_snowplow_event_is_never_the_header(place, start, read):
    rows = [enriched("a", title="Time"), enriched("b")]
    rows.insert(place, enriched("c", "struct", "event", app="reader", action="page"))
    summary = read(start + "".join(rows)).summary
    assert (summary.rows_kept, summary.dropped["not a page view"].rows) == (2, 1)


def test_snowplow_events_as_a_spreadsheet_saves_them(read):
    row = enriched("a").replace("2026-03-04 08:00:01", "14.03.2026 08:00")
    assert read('"' + row.replace("\t", '"\t"').replace("\n", '"\n')).summary.rows_kept == 1


def test_snowplow_quotes_nothing(read):
    rows = [enriched("a", title='"Open'), enriched("b"), enriched("c", title='shut"')]
    assert read("".join(rows)).summary.rows_kept == 3


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    "late", [{150: '"Open'}, {199: '"Open'}, {150: '"No," he said'}, {150: '"Open', 153: 'shut"'}]
)
def test_a_late_quote_in_tsv_is_text(late, tmp_path):
    titles = [late.get(number, "Fire") for number in range(200)]
    rows = "".join(f"{number}\t{title}\tNews\n" for number, title in enumerate(titles))
    (tmp_path / "list").write_text(f"article_id\ttitle\tcategory\n{rows}")
    assert read_csv(tmp_path / "list")["title"].tolist() == titles


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("title", ['"Open', '"No," he said'])
def test_a_late_quote_in_csv_is_named(title, read):
    rows = [f"r{n},a,1772612100,{title if n == 150 else 'Fire'}\n" for n in range(200)]
    with pytest.raises(CitydeskError, match="line 152 has a quote"):
        read("user,item,ts,page_title\n" + "".join(rows))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_what_the_csv_module_writes_is_read_back(delimiter, ending, encoding, tmp_path):
    choose = random.Random(0).choices
    rows = [[str(n), "".join(choose(["ø", '"', ",", ending], k=n % 9)), "x"] for n in range(300)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending)
    writer.writerows([["id", "blåbær", "title"], *rows])
    (tmp_path / "list").write_bytes(text.getvalue().encode(encoding))
    table = delimited.DelimitedTable(tmp_path / "list", frozenset({"id"}), encoding)
    assert table.read(table.columns).to_numpy().tolist() == rows


def event(**fields):
    page = [{"key": "page_location", "value": {"string_value": URL}}]
    view = {"event_timestamp": 1772612100000000, "event_name": "page_view", "event_params": page}
    return {name: value for name, value in (view | fields).items() if value}


def lines(*events):
    return "".join(f"{json.dumps(event)}\n" for event in events).encode()


@pytest.mark.parametrize("name", ["part-0", "part-2"])
@pytest.mark.parametrize(
    ("content", "dropped"),
    [
        (gzip.compress(b""), {}),
        (b"\n", {}),
        (b"[]", {}),
        (pd.DataFrame().to_parquet(), {}),
        (b"user_pseudo_id,event_timestamp,page_location", {}),
        (lines(event(), event()), {"no reader id": 2}),
        (lines(event(user_id="7")), {"no reader id": 1}),
        (lines(event(event_name=None)), {"not a page view": 1}),
        (lines(event(user_pseudo_id="b", event_params=None)), {"no article or URL": 1}),
        (pd.DataFrame([event()]).assign(user_pseudo_id=None).to_parquet(), {"no reader id": 1}),
    ],
    ids=range(10),
)
def test_a_thin_part_stops_nothing(name, content, dropped, tmp_path):
    (tmp_path / name).write_bytes(content)
    (tmp_path / "part-1").write_bytes(lines(event(user_pseudo_id="a")))
    summary = inspect(str(tmp_path), None, SourceSettings())
    assert summary.rows_kept == 1
    assert {reason: rows.rows for reason, rows in summary.dropped.items()} == dropped


def test_a_file_of_another_kind_is_no_thin_part(tmp_path):
    (tmp_path / "part-0").write_bytes(lines(*(event(user_pseudo_id=r) for r in "ab")))
    (tmp_path / "stories").write_bytes(lines({"id": 1, "headline": "Fire"}))
    with pytest.raises(CitydeskError, match="stories has no column for reader_id"):
        inspect(str(tmp_path), None, SourceSettings())


@pytest.mark.usefixtures("small_blocks")
def test_a_field_may_first_appear_late(read, tmp_path):
    assert read(lines(*[event()] * 50, event(user_pseudo_id="a"))).summary.rows_kept == 1
    folder = tmp_path / "stories"
    folder.mkdir()
    (folder / "0").write_bytes(gzip.compress(b""))
    (folder / "1").write_bytes(lines(*({"id": n} for n in range(99)), {"id": 99, "password": "x"}))
    assert len(read_articles(folder)) == 99
