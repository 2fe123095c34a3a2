"""The report as a reader meets it, and ways to put a project in another state."""

import html
import re
from dataclasses import replace

from citydesk.report.page import render


def text_of(page, part=None):
    """The words of the page, or of the element with this id."""
    if part:
        page = re.search(rf'(?s)<(\w+)[^>]* id="{part}"[^>]*>(.*?)</\1>', page)[2]
    page = re.sub(r"(?s)<style.*?</style>", "", page)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


def opening(data):
    return text_of(render(data, "opening.html"))


def scoring(data, model=None, **figures):
    model = model or data.model
    return replace(data, leaderboard=data.leaderboard | {model: data.leaderboard[model] | figures})


def with_champion(data, from_this_run, **champion):
    recent = [replace(data.champions.current, version="7", **champion)]
    champions = replace(data.champions, recent=recent, from_this_run=from_this_run)
    return replace(data, champions=champions)


def with_labels(data, **summary):
    return replace(data, labels=data.labels | summary)


def bare(data):
    """A log with no labels, categories or headlines."""
    names = {"category": "none", "locality": "unlabelled", "segment": "none/unlabelled"}
    card = {"article_id": "007", "title": "", "category": "", "locality": ""}
    unlabelled = with_labels(
        data,
        articles=9,
        localities={"local": 0, "nonlocal": 0, "unlabelled": 9},
        sources={"editors": 0, "classifier": 0, "unlabelled": 9},
        quality={},
        notes=["There are no keywords: name the home town in labels.home (or --home)."],
    )
    return replace(
        unlabelled,
        leaderboard={
            model: {key: value for key, value in row.items() if key != "local_share"}
            for model, row in data.leaderboard.items()
        },
        slices=[row | {"slice": names.get(row["dimension"], row["slice"])} for row in data.slices],
        examples=[{"categories": {"": 1.0}, "local_share": 0.0, "ours": [card], "trending": []}],
        synthetic=False,
    )
