"""Writing a table as comma-separated UTF-8, with decimal points."""

import codecs
import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.progress import ProgressCallback
from modescope.engine.data.column_names import split_name_and_unit
from modescope.engine.data.table import Column, Table
from modescope.engine.files.formula_escaping import escape_formulas
from modescope.engine.files.writers.number_cells import NumeralKind, classify_columns, split_number_cells

# The cells that are written between two cancellation checks.
BATCH_CELLS = 120_000
MIN_BATCH_ROWS = 5000

# No numeral, or one that needs no conversion, with its currency sign or unit.
_PORTABLE_CELL = r"^\D*$|^\s*[-+]?\p{Sc}?[0-9]*\.?[0-9]*(?:[eE][-+]?[0-9]+)?\s*(?:[%°\p{Sc}\p{L}][^\s0-9]*\s*)?$"


def write_table(path: Path, table: Table, progress: ProgressCallback) -> None:
    columns = list(map(_convert_numbers, table.columns, classify_columns(table), strict=True))
    batch_rows = max(BATCH_CELLS // len(columns), MIN_BATCH_ROWS)
    with path.open("wb") as file:
        if table.has_byte_order_mark:
            file.write(codecs.BOM_UTF8)
        header = escape_formulas(pl.Series([column.header_text for column in columns], dtype=pl.String))
        file.write(_encode_rows([header.slice(index, 1) for index in range(len(header))]))
        for start in range(0, len(table), batch_rows):
            progress(start / len(table))
            file.write(_encode_rows(_format_cells(columns, start, min(start + batch_rows, len(table)))))


def _convert_numbers(column: Column, kind: NumeralKind) -> Column:
    """Return the column with decimal points, ASCII minus signs and no digit grouping. Codes and text are unchanged."""
    raise_if_cancelled()
    if column.numbers is None or kind is NumeralKind.CODE:
        return column
    is_measured = kind is NumeralKind.MEASUREMENT
    # A workbook's text cell 14% is clustered on the scale of the fractions around it.
    allow_units = not is_measured or column.cell_types is None
    if column.decimal_separator == "." and _has_portable_cells(column.cells, allow_units):
        return column
    if column.cells is None:
        return replace(column, decimal_separator=".")
    # Bare decimal commas are common, and need no analysis. Beside them, a point may group thousands.
    if (
        column.decimal_separator == ","
        and column.cell_types is None
        and not column.cells.str.contains(".", literal=True).any()
    ):
        replaced = column.cells.str.replace(",", ".", literal=True)
        replaced = replaced.zip_with(replaced.cast(pl.Float64, strict=False).is_not_null(), column.cells)
        if _has_portable_cells(replaced):
            return replace(column, cells=replaced, decimal_separator=".")
    if is_measured:
        return _convert_measurements(column)
    converted = pl.when(~pl.col("is_text")).then(pl.concat_str("prefix", "digits", "suffix"))
    cells = [batch.select(pl.coalesce(converted, "text")).to_series() for batch in split_number_cells(column)]
    return replace(column, cells=pl.concat(cells), decimal_separator=".")


def _has_portable_cells(cells: pl.Series | None, allow_units: bool = True) -> bool:
    if cells is None:
        return True
    parsed = cells.cast(pl.Float64, strict=False)
    if parsed.null_count() == cells.null_count():
        return True
    return allow_units and cells.filter(parsed.is_null()).str.contains(_PORTABLE_CELL).all()


def _convert_measurements(column: Column) -> Column:
    """Return the column as the bare numbers that were clustered. The unit of its cells moves to the header."""
    number = pl.col("number")
    sign = pl.when((number < 0) | pl.col("prefix").str.contains("-")).then(pl.lit("-")).otherwise(pl.lit(""))
    cell = pl.coalesce(sign + pl.col("digits"), number.cast(pl.String), "text")
    unit = pl.when(pl.col("digits").is_not_null()).then(
        pl.concat_str("prefix", "suffix").str.strip_chars("-+−–()[]; \t\xa0\u202f")
    )
    converted = pl.concat(batch.select(cell=cell, unit=unit) for batch in split_number_cells(column))
    column = replace(column, cells=converted["cell"], decimal_separator=".")
    units = converted["unit"].drop_nulls()
    if len(units) and split_name_and_unit(column.name)[1] is None:
        common_unit = units.mode().sort()[0]
        if common_unit and 2 * (units == common_unit).sum() > len(units):
            return replace(column, raw_header=f"{column.name} [{common_unit}]")
    return column


def _format_cells(columns: Sequence[Column], start: int, stop: int) -> list[pl.Series]:
    """Return rows `start` to `stop` of each column as text, with formulas escaped."""
    row_count = stop - start
    texts, masks = [], {}
    for index, column in enumerate(columns):
        raise_if_cancelled()
        texts.append(column.get_texts(start, stop))
        if column.cells is not None:
            is_text = np.ones(row_count, bool) if column.numbers is None else np.isnan(column.numbers[start:stop])
            if is_text.any():
                masks[index] = is_text
    if masks:
        # Concatenated, a thousand columns cost no more calls than one.
        cells = pl.concat([texts[index] for index in masks], rechunk=True)
        escaped = escape_formulas(cells).zip_with(pl.Series(np.concatenate(list(masks.values()))), cells)
        for offset, index in enumerate(masks):
            texts[index] = escaped.slice(offset * row_count, row_count)
    return texts


def _encode_rows(columns: Sequence[pl.Series]) -> memoryview:
    buffer = io.BytesIO()
    pl.DataFrame({str(index): cells for index, cells in enumerate(columns)}).write_csv(buffer, include_header=False)
    return buffer.getbuffer()
