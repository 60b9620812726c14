"""Splitting a file's rows into blocks, one for each table."""

from collections.abc import Sequence
from itertools import groupby, islice, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Indices, Mask
from modescope.engine.data.column_names import is_unit
from modescope.engine.files.text.number_parsing import is_number, is_text_cell
from modescope.engine.files.text.raw_cells import RawCells

# The number of leading cells from which a row is classified.
MAX_INSPECTED_CELLS = 200
# The numeric columns that are scanned for text, and the distinct rows with text that are then tested as headers.
MAX_SCANNED_COLUMNS, MAX_HEADER_CANDIDATES = 8, 20
# Titles, settings and units take up no more rows than this on either side of a later table's names.
HEADER_CONTEXT_ROWS = 50


class RawRow(NamedTuple):
    line_number: int
    cells: list[str]

    @property
    def non_empty_cells(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]

    @property
    def trimmed_width(self) -> int:
        """The number of cells up to the last that is filled."""
        return next((count for count in range(len(self.cells), 0, -1) if self.cells[count - 1].strip()), 0)

    @property
    def has_number(self) -> bool:
        return any(map(is_number, self.cells[:MAX_INSPECTED_CELLS]))

    @property
    def has_multiple_numbers(self) -> bool:
        """Whether it has at least two, unlike a title or a setting."""
        return len(list(islice(filter(is_number, self.cells[:MAX_INSPECTED_CELLS]), 2))) == 2

    @property
    def normalised_names(self) -> tuple[str, ...]:
        return tuple(cell.strip().casefold() for cell in self.non_empty_cells[:MAX_INSPECTED_CELLS])


class TableBlock(NamedTuple):
    """The rows of one table, with the title above it."""

    first_line: int
    header: RawRow | None
    row_count: int
    """The number of numeric rows."""


def split_blocks(rows: Sequence[RawRow], header: RawRow | None = None) -> list[TableBlock]:
    """Split non-empty `rows` at each new header that numeric rows follow. `header` precedes all of `rows`."""
    runs = [(is_data, list(run)) for is_data, run in groupby(rows, key=lambda row: row.has_multiple_numbers)]
    blocks = [TableBlock(0, header, 0)]
    for index, (is_data, run) in enumerate(runs):
        last = blocks[-1]
        if is_data:
            blocks[-1] = last._replace(row_count=last.row_count + len(run))
        elif index + 1 < len(runs) and (
            header_candidates := [row for row in run if _is_header_of(row, runs[index + 1][1][0])]
        ):
            new_header = max(reversed(header_candidates), key=lambda row: not all(map(is_unit, row.non_empty_cells)))
            if not index:
                blocks[-1] = last._replace(header=header or new_header)
            elif start := _find_block_start(runs[index - 1][1][-1:] + run[: run.index(new_header) + 1], last.header):
                blocks.append(TableBlock(start, new_header, 0))
    return blocks


def _is_header_of(row: RawRow, below: RawRow) -> bool:
    """Return whether `row` has a distinct text cell above each number of `below`. Row labels need no name."""
    cells = [*row.cells, *[""] * len(below.cells)]
    cells_above = [
        cells[index]
        for index, cell in enumerate(below.cells[:MAX_INSPECTED_CELLS])
        if is_number(cell) and (index or cells[0])
    ]
    has_distinct_names = len(set(cells_above)) == len(cells_above) > 1 and all(map(is_text_cell, cells_above))
    return has_distinct_names and row.trimmed_width <= len(below.cells) and not row.has_number


def _find_block_start(rows: list[RawRow], header: RawRow | None) -> int | None:
    """Return the first line of a new table, or None. `rows` runs from the last numeric row to a candidate header."""
    if header is not None and rows[-1].normalised_names == header.normalised_names:
        return None
    boundary_lines = (
        row.line_number
        for above, row in pairwise(rows)
        if row.line_number > above.line_number + 1 or len(row.non_empty_cells) == 1
    )
    return next(boundary_lines, rows[-1].line_number if have_same_names(rows[-1], header) else None)


def have_same_names(first: RawRow | None, second: RawRow | None) -> bool:
    """Return whether two headers have the same names, in whatever order."""
    return (
        first is not None and second is not None and sorted(first.normalised_names) == sorted(second.normalised_names)
    )


def find_next_block(
    raw_cells: RawCells, is_kept: Mask, numeric_columns: Sequence[int], header: RawRow | None
) -> TableBlock | None:
    """Return the first other table among the `is_kept` rows. Its `row_count` includes all later rows."""
    for candidate_row in _find_header_candidates(raw_cells, is_kept, numeric_columns).tolist():
        raise_if_cancelled()
        context_rows = np.arange(
            max(candidate_row - HEADER_CONTEXT_ROWS, 0), min(candidate_row + HEADER_CONTEXT_ROWS, len(is_kept))
        )
        context_rows = context_rows[is_kept[context_rows]]
        columns = [
            raw_cells.get_texts(index, context_rows).fill_null("").to_list()
            for index in range(raw_cells.cells.width)[:MAX_INSPECTED_CELLS]
        ]
        rows = [
            RawRow(line, cells)
            for line, *cells in zip(raw_cells.line_numbers[context_rows].tolist(), *columns, strict=True)
        ]
        for block in split_blocks(rows, header)[1:2]:
            assert block.header is not None
            return block._replace(row_count=int(np.count_nonzero(raw_cells.line_numbers > block.header.line_number)))
    return None


def _find_header_candidates(raw_cells: RawCells, is_kept: Mask, numeric_columns: Sequence[int]) -> Indices:
    """Return the first few distinct rows that have text, and no numbers, in `numeric_columns`."""
    scanned_columns, text_pattern = numeric_columns[:MAX_SCANNED_COLUMNS], r"^\D*\p{L}"
    text_counts = np.zeros(len(is_kept), dtype=np.uint8)
    for index in scanned_columns:
        text_counts += raw_cells.cells.to_series(index).str.contains(text_pattern).fill_null(False).to_numpy()
    rows = np.flatnonzero((text_counts > 1) & is_kept)
    if not len(rows):
        return rows
    cells = pl.DataFrame([raw_cells.get_texts(index, rows) for index in scanned_columns])
    no_numbers = np.logical_and.reduce(
        [column.str.contains(text_pattern).fill_null(True).to_numpy() for column in cells]
    )
    is_candidate: Mask = no_numbers & cells.to_struct().is_first_distinct().to_numpy()
    return rows[is_candidate][:MAX_HEADER_CANDIDATES]
