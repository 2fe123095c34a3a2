"""What the registry says: who the champion is, and how it stands to this run."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from citydesk.errors import CitydeskError
from citydesk.hashing import digest
from citydesk.project.folder import Project
from citydesk.report.gains import Gains, gains_of
from citydesk.tracking.registry import CHAMPION, Reason, Registry, Version

CHAMPIONS_SHOWN = 8
METRIC_PREFIXES = {"returning": "test_", "new": "test_new_reader_"}


@dataclass(frozen=True)
class PromotedVersion:
    version: str
    model: str
    since: datetime
    reasons: list[Reason]  # newest first
    synthetic: bool
    gains: dict[str, Gains]  # in the test of the run that trained it


@dataclass(frozen=True)
class ChampionHistory:
    recent: list[PromotedVersion]  # the champion, then the latest before it
    earlier: int  # how many more there were
    held: bool
    from_this_run: bool
    challenger: Version | None  # this run's best model, unless someone has deleted it

    @property
    def current(self) -> PromotedVersion:
        return self.recent[0]

    @classmethod
    def read(cls, project: Project, registry: Registry) -> Self:
        champion, versions = registry.get(CHAMPION), registry.versions()
        former = [v for v in versions if "champion_since" in v.tags and v.number != champion.number]
        promoted = [champion, *sorted(former, key=lambda v: v.since, reverse=True)]
        bundles = {folder.name: digest(folder) for folder in project.bundles.iterdir()}
        best = (v for v in reversed(versions) if v.tags.get("bundle_hash") == bundles["best"])
        return cls(
            recent=[_promoted_version(registry, version) for version in promoted[:CHAMPIONS_SHOWN]],
            earlier=len(promoted[CHAMPIONS_SHOWN:]),
            held=registry.held(),
            from_this_run=champion.tags.get("bundle_hash") in bundles.values(),
            challenger=next(best, None),
        )


def _promoted_version(registry: Registry, version: Version) -> PromotedVersion:
    metrics: dict[str, float] = {}
    with suppress(CitydeskError), registry.store.connect() as client:  # old runs may be purged
        metrics = client.get_run(version.run_id).data.metrics
    rows = {
        group: {k.removeprefix(prefix): v for k, v in metrics.items() if k.startswith(prefix)}
        for group, prefix in METRIC_PREFIXES.items()
        if f"{prefix}questions" in metrics
    }
    model = version.tags.get("fusion", "model")
    return PromotedVersion(
        version=version.number,
        model=model,
        since=version.since,
        reasons=version.reasons[::-1],
        synthetic=version.tags.get("synthetic") == "true",
        gains=gains_of(model, rows),
    )
