from citydesk.project.own_experts import open_bundle

__all__ = ["open_bundle"]
