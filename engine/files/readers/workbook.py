"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched, islice
from pathlib import Path

import numpy as np
from python_calamine import SheetTypeEnum, SheetVisibleEnum

from modescope.engine.core.formatting import format_list, quote_text
from modescope.engine.core.progress import ProgressCallback
from modescope.engine.data.table import Column
from modescope.engine.files.parsed_table import ParsedTable
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.readers.sheet import Sheet, SheetLoader
from modescope.engine.files.readers.workbook_cells import apply_zero_padding, build_raw_cells, format_cell
from modescope.engine.files.text.layout import MAX_HEAD_LINES, detect_layout
from modescope.engine.files.text.number_parsing import is_number
from modescope.engine.files.text.raw_cells import RawCells
from modescope.engine.files.text.table_blocks import RawRow
from modescope.engine.files.text.table_builder import build_table_from_layout

# A sheet with fewer numbers is treated as a cover sheet or notes, if a later one has more.
MIN_NUMBER_COUNT = 20
# The number of cells that are converted between two progress reports.
BATCH_CELLS = 50_000


def read_table(path: Path, options: ReadOptions, progress: ProgressCallback) -> ParsedTable:
    loader = SheetLoader(path)
    worksheets = [sheet for sheet in loader.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = tuple(sheet.name for sheet in worksheets)
    if options.sheet not in (None, *names):
        raise ValueError(
            f"There is no sheet {quote_text(str(options.sheet))}. It has {format_list([*map(quote_text, names)], 20)}."
        )
    visible = [sheet.name for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
    candidates = visible or names if options.sheet is None else [options.sheet]
    sheet, head = _select_sheet(loader, candidates, options.header_line or 0)
    layout = detect_layout(head, options.header_line)
    raw_cells = replace(
        RawCells.from_chunks(_iter_cell_chunks(sheet, layout.first_data_line, progress)),
        format_units=sheet.get_format_units(),
        summary_lines=[row + 1 for row in sheet.markup.summary_rows],
    )
    parsed_table = build_table_from_layout(apply_zero_padding(raw_cells), layout, options)
    notes, sheet_name = parsed_table.notes, sheet.source.name
    if options.sheet is None and len(visible) > 1:
        others = [quote_text(name) for name in visible if name != sheet_name]
        notes = (f"Read the sheet {quote_text(sheet_name)}. The workbook also has {format_list(others)}.", *notes)
    # Whoever saved a workbook is likely to open the CSV export in Excel.
    table = replace(parsed_table.table, has_byte_order_mark=any(map(_has_non_ascii_text, parsed_table.table.columns)))
    return replace(
        parsed_table,
        table=table,
        options=replace(parsed_table.options, sheet=sheet_name),
        notes=notes,
        sheet_names=names,
    )


def _has_non_ascii_text(column: Column) -> bool:
    cells = column.cells
    return not column.header_text.isascii() or (cells is not None and cells.str.contains(r"[^\x00-\x7f]").any())


def _select_sheet(loader: SheetLoader, names: Sequence[str], header_line: int) -> tuple[Sheet, list[RawRow]]:
    """Return the first sheet that holds data, and its first non-empty rows."""
    best, max_count = None, -1
    for name in names:
        sheet = loader.load_sheet(name)
        rows = islice(sheet.iter_rows(), header_line + MAX_HEAD_LINES)
        head = [RawRow(line, [*map(format_cell, values)]) for line, values in rows]
        numbers = (cell for row in head for cell in row.cells if cell and is_number(cell))
        number_count = len(list(islice(numbers, MIN_NUMBER_COUNT)))
        if number_count > max_count:
            best, max_count = (sheet, head), number_count
        if number_count == MIN_NUMBER_COUNT:
            break
    if best is None:
        raise ValueError("The workbook has no sheets.")
    return best


def _iter_cell_chunks(sheet: Sheet, first_line: int, progress: ProgressCallback) -> Iterator[RawCells]:
    row_count = 0
    for batch in batched(sheet.iter_data_rows(first_line), BATCH_CELLS // sheet.source.width + 1, strict=False):
        lines, rows = zip(*batch, strict=True)
        yield build_raw_cells(np.array(lines), rows)
        row_count += len(batch)
        progress(row_count / sheet.source.height)
