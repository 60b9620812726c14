"""Conversion of RawCells to a table: selection of the data rows, column typing, and the notes for the user."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modescope.engine.core.formatting import format_count, format_list, format_numbered_items, quote_text
from modescope.engine.core.types import Indices, Mask
from modescope.engine.data.column_names import make_unique_names, split_name_and_unit
from modescope.engine.data.table import Column, Table
from modescope.engine.files.parsed_table import Ambiguity, ParsedTable
from modescope.engine.files.read_options import DECIMAL_SEPARATORS, ReadOptions
from modescope.engine.files.text.annotation_rows import (
    find_comments,
    find_footer,
    find_formula_summaries,
    find_repeated_headers,
    is_data_record,
)
from modescope.engine.files.text.layout import TableLayout
from modescope.engine.files.text.number_parsing import (
    SPREADSHEET_ERROR,
    ParsedColumn,
    is_number,
    is_numeric_candidate,
    is_text_cell,
    parse_columns,
    strip_shared_unit,
)
from modescope.engine.files.text.raw_cells import RawCells
from modescope.engine.files.text.summary_rows import MAX_FOOTER_ROWS, find_summary_rows
from modescope.engine.files.text.table_blocks import TableBlock, find_next_block, have_same_names
from modescope.engine.files.text.units import unify_scale

# Above a table, another with under this fraction of its rows is an instrument's settings or calibration.
MIN_ALTERNATIVE_TABLE_FRACTION = 0.1
MAX_COLUMN_NOTES = 5


def build_table_from_layout(
    raw_cells: RawCells, layout: TableLayout, options: ReadOptions, malformed_rows: Mapping[str, Mask] | None = None
) -> ParsedTable:
    """Build a table from the rows below a detected header, excluding those that are not data.

    `malformed_rows` maps a defect's description to a mask of rows that are kept but yield no numbers.
    """
    headings = None if layout.header is None else layout.header.cells
    notes = (
        [f"Left out above the table: {format_numbered_items('line', layout.skipped_lines)}."]
        if layout.skipped_lines
        else []
    )
    excluded = find_comments(raw_cells, layout) | find_repeated_headers(raw_cells, headings)
    next_block = find_next_block(raw_cells, ~excluded, layout.numeric_columns, layout.header)
    is_in_next_block = (
        np.zeros_like(excluded) if next_block is None else raw_cells.line_numbers >= next_block.first_line
    )
    excluded |= is_in_next_block
    is_summary = find_formula_summaries(raw_cells, excluded)
    footer = find_footer(raw_cells, layout, excluded | is_summary)
    is_record = len(footer) == 1 and is_data_record(raw_cells, layout, footer[0], excluded | is_summary)
    excluded[footer] = not is_record
    if lines := raw_cells.line_numbers[excluded & ~is_in_next_block].tolist():
        notes.append(f"Left out as notes, totals or repeated names: {format_numbered_items('line', lines)}.")
    if next_block is not None:
        notes.append(f"Left out as another table: line {next_block.first_line} and all below it.")
    parsed_table, row_notes = _build_table_from_data_rows(
        raw_cells, headings, options, excluded, is_summary, malformed_rows or {}
    )
    notes += row_notes
    if is_record and len(parsed_table.table) == np.count_nonzero(~(excluded | is_summary)):
        notes.append(
            f"Kept as data: line {raw_cells.line_numbers[footer[0]]} is named like a summary, "
            f"but holds no sums or means."
        )
    if all(column.numbers is None for column in parsed_table.table.columns):
        for cause in filter(None, (column.parse_error for column in parsed_table.table.columns)):
            raise ValueError(cause)
    if layout.column_groups:
        parsed_table = _apply_column_groups(parsed_table, layout.column_groups)
    if layout.units_row is not None:
        notes.append(f"Line {layout.units_row.line_number} was read as the columns' units.")
        parsed_table = replace(parsed_table, table=_append_units(parsed_table.table, layout.units_row.cells))
    if layout.header is not None and all(
        map(is_number, layout.header.non_empty_cells[1:] or layout.header.non_empty_cells)
    ):
        notes.append(f"Line {layout.header.line_number} holds numbers, but was read as the columns' names.")
    # Columns with neither name nor content come from separators at the ends of lines, and from margins.
    columns = tuple(
        column for column in parsed_table.table.columns if not _is_empty_unnamed_column(column, headings is not None)
    )
    current_block = TableBlock(layout.first_data_line, layout.header, len(parsed_table.table))
    effective_options = replace(parsed_table.options, header_line=_get_header_line(current_block))
    preceding_blocks = [
        block
        for block in layout.preceding_blocks
        if block.row_count >= MIN_ALTERNATIVE_TABLE_FRACTION * current_block.row_count
    ]
    others = [*preceding_blocks, *filter(None, [next_block])] if options.header_line is None else []
    ambiguity = _find_table_ambiguity(current_block, others) or parsed_table.ambiguity
    if layout.header is not None and layout.is_header_ambiguous:
        text = f"The numbers on line {layout.header.line_number} are unlike those below. Are they the columns' names?"
        ambiguity = Ambiguity(text, "header_line", (layout.header.line_number, 0))
    return ParsedTable(Table(columns), effective_options, notes=(*notes, *parsed_table.notes), ambiguity=ambiguity)


def _build_table_from_data_rows(
    raw_cells: RawCells,
    headings: Sequence[str] | None,
    options: ReadOptions,
    excluded: Mask,
    is_formula_summary: Mask,
    malformed_rows: Mapping[str, Mask],
) -> tuple[ParsedTable, list[str]]:
    """Tabulate the rows that are neither `excluded` nor summaries, and return notes on summaries and malformed rows."""
    is_malformed = np.logical_or.reduce([np.zeros_like(excluded), *malformed_rows.values()])
    is_summary = is_formula_summary.copy()
    keep = ~(excluded | is_summary)
    if not keep.any():
        raise ValueError("There are no rows of data.")
    candidates = raw_cells.filter_rows(keep)
    parsed_table = build_table_from_cells(candidates, headings, options, is_malformed=is_malformed[keep])
    summaries = find_summary_rows(parsed_table.table, candidates.line_numbers)
    if summaries.is_summary.any():
        is_summary[keep] = summaries.is_summary
        keep &= ~is_summary
        # The labels and digits of those rows must not decide a column's type or decimal separator.
        parsed_table = build_table_from_cells(
            raw_cells.filter_rows(keep), headings, options, is_malformed=is_malformed[keep]
        )
    notes = []
    if lines := raw_cells.line_numbers[is_summary].tolist():
        notes.append(
            f"Left out as totals or other statistics of the data rows: {format_numbered_items('line', lines)}."
        )
    if lines := candidates.line_numbers[summaries.suspected_rows].tolist():
        notes.append(
            f"Kept as data, but equal to the sum or mean of the rows above: {format_numbered_items('line', lines)}. "
            "If that is no coincidence, delete it from the file."
        )
    for defect, rows in malformed_rows.items():
        if lines := raw_cells.line_numbers[rows & keep].tolist():
            notes.append(f"{defect} on {format_numbered_items('line', lines)}. No numbers were taken from there.")
    return parsed_table, notes


def _get_header_line(block: TableBlock) -> int:
    return 0 if block.header is None else block.header.line_number


def _find_table_ambiguity(current_block: TableBlock, others: list[TableBlock]) -> Ambiguity | None:
    """Return the ambiguity between `current_block` and `others`, unless those are as short as a summary."""
    min_row_count = min(current_block.row_count, MAX_FOOTER_ROWS + 1)
    alternatives = [
        other
        for other in others
        if other.row_count >= min_row_count or have_same_names(current_block.header, other.header)
    ]
    if not alternatives:
        return None
    lines = sorted(map(_get_header_line, [current_block, *alternatives]))
    locations = format_list([f"under the names on line {line}" if line else "with no names (line 0)" for line in lines])
    text = f"There is more than one table: {locations}. Which line is the header of the one to read?"
    return Ambiguity(text, "header_line", tuple(lines))


def build_table_from_cells(
    raw_cells: RawCells,
    headings: Sequence[str] | None,
    options: ReadOptions,
    text_columns: Collection[int] = (),
    is_malformed: Mask | None = None,
) -> ParsedTable:
    """Build a table. The columns at `text_columns` are text, and the `is_malformed` rows yield no numbers."""
    raw_headers = [*(headings or ()), *[""] * raw_cells.cells.width][: raw_cells.cells.width]
    names = make_unique_names([re.sub(r"^#(?=[^\W\d])", "", heading) for heading in raw_headers[:1]] + raw_headers[1:])
    cells = raw_cells.cells.get_columns()
    stored_counts = [_count_stored_numbers(raw_cells, text) for text in cells]
    numeric = {}
    for index, (text, stored_count) in enumerate(zip(cells, stored_counts, strict=True)):
        if index not in text_columns:
            non_empty_cells = strip_shared_unit(text.drop_nulls(), names[index], has_bare_numbers=stored_count > 0)
            if is_numeric_candidate(non_empty_cells, stored_count):
                numeric[index] = non_empty_cells
    parsed, decimal, ambiguous_number = parse_columns(numeric, options.decimal, options.separator == "semicolon")
    columns, notes, scale_notes = [], [], list[str]()
    for index, name in enumerate(names):
        heading = None if headings is None or raw_headers[index] == name else raw_headers[index]
        column, unparsed_rows = _build_column(raw_cells, index, parsed.get(index), stored_counts[index], is_malformed)
        column = replace(column, name=name, raw_header=heading)
        is_plain = index in parsed and parsed[index].has_only_literals and index not in raw_cells.format_units
        if index not in text_columns and (column.numbers is None or not is_plain):
            column, scale_note = unify_scale(column, raw_cells.line_numbers, raw_cells.format_units.get(index, {}))
            scale_notes += filter(None, [scale_note])
        columns.append(replace(column, cell_types=_get_cell_types(raw_cells, index, column)))
        if len(unparsed_rows) and column.numbers is not None:
            notes.append(_format_unparsed_note(columns[-1], unparsed_rows, raw_cells.line_numbers))
    notes = _truncate_notes(notes, "Words stand among the numbers of")
    notes += _truncate_notes(scale_notes, "Units or scales differ within")
    ambiguity = None
    if ambiguous_number is not None:
        line = raw_cells.line_numbers[
            cells[ambiguous_number.column_index]
            .str.contains(ambiguous_number.cell.lstrip("+-"), literal=True)
            .arg_max()
        ]
        ambiguity = Ambiguity(
            f"{quote_text(ambiguous_number.cell)} in column {quote_text(names[ambiguous_number.column_index])}, "
            f"line {line}, could be "
            f"{ambiguous_number.cell.replace(',', '.')} or {re.sub('[.,]', '', ambiguous_number.cell)}. "
            f"Which is the decimal mark?",
            "decimal",
            tuple(DECIMAL_SEPARATORS),
        )
    return ParsedTable(Table(tuple(columns)), ReadOptions(decimal=decimal), notes=tuple(notes), ambiguity=ambiguity)


def _truncate_notes(notes: list[str], summary_prefix: str) -> list[str]:
    """Return the first of `notes`, which each describe one column, and a count of the others."""
    if len(notes) <= MAX_COLUMN_NOTES:
        return notes
    return [
        *notes[:MAX_COLUMN_NOTES],
        f"{summary_prefix} {format_count(len(notes) - MAX_COLUMN_NOTES, 'more column')}.",
    ]


def _build_column(
    raw_cells: RawCells, index: int, parsed_column: ParsedColumn | None, stored_count: int, is_malformed: Mask | None
) -> tuple[Column, Indices]:
    """Return a column, numeric if it has at least as many numbers as text cells, and its unparsed rows."""
    cells = raw_cells.cells.to_series(index)
    if parsed_column is not None:
        rows = np.flatnonzero(cells.is_not_null().to_numpy())
        unparsed_rows = rows[parsed_column.unparsed_rows]
        error_count = (
            int(cells.gather(unparsed_rows).str.contains(SPREADSHEET_ERROR).sum()) if len(unparsed_rows) else 0
        )
        stored = raw_cells.numeric_values.get(cells.name)
        if np.count_nonzero(~np.isnan(parsed_column.numbers)) + stored_count >= max(
            len(unparsed_rows) - error_count, 1
        ):
            # Written in place, so that a large column is not held twice. Only rows that keep their text change.
            numbers = np.full(len(cells), np.nan) if stored is None else stored
            numbers[rows] = parsed_column.numbers
            if is_malformed is not None and is_malformed.any():
                cells = raw_cells.get_texts(index)
                numbers = np.where(is_malformed, np.nan, numbers)
            decimals, decimal_separator = raw_cells.number_formats.get(cells.name, (0, "" if stored is None else "."))
            return Column(
                "",
                numbers,
                cells,
                decimal_separator=decimal_separator or parsed_column.decimal_separator,
                min_decimals=decimals,
            ), unparsed_rows
    return Column("", None, raw_cells.get_texts(index)), np.zeros(0, dtype=np.int64)


def _count_stored_numbers(raw_cells: RawCells, cells: pl.Series) -> int:
    """Return the number of cells that `raw_cells.numeric_values` holds instead of their text."""
    if cells.name not in raw_cells.numeric_values or not cells.has_nulls():
        return 0
    return int(np.count_nonzero(~np.isnan(raw_cells.numeric_values[cells.name]) & cells.is_null().to_numpy()))


def _get_cell_types(raw_cells: RawCells, index: int, column: Column) -> NDArray[np.uint8] | None:
    """Return the declared types, or None if `column.numbers` alone determines every cell."""
    if not raw_cells.cell_types:
        return None
    cells = raw_cells.cells.to_series(index)
    if column.numbers is not None and cells.null_count() == len(cells):
        return None
    return raw_cells.cell_types[cells.name]


def _format_unparsed_note(column: Column, unparsed_rows: Indices, lines: Indices) -> str:
    examples = [f"{quote_text(column.get_text(row))} on line {lines[row]}" for row in unparsed_rows[:3].tolist()]
    more = [f"{len(unparsed_rows) - len(examples):,} more"] if len(unparsed_rows) > len(examples) else []
    return f"Not a number in column {quote_text(column.name)}: {format_list(examples + more)}."


def _is_empty_unnamed_column(column: Column, has_header: bool) -> bool:
    is_unnamed = not has_header or (column.raw_header is not None and not column.raw_header.strip())
    return is_unnamed and column.numbers is None and not column.get_texts().str.contains(r"\S").any()


def _apply_column_groups(parsed_table: ParsedTable, groups: Mapping[int, str]) -> ParsedTable:
    """Put each group before its column's heading, so that exports tell apart the columns of a two-row header."""
    columns, descriptions = list(parsed_table.table.columns), []
    for index, column in enumerate(columns):
        if index in groups:
            heading = f"{groups[index]} {(column.raw_header or column.name).strip()}"
            columns[index] = replace(column, raw_header=heading)
            descriptions.append(f"{quote_text(column.name)} is {quote_text(heading)}")
    note = f"The header has two rows: {format_list(descriptions)}."
    return replace(parsed_table, table=Table(tuple(columns)), notes=(note, *parsed_table.notes))


def _append_units(table: Table, units: Sequence[str]) -> Table:
    columns = list(table.columns)
    for index, (column, cell) in enumerate(zip(columns, units, strict=False)):
        unit = cell.strip(" []()")
        if is_text_cell(unit) and unit.strip("-=_") and split_name_and_unit(column.name)[1] is None:
            heading = (
                f"{column.raw_header.strip()} [{unit}]" if column.raw_header and column.raw_header.strip() else None
            )
            columns[index] = replace(column, name=f"{column.name} [{unit}]", raw_header=heading)
    return Table(tuple(columns))
