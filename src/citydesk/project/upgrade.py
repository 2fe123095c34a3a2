"""Bring a project's generated files up to date, and keep the user's edits.

This is a three-way merge of the template that the project had, today's, and the user's file.
Wherever the user and the template both changed something, the user's change stands.
"""

import io
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.util import load_yaml_guess_indent

from citydesk.errors import CitydeskError
from citydesk.files import write_atomically
from citydesk.project.folder import STUDIES, TEMPLATE_RECORD, Project
from citydesk.project.params import Params
from citydesk.project.scaffold import TEMPLATE, project_files

FIRST_TEMPLATE = TEMPLATE / "0.1.0.json"  # that release's projects hold no record of theirs
ANY_TEXT = ("utf-8", "surrogateescape")  # an ignore file may name a file in any encoding


def upgrade(project: Project) -> list[str]:
    """Return the files that changed. A second call finishes what a killed one began."""
    changed = {STUDIES} if _move_studies(project) else set()
    # `git stash` brings 0.1.0's files back, and leaves the upgrade's untracked ones beside them.
    has_record = project.template_record.exists() and not changed
    record = project.template_record if has_record else FIRST_TEMPLATE
    try:
        former = json.loads(record.read_bytes())
    except ValueError:
        raise CitydeskError(f"{record} is damaged. Restore it, or delete it.") from None
    current = project_files(Params())[TEMPLATE_RECORD]
    for name, new in json.loads(current).items():
        path = project.studies if name == STUDIES else project.root / name
        old, own = former.get(name, ""), path.read_text(*ANY_TEXT) if path.exists() else ""
        removed = old and not path.exists()
        if new != old and not removed and (text := _merge_file(path, old, new, own)) != own:
            write_atomically(path.resolve(), text.encode(*ANY_TEXT))
            changed.add(path.relative_to(project.root).as_posix())
    if record == FIRST_TEMPLATE or former != json.loads(current):
        write_atomically(project.template_record, current)  # last, in case of a kill
    return sorted(changed)


def _move_studies(project: Project) -> bool:
    """They stay in studies/ if their place is taken, or if they may use a file beside them."""
    source, target = project.studies, project.root / STUDIES
    beside = {file.name for file in source.parent.glob("[!.]*")} - {"dvc.yaml", "dvc.lock"}
    if source == target:
        return False
    if target.exists() and b"citydesk.pipelines.study" in target.read_bytes():
        if target.read_bytes() != source.read_bytes():
            raise CitydeskError(f"Both {source} and {target} hold the studies. Delete one.")
    elif target.exists() or beside:
        return False
    target.parent.mkdir(exist_ok=True)
    with suppress(FileNotFoundError):
        source.with_suffix(".lock").replace(target.with_suffix(".lock"))
    source.replace(target)
    with suppress(OSError):
        source.parent.rmdir()
    return True


def _merge_file(path: Path, old: str, new: str, own: str) -> str:
    if own == old:
        return new
    if path.name.endswith("ignore"):
        return "\n".join(_merge(old.splitlines(), new.splitlines(), own.splitlines())) + "\n"
    try:
        return _merge_yaml(old, new, own) if path.suffix == ".yaml" else own
    except YAMLError as error:
        problem = " ".join(str(error).split())
        raise CitydeskError(f"{path} is not valid YAML: {problem}. Correct it.") from None


def _merge_yaml(old: str, new: str, own: str) -> str:
    yaml, written = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 10_000
    content, indent, offset = load_yaml_guess_indent(own, yaml=yaml)
    merged = _merge(yaml.load(old), yaml.load(new), content)
    if merged == yaml.load(own):
        return own
    yaml.indent(sequence=indent, offset=offset)
    yaml.dump(merged, written)
    # A comment belongs to the entry before it, and would vanish with an entry that was dropped.
    text, comments = written.getvalue(), re.findall(r"(?<!\S)#.*\n?", own)
    return text + "".join(each for each in comments if each not in text and each not in old)


def _merge(old: Any, new: Any, own: Any) -> Any:
    """Apply to `own` what changed from `old` to `new`."""
    if not any(all(isinstance(each, kind) for each in (old, new, own)) for kind in (dict, list)):
        return new if own == old != new else own
    before, after = _keys(old), _keys(new)
    for name in before | after:
        key = _keys(own).get(name)
        if name not in before and key is None:
            # Never last in its section, where it would follow the comment on the next one.
            position = min(list(after).index(name), len(own) - 1)
            entry = (name, new[name]) if isinstance(own, dict) else (new[after[name]],)
            own.insert(position, *entry)
        elif name in before and key is not None:
            if name in after and old[before[name]] != new[after[name]]:
                own[key] = _merge(old[before[name]], new[after[name]], own[key])
            elif name not in after and own[key] == old[before[name]]:
                del own[key]
    return own


def _keys(entries: Any) -> dict[str, Any]:
    """Each entry's name, and its key or index. In a list, `a.csv: {persist: true}` is a.csv."""
    if isinstance(entries, dict):
        return {key: key for key in entries}
    names = (next(iter(entry), "") if isinstance(entry, dict) else entry for entry in entries)
    return {str(name): index for index, name in enumerate(names)}
