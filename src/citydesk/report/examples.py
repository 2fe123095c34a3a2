"""The champion's lists for a few readers."""

from typing import Any

from citydesk.errors import CitydeskError
from citydesk.evaluation.leaderboard import BASELINE
from citydesk.project.folder import Project
from citydesk.report.champions import ChampionHistory
from citydesk.tracking.registry import Registry

type Example = dict[str, Any]


def champions_examples(
    project: Project, registry: Registry, champions: ChampionHistory, insights: dict[str, Any]
) -> list[Example] | None:
    """The run has its gated ranker's. Any other is loaded, and given the log. None: that failed."""
    if champions.from_this_run and champions.current.model == "gated":
        return insights["examples"]
    from citydesk.evaluation.insights import example_lists
    from citydesk.tracking.loading import load_version

    try:
        model = load_version(project, registry, champions.current.version)
    except CitydeskError:
        return None
    log = model.stream.histories.log()
    return example_lists(model.stream, model.ranker(), model.ranker(BASELINE), log)
