"""The files of a new project."""

import json
import math
import re
import shutil
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from citydesk.errors import CitydeskError
from citydesk.files import write_atomically
from citydesk.project.folder import STUDIES, TEMPLATE_RECORD
from citydesk.project.params import Params

TEMPLATE = Path(__file__).with_name("template")
# The template's name for each file that `citydesk run` keeps up to date.
GENERATED = {
    "dvc.yaml": "pipeline.yaml",
    STUDIES: "studies.yaml",
    ".dvc/config": "dvc-config",
    ".dvc/.gitignore": "dvc-gitignore",
    ".dvc/plots/curves.json": "curves.json",
    ".dvc/plots/leaderboard.json": "leaderboard.json",
    ".dvcignore": "dvcignore",
    ".gitignore": "gitignore",
}
# These are the newsroom's from the start.
STARTERS = {
    "editorial.yaml": "editorial.yaml",
    "labelling/corrections.csv": "corrections.csv",
    "labelling/keywords.csv": "keywords.csv",
}
HEADER = (
    "# The settings of this project. One that you leave out has its default.\n"
    "# Try a change without editing this file: citydesk run -S fusion.gated.epochs=6\n"
)
WIDTH = 100


def project_files(params: Params) -> dict[str, str]:
    copies = {name: (TEMPLATE / source).read_text("utf-8") for name, source in STARTERS.items()}
    generated = {name: (TEMPLATE / source).read_text("utf-8") for name, source in GENERATED.items()}
    record = json.dumps(generated, indent=1) + "\n"  # by which an upgrade tells the user's edits
    return {"params.yaml": params_text(params), TEMPLATE_RECORD: record, **copies, **generated}


def require_vacant(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise CitydeskError(f"{folder} is a file. Name a folder for the project.")
    for name in ("dvc.yaml", "params.yaml"):
        if (folder / name).exists():
            raise CitydeskError(f"{folder} already has a {name}. Edit it, or name another folder.")


def write_project(folder: Path, params: Params) -> None:
    """A file that is already there is kept; a list of ignored files is added to."""
    files = project_files(params)
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.write_text(text, "utf-8")
        elif name.endswith("ignore"):
            path.write_bytes(path.read_bytes() + b"\n" + text.encode())
    if shutil.which("git"):
        _commit(folder, list(files))


def _commit(folder: Path, names: list[str]) -> None:
    """`dvc exp run` and `dvc metrics diff` need a commit. Someone's own repository gets none."""

    def git(*arguments: str) -> int:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True).returncode

    if git("check-ignore", "dvc.yaml") == 1:  # inside a repository, which will track it
        return
    git("init")
    git("add", *names)
    anonymous = ["-c", "user.name=citydesk", "-c", "user.email=citydesk@localhost"]
    git(*(anonymous if git("config", "user.email") else []), "commit", "-m", "Start the project")


def params_text(params: Params) -> str:
    """params.yaml, with each setting's description as its comment."""
    values = params.model_dump(mode="json", exclude={"studies"})
    # Few newsrooms run the studies, so only what was set of them is listed.
    values |= params.model_dump(mode="json", include={"studies"}, exclude_defaults=True)
    return HEADER + "".join(f"{line}\n" for line in _lines(params, values, ""))


def _lines(section: BaseModel, values: dict[str, Any], indent: str) -> Iterator[str]:
    for name, value in values.items():
        inner, field = getattr(section, name), type(section).model_fields[name]
        if not indent:
            yield ""
        if isinstance(inner, BaseModel):
            yield from _commented(f"{name}:", field.description, indent)
            yield from _lines(inner, value, indent + "  ")
        elif isinstance(value, dict) and value:
            yield from _commented(f"{name}:", field.description, indent)
            yield from (f"{indent}  {_flow(key)}: {_flow(each)}" for key, each in value.items())
        else:
            yield from _commented(f"{name}: {_flow(value)}", field.description, indent)


def _commented(line: str, comment: str | None, indent: str) -> list[str]:
    comment = re.sub(r"(?<!\.)\.$", "", comment or "")
    beside = f"{indent}{line}  # {comment}" if comment else indent + line
    if len(beside) <= WIDTH or not comment:
        return [beside]
    above = textwrap.wrap(comment, WIDTH - len(indent) - 2)
    return [*(f"{indent}# {part}" for part in above), indent + line]


def _flow(value: Any) -> str:
    options: Any = {"width": math.inf, "allow_unicode": True, "sort_keys": False}
    return yaml.safe_dump([value], default_flow_style=True, **options).strip()[1:-1]


if __name__ == "__main__":
    # The repository's root is a project too. Its .gitignore has lines of its own.
    for name, text in project_files(Params()).items():
        if name != ".gitignore":
            write_atomically(Path(name), text)
