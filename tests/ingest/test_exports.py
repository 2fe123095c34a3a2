"""Every analytics export gives the clicks of the clean table."""

import bz2
import gzip
import json
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from ingest.exports import EXPORTS, SITE, article_path, noisy_events

from citydesk.errors import CitydeskError
from citydesk.ingest.formats import delimited, jsonlines
from citydesk.ingest.ingestion import ingest
from citydesk.ingest.settings import SourceSettings

GA4_HEADER = "user_pseudo_id,event_timestamp,event_name,page_location"


def dropped(summary):
    return {reason: entry.rows for reason, entry in summary.dropped.items()}


def assert_export_gives(clicks, name, read, tmp_path):
    write, format = EXPORTS[name]
    clicks.to_parquet(tmp_path / "clean.parquet")
    ids = clicks["article_id"].unique()
    articles = "id,url\n" + "".join(f"{a},https://{SITE}{article_path(a)}\n" for a in ids)
    clean = read(tmp_path / "clean.parquet", articles)
    events, noise = noisy_events(clicks)
    write(events, tmp_path / name)

    export = read(tmp_path / name, articles)

    pd.testing.assert_frame_equal(export.clicks, clean.clicks)
    assert export.summary.format == format
    assert export.summary.rows_kept + export.summary.rows_dropped == len(events)
    noise["reload"] += clean.summary.rows_dropped
    assert dropped(export.summary) == noise


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_clean_clicks_and_counts_its_noise(name, read, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 2**14)  # several batches
    monkeypatch.setattr(jsonlines, "_BATCH_LENGTH", 2**16)
    random = np.random.default_rng(0)
    milliseconds = np.sort(random.integers(86_400_000, size=300))
    clicks = pd.DataFrame(
        {
            "reader_id": random.integers(40, size=300),
            "article_id": random.integers(50, size=300),
            "time": pd.Timestamp("2026-03-04T00:00Z") + pd.to_timedelta(milliseconds, "ms"),
            "region": random.integers(4, size=300),
            "device": random.integers(3, size=300),
        }
    )
    assert_export_gives(clicks, name, read, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPORTS)
def test_a_globo_day_survives_each_export(name, real_data, read, tmp_path):
    clicks = pd.read_parquet(real_data / "globo/clicks.parquet").drop(columns="referrer")
    day = clicks[clicks["time"].dt.floor("D") == pd.Timestamp("2017-10-07T00:00Z")]
    assert_export_gives(day, name, read, tmp_path)


@pytest.mark.parametrize("name", EXPORTS)
def test_the_samples_hold_the_same_clicks(name, samples, read):
    clean = read(samples / "clicks.csv").clicks
    pd.testing.assert_frame_equal(read(samples / name, samples / "feed.rss").clicks, clean)


@pytest.mark.parametrize("name", ["ga4.jsonl", "matomo.csv"])
@pytest.mark.parametrize(
    "compress",
    [gzip.compress, bz2.compress, lzma.compress, lambda data: pa.compress(data, "zstd", True)],
)
def test_compression_is_told_by_content(name, compress, samples, read):
    assert read(compress((samples / name).read_bytes())).summary.rows_kept == 10


