"""Train, track and serve recommenders for local news."""

from pathlib import Path
from typing import TYPE_CHECKING

from citydesk.errors import CitydeskError

if TYPE_CHECKING:
    from citydesk.recommender.recommender import Recommender

__all__ = ["CitydeskError", "load"]


def load(model: str | Path | None = None) -> "Recommender":
    """Load any MLflow model URI, or a bundle's folder. The default is the project's champion.

    Inside a project, the model knows that project's readers and follows its editorial.yaml.
    A folder belongs to the project that holds it, and a URI to the one around the current folder.
    """
    from citydesk.project.folder import Project
    from citydesk.project.params import Params, load_params
    from citydesk.store.access import honour_removals
    from citydesk.tracking.loading import bundle_at, is_uri, load_folder
    from citydesk.tracking.store import TrackingStore

    folder = None if model is None or is_uri(model) else Path(model).expanduser()
    project = Project.around(folder)
    params = load_params(project.params_file) if project else Params()
    if folder:
        loaded = load_folder(project, folder)
    else:
        uri = str(model or f"models:/{params.tracking.model}@champion")
        needs_store = uri.startswith(("models:", "runs:", "mlflow-artifacts:"))
        store = (
            TrackingStore.of(project, params.tracking) if needs_store else TrackingStore("", None)
        )
        with bundle_at(store, uri) as bundle:
            loaded = load_folder(project, bundle)
    if project:
        from citydesk.editorial.editorial import EditorialFile

        loaded.editorial = EditorialFile(project.editorial)
        honour_removals(loaded, project.workspace, params.serving)
    return loaded
