"""`make bench`: one table of the peers, the pipeline and everything that users call.

It measures the synthetic newspaper, and Globo too if CITYDESK_DATA names a folder that holds
globo/clicks.parquet and globo/articles.parquet. Each part runs in a process of its own.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import Row, show

HERE = Path(__file__).parent
HEADING = 2  # lines of each part's own table


def part(script, *arguments):
    command = [sys.executable, HERE / script, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield from (line.rstrip() for line in process.stdout)
    if process.returncode:
        sys.exit(f"benchmarks/{script} failed.")


def rows_of(script, *arguments):
    for number, line in enumerate(part(script, *arguments)):
        if number >= HEADING:
            work, figure, peak = (cell.strip() for cell in line.strip("|").split("|"))
            yield Row(work, figure, float(peak.replace(",", "") or 0))


def http_rows(project):
    for route, script, unit in (("/v1", "serve.py", "lists"), ("/box", "box.py", "page views")):
        served = json.loads("".join(part(script, project)))
        yield Row(f"HTTP, {route}", f"{served['per_second']:,} {unit} a second")
        for call in (key for key in served if key.endswith("_ms")):
            times = (f"{name} {ms} ms" for name, ms in served[call].items())
            yield Row(f"HTTP, {route}: {call.removesuffix('_ms')}", ", ".join(times))


def project_rows(name, project, source, *options):
    yield Row(f"**{name}**", "")
    yield from rows_of("champion.py", project, *options)
    yield from rows_of("calls.py", project)
    yield from http_rows(project)
    yield from rows_of("sknn.py", project / "artifacts" / "data" / "clicks.parquet")
    yield from rows_of("sasrec.py", source)
    yield from rows_of("sasrec.py", source, "--heavy")


def rows(scratch):
    yield from rows_of("processor.py")
    yield from project_rows("The synthetic newspaper", scratch / "synthetic", "synthetic")
    if data := os.environ.get("CITYDESK_DATA"):
        clicks, articles = (Path(data, "globo", f"{n}.parquet") for n in ("clicks", "articles"))
        options = "--clicks", clicks, "--articles", articles
        yield from project_rows("Globo", scratch / "globo", clicks, *options)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        show(rows(Path(folder)))
