"""How well the model does, and why. None is a chart with nothing to show."""

import math
from collections import defaultdict

from markupsafe import Markup

from citydesk.evaluation.leaderboard import BASELINE, MOST_READ_TODAY
from citydesk.evaluation.questions import AGES, HISTORIES
from citydesk.report import charts, words
from citydesk.report.charts import Bar, Cell
from citydesk.report.data import ReportData, Row
from citydesk.report.gains import MIN_CLICKS, Gain
from citydesk.report.words import LOCALITIES, counted, percent

SHARES = {
    "hr_at_1": "Next story was first on the list",
    "hr_at_10": "Next story was in the top ten",
    "local_share": "Listed stories that are local",
    "coverage": "Stories that reach any list",
}
SLICES = {"article_age": AGES, "history_length": HISTORIES}
SLICE_NAMES = {"new reader": "None (new readers)", "1 to 2 reads": "1 to 2"}
CATEGORIES = {"other": "All others", "none": "No category"}
READING_ORDER = "Which story tends to follow which"
WORTH_HAVING = 0.05  # the least gain for which a local model could be said to help


def ranked(data: ReportData) -> list[str]:
    """Best first: the model, the baselines, and the best that was tried of each other method."""
    shown = {data.model, data.insights["best"], BASELINE, MOST_READ_TODAY, "starter"}
    for family in ("sasrec_", "sknn_"):
        members = (n for n in data.leaderboard if n.startswith(family) and n in words.MODELS)
        shown.add(next(members, ""))
    return [name for name in data.leaderboard if name in shown]


def leaderboard(data: ReportData) -> Markup:
    """No intervals: those of two scores may overlap where that of their ratio is clear."""
    scores = {name: data.leaderboard[name]["mrr_at_10"] for name in ranked(data)}
    rows = [
        Bar(words.model_label(name), f"{score:.3f}", score, colour=charts.GREY)
        if name != data.model
        else Bar(words.model_label(name), f"{score:.3f}", score, bold=True)
        for name, score in scores.items()
    ]
    return charts.bars(rows, full=max(scores.values()) or 1)


def side_by_side(data: ReportData) -> Markup:
    ours, theirs = data.leaderboard[data.model], data.leaderboard[MOST_READ_TODAY]
    return charts.bars(
        [
            Bar(label, f"{percent(ours[key])} vs {percent(theirs[key])}", ours[key], theirs[key])
            for key, label in SHARES.items()
            if key in ours and key in theirs
        ]
    )


def gain_map(data: ReportData) -> Markup | None:
    """Categories, the most read first, by locality."""
    totals, segments = data.sliced("locality"), data.sliced("segment")
    categories = data.sliced("category")
    if len(segments) == 1:
        return None
    localities = [name for name in LOCALITIES if name in totals]
    order = sorted(
        categories, key=lambda name: (name in CATEGORIES, -categories[name]["questions"])
    )
    rows = [("All stories", [_gain_cell(totals[locality]) for locality in localities])]
    rows += [
        (
            CATEGORIES.get(name, name),
            [_gain_cell(segments.get(f"{name}/{at}")) for at in localities],
        )
        for name in order
        if len(order) > 1
    ]
    return charts.grid([LOCALITIES[name] for name in localities], rows)


def _gain_cell(row: Row | None) -> Cell | None:
    if row is None:
        return None
    gain = Gain.of(row)
    intensity = 0.1 if gain.verdict == "unclear" else math.sqrt(abs(gain.ratio - 1))
    return Cell(gain.marked, intensity, charts.COLOURS[gain.verdict], counted(gain.clicks, "click"))


def gains_by(data: ReportData, dimension: str) -> Markup:
    sliced = data.sliced(dimension)
    rows = [
        (
            f"{SLICE_NAMES.get(name, name.capitalize())}: {counted(row['questions'], 'click')}",
            Gain.of(row),
        )
        for name in SLICES[dimension]
        if (row := sliced.get(name))
    ]
    return charts.intervals(rows)


def local_answer(data: ReportData) -> tuple[str, str]:
    """Whether the model of all local stories beats the general one on them, and the evidence."""
    counts = data.labels["localities"]
    if counts["local"] in (0, data.labels["articles"]):
        which = "Every" if counts["local"] else "No"
        return "This cannot be asked without labels.", (
            f"{which} story is labelled local, so nothing sets local stories apart from the rest."
        )
    row = next((row for row in data.insights["segment_experts"] if row["segment"] == "local"), None)
    if row is None or row["questions"] < MIN_CLICKS or not row["global"]:
        return "Too early to tell.", "Local stories have too few clicks to build and test one."
    low, size, high = (row[end] / row["global"] for end in ("low", "difference", "high"))
    found = (
        f"We built a model from local stories alone, and let it and a general model list only "
        f"local stories. Its score differed from the general one’s by {words.change(1 + size)} "
        f"(likely {words.change(1 + low)} to {words.change(1 + high)})."
    )
    if low > 0:
        return "Yes.", f"{found} It is clearly better."
    if high < 0:
        return "No.", f"{found} It is clearly worse."
    if high < WORTH_HAVING:
        return "No.", f"{found} If it gains at all, it gains less than {percent(WORTH_HAVING)}."
    return "Too early to tell.", f"{found} More clicks will narrow that range."


def influence(data: ReportData) -> Markup:
    """The SASRec experts count as one."""
    shares = defaultdict[str, float](float)
    for row in data.insights["sources"]:
        source = row["source"]
        name = READING_ORDER if source.startswith("sasrec:") else words.EXPERTS.get(source, source)
        shares[name] += row["influence"]
    rows = [Bar(name, percent(share), share) for name, share in shares.items()]
    return charts.bars(sorted(rows, key=lambda row: -row.value))
