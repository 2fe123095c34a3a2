"""What a set of editorial rules costs in accuracy, by replay with and without them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from citydesk.data.catalogue import LOCAL
from citydesk.data.log import Log
from citydesk.editorial.editorial import Editorial
from citydesk.editorial.rules import EditorialRules
from citydesk.evaluation.metrics import per_question
from citydesk.evaluation.replay import LIST, pick_questions
from citydesk.evaluation.significance import Interval, paired_difference
from citydesk.recommender.recommender import Recommender
from citydesk.recommender.request import Request


class Effect(NamedTuple):
    free: float
    ruled: float
    change: Interval


def cost_of_rules(
    weights: Recommender,
    rules: EditorialRules,
    clicks: pd.DataFrame,
    articles: pd.DataFrame,
    span: tuple[int, int],
    questions: int,
) -> dict[str, Effect]:
    """The clicks are in time order. Pins are left out: they name today's articles."""
    model, log = weights.fresh(), Log.from_frames(clicks, articles)
    model.add_articles(articles)
    editorials = None, Editorial(rules.model_copy(update={"pins": ()}))
    rows = pick_questions(log, span, questions)
    ranks, local = np.full((2, len(rows)), np.inf), np.zeros((2, len(rows)))
    shown = 0
    for question, click in enumerate(clicks.iloc[rows].to_dict("records")):
        at = int(log.time[rows[question]])
        if (known := int(log.time.searchsorted(at))) > shown:
            model.observe(clicks.iloc[shown:known])
            shown = known
        target = model.catalogue.ids.get(click["article_id"])
        for side, editorial in enumerate(editorials):
            model.editorial = editorial
            ((listed, _),) = model.rank_many([Request(click["reader_id"], LIST, click)], at)
            if target in listed:
                ranks[side, question] = listed.tolist().index(target) + 1
            local[side, question] = (model.catalogue.locality[listed] == LOCAL).sum() / LIST
    figures = {
        f"HR@{LIST}": [per_question(side, f"hr_at_{LIST}") for side in ranks],
        f"MRR@{LIST}": [per_question(side, f"mrr_at_{LIST}") for side in ranks],
        "Local share": list(local),
    }
    return {
        name: Effect(free.mean(), ruled.mean(), paired_difference(ruled, free, log.reader[rows]))
        for name, (free, ruled) in figures.items()
    }
