"""A news site's side of the service, for the tests."""

import json
import sqlite3
import threading
import time
import uuid
from contextlib import closing, contextmanager

import httpx
import uvicorn
import yaml
from projects import copy_project
from serving.postgres import free_port

from citydesk.project.folder import Project
from citydesk.tracking.registry import Registry


def served_copy(trained, folder, **serving):
    """A copy of a trained project, with these serving settings."""
    project = Project(copy_project(trained, folder))
    params = yaml.safe_load(project.params_file.read_text())
    if "feed" in serving or "hosts" in serving:
        params["data"]["clicks"] = "artifacts/data/clicks.parquet"
        _pass_for_real(project)
    project.params_file.write_text(yaml.safe_dump(params | {"serving": serving}))
    return project


def _pass_for_real(project):
    """As if the synthetic newspaper had come as an export, since it may not have a site."""
    project.reader_summary.write_text(json.dumps(project.last_ingest() | {"synthetic": False}))
    with closing(sqlite3.connect(project.mlruns / "mlflow.db")) as db, db:
        db.execute("UPDATE model_version_tags SET value = 'false' WHERE key = 'synthetic'")


def registry_of(project):
    return Registry.of(project, project.params.tracking)


def eventually(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


@contextmanager
def running(app):
    """A real server in a thread. Gives its port."""
    port = free_port()
    config = uvicorn.Config(app, port=port, log_config=None, access_log=False, proxy_headers=False)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    eventually(lambda: server.started)
    try:
        yield port
    finally:
        server.should_exit = True
        thread.join()


def new_name():
    return uuid.uuid4().hex


class Site(httpx.Client):
    def __init__(self, project, port):
        self.token = (project.state / "token").read_text().strip()
        super().__init__(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=60,
            trust_env=False,
        )

    def answer(self, **query):
        return self.get("/v1/recommendations", params=query).raise_for_status().json()

    def listed(self, **query):
        return [article["article_id"] for article in self.answer(**query)["articles"]]

    def send_rows(self, kind, *rows):
        return self.post(f"/v1/{kind}", json=rows).raise_for_status().json()["accepted"]

    def publish(self, **columns):
        """An article alone in a category of its own name, so that one request shows its fate."""
        name = columns.setdefault("article_id", new_name())
        self.send_rows("articles", {"category": name, "published_at": "2001-01-01"} | columns)
        return name

    def offers(self, article, **query):
        return self.listed(category=article, **query) == [article]

    def problems(self):
        return set(self.get("/healthz").raise_for_status().json()["problems"])
