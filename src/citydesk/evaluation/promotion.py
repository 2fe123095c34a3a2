"""Whether a new model should replace the champion."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from citydesk.data.arrays import Array
from citydesk.evaluation.metrics import over_both_moments
from citydesk.evaluation.significance import Interval, paired_difference

if TYPE_CHECKING:
    from citydesk.recommender.recommender import About, Recommender

FEWEST_QUESTIONS = 10
FEWEST_AGAINST_STARTER = 200


class Comparison(NamedTuple):
    """Two models' MRR@10 on the same validation clicks, as the mean of the two moments."""

    first: float
    second: float
    difference: Interval
    questions: int  # a click that is asked about twice counts once

    @classmethod
    def of(cls, first: Array, second: Array, readers: Array, at_page_load: Array) -> Self:
        """From each model's ranks."""
        ours, theirs = (over_both_moments(ranks, at_page_load) for ranks in (first, second))
        difference = paired_difference(ours, theirs, readers)
        clicks = int(np.count_nonzero(~at_page_load))
        return cls(float(ours.mean()), float(theirs.mean()), difference, clicks)

    @classmethod
    def from_json(cls, fields: list[Any]) -> Self:
        first, second, difference, questions = fields
        return cls(first, second, Interval(*difference), questions)

    def __str__(self) -> str:
        low, high = self.difference.low, self.difference.high
        return (
            f"MRR@10 {self.first:.3f} against {self.second:.3f} on {self.questions:,} validation "
            f"clicks (95% interval of the difference {low:+.3f} to {high:+.3f})"
        )


class Decision(NamedTuple):
    promote: bool
    reason: str


def compare(
    clicks: pd.DataFrame,
    articles: pd.DataFrame,
    span: tuple[int, int],
    first: Recommender,
    second: Recommender,
    most: int,
    seed: int,
) -> Comparison | None:
    """Replay both from empty state, asking where neither was fitted. None: too little is left."""
    from citydesk.data.log import Log
    from citydesk.evaluation.replay import AT_CLICK, at_both_moments, pick_questions, replay_ranks

    start = max(span[0], first.about.fitted_until, second.about.fitted_until)
    if start >= span[1]:
        return None
    log = Log.from_frames(clicks, articles, list(dict.fromkeys(first.context + second.context)))
    rows = pick_questions(log, (start, span[1]), most, seed)
    rows = rows[log.returning()[rows]]
    if len(rows) < FEWEST_QUESTIONS:
        return None
    rows, pages = at_both_moments(log, rows, start)
    ranks = replay_ranks(log, rows, {"first": first.ranker(), "second": second.ranker()}, pages)
    return Comparison.of(ranks["first"], ranks["second"], log.reader[rows], pages != AT_CLICK)


def is_newer(challenger: About, champion: About) -> bool:
    changed = challenger.data_hash != champion.data_hash
    return changed and challenger.fitted_until > champion.fitted_until


def beats_starter(result: Comparison) -> bool:
    """On enough clicks to take its place."""
    return result.questions >= FEWEST_AGAINST_STARTER and result.difference.estimate > 0


def decide(
    trending: Comparison,
    starter: Comparison,
    against_champion: Callable[[], tuple[Comparison | None, bool]] | None,
) -> Decision:
    """A challenger must beat the starter and trending, and the champion unless its data is newer.

    `against_champion` gives the comparison and whether the data is newer. It is a whole replay,
    so it is called only if the answer matters. It is None while the starter serves.
    """
    if against_champion is None and starter.questions < FEWEST_AGAINST_STARTER:
        return Decision(
            False,
            f"It must beat the starter on {FEWEST_AGAINST_STARTER} validation clicks by returning "
            f"readers, and the log has {starter.questions} so far.",
        )
    if starter.difference.estimate <= 0:
        return Decision(False, f"It does not beat the starter: {starter}.")
    figures = f"validation MRR@10 {trending.first:.3f} against {trending.second:.3f}"
    if trending.difference.estimate <= 0:
        return Decision(False, f"It does not beat trending: {figures}.")
    if against_champion is None:
        return Decision(True, f"It beats trending: {figures}. It beats the starter: {starter}.")
    result, newer = against_champion()
    if result is None:
        return Decision(False, "Too few validation clicks are new to both it and the champion.")
    if result.difference.estimate > 0:
        return Decision(True, f"It beats trending, and the champion: {result}.")
    if not newer:
        return Decision(False, f"It has no newer data and does not beat the champion: {result}.")
    if result.difference.high < 0:
        return Decision(False, f"It is significantly worse than the champion: {result}.")
    return Decision(
        True, f"It has newer data and is not significantly worse than the champion: {result}."
    )
