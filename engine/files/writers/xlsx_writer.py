"""Writing a table as an Excel workbook."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from modescope.engine.core.formatting import quote_text
from modescope.engine.core.progress import ProgressCallback
from modescope.engine.data.table import Column, Table
from modescope.engine.files.writers.number_cells import classify_columns
from modescope.engine.files.writers.xlsx_cells import ErrorCode, NumberCells, convert_cells, select_number_cells

# Excel's limits. The length is in UTF-16 code units.
MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767

# The cells that are written between two cancellation checks.
BATCH_CELLS = 10_000
MIN_BATCH_ROWS = 20

# In characters. Excel shows #### for a date or a formatted number that is wider than its column.
DEFAULT_COLUMN_WIDTH = 8
MAX_COLUMN_WIDTH = 26


class _ExactFloat(float):
    """XlsxWriter formats numbers to 16 digits, and some need 17."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self).removesuffix(".0")


def write_table(path: Path, table: Table, progress: ProgressCallback) -> None:
    check_workbook_limits(table)
    columns = [
        (column, select_number_cells(column, kind))
        for column, kind in zip(table.columns, classify_columns(table), strict=True)
    ]
    batch_rows = max(BATCH_CELLS // len(columns), MIN_BATCH_ROWS)
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": directory, "use_zip64": True})
        get_format = cache(lambda number_format: number_format and book.add_format({"num_format": number_format}))
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        bold = book.add_format({"bold": True})
        for index, (column, number_cells) in enumerate(columns):
            sheet.write_string(0, index, column.header_text, bold)
            if (width := _compute_column_width(column, number_cells)) > DEFAULT_COLUMN_WIDTH:
                sheet.set_column(index, index, width + 1)
        for start in range(0, len(table), batch_rows):
            progress(start / len(table))
            rows = zip(*(convert_cells(*column, start, start + batch_rows) for column in columns), strict=True)
            for row, cells in enumerate(rows, start + 1):
                for index, (value, number_format) in enumerate(cells):
                    if isinstance(value, float):
                        sheet.write_number(row, index, _ExactFloat(value), get_format(number_format))
                    elif isinstance(value, bool):
                        sheet.write_boolean(row, index, value)
                    elif isinstance(value, ErrorCode):
                        sheet.write_error(row, index, value)
                    elif value:
                        sheet.write_string(row, index, value)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


def check_workbook_limits(table: Table) -> None:
    """Raise ValueError for a table that XlsxWriter would truncate."""
    if len(table) >= MAX_ROWS or len(table.columns) > MAX_COLUMNS:
        raise ValueError(
            f"A workbook holds at most {MAX_ROWS - 1:,} rows and {MAX_COLUMNS:,} columns, but the table has "
            f"{len(table):,} and {len(table.columns):,}. Save as CSV."
        )
    for column in table.columns:
        texts = {"The header": column.header_text}
        if column.cells is not None:
            # No character has more UTF-16 code units than UTF-8 bytes.
            rows = (column.cells.str.len_bytes() > MAX_CELL_LENGTH).arg_true()
            texts |= {f"Data row {row + 1}": column.cells[row] for row in rows}
        for location, text in texts.items():
            if (length := len(text.encode("utf-16-le")) // 2) > MAX_CELL_LENGTH:
                raise ValueError(
                    f"{location} of column {quote_text(column.name)} has {length:,} characters, but a workbook cell "
                    f"holds at most {MAX_CELL_LENGTH:,}. Save as CSV."
                )


def _compute_column_width(column: Column, number_cells: NumberCells | None) -> int:
    """Return the column width that its formatted cells need, or 0 if the General format adapts to any."""
    if column.cell_types is None and (number_cells is None or number_cells.formats is None):
        return 0
    return min(int(column.get_texts().str.len_chars().fill_null(0).to_numpy().max(initial=0)), MAX_COLUMN_WIDTH)
