"""Write the clicks that both sides learn from:  split.py CLICKS.parquet|synthetic SHARE|heavy OUT

A real log is cut to that share of its readers, and the newspaper is made at that scale.
`heavy` keeps the heaviest readers instead.
"""

import sys

import numpy as np
import pandas as pd

from citydesk.data.synthetic import newspaper
from citydesk.data.synthetic.settings import SyntheticSettings

FEWEST_CLICKS, HEAVY_READERS = 10, 1600
LARGE_AUDIENCE = SyntheticSettings(days=60, audience=15)  # its heaviest average 140 clicks


def chosen(source, sample):
    heavy, real = sample == "heavy", source != "synthetic"
    if real:
        clicks = pd.read_parquet(source)
    else:
        clicks, _ = newspaper(LARGE_AUDIENCE if heavy else SyntheticSettings(scale=float(sample)))
    clicks = clicks.sort_values("time", kind="stable").drop_duplicates(["reader_id", "article_id"])
    counts = clicks["reader_id"].value_counts().sort_index()
    counts = counts[counts >= FEWEST_CLICKS]
    if heavy:
        counts = counts.nlargest(HEAVY_READERS)
    elif real:
        counts = counts.sample(frac=float(sample), random_state=0)
    return clicks[clicks["reader_id"].isin(counts.index)]


def main(source, sample, out):
    clicks = chosen(source, sample)
    reader, article = clicks["reader_id"].factorize()[0], clicks["article_id"].factorize()[0]
    np.savez(out, reader=reader, article=article, last=~clicks.duplicated("reader_id", keep="last"))
    print(f"{reader.max() + 1:,} readers, {article.max() + 1:,} articles, {len(clicks):,} clicks")


if __name__ == "__main__":
    main(*sys.argv[1:])
