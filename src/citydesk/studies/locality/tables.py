"""The paper's tables 3, 4 and 5, under its own protocol, with the fair row beside each."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from citydesk.compute.parallel import run_jobs
from citydesk.data.arrays import Array
from citydesk.data.log import Log
from citydesk.data.segments import GLOBAL, Segment
from citydesk.evaluation.metrics import MEASURES, accuracy
from citydesk.experts.rules import RULES
from citydesk.experts.settings import SKNNSettings
from citydesk.studies.locality.categories import LOCAL, StudiedCategory
from citydesk.studies.locality.protocol import FEWEST_QUESTIONS, LocalityDesign
from citydesk.studies.questions import Questions, at_most
from citydesk.studies.sessions import FrozenSessions, in_sessions, session_codes
from citydesk.studies.study import gain_columns

PROTOCOL = "frozen_sessions"
MODELS = ("sknn", *RULES)
COLUMNS = ("table", "protocol", "model", "train", "test", "category", "subcategory", "questions")


class Scenario(NamedTuple):
    """The paper's training and testing sets. A test set is stripped of all its other clicks."""

    train: Segment
    test: Segment
    filtered: bool = False  # the list holds local articles only, as a local model's does


def paper_tables(design: LocalityDesign) -> tuple[pd.DataFrame, list[str]]:
    log, cut, categories, settings, compute, seed = design
    sessions = session_codes(log)
    readers = np.empty(sessions.max() + 1, np.int32)
    readers[sessions] = log.reader
    train, test = _split(replace(log, reader=sessions), cut)
    tests = [GLOBAL, LOCAL]
    for segment, kind, _ in categories:
        tests += [Segment(segment.category)]
        tests += [Segment(segment.category, "local")] * (kind != "not local")
    questions = {segment: _questions(test, segment, settings.questions, seed) for segment in tests}
    few = [segment.name for segment in tests if len(questions[segment]) < FEWEST_QUESTIONS]
    notes = [f"Too few test clicks on articles that training saw: {', '.join(few)}."] * bool(few)

    scenarios = [one for segment in tests if segment.name not in few for one in _scenarios(segment)]
    jobs = [job for t in (GLOBAL, LOCAL) if (job := [one for one in scenarios if one.train == t])]
    shared = train, questions, settings.sknn
    found = run_jobs(_ranks, shared, jobs, compute, title="Tables 3 to 5")
    ranks = {scenario: by_model for job in found for scenario, by_model in job.items()}

    rows = []
    for table, scenario, category, subcategory, articles in _cells(scenarios, categories):
        asked = questions[scenario.test]
        kept = np.s_[:] if articles is None else articles[asked.target]
        if len(who := readers[asked.reader[kept]]) < FEWEST_QUESTIONS:
            continue
        # Differences are from the global model, with its list filtered where the test is local.
        fair = ranks[Scenario(GLOBAL, scenario.test, scenario.test.locality is not None)]
        for model, own, baseline in zip(MODELS, ranks[scenario], fair, strict=True):
            names = table, PROTOCOL, model, *_names(scenario), category, subcategory, len(who)
            rows.append(
                dict(zip(COLUMNS, names, strict=True))
                | accuracy(own[kept], (10, 20), (*MEASURES, "paper_ndcg"))
                | gain_columns(own[kept], baseline[kept], who, "hr_at_20")
            )
    return pd.DataFrame(rows, columns=None if rows else COLUMNS), notes


def _split(log: Log, cut: int) -> tuple[Log, Log]:
    """Each "reader" is a session. As in the paper, the test loses what training never saw."""
    log = log.select(log.first_reads())
    log = log.select(in_sessions(log, GLOBAL.mask(log.catalogue)))
    train = log.before(cut)
    seen = np.bincount(train.article, minlength=len(log.catalogue)) > 0
    return train, log.select((log.time >= cut) & seen[log.article])


def _questions(test: Log, segment: Segment, most: int, seed: int) -> Questions:
    own = test.select(segment.mask(test.catalogue)[test.article])
    return Questions.at(own, at_most(np.flatnonzero(own.returning()), most, seed))


def _scenarios(test: Segment) -> list[Scenario]:
    if test.locality is None:
        return [Scenario(GLOBAL, test)]
    return [Scenario(LOCAL, test), Scenario(GLOBAL, test), Scenario(GLOBAL, test, filtered=True)]


def _ranks(
    shared: tuple[Log, dict[Segment, Questions], SKNNSettings], scenarios: list[Scenario]
) -> dict[Scenario, list[Array]]:
    train, questions, sknn = shared
    models, ranks = FrozenSessions(train, scenarios[0].train, sknn, rules=True), {}
    for scenario in scenarios:
        asked = questions[scenario.test]
        # As in the paper, what the session has read already keeps its position in the list.
        tops = models.rank(asked, LOCAL if scenario.filtered else GLOBAL, unread=False)
        ranks[scenario] = [top.ranks(asked.target) for top in tops]
    return ranks


def _cells(
    scenarios: list[Scenario], categories: list[StudiedCategory]
) -> Iterator[tuple[int, Scenario, str, str, Array | None]]:
    """Table, scenario, category, subcategory, and the targets that count, if not all do."""
    for scenario in scenarios:
        category = scenario.test.category
        yield 4 if category else 3, scenario, category or "all", "all", None
    for segment, _, subcategories in categories:
        for name, articles in subcategories.items():
            for scenario in scenarios:
                if scenario.test.category in (None, segment.category):
                    yield 5, scenario, str(segment.category), f"/{name}", articles


def _names(scenario: Scenario) -> tuple[str, str]:
    train = "local" if scenario.train == LOCAL else "all_filtered" if scenario.filtered else "all"
    return train, "all" if scenario.test == GLOBAL else scenario.test.name
