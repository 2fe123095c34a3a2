"""Where MLflow keeps runs and models: the project's mlruns/ folder, or a server."""

import os
import re
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote

from citydesk.environment import quieten
from citydesk.errors import CitydeskError
from citydesk.hashing import digest
from citydesk.project.folder import Project, write_atomically
from citydesk.project.settings import TrackingSettings

if TYPE_CHECKING:
    from mlflow import MlflowClient

ARTIFACTS = "/mlruns/artifacts"
# MLflow stores absolute paths in these columns.
PATH_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


@dataclass(frozen=True)
class TrackingStore:
    uri: str
    project: Project | None

    @classmethod
    def of(cls, project: Project | None, settings: TrackingSettings) -> Self:
        uri = os.environ.get("MLFLOW_TRACKING_URI") or settings.uri
        if uri:
            return cls(uri, project)
        if project is None:
            raise CitydeskError(
                f"{Path.cwd()} is not inside a citydesk project, so there is no registry. "
                "Change to one, or set MLFLOW_TRACKING_URI."
            )
        return cls(_sqlite_uri(project.mlruns / "mlflow.db"), project)

    def __str__(self) -> str:
        return re.sub(r"//[^/]*@", "//", self.uri)  # without a password

    @property
    def database(self) -> Path | None:
        """The project's own database, if that is the store in use."""
        own = self.project.mlruns / "mlflow.db" if self.project else None
        return own if own and self.uri == _sqlite_uri(own) else None

    @property
    def artifact_root(self) -> str | None:
        return (self.database.parent / "artifacts").as_uri() if self.database else None

    @cached_property
    def client(self) -> "MlflowClient":
        quieten()
        from mlflow import MlflowClient

        self.prepare()
        return MlflowClient(self.uri, self.uri)

    def prepare(self) -> None:
        """Create the project's database, or repair it after the folder was moved."""
        if self.database:
            if not self.database.exists():
                _create(self.database)
            self._relocate()

    def identity(self) -> str:
        """Changes whenever what was published may be gone, so that it is published again."""
        assert self.project
        if not self._token.exists() or (self.database and not self.database.exists()):
            write_atomically(self._token, uuid.uuid4().hex)
        return digest(self.uri, self._token)

    def renew_identity(self) -> None:
        self._token.unlink(missing_ok=True)

    @property
    def _token(self) -> Path:
        assert self.project
        return self.project.state / "store"

    def select(self, query: str, *values: str) -> list[Any]:
        """Ask the project's database directly: MLflow takes two seconds to import and open it."""
        if not (self.database and self.database.exists()):
            return []
        with self.explaining(), closing(sqlite3.connect(self.database, timeout=30)) as connection:
            return connection.execute(query, values).fetchall()

    def folder_at(self, location: str) -> Path:
        """Where a stored artifact location lies now, wherever the project was at the time."""
        assert self.database
        return self.database.parent / "artifacts" / unquote(location.split(f"{ARTIFACTS}/")[-1])

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn what goes wrong with the store into one line."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise CitydeskError(
                f"{self.database} cannot be read ({error}). Restore it from a backup, "
                "or move mlruns/ away and use `citydesk run`."
            ) from None
        except Exception as error:
            if not type(error).__module__.startswith("mlflow"):
                raise
            cause = str(error).replace(self.uri, str(self)).splitlines()[0][:200]
            if "Max retries exceeded" in str(error):
                cause = "it does not answer"
            raise CitydeskError(
                f"MLflow at {self} failed: {cause}. Check the server, tracking.uri in params.yaml "
                "and MLFLOW_TRACKING_URI."
            ) from None

    def _relocate(self) -> None:
        elsewhere = "instr({column}, :mark) AND instr({column}, :root) != 1"
        values = {"mark": ARTIFACTS, "root": self.artifact_root}
        assert self.database
        with self.explaining(), closing(sqlite3.connect(self.database, timeout=30)) as connection:
            for table, column in PATH_COLUMNS.items():
                rest = f"substr({column}, instr({column}, :mark) + length(:mark))"
                where = elsewhere.format(column=column)
                connection.execute(
                    f"UPDATE {table} SET {column} = :root || {rest} WHERE {where}", values
                )
            connection.commit()


def _sqlite_uri(database: Path) -> str:
    return "sqlite:///" + database.as_posix().replace("%", "%25").replace("?", "%3F")


def _create(database: Path) -> None:
    """Under a lock and another name: two creators, or a killed one, would leave it corrupt."""
    quieten()
    from filelock import FileLock
    from mlflow import MlflowClient

    database.parent.mkdir(exist_ok=True)
    with FileLock(database.with_suffix(".lock")):
        if database.exists():
            return
        draft = database.with_name(f"draft-{uuid.uuid4().hex}.db")
        MlflowClient(_sqlite_uri(draft)).search_experiments()
        draft.replace(database)
    # MLflow looks for ./mlflow.db, so with this link its own commands find the store unaided.
    with suppress(OSError):
        (database.parents[1] / database.name).symlink_to(Path("mlruns", database.name))
