"""From the registry's alias to a model that is ready to serve."""

from contextlib import suppress

from citydesk.editorial.editorial import EditorialFile
from citydesk.errors import CitydeskError
from citydesk.labels.files import LabelFiles
from citydesk.project.folder import Project
from citydesk.recommender.request import Request
from citydesk.store.live_model import LiveModel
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

    def version(self) -> str:
        self.aliases = self.registry.aliases()
        return self.aliases.get(CHAMPION) or self.registry.version_of(CHAMPION)

    def load(self, version: str) -> LiveModel:
        model = load_version(self._project, self.registry, version)
        live = LiveModel(model, version, self._store, self._corrections())
        live.catch_up()
        model.rank_many([Request()], live.clock())  # proves that it answers, and compiles its code
        model.editorial = self.rules  # last: they belong to the event loop, and this is a thread
        return live

    def _corrections(self) -> dict[str, str]:
        """A broken file is for `citydesk run` to report. It must not keep a model from serving."""
        with suppress(CitydeskError):
            if "editors" in self._project.params.labels.steps:
                return LabelFiles.read(self._project.root).corrections
        return {}
