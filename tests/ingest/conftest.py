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
