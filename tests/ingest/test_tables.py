"""Files as people save them, and files that are broken."""

import gzip
import random

import pandas as pd
import pytest

from citydesk.errors import CitydeskError
from citydesk.ingest import page_views
from citydesk.ingest.formats import delimited
from citydesk.ingest.formats.delimited import read_csv
from citydesk.ingest.inspection import inspect
from citydesk.ingest.settings import SourceSettings

HEADER = "reader_id,article_id,time\n"
ROW = "r,a,2026-03-04T08:15:00Z\n"
SAVED = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "header": lambda text: text.replace("reader_id,article_id,time", " User ID,itemId,TIMESTAMP "),
    "title": lambda text: "\ufeffClicks, March\n\nsep=,\n,,,,\n" + text,
    "empty rows": lambda text: text.replace("\nNA", "\n\n,,,,\n \nNA") + "\n\n",
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: '"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "trailing commas": lambda text: text.replace("mobile\n", "mobile,,\n"),
    "joined files": lambda text: text + text,
    "decimal ids": lambda text: text.replace(",2026", ".0,2026"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_saved_file_gives_the_same_clicks(how, samples, read):
    text = (samples / "clicks.csv").read_text()
    pd.testing.assert_frame_equal(read(SAVED[how](text)).clicks, read(text).clicks)


def test_ids_stay_text(samples, read):
    readers = set(read(samples / "clicks.csv").clicks["reader_id"])
    assert readers == {"007", "7", "NA", "1e5", "9007199254740993123"}


def test_numbers_become_text_and_context_is_kept(read, tmp_path):
    table = pd.DataFrame({"reader_id": [7, 8], "article_id": [1.0, 2.0], "referrer": [3, None]})
    table.assign(time=pd.Timestamp("2026-03-04T08:15Z")).to_parquet(tmp_path / "log")
    clicks, articles, _ = read(tmp_path / "log")
    assert clicks.drop(columns="time").to_numpy().tolist() == [["7", "1", "3"], ["8", "2", ""]]
    assert articles["article_id"].tolist() == ["1", "2"]


def test_ids_that_were_rounded_are_refused(read, tmp_path):
    table = pd.DataFrame({"reader_id": [9.007e18], "article_id": 1, "time": 1772612100})
    table.to_parquet(tmp_path / "log")
    with pytest.raises(CitydeskError, match="rounded"):
        read(tmp_path / "log")


def test_a_column_with_a_value_for_each_row_is_no_context(read):
    rows = "".join(f"{n},a,1772612100,{n}\n" for n in range(page_views.MAX_CONTEXT_VALUES + 1))
    clicks, _, summary = read("reader_id,article_id,time,ip\n" + rows)
    assert "ip" not in clicks
    assert "'ip' was left out" in str(summary)


def test_any_table_takes_a_mapping_and_a_zone(read):
    columns = {"reader_id": "leser", "url": "Adresse", "time": "Tid", "region": "Fylke"}
    log = "Eksport\nLeser;Adresse;Tid;Fylke\nr;https://x.no/a/1;14.07.2026 12:00;Trøndelag\n"
    clicks = read(log, columns=columns, timezone="Europe/Oslo").clicks
    assert clicks.loc[0].tolist() == [
        "r",
        "x.no/a/1",
        pd.Timestamp("2026-07-14T10:00Z"),
        "Trøndelag",
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_not_guessed(encoding, read):
    log = (HEADER + ROW.replace("r,", "Bjørn,")).encode(encoding)
    with pytest.raises(CitydeskError, match=r"(?s)not UTF-8.*data\.encoding"):
        read(log)
    assert read(log, encoding=encoding).clicks["reader_id"].tolist() == ["Bjørn"]


def test_every_row_is_kept_or_counted(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text(HEADER + ROW + ",a,1772612100\nr,,1772612100\nr,a,\n,,\nr,a,1,2\nr,a\n")
    summary = inspect(str(log), None, SourceSettings())
    assert summary.rows_kept == 1
    assert {reason: (d.rows, d.example) for reason, d in summary.dropped.items()} == {
        "no reader id": (1, ", a, 1772612100"),
        "no article or URL": (1, "r, , 1772612100"),
        "no time": (2, "r, a, "),
        "empty row": (1, ", , "),
        "damaged row": (1, "r,a,1,2"),
    }


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("", "is empty"),
        (HEADER, "is empty"),
        ("reader_id,article_id\nr,a\n", r"(?s)no column for time.*data\.columns\.time"),
        ("item_id,time\na,1772612100\n", "no column for reader_id"),
        (HEADER + ROW + "r,b,yesterday\n", "line 3: 'yesterday' cannot be read as a time"),
        (HEADER + "r,a,2026-03-04\nr,b,2026-03-05\n", "no time of day"),
        (HEADER + ROW + '"' + ROW + ROW, "line 3 has a quote"),
        (HEADER + ROW + "r,a,b,1772612100\n" * 2, "line 3 does not fit"),
        (HEADER + "r" * 10_001 + ROW, "limit of 10,000 characters"),
        ("r" * 3_000_000, "limit of 1,000,000 characters"),
        ("user_id,url,time\nr,https://x.no/,1772612100\n", "data.article_pattern"),
        ("<html><p>Log in</p></html>", "web page"),
        ('[{"reader_id": ', "not valid JSON"),
        (b"PAR1 and no more", "cannot be read"),
        (gzip.compress((HEADER + ROW * 50).encode(), mtime=0)[:-20], "cannot be read"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_bad_input_gets_a_short_message(log, message, read):
    with pytest.raises(CitydeskError, match=message) as refusal:
        read(log)
    assert len(str(refusal.value).splitlines()) <= 2


def test_a_missing_file_and_a_mistyped_column(read, tmp_path):
    with pytest.raises(CitydeskError, match="does not exist"):
        read(tmp_path / "nothing.csv")
    with pytest.raises(CitydeskError, match="no column 'when'"):
        read(HEADER + ROW, columns={"time": "when"})


def test_a_log_past_the_limit_is_refused(samples, read, monkeypatch):
    monkeypatch.setattr(page_views, "MAX_CLICKS", 9)
    with pytest.raises(CitydeskError, match="limit of 9 clicks"):
        read(samples / "clicks.csv")


@pytest.mark.parametrize("seed", range(3))
def test_short_and_long_rows_keep_their_place(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 64)
    endings = random.Random(seed).choices([",x", "", ",,,", ",x\n", ',"x\ny"'], k=200)
    rows = "".join(f"{number}{ending}\n" for number, ending in enumerate(endings))
    (tmp_path / "list.csv").write_text(f"Title\n\narticle_id,note\n{rows}")
    assert read_csv(tmp_path / "list.csv")["article_id"].tolist() == list(map(str, range(200)))


def test_a_click_from_the_future_is_dropped_and_counted(read):
    clicks, _, summary = read(HEADER + ROW + "r,b,2099-03-04T08:15:00Z\n")
    assert clicks["article_id"].tolist() == ["a"]
    assert summary.dropped["dated in the future"].rows == 1


def test_the_summary_that_a_run_prints_and_keeps_names_no_reader(read):
    row = ROW.replace("r,", "ann-7,")
    summary = read(HEADER + row + row + "ann-7,a,\nann-7,a,1,2\n").summary
    assert summary.rows_dropped == 3
    assert "ann-7" not in f"{summary} {summary.model_dump_json()}"


def test_an_article_s_url_keeps_nothing_of_the_reader_whose_row_gave_it(read):
    url = "https://paper.example/news/fire-at-the-mill"
    articles = read(f"url,{HEADER}{url}?subscriber=ann-7#ann-7,{ROW}").articles
    assert articles[["article_id", "url"]].to_numpy().tolist() == [["a", url]]


def test_a_referrer_is_kept_as_its_site_however_many_addresses_there_are(read):
    rows = (f"https://www.Search.example/?q={n},{n}{ROW}" for n in range(1500))
    clicks = read(f"referrer,{HEADER}{''.join(rows)}").clicks
    assert list(clicks["referrer"].cat.categories) == ["search.example"]
