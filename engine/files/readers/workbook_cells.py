"""Conversion of a workbook's cell values to text, numbers and cell types."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from types import NoneType

import numpy as np
import polars as pl
from python_calamine import CellError

from modescope.engine.core.types import Indices
from modescope.engine.data.table import CellType, format_exact_number
from modescope.engine.files.readers.sheet_markup import ZERO_PADDED_FORMAT
from modescope.engine.files.text.raw_cells import RawCells

_CELL_TYPES: dict[type, CellType] = {
    NoneType: CellType.TEXT,
    str: CellType.TEXT,
    CellError: CellType.ERROR,
    float: CellType.NUMBER,
    int: CellType.NUMBER,
    bool: CellType.BOOLEAN,
    datetime.date: CellType.DATE,
    datetime.datetime: CellType.DATETIME,
    datetime.time: CellType.TIME,
    datetime.timedelta: CellType.DURATION,
}
# float64 represents every integer up to this magnitude.
MAX_EXACT_INTEGER = 2**53


def format_cell(value: object) -> str:
    """Return the exact text of a cell value, in the form that its CellType specifies."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return format_exact_number(value)
        case datetime.timedelta():
            return _format_duration(value)
        case CellError():
            return value.value
    return str(value)


def _format_duration(duration: datetime.timedelta) -> str:
    hours, remainder = divmod(abs(duration), datetime.timedelta(hours=1))
    sign = "-" if duration < datetime.timedelta() else ""
    return f"{sign}{hours}{str(remainder).removeprefix('0')}"


def build_raw_cells(lines: Indices, rows: Sequence[Sequence[object]]) -> RawCells:
    """Return the non-empty rows as RawCells. Numbers go to `numeric_values`, and all other cells to `cells`."""
    cells, values, cell_types = {}, {}, {}
    nulls = pl.Series(dtype=pl.String).clear(len(rows))
    for index, column in enumerate(zip(*rows, strict=True)):
        name = str(index)
        value_types = set(map(type, column))
        if value_types <= {float, NoneType}:
            cells[name], values[name] = nulls, np.array(column, dtype=np.float64)
            cell_types[name] = np.where(np.isnan(values[name]), CellType.TEXT, CellType.NUMBER).astype(np.uint8)
        elif value_types <= {str, NoneType}:
            cells[name], values[name] = pl.Series(column, dtype=pl.String).replace("", None), np.full(len(rows), np.nan)
            cell_types[name] = np.full(len(rows), CellType.TEXT, dtype=np.uint8)
        else:
            numbers = [value if _fits_float64(value) else None for value in column]
            texts = [
                format_cell(value) or None if number is None else None
                for value, number in zip(column, numbers, strict=True)
            ]
            cells[name], values[name] = pl.Series(texts, dtype=pl.String), np.array(numbers, dtype=np.float64)
            cell_types[name] = np.frombuffer(bytes(map(_CELL_TYPES.__getitem__, map(type, column))), np.uint8)
    return RawCells(pl.DataFrame(cells), lines, values, cell_types=cell_types).drop_empty_rows()


def apply_zero_padding(raw_cells: RawCells) -> RawCells:
    """Return `raw_cells` with the zero-padded formats of `format_units` applied to the text of their integers."""
    cells, format_units = raw_cells.cells.to_dict(), dict[int, dict[str, Indices]]()
    for index, units in raw_cells.format_units.items():
        name = raw_cells.cells.columns[index]
        for unit, lines in units.items():
            if ZERO_PADDED_FORMAT.fullmatch(unit):
                numbers = raw_cells.numeric_values[name]
                rows = np.flatnonzero(
                    np.isin(raw_cells.line_numbers, lines) & (numbers >= 0) & (numbers == np.floor(numbers))
                )
                cells[name] = cells[name].clone().scatter(rows, raw_cells.get_texts(index, rows).str.zfill(len(unit)))
            else:
                format_units.setdefault(index, {})[unit] = lines
    return replace(raw_cells, cells=pl.DataFrame(cells), format_units=format_units)


def _fits_float64(value: object) -> bool:
    return type(value) is float or (type(value) is int and abs(value) <= MAX_EXACT_INTEGER)
