"""Which of citydesk's files a stage can run or read."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from citydesk.project import params, settings

PACKAGE = Path(__file__).parents[1]
# Every stage imports these, and through them all settings. Those are hashed apart, as values.
SETTINGS = {Path(params.__file__), Path(settings.__file__)}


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
    names = []
    for node in ast.walk(ast.parse(source.read_bytes(), source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):  # ruff allows no relative import
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return frozenset(file for name in names for file in _files_of(name))


def _files_of(module: str) -> Iterator[Path]:
    """The files that run when a module is imported. The package's own only holds `load`."""
    top, *parts = module.split(".")
    if top == PACKAGE.name:
        for depth in range(1, len(parts) + 1):
            path = PACKAGE.joinpath(*parts[:depth])
            yield from filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py")))
