"""A site on its first day: stories, no log, and readers who follow a rule that can be learned."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
from serving.sites import command

from citydesk.project.folder import Project

STORIES = [f"story-{number}" for number in range(60)]


def ago(hours):
    return (datetime.now(UTC) - timedelta(hours=hours)).isoformat()


def table():
    titles = [f"Headline{number}" for number in range(len(STORIES))]
    titles[0] = "Ferry stays in Trondheim"
    published = [ago(50 + number) for number in range(len(STORIES))]
    return pd.DataFrame({"article_id": STORIES, "title": titles, "published_at": published})


def publish_feed(site, stories=None):
    items = (
        f'<item><guid isPermaLink="false">{name}</guid><title>{title}</title>'
        f"<pubDate>{at}</pubDate><link>{site.url}/news/{name}</link></item>"
        for name, title, at in (table() if stories is None else stories).itertuples(index=False)
    )
    feed = f'<rss version="2.0"><channel>{"".join(items)}</channel></rss>'
    site.pages["/feed"] = 200, feed, {"Content-Type": "application/rss+xml"}
    return f"{site.url}/feed"


def new_project(folder, *options):
    """With a table of articles, unless the options name a source."""
    if "--articles" not in options:
        table().to_csv(folder / "articles.csv", index=False)
        options = "--articles", "articles.csv", *options
    command(folder, "init", "news", *options)
    return Project(folder / "news")


def next_story(story):
    return STORIES[(STORIES.index(story) + 17) % len(STORIES)]


def visits(readers, length=3, seed=0):
    """Over the last two days. Each reader lands anywhere, and goes on by `next_story`."""
    random, rows = np.random.default_rng(seed), []
    for reader, hours in enumerate(np.linspace(48, 1, readers)):
        story = STORIES[random.integers(len(STORIES))]
        for step in range(length):
            time = ago(hours - step / 60)
            rows.append(
                {"reader_id": f"private-{seed}-{reader}", "article_id": story, "time": time}
            )
            story = next_story(story)
    return rows
