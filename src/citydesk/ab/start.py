"""Checks a test's design, and starts it. A running service follows within a moment."""

import math
import re
from collections.abc import Sequence
from contextlib import closing

from citydesk.ab.traffic import recent_traffic
from citydesk.data.tables import now
from citydesk.editorial.editorial import EditorialFile
from citydesk.editorial.rules import Box
from citydesk.errors import CitydeskError
from citydesk.evaluation.ab.design import ALL_BOXES, OWN, ABTest
from citydesk.evaluation.ab.duration import tightest_at
from citydesk.project.folder import Project
from citydesk.recommender.ranker import BASELINES
from citydesk.store.ab_tests import start_test
from citydesk.store.project_store import ProjectStore
from citydesk.tracking.loading import load_ranker, version_named
from citydesk.tracking.registry import CHAMPION, Registry
from citydesk.tracking.starter import load_to_serve, version_to_serve

MOST_ARMS, SMALLEST_SHARE = 4, 0.01
ALWAYS_THERE = OWN, CHAMPION, *BASELINES


def start(
    project: Project,
    name: str,
    arms: Sequence[str],
    box: str = ALL_BOXES,
    shares: Sequence[float] | None = None,
) -> ABTest:
    """The first arm is the control. Shares are in any unit, and equal unless given."""
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise CitydeskError(
            f"A test cannot be named {name!r:.70}. Use up to 60 letters, digits, dots and hyphens, "
            "like spring-trial."
        )
    arms = _arms(arms)
    shares = _shares(arms, [1] * len(arms) if shares is None else shares)
    boxes_of(project, box)
    require_servable(project, arms)
    with closing(ProjectStore(project)) as store:
        size = tightest_at(recent_traffic(project, store, box), shares)
        start_test(store, test := ABTest(name, box, arms, shares, size, now()))
    return test


def boxes_of(project: Project, box: str) -> dict[str, Box]:
    boxes = EditorialFile(project.editorial, project.editorial_copy).rules.all_boxes
    if box not in (ALL_BOXES, *boxes):
        raise CitydeskError(f"There is no box {box!r:.70}. editorial.yaml has {', '.join(boxes)}.")
    return boxes if box == ALL_BOXES else {box: boxes[box]}


def require_servable(project: Project, arms: Sequence[str]) -> None:
    """Adds each version to the served model, as the service will."""
    if not (registered := [arm for arm in arms if arm not in ALWAYS_THERE]):
        return
    registry = Registry.of(project, project.params.tracking)
    aliases = registry.aliases()
    for arm in registered:
        if not (_is_number(arm) or arm in aliases):
            known = ", ".join(dict.fromkeys([*ALWAYS_THERE, *sorted(aliases)]))
            raise CitydeskError(
                f"There is no ranker {arm!r:.60}. Use {known}, or a version's number."
            )
    numbers = sorted({version_named(arm, aliases) for arm in registered})
    rankers = {number: load_ranker(registry, number) for number in numbers}
    served = version_to_serve(project, registry)
    rankers.pop(served, None)
    if rankers:
        state = load_to_serve(project, registry, served).state
        for number, ranker in rankers.items():
            with state.adding(number, ranker) as backfill:
                backfill()


def _is_number(arm: str) -> bool:
    return arm.isascii() and arm.isdecimal()


def _arms(given: Sequence[str]) -> list[str]:
    arms = [version_named(arm, {}) if _is_number(arm) else arm for arm in map(str.strip, given)]
    if not 2 <= len(arms) <= MOST_ARMS or not all(arms) or len(set(arms)) < len(arms):
        raise CitydeskError(
            f"A test has two to four different arms, and not {','.join(given)!r:.100}. "
            "Write the control first, like most_read,champion."
        )
    return arms


def _shares(arms: Sequence[str], given: Sequence[float]) -> list[float]:
    total = sum(given)
    if len(given) != len(arms):
        raise CitydeskError(
            f"There are {len(arms)} arms, so give {len(arms)} shares, and not {len(given)}."
        )
    if not 0 < total < math.inf or min(given) / total < SMALLEST_SHARE - 1e-9:
        raise CitydeskError(
            f"The shares {','.join(f'{share:g}' for share in given)} do not give each arm at least "
            f"{SMALLEST_SHARE:.0%} of the readers. Write them like 80,20."
        )
    return [share / total for share in given]
