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
    """A module, and all that it can reach by imports, in an installed copy too."""
    reached: set[Path] = set()
    waiting = set(_files_of(module))
    while waiting := waiting - reached - SETTINGS:
        reached |= waiting
        waiting = {file for source in waiting if source.suffix == ".py" for file in _uses(source)}
    return sorted(reached)


@cache
def _uses(source: Path) -> frozenset[Path]:
    """What a file imports, and the prompts and templates beside it that it names."""
    modules, texts = [], set()
    for node in ast.walk(ast.parse(source.read_bytes(), source)):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            above = source.relative_to(PACKAGE.parent).parts[: -node.level] if node.level else ()
            base = ".".join([*above, *filter(None, [node.module])])
            modules += [f"{base}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Constant):
            texts.add(node.value)
    files = {file for module in modules for file in _files_of(module)}
    for entry in source.parent.iterdir():
        is_code = entry.suffix == ".py" or (entry / "__init__.py").exists()
        if entry.name in texts and not is_code:
            # Hidden files are an editor's.
            files.update(filter(Path.is_file, [entry, *entry.rglob("[!.]*")]))
    return frozenset(files)


def _files_of(module: str) -> Iterator[Path]:
    """The files that run when a module is imported. The package's own only holds `load`."""
    top, *parts = module.split(".")
    if top == PACKAGE.name:
        for depth in range(1, len(parts) + 1):
            path = PACKAGE.joinpath(*parts[:depth])
            yield from filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py")))
