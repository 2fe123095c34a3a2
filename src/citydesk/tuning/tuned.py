"""The settings that tuning found: the tune stage's output, and what `citydesk tune` keeps."""

from typing import Any, Literal

from pydantic import Field, ValidationError

from citydesk.errors import CitydeskError
from citydesk.experts.settings import SASRecSettings
from citydesk.files import write_atomically
from citydesk.project.folder import Project
from citydesk.settings import Settings


class TunedSettings(Settings):
    """The tune stage's output."""

    format: Literal[1] = 1
    default: SASRecSettings
    segments: dict[str, SASRecSettings]


class BestParams(Settings):
    """The best values that `citydesk tune` has found: SASRec's by segment, and the ranker's."""

    format: Literal[1] = 1
    segments: dict[str, dict[str, Any]] = Field(default_factory=dict)
    gated: dict[str, Any] = Field(default_factory=dict)
    gated_instead_of: dict[str, Any] = Field(default_factory=dict)  # what params.yaml said then


def tuned_settings(project: Project, segment: str) -> SASRecSettings:
    """A segment that was not tuned by itself gets the global model's settings."""
    tuned = TunedSettings.model_validate_json(project.tuned.read_bytes())
    return tuned.segments.get(segment, tuned.default)


def read_best_params(project: Project) -> BestParams:
    try:
        return BestParams.model_validate_json(project.best_params.read_bytes())
    except FileNotFoundError:
        return BestParams()
    except ValidationError:
        raise CitydeskError(
            f"{project.best_params.name} is damaged, or from another version of citydesk. "
            "Delete it, and use `citydesk tune` again."
        ) from None


def save_best_params(project: Project, **changes: dict[str, Any]) -> None:
    best = read_best_params(project).model_copy(update=changes)
    write_atomically(project.best_params, best.model_dump_json(indent=2) + "\n")
