"""The settings that tuning found: the tune stage's output, and what `citydesk tune` keeps."""

import json
from typing import Any, Literal

from pydantic import Field, ValidationError

from citydesk.errors import CitydeskError
from citydesk.experts.settings import SASRecSettings
from citydesk.project.folder import Project, write_atomically
from citydesk.project.settings import TuningSettings
from citydesk.settings import Settings

FORMAT = 1
GLOBAL = "global"


class Findings(Settings):
    format: Literal[1] = 1
    segments: dict[str, dict[str, Any]] = Field(default_factory=dict)


def write_tuned(
    project: Project, default: SASRecSettings, segments: dict[str, SASRecSettings]
) -> None:
    content = {
        "format": FORMAT,
        "default": default.model_dump(mode="json"),
        "segments": {name: each.model_dump(mode="json") for name, each in segments.items()},
    }
    write_atomically(project.tuned, json.dumps(content, indent=2))


def tuned_settings(project: Project, segment: str = GLOBAL) -> SASRecSettings:
    """A segment that was not tuned by itself gets the global model's settings."""
    content = json.loads(project.tuned.read_text())
    return SASRecSettings.model_validate(content["segments"].get(segment, content["default"]))


def read_findings(project: Project, tuning: TuningSettings) -> dict[str, dict[str, Any]]:
    """For each segment that `citydesk tune` has searched, the best values of what is searched."""
    return {
        segment: {name: value for name, value in found.items() if name in tuning.space}
        for segment, found in _findings(project).segments.items()
    }


def keep_finding(project: Project, segment: str, found: dict[str, Any]) -> None:
    findings = Findings(segments=_findings(project).segments | {segment: found})
    write_atomically(project.findings, findings.model_dump_json(indent=2) + "\n")


def _findings(project: Project) -> Findings:
    if not project.findings.exists():
        return Findings()
    try:
        return Findings.model_validate_json(project.findings.read_bytes())
    except ValidationError:
        raise CitydeskError(
            f"{project.findings.name} is damaged, or from another version of citydesk. "
            "Delete it, and use `citydesk tune` again."
        ) from None
