"""How a model behaves at the end of the log, for the report. Nothing here names a reader."""

from typing import Any

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array
from citydesk.data.catalogue import LOCAL, Catalogue
from citydesk.data.log import Log
from citydesk.data.tables import LOCALITIES
from citydesk.evaluation.repeats import listed_scores
from citydesk.fusion.features import Features
from citydesk.fusion.question_features import QuestionFeature
from citydesk.fusion.ranking import best_first
from citydesk.recommender.explain import contributions, sources
from citydesk.recommender.ranker import Ranker
from citydesk.stream.events import EventBatch
from citydesk.stream.stream import Stream

READERS, SHOWN, FEWEST_READS = 250, 5, 5


def insights(stream: Stream, model: Ranker, trending: Ranker, log: Log) -> dict[str, Any]:
    """Both rankers must have just replayed the log, on this stream."""
    batch = _latest_readers(stream, log)
    found = _sources(model, model.extractor.replay(batch))
    return {"sources": found, "examples": example_lists(stream, model, trending, log)}


def _latest_readers(stream: Stream, log: Log) -> EventBatch:
    latest = log.counted().select(slice(-20 * READERS, None))
    rows = np.nonzero(~pd.Series(latest.reader).duplicated(keep="last").to_numpy())[0][-READERS:]
    now = np.full(len(rows), stream.newest + 1)
    return stream.ask(latest.reader[rows], now, latest.context[rows])


def _top(model: Ranker, features: Features, batch: EventBatch) -> Array:
    scores = listed_scores(model, features, batch)
    positions = best_first(scores, features.candidates >= 0)[:, :SHOWN]
    return np.take_along_axis(features.candidates, positions, 1)


def _sources(model: Ranker, features: Features) -> list[dict[str, Any]]:
    """Each source's share of what moves the scores, and the gate's weight on it."""
    groups, trust = sources(features), model.fusion.trust(features)
    drops = contributions(model.fusion, features, list(groups.values()))[
        :, features.candidates >= 0
    ]
    influence = np.abs(drops).sum(1)
    is_local = features.question[:, QuestionFeature.LOCAL_SHARE] > 0.5
    audiences = {
        "": np.ones_like(is_local),
        "_local_readers": is_local,
        "_other_readers": ~is_local,
    }
    return [
        {"source": name, "influence": float(share)}
        | {
            f"trust{who}": float(trust[name][rows].mean())
            for who, rows in audiences.items()
            if name in trust and rows.any()
        }
        for name, share in zip(groups, influence / max(influence.sum(), 1e-9), strict=True)
    ]


def example_lists(
    stream: Stream, model: Ranker, trending: Ranker, log: Log
) -> list[dict[str, Any]]:
    """The most local reader, a middling one and the least local, as shares and never as reads."""
    batch = _latest_readers(stream, log)
    features, theirs = model.extractor.replay(batch), trending.extractor.replay(batch)
    lists = {"ours": _top(model, features, batch), "trending": _top(trending, theirs, batch)}
    events, catalogue, examples = batch.events, batch.catalogue, []
    regulars = np.nonzero(events.reads >= FEWEST_READS)[0]
    regulars = regulars[
        np.argsort(-features.question[regulars, QuestionFeature.LOCAL_SHARE], kind="stable")
    ]
    for reader in dict.fromkeys(regulars[[0, len(regulars) // 2, -1]] if len(regulars) else ()):
        read = events.past_article[events.start[reader] : events.start[reader + 1]]
        categories = pd.Series([_card(catalogue, a)["category"] for a in read])
        shares = categories.value_counts(normalize=True)
        examples.append(
            {
                "categories": shares.head(3).round(1).to_dict(),
                "local_share": round(float((catalogue.locality[read] == LOCAL).mean()), 1),
            }
            | {
                who: [_card(catalogue, a) for a in top[reader] if a >= 0]
                for who, top in lists.items()
            }
        )
    return examples


def _card(catalogue: Catalogue, article: int) -> dict[str, str]:
    category = catalogue.category[article]
    return {
        "article_id": catalogue.ids.names[article],
        "title": catalogue.text["title"][article],
        "category": catalogue.categories.names[category] if category >= 0 else "",
        "locality": LOCALITIES[catalogue.locality[article]],
    }
