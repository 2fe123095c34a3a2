"""The charts of what the model rests on: the data, the labels, and the work that came before."""

import math

import pandas as pd
from markupsafe import Markup

from citydesk.data.windows import WINDOWS
from citydesk.report import charts, words
from citydesk.report.charts import Bar, Cell
from citydesk.report.data import ReportData, Row
from citydesk.report.words import LABELLERS, LOCALITIES, percent
from citydesk.validation.shares import NONE, UNKNOWN

CATEGORIES_SHOWN = 8
MIX_NAMES = {"category": {NONE: "No category"}, "locality": LOCALITIES | {NONE: "No label"}}


def mix(data: ReportData, kind: str) -> Markup | None:
    """Those that were largest in any window, so that a sudden story shows."""
    shares = pd.DataFrame(data.validation["shares"][kind])[list(WINDOWS)].fillna(0)
    if set(shares.index) <= {NONE, UNKNOWN}:
        return None
    order = shares.max(axis=1).sort_values(ascending=False, kind="stable").index
    shares = shares.loc[order].rename(index=MIX_NAMES[kind] | {UNKNOWN: "Unknown story"})
    rows = list(shares[:CATEGORIES_SHOWN].iterrows())
    if len(shares) > CATEGORIES_SHOWN:
        rows.append(("All others", shares[CATEGORIES_SHOWN:].sum()))
    most = shares.to_numpy().max()
    cells = [(str(name), [Cell(percent(s), s / most) for s in own]) for name, own in rows]
    return charts.grid([window.capitalize() for window in WINDOWS], cells)


def label_sources(data: ReportData) -> Markup:
    whole = data.labels["articles"]
    rows = [
        Bar(LABELLERS.get(source, source), f"{count:,} ({percent(count / whole)})", count / whole)
        for source, count in data.labels["sources"].items()
        if count
    ]
    return charts.bars(rows)


def label_agreement(data: ReportData) -> Markup | None:
    """For each step: of the stories that editors gave a label, how many it gave the same."""
    rows = [
        Bar(
            f"{LABELLERS.get(step, step)}: {LOCALITIES[label].lower()}",
            percent(counts[label] / total),
            counts[label] / total,
        )
        for step, quality in data.labels["quality"].items()
        for label, counts in quality["confusion"].items()
        if (total := sum(counts.values()))
    ]
    return charts.bars(rows) if rows else None


def champions(data: ReportData) -> Markup | None:
    rows = [
        charts.verdict_dot(
            f"Version {champion.version}, {words.day(champion.since)}",
            gain.short,
            (gain.ratio - 1, gain.low - 1, gain.high - 1),
            gain.verdict,
        )
        for champion in data.champions.recent
        if (gain := champion.gain) and math.isfinite(gain.high)
    ]
    return charts.dots(rows, charts.CHANGE, mark=0) if rows else None


def tuning(data: ReportData) -> Markup | None:
    trials = [trial for search in data.searches for trial in search.children]
    finished = {
        number: trial.metrics["objective"]
        for number, trial in enumerate(trials, start=1)
        if "objective" in trial.metrics
    }
    label = "Trial (the first has the usual settings)"
    return charts.progress(finished, label) if finished else None


def fusion_study(data: ReportData) -> Markup | None:
    """Protocols share no chart, so this is the study's first."""
    rows = [row for row in data.fusion_study if row["protocol"] == data.fusion_study[0]["protocol"]]
    return _comparisons([(row["question"], row) for row in rows])


def locality_study(data: ReportData) -> Markup | None:
    """Each category's own model against the global one."""
    rows = []
    for row in data.locality_study:
        if (row["subcategory"], row["against"]) == ("all", "global"):
            locality = row["model"].rpartition("/")[2]
            label = words.segment_label(row["category"], None if locality == "all" else locality)
            rows.append((label, row))
    return _comparisons(rows)


def _comparisons(rows: list[tuple[str, Row]]) -> Markup | None:
    marks = [charts.difference_dot(label, row, row["p_corrected"]) for label, row in rows]
    return charts.dots(marks, charts.SIGNED, mark=0) if marks else None
