"""Does a category's local model help? The fair comparison, corrected for how many there are.

Both models get the same questions, and both lists hold only the segment's unread articles. The
local model knows a reader by the segment's clicks alone, and the global one by all of them.
"""

from itertools import chain

import numpy as np
import pandas as pd

from citydesk.compute.parallel import run_jobs
from citydesk.data.segments import GLOBAL, Segment
from citydesk.errors import CitydeskError
from citydesk.evaluation.metrics import per_question
from citydesk.evaluation.significance import paired_difference
from citydesk.studies.locality.categories import StudiedCategory
from citydesk.studies.locality.neighbours import UserKNN
from citydesk.studies.locality.protocol import FEWEST_QUESTIONS, LocalityDesign
from citydesk.studies.study import comparison_table, verdicts

PROTOCOL, METRIC = "live_peers", "ndcg_at_20"
NAMES = ("category", "subcategory", "kind", "model", "against", "protocol", "questions")


def verdict_table(design: LocalityDesign) -> tuple[pd.DataFrame, list[str]]:
    """The comparisons with their verdicts, and notes on the categories that get none."""
    design = design._replace(log=design.log.select(design.log.first_reads()))
    found = run_jobs(_compare, design, design.categories, design.compute, title="Verdicts")
    lack = f"{FEWEST_QUESTIONS} test clicks by readers who had read it during training"
    if not any(found):
        raise CitydeskError(
            f"No category has {lack}. Export a longer log, with a category for each article "
            "and ids that stay the same for a reader."
        )
    table = comparison_table(chain(*found), (*NAMES, METRIC, f"rival_{METRIC}"))
    missing = [one.segment for one, rows in zip(design.categories, found, strict=True) if not rows]
    notes = [f"No verdict on {segment.name}: it has fewer than {lack}." for segment in missing]
    return table.assign(verdict=verdicts(table, "helps", "hurts")), notes


def _compare(design: LocalityDesign, category: StudiedCategory) -> list[tuple]:
    segment, kind, subcategories = category
    knn = UserKNN(design.log, design.cut, segment, design.settings.questions, design.seed)
    # A mixed category's own model shows whether a gain is owed to locality, or to the category.
    baselines = (GLOBAL, Segment(segment.category)) if segment.locality else (GLOBAL,)
    gains = {model: per_question(knn.ranks(model), METRIC) for model in (segment, *baselines)}
    test, rows = knn.questions, []
    cases = [(baseline, "all", np.ones(len(test), bool)) for baseline in baselines]
    cases += [(GLOBAL, f"/{name}", own[test.target]) for name, own in subcategories.items()]
    for baseline, subcategory, kept in cases:
        if kept.sum() >= FEWEST_QUESTIONS:
            own, other = gains[segment][kept], gains[baseline][kept]
            names = segment.category, subcategory, kind, segment.name, baseline.name, PROTOCOL
            interval = paired_difference(own, other, test.reader[kept])
            rows.append((*names, len(own), own.mean(), other.mean(), *interval))
    return rows
