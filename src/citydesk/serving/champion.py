"""From the registry's alias to a model that is ready to serve."""

import time
from typing import NamedTuple

from citydesk.data.tables import CLOCK_SKEW, DAY, now
from citydesk.editorial.editorial import EditorialFile
from citydesk.errors import CitydeskError
from citydesk.hashing import digest
from citydesk.imports import code_files
from citydesk.project.folder import Project
from citydesk.recommender.ranker import STARTER
from citydesk.recommender.recommender import Recommender
from citydesk.recommender.request import Request
from citydesk.store.live_model import LiveModel, corrections_of
from citydesk.store.snapshot import Snapshot, delete_snapshot
from citydesk.store.store import Store
from citydesk.tracking.loading import load_weights
from citydesk.tracking.registry import CHAMPION, Registry, Version
from citydesk.tracking.starter import empty_starter, load_to_serve, source_files, version_to_serve

LONGEST_LIFE = 2 * DAY


class ChampionLoader:
    def __init__(self, project: Project, store: Store) -> None:
        # One for every model, so that a swap while the file is broken keeps the rules in force.
        self.rules = EditorialFile(project.editorial, project.editorial_copy)
        self._project = project
        self.registry = Registry.of(project, project.params.tracking)
        self.aliases: dict[str, str] = {}  # as of the last look, like the next two
        self.champion: Version | None = None
        self.is_held = False
        self._versions: dict[str, str] = {}  # what to serve, for each champion that was seen
        self._store = store
        self._code = digest(*code_files(__name__))
        self._loaded = self._inputs()

    def version(self) -> str:
        """The champion's number, or `starter`."""
        self.aliases = self.registry.aliases()
        if champion := self.aliases.get(CHAMPION):
            self._describe(champion)
            if champion not in self._versions:
                self._versions[champion] = version_to_serve(self._project, self.registry, champion)
            return self._versions[champion]
        if self._versions:
            raise CitydeskError("The registry has lost its champion. Check it, or restore it.")
        return version_to_serve(self._project, self.registry)

    def _describe(self, champion: str) -> None:
        """So that the desk never waits for the registry. A hold begins only with a new champion."""
        is_new = not self.champion or self.champion.number != champion
        if is_new or (self.is_held and not self.registry.held()):
            self.champion, self.is_held = self.registry.get(champion), self.registry.held()

    def load(self, version: str) -> LiveModel:
        """From the bundle, the last run's log and the store."""
        corrections, loading = corrections_of(self._project), self._inputs()
        model = load_to_serve(self._project, self.registry, version)
        live = LiveModel(model, version, self._store, corrections)
        return self._ready(live, self._key(model, corrections, loading), loading)

    def resume(self, version: str) -> LiveModel:
        """From the snapshot, if that is of use."""
        corrections, loading = corrections_of(self._project), self._inputs()
        if self._project.snapshot.exists():
            is_starter = version == STARTER
            weights = (
                empty_starter(self._project) if is_starter else load_weights(self.registry, version)
            )
            snapshot = Snapshot.read(
                self._project.snapshot, self._key(weights, corrections, loading)
            )
            if snapshot and snapshot.progress.head <= self._store.position().head:
                model = snapshot.model_from(weights)
                live = LiveModel(model, version, self._store, corrections, snapshot.progress)
                if not live.is_ahead():
                    return self._ready(live, snapshot.key, loading)
            delete_snapshot(self._project.snapshot)
        return self.load(version)

    def is_outdated(self, live: LiveModel) -> bool:
        """Whether the same version, loaded again, would know better.

        A run that promotes nothing still says which stories there are, what a model took in or
        left out depends on the clock, and it must not remember expired clicks for ever.
        """
        inputs, loaded = self._inputs(), self._loaded
        jumped = abs(inputs.clock_offset - loaded.clock_offset) > CLOCK_SKEW
        is_old = live.age() > LONGEST_LIFE
        return jumped or is_old or live.is_ahead() or inputs.log_written != loaded.log_written

    def _ready(self, live: LiveModel, key: str, inputs: _Inputs) -> LiveModel:
        model = live.model
        live.catch_up()
        model.catalogue.code("/")  # builds the index of addresses
        model.rank_many([Request()], live.clock())  # proves that it answers, and compiles its code
        model.editorial = self.rules  # last: they belong to the event loop, and this is a thread
        live.key, self._loaded = key, inputs
        return live

    def _key(self, model: Recommender, corrections: dict[str, str], inputs: _Inputs) -> str:
        own = [self._project.own_experts] if self._project.own_experts.exists() else []
        given = self._store.identity, model.checksum, corrections, inputs.log_written
        return digest(repr(given), self._code, *own)

    def _inputs(self) -> _Inputs:
        files = self._project.reader_log, self._project.reader_summary, *source_files(self._project)
        written = tuple(file.stat().st_mtime_ns for file in files if file.exists())
        return _Inputs(written, now() - time.monotonic_ns() // 1000)


class _Inputs(NamedTuple):
    log_written: tuple[int, ...]
    clock_offset: int
