"""citydesk's side of the race. Its schedule spans the whole run, so only the last epoch counts."""

import numpy as np
import pandas as pd
import torch
from trial import K, main

from citydesk.data.catalogue import Catalogue
from citydesk.data.log import Log
from citydesk.data.segments import GLOBAL
from citydesk.data.vocabulary import Vocabulary
from citydesk.experts.sasrec.training import fit_sasrec
from citydesk.experts.settings import SASRecSettings
from citydesk.stream.stream import Stream

READERS_AT_ONCE = 500


def top_ten(model, log, readers):
    catalogue = log.catalogue
    stream = Stream(catalogue)
    stream.observe(log)
    asked, now = np.arange(len(readers), dtype=np.int32), np.full(len(readers), log.time[-1] + 1)
    known, articles, queries = model.vectors(stream.ask(asked, now, log.context[asked]))[GLOBAL]
    lists = []
    for chunk in np.array_split(asked, -(-len(asked) // READERS_AT_ONCE)):
        scores = torch.full((len(chunk), len(catalogue)), -torch.inf)
        scores[:, known] = queries[chunk] @ articles.T
        read = np.isin(log.reader, chunk)
        scores[log.reader[read] - chunk[0], log.article[read]] = -torch.inf
        lists.append(scores.topk(K).indices.ravel())
    return pd.DataFrame(
        {
            "reader": np.array(readers.names, int).repeat(K),
            "article": np.array(catalogue.ids.names, int)[np.concatenate(lists)],
        }
    )


def fit(trial, settings):
    settings = settings | {"keyed_by": "id", "most_clicks": len(trial.train)}
    seed = settings.pop("seed", 0)
    order = pd.to_datetime(trial.train.index, unit="ms", utc=True)  # real times can tie
    clicks, readers = trial.train.add_suffix("_id").assign(time=order), Vocabulary()
    log = Log.encode(clicks, Catalogue(None), readers, ())
    model = fit_sasrec(log, SASRecSettings(**settings), seed)
    trial.check(lambda: top_ten(model, log, readers))


if __name__ == "__main__":
    main(fit, warm_up={"epochs": 1})
