"""Tables that read as well in a terminal as on a page."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

MARKUP = re.compile(r"[\\|<>\[\]*`]")  # a category's name is the newsroom's text, and stays text
ABSENT = "-"


def table(columns: Mapping[str, Iterable[object]]) -> str:
    padded = []
    for heading, values in columns.items():
        cells = [_cell(value) for value in (heading, *values)]
        width = max(3, *map(len, cells))
        padded.append([cell.ljust(width) for cell in (cells[0], "-" * width, *cells[1:])])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))


def intervals(rows: pd.DataFrame, estimate: str = "difference") -> list[str]:
    values = rows[[estimate, "low", "high"]].to_numpy()
    return [f"{value:+.3f} ({low:+.3f} to {high:+.3f})" for value, low, high in values]


def figures(rows: Iterable[Iterable[float] | None]) -> list[str]:
    return [ABSENT if row is None else " / ".join(map(_cell, row)) for row in rows]


def page(title: str, notes: Sequence[str], parts: Iterable[str]) -> str:
    listed = "\n".join(f"- {_cell(note)}" for note in notes)
    return "\n\n".join(filter(None, [f"# {title}", listed, *parts])) + "\n"


def _cell(value: object) -> str:
    text = f"{value:.3f}" if isinstance(value, float) else " ".join(str(value).split())
    return MARKUP.sub(r"\\\g<0>", text)
