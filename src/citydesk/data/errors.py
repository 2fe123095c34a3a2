"""Why a sound log cannot be trained on yet."""

from citydesk.errors import CitydeskError

TOO_FEW_CLICKS = 75  # an automatic run's exit status: EX_TEMPFAIL, try again later


class TooFewClicksError(CitydeskError):
    """Nothing is broken: more clicks will mend it."""
