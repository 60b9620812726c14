"""Column types and weights that the header of a text format declares."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modescope.engine.core.formatting import quote_text
from modescope.engine.data.table import CellType, Column, Table

_DATE, _TIME = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d:[0-5]\d(?:\.\d+)?"


def assign_cell_types(table: Table, text_indices: Collection[int], time_indices: Collection[int]) -> Table:
    """Type the columns at `text_indices` as text. Those also in `time_indices` may hold ISO 8601 dates and times."""
    columns = list(table.columns)
    for index in text_indices:
        cell_types = np.full(len(table), CellType.TEXT, np.uint8)
        if index in time_indices:
            _mark_time_cells(columns[index].get_texts(), cell_types)
        columns[index] = replace(columns[index], cell_types=cell_types)
    return replace(table, columns=tuple(columns))


def _mark_time_cells(cells: pl.Series, cell_types: NDArray[np.uint8]) -> None:
    datetimes = cells.str.replace(" ", "T", literal=True)
    for cell_type, pattern, values in (
        (CellType.DATE, _DATE, cells.str.to_date("%Y-%m-%d", strict=False)),
        (CellType.TIME, _TIME, cells.str.to_time("%H:%M:%S%.f", strict=False)),
        (CellType.DATETIME, f"{_DATE}[T ]{_TIME}", datetimes.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", strict=False)),
    ):
        is_valid = cells.str.contains(f"^{pattern}$") & values.is_not_null()
        cell_types[is_valid.fill_null(False).to_numpy()] = cell_type


def check_weights(column: Column) -> None:
    """Raise ValueError unless `column` holds non-negative numbers, of which at least one is positive."""
    if column.numbers is None or not (column.numbers > 0).any():
        raise ValueError(f"The weight column {quote_text(column.name)} has no number > 0.")
    if len(rows := np.flatnonzero(column.numbers < 0)):
        raise ValueError(f"Weights must be >= 0, got {column.get_text(rows[0])} in data row {rows[0] + 1}.")
