"""A reader's data on request: the call, and the commands that show and erase it."""

import asyncio
import gzip
import json
from contextlib import asynccontextmanager, closing
from types import SimpleNamespace

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from serving.sites import bare_project, click, command, post, readers

from citydesk.serving.app import create_app
from citydesk.store.project_store import ProjectStore
from citydesk.store.rows import StoredClick

ANN = "ann/ø 7"
LOG = pd.DataFrame(
    {"reader_id": [ANN, "bob", ANN], "article_id": ["1", "1", "2"], "region": "north"},
    dtype="category",
).assign(time=pd.to_datetime([10, 20, 30], unit="s", utc=True).as_unit("us"))


@pytest.fixture
def project(tmp_path):
    project = bare_project(tmp_path / "site")
    waiting = StoredClick(ANN, "paper.example/soon", 2, {"device": "phone"}, waiting=True)
    post(project, clicks=[click(ANN, "3"), click("bob", "3"), waiting])
    LOG.to_parquet(project.reader_log)
    return project


def test_the_call_gives_the_store_s_clicks_and_the_log_s_reads(project):
    @asynccontextmanager
    async def lifespan(_):
        with closing(ProjectStore(project)) as store:
            yield {
                "service": SimpleNamespace(project=project, store=store, searching=asyncio.Lock())
            }

    with TestClient(create_app(lifespan, "token")) as site:
        assert site.get(f"/v1/readers/{ANN}").status_code == 401
        site.headers["Authorization"] = "Bearer token"
        held = site.get(f"/v1/readers/{ANN}").json()
        assert [(c["article_id"], c["context"], c["waiting"]) for c in held["clicks"]] == [
            ("3", {}, False),
            ("paper.example/soon", {"device": "phone"}, True),
        ]
        assert held["reads"] == [
            {"article_id": "1", "time": "1970-01-01T00:00:10Z", "context": {"region": "north"}},
            {"article_id": "2", "time": "1970-01-01T00:00:30Z", "context": {"region": "north"}},
        ]
        assert site.get("/v1/readers/ann").status_code == 404
        post(project, erased=[ANN])
        assert site.get(f"/v1/readers/{ANN}").status_code == 404


@pytest.mark.slow
def test_the_commands_find_a_reader_in_every_copy_and_erase_all_but_the_user_s_own(project):
    exports, cache = project.root / "exports", project.root / ".dvc/cache/files/md5/00"
    for folder in (exports, cache, project.clicks.parent):
        folder.mkdir(parents=True)
    project.params_file.write_text("data: {clicks: exports}")
    (exports / "hers.csv.gz").write_bytes(gzip.compress(LOG.to_csv(index=False).encode()))
    LOG[1:2].to_csv(exports / "other.csv", index=False)
    LOG.to_parquet(project.clicks)
    LOG.assign(article_id="0").head(1).to_parquet(cached := cache / ("1" * 30))
    listing = [{"relpath": "clicks.parquet", "md5": "00" + cached.name}, {"relpath": "ingest.json"}]
    (cache / f"{'2' * 30}.dir").write_text(json.dumps(listing))
    project.sample.write_text(f"Reader {ANN} last read:")
    project.snapshot.write_text(ANN)

    held = json.loads(command(project.root, "readers", "show", ANN))
    assert [read["article_id"] for read in held["reads"]] == ["0", "1", "2"]
    assert len(held["clicks"]) == 2
    copies = [project.reader_log, project.clicks, cached, project.sample]
    assert set(held["files"]) == set(map(str, [*copies, exports / "hers.csv.gz"]))

    untouched = command(project.root, "readers", "erase", ANN).partition("Not changed")[2]
    assert "hers.csv.gz" in untouched
    assert "other.csv" not in untouched
    held = json.loads(command(project.root, "readers", "show", ANN))
    assert (held["erased"], held["clicks"], held["reads"]) == (True, [], [])
    assert list(held["files"]) == [str(exports / "hers.csv.gz")]
    assert not [file for file in project.state.iterdir() if ANN.encode() in file.read_bytes()]
    assert readers(project) == pd.read_parquet(project.reader_log)["reader_id"].tolist() == ["bob"]


def test_showing_a_stranger_says_so_and_creates_no_store(tmp_path):
    project = bare_project(tmp_path / "site")
    assert "Nothing is held" in command(project.root, "readers", "show", "nobody")
    assert not project.has_store
