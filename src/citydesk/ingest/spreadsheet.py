"""A CSV file of ours, read back after a spreadsheet has saved it."""

from pathlib import Path

import pandas as pd

from citydesk.data.spreadsheet import unprotect
from citydesk.ingest.formats.delimited import DelimitedTable
from citydesk.ingest.formats.table import explain_read_errors, plain_name


def read_csv(path: Path) -> pd.DataFrame:
    """Every cell as text, even after a spreadsheet saved the file its own way."""
    with explain_read_errors(path, "utf-8", setting=None):
        table = DelimitedTable(path, known=frozenset({"articleid"}), encoding="utf-8")
        cells = table.read(table.columns)
    table.raise_if_damaged()
    cells = cells[(cells != "").any(axis=1)].reset_index(drop=True)
    return cells.map(unprotect).astype("str").rename(columns=plain_name)
