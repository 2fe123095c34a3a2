"""From the registry's alias to a model that is ready to serve."""

import time

from citydesk.data.tables import CLOCK_SKEW, now
from citydesk.editorial.editorial import EditorialFile
from citydesk.project.folder import Project
from citydesk.recommender.request import Request
from citydesk.store.live_model import LiveModel, corrections_of
from citydesk.store.store import Store
from citydesk.tracking.loading import load_version
from citydesk.tracking.registry import CHAMPION, Registry


class ChampionLoader:
    def __init__(self, project: Project, store: Store) -> None:
        # One for every model, so that a swap while the file is broken keeps the rules in force.
        self.rules = EditorialFile(project.editorial, project.editorial_copy)
        self._project = project
        self.registry = Registry.of(project, project.params.tracking)
        self.aliases: dict[str, str] = {}  # as of the last look
        self._store = store
        self._loaded = 0, 0

    def version(self) -> str:
        self.aliases = self.registry.aliases()
        return self.aliases.get(CHAMPION) or self.registry.version_of(CHAMPION)

    def load(self, version: str) -> LiveModel:
        loading = self._log_written(), _clock_offset()
        model = load_version(self._project, self.registry, version)
        live = LiveModel(model, version, self._store, corrections_of(self._project))
        live.catch_up()
        model.catalogue.code("/")  # builds the index of addresses
        model.rank_many([Request()], live.clock())  # proves that it answers, and compiles its code
        model.editorial = self.rules  # last: they belong to the event loop, and this is a thread
        self._loaded = loading
        return live

    def is_outdated(self, live: LiveModel) -> bool:
        """Whether the same version, loaded again, would know better.

        A run that promotes nothing still says which stories there are, and what a model took in
        or left out depends on the clock.
        """
        log_written, clock_offset = self._loaded
        jumped = abs(_clock_offset() - clock_offset) > CLOCK_SKEW
        return jumped or live.is_ahead() or self._log_written() != log_written

    def _log_written(self) -> int:
        summary = self._project.reader_summary
        return summary.stat().st_mtime_ns if summary.exists() else 0


def _clock_offset() -> int:
    return now() - time.monotonic_ns() // 1000
