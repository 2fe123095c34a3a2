"""A made-up local newspaper with the size and the mix of the papers' private Syracuse log."""

lazy import pandas as pd

from citydesk.data.synthetic.settings import SyntheticSettings
lazy from citydesk.data.synthetic.tables import simulate


def newspaper(
    settings: SyntheticSettings | None = None, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The clicks and the articles. The same settings and seed give the same tables."""
    return simulate(settings or SyntheticSettings(), seed)
