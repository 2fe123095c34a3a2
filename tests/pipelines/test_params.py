import re
from pathlib import Path

import grimp
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from citydesk import CitydeskError
from citydesk.imports import PACKAGE, code_files
from citydesk.project.params import Params, check_params, load_params, override
from citydesk.project.scaffold import params_text, project_files

ROOT = Path(__file__).parents[2]


def load(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text)
    return load_params(tmp_path / "params.yaml")


def leaves(section, prefix=""):
    for name, field in type(section).model_fields.items():
        if isinstance(value := getattr(section, name), BaseModel):
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def test_the_repository_is_a_project_as_init_writes_it():
    for name, text in project_files(Params()).items():
        ours = (ROOT / name).read_text()
        assert text in ours if name == ".gitignore" else text == ours, f"{name}: `make params`"


def test_the_written_file_lists_every_setting_but_those_of_the_studies(tmp_path):
    text = params_text(Params())
    assert load(tmp_path, text) == Params()
    assert "studies" not in yaml.safe_load(text)
    for key, field in leaves(Params()):
        assert field.description, key
        if not key.startswith("studies."):
            section = yaml.safe_load(text)
            for part in key.split("."):
                section = section[part]


def test_a_setting_of_the_studies_is_written_once_it_is_set(tmp_path):
    params = override(Params(), ["studies.fusion.sasrec.epochs=2"])
    text = params_text(params)
    assert yaml.safe_load(text)["studies"] == {"fusion": {"sasrec": {"epochs": 2}}}
    assert load(tmp_path, text) == params


def test_the_manual_lists_the_settings_of_the_studies():
    page = (ROOT / "docs/studies.md").read_text()
    for key, _ in leaves(Params().studies):
        assert f"`{'.'.join(key.split('.')[:2])}`" in page, key


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.text(min_size=1))
def test_any_path_survives_the_file(path):
    params = check_params({"data": {"clicks": path}}, "test")
    assert check_params(yaml.safe_load(params_text(params)), "test") == params


@pytest.mark.parametrize("text", ["", "# nothing\n", "fusion:\n", "fusion:\n  gated:\n"])
def test_what_is_left_out_has_its_default(tmp_path, text):
    assert load(tmp_path, text) == Params()


def test_a_number_that_yaml_reads_as_text_is_a_number(tmp_path):
    params = load(tmp_path, "experts:\n  sasrec:\n    learning_rate: 1e-5\n")
    assert params.experts.sasrec.learning_rate == 1e-5
    assert params.fusion == Params().fusion


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "fusion: {gated: {epoch: 3}}",
            "'fusion.gated.epoch' is not a setting. Did you mean 'epochs'",
        ),
        ("colour: blue", "'colour' is not a setting. Remove it"),
        ("tuning: {trials: many}", "'tuning.trials' is 'many'"),
        ("tuning: {trials: -1}", "greater than or equal to 0"),
        ("tuning: {space: {dropout: {low: 0.5, high: 0.1}}}", "low must not exceed high"),
        ("tuning: {space: {dropout: []}}", "'tuning.space.dropout'"),
        ("seed: 1\nseed: 2", "'seed' twice"),
        ("seed: [", "not valid YAML"),
        ("- seed", "key: value"),
    ],
)
def test_a_mistake_is_named_in_one_line(tmp_path, text, said):
    with pytest.raises(CitydeskError) as refusal:
        load(tmp_path, text)
    assert said in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_password_is_refused_and_not_repeated(tmp_path):
    with pytest.raises(CitydeskError, match="MLFLOW_TRACKING_PASSWORD") as refusal:
        load(tmp_path, "tracking: {uri: 'http://desk:secret@localhost'}")
    assert "secret" not in str(refusal.value)


def test_overrides_are_typed_and_checked():
    changed = override(Params(), ["seed=3", "experts.context=[region]", "data.clicks=*.csv"])
    assert (changed.seed, changed.experts.context, changed.data.clicks) == (3, ("region",), "*.csv")
    for mistake in ("seed", "seed.deeper=1", "=1", "sed=1"):
        with pytest.raises(CitydeskError):
            override(Params(), [mistake])


@pytest.mark.parametrize("pipeline", ["dvc.yaml", "pipelines/dvc.yaml"])
def test_each_stage_names_its_code_and_the_settings_that_it_reads(pipeline):
    # These say where work is done. They are no reason to do it again.
    neutral = {"compute", "serving", "tracking"}
    for stage in yaml.safe_load((ROOT / pipeline).read_text())["stages"].values():
        module = stage["cmd"].split()[2].rpartition(".")[2]
        if module in ("fingerprint", "publish", "register"):
            continue
        assert f"artifacts/inputs/code/{module}" in stage["deps"]
        named = {dep.split("/")[-1].split(".")[0] for dep in stage["deps"] if "/params/" in dep}
        source = (PACKAGE / "pipelines" / f"{module}.py").read_text()
        read = set(re.findall(r"\bparams\.(\w+)", source)) & set(Params.model_fields)
        assert read - neutral <= named, module


def reached(stage):
    files = code_files(f"citydesk.pipelines.{stage}")
    return {file.relative_to(PACKAGE).as_posix() for file in files}


def test_every_import_is_followed():
    graph = grimp.build_graph("citydesk", cache_dir=None)
    for module in graph.modules - {
        "citydesk",
        "citydesk.project.params",
        "citydesk.project.settings",
    }:
        found = {
            ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)
            for file in code_files(module)
        }
        imported = {
            name
            for name in graph.find_modules_directly_imported_by(module)
            if not graph.find_children(name)
        }
        assert imported - found <= {"citydesk.project.params", "citydesk.project.settings"}, module


def test_a_stage_depends_on_the_code_that_it_reaches_and_no_more():
    assert {"experts/sknn.py", "experts/sasrec/training.py", "data/log.py"} <= reached("experts")
    assert "labels/prompt.txt" in reached("label")
    assert not any(file.startswith(("experts/", "fusion/")) for file in reached("label"))
    assert not any(file.startswith(("serving/", "labels/", "cli/")) for file in reached("experts"))


@pytest.mark.parametrize("stage", ["tune", "experts", "fusion"])
def test_training_depends_on_no_editorial_or_ingest_code_and_on_no_template(stage):
    unrelated = ("editorial/", "ingest/", "project/template/")
    assert [file for file in reached(stage) if file.startswith(unrelated)] == []


def test_the_reports_templates_count_as_its_code():
    templates = {f"report/templates/{file.name}" for file in PACKAGE.glob("report/templates/*")}
    assert templates and templates <= reached("report")
