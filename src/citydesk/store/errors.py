"""Why a store cannot be used."""

from citydesk.errors import CitydeskError


class StoreError(CitydeskError):
    """The database cannot be used at the moment."""


class DiskFullError(StoreError):
    """Smaller writes may still fit."""


class LostStoreError(StoreError):
    """It is not what it was, and waiting will not mend that."""

    def __init__(self, problem: str) -> None:
        super().__init__(
            f"The store {problem}. Stop the service, and use `citydesk restore FILE`. With no "
            "backup, `citydesk restore --without-backup` goes on with what is left. Both keep the "
            "withdrawals and erasures that this project has recorded."
        )
