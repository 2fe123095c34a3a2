"""Running A/B tests in a project: starting them, tracking them, and promoting their winners."""
