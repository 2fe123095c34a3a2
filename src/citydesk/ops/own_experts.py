from citydesk.tracking.loading import open_bundle

__all__ = ["open_bundle"]
