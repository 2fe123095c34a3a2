"""The charts of how well the model does, and why. None is a chart with nothing to show."""

import math

from markupsafe import Markup

from citydesk.evaluation.questions import AGES, HISTORIES
from citydesk.evaluation.significance import holm
from citydesk.report import charts, words
from citydesk.report.charts import SIGNS, Bar, Cell
from citydesk.report.data import TRENDING, ReportData, Row
from citydesk.report.words import LOCALITIES, MIN_CLICKS, Gain, percent

RIVALS_SHOWN, SPECIALISTS_SHOWN = 4, 6
SHARES = {
    "hr_at_1": "Next story was first on the list",
    "hr_at_10": "Next story was in the top 10",
    "hr_at_50": "Next story was in the top 50",
    "local_share": "Listed stories that are local",
    "variety": "Variety of categories",
    "coverage": "Stories that reach any list",
}
SLICES = {"article_age": AGES, "history_length": HISTORIES}
CATEGORIES = {"other": "All others", "none": "No category"}


def leaderboard(data: ReportData) -> Markup:
    """The model and trending are always there. A specialist alone is no rival."""
    always = data.model, TRENDING
    rivals = [
        name
        for name, row in data.leaderboard.items()
        if name not in always and (row["kind"] != "expert" or name.endswith("_global"))
    ]
    rows = [
        Bar(
            words.model_label(name),
            f"{row['mrr_at_10']:.3f}",
            row["mrr_at_10"],
            interval=(row["mrr_low"], row["mrr_high"]),
            bold=name in always,
            colour=charts.BLUE if name == data.model else charts.GREY,
        )
        for name, row in data.leaderboard.items()
        if name in (*always, *rivals[:RIVALS_SHOWN])
    ]
    return charts.dots(rows, charts.PLAIN, mark=data.leaderboard[TRENDING]["mrr_at_10"])


def side_by_side(data: ReportData) -> Markup:
    ours, theirs = data.leaderboard[data.model], data.leaderboard[TRENDING]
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
    clicks = f"{gain.clicks:,} click{'s' * (gain.clicks != 1)}"
    if gain.clicks < MIN_CLICKS:
        return Cell("too few", 0, charts.GREY, clicks)
    text = f"{gain.short} {SIGNS[gain.verdict]}"
    intensity = 0.1 if gain.verdict == "unclear" else math.sqrt(abs(gain.ratio - 1))
    return Cell(text, intensity, charts.COLOURS[gain.verdict], clicks)


def specialists(data: ReportData) -> Markup | None:
    """All the local ones, then the most read. An exact tie is left out."""
    gains = [row for row in data.insights["segment_experts"] if row["questions"] >= MIN_CLICKS]
    gains.sort(key=lambda row: (row["locality"] != "local", -row["questions"]))
    rows = [
        charts.difference_dot(words.segment_label(row["category"], row["locality"]), row, corrected)
        for row, corrected in zip(gains, holm([row["p"] for row in gains]), strict=True)
        if row["low"] or row["high"]
    ]
    shown = max(SPECIALISTS_SHOWN, sum(row["locality"] == "local" for row in gains))
    return charts.dots(rows[:shown], charts.SIGNED, mark=0) if rows else None


def scores_by(data: ReportData, dimension: str) -> Markup:
    sliced = data.sliced(dimension)
    rows = [
        Bar(
            f"{name.capitalize()} ({row['questions']:,.0f})",
            f"{row['mrr_at_10']:.2f} vs {row['trending_mrr']:.2f} {SIGNS[Gain.of(row).verdict]}",
            row["mrr_at_10"],
            baseline=row["trending_mrr"],
            interval=(row["mrr_low"], row["mrr_high"]),
        )
        for name in SLICES[dimension]
        if (row := sliced.get(name))
    ]
    return charts.dots(rows, charts.PLAIN)


def influence(data: ReportData) -> Markup:
    sources = sorted(data.insights["sources"], key=lambda row: -row["influence"])
    rows = [Bar(_expert(row), percent(row["influence"]), row["influence"]) for row in sources]
    return charts.bars(rows)


def trust(data: ReportData) -> Markup | None:
    """Readers of local news beside the others, where there are both."""
    rows = []
    for row in (row for row in data.insights["sources"] if "trust" in row):
        local, other = row.get("trust_local_readers"), row.get("trust_other_readers")
        if local is None or other is None:
            rows.append(Bar(_expert(row), f"{row['trust']:.2f}", row["trust"]))
        else:
            rows.append(Bar(_expert(row), f"{local:.2f} vs {other:.2f}", local, other))
    return charts.bars(rows, full=2) if rows else None


def _expert(row: Row) -> str:
    source: str = row["source"]
    return words.EXPERTS.get(source, source)
