"""The registered versions of a project's model, and which of them is the champion."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from citydesk.errors import CitydeskError
from citydesk.hashing import digest
from citydesk.project.folder import Project
from citydesk.project.settings import TrackingSettings
from citydesk.tracking.packaging import bundle_in, download, logged_model, rewrite_model
from citydesk.tracking.store import TrackingStore

if TYPE_CHECKING:
    from mlflow.entities.model_registry import RegisteredModel

CHAMPION, PAPER = "champion", "paper"
HOLD_NOTE = "A rollback holds the champion in place until `citydesk models promote VERSION`."
HELD = "held"  # a tag of the model: the version that a rollback went to
REMOVED = "files_removed"  # a tag of a version that an automatic run has cleaned up
REASON_TAG = "reason_{}"  # of a version, from 1 on: the time, a space, and the text
MAX_DESCRIPTION = 5000  # MLflow's column


@dataclass(frozen=True)
class Reason:
    """Why a version was promoted, passed over or rolled back to."""

    time: datetime
    text: str

    def __str__(self) -> str:
        return f"{self.time:%Y-%m-%d %H:%M} UTC: {self.text}"


@dataclass(frozen=True)
class Version:
    number: str
    created: datetime
    aliases: list[str]
    tags: dict[str, str]
    run_id: str

    @property
    def since(self) -> datetime:
        """When it last became the champion. An alias set in MLflow's own pages has no date."""
        promoted = self.tags.get("champion_since")
        return datetime.fromisoformat(promoted) if promoted else self.created

    @property
    def reasons(self) -> list[Reason]:
        """Oldest first."""
        reasons: list[Reason] = []
        while entry := self.tags.get(REASON_TAG.format(len(reasons) + 1)):
            time, _, text = entry.partition(" ")
            reasons.append(Reason(datetime.fromisoformat(time), text))
        latest = self.tags.get("reason")
        if latest and all(reason.text != latest for reason in reasons):  # 0.1.0 wrote only this
            reasons.append(Reason(self.since, latest))
        return reasons


