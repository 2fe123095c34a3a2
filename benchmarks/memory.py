"""Resident memory of the champion while its log is played again and again.

    python benchmarks/memory.py PROJECT [--rounds 10]

Every round has fresh reader and article ids, and starts where the last one ended. The model is the
only part of the service that keeps anything about a click. Prints one JSON object a round.
"""

import argparse
import json
import os
from pathlib import Path

import pandas as pd
import psutil

import citydesk
from citydesk.data.tables import timestamp
from citydesk.project.folder import Project

PAGE = 20_000


def again(table, prefix, shift):
    """The same rows under fresh ids, at later times."""
    ids = {name: prefix + table[name].astype("str") for name in table.filter(like="_id")}
    times = {name: table[name] + shift for name in table.filter(["time", "published_at"])}
    return table.assign(**ids, **times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("project", type=Path)
    parser.add_argument("--rounds", type=int, default=10)
    args = parser.parse_args()
    project = Project.find(args.project)
    os.chdir(project.root)
    model = citydesk.load()
    clicks, articles = pd.read_parquet(project.clicks), pd.read_parquet(project.articles)
    for round_ in range(1, args.rounds + 1):
        prefix, shift = f"{round_}-", timestamp(model.newest + 1) - clicks["time"].iloc[0]
        model.add_articles(again(articles, prefix, shift))
        for start in range(0, len(clicks), PAGE):
            page = again(clicks[start : start + PAGE], prefix, shift)
            model.observe(page)
            model.recommend(page["reader_id"].iloc[-1])
        result = {
            "round": round_,
            "clicks": round_ * len(clicks),
            "readers_held": len(model.reader_ids),
            "articles_held": len(model.catalogue),
            "resident_mb": round(psutil.Process().memory_info().rss / 1e6),
        }
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
