"""Which of the pages that no source lists are stories all the same. The others' clicks go."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array
from citydesk.data.tables import NEVER, timestamps
from citydesk.data.urls import is_url, parse_url, split_host
from citydesk.data.windows import FEWEST_CLICKS
from citydesk.ingest.page_views import PageViews
from citydesk.ingest.pages import MIN_READERS, SiteShape, is_private, usual_pages
from citydesk.ingest.summary import ClickSummary

UNLISTED = "not in the article source"
FEW_READERS = f"unlisted page with under {MIN_READERS} readers"
MAX_SWEEP = 1_000  # whoever opens more unlisted pages is not counted among a page's readers
MIN_MISSING = 10  # well-read stories that a table lacks, before it may be out of date


class UnlistedPages:
    """The articles of a log that no source lists, and who read them."""

    def __init__(self, views: PageViews, stories: pd.DataFrame, urls: Mapping[str, str]) -> None:
        """`urls` are the canonical addresses that the log gives beside bare ids."""
        self._views = views
        articles, readers = views.columns["article_id"], views.columns["reader_id"]
        self._names = articles.names.to_pylist()
        self._listed = dict(
            zip(stories["article_id"].tolist(), stories["url"].tolist(), strict=True)
        )
        self._is_unlisted = articles.mask([name not in self._listed for name in self._names])
        self._reads = pd.DataFrame(
            {
                "article": articles.codes[self._is_unlisted],
                "reader": readers.codes[self._is_unlisted],
                "time": views.time[self._is_unlisted],
            }
        ).drop_duplicates(["article", "reader"])
        self._pages = {
            name: name if is_url(name) else urls.get(name, "")
            for name in map(self._names.__getitem__, self._reads["article"].unique())
        }
        is_sweep = np.bincount(self._reads["reader"]) > MAX_SWEEP
        vouching = self._reads[~is_sweep[self._reads["reader"]]]
        deciding = vouching.groupby("article").nth(MIN_READERS - 1)
        names = map(self._names.__getitem__, deciding["article"].tolist())
        self._well_read = dict(zip(names, deciding["time"].tolist(), strict=True))  # since when

    def __len__(self) -> int:
        """Their clicks."""
        return int(self._is_unlisted.sum())

    def most_read(self, any_address: bool) -> str | None:
        """Unless it may be one reader's address."""
        name = self._names[self._reads["article"].mode()[0]]
        is_public = not is_url(name) or (name in self._well_read and not is_private(name))
        return name if is_public or any_address else None

    def is_by_url(self) -> bool:
        return 2 * int(self._views.of_articles(set(filter(is_url, self._pages))).sum()) > len(self)

    def log_hosts(self) -> set[str]:
        """The one host that most readers were on. Paths and bare ids name none."""
        urls = (self._pages.get(name) or self._listed.get(name, "") for name in self._names)
        codes, hosts = pd.factorize(pd.Series([parse_url(url).host for url in urls]))
        articles, readers = (
            self._views.columns[name].codes for name in ("article_id", "reader_id")
        )
        visits = pd.unique(codes[articles] << 32 | readers.astype(np.int64))
        counts = Counter(dict(zip(hosts, np.bincount(visits >> 32).tolist(), strict=False)))
        without = counts.pop("", 0)
        return {host for host, count in counts.most_common(1) if 4 * count > without}

    def public_urls(self, hosts: set[str]) -> dict[str, str]:
        """The address of each, if it is one that other readers may be sent to."""
        pages = self._pages.items()
        return {n: p for n, p in pages if split_host(p)[0] in {"", *hosts} and not is_private(p)}

    def with_admission_times(self, articles: pd.DataFrame, clicks_add: str) -> pd.DataFrame:
        """Replay may not offer a page before the reader who made it a story has come."""
        judged = self._judged(clicks_add)
        since = {name: time for name, time in self._well_read.items() if name in judged}
        if not since:
            return articles
        times = np.array([since.get(name, NEVER) for name in articles["article_id"].tolist()])
        return articles.assign(admitted_at=timestamps(times))

    def missing_times(self) -> Array:
        """When readers opened stories that a table should have had, if it lacks many."""
        missing = {name for name in self._well_read if not is_private(name)}
        rows = self._views.of_articles(missing if len(missing) >= MIN_MISSING else ())
        return self._views.time[rows]

    def drop_all(self, summary: ClickSummary) -> PageViews:
        return self._views.without(self._is_unlisted, UNLISTED, summary)

    def drop_all_but_stories(
        self, hosts: set[str], pattern: str | None, is_whole: bool, summary: ClickSummary
    ) -> PageViews:
        """`is_whole` says that no clicks will be added to these."""
        by_url = self.is_by_url()
        judged = self._judged(summary.clicks_add)
        foreign = {name for name, page in judged.items() if split_host(page)[0] not in {"", *hosts}}
        unlike = {name for name, page in judged.items() if (is_private(page) if page else by_url)}
        rare = judged.keys() - self._well_read.keys()
        if is_whole and len(self._views.time) < FEWEST_CLICKS:
            if rare - foreign - unlike:
                summary.note([f"To be trained on, an unlisted page needs {MIN_READERS} readers."])
            rare = set()
        elif not pattern:
            left = {n: judged[n] for n in judged.keys() - foreign - unlike - rare if judged[n]}
            if known := [*filter(None, self._listed.values()), *usual_pages(left.values())]:
                shape = SiteShape(known)
                unlike |= {name for name, page in left.items() if not shape.has_shape(page)}
        views = self._views
        for reason, names in (
            ("on another site", foreign),
            ("not shaped like a story", unlike),
            (FEW_READERS, rare),
        ):
            views = views.without(views.of_articles(names), reason, summary)
        return views

    def _judged(self, clicks_add: str) -> dict[str, str]:
        return {n: page for n, page in self._pages.items() if is_url(n) or clicks_add != "ids"}
