"""What keeps the libraries quiet and off the network."""

import os
import sys
from pathlib import Path

QUIET = {
    "DVC_NO_ANALYTICS": "true",
    "GX_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",  # or it logs the traceback of an error that it also raises
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # A pooled connection would go on reading a mlflow.db that has been replaced.
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
    # MLflow's own defaults wait four minutes for a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}


def quieten() -> None:
    """Call this before importing MLflow, DVC or Great Expectations. A user's own values win."""
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)


def put_python_on_path() -> None:
    """DVC runs whichever `python` it finds, and that must be the one that holds citydesk."""
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
