"""Write a log's clicks before a time as train.parquet, beside clicks.parquet and articles.parquet.

    python benchmarks/split.py SOURCE TARGET --until "2017-10-11 03:00" [--small SEED] [--first N]

A small site is a random 2% of the readers, with the articles that they clicked and no dates.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--until", required=True, help="UTC")
    parser.add_argument("--small", type=int, metavar="SEED")
    parser.add_argument("--first", type=int, help="train on only so many clicks")
    args = parser.parse_args()
    clicks = pd.read_parquet(args.source / "clicks.parquet").sort_values("time", kind="stable")
    articles = pd.read_parquet(args.source / "articles.parquet")
    if args.small is not None:
        readers = clicks["reader_id"].unique()
        chosen = np.random.default_rng(args.small).choice(
            readers, len(readers) // 50, replace=False
        )
        clicks = clicks[clicks["reader_id"].isin(chosen)]
        articles = articles[articles["article_id"].isin(clicks["article_id"])]
        articles = articles.drop(columns="published_at")
    train = clicks[clicks["time"] < pd.Timestamp(args.until, tz="UTC")][: args.first]
    args.target.mkdir(parents=True)
    for name, table in (("train", train), ("clicks", clicks), ("articles", articles)):
        table.to_parquet(args.target / f"{name}.parquet", index=False)


if __name__ == "__main__":
    main()
