"""A site's pages for a browser, and a record of what the script sends from them."""

import json
import secrets
from collections import defaultdict
from contextlib import contextmanager
from xml.sax.saxutils import escape, quoteattr

from serving.live_site import LiveSite
from serving.new_site import ago, new_project
from serving.newsroom import Site, eventually, new_name, running
from web_site import WebSite

from citydesk.serving.server import application

BOX = "<citydesk-box></citydesk-box>"
MARKUP = "<img src=x onerror=alert(1)> costs <b>$5</b> & $6"
HEADLINES = [
    "Ferry stays in port as the storm reaches the coast",
    "Council approves a new library for the old harbour district, after nine years of debate",
    "Bridge reopens",
    "School choir wins the regional final",
]
PICTURE = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 3 2"><path d="M0 0h3v2H0" fill="#8bd"/>'
    '<path d="M0 2V1.4L1 .7l1 .8 1-.4V2" fill="#365"/></svg>'
)
PAGE = """<!doctype html><html {root}><head><meta charset="utf-8"><title>Quay Post</title>
<meta name="viewport" content="width=device-width"><link rel="canonical" href="{url}">{head}
<script async src="{script}" {attributes}></script></head>
<body><main><h1>A story</h1>{body}</main></body></html>"""


def feed(web):
    def item(name, title, category="Harbour", link=None, image=f"{web.url}/picture.svg"):
        return (
            f'<item><guid isPermaLink="false">{name}</guid><title>{escape(title)}</title>'
            f"<link>{escape(link or f'{web.url}/news/{name}')}</link><pubDate>{ago(50)}</pubDate>"
            f'<category>{category}</category><enclosure type="image/png" url={quoteattr(image)}/>'
            "</item>"
        )

    items = [item(f"story-{number}", HEADLINES[number % 4]) for number in range(20)]
    items += [
        item("markup", escape(MARKUP), "Odd"),
        item("bad-link", "Bad link", "Odd", link="javascript:alert(1)"),
        item("bad-image", "Bad image", "Odd", image="javascript:alert(1)"),
    ]
    return f'<rss version="2.0"><channel>{"".join(items)}</channel></rss>'


def recording(app, calls):
    """Mounts the service under /as/ADDRESS too. Each test has its own calls, and its own limits."""

    async def record(scope, receive, send):
        if not scope.get("path", "").startswith("/as/"):
            return await app(scope, receive, send)
        _, _, address, path = scope["path"].split("/", 3)
        body = bytearray()

        async def copy():
            message = await receive()
            body.extend(message.get("body", b""))
            return message

        await app(scope | {"path": f"/{path}", "client": (address, 1)}, copy, send)
        if scope["method"] != "GET":
            calls[address].append((path.removeprefix("box/"), json.loads(body), scope["headers"]))

    return record


@contextmanager
def recorded_site(folder):
    calls = defaultdict(list)
    with WebSite() as web:
        web.pages["/feed"] = 200, feed(web), {"Content-Type": "application/rss+xml"}
        web.pages["/picture.svg"] = 200, PICTURE, {"Content-Type": "image/svg+xml"}
        web.missing = 200, "<title>Another page</title>", {}
        quiet = "-S", "serving.retrain=false", "-S", "serving.feed_seconds=3600"
        project = new_project(folder, "--articles", f"{web.url}/feed", *quiet)
        with running(recording(application(project), calls)) as port, Site(project, port) as api:
            api.listed(reading="story-0")  # the first answer may outlast the script's patience
            yield LiveSite(web, project, api, api), calls


class Pages:
    def __init__(self, site, calls):
        address = "10." + ".".join(map(str, secrets.token_bytes(3)))
        self.site, self.calls = site, calls[address]
        self.script = str(site.api.base_url.join(f"/as/{address}/box/citydesk.js"))
        site.project.editorial.write_text("{}")

    def story(self, body=BOX, number=0, head="", attributes="", root='lang="en"', headers=()):
        """Gives an address that is not the canonical one."""
        web, path = self.site.web, f"/page/{new_name()}"
        parts = {"root": root, "head": head, "attributes": attributes, "body": body}
        page = PAGE.format(url=f"{web.url}/news/story-{number}", script=self.script, **parts)
        web.pages[path] = 200, page, dict(headers)
        return web.url + path

    def box(self, **settings):
        """Gives the name of a box that no other test has used."""
        rules = {"boxes": {(name := f"box-{new_name()}"): settings}}
        self.site.project.editorial.write_text(json.dumps(rules))
        return name

    def sent(self, call, at_least=0):
        """The messages of this call that the service has answered."""

        def messages():
            return [message for name, message, _ in self.calls if name == call]

        eventually(lambda: len(messages()) >= at_least)
        return messages()


def links(page, tag="citydesk-box"):
    """Of the box that is drawn in this tag, once it is."""
    found = page.locator(f"{tag} [part=link]")
    found.first.wait_for()
    return [link.get_attribute("href") for link in found.all()]


def linger(page):
    """For longer than a box takes to be seen."""
    page.wait_for_timeout(1400)
