"""MLflow's own server, with one more page for each view, which opens it."""

import json
import os
import socket
from collections.abc import Mapping
from functools import partial
from urllib.parse import urlencode

import uvicorn

from citydesk.tracking.store import TrackingStore
from citydesk.tracking.views import View, with_all_scores

OPENING_PAGE = """\
<!doctype html><html lang="en"><title>MLflow</title><script>
try {
  for (const [key, value] of Object.entries(%s)) localStorage.setItem(key, JSON.stringify(value));
  const key = %s;
  localStorage.setItem(key, JSON.stringify({...JSON.parse(localStorage.getItem(key)), ...%s}));
} finally {
  location.replace(%s);
}
</script></html>"""
WORKFLOW = "machine_learning"  # the menu of runs and models, not that of an LLM's traces
PREFERENCES = {
    "mlflow.workflowType_v1": WORKFLOW,
    # On a first visit MLflow opens its assistant, over a quarter of the screen.
    "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": True,
    "mlflow.assistant.panelOpen_v1": False,
}


def opening_page(experiment_id: str, view: View) -> str:
    """After Back, MLflow drops a shared view's columns for those that the browser has stored.

    It has no setting for those, so this page stores them under MLflow's key.
    """
    key = f'MLflowLocalStorage-1.1-ExperimentPage-["{experiment_id}"]-ReactComponentState'
    # The address sorts and filters too, in case a later MLflow reads another key.
    query = {name: view[name] for name in ("searchFilter", "orderByKey")}
    query |= {"orderByAsc": "false", "workflowType": WORKFLOW}
    address = f"/#/experiments/{experiment_id}/runs?{urlencode(query)}"
    values = PREFERENCES, key, with_all_scores(view), address
    return OPENING_PAGE % tuple(json.dumps(value).replace("<", "\\u003c") for value in values)


def serve_ui(store: TrackingStore, pages: Mapping[str, str], listener: socket.socket) -> None:
    """Until Ctrl-C. `pages` has the HTML for each further path."""
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    os.environ["MLFLOW_ENABLE_AI_GATEWAY"] = "false"
    from mlflow.server import app, fastapi_app, handlers

    handlers.initialize_backend_stores(store.uri, store.uri, store.artifact_root or "./mlruns")
    for path, page in pages.items():
        app.add_url_rule(f"/{path}", path, partial(str, page))
    config = uvicorn.Config(fastapi_app.app, log_level="critical", lifespan="off")
    uvicorn.Server(config).run([listener])
