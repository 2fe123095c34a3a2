"""File formats: how rows are stored, whatever they mean."""
