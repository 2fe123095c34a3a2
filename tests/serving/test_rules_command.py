import re

import pytest
from click.testing import CliRunner

from citydesk.cli import main


def table(project, rules, tmp_path, monkeypatch):
    monkeypatch.chdir(project)
    (tmp_path / "draft.yaml").write_text(rules)
    result = CliRunner().invoke(main, ["rules", str(tmp_path / "draft.yaml"), "--questions=1000"])
    assert result.exit_code == 0, result.output
    rows = re.findall(r"(?m)^(\S+(?: share)?) +(\d\.\d+) +(\d\.\d+) ", result.output)
    return {name: (float(free), float(ruled)) for name, free, ruled in rows}, result.output


@pytest.mark.slow
def test_rules_that_match_nothing_cost_nothing_and_are_named(
    trained_project, tmp_path, monkeypatch
):
    rules = "block: {categories: [sprots], articles: [nowhere]}"
    figures, output = table(trained_project, rules, tmp_path, monkeypatch)
    assert [free == ruled > 0 for free, ruled in figures.values()] == [True] * 3
    assert "category sprots" in output
    assert "article nowhere" in output


@pytest.mark.slow
def test_a_list_of_local_articles_only_costs_accuracy(trained_project, tmp_path, monkeypatch):
    figures, _ = table(trained_project, "min_local_share: 1", tmp_path, monkeypatch)
    assert figures["Local share"][0] < figures["Local share"][1] == 1
    assert figures["HR@10"][1] < figures["HR@10"][0]
