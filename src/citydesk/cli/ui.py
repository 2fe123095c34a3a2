"""citydesk ui"""

import os
import socket
import sys

import click

from citydesk.errors import CitydeskError
from citydesk.project.folder import Project
from citydesk.tracking.store import TrackingStore

VIEW = "viewStateShareKey=leaderboard&workflowType=machine_learning"
HOST = "127.0.0.1"  # MLflow has no login, and whoever reaches it can move the champion


@click.command("ui")
@click.option("--port", type=click.IntRange(1, 65535), default=5000, help=f"On {HOST}.")
def command(port: int) -> None:
    """Open this project's runs and models in MLflow.

    \b
    Example:
      citydesk ui --port 5001
    """
    project = Project.find()
    tracking = project.params.tracking
    store = TrackingStore.of(project, tracking)
    if store.uri.startswith(("http:", "https:")):
        click.echo(f"This project's runs are on an MLflow server: {store}")
        return
    with store.connect() as client:
        store.repair_paths()
        experiment = client.get_experiment_by_name(tracking.experiment)
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise CitydeskError(f"Port {port}: {os.strerror(error.errno or 0)}. Use --port.") from None
    page = f"#/experiments/{experiment.experiment_id}/runs?{VIEW}" if experiment else ""
    click.echo(f"MLflow will be at http://{HOST}:{port}/{page} in a few seconds. Ctrl-C stops it.")
    # One worker and no job runner start in 6 s; MLflow's defaults take 22 s and 16 processes.
    environment = os.environ | {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        "MLFLOW_BACKEND_STORE_URI": store.uri,
        "MLFLOW_REGISTRY_STORE_URI": store.uri,
        "PYTHONWARNINGS": "ignore",
    }
    options = ["--host", HOST, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    # Ctrl-C reaches uvicorn twice, from the terminal and from MLflow, which it logs as an error.
    options += ["--uvicorn-opts", "--log-level critical"]
    os.chdir(project.root)
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options], environment)
