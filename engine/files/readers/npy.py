"""NumPy's format: one array with a row for each point, or with named fields."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modescope.engine.core.progress import ProgressCallback
from modescope.engine.data.column_names import make_unique_names
from modescope.engine.data.table import MAX_SPREADSHEET_DIGITS, Column, Table
from modescope.engine.files.errors import translate_parser_errors
from modescope.engine.files.fork_safety import check_polars_usable
from modescope.engine.files.limits import check_table_size
from modescope.engine.files.parsed_table import ParsedTable
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.readers.typed_columns import (
    build_parsed_table,
    build_typed_table,
    convert_array_to_series,
    has_axes_as_rows,
)


def read_table(path: Path, options: ReadOptions, progress: ProgressCallback) -> ParsedTable:
    # Mapping checks the declared size against the file's, and refuses pickled objects, which could run code.
    with translate_parser_errors("a NumPy array of numbers or text (arrays of Python objects are not opened)"):
        array = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    notes: tuple[str, ...] = ()
    if has_axes_as_rows(array):
        array, notes = array.T, ("Each column of the array was read as a point.",)
    if _is_plain_matrix(array):
        check_table_size(*array.shape)
        names = make_unique_names([""] * array.shape[1])
        numeric_columns = (Column(name, values.astype(np.float64)) for name, values in zip(names, array.T, strict=True))
        return ParsedTable(Table(tuple(numeric_columns)), notes=notes)
    check_polars_usable()
    fields = list(_flatten_fields("", array))
    headings: list[str] = []
    columns = []
    for field_index, (name, values) in enumerate(fields):
        if values.ndim not in (1, 2):
            raise ValueError(f"The array has shape {values.shape}, but a table needs one or two dimensions.")
        parts = values.T if values.ndim == 2 else values[np.newaxis]
        check_table_size(len(values), len(headings) + len(parts))
        for index, part in enumerate(parts):
            headings.append(f"{name} {index + 1}" if name and len(parts) > 1 else name)
            columns.append(convert_array_to_series(part))
            progress((field_index + (index + 1) / len(parts)) / len(fields))
    table = build_typed_table(headings, columns)
    if array.dtype.kind in "SU":
        # NumPy converts numbers to strings when they share an array with words, so this dtype declares nothing.
        table = Table(tuple(replace(column, cell_types=None) for column in table.columns))
    return build_parsed_table(table, notes=notes)


def _is_plain_matrix(array: NDArray[Any]) -> bool:
    """Return whether float64 gives the exact text of every cell. Such a table needs no polars, even after a fork."""
    if array.ndim != 2 or not array.size or not (array.dtype == np.float64 or array.dtype.kind in "iu"):
        return False
    limit = np.inf if array.dtype.kind == "f" else 10.0**MAX_SPREADSHEET_DIGITS
    return -limit < float(np.fmin.reduce(array, axis=None)) and float(np.fmax.reduce(array, axis=None)) < limit


def _flatten_fields(name: str, array: NDArray[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield the array, or each field of a structured array under its dotted path."""
    if not array.dtype.names:
        yield name, array
    for field in array.dtype.names or ():
        yield from _flatten_fields(f"{name}.{field}" if name else field, array[field])
