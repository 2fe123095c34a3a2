"""Replay a model on clicks that came after its log, beside its own baselines."""

import warnings

import numpy as np
import pandas as pd

from citydesk.data.log import Log
from citydesk.data.tables import NEVER, timestamp
from citydesk.data.vocabulary import Vocabulary
from citydesk.data.windows import Windows
from citydesk.errors import CitydeskError
from citydesk.evaluation.leaderboard import leaderboard
from citydesk.evaluation.metrics import HEADLINE
from citydesk.evaluation.questions import describe_questions
from citydesk.evaluation.replay import at_both_moments, pick_questions, replay
from citydesk.project.params import Params
from citydesk.recommender.ranker import MOST_READ, TRENDING
from citydesk.recommender.recommender import Recommender
from citydesk.stream.stream import Stream


def later_leaderboard(
    model: Recommender, clicks: pd.DataFrame, articles: pd.DataFrame, params: Params
) -> pd.DataFrame:
    """The weights start from empty state, so the model stays as it is."""
    log, start = _whole_log(model, clicks, articles)
    rows = pick_questions(log, (start, NEVER), params.evaluation.questions, params.seed)
    if not len(rows):
        raise CitydeskError(
            f"No click is later than the model's log, which ends at {timestamp(model.as_of)}. "
            "Give later clicks, or fit on earlier ones."
        )
    rows, pages = at_both_moments(log, rows, start)
    questions = describe_questions(log, rows, pages).assign(window="test")
    if not questions["returning"].any():
        raise CitydeskError(
            "No returning reader is among the later clicks, so nothing can be measured. "
            "Give more clicks, with the reader ids that the model's log has."
        )
    if log.time[0] >= start:
        warnings.warn(
            "The model knows no reader, so the replay starts with no history and no counts. "
            "Give the earlier clicks too: only the later ones are scored.",
            stacklevel=4,
        )
    rankers = {model.about.fusion: model.ranker().fresh()}
    rankers[TRENDING] = model.ranker(TRENDING).fresh()
    rankers["most_read_today"] = model.ranker(MOST_READ).fresh()
    answers = replay(Stream.before(log), log, rows, rankers, pages)
    windows = Windows(train=start, fusion=start, validation=start, test=start, end=NEVER)
    board = leaderboard(log, windows, questions, answers).assign(window="later")
    return board.sort_values(HEADLINE, ascending=False, kind="stable", ignore_index=True)


def _whole_log(model: Recommender, clicks: pd.DataFrame, articles: pd.DataFrame) -> tuple[Log, int]:
    """The reads that the model remembers, then the clicks; and when the questions start."""
    catalogue = model.catalogue.unobserved()
    # The model's own articles keep the labels that it was fitted with.
    catalogue.update(articles[catalogue.find(articles["article_id"].tolist()) < 0], by_url=True)
    names = clicks["article_id"].cat.categories.tolist()
    ids = [
        catalogue.ids.names[code] if code >= 0 else name
        for name, code in zip(names, catalogue.find(names).tolist(), strict=True)
    ]
    clicks = clicks.assign(article_id=np.array(ids, object)[clicks["article_id"].cat.codes])
    readers = Vocabulary(model.stream.readers.names)
    given = Log.encode(clicks, catalogue, readers, model.stream.context)
    past = model.stream.histories.log().before(int(given.time[0]))
    reader, article, time, context, history_only = (
        np.concatenate([getattr(past, name), getattr(given, name)])
        for name in ("reader", "article", "time", "context", "history_only")
    )
    whole = Log(reader, article, time, context, given.context_columns, catalogue, history_only)
    return whole, max(model.as_of + 1, int(given.time[0]))
