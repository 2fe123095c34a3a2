"""A project's folder, its settings, its template and its upgrade."""
