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
from typing import TYPE_CHECKING, Self
from urllib.parse import unquote

from filelock import FileLock

from citydesk.environment import quieten
from citydesk.errors import CitydeskError
from citydesk.project.folder import Project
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
    database: Path | None  # the project's own, if that is the store in use

    @classmethod
    def of(cls, project: Project | None, settings: TrackingSettings) -> Self:
        uri = os.environ.get("MLFLOW_TRACKING_URI") or settings.uri
        if project:
            own = project.mlruns / "mlflow.db"
            if not uri or uri == _sqlite_uri(own):
                return cls(_sqlite_uri(own), own)
        if not uri:
            raise CitydeskError(
                f"{Path.cwd()} is not inside a citydesk project, so there is no registry. "
                "Change to one, or set MLFLOW_TRACKING_URI."
            )
        return cls(uri, None)

    def __str__(self) -> str:
        return re.sub(r"//[^/]*@", "//", self.uri)  # without a password

    @property
    def artifact_root(self) -> str | None:
        return (self.database.parent / "artifacts").as_uri() if self.database else None

    @property
    def missing(self) -> bool:
        """Whether the project's database is yet to be made. MLflow would make it on any read."""
        return bool(self.database and not (self.database.exists() and self.database.stat().st_size))

    @cached_property
    def client(self) -> MlflowClient:
        quieten()
        from mlflow import MlflowClient

        if self.database:  # MLflow would retry a file that it may not open for two minutes
            sqlite3.connect(self.database).close()
        return MlflowClient(self.uri, self.uri)

    @contextmanager
    def connect(self) -> Iterator[MlflowClient]:
        with self.one_line_errors():
            yield self.client

    @contextmanager
    def one_line_errors(self) -> Iterator[None]:
        if self.missing:
            raise CitydeskError("This project has no runs yet. Use `citydesk run` first.")
        try:
            yield
        except Exception as error:
            cause: BaseException = error
            while cause.__cause__:  # MLflow and SQLAlchemy each wrap what SQLite raises
                cause = cause.__cause__
            if isinstance(cause, sqlite3.DatabaseError):
                raise CitydeskError(
                    f"{self.database or self} cannot be used ({cause}). Check its permissions, "
                    "restore it from a backup, or move mlruns/ away and use `citydesk run`."
                ) from None
            if not type(error).__module__.startswith(("mlflow", "sqlalchemy")):
                raise
            detail = str(error).replace(self.uri, str(self)).splitlines()[0][:200]
            if "Max retries exceeded" in str(error):
                detail = "it does not answer"
            raise CitydeskError(
                f"MLflow at {self} failed: {detail}. Check the server, tracking.uri in params.yaml "
                "and MLFLOW_TRACKING_URI."
            ) from None

    def create(self) -> None:
        """Under a lock and another name: two creators, or a killed one, would leave it corrupt."""
        if not (database := self.database):
            return
        database.parent.mkdir(exist_ok=True)
        with FileLock(database.with_suffix(".lock")):
            if not self.missing:
                return
            draft = database.with_name(f"draft-{uuid.uuid4().hex}.db")
            TrackingStore(_sqlite_uri(draft), None).client.search_experiments()
            draft.replace(database)
        self.link()

    def link(self) -> None:
        """MLflow looks for ./mlflow.db, so with this its own commands find the store unaided."""
        if database := self.database:
            with suppress(OSError):
                (database.parents[1] / database.name).symlink_to(Path("mlruns", database.name))

    def folder_at(self, location: str) -> Path:
        """Where a stored artifact location lies now, wherever the project was at the time."""
        assert self.database
        return self.database.parent / "artifacts" / unquote(location.split(f"{ARTIFACTS}/")[-1])

    def repair_paths(self) -> None:
        """After the project was moved. MLflow's client cannot change where artifacts lie."""
        if not self.database:
            return
        with closing(sqlite3.connect(self.database, timeout=30)) as connection, connection:
            for table, column in PATH_COLUMNS.items():
                connection.execute(
                    f"UPDATE {table} SET {column} = "
                    f":root || substr({column}, instr({column}, :mark) + length(:mark)) "
                    f"WHERE instr({column}, :mark) AND instr({column}, :root) != 1",
                    {"mark": ARTIFACTS, "root": self.artifact_root},
                )


def _sqlite_uri(database: Path) -> str:
    return "sqlite:///" + database.as_posix().replace("%", "%25").replace("?", "%3F")
