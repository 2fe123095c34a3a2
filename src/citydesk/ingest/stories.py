"""The stories that sources make: the project's own source, joined to the service's store."""

from collections.abc import Iterable

import pandas as pd

from citydesk.data.article_index import FORMER_ID, MAX_ADDRESSES, ArticleIndex
from citydesk.data.tables import complete_articles
from citydesk.data.urls import exact_url, is_url

POLLED = ("wordpress", "feed", "page")


def all_urls(articles: pd.DataFrame) -> pd.Series:
    """Each story's addresses, a line each, with the current one last."""
    return articles.get("addresses", "") + "\n" + articles["url"]


def index_of(*tables: pd.DataFrame) -> ArticleIndex:
    """Where two stories are at one address, the later row has it."""
    index = ArticleIndex()
    for table in tables:
        index.add(table["article_id"].tolist(), all_urls(table).tolist())
    return index


def with_addresses(articles: pd.DataFrame, ids: Iterable[str], urls: Iterable[str]) -> pd.DataFrame:
    """The articles, with these among their earlier addresses. A URL may be several lines."""
    current = dict(zip(articles["article_id"].tolist(), articles["url"].tolist(), strict=True))
    earlier = dict(zip(current, articles["addresses"].tolist(), strict=True))
    for story, lines in zip(ids, urls, strict=True):
        if story in current and lines.strip() not in ("", current[story]):
            urls_of = filter(None, f"{earlier[story]}\n{lines}".split("\n"))
            known = {exact_url(url) if is_url(url) else url: url for url in urls_of}
            known.pop(exact_url(current[story]), None)
            earlier[story] = "\n".join(list(known.values())[-MAX_ADDRESSES:])
    return articles.assign(addresses=pd.array(list(earlier.values()), dtype="str"))


def as_known(articles: pd.DataFrame, earlier: pd.DataFrame) -> pd.DataFrame:
    """A source's rows under the ids that they had earlier, and with the addresses."""
    ids = articles["article_id"].tolist()
    if any(map(is_url, ids)):
        ids = index_of(earlier).identify_all(ids, articles["url"].tolist())
    articles = articles.assign(article_id=pd.array(ids, dtype="str"))
    return with_addresses(articles, earlier["article_id"].tolist(), all_urls(earlier).tolist())


def combined(*tables: pd.DataFrame) -> pd.DataFrame:
    """Each cell from the last table that has it. A table may name a story more than once."""
    rows = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
    return completed(rows.groupby("article_id", sort=False, as_index=False).last())


def completed(articles: pd.DataFrame) -> pd.DataFrame:
    articles = complete_articles(articles)
    for column in {"tags", "locality_source"} & set(articles):
        articles[column] = articles[column].fillna("").astype("str")
    status = pd.Series(articles.get("status"), articles.index, "str")
    return articles.assign(status=status.fillna("published"))


def with_blanks_filled(articles: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """`others` add stories, and fill the empty cells of known ones."""
    if others.empty:
        return articles
    return combined(articles[["article_id"]], others, articles.mask(articles.isin([""])))


def with_stored(
    articles: pd.DataFrame,
    stored: pd.DataFrame | None,
    is_wordpress: bool = False,
    drafts: Iterable[str] = (),
    is_feed: bool = False,
) -> pd.DataFrame:
    """What was posted wins over the source, and the source over what was polled from it earlier.

    `stored` has None where nothing was said. `drafts` are what the source lists as unpublished.
    """
    articles = completed(articles)
    if stored is None or stored.empty:
        return articles
    listed = articles.loc[articles["status"] == "published", "article_id"]
    gone = {*articles["article_id"], *drafts} - {*listed}
    ids, replaced, former = _identify(articles, stored, is_wordpress, is_feed)
    is_polled, is_own = stored["source"].isin(POLLED), stored["article_id"] == ids
    stored = stored.drop(columns="source").assign(article_id=ids)
    urls = all_urls(stored[["addresses", "url"]].fillna("").astype("str"))
    articles["article_id"] = articles["article_id"].map(lambda name: replaced.get(name, name))
    stories = [*articles["article_id"], *ids, *former.values()]
    earlier = stories, [*all_urls(articles), *urls, *(FORMER_ID + name for name in former)]

    # WordPress says all about its posts, and lists all that are published.
    is_listed = stored["article_id"].isin(listed) & is_wordpress
    polled, posted = stored[is_polled & is_own & ~is_listed], stored[~is_polled]
    if "locality_source" in articles:
        posted = posted.assign(locality_source=posted["locality"].where(lambda s: s.isna(), ""))
    articles = combined(with_blanks_filled(articles, polled), posted)

    hidden = {*polled.loc[polled["status"] == "unpublished", "article_id"]}
    if is_wordpress:
        hidden = (hidden | gone | {*polled["article_id"]}) - {*listed}
    else:
        hidden |= gone - {*posted.loc[posted["status"] == "published", "article_id"]}
    hidden |= {*posted.loc[posted["status"] == "unpublished", "article_id"]}
    # First, so that a story that has since taken the address of one of them wins it.
    articles = articles.sort_values(
        "article_id", key=lambda s: ~s.isin(hidden), kind="stable", ignore_index=True
    )
    is_hidden = articles["article_id"].isin(hidden)
    articles["status"] = is_hidden.map({True: "unpublished", False: "published"}).astype("str")
    return with_addresses(articles, *earlier)


def _identify(
    articles: pd.DataFrame, stored: pd.DataFrame, is_wordpress: bool, is_feed: bool
) -> tuple[list[str], dict[str, str], dict[str, str]]:
    """Each stored row's story, the articles' new ids, and the story of each id that a feed gave.

    A feed's ids are its own. So what it has at the very address of another source's story is
    that story, and goes under that source's id.
    """
    index, listed = index_of(articles), set(articles["article_id"])
    ids, replaced, former_ids = [], dict[str, str](), dict[str, str]()
    rows = stored[["article_id", "url", "addresses", "source", "status"]].fillna("")
    unclaimed = listed - {*rows["article_id"]}
    for name, url, addresses, source, status in rows.itertuples(index=False):
        story = former_ids.get(name) or index.identify(name, url)
        if story not in index and name not in index:
            story = name
        twin = index.identify("", url) if url and story not in index else ""
        if twin in unclaimed and status != "unpublished" and not index.replaces(story, url):
            unclaimed.remove(twin)
            if is_feed and source not in POLLED:
                index.rename(twin, story)
                replaced[twin] = former_ids[twin] = story
            elif not is_feed and source in (("feed",) if is_wordpress else POLLED):
                former_ids[story], story = twin, twin
        for address in [*addresses.split("\n"), url]:
            former = index.replaces(story, address)
            if former and not {former, story} <= listed:
                index.rename(former, story)
                replaced[former] = story
        index.add([story], [f"{addresses}\n{url}"])
        ids.append(story)
    return [replaced.get(story, story) for story in ids], replaced, former_ids
