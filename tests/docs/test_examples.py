"""Each page's Python examples and shell commands run in order, as one script, in a tiny project."""

import gzip
import re
import shlex
import shutil
import socket
import sys

import pytest
from manual import PAGES, ROOT, SHELLS, blocks
from projects import TINY, call, copy_project, settings

from citydesk.data.synthetic import newspaper
from citydesk.data.synthetic.settings import SyntheticSettings

QUICK = ("architecture",)
SAMPLES = ROOT / "tests/ingest/samples"
# A shell block runs if each of its lines starts like this,
RUNNABLE = re.compile(r"citydesk |dvc |git |cd |curl |sqlite3 |AUTH=|#")
# unless it needs a server or a download, or is a study. Those have tests of their own.
ELSEWHERE = re.compile(
    r"--llm-url|--ebnerd|citydesk (demo|study|ui)|git clone|(?<!: \")https?://(?!127)"
)
# What stands in for a reader's own machine, and for work that takes minutes.
STAND_INS = {
    r"(?m)^(source \.venv|pg_dump).*\n": "",
    r"https://example\.com/wp-json": "wordpress-posts.json",
    r"/mnt/shelf": "../shelf",
    r"/backups/": "../",
    r"--trials \d+": "--trials 2",
    r"scale=10": "scale=0.2",
    r"(citydesk init .*)": rf"\1 {shlex.join(settings(*TINY))}",
    r"(citydesk\.fit\(.*)\)": r"\1, tuning={'trials': 0}, segments={'categories': 0})",
    r"citydesk serve.*": "serve",
}
PRELUDE = """
set -ex
trap 'for job in $(jobs -p); do kill $job; done; wait' EXIT
curl() { command curl --fail-with-body --silent --noproxy '*' "$@"; }
serve() {
    citydesk serve --port 8000 &
    until curl http://127.0.0.1:8000/healthz; do kill -0 $!; sleep 0.5; done
    export CITYDESK_TOKEN=$(cat .citydesk/token)
}
"""
# An example that only defines something is followed by a use of it.
USES = {
    "def read_next": "assert len(read_next('r9', 'https://example.org/news/bridge')) == 5",
    "EXPERTS = ": "assert all(len(expert.fresh().signals) for expert in EXPERTS)",
}
AUTHOR = {f"GIT_{who}_{what}": "t" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def steps(page):
    for language, code in blocks(page, "python", *SHELLS):
        for pattern, stand_in in STAND_INS.items():
            code = re.sub(pattern, stand_in, code)
        lines = [line for line in code.splitlines() if line not in ("", "serve")]
        if language == "python":
            uses = "\n".join(use for defined, use in USES.items() if defined in code)
            yield f"{shlex.quote(sys.executable)} - <<'END'\n{code}{uses}\nEND"
        elif all(map(RUNNABLE.match, lines)) and not ELSEWHERE.search(code):
            yield code


def write_inputs(folder):
    """The files that the examples name."""
    clicks, articles = newspaper(SyntheticSettings(scale=0.2, days=10, audience=5))
    for name in ("ga4-export", "parsely-events", "enriched/2026"):
        (folder / name).mkdir(parents=True)
    clicks.to_csv(folder / "clicks.csv", index=False)
    articles.to_csv(folder / "articles.csv", index=False)
    shutil.copy(SAMPLES / "ga4.jsonl", folder / "ga4-export")
    shutil.copy(SAMPLES / "parsely.jsonl", folder / "parsely-events")
    shutil.copy(SAMPLES / "matomo.csv", folder / "matomo.tsv")
    shutil.copy(SAMPLES / "wordpress-posts.json", folder)
    enriched = gzip.compress((SAMPLES / "snowplow-enriched.tsv").read_bytes())
    (folder / "enriched/2026/part.gz").write_bytes(enriched)
    (folder / "draft.yaml").write_text("min_local_share: 0.9\n")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=() if page in QUICK else pytest.mark.slow)
        for page in PAGES
        if any(steps(page))
    ],
)
def test_the_examples_run(page, trained_project, tmp_path):
    project = copy_project(trained_project, tmp_path / "project")
    write_inputs(project)
    script = PRELUDE
    for number, code in enumerate(steps(page)):
        folder = project
        if "citydesk init" in code:  # it starts from files alone
            write_inputs(folder := tmp_path / str(number) / "files")
        script += f"cd {shlex.quote(str(folder))}\n{code}\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = re.sub(r"(1:|--port )8000", rf"\g<1>{server.getsockname()[1]}", script)
    call(["bash", "-c", script.replace(" && ", "; ")], tmp_path, **AUTHOR)  # set -e overlooks &&


def test_no_page_loses_its_examples_unnoticed():
    running = {page for page in PAGES if any(steps(page))}
    assert running >= {
        *QUICK,
        "python",
        "README",
        "pipeline",
        "data",
        "serving",
        "registry",
        "tuning",
    }
