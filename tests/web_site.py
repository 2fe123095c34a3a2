"""A news site on loopback, whose pages a test sets."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def story_html(canonical, head="", **json_ld):
    story = {"@type": "NewsArticle", "headline": "Ferry stays in port"} | json_ld
    return (
        f'<!doctype html><html><head><link rel="canonical" href="{canonical}">{head}'
        f'<script type="application/ld+json">{json.dumps(story)}</script></head><p>Text.</html>'
    )


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.requests.append(self.path)
        page = site.instead or site.pages.get(self.path, site.missing)
        if page == "silence":
            return site.closing.wait(30)
        status, body, headers = page
        self.send_response(status)
        for name, value in ({"Content-Type": "text/html"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode() if isinstance(body, str) else body)

    def log_message(self, *_):
        pass


class WebSite(ThreadingHTTPServer):
    """A page is (status, body, headers), or "silence". `instead` replaces every page."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.pages, self.requests = {}, []
        self.instead, self.missing = None, (404, "", {})
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def story(self, path, head="", headers=(), **json_ld):
        self.pages[path] = 200, story_html(self.url + path, head, **json_ld), dict(headers)
        return self.url + path

    def redirect(self, path, target):
        self.pages[path] = 301, "", {"Location": target}

    def handle_error(self, *_):
        """A reader may hang up in the middle of a page."""

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
