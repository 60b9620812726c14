"""Finding the rows below a header that annotate a table: comments, repeated headers, labelled totals and footnotes."""

import re
from collections.abc import Sequence
from statistics import median_low

import numpy as np

from modescope.engine.core.types import Mask
from modescope.engine.files.text.layout import TableLayout
from modescope.engine.files.text.number_parsing import SPREADSHEET_ERROR, is_text_cell, parse_columns
from modescope.engine.files.text.raw_cells import RawCells
from modescope.engine.files.text.summary_rows import MAX_FOOTER_ROWS, MAX_MAGNITUDE
from modescope.engine.files.text.table_blocks import MAX_SCANNED_COLUMNS

_SUMMARY_LABEL = re.compile(
    r"(?i)\s*((grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|median|std?\.? ?dev)\s*:?\s*"
)
# These may also be a person, a state or a standard, so they count only beside one of the above.
_AMBIGUOUS_SUMMARY_LABEL = re.compile(r"(?i)\s*(min|max|st?d|sem?|n|count)\s*:?\s*")
_COMMENT_PREFIX = r"^\s*(?:#|%|//|```)"
_PLAIN_NUMBER = r"^\s*[-+]?[.,]?\d[-+\d.,eE]*\s*$"
# In standard deviations: how far a weighted or outdated average may lie from the mean or the median of its column.
MAX_AVERAGE_DEVIATION = 0.5
# A labelled row is compared with about this many of the rows above it.
MAX_COMPARED_ROWS = 1000


def find_comments(raw_cells: RawCells, layout: TableLayout) -> Mask:
    """Return a mask of the rows with a comment prefix, except where it may start a data row's name, such as #1."""
    first = raw_cells.cells.to_series(0)
    is_comment = first.str.contains(_COMMENT_PREFIX).fill_null(False).to_numpy(writable=True)
    rows = np.flatnonzero(is_comment)
    if not len(rows):
        return is_comment
    is_comment[rows] = ~first.gather(rows).str.contains(SPREADSHEET_ERROR).to_numpy()
    if 2 * sum(is_text_cell(row.cells[0]) for row in layout.sample_rows) > len(layout.sample_rows):
        # A prefix and a space are followed by text. A name is followed by data cells, even if all are NA.
        has_space_after_prefix = first.gather(rows).str.contains(_COMMENT_PREFIX + r"+(?:\s|$)").to_numpy()
        for index in range(1, raw_cells.cells.width):
            cells = raw_cells.get_texts(index, rows).fill_null("")
            is_comment[rows] &= np.where(
                has_space_after_prefix, ~cells.str.contains(_PLAIN_NUMBER).to_numpy(), (cells == "").to_numpy()
            )
    return is_comment


def find_repeated_headers(raw_cells: RawCells, headings: Sequence[str] | None) -> Mask:
    """Return a mask of the rows that repeat `headings`, as in concatenated files."""
    if not headings or not any(map(is_text_cell, headings)):
        return np.zeros(raw_cells.cells.height, dtype=np.bool_)
    is_repeated = np.ones(raw_cells.cells.height, dtype=np.bool_)
    for cells, heading in zip(raw_cells.cells.iter_columns(), headings, strict=False):
        if heading and is_repeated.any():
            is_repeated &= cells.eq_missing(heading).to_numpy()
    return is_repeated


def find_footer(raw_cells: RawCells, layout: TableLayout, excluded: Mask) -> list[int]:
    """Return the last rows that are not yet `excluded` if they are totals, or notes separated from the table."""
    rows = np.flatnonzero(~excluded)[1:][-MAX_FOOTER_ROWS:]
    table_width = max(
        median_low(row.trimmed_width for row in layout.sample_rows), layout.header.trimmed_width if layout.header else 0
    )
    footer: list[int] = []
    pending = []
    for row in reversed(rows.tolist()):
        texts = raw_cells.cells.row(row)
        non_empty_cells = [
            (index, text or "")
            for index, (name, text) in enumerate(zip(raw_cells.cells.columns, texts, strict=True))
            if (text and text.strip())
            or (name in raw_cells.numeric_values and not np.isnan(raw_cells.numeric_values[name][row]))
        ]
        index, first = next((cell for cell in non_empty_cells if cell[1]), (0, ""))
        is_note = (len(non_empty_cells) == 1 and is_text_cell(first)) or all(
            index >= table_width for index, _ in non_empty_cells
        )
        pending.append(row)
        if _SUMMARY_LABEL.fullmatch(first) and (raw_cells.cells.to_series(index) == first).sum() == 1:
            footer = pending.copy()
        elif _AMBIGUOUS_SUMMARY_LABEL.fullmatch(first):
            footer = pending.copy() if footer else []
        elif not is_note:
            break
        elif raw_cells.line_numbers[row] > raw_cells.line_numbers[row - 1] + 1:
            footer = pending.copy()
    return footer


def is_data_record(raw_cells: RawCells, layout: TableLayout, row: int, excluded: Mask) -> bool:
    """Return whether a footer of one `row` is a record whose name, such as "Total", only looks like a summary's label.

    It must be complete, adjacent to the data and near their range, with a value that is neither a sum nor an average.
    """
    label = next((cell for cell in raw_cells.cells.row(row) if cell and is_text_cell(cell)), "")
    if (
        not _SUMMARY_LABEL.fullmatch(label)
        or "dev" in label.lower()
        or raw_cells.line_numbers[row] > raw_cells.line_numbers[row - 1] + 1
    ):
        return False
    above = np.flatnonzero(~excluded[:row])
    rows = np.append(above[:: len(above) // MAX_COMPARED_ROWS + 1], row)
    indices = [index for index in layout.numeric_columns[:MAX_SCANNED_COLUMNS] if index < raw_cells.cells.width]
    parsed, _, _ = parse_columns({index: raw_cells.get_texts(index, rows).fill_null("") for index in indices}, None)
    has_data_value = False
    for column in parsed.values():
        value, others = column.numbers[-1], column.numbers[:-1]
        others = others[np.abs(others) < MAX_MAGNITUDE]
        if len(others) < 2 or not others.min() - np.ptp(others) <= value <= others.max() + np.ptp(others):
            return False
        statistics = np.array([np.median(others) if "median" in label.lower() else others.mean(), others.sum()])
        has_data_value |= bool(np.abs(statistics - value).min() > MAX_AVERAGE_DEVIATION * others.std())
    return has_data_value


def find_formula_summaries(raw_cells: RawCells, excluded: Mask) -> Mask:
    """Return a mask of the rows whose formulas summarize other rows, unless the table consists of such rows."""
    is_summary = np.isin(raw_cells.line_numbers, raw_cells.summary_lines) & ~excluded
    summary_count = int(np.count_nonzero(is_summary))
    data_count = int(np.count_nonzero(~excluded)) - summary_count
    return is_summary & (data_count > 0 and summary_count <= max(data_count, MAX_FOOTER_ROWS))
