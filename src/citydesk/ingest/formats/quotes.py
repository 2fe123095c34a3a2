"""Where the rows of CSV or TSV end, given that a quoted field may hold line breaks."""

import csv

import numpy as np

from citydesk.ingest.formats.limits import MAX_ROW_LENGTH

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_LENGTH))


class StrayQuoteError(Exception):
    """A quote that is not closed at the end of its field would swallow the rows after it."""

    def __init__(self, row: bytes) -> None:
        self.line = row[:200].decode(errors="ignore")


def end_of_rows(lines: bytes, delimiter: str, width: int) -> int:
    """The length of the whole rows in these lines. The rest ends inside a quoted field."""
    if b'"' not in lines:
        return len(lines)
    # Quotes nearly always come in pairs around fields, which NumPy checks many times faster.
    letters = np.frombuffer(lines, np.uint8)
    quotes = np.flatnonzero(letters == ord('"'))
    is_edge = np.isin(np.arange(256), list(f'{delimiter}"\r\n'.encode()))
    if is_edge[letters[quotes[::2] - 1]].all() and is_edge[letters[quotes[1::2] + 1]].all():
        if delimiter != "\t" and len(quotes) % 2 == 0:
            return len(lines)
        breaks = np.flatnonzero(letters == letters[-1])
        row_ends = breaks[np.searchsorted(quotes, breaks) % 2 == 0]
        if delimiter != "\t" or len(row_ends) == len(breaks):
            return int(row_ends.max(initial=-1)) + 1
    return _end_of_parsed_rows(lines.splitlines(keepends=True), delimiter, width)


def _end_of_parsed_rows(lines: list[bytes], delimiter: str, width: int) -> int:
    text = [line.decode("latin-1") for line in lines]
    rows = csv.reader(text, delimiter=delimiter, strict=True)
    done = 0
    try:
        for _ in rows:
            # Text seldom holds tabs: these lines are rows, and two stray quotes happen to pair up.
            spanned = text[done : rows.line_num] if delimiter == "\t" else []
            if len(spanned) > 1 and all(line.count("\t") == width - 1 for line in spanned):
                raise StrayQuoteError(lines[done])
            done = rows.line_num
    except csv.Error as error:
        if "end of data" not in str(error):
            raise StrayQuoteError(lines[done]) from None
    return sum(map(len, lines[:done]))
