"""How often `related` finds an old article's running story, and how fast it is in a large archive.

    python benchmarks/related.py [--articles 200000]

The first is on the synthetic newspaper, which knows its running stories. Its few words say nothing
about speed, so the archive is written in a made-up language with a real one's word frequencies.
"""

import argparse
import statistics
import time

import numpy as np
import pandas as pd
import psutil

from citydesk.data.catalogue import Catalogue
from citydesk.data.synthetic import SyntheticSettings, newspaper
from citydesk.data.synthetic.newsroom import draw_articles
from citydesk.recommender.ranker import RELATED, STARTER, TRENDING, baselines
from citydesk.recommender.recommender import Recommender
from citydesk.stream.stream import Stream

ASKED, OLD, WORDS = 1000, pd.Timedelta(days=30), 150_000
LETTERS = "etaoinsrlhdcumfpgwybvk"  # the commonest first


def model_of(articles):
    return Recommender(Stream(Catalogue(articles)), baselines())


def running_stories():
    settings, (clicks, articles) = SyntheticSettings(), newspaper()
    story = draw_articles(settings.articles, settings.days, np.random.default_rng(0)).story
    story, model = pd.Series(story, articles["article_id"]), model_of(articles)
    model.observe(clicks)
    is_old = (articles["published_at"] < clicks["time"].max() - OLD).to_numpy()
    asked = story[is_old & story.duplicated(keep=False)].sample(ASKED, random_state=0)
    print("| Ranker | Another article of the story is first | In the first 5 | In the first 10 |")
    print("|---|---|---|---|")
    for ranker in (RELATED, STARTER, TRENDING):
        lists = [model.recommend(reading=one, ranker=ranker)["article_id"] for one in asked.index]
        hits = np.array([story[listed] for listed in lists]) == asked.to_numpy()[:, None]
        print(f"| `{ranker}` |", *(f"{hits[:, :k].any(1).mean():.1%} |" for k in (1, 5, 10)))
    others = (story.value_counts()[asked] - 1) / (len(story) - 1)
    print("| Chance |", *(f"{(1 - (1 - others) ** k).mean():.1%} |" for k in (1, 5, 10)))


def zipf(random, among, size):
    chances = 1 / np.arange(2, among + 2)
    return random.choice(among, size, p=chances / chances.sum())


def archive(size):
    """Headlines of 8 words and subtitles of 20, over twenty years. Rarer words are longer."""
    random = np.random.default_rng(0)
    letters = np.array([*LETTERS])[zipf(random, len(LETTERS), (4000, 4))]
    syllables = np.array(["".join(row[: 2 + n % 3]) for n, row in enumerate(letters)], object)
    parts = syllables[zipf(random, len(syllables), (WORDS, 4))]
    lengths = 1 + np.searchsorted([50, 3000, 40_000], np.arange(WORDS))
    words = np.array(["".join(row[:n]) for row, n in zip(parts, lengths, strict=True)], object)
    text = words[zipf(random, WORDS, (size, 28))].tolist()
    hours = np.sort(random.uniform(0, 20 * 365 * 24, size))
    return pd.DataFrame(
        {
            "article_id": [f"a{n}" for n in range(size)],
            "title": [" ".join(row[:8]) for row in text],
            "subtitle": [" ".join(row[8:]) for row in text],
            "category": [f"c{n}" for n in zipf(random, 20, size)],
            "paywalled": random.random(size) < 0.3,
            "published_at": pd.Timestamp("2000-01-01", tz="UTC") + pd.to_timedelta(hours, "h"),
        }
    )


def milliseconds(call, *arguments, **options):
    started = time.thread_time()
    call(*arguments, **options)
    return 1000 * (time.thread_time() - started)


def speed(size):
    articles, random = archive(size), np.random.default_rng(1)
    model, ids, newest = model_of(articles), articles["article_id"], articles["published_at"].max()
    clicked = ids.to_numpy()[-1 - zipf(random, size // 10, 20_000)]
    readers = np.arange(len(clicked)) // 4
    model.observe(pd.DataFrame({"reader_id": readers, "article_id": clicked, "time": newest}))
    before = psutil.Process().memory_info().rss
    first = milliseconds(model.recommend, ranker=RELATED)
    memory = (psutil.Process().memory_info().rss - before) / 1e6
    print(f"\nIndexing {size:,} articles takes {first / 1000:.1f} s and {memory:.0f} MB.\n")
    requests = {
        "`reading`": {},
        "The reader's latest three reads": {"reading": None},
        "`reading`, not paywalled": {"paywalled": False},
        "`reading`, a week old at most": {"max_age_hours": 168},
        "`reading`, in a rare category": {"category": "c19"},
        "`reading`, from the starter": {"ranker": STARTER},
    }
    print("| Request | Median CPU time, ms | 99th percentile |\n|---|---|---|")
    for name, own in requests.items():
        times = [
            milliseconds(model.recommend, reader, **{"reading": one, "ranker": RELATED} | own)
            for reader, one in enumerate(ids.sample(300, random_state=0))
        ]
        print(f"| {name} | {np.median(times):.2f} | {np.percentile(times, 99):.2f} |")
    times = []
    for number in range(20):
        model.add_articles(
            articles[number : number + 1].assign(article_id=f"new{number}", published_at=newest)
        )
        times.append(milliseconds(model.recommend, reading=f"new{number}", ranker=RELATED))
    print(f"| The first answer after a new story | {statistics.median(times):.2f} | |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--articles", type=int, default=200_000)
    size = parser.parse_args().articles
    running_stories()
    speed(size)
