"""Limits that keep a small file from taking all the time and memory."""

from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_LZMA, ZIP_STORED, ZipFile

from citydesk.errors import CitydeskError

MAX_ROW_LENGTH = 10_000_000
MAX_DEPTH = 100
# Real exports unpack to less than 100 times their size.
MAX_EXPANSION = 250
FREELY_UNPACKED_BYTES = 50_000_000

GZIP, BZIP2, ZSTD, XZ, ZIP = b"\x1f\x8b", b"BZh", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"PK\x03\x04"
_ZIP_METHODS, _ENCRYPTED = (ZIP_STORED, ZIP_DEFLATED, ZIP_BZIP2, ZIP_LZMA), 1


def check_expansion(name: str, packed: int, unpacked: float) -> None:
    if unpacked > max(FREELY_UNPACKED_BYTES, MAX_EXPANSION * packed):
        raise CitydeskError(
            f"{name} unpacks to more than the limit of {MAX_EXPANSION} times its size. "
            "If it is sound, save it as CSV or JSON Lines without compression."
        )


def refuse_if_compressed(unpacked: bytes, name: str) -> None:
    if unpacked.startswith((GZIP, BZIP2, ZSTD, XZ, ZIP)):
        raise CitydeskError(
            f"{name} is compressed once more than can be read: the limit is one layer. "
            "Unpack it, and name the file that it holds."
        )


def refuse_if_unreadable(archive: ZipFile, name: str) -> None:
    for member in archive.infolist():
        if member.flag_bits & _ENCRYPTED or member.compress_type not in _ZIP_METHODS:
            raise CitydeskError(
                f"{name} has a password, or an unusual kind of compression. "
                "Unzip it and name the file that it holds, or save it again."
            )


def too_deep_error(name: str) -> CitydeskError:
    return CitydeskError(
        f"{name} is nested deeper than the limit of {MAX_DEPTH} levels. Export flatter records."
    )


def long_row_error(name: str) -> CitydeskError:
    return CitydeskError(
        f"{name} has a line longer than the limit of {MAX_ROW_LENGTH:,} characters. "
        "Write one record on each line."
    )
