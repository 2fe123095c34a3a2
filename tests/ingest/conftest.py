import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from citydesk.ingest.ingestion import ingest
from citydesk.ingest.settings import SourceSettings


@pytest.fixture(scope="session")
def samples():
    return Path(__file__).parent / "samples"


@pytest.fixture
def read(tmp_path):
    """Ingest clicks and articles that are given as text, as bytes, or as a path."""

    def place(content, name):
        if content is None or isinstance(content, Path):
            return content and str(content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def read(clicks, articles=None, **settings):
        named = {"clicks": place(clicks, "log.csv"), "articles": place(articles, "articles.csv")}
        return ingest(SourceSettings(**named, **settings), tmp_path)

    return read


@pytest.fixture
def serve_feed():
    """Answer every request with these bytes and headers. Gives the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            for header in server.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(server.content)

    def serve(content, headers):
        server.content, server.headers = content, headers
        return f"http://127.0.0.1:{server.server_port}/rss/all"

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield serve
        server.shutdown()
