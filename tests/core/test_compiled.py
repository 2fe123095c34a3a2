"""Compiled code is cached, and goes stale with any constant that it was compiled with."""

import shutil
import sys
from pathlib import Path

import pytest
from projects import call

import citydesk

PROBE = """
from citydesk.compiled import compiled
from citydesk.stream.events import VISIT_GAP

@compiled
def visit_gap():
    return VISIT_GAP
"""
ASK = "from citydesk.probe import visit_gap as f; print(f(), sum(f.stats.cache_hits.values()))"


@pytest.mark.slow
def test_a_changed_constant_in_data_is_compiled_anew_and_other_edits_are_not(tmp_path):
    package = Path(shutil.copytree(Path(citydesk.__file__).parent, tmp_path / "citydesk"))
    (package / "probe.py").write_text(PROBE)

    def ask():
        variables = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return call([sys.executable, "-c", ASK], tmp_path, **variables).stdout.split()

    def edit(name, old, new):
        (package / name).write_text((package / name).read_text().replace(old, new))

    assert ask() == ["1800000000", "0"]
    edit("editorial/rules.py", '"default"', '"others"')
    assert ask() == ["1800000000", "1"]
    edit("data/tables.py", "MINUTE = 60 * SECOND", "MINUTE = 100 * SECOND")
    assert ask() == ["3000000000", "0"]