@dataclass(frozen=True)
class Registry:
    store: TrackingStore
    name: str

    @classmethod
    def of(cls, project: Project | None, settings: TrackingSettings) -> Self:
        return cls(TrackingStore.of(project, settings), settings.model)

    def aliases(self) -> dict[str, str]:
        found = self._search_models(self._named)
        return {alias: str(number) for model in found for alias, number in model.aliases.items()}

    def held(self) -> bool:
        """Whether the champion was rolled back to, and nobody has promoted another since."""
        found = self._search_models(self._named)
        return any(model.tags.get(HELD) == str(model.aliases.get(CHAMPION)) for model in found)

    @property
    def _named(self) -> str:
        return f"name = '{self.name}'"

    def _search_models(self, condition: str | None = None) -> list[RegisteredModel]:
        if self.store.missing:
            return []
        with self.store.connect() as client:
            return client.search_registered_models(condition)

    def version_of(self, alias: str) -> str:
        if number := self.aliases().get(alias):
            return number
        names = [model.name for model in self._search_models()]
        if names and not self._search_models(self._named):
            raise CitydeskError(
                f"The registry has no model named '{self.name}'. It has {', '.join(names[:10])}. "
                "Check the name, or train this one with `citydesk run`."
            )
        automatic = alias in (CHAMPION, PAPER)
        remedy = "Train one with `citydesk run`." if automatic else "See `citydesk models`."
        raise CitydeskError(f"The model '{self.name}' has no {alias} yet. {remedy}")

    def versions(self) -> list[Version]:
        """Oldest first."""
        if self.store.missing:
            return []
        aliases = self.aliases()
        with self.store.connect() as client:
            found = list(page := client.search_model_versions(self._named))
            while page.token:
                page = client.search_model_versions(self._named, page_token=page.token)
                found += page
        return [
            Version(
                number=str(each.version),
                created=datetime.fromtimestamp(each.creation_timestamp / 1000, UTC),
                aliases=sorted(a for a, number in aliases.items() if number == str(each.version)),
                tags=each.tags,
                run_id=each.run_id or "",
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
        raise CitydeskError(
            f"The model '{self.name}' has no version {number}. See `citydesk models`."
        )

    def bundle(self, reference: str) -> AbstractContextManager[Path]:
        """A version's bundle as a folder, which lasts as long as the block."""
        number = self._require_files(reference)
        if self.store.database:
            return nullcontext(bundle_in(self._folder(number)))
        return download(self.store, f"models:/{self.name}/{number}")

    def _require_files(self, reference: str) -> str:
        version = self.get(reference)
        if REMOVED in version.tags:
            raise CitydeskError(
                f"The files of version {version.number} were removed: it came from an old "
                "automatic run, had no alias, and was not among the last champions.\n"
                "Choose another from `citydesk models`, with `citydesk models promote VERSION`."
            )
        return version.number

    def _folder(self, number: str) -> Path:
        with self.store.connect() as client:
            return self.store.folder_at(client.get_model_version_download_uri(self.name, number))

    def is_damaged(self, number: str) -> bool:
        """Whether a version's files in mlruns/ have changed. A server looks after its own."""
        if not self.store.database or not (registered := self.get(number).tags.get("bundle_hash")):
            return False
        folder = bundle_in(self._folder(number))
        return not folder.is_dir() or digest(folder) != registered

    def add(self, bundle: Path, run_id: str, tags: dict[str, str]) -> str:
        """Register a bundle as a pyfunc model of a run. One that is there is only repaired."""
        tags = tags | {"bundle_hash": digest(bundle)}
        for version in self.versions():
            if (
                version.tags.get("bundle_hash") == tags["bundle_hash"]
                and REMOVED not in version.tags
            ):
                if self.is_damaged(version.number):
                    rewrite_model(bundle, self._folder(version.number))
                return version.number
        with self.store.connect() as client:
            self.store.repair_paths()
            if not self._search_models(self._named):
                client.create_registered_model(self.name, description="A local-news recommender.")
            with logged_model(self.store, bundle, run_id, tags["fusion"]) as model:
                created = client.create_model_version(
                    self.name, model.model_uri, run_id, tags, model_id=model.model_id
                )
        return str(created.version)

    def set_reason(self, number: str, reason: str) -> None:
        """Add to a version's history. A run that comes to the same verdict again adds nothing."""
        version = self.get(number)
        if version.tags.get("reason") != reason:
            self._add_reason(version, reason)

    def _add_reason(self, version: Version, text: str) -> None:
        reasons = [*version.reasons, Reason(datetime.now(UTC), text)]
        tags = {
            REASON_TAG.format(place): f"{each.time.isoformat()} {each.text}"
            for place, each in enumerate(reasons, start=1)
        }
        description = "\n\n".join(map(str, reversed(reasons)))[:MAX_DESCRIPTION]
        with self.store.connect() as client:
            for key, value in (tags | {"reason": text}).items():
                if version.tags.get(key) != value:
                    client.set_model_version_tag(self.name, version.number, key, value)
            client.update_model_version(self.name, version.number, description=description)

    def set_alias(self, alias: str, number: str) -> None:
        self._require_files(number)
        with self.store.connect() as client:
            client.set_registered_model_alias(self.name, alias, number)

    def promote(self, number: str, reason: str) -> None:
        """Make a version the champion, and end the hold of a rollback."""
        with self.store.connect() as client:
            if (former := self.aliases().get(CHAMPION)) not in (None, number):
                client.set_model_version_tag(self.name, number, "replaced", former)
            self._set_champion(number, reason)
            client.delete_registered_model_tag(self.name, HELD)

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
        self.restore(number, f"Rolled back to, from version {former}.", held=True)

    def restore(self, number: str, reason: str, held: bool) -> None:
        """Make a version the champion again. A rollback from it leads where it did before."""
        if held:
            with self.store.connect() as client:
                client.set_registered_model_tag(self.name, HELD, number)
        self._set_champion(number, reason)

    def _set_champion(self, number: str, reason: str) -> None:
        self._add_reason(self.get(number), reason)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with self.store.connect() as client:
            client.set_model_version_tag(self.name, number, "champion_since", now)
        self.set_alias(CHAMPION, number)  # last, so that a kill leaves the old champion in place
