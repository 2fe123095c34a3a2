"""params.yaml: every setting of a project, typed. What the file leaves out has its default."""

import difflib
import json
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, Field, ValidationError

from citydesk.bounded_yaml import BoundedComposer
from citydesk.compute.settings import ComputeSettings
from citydesk.data.settings import SegmentSettings, WindowSettings
from citydesk.data.synthetic.settings import SyntheticSettings
from citydesk.errors import CitydeskError
from citydesk.evaluation.settings import EvaluationSettings
from citydesk.experts.settings import ExpertSettings
from citydesk.fusion.settings import FusionSettings
from citydesk.ingest.settings import SourceSettings
from citydesk.labels.settings import LabelSettings
from citydesk.project.settings import (
    ServingSettings,
    TrackingSettings,
    TuningSettings,
    ValidationSettings,
)
from citydesk.settings import Settings
from citydesk.studies.settings import StudySettings

OVERRIDES = "CITYDESK_OVERRIDES"


class Params(Settings):
    seed: int = Field(0, ge=0, lt=2**31, description="The same seed gives the same results")
    data: SourceSettings = Field(SourceSettings(), description="The newsroom's files")
    synthetic: SyntheticSettings = Field(
        SyntheticSettings(), description="The newspaper that stands in when there are no files"
    )
    labels: LabelSettings = Field(LabelSettings(), description="Which articles are local")
    windows: WindowSettings = Field(WindowSettings(), description="How the log is cut by time")
    segments: SegmentSettings = Field(
        SegmentSettings(), description="Which categories and localities get experts"
    )
    validation: ValidationSettings = Field(
        ValidationSettings(), description="Checks on the data, before any training"
    )
    tuning: TuningSettings = Field(
        TuningSettings(), description="Optuna's searches for better settings"
    )
    experts: ExpertSettings = Field(ExpertSettings(), description="The models that score articles")
    fusion: FusionSettings = Field(
        FusionSettings(), description="The models that join the experts' scores"
    )
    evaluation: EvaluationSettings = Field(EvaluationSettings(), description="Replay")
    studies: StudySettings = Field(StudySettings(), description="The two papers")
    serving: ServingSettings = Field(ServingSettings(), description="The HTTP service")
    compute: ComputeSettings = Field(ComputeSettings(), description="Where the work is done")
    tracking: TrackingSettings = Field(TrackingSettings(), description="MLflow")


def load_params(path: Path) -> Params:
    """The file's settings, and on top of them those that `citydesk run -S` hands to its stages."""
    params = check_params(_read_yaml(path), path.name)
    return override(params, _overrides()) if _overrides() else params


def _overrides() -> list[str]:
    return json.loads(os.environ.get(OVERRIDES, "[]"))


def override(params: Params, assignments: Iterable[str]) -> Params:
    """Apply texts like `fusion.gated.epochs=5`. The values are YAML."""
    written = params.model_dump(mode="json")
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        *sections, name = key.strip().split(".")
        section = written
        for part in sections:
            section = section.setdefault(part, {}) if isinstance(section, dict) else None
        if not equals or not name or not isinstance(section, dict):
            raise CitydeskError(f"-S {assignment} names no setting. Write it like -S seed=1.")
        try:
            section[name] = yaml.load(text, _Loader)
        except yaml.YAMLError, ValueError:
            section[name] = text  # such as a glob that starts with *
    return check_params(written, "-S")


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        written = yaml.load(path.read_bytes(), _Loader)
    except FileNotFoundError:
        raise CitydeskError(f"{path} is missing. Restore it; an empty file will do.") from None
    except (yaml.YAMLError, ValueError) as error:  # such as a date in month 13
        problem = " ".join(str(error).split())
        raise CitydeskError(f"{path.name} is not valid YAML: {problem}. Correct it.") from None
    if not isinstance(written, dict | None):
        raise CitydeskError(f"{path.name} must hold `key: value` lines. Correct it.")
    return _without_empty_sections(written or {}, Params())


class _Loader(BoundedComposer, yaml.SafeLoader):
    """PyYAML lets a second `fusion:` silently replace the first."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        if twice := [key for key, count in keys.items() if count > 1]:
            raise yaml.YAMLError(f"it names '{twice[0]}' twice in one section")
        return super().construct_mapping(node, deep)


def _without_empty_sections(written: dict[str, Any], defaults: BaseModel) -> dict[str, Any]:
    """A section whose lines are all commented out reads as null."""
    kept = {}
    for key, value in written.items():
        section = getattr(defaults, str(key), None)
        if isinstance(section, BaseModel) and isinstance(value, dict | None):
            value = _without_empty_sections(value or {}, section)
        kept[key] = value
    return kept


def check_params(written: dict[str, Any], origin: str) -> Params:
    try:
        params = Params.model_validate(written)
    except ValidationError as error:
        raise CitydeskError(f"{origin}: {_explain(error.errors()[0])}") from None
    if params.data.synthetic and (params.serving.feed or params.serving.hosts):
        raise CitydeskError(
            f"{origin}: 'serving.{'feed' if params.serving.feed else 'hosts'}' would mix a real "
            "site's stories with the synthetic newspaper's.\n"
            "Name the site's feed or WordPress address in data.articles, or remove the setting."
        )
    return params


def _explain(error: Any) -> str:
    path = [str(part) for part in error["loc"]]
    key = ".".join(part for part in path if "[" not in part and part != "Range")  # no union's name
    if error["type"] != "extra_forbidden":
        rule = error["msg"].removeprefix("Value error, ").rstrip(".")
        # An address may hold a password, and people paste keys into the LLM's settings.
        private = "llm" in path or "://" in str(error["input"])
        shown = "" if private or isinstance(error["input"], dict) else f" is {error['input']!r}"
        return f"'{key}'{shown}. {rule[0].upper()}{rule[1:]}." if shown else f"'{key}': {rule}."
    section: Any = Params()
    for part in path[:-1]:
        section = getattr(section, part, None)
    known = list(type(section).model_fields) if isinstance(section, BaseModel) else []
    if close := difflib.get_close_matches(path[-1], known, n=1):
        return f"'{key}' is not a setting. Did you mean '{close[0]}'?"
    others = f", or use {', '.join(known)}" if known else ""
    return f"'{key}' is not a setting. Remove it{others}."


def experiment_name() -> str | None:
    """What `citydesk run -S` or `dvc exp run` is trying, if one of them started this stage."""
    return " ".join(_overrides()) or os.environ.get("DVC_EXP_NAME")
