import pytest
from serving.live_site import BEHIND_A_PROXY, live_site


@pytest.fixture(scope="module")  # no longer: it may run Alembic, which one thread at a time can
def shared_site(tmp_path_factory):
    with live_site(tmp_path_factory.mktemp("live"), *BEHIND_A_PROXY) as site:
        yield site


@pytest.fixture
def site(shared_site):
    """Other tests leave their rows in it, but no rule."""
    shared_site.project.editorial.write_text("{}")
    return shared_site
