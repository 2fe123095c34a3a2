"""Hashes of files and of code, so that results go stale when either changes."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent
# These import the whole package. A stage's settings are hashed apart, defaults included.
HUBS = {PACKAGE / "__init__.py", PACKAGE / "project/params.py", PACKAGE / "project/settings.py"}
# The modules in these folders have little to do with each other, so each counts by itself.
LOOSE = {
    PACKAGE,
    PACKAGE / "project",
    PACKAGE / "tracking",
    PACKAGE / "pipelines",
    PACKAGE / "serving",
}


def digest(*parts: str | Path) -> str:
    """A short hash of texts, of files, and of everything in folders."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            total.update(hashlib.sha256(part.encode()).digest())
        elif part.is_dir():
            files = sorted(file for file in part.rglob("*") if file.is_file())
            named = (each for file in files for each in (file.relative_to(part).as_posix(), file))
            total.update(digest(*named).encode())
        else:
            with part.open("rb") as content:
                total.update(hashlib.file_digest(content, "sha256").digest())
    return total.hexdigest()[:16]


def code_hash(module: str) -> str:
    """One hash of a module and of all our code that it can reach, in an installed copy too."""
    return digest(*code_files(module))


def code_files(module: str) -> list[Path]:
    reached: set[Path] = set()
    waiting = set(_files_of(module))
    while waiting := waiting - reached - HUBS:
        reached |= waiting
        waiting = {file for source in waiting for file in _imports(source)}
    # The rest of a library folder counts too: it holds prompts, templates and late imports.
    folders = {source.parent for source in reached} - LOOSE
    return sorted(reached.union(*map(_contents, folders)))


def _contents(folder: Path) -> Iterator[Path]:
    """A folder's files, less its caches, an editor's hidden files and the packages inside it."""
    for entry in folder.iterdir():
        if entry.name.startswith((".", "__pycache__")):
            continue
        if entry.is_file():
            yield entry
        elif not (entry / "__init__.py").exists():
            yield from _contents(entry)


def _files_of(module: str) -> Iterator[Path]:
    """The files that run when a name like citydesk.experts.sknn is imported."""
    top, *parts = module.split(".")
    if top == PACKAGE.name:
        for depth in range(1, len(parts) + 1):
            path = PACKAGE.joinpath(*parts[:depth])
            yield from filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py")))


@cache
def _imports(source: Path) -> frozenset[Path]:
    names = []
    for node in ast.walk(ast.parse(source.read_bytes(), source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            above = source.relative_to(PACKAGE.parent).parts[: -node.level] if node.level else ()
            base = ".".join([*above, *filter(None, [node.module])])
            names += [f"{base}.{alias.name}" for alias in node.names]
    return frozenset(file for name in names for file in _files_of(name))
