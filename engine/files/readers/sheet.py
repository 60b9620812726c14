"""Loading a workbook's sheets: values from python-calamine, and the rest from the markup."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from python_calamine import CalamineSheet, CalamineWorkbook

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Indices
from modescope.engine.files.errors import translate_parser_errors
from modescope.engine.files.limits import check_table_size
from modescope.engine.files.readers.ods_markup import CONTENT_PART, compact_ods, scan_ods
from modescope.engine.files.readers.sheet_markup import CellRange, SheetMarkup
from modescope.engine.files.readers.xlsx_markup import compact_xlsx, find_sheet_part, scan_xlsx

ZIP_SIGNATURE = b"PK\x03\x04"
ROWS_PER_CANCELLATION_CHECK = 1000

type SheetRow = tuple[int, list[Any]]
"""The row number, from 1, and the values, with None for an empty cell."""


@dataclass(frozen=True, eq=False)
class Sheet:
    source: CalamineSheet
    """Compacted, if `markup.is_sparse`."""
    markup: SheetMarkup
    merged_ranges: list[CellRange]

    @cached_property
    def _column_indices(self) -> dict[int, int]:
        """The index in the rows of `iter_rows`, by the column's index in the saved sheet."""
        first = self.source.start[1] if self.source.start else 0
        columns = self.markup.columns.tolist() if self.markup.is_sparse else range(first + self.source.width)
        return {column: index for index, column in enumerate(columns[first : first + self.source.width])}

    def iter_rows(self, first_line: int = 1) -> Iterator[SheetRow]:
        """Yield the non-empty rows from `first_line` on, without the empty columns at the left of the sheet."""
        if self.source.start is None:
            return
        row_indices = self.markup.rows.tolist() if self.markup.is_sparse else count()
        width, long_integers = self.source.width, self.markup.long_integers
        rows = self.source.iter_rows(preserve_errors=True, empty_as_none=True)
        for row, values in zip(row_indices, rows, strict=False):
            if not row % ROWS_PER_CANCELLATION_CHECK:
                raise_if_cancelled()
            if row + 1 >= first_line and (values[0] is not None or values.count(None) < width):
                if row in long_integers:
                    for column, integer in long_integers[row].items():
                        values[self._column_indices[column]] = integer
                yield row + 1, values

    def iter_data_rows(self, first_line: int) -> Iterator[SheetRow]:
        """Return `iter_rows`, with the value of each merged cell repeated in the rows that it spans.

        It is not repeated across columns, where one number would become several coordinates.
        """
        spans_by_line = defaultdict[int, list[tuple[int, int]]](list)
        for (first_row, column), (last_row, _) in self.merged_ranges:
            if last_row > first_row and column in self._column_indices:
                spans_by_line[first_row + 1].append((self._column_indices[column], last_row + 1))
        rows = self.iter_rows(first_line)
        return _fill_merged_cells(rows, spans_by_line) if spans_by_line else rows

    def get_format_units(self) -> dict[int, dict[str, Indices]]:
        """Return the units that number formats display, by the column's index in the rows."""
        units = defaultdict[int, dict[str, Indices]](dict)
        for (column, unit), rows in self.markup.format_units.items():
            if column in self._column_indices:
                units[self._column_indices[column]][unit] = np.array(rows) + 1
        return dict(units)


def _fill_merged_cells(rows: Iterator[SheetRow], spans_by_line: dict[int, list[tuple[int, int]]]) -> Iterator[SheetRow]:
    """`spans_by_line` holds the column index and last line of each merged cell, by its first line."""
    open_spans: dict[int, tuple[int, object]] = {}
    for line, values in rows:
        for index, (last_line, value) in open_spans.items():
            if line <= last_line and values[index] in (None, ""):
                values[index] = value
        open_spans.update((index, (last_line, values[index])) for index, last_line in spans_by_line.get(line, ()))
        yield line, values


class SheetLoader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._ods_markups: dict[str, SheetMarkup] | None = None
        with path.open("rb") as file, translate_parser_errors("a workbook without a password"):
            self._is_zip = file.read(len(ZIP_SIGNATURE)) == ZIP_SIGNATURE
            compacted = None
            if self._is_zip:
                with ZipFile(file) as archive:
                    # calamine loads every sheet of an OpenDocument file when it opens the file.
                    if CONTENT_PART in archive.namelist():
                        self._ods_markups = scan_ods(archive)
                        if any(markup.is_sparse for markup in self._ods_markups.values()):
                            compacted = compact_ods(archive, self._ods_markups)
            file.seek(0)
            self._workbook = CalamineWorkbook.from_filelike(compacted or file)
        self.sheets_metadata = self._workbook.sheets_metadata

    def load_sheet(self, name: str) -> Sheet:
        book, markup = self._workbook, SheetMarkup()
        with translate_parser_errors("a workbook whose sheets span at most 100 million cells"):
            if self._ods_markups is not None:
                markup = self._ods_markups.get(name, SheetMarkup(merged_ranges=[]))
            elif self._is_zip:
                with ZipFile(self._path) as archive:
                    if (part_name := find_sheet_part(archive, name)) is not None:
                        markup = scan_xlsx(archive, part_name)
                        if markup.is_sparse:
                            book = CalamineWorkbook.from_filelike(compact_xlsx(archive, part_name, markup))
            source = book.get_sheet_by_name(name, load_merged_cells=markup.merged_ranges is None)
        check_table_size(source.height, source.width)
        return Sheet(
            source, markup, source.merged_cell_ranges if markup.merged_ranges is None else markup.merged_ranges
        )
