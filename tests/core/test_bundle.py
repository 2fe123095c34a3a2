import json
import os
import subprocess
import sys
from io import StringIO

import pandas as pd
import pytest
from core.world import all_lists, assert_same_lists, untrained
from safetensors.numpy import load_file

from citydesk.errors import CitydeskError
from citydesk.experts.sknn import SKNN
from citydesk.experts.trending import Trending
from citydesk.recommender.bundle import load_bundle, save_bundle
from citydesk.recommender.storage import FORMAT, save_components
from citydesk.stream.component import Component

FILES = ["arrays.safetensors", "catalogue.parquet", "manifest.json"]


@pytest.fixture
def folder(clicks, articles, tmp_path):
    model = untrained(Trending(60), SKNN(), articles=articles)
    model.observe(clicks[:300])
    save_bundle(model, tmp_path / "bundle")
    return tmp_path / "bundle"


def test_it_is_json_safetensors_and_parquet_and_names_no_reader(model, tmp_path):
    save_bundle(model, tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == FILES
    assert all(array.dtype.kind in "fiub" for array in load_file(tmp_path / FILES[0]).values())
    assert all(name.startswith("reader-") for name in model.reader_ids)
    assert "reader-" not in pd.read_parquet(tmp_path / FILES[1]).to_csv()
    assert "reader-" not in json.dumps(json.loads((tmp_path / FILES[2]).read_text()))
    assert load_bundle(tmp_path).reader_ids == []


def test_forgetting_every_reader_changes_no_byte_of_it(weights, clicks, tmp_path):
    model = weights.fresh()
    model.observe(clicks[:100])
    save_bundle(model, tmp_path / "before")
    for reader in model.reader_ids:
        model.forget(reader)
    save_bundle(model, tmp_path / "after")
    for name in FILES:
        assert (tmp_path / "before" / name).read_bytes() == (tmp_path / "after" / name).read_bytes()


def test_it_keeps_what_was_withdrawn_and_what_it_is(model, tmp_path):
    model.withdraw(model.recommend(k=2)["article_id"])
    save_bundle(model, tmp_path)
    loaded = load_bundle(tmp_path)
    assert (loaded.about, loaded.context, loaded.as_of) == (
        model.about,
        model.context,
        model.newest,
    )
    assert_same_lists(all_lists(loaded, ["stranger"]), all_lists(model, ["stranger"]))


@pytest.mark.slow
def test_a_new_process_loads_it_and_answers_alike(model, clicks, tmp_path):
    save_bundle(model, tmp_path)
    history = clicks["article_id"][-3:].tolist()
    script = f"""
from citydesk.recommender.bundle import load_bundle
model = load_bundle({str(tmp_path)!r})
print(model.recommend(history={history!r}).to_csv(index=False))
"""
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, env=environment)
    here = load_bundle(tmp_path).recommend(history=history)
    assert_same_lists(pd.read_csv(StringIO(printed)), here)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["missing", "empty", "cut short", "one bit"])
def test_damage_is_noticed_and_named(folder, name, damage):
    content = bytearray((folder / name).read_bytes())
    if damage == "one bit":
        content[content.rindex(b"0")] ^= 1
    kept = {"empty": 0, "cut short": len(content) // 2}.get(damage)
    (folder / name).write_bytes(content[:kept])
    if damage == "missing":
        (folder / name).unlink()
    with pytest.raises(CitydeskError, match=f"damaged: {name}"):
        load_bundle(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "manifest.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(CitydeskError, match="Upgrade citydesk"):
        load_bundle(folder)


def test_an_unknown_kind_of_component_is_named(folder, monkeypatch):
    monkeypatch.delitem(Component.kinds, "SKNN")
    with pytest.raises(CitydeskError, match="unknown kind 'SKNN'"):
        load_bundle(folder)


def test_what_is_not_a_bundle_is_refused(tmp_path):
    with pytest.raises(CitydeskError, match="no bundle at"):
        load_bundle(tmp_path / "nowhere")
    save_components([Trending(10), SKNN()], tmp_path)
    with pytest.raises(CitydeskError, match="not a bundle"):
        load_bundle(tmp_path)


def test_saving_replaces_a_bundle_and_nothing_else(folder, tmp_path):
    model, notes = untrained(Trending(5)), tmp_path / "notes.txt"
    notes.write_text("mine")
    for taken in (tmp_path, notes):
        with pytest.raises(CitydeskError, match="a folder of its own"):
            save_bundle(model, taken)
    save_bundle(model, folder)
    assert load_bundle(folder).ranker().extractor.signals == model.ranker().extractor.signals
    assert (notes.read_text(), set(tmp_path.iterdir())) == ("mine", {folder, notes})


def test_a_save_that_fails_leaves_the_old_bundle(folder, monkeypatch):
    def disk_full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("citydesk.recommender.storage.save_file", disk_full)
    with pytest.raises(OSError, match="No space"):
        save_bundle(untrained(Trending(5)), folder)
    assert len(load_bundle(folder).recommend()) == 10


def test_a_subcategory_keeps_its_code_after_articles_were_refiled(model, tmp_path):
    first = model.catalogue.ids.names[0]
    model.add_articles(pd.DataFrame({"article_id": [first], "subcategory": ["refiled"]}))
    save_bundle(model, tmp_path / "bundle")
    loaded = load_bundle(tmp_path / "bundle")
    assert loaded.catalogue.subcategory.tolist() == model.catalogue.subcategory.tolist()
