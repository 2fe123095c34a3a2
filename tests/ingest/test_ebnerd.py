"""On files that we write to EB-NeRD's schema."""

from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from citydesk.errors import CitydeskError
from citydesk.ingest.ingestion import ingest
from citydesk.ingest.settings import SourceSettings


def write_history(folder, reads):
    """`reads` gives each reader's (article, day) pairs."""
    folder.mkdir(parents=True)
    days = [[datetime(2023, 5, day, 7) for _, day in pairs] for pairs in reads.values()]
    articles = [[article for article, _ in pairs] for pairs in reads.values()]
    history = {
        "user_id": pa.array(reads, pa.uint32()),
        "impression_time_fixed": pa.array(days, pa.large_list(pa.timestamp("us"))),
        "article_id_fixed": pa.array(articles, pa.large_list(pa.int32())),
    }
    pq.write_table(pa.table(history), folder / "history.parquet")
    behaviours = {
        "user_id": [13],
        "impression_time": [datetime(2023, 5, 20, 6, 59, 38)],
        "article_ids_clicked": [[1]],
    }
    pq.write_table(pa.table(behaviours), folder / "behaviors.parquet")


@pytest.fixture
def download(tmp_path):
    folder = tmp_path / "ebnerd_demo"
    write_history(folder / "train", {13: [(2, 10), (1, 2)], 4_000_000_000: [(3, 1)], 9: []})
    write_history(folder / "validation", {13: [(2, 10), (1, 20)], 5: [(3, 21)]})
    articles = {
        "article_id": pa.array([1, 2, 3], pa.int32()),
        "title": ["Brand i Århus", "Sejr", None],
        "published_time": pa.array([datetime(2023, 4, 30)] * 3, pa.timestamp("us")),
        "category": pa.array([140, 142, 142], pa.int16()),
        "category_str": ["krimi", "sport", "sport"],
        "subcategory": pa.array([[], [196, 271], None], pa.large_list(pa.int16())),
        "topics": [["Ulykke", "Brand"], [], []],
        "premium": [True, False, None],
        "total_pageviews": [10.0, 20.0, None],
    }
    pq.write_table(pa.table(articles), folder / "articles.parquet")
    return folder


@pytest.mark.parametrize("name", ["ebnerd_demo", "."])
def test_each_click_counts_once_and_nothing_leaks(name, download):
    clicks, articles, summary = ingest(SourceSettings(ebnerd=name), download.parent)

    assert clicks.assign(time=clicks["time"].dt.day).to_numpy().tolist() == [
        ["4000000000", "3", 1],
        ["13", "1", 2],
        ["13", "2", 10],
        ["13", "1", 20],
        ["5", "3", 21],
    ]
    assert clicks["time"][0] == pd.Timestamp("2023-05-01T07:00Z")
    assert (summary.dropped["repeated row"].rows, summary.clicks_with_article) == (1, 5)
    assert articles[["category", "subcategory", "tags", "locality"]].to_numpy().tolist() == [
        ["krimi", "", "Ulykke|Brand", ""],
        ["sport", "196", "", ""],
        ["sport", "", "", ""],
    ]
    assert articles["paywalled"].tolist() == [True, False, pd.NA]
    assert not any(column.startswith("total") for column in articles)


def test_a_wrong_folder(download):
    with pytest.raises(CitydeskError, match="not an EB-NeRD download: it has no articles"):
        ingest(SourceSettings(ebnerd="train"), download)
    (download / "train/behaviors.parquet").replace(download / "train/history.parquet")
    with pytest.raises(CitydeskError, match="no column article_id_fixed"):
        ingest(SourceSettings(ebnerd="."), download)
