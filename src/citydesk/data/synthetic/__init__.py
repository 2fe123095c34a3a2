"""A made-up local newspaper with the size and the mix of the papers' private Syracuse log."""

from typing import TYPE_CHECKING

from citydesk.data.synthetic.settings import SyntheticSettings

if TYPE_CHECKING:
    import pandas as pd


def newspaper(
    settings: SyntheticSettings | None = None, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The clicks and the articles. The same settings and seed give the same tables."""
    from citydesk.data.synthetic.tables import simulate

    return simulate(settings or SyntheticSettings(), seed)
