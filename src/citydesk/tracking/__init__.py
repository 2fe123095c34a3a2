"""MLflow: runs, the registry and its champion."""
