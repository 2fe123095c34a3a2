"""The registered versions of a project's model, and which of them is the champion."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from citydesk.errors import CitydeskError
from citydesk.hashing import digest
from citydesk.project.folder import Project
from citydesk.project.settings import TrackingSettings
from citydesk.tracking.packaging import bundle_in, download, log_model, rewrite_model
from citydesk.tracking.store import TrackingStore

CHAMPION, PAPER = "champion", "paper"
HOLD_NOTE = "A rollback holds the champion in place until `citydesk models promote VERSION`."
HELD = "held"  # a tag of the model: the version that a rollback went to


@dataclass(frozen=True)
class Version:
    number: str
    created: datetime
    aliases: list[str]
    tags: dict[str, str]
    run_id: str


@dataclass(frozen=True)
class Registry:
    store: TrackingStore
    name: str

    @classmethod
    def of(cls, project: Project | None, settings: TrackingSettings) -> Self:
        return cls(TrackingStore.of(project, settings), settings.model)

    def aliases(self) -> dict[str, str]:
        if self.store.database:
            query = "SELECT alias, version FROM registered_model_aliases WHERE name = ?"
            return {alias: str(number) for alias, number in self.store.select(query, self.name)}
        return {alias: str(number) for alias, number in self._from_server("aliases").items()}

    def held(self) -> bool:
        """Whether the champion was rolled back to, and nobody has promoted another since."""
        if self.store.database:
            query = "SELECT key, value FROM registered_model_tags WHERE name = ?"
            tags = dict(self.store.select(query, self.name))
        else:
            tags = self._from_server("tags")
        return HELD in tags and tags[HELD] == self.aliases().get(CHAMPION)

    def _from_server(self, field: str) -> dict[str, str]:
        with self.store.explaining():
            models = self.store.client.search_registered_models(f"name = '{self.name}'")
            if not models:
                return {}
            return getattr(self.store.client.get_registered_model(self.name), field)

    def version_of(self, alias: str) -> str:
        number = self.aliases().get(alias)
        if number is None:
            self._require_known_name()
            remedy = "Train one with `citydesk run`."
            if alias not in (CHAMPION, PAPER):
                remedy = "See `citydesk models`."
            raise CitydeskError(f"The model '{self.name}' has no {alias} yet. {remedy}")
        return number

    def _require_known_name(self) -> None:
        if self.store.database:
            names = [name for (name,) in self.store.select("SELECT name FROM registered_models")]
        else:
            with self.store.explaining():
                names = [model.name for model in self.store.client.search_registered_models()]
        if names and self.name not in names:
            raise CitydeskError(
                f"The registry has no model named '{self.name}'. It has {', '.join(names[:10])}. "
                "Check the name, or train this one with `citydesk run`."
            )

    def versions(self) -> list[Version]:
        """Oldest first."""
        aliases = self.aliases()
        if self.store.database and not self.store.database.exists():
            return []
        found: list[Any] = []
        token = None
        with self.store.explaining():
            while True:
                page = self.store.client.search_model_versions(
                    f"name = '{self.name}'", page_token=token
                )
                found += page
                if not (token := page.token):
                    break
        return [
            Version(
                number=str(each.version),
                created=datetime.fromtimestamp(each.creation_timestamp / 1000, UTC),
                aliases=sorted(a for a, number in aliases.items() if number == str(each.version)),
                tags=each.tags,
                run_id=each.run_id,
            )
            for each in sorted(found, key=lambda each: int(each.version))
        ]

    def get(self, reference: str) -> Version:
        """The version with this number or this alias, or the `latest`."""
        is_alias = not reference.isdigit() and reference != "latest"
        number = self.version_of(reference) if is_alias else reference
        for version in reversed(self.versions()):
            if number in (version.number, "latest"):
                return version
        raise self._no_version(number)

    def _no_version(self, number: str) -> CitydeskError:
        return CitydeskError(
            f"The model '{self.name}' has no version {number}. See `citydesk models`."
        )

    @contextmanager
    def bundle(self, number: str) -> Iterator[Path]:
        """A version's bundle as a folder, which lasts as long as the block."""
        if not self.store.database:
            with download(self.store, f"models:/{self.name}/{number}") as folder:
                yield folder
            return
        yield bundle_in(self._folder(number))

    def _folder(self, number: str) -> Path:
        query = (
            "SELECT storage_location FROM model_versions "
            "WHERE name = ? AND version = ? AND current_stage != 'Deleted_Internal'"
        )
        rows = self.store.select(query, self.name, number)
        if not rows:
            raise self._no_version(number)
        return self.store.folder_at(rows[0][0])

    def is_damaged(self, number: str) -> bool:
        """Whether a version's files in mlruns/ have changed. A server looks after its own."""
        query = (
            "SELECT value FROM model_version_tags "
            "WHERE name = ? AND version = ? AND key = 'bundle_hash'"
        )
        for (registered,) in self.store.select(query, self.name, number):
            folder = bundle_in(self._folder(number))
            return not folder.is_dir() or digest(folder) != registered
        return False

    def add(self, bundle: Path, run_id: str, tags: dict[str, str]) -> str:
        """Register a bundle as a pyfunc model of a run. One that is there is only repaired."""
        tags = tags | {"bundle_hash": digest(bundle)}
        for version in self.versions():
            if version.tags.get("bundle_hash") == tags["bundle_hash"]:
                if self.is_damaged(version.number):
                    rewrite_model(bundle, self._folder(version.number))
                return version.number
        with self.store.explaining():
            model, client = log_model(self.store, bundle, run_id, tags["fusion"]), self.store.client
            if not client.search_registered_models(f"name = '{self.name}'"):
                client.create_registered_model(self.name, description="A local-news recommender.")
            created = client.create_model_version(
                self.name, model.model_uri, run_id, tags, model_id=model.model_id
            )
        return str(created.version)

    def explain(self, number: str, reason: str) -> None:
        with self.store.explaining():
            self.store.client.set_model_version_tag(self.name, number, "reason", reason)
            self.store.client.update_model_version(self.name, number, description=reason)

    def point(self, alias: str, number: str) -> None:
        with self.store.explaining():
            self.store.client.set_registered_model_alias(self.name, alias, number)

    def promote(self, number: str, reason: str) -> None:
        """Make a version the champion, and end the hold of a rollback."""
        former = self.aliases().get(CHAMPION)
        self._crown(number, reason, {"replaced": former} if former not in (None, number) else {})
        with self.store.explaining():
            self.store.client.delete_registered_model_tag(self.name, HELD)

    def predecessor(self) -> str:
        champion = self.get(CHAMPION)
        if "replaced" not in champion.tags:
            raise CitydeskError(
                f"Version {champion.number} replaced no champion, so there is none to go back to. "
                "Choose a version with `citydesk models promote VERSION`."
            )
        return champion.tags["replaced"]

    def roll_back(self, number: str) -> None:
        """Go back to a version. No run replaces it until someone promotes by hand."""
        former = self.version_of(CHAMPION)
        with self.store.explaining():
            self.store.client.set_registered_model_tag(self.name, HELD, number)
        self._crown(number, f"Rolled back to, from version {former}.", {})

    def _crown(self, number: str, reason: str, tags: dict[str, str | None]) -> None:
        self.explain(number, reason)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with self.store.explaining():
            for key, value in (tags | {"champion_since": now}).items():
                self.store.client.set_model_version_tag(self.name, number, key, value)
        self.point(CHAMPION, number)  # last, so that a kill leaves the old champion in place
