"""The files of one click log. Some parts of an export are empty, or lack what others have."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from citydesk.errors import CitydeskError
from citydesk.ingest.formats.detection import open_table
from citydesk.ingest.formats.jsonlines import JsonTable
from citydesk.ingest.formats.table import EmptyFileError, SourceTable, explain_read_errors
from citydesk.ingest.layouts import CLICK_NAMES, Layout, may_be_export, name_keys, recognise
from citydesk.ingest.settings import SourceSettings


class LogParts:
    def __init__(self, files: Sequence[Path], settings: SourceSettings) -> None:
        self._files, self._settings = files, settings
        self._known = CLICK_NAMES | name_keys(filter(None, settings.columns.values()))

    def open(self, file: Path) -> tuple[SourceTable, Layout] | None:
        """None for an empty part."""
        try:
            table = open_table(file, self._known, self._settings.encoding)
        except EmptyFileError:
            if len(self._files) > 1:
                return None
            raise
        # JSON leaves out a field that is null, such as the id of a visitor who gave no consent.
        if isinstance(table, JsonTable) and not self._is_complete(table):
            table.find_more_columns()
            if not self._is_complete(table) and self._complete_part:
                table.add_columns_of(self._complete_part)
        return table, recognise(table, self._settings.columns)

    def _is_complete(self, table: SourceTable) -> bool:
        with suppress(CitydeskError):
            return recognise(table, self._settings.columns).is_export or not may_be_export(table)
        return False

    @cached_property
    def _complete_part(self) -> JsonTable | None:
        for file in sorted(self._files, key=lambda file: -file.stat().st_size):
            errors = explain_read_errors(file, self._settings.encoding, None)
            with suppress(CitydeskError), errors:  # each file's own turn tells of its faults
                table = open_table(file, self._known, self._settings.encoding)
                if isinstance(table, JsonTable) and self._is_complete(table):
                    return table
        return None
