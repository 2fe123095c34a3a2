"""From what the user typed to the files that it names."""

import glob
from pathlib import Path

from citydesk.errors import CitydeskError

# Exports come with marker files (_SUCCESS), lock files (~$a.xlsx), checksums and notes.
_IGNORED_PREFIXES = (".", "_", "~$")
_IGNORED_SUFFIXES = (".dvc", ".crc", ".md", ".md5", ".sha256", ".pdf", ".ini", ".db")
_EBNERD_FILES = ("articles.parquet", "train/history.parquet", "validation/history.parquet")


def is_address(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def find_files(source: str, root: Path) -> list[Path]:
    """A file, every file under a folder, or the matches of a glob, in order of name."""
    if "://" in source:
        raise CitydeskError(f"{source} is not a file on this computer. Download it first.")
    path = root / Path(source).expanduser()
    if path.is_file():
        return [path]
    pattern = glob.escape(source) if path.exists() else source
    names = glob.glob(str(Path(pattern).expanduser()), root_dir=root, recursive=True)  # noqa: PTH207
    if not names:
        raise CitydeskError(f"{path} does not exist. Give a file, a folder or a glob.")
    files = sorted({file for name in names for file in _data_files(root / name)})
    if not files:
        raise CitydeskError(f"{path} holds no files. Put the export there.")
    return files


def _data_files(path: Path) -> list[Path]:
    return [
        file
        for file in (path, *path.rglob("*"))
        if file.is_file()
        and not any(part.startswith(_IGNORED_PREFIXES) for part in file.relative_to(path).parts)
        and not file.name.upper().startswith((*_IGNORED_PREFIXES, "README"))
        and file.suffix.lower() not in _IGNORED_SUFFIXES
    ]


def ebnerd_files(source: str, root: Path) -> list[Path]:
    """The articles, then the two histories. Unzipping may have added one more folder."""
    folder = root / Path(source).expanduser()
    inner = list(folder.glob("*/articles.parquet"))
    if len(inner) == 1 and not (folder / "articles.parquet").exists():
        folder = inner[0].parent
    missing = [name for name in _EBNERD_FILES if not (folder / name).is_file()]
    if missing:
        raise CitydeskError(
            f"{folder} is not an EB-NeRD download: it has no {', '.join(missing)}.\n"
            "Unzip ebnerd_demo, ebnerd_small or ebnerd_large from recsys.eb.dk and name its folder."
        )
    return [folder / name for name in _EBNERD_FILES]
