"""Small files that would take all the memory are refused, in a process that has little."""

import gzip
import io
import os
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="rlimits")]

INSPECT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (3 * 10**9,) * 2)  # Arrow reserves 1 GB at once
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from citydesk.errors import CitydeskError
from citydesk.ingest.inspection import inspect
from citydesk.ingest.settings import SourceSettings
for source in sys.argv[1:]:
    try:
        print("kept", inspect(source, None, SourceSettings()).rows_kept, flush=True)
    except CitydeskError as error:
        print(" ".join(str(error).split()), flush=True)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
assert int(peak.split()[1]) < 1_200_000, peak
"""
CLICK = b'{"user": "r", "item": "a", "ts": 1772612100}\n'
HEADER = b"user,item,ts\nr,a,1772612100\n"
FEED = b'<rss version="2.0"><channel><item><title>'
MEGABYTE = "a" * 999_999


def refusals(*sources):
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    command = [sys.executable, "-c", INSPECT, *map(str, sources)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | threads)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def assert_refused(cases, folder):
    for number, (content, _) in enumerate(cases):
        (folder / str(number)).write_bytes(content)
    messages = refusals(*(folder / str(number) for number in range(len(cases))))
    for message, (_, wanted) in zip(messages, cases, strict=True):
        assert wanted in message


def six_gigabytes(start, filler=b"a"):
    """gzip files may be joined."""
    return gzip.compress(start) + gzip.compress(filler * (10**7 // len(filler))) * 600


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook(cells, strings=""):
    sheet = f"<worksheet><sheetData>{cells}</sheetData></worksheet>"
    parts = {"xl/worksheets/sheet1.xml": sheet, "xl/sharedStrings.xml": f"<sst>{strings}</sst>"}
    return zipped({"[Content_Types].xml": "", **parts})


def parquet(columns, **options):
    pq.write_table(pa.table(columns), content := io.BytesIO(), store_schema=False, **options)
    return content.getvalue()


def repeated(rows):
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [MEGABYTE])


def test_text(tmp_path):
    deep = b'{"a":' * 900 + b"1" + b"}" * 900
    cases = [
        (six_gigabytes(b'{"user": "'), "limit of 250 times"),
        (six_gigabytes(CLICK + b'{"user": "'), "limit of 10,000,000 characters"),
        (six_gigabytes(CLICK * 60_000 + b'{"user": "'), "limit of 10,000,000 characters"),
        (six_gigabytes(HEADER), "limit of 10,000,000 characters"),
        (six_gigabytes(HEADER + b'"', b"a\n"), "limit of 10,000,000 characters"),
        (six_gigabytes(b"id,title\n", b"1," + b"a" * 9_999 + b"\n"), "limit of 250 times"),
        (zipped({"log.csv": HEADER + b"a" * 20_000_000}), "limit of 10,000,000 characters"),
        (deep, "limit of 100 levels"),
        (CLICK + deep, "limit of 100 levels"),
        (b"[" * 900 + b"]" * 900, "limit of 100 levels"),
        (b"[" * 1_000_000, "limit of 100 levels"),
        (six_gigabytes(FEED), "limit of 50 MB"),
        (gzip.compress(six_gigabytes(FEED)), "limit is one layer"),
        (FEED + b"<a>" * 900, "limit of 100 levels"),
        (FEED + b"<a/>" * 4_000_000, "limit of 3,000,000 tags"),
        (b'<!DOCTYPE rss [\n<!ENTITY a "' + b"a" * 10**6 + b'">]>' + FEED + b"&a;" * 9999, "limit"),
    ]
    assert_refused(cases, tmp_path)


def test_parquet_and_workbooks(tmp_path):
    ids = np.arange(50_000)
    log = {"item": ids, "ts": ids + 1772612100}
    lists = pa.ListArray.from_arrays([0, 0, len(ids)], repeated(len(ids)))
    prefixes = {"use_dictionary": False, "column_encoding": {"title": "DELTA_BYTE_ARRAY"}}
    long_titles = {"id": ids[:200], "title": [MEGABYTE] * 200}
    shared = '<row><c t="s"><v>0</v></c></row>' * 50_000
    corners = '<c r="A1"><v>1</v></c><c r="XFD1048576"><v>1</v></c>'
    cases = [
        (parquet({"user": repeated(len(ids)), **log}), "limit of 250 times"),
        (parquet({"id": ids, "title": repeated(len(ids))}), "limit of 250 times"),
        (parquet({"id": ids[:2], "title": ["a", "b"], "tags": lists}), "limit of 250 times"),
        (parquet(long_titles, **prefixes), "limit of 250 times"),
        (parquet(long_titles, use_dictionary=False, compression="zstd"), "limit of 250 times"),
        (workbook(" " * 60_000_000), "limit of 250 times"),
        (workbook(shared, f"<si><t>{MEGABYTE}</t></si>"), "limit of 250 times"),
        (workbook(corners), "limit of 50,000,000 cells"),
    ]
    assert_refused(cases, tmp_path)


@pytest.mark.parametrize(("layers", "limit"), [(2, "limit of 50 MB"), (3, "limit of 2 times")])
def test_a_server_that_compresses_several_times(layers, limit, serve_feed):
    content = gzip.compress(FEED + b"a" * 60_000_000, 1)
    for _ in range(layers - 1):
        content = gzip.compress(content)
    [message] = refusals(serve_feed(content, {"Content-Encoding": ", ".join(["gzip"] * layers)}))
    assert limit in message
