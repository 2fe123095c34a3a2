"""Run records: what a stage wants MLflow to know, as files that DVC caches with its outputs."""

import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from citydesk.errors import CitydeskError
from citydesk.files import write_atomically
from citydesk.project.folder import Project

FORMAT = 1
PARENT = "parent"


@dataclass
class Record:
    """One MLflow run. Records with the same kind and name are joined, from whichever stages.

    What a record of the kind `parent` holds goes to the run of the whole pipeline.
    Everyone with access to MLflow reads a record, so it holds no reader id.
    """

    name: str
    kind: str
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    artifacts: list[str] = field(default_factory=list)  # paths from the project's root
    children: list[Record] = field(default_factory=list)


def write_records(project: Project, stage: str, records: Iterable[Record]) -> None:
    folder = project.records(stage)
    shutil.rmtree(folder, ignore_errors=True)
    content = {"format": FORMAT, "records": [asdict(record) for record in records]}
    # numpy's scalars and arrays become plain numbers and lists
    text = json.dumps(content, indent=1, default=lambda value: value.tolist())
    write_atomically(folder / "records.json", text)


def read_records(project: Project, stage: str) -> list[Record]:
    path = project.records(stage) / "records.json"
    if not path.exists():
        return []
    content = json.loads(path.read_text())
    if content["format"] != FORMAT:
        raise CitydeskError(f"{path} is from another version of citydesk. Use `citydesk run`.")
    return [_record(fields) for fields in content["records"]]


def _record(fields: dict[str, Any]) -> Record:
    return Record(**{**fields, "children": [_record(child) for child in fields["children"]]})


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}} becomes {"a.b": 1}."""
    flat = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
