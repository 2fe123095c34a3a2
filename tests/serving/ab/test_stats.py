"""`citydesk stats`"""

import json
import stat

import pandas as pd
import pytest
from serving.ab.visits import seen, shown_list, write
from serving.sites import command

from citydesk.data.tables import DAY, now
from citydesk.store import list_export
from citydesk.store.rows import Impression, ListClick


@pytest.fixture
def lists(project):
    own = shown_list("t", "own", box="side", articles=[], local=[])
    impressions = [
        seen(shown_list(reader="private-1", version="7"), 1),
        seen(shown_list(reader="private-1", version="7"), 3),
        seen(shown_list(reader="private-2", version="8")),
        seen(shown_list(version="8")),
        seen(shown_list(version="6", time=now() - 20 * DAY), 2),
        Impression(own, ListClick(0, "z", False, now(), None)),
    ]
    write(project, impressions)
    return [one.shown.list_id for one in impressions]


def test_nothing_seen_yet(project, tmp_path):
    assert "No box has been seen" in command(project.root, "stats")
    assert "Wrote 0 lists" in command(project.root, "stats", "--out", tmp_path / "a.parquet")
    assert pd.read_parquet(tmp_path / "a.parquet").empty


@pytest.mark.usefixtures("lists")
def test_by_day_place_and_version(project):
    lines = [line.split() for line in command(project.root, "stats").splitlines()]
    assert ["default", "1", "4", "1", "25.00%", "100%", "100%"] in lines
    assert ["default", "7", "2", "2", "100.00%", "50%", "33%"] in lines
    assert ["side", "own", "1", "1", "100.00%", "0%", "-"] in lines
    tables = json.loads(command(project.root, "stats", "--days", 30, "--box", "default", "--json"))
    assert [row["version"] for row in tables["versions"]] == ["6", "7", "8"]
    assert tables["days"][0]["click_rate"] == 1
    assert sum(row["views"] for row in tables["days"]) == 5


def test_the_export_has_every_place_and_names_no_reader(project, lists, tmp_path, monkeypatch):
    monkeypatch.setattr(list_export, "PAGE", 4)
    for name in ("a", "b"):
        assert "6 lists" in command(project.root, "stats", "--out", tmp_path / f"{name}.parquet")
    assert stat.S_IMODE((tmp_path / "a.parquet").stat().st_mode) == 0o600
    table, other = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in "ab")
    assert table["list_id"].tolist() == [*(name for name in lists[:5] for _ in "abc"), lists[5]]
    clicked = table.loc[table["clicked"], ["place", "article_id", "version"]].to_numpy().tolist()
    assert clicked == [[1, "a", "7"], [3, "c", "7"], [2, "b", "6"], [0, "z", "own"]]
    assert table["reader"].value_counts().tolist() == [6, 3]
    assert "private" not in table.to_csv()
    assert set(table["reader"].dropna()).isdisjoint(other["reader"])


@pytest.mark.parametrize(
    ("name", "error"), [("lists.csv", "lists.parquet"), ("nowhere/a.parquet", "cannot be written")]
)
def test_a_bad_place_for_the_export(project, name, error):
    assert error in command(project.root, "stats", "--out", name, fails=True)
