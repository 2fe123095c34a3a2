"""A site that shows the box, its service, and readers who call it as the script does."""

import itertools
import json
import secrets
from contextlib import closing, contextmanager

import httpx
from serving.new_site import new_project, publish_feed
from serving.newsroom import Site, running
from web_site import WebSite

from citydesk.serving.server import application
from citydesk.store.project_store import ProjectStore

AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
BEHIND_A_PROXY = "-S", "serving.proxies=[127.0.0.1]"
_addresses = (f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}" for n in itertools.count(1))


class Reader:
    """With an address of their own, which only a service behind a proxy believes."""

    def __init__(self, client, origin, consents=False, address=None, **headers):
        self.client, self.origin = client, origin
        self.id = secrets.token_hex(16) if consents else None
        self.reader_id = f"box:{self.id}"
        usual = {"Origin": origin, "User-Agent": AGENT, "Content-Type": "text/plain"}
        self.headers = usual | {"X-Forwarded-For": address or next(_addresses)}
        self.headers |= {name.replace("_", "-"): value for name, value in headers.items()}

    def send(self, call, **message):
        return self.client.post(f"/box/{call}", content=json.dumps(message), headers=self.headers)

    def url(self, story):
        return f"{self.origin}/news/{story}"

    def boxes(self, story, *names, before=None, **message):
        page = {"url": self.url(story), "referrer": self.url(before) if before else ""}
        answer = self.send("view", **page | {"reader": self.id, "boxes": names} | message)
        return answer.raise_for_status().json()["boxes"]

    def open(self, story, **message):
        """Gives the default box."""
        return self.boxes(story, "default", **message)[0]

    def see(self, box, **message):
        self.send("seen", list_id=box["list_id"], **message).raise_for_status()

    def click(self, box, place=1, **message):
        self.send("click", list_id=box["list_id"], place=place, **message).raise_for_status()


def stories_in(box):
    return [article["url"].rpartition("/")[2] for article in box["articles"]]


class LiveSite:
    def __init__(self, web, project, api, public):
        self.web, self.project, self.api, self.public = web, project, api, public

    def reader(self, **options):
        return Reader(self.public, self.web.url, **options)

    def settle(self):
        """A write that is answered takes along all that nobody waits for."""
        self.api.send_rows("articles", {"article_id": "unlisted", "status": "draft"})

    def rows(self, table, **where):
        self.settle()
        with closing(ProjectStore(self.project)) as store, store.transaction() as db:
            return db.execute(table.select().filter_by(**where).order_by(*table.primary_key)).all()


@contextmanager
def live_site(folder, *options):
    """The starter, in a thread, over the stories of `new_site`. The options are those of `init`."""
    with WebSite() as web:
        quiet = "-S", "serving.retrain=false", "-S", "serving.feed_seconds=3600"
        project = new_project(folder, "--articles", publish_feed(web), *quiet, *options)
        with (
            running(application(project)) as port,
            Site(project, port) as api,
            httpx.Client(base_url=api.base_url, timeout=60, trust_env=False) as public,
        ):
            yield LiveSite(web, project, api, public)
