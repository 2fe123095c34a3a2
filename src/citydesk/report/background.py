"""What the model rests on: the data, the labels, and the work that came before."""

import re

from markupsafe import Markup

from citydesk.report import charts, words
from citydesk.report.charts import Bar
from citydesk.report.data import ReportData, Row
from citydesk.report.gains import SIGNS, Significance
from citydesk.report.words import LABELLERS, LOCALITIES, percent
from citydesk.studies.study import LEVEL

PERIODS = {"train": "first", "fusion": "second", "validation": "third", "test": "last"}
# The fusion study's models that have the segments' experts and nothing else.
BLENDS = {"sasrec_mlp": "Combined the paper’s way", "gated_segments_only": "Combined our way"}


def warnings(data: ReportData) -> list[str]:
    """What the checks found, once each, with the page's names for the windows."""
    found = []
    for check in data.validation["checks"]:
        for problem in check["problems"]:
            text = re.sub(r" The whole \w+ mix diverges by \S+$", "", problem)
            text = re.sub(r"the locality '(non)?local' has", _stories_have, text)
            text = re.sub(r"the category (['\"])(.*)\1 has", r"the category “\2” has", text)
            found.append(re.sub(f"the ({'|'.join(PERIODS)}) window", _period, text))
    return list(dict.fromkeys(found))


def _stories_have(match: re.Match[str]) -> str:
    return f"{'non-' * bool(match[1])}local stories have"


def _period(match: re.Match[str]) -> str:
    return f"the {PERIODS[match[1]]} period"


def label_sources(data: ReportData) -> Markup:
    whole = data.labels["articles"]
    rows = [
        Bar(LABELLERS.get(source, source), f"{count:,} ({percent(count / whole)})", count / whole)
        for source, count in data.labels["sources"].items()
        if count
    ]
    return charts.bars(rows)


def classifier_trial(data: ReportData) -> tuple[float, str, bool] | None:
    """Its balanced accuracy on held-out labels of any source, their number, and if it is used."""
    pattern = r"balanced accuracy of (\d\.\d+) on ([\d,]+) held-out labels(.*not used)?"
    found = re.search(pattern, "\n".join(data.labels["notes"]))
    return (float(found[1]), found[2], not found[3]) if found else None


def label_agreement(data: ReportData) -> Markup | None:
    """For each step: of the stories that editors gave a label, how many it gave the same.

    Where editors labelled only some stories, those tend to be the ones that a step got wrong.
    """
    if 2 * data.labels["sources"].get("editors", 0) < data.labels["articles"]:
        return None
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


def fusion_study(data: ReportData) -> list[tuple[str, str]]:
    """Protocols share no list, so this is the study's first."""
    first = data.fusion_study[0]["protocol"] if data.fusion_study else ""
    return [
        (BLENDS[row["model"]], _finding(row))
        for row in data.fusion_study
        if (row["protocol"], row["against"]) == (first, "sasrec_global") and row["model"] in BLENDS
    ]


def locality_study(data: ReportData) -> list[tuple[str, str]]:
    """Each category's own model against the global one."""
    rows = []
    for row in data.locality_study:
        if (row["subcategory"], row["against"]) == ("all", "global"):
            locality = row["model"].rpartition("/")[2]
            label = words.segment_label(row["category"], None if locality == "all" else locality)
            rows.append((label, _finding(row)))
    return rows


def _finding(row: Row) -> str:
    """By the corrected p-value. The interval is not corrected, so it is not shown beside this."""
    direction: Significance = "better" if row["difference"] > 0 else "worse"
    if row["p_corrected"] >= LEVEL:
        return f"{SIGNS['unclear']} Too close to call"
    return f"{SIGNS[direction]} Clearly {direction}"
