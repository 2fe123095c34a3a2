"""What every file format offers: named columns, in batches."""

import io
import lzma
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from citydesk.data import tables
from citydesk.errors import CitydeskError
from citydesk.ingest.formats import limits

MAX_FIELD_LENGTH = 1_000_000
HEADER_SEARCH_ROWS = 50
_COMPRESSIONS = {limits.GZIP: "gzip", limits.BZIP2: "bz2", limits.ZSTD: "zstd"}
_PARSER_ERRORS = (
    UnicodeError,
    OSError,
    EOFError,
    pa.ArrowException,
    BadZipFile,
    lzma.LZMAError,
    zlib.error,
)

ColumnBatch = dict[str, pa.Array]


@dataclass
class Origin:
    """Where values came from, for error messages."""

    path: Path

    def locate(self, value: str) -> str:
        return self.path.name


class SourceTable(Origin, ABC):
    """One file. A nested field is a column with a dotted name, such as geo.region."""

    format: str
    columns: list[str]
    rows: int | None = None  # where the file states it
    progress = 0.0  # the share that has been read
    damaged = 0
    damaged_example = ""

    @abstractmethod
    def batches(self, columns: Sequence[str]) -> Iterator[ColumnBatch]:
        """In the file's own types, which `text_array` turns into text."""

    def find_more_columns(self) -> None:
        """Where there is no header, look past the first rows."""

    def read(self, columns: Sequence[str]) -> pd.DataFrame:
        """The whole file as text. A damaged row is an error."""
        parts = [
            pa.table({name: text_array(cells, self.path) for name, cells in batch.items()})
            for batch in self.batches(columns)
        ]
        self.raise_if_damaged()
        header = pa.table({column: pa.array([], pa.string()) for column in columns})
        return pa.concat_tables([header, *parts]).to_pandas()

    def count_damage(self, text: str, rows: int = 1) -> None:
        self.damaged += rows
        self.damaged_example = self.damaged_example or text.strip()

    def raise_if_damaged(self) -> None:
        if self.damaged:
            raise CitydeskError(
                f"{self.locate(self.damaged_example)} does not fit the file's columns "
                f"({self.damaged:,} such rows): {shorten(self.damaged_example)!r}.\n"
                "Mend it or export the file again. Text that holds the separator needs quotes.",
                private=repr(shorten(self.damaged_example)),
            )


@dataclass
class TextTable(SourceTable):
    """A file of lines, compressed or not."""

    encoding: str

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        with open_bytes(self.path) as (stream, self._file):
            yield io.TextIOWrapper(stream, self.encoding, newline="")

    def note_progress(self, unpacked: int) -> None:
        self.progress = self._file.tell() / self._file.size()
        limits.check_expansion(self.path.name, self._file.tell(), unpacked)

    def locate(self, value: str) -> str:
        wanted = re.compile(rf"(?<![\w:/.-]){re.escape(value[:200].splitlines()[0])}")
        with self.text() as text:
            lines, unpacked = iter(lambda: text.readline(limits.MAX_ROW_LENGTH), ""), 0
            for number, line in enumerate(lines, 1):
                if wanted.search(line):
                    return f"{self.path.name}, line {number}"
                self.note_progress(unpacked := unpacked + len(line))
        return self.path.name


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[pa.NativeFile, pa.NativeFile]]:
    """The content, and the file beneath it, whose position tells the progress."""
    with pa.OSFile(str(path)) as file:
        start = file.read(6)
        file.seek(0)
        if start.startswith(limits.XZ):
            with lzma.open(file) as content:
                yield pa.PythonFile(content, mode="r"), file
        elif start.startswith(limits.ZIP):
            with ZipFile(file) as archive, archive.open(_only_member(archive, path)) as member:
                yield pa.PythonFile(member, mode="r"), file
        else:
            codec = next((c for mark, c in _COMPRESSIONS.items() if start.startswith(mark)), None)
            yield pa.input_stream(file, codec), file


def _only_member(archive: ZipFile, path: Path) -> str:
    limits.refuse_if_unreadable(archive, path.name)
    names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
    if len(names) != 1:
        raise CitydeskError(f"{path.name} holds {len(names)} files. Unzip it and name the folder.")
    return names[0]


@contextmanager
def explain_read_errors(path: Path, encoding: str, setting: str | None) -> Iterator[None]:
    """Turn what a parser raises into a message. `setting` is the one that names the encoding."""
    try:
        yield
    except RecursionError:
        raise limits.too_deep_error(path.name) from None
    except _PARSER_ERRORS as error:
        cause = shorten(str(error).strip().partition("\n")[0])
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            option = f", or set {setting} to its encoding (cp1252 or utf-16 from Excel)"
            raise CitydeskError(
                f"{path.name} is not {encoding.upper()} text.\n"
                f"Save it as UTF-8{option if setting else ''}."
            ) from None
        raise CitydeskError(
            f"{path.name} cannot be read: {cause}.\nCheck the file, or export it again."
        ) from None


class EmptyFileError(CitydeskError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path.name} is empty. Save or export it again.")


def too_long_error(path: Path, limit: int) -> CitydeskError:
    return CitydeskError(
        f"{path.name} has a field longer than the limit of {limit:,} characters. "
        "Shorten it, or look for a quote that is never closed."
    )


def text_array(values: pa.Array, path: Path, limit: int = MAX_FIELD_LENGTH) -> pa.Array:
    """Never null, only empty. 7.0 is "7", a binary id is hexadecimal, and a list is "a|b"."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        return text_array(values.dictionary_decode(), path, limit)
    if pa.types.is_floating(kind) or pa.types.is_nested(kind) or "binary" in str(kind):
        values = pa.array(map(cell_text, values.to_pylist()), pa.string())
    text = pc.fill_null(values.cast(pa.string()), "")
    if (pc.max(pc.binary_length(text)).as_py() or 0) > limit < pc.max(pc.utf8_length(text)).as_py():
        raise too_long_error(path, limit)
    return text


def strip_float_suffix(text: pa.Array) -> pa.Array:
    """A program that stored a whole column of ids as decimal numbers wrote 7 as 7.0."""
    if all(
        pc.all(pc.match_substring_regex(part, r"^(\d+\.0)?$")).as_py()
        for part in (text[:100], text)
    ):
        return pc.replace_substring(text, ".0", "")
    return text


def cell_text(value: object) -> str:
    if isinstance(value, list):
        return "|".join(map(cell_text, value))
    if isinstance(value, bytes):
        return value.decode() if re.fullmatch(rb"[ -~]*", value) else value.hex()
    return tables.as_text(value)


def plain_name(header: str) -> str:
    """'Reader ID', 'readerId' and 'reader.id' are reader_id."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1_\2", header))).lower()


def name_key(header: str) -> str:
    """What is compared: 'UserID', 'userid' and 'user id' are one name."""
    return "".join(filter(str.isalnum, header.casefold()))


def header_score(cells: Sequence[str], known: frozenset[str]) -> int:
    return len(known.intersection(map(name_key, cells)))


def header_names(cells: Sequence[str]) -> list[str]:
    """Every column gets a name of its own."""
    names: dict[str, None] = {}
    for place, cell in enumerate(map(str.strip, cells), 1):
        names[f"{cell}#{place}" if not cell or cell in names else cell] = None
    return list(names)


def shorten(text: str, limit: int = 160) -> str:
    """One printable line, for a message."""
    line = "".join(letter if letter.isprintable() else " " for letter in text[:limit])
    return f"{line}..." if len(text) > limit else line
