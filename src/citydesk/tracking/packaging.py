"""A bundle inside an MLflow model: putting it in, and getting it out."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from citydesk.environment import quieten
from citydesk.tracking.store import TrackingStore

# MLflow keeps a copy with each registered version, so the name that it imports can never change.
MODEL_CODE = """\
from mlflow.models import set_model
from citydesk.pyfunc import Recommendations
set_model(Recommendations())
"""


@contextmanager
def logged_model(store: TrackingStore, bundle: Path, run_id: str, name: str) -> Iterator[Any]:
    """Register it meanwhile: MLflow finds it only through the process's own tracking URI."""
    import mlflow

    # MLflow also puts that in the environment, where it would pass for the user's own choice.
    earlier = os.environ.get("MLFLOW_TRACKING_URI")
    mlflow.set_tracking_uri(store.uri)
    try:
        with _pyfunc(bundle) as options, mlflow.start_run(run_id):
            model = mlflow.pyfunc.log_model(name=name, **options)
        yield model
    finally:
        mlflow.set_tracking_uri(earlier)  # type: ignore[arg-type]


def rewrite_model(bundle: Path, folder: Path) -> None:
    import mlflow

    shutil.rmtree(folder, ignore_errors=True)
    with _pyfunc(bundle) as options:
        mlflow.pyfunc.save_model(str(folder), **options)


@contextmanager
def _pyfunc(bundle: Path) -> Iterator[dict[str, Any]]:
    """The model is code and data, with no pickle. MLflow keeps the folder's name, so it is set."""
    with tempfile.TemporaryDirectory(prefix="citydesk-") as scratch:
        (code := Path(scratch, "pyfunc_model.py")).write_text(MODEL_CODE)
        yield {
            "python_model": str(code),
            "artifacts": {"bundle": shutil.copytree(bundle, f"{scratch}/bundle")},
            "pip_requirements": [f"citydesk=={version('citydesk')}"],
        }


@contextmanager
def download(store: TrackingStore, uri: str) -> Iterator[Path]:
    """The bundle behind any MLflow URI, in a folder that lasts as long as the block."""
    quieten()
    from mlflow.artifacts import download_artifacts

    with tempfile.TemporaryDirectory(prefix="citydesk-") as scratch:
        with store.one_line_errors():
            store.repair_paths()
            folder = download_artifacts(
                uri, dst_path=scratch, tracking_uri=store.uri, registry_uri=store.uri
            )
        yield bundle_in(Path(folder))


def bundle_in(folder: Path) -> Path:
    """The bundle inside an MLflow model's folder. Any other folder is taken to be a bundle."""
    return folder / "artifacts" / "bundle" if (folder / "MLmodel").exists() else folder
