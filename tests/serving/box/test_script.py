"""What is shipped for browsers and for WordPress. tests/browser runs it."""

import gzip
import subprocess
import sys
import zipfile

import pytest
from manual import ROOT
from serving.sites import command


def test_the_script_is_at_most_4_kb_gzipped(site):
    script = site.public.get("/box/citydesk.js").raise_for_status().content
    assert b"customElements.define" in script
    assert script.isascii()  # whatever the page's encoding
    assert len(gzip.compress(script, 5)) <= 4000  # Caddy's level


def test_a_plugin_that_cannot_be_written_gets_a_plain_error(tmp_path):
    assert "Name another" in command(tmp_path, "wordpress-plugin", "no/such.zip", fails=True)


@pytest.mark.slow
def test_the_wheel_holds_the_script_and_the_plugin(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    command(tmp_path, "wordpress-plugin")
    box = zipfile.Path(next(tmp_path.glob("*.whl")), "citydesk/serving/box/")
    plugin = {file.name for file in zipfile.Path(tmp_path / "citydesk.zip", "citydesk/").iterdir()}
    assert "citydesk.php" in plugin
    assert {file.name for file in (box / "wordpress").iterdir()} == plugin
    assert (box / "citydesk.js").exists()
