"""Which of citydesk's files a module can reach, so that its results go stale when one changes."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent
# Every stage imports these, and through them all settings. Those are hashed apart, as values.
SETTINGS = {PACKAGE / "project/params.py", PACKAGE / "project/settings.py"}
# ruff allows no relative import. Parsing instead would add a tenth of a second to every start.
IMPORT = re.compile(r"^ *(?:from|import) (citydesk[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)


def code_files(module: str) -> list[Path]:
    """All that a module can reach by imports, and the prompts and templates beside that."""
    reached: set[Path] = set()
    waiting = set(_files_of(module))
    while waiting := waiting - reached - SETTINGS:
        reached |= waiting
        waiting = {file for source in waiting for file in _imports(source)}
    return sorted(reached.union(*map(_data_files, {source.parent for source in reached})))


def _data_files(package: Path) -> Iterator[Path]:
    for entry in package.glob("[!._]*"):  # neither an editor's hidden files nor Python's cache
        if entry.suffix != ".py" and not (entry / "__init__.py").exists():
            yield from _data_files(entry) if entry.is_dir() else [entry]


@cache
def _imports(source: Path) -> frozenset[Path]:
    found = IMPORT.findall(source.read_text("utf-8"))
    names = [f"{base}.{name}" for base, rest in found for name in re.findall(r"\w+", rest) or ["_"]]
    return frozenset(file for name in names for file in _files_of(name))


def _files_of(module: str) -> Iterator[Path]:
    """The files that run when a module is imported. The package's own only holds `load`."""
    top, *parts = module.split(".")
    if top == PACKAGE.name:
        for depth in range(1, len(parts) + 1):
            path = PACKAGE.joinpath(*parts[:depth])
            yield from filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py")))
