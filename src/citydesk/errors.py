"""The one error that users are meant to see."""


class CitydeskError(ValueError):
    """Bad input. The message names the value, the rule and the remedy, in one or two lines."""

    def __init__(self, message: str, *, private: str = "") -> None:
        """`private` is the part of the message that may name a reader."""
        super().__init__(message)
        self.private = private

    def for_log(self) -> str:
        hidden = "(not logged: `citydesk inspect` on the file shows it)"
        return str(self).replace(self.private, hidden) if self.private else str(self)
