"""Three kinds of chart, as inline SVG.

Each is drawn for a phone, with labels above the marks, and a wider page scales it up. Every value
is written out and every verdict has a shape, so that no chart needs its colours.
"""

import io
import math
import unicodedata
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, MaxNLocator

from citydesk.report.gains import MIN_CLICKS, Gain
from citydesk.report.words import change

WIDTH, ROW_HEIGHT = 350, 40  # in points
ROW_LENGTH = 47  # in characters
INK, MUTED, RULE, PAPER = "#1d2329", "#59636e", "#d9d6cf", "#ffffff"
BLUE, RUST, GREY = "#1f5f8b", "#b4532a", "#8c949c"
COLOURS = {"better": BLUE, "worse": RUST, "unclear": GREY}
CHANGE = FuncFormatter(lambda x, _: change(1 + round(x, 9)))
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser sets the text, in any script, and it can be searched
    "svg.hashsalt": "citydesk",  # the same figures give the same file
    "text.parse_math": False,  # a dollar sign is a dollar sign
    "text.usetex": False,
    "text.color": INK,
    "font.size": 12.5,
    "font.family": "DejaVu Sans",
    "xtick.labelsize": 11,
    "xtick.color": MUTED,
}


class Bar(NamedTuple):
    label: str
    text: str
    value: float
    baseline: float | None = None  # drawn as a hollow diamond
    bold: bool = False
    colour: str = BLUE


class Cell(NamedTuple):
    text: str
    intensity: float = 0  # of the colour, from 0 to 1
    colour: str = BLUE
    note: str = ""


@rc_context(STYLE)
def intervals(rows: Sequence[tuple[str, Gain]]) -> Markup:
    """Gains beside a stroke at zero. A mark comes from the very interval that is drawn."""
    axes, ends = _row_axes([Bar(label, gain.marked, 0) for label, gain in rows], foot=22), [0.0]
    for place, (_, gain) in enumerate(rows):
        if gain.clicks < MIN_CLICKS or math.isinf(gain.high):
            continue
        ends += (span := [gain.low - 1, gain.high - 1])
        colour = COLOURS[gain.verdict]
        axes.axhline(place, color=RULE, lw=0.8, zorder=0)
        axes.plot(span, [place] * 2, color=colour, lw=2.5, solid_capstyle="butt")
        axes.plot(gain.ratio - 1, place, "o", color=colour, ms=6, clip_on=False)
        # In pieces, so that it runs through no label.
        axes.plot(0, place, "|", color=INK, ms=15, clip_on=False)
    least, most = min(ends), max(ends)
    room = (most - least or 1) * 0.06
    steps = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(least, most + room)
    axes.set_xticks([step for step in steps if least <= step <= most])  # none hangs over an edge
    axes.set_xlim(least - room, most + room)
    axes.xaxis.set_major_formatter(CHANGE)
    axes.tick_params(length=0)
    return _svg(axes)


@rc_context(STYLE)
def bars(rows: Sequence[Bar], full: float = 1) -> Markup:
    axes = _row_axes(rows, foot=0)
    axes.barh(range(len(rows)), full, 0.24, color=_tint(GREY, 0.15))
    axes.barh(range(len(rows)), [row.value for row in rows], 0.24, color=[r.colour for r in rows])
    axes.set(xlim=(0, full), xticks=[])
    return _svg(axes)


@rc_context(STYLE)
def grid(columns: Sequence[str], rows: Sequence[tuple[str, Sequence[Cell | None]]]) -> Markup:
    """A table whose cells are tinted. None is a cell without data."""
    head, wide = 22, min(230 / len(columns), 105)
    high = 40 if any(cell and cell.note for _, cells in rows for cell in cells) else 28
    left, height = WIDTH - wide * len(columns), head + high * len(rows)
    axes = _axes(height, (0, 0, 1, 1))
    axes.set(xlim=(0, WIDTH), ylim=(height, 0))
    axes.set_axis_off()
    middles = [left + wide * (place + 0.5) for place in range(len(columns))]
    for x, column in zip(middles, columns, strict=True):
        axes.text(x, head - 8, column, ha="center", color=MUTED, size=11)
    for place, (label, cells) in enumerate(rows):
        y = head + high * (place + 0.5)
        axes.text(0, y + 4, _truncate(label, int(left / 7.3)))
        for x, cell in zip(middles, cells, strict=True):
            text, intensity, colour, note = cell or Cell("–", 0, GREY)
            corner = x - wide / 2 + 1, y - high / 2 + 1
            tint = _tint(colour, 0.06 + 0.44 * min(intensity, 1))
            axes.add_artist(Rectangle(corner, wide - 2, high - 2, color=tint, lw=0))
            axes.text(x, y + (-2 if note else 4), text, ha="center")
            axes.text(x, y + 12, note, ha="center", size=11)
    return _svg(axes)


def _axes(height: int, box: tuple[float, float, float, float]) -> Axes:
    return Figure((WIDTH / 72, height / 72)).add_axes(box)


def _row_axes(rows: Sequence[Bar], foot: int) -> Axes:
    """Axes with a line for each row: its label at the left and its value at the right."""
    height = ROW_HEIGHT * len(rows) + foot
    axes = _axes(height, (0, foot / height, 1, 1 - foot / height))
    axes.set(ylim=(len(rows) - 0.68, -0.68), yticks=[])
    axes.spines[:].set_visible(False)
    across = axes.get_yaxis_transform()
    for place, row in enumerate(rows):
        weight = "bold" if row.bold else "normal"
        label = _truncate(row.label, ROW_LENGTH - len(row.text))
        axes.text(0, place - 0.3, label, transform=across, weight=weight)
        axes.text(1, place - 0.3, row.text, transform=across, weight=weight, ha="right")
        if row.baseline is not None:
            axes.plot(row.baseline, place, "D", ms=7, mec=INK, mfc=PAPER, clip_on=False, zorder=3)
    return axes


def _truncate(text: str, width: int) -> str:
    """One line, cut between words to fit. Capitals and Chinese characters take more room."""
    text = " ".join(
        "".join(" " if unicodedata.category(char) == "Cc" else char for char in text).split()
    )
    used = 0.0
    for place, char in enumerate(text):
        used += 1.9 if unicodedata.east_asian_width(char) in "WF" else 1.2 if char.isupper() else 1
        if used > width:
            kept = text[:place]
            return f"{kept.rpartition(' ')[0] or kept[:-1]}…"
    return text


def _tint(colour: str, share: float) -> str:
    red, green, blue = (1 - share * (1 - part) for part in to_rgb(colour))
    return to_hex((red, green, blue))


def _svg(axes: Axes) -> Markup:
    """Matplotlib has escaped the text."""
    figure, file = axes.figure, io.StringIO()
    assert isinstance(figure, Figure)
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(file, format="svg", transparent=True, metadata=unsigned)
    return Markup("<svg" + file.getvalue().partition("<svg")[2])
