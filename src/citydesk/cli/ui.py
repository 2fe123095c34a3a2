"""citydesk ui"""

import os
import socket
import warnings
from contextlib import suppress

import click

from citydesk.errors import CitydeskError
from citydesk.project.folder import Project
from citydesk.tracking.store import TrackingStore
from citydesk.tracking.ui import opening_page, serve_ui
from citydesk.tracking.views import save_views, views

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
    named, pages = views(project.params.tuning.space), {}
    with store.connect() as client:
        store.repair_paths()
        experiment = client.get_experiment_by_name(tracking.experiment)
        if experiment and experiment.lifecycle_stage == "active":
            save_views(client, experiment, named)
            pages = {name: opening_page(experiment.experiment_id, named[name]) for name in named}
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise CitydeskError(f"Port {port}: {os.strerror(error.errno or 0)}. Use --port.") from None
    site, first = f"http://{HOST}:{port}/", "leaderboard" if pages else ""
    click.echo(f"MLflow will be at {site}{first} in a few seconds. Ctrl-C stops it.")
    if pages:
        click.echo(f"The trials of tuning are at {site}trials")
    os.chdir(project.root)
    with listener, warnings.catch_warnings(action="ignore"), suppress(KeyboardInterrupt):
        serve_ui(store, pages, listener)