def test_a_zip_of_one_file(samples, read, tmp_path):
    with zipfile.ZipFile(tmp_path / "log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(samples / "clicks.csv", "clicks.csv")
    assert read(tmp_path / "log.zip").summary.rows_kept == 10


@pytest.mark.parametrize("member", ["log.csv", "mimetype"], ids=["table", "workbook"])
@pytest.mark.parametrize("change", [{"flag_bits": 1}, {"compress_type": 9}, {"compress_type": 93}])
def test_a_zip_with_a_password_or_an_unusual_compression(read, tmp_path, member, change):
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr(member, "user,item,ts")
        for name, value in change.items():
            setattr(archive.getinfo(member), name, value)
    with pytest.raises(CitydeskError, match=r"log\.zip has a password"):
        read(tmp_path / "log.zip")


@pytest.mark.parametrize("source", ["export [1]", "*/**/part-*"])
def test_overlapping_parts_of_a_folder_or_glob(source, samples, tmp_path):
    folder = tmp_path / "export [1]" / "march"
    folder.mkdir(parents=True)
    header, *rows = (samples / "clicks.csv").read_text().splitlines(keepends=True)
    (folder / "part-0").write_text(header + "".join(rows[:7]))
    (folder / "part-1").write_text(header + "".join(rows[4:]))
    (folder / "part-2").touch()
    (folder / "_SUCCESS").write_text("done")

    summary = ingest(SourceSettings(clicks=source), tmp_path).summary

    assert (summary.rows_kept, dropped(summary)) == (10, {"repeated row": 3})


def test_ga4_orders_the_events_of_one_batch(read):
    rows = [f"r,1772612100000000,page_view,/a/{place},{place}" for place in (10, 2, 1)]
    clicks = read("\n".join([f"{GA4_HEADER},batch_event_index", *rows])).clicks
    assert clicks["article_id"].tolist() == ["/a/1", "/a/2", "/a/10"]
    assert list(clicks) == ["reader_id", "article_id", "time"]


def test_ga4_flattened_to_one_row_per_parameter(read):
    log = (
        "user_pseudo_id,event_timestamp,event_name,key,string_value\n"
        "r,1772612100000000,page_view,page_referrer,https://x.no/a/1\n"
        "r,1772612100000000,page_view,page_location,https://x.no/a/2\n"
    )
    assert read(log).clicks["article_id"].tolist() == ["x.no/a/2"]


def test_an_export_is_in_utc_whatever_the_newsrooms_zone(samples, read):
    clicks = read(samples / "matomo.csv", timezone="Asia/Tokyo").clicks
    assert clicks["time"][0] == pd.Timestamp("2026-03-04T08:15Z")


def test_matomos_binary_visitor_becomes_hexadecimal(read, tmp_path):
    row = {"idvisitor": b"\x00\xff" * 4, "server_time": pd.Timestamp("2026-03-04 08:15")}
    pd.DataFrame([row | {"name": "x.no/a/1", "type": 1}]).to_parquet(tmp_path / "log")
    assert read(tmp_path / "log").clicks["reader_id"].tolist() == ["00ff00ff00ff00ff"]


def test_parsely_describes_its_articles(read):
    event = {
        "action": "pageview",
        "visitor_site_id": 9007199254740993123,
        "ts_action": "2026-03-04 08:15:00",
        "metadata_canonical_url": "https://x.no/2026/fire-at-the-mill",
        "metadata_section": "Crime",
        "metadata_pub_date_tmsp": 1772607600000,
    }
    clicks, articles, summary = read(f'{json.dumps(event)}\n\n{{"action": "pagev')
    assert clicks["reader_id"].tolist() == ["9007199254740993123"]
    assert articles.loc[0, ["category", "title"]].tolist() == ["Crime", "fire at the mill"]
    assert articles["published_at"][0] == pd.Timestamp("2026-03-04T07:00Z")
    assert dropped(summary) == {"damaged row": 1}


def test_a_report_of_totals_is_refused(samples, read):
    with pytest.raises(CitydeskError, match=r"(?s)report of totals.*BigQuery export"):
        read(samples / "totals.csv")


@pytest.mark.parametrize("articles", ["id,title\n1,Fire", "url\nhttps://other.example/a/1"])
def test_a_log_that_does_not_find_its_articles_is_refused(articles, samples, read):
    with pytest.raises(CitydeskError, match="Only 0 of 10 clicks find their article"):
        read(samples / "ga4.jsonl", articles)


@pytest.mark.parametrize("seed", range(5))
def test_cleaning_agrees_with_a_plain_loop(seed, read):
    random = np.random.default_rng(seed)
    rows = random.integers([3, 3, 60], size=(60, 3)) * [1, 1, 20] + [0, 0, 1772612100]
    expected, seen, last = [], set(), {}
    for reader, article, time in sorted(rows.tolist(), key=lambda row: row[2]):
        if (reader, article, time) not in seen:
            before, then = last.get(reader, (None, 0))
            if before != article or time - then > 60:
                expected.append([reader, article, time])
            seen.add((reader, article, time))
            last[reader] = article, time

    clicks = read("user_id,item_id,ts\n" + "\n".join(",".join(map(str, r)) for r in rows)).clicks

    clicks["time"] = clicks["time"].dt.as_unit("s")
    assert clicks.astype("int64").to_numpy().tolist() == expected


def test_ga4_with_its_parameters_as_json_in_a_cell(samples, read):
    events = pd.read_json(samples / "ga4.jsonl", lines=True, dtype=False)
    events["event_params"] = events["event_params"].map(json.dumps)
    clicks = read(events.drop(columns=["geo", "device"]).to_csv(index=False)).clicks
    pd.testing.assert_frame_equal(clicks, read(samples / "ga4.jsonl").clicks[list(clicks)])
