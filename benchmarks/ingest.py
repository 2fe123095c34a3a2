"""Time and memory to ingest a large log.

python benchmarks/ingest.py                                    # 10 million rows of a GA4 export
python benchmarks/ingest.py --format parquet --rows 24000000   # a clean table with integer ids
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from citydesk.data.tables import DAY
from citydesk.ingest.ingestion import ingest
from citydesk.ingest.settings import SourceSettings

ARTICLES = 30_000
ROWS_PER_READER = 10
START = 20_500 * DAY
TRACKING = ["", "/", "?utm_source=newsletter&utm_medium=email", "/amp/", "#comments"]


def clean_table(rows: int) -> pa.Table:
    """In no order, which is the slow case."""
    random = np.random.default_rng(0)
    times = START + random.integers(30 * DAY, size=rows)
    columns = {
        "reader_id": random.integers(rows // ROWS_PER_READER, size=rows),
        "article_id": random.integers(ARTICLES, size=rows),
        "time": pa.array(times, pa.timestamp("us", "UTC")),
        "region": random.integers(28, size=rows),
        "device": random.integers(3, size=rows),
    }
    return pa.table(columns)


def as_ga4(clicks: pa.Table) -> pa.Table:
    random = np.random.default_rng(1)
    text = {name: clicks[name].cast(pa.string()) for name in ("reader_id", "article_id")}
    tracking = pa.array(TRACKING).take(random.integers(len(TRACKING), size=len(clicks)))
    story = "https://www.example.com/news/2026/03/council-votes-on-plan-"
    columns = {
        "event_name": pc.if_else(random.random(len(clicks)) < 0.9, "page_view", "scroll"),
        "event_timestamp": clicks["time"].cast(pa.int64()),
        "user_pseudo_id": pc.binary_join_element_wise(text["reader_id"], "1772612100", "."),
        "page_location": pc.binary_join_element_wise(story, text["article_id"], tracking, ""),
        "geo_region": clicks["region"],
        "device_category": clicks["device"],
    }
    return pa.table(columns)


def write(path: Path, kind: str, rows: int) -> None:
    clicks = clean_table(rows)
    if kind == "parquet":
        pyarrow.parquet.write_table(clicks, path)
    else:
        pyarrow.csv.write_csv(as_ga4(clicks) if kind == "ga4" else clicks, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--format", choices=["ga4", "csv", "parquet"], default="ga4")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")
        # Another process writes the file, so that its memory is not counted.
        writer = multiprocessing.Process(target=write, args=(path, options.format, options.rows))
        writer.start()
        writer.join()
        start, cpu_start = time.perf_counter(), time.process_time()
        summary = ingest(SourceSettings(clicks=path.name), path.parent).summary
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
        size = path.stat().st_size
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(summary)
    print(
        f"{size / 1e6:,.0f} MB in {seconds:.1f} s ({cpu:.1f} s of CPU), at most {peak / 1e9:.2f} GB"
    )


if __name__ == "__main__":
    main()
