"""Whether a new model should replace the champion."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from citydesk.evaluation.metrics import HEADLINE, per_question
from citydesk.evaluation.significance import Interval, paired_difference

if TYPE_CHECKING:
    from citydesk.recommender.recommender import About, Recommender

FEWEST_QUESTIONS = 10
FEWEST_AGAINST_STARTER = 200


class Comparison(NamedTuple):
    """Two models' MRR@10 on the same validation questions."""

    first: float
    second: float
    difference: Interval
    questions: int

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
    first: "Recommender",
    second: "Recommender",
    most: int,
    seed: int,
) -> Comparison | None:
    """Replay both from empty state, asking where neither was fitted. None: too little is left."""
    from citydesk.data.log import Log
    from citydesk.evaluation.replay import pick_questions, replay_ranks

    start = max(span[0], first.about.fitted_until, second.about.fitted_until)
    if start >= span[1]:
        return None
    log = Log.from_frames(clicks, articles, list(dict.fromkeys(first.context + second.context)))
    rows = pick_questions(log, (start, span[1]), most, seed)
    rows = rows[log.returning()[rows]]
    if len(rows) < FEWEST_QUESTIONS:
        return None
    ranks = replay_ranks(log, rows, {"first": first.ranker(), "second": second.ranker()})
    ours, theirs = (per_question(ranks[name], HEADLINE) for name in ("first", "second"))
    difference = paired_difference(ours, theirs, log.reader[rows])
    return Comparison(float(ours.mean()), float(theirs.mean()), difference, len(rows))


def is_newer(challenger: "About", champion: "About") -> bool:
    changed = challenger.data_hash != champion.data_hash
    return changed and challenger.fitted_until > champion.fitted_until


def decide(
    own: float,
    trending: float,
    against_champion: Callable[[], tuple[Comparison | None, bool]] | None,
) -> Decision:
    """A challenger must beat trending, and the champion too unless its data is newer.

    `against_champion` gives the comparison and whether the data is newer. It is a whole replay,
    so it is called only if the answer matters.
    """
    figures = f"validation MRR@10 {own:.3f} against {trending:.3f}"
    if own <= trending:
        return Decision(False, f"It does not beat trending: {figures}.")
    if against_champion is None:
        return Decision(True, f"It beats trending: {figures}.")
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
