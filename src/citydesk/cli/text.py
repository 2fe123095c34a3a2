"""Text for a terminal."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """A headline may hold control codes, which a terminal would obey."""
    return "".join(sign if sign.isprintable() or sign == "\n" else " " for sign in text)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    padded = ("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines)
    return printable("\n".join(padded))
