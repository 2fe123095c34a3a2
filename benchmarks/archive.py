"""One answer among 200,000 articles, with a request's filters and the editors' rules.

    python benchmarks/archive.py PROJECT [--articles 200000]

The champion gets an archive of twenty years, in its own categories and a few rare ones.
"""

import argparse
import statistics
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

import citydesk
from citydesk.data.tables import timestamp
from citydesk.editorial.editorial import Editorial
from citydesk.editorial.rules import parse_rules

READERS = 300
RULES = """
pins: [{article: old-7, place: 2, until: 2199-01-01T00:00Z}]
block: {articles: [old-8, old-9], categories: [rare-0], urls: [/sponsored/]}
max_age_hours: {default: 168, rare-1: 100000}
min_local_share: 0.3
max_per_category: {default: 4}
"""


def archive(model, size):
    random, known = np.random.default_rng(0), model.catalogue.categories
    categories = [*known.names[:30], *(f"rare-{n}" for n in range(5))]
    ids = pd.Series([f"old-{n}" for n in range(size)])
    folders = random.choice(["news", "sponsored"], size, p=[0.98, 0.02])
    hours = pd.to_timedelta(random.uniform(0, 20 * 365 * 24, size), "h")
    return pd.DataFrame(
        {
            "article_id": ids,
            "url": "https://paper.example/" + folders + "/" + ids,
            "category": random.choice(categories, size),
            "locality": random.choice(["local", "nonlocal"], size),
            "published_at": timestamp(model.newest) - hours,
        }
    )


def median_ms(model, readers, options):
    def seconds(reader):
        started = time.thread_time()
        model.recommend(reader, **options)
        return time.thread_time() - started

    return 1000 * statistics.median(map(seconds, readers))


def main(project, size):
    with chdir(project):
        model = citydesk.load()
    readers = model.reader_ids[-READERS:]
    first = model.recommend()["article_id"]
    busy = model.catalogue.category[model.catalogue.ids.get(first[0])]
    model.add_articles(archive(model, size - len(model.catalogue)))
    requests = {
        "no filter": {},
        "exclude": {"exclude": list(first[:3])},
        "locality": {"locality": "local"},
        "the busiest category": {"category": model.catalogue.categories.names[busy]},
        "a rare category": {"category": "rare-1"},
    }
    rules = Editorial(parse_rules(RULES.encode(), "rules"))
    print(f"{'Median CPU time in ms':24}{'no rules':>10}{'rules':>10}")
    for name, options in requests.items():
        times = []
        for model.editorial in (None, rules):
            times.append(median_ms(model, readers, options))
        print(f"{name:24}{times[0]:10.2f}{times[1]:10.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("project", type=Path)
    parser.add_argument("--articles", type=int, default=200_000)
    args = parser.parse_args()
    main(args.project, args.articles)
