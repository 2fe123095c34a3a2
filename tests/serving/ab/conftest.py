import pytest
from serving.sites import bare_project

from citydesk.ab import tracking


@pytest.fixture
def project(tmp_path, monkeypatch):
    """With two boxes and no registry, which takes seconds to make."""
    monkeypatch.setattr(tracking, "track", lambda *_: None)
    project = bare_project(tmp_path / "news")
    project.editorial.write_text("boxes: {side: {ranker: newest}}")
    return project
