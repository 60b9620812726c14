"""Tables from files whose columns have declared types."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars.datatypes import DataTypeClass

from modescope.engine.core.formatting import format_list, quote_text
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.data.column_names import make_unique_names
from modescope.engine.data.roles import is_metadata, suggest_roles
from modescope.engine.data.table import MAX_SPREADSHEET_DIGITS, MISSING_VALUE_TOKENS, CellType, Column, Role, Table
from modescope.engine.files.parsed_table import ParsedTable

# Much code stores one point per column. So few rows are never the points of a clustering.
MAX_ROWS_AS_AXES = 3

_CELL_TYPES: dict[type[pl.DataType], CellType] = {
    pl.Boolean: CellType.BOOLEAN,
    pl.Date: CellType.DATE,
    pl.Datetime: CellType.DATETIME,
    pl.Time: CellType.TIME,
    pl.Duration: CellType.DURATION,
}
_FRACTION_DIGITS = {"ms": 3, "us": 6, "ns": 9}
# polars panics on a date more than about 262,000 years from 1970, such as a database's "infinity".
_MAX_DAYS = 95_000_000
_UTC_OFFSET = re.compile(r"([-+])(\d\d):?(\d\d)")


def build_typed_table(headings: Sequence[str], columns: Sequence[pl.Series]) -> Table:
    """Return a table that keeps each series' type.

    A string column that holds only numerals stays text, and also gets `numbers`, so that it can be chosen by name.
    """
    return Table(tuple(map(_build_column, make_unique_names(headings), columns, strict=True)))


def build_parsed_table(table: Table, index_columns: Collection[int] = (), notes: tuple[str, ...] = ()) -> ParsedTable:
    """Declare roles that keep string columns and the row labels in `index_columns` out of the default coordinates."""
    numeric = {index: column for index, column in enumerate(table.columns) if column.numbers is not None}
    strings = [index for index, column in numeric.items() if _is_declared_text(column)]
    excluded = {*strings, *(index for index in index_columns if index in numeric)}
    if not excluded:
        return ParsedTable(table, notes=notes)
    columns = tuple(
        replace(column, numbers=None, cells=column.get_texts()) if index in excluded else column
        for index, column in enumerate(table.columns)
    )
    roles = suggest_roles(Table(columns))
    # Otherwise the file would be clustered on its ids, or not open at all, even to choose columns by name.
    if all(is_metadata(columns[index], index) for index, role in enumerate(roles) if role is Role.COORDINATE):
        names = format_list([quote_text(table.names[index]) for index in sorted(excluded)])
        return ParsedTable(
            table, notes=(*notes, f"No measurement has a numeric type, so numbers were read from {names}.")
        )
    if strings:
        names = format_list([quote_text(table.names[index]) for index in strings])
        notes = (*notes, f"Declared as text, so not a coordinate by default: {names}.")
    return ParsedTable(table, declared_roles={index: roles[index] for index in excluded}, notes=notes)


def _is_declared_text(column: Column) -> bool:
    return column.cell_types is not None and bool((column.cell_types == CellType.TEXT).all())


def _build_column(name: str, values: pl.Series) -> Column:
    raise_if_cancelled()
    if not values.dtype.is_numeric():
        cell_type = _CELL_TYPES.get(values.dtype.base_type(), CellType.TEXT)
        cells = format_values(values)
        numbers = _to_finite_floats(cells) if cell_type is CellType.TEXT and _contains_only_numerals(cells) else None
        return Column(name, numbers, cells, cell_types=np.full(len(values), cell_type, np.uint8))
    # Parsing rounds correctly, which dividing a decimal's integer by its scale need not.
    numbers = _to_finite_floats(values.cast(pl.String) if values.dtype.is_decimal() else values)
    if values.dtype.is_integer():
        needs_text = bool((abs(numbers) >= 10.0**MAX_SPREADSHEET_DIGITS).any())
    else:
        needs_text = values.dtype != pl.Float64 or values.is_infinite().any()
    if not needs_text:
        return Column(name, numbers)
    return Column(name, numbers, values.cast(pl.String), cell_types=np.full(len(values), CellType.NUMBER, np.uint8))


def _to_finite_floats(values: pl.Series) -> NDArray[np.float64]:
    numbers = values.cast(pl.Float64, strict=False).to_numpy(writable=True)
    numbers[np.isinf(numbers)] = np.nan
    return numbers


def _contains_only_numerals(cells: pl.Series) -> bool:
    others = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
    return (
        len(others) < len(cells) and others.drop_nulls().unique().str.to_lowercase().is_in(MISSING_VALUE_TOKENS).all()
    )


def format_values(values: pl.Series) -> pl.Series:
    """Return each value as text, at its full precision and in the form that its CellType prescribes."""
    dtype = values.dtype
    if dtype.is_temporal():
        return _format_ticks(values.to_physical(), dtype)
    if isinstance(dtype, pl.Binary):
        return _format_binary(values)
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_temporal():
        # Python's datetime types would drop the nanoseconds.
        ticks = values.to_physical().cast(pl.List(pl.Int64))
        values = ticks.list.eval(pl.element().map_batches(partial(_format_ticks, dtype=dtype.inner), pl.String))
    if dtype.is_nested():
        # polars' JSON encoder panics on binary values, and writes NaN and infinity as null.
        return pl.Series(
            [None if value is None else _encode_json(value) for value in values.to_list()], dtype=pl.String
        )
    return values.cast(pl.String)


def _format_ticks(ticks: pl.Series, dtype: pl.DataType | DataTypeClass) -> pl.Series:
    """Return the text of the temporal values of `dtype` that the integers `ticks` store."""
    if isinstance(dtype, pl.Duration):
        return _format_durations(ticks, _FRACTION_DIGITS[dtype.time_unit])
    if isinstance(dtype, pl.Time):
        return ticks.cast(dtype).dt.to_string("%H:%M:%S%.f")
    unit = dtype.time_unit if isinstance(dtype, pl.Datetime) else "D"
    max_ticks = _MAX_DAYS * (1 if unit == "D" else 86_400 * 10 ** _FRACTION_DIGITS[unit])
    if len(rows := (ticks.cast(pl.Float64).abs() > float(max_ticks)).arg_true()):
        texts = np.datetime_as_string(ticks[rows].to_numpy().astype(f"M8[{unit}]"))
        return _format_ticks(ticks.clone().scatter(rows, None), dtype).scatter(rows, pl.Series(texts))
    if isinstance(dtype, pl.Datetime) and (offset := _UTC_OFFSET.fullmatch(dtype.time_zone or "")):
        # polars formats only named time zones.
        sign, hours, minutes = offset.groups()
        utc = ticks.cast(pl.Datetime(dtype.time_unit))
        return utc.dt.offset_by(f"{sign}{hours}h{minutes}m").cast(pl.String) + f"{sign}{hours}:{minutes}"
    return ticks.cast(dtype).cast(pl.String)


def _encode_json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=str)
    except TypeError:  # A map whose keys JSON does not allow, such as dates.
        return str(value)


def _format_durations(ticks: pl.Series, fraction_digits: int) -> pl.Series:
    seconds, fraction = ticks.abs() // 10**fraction_digits, ticks.abs() % 10**fraction_digits

    def pad_with_zeros(values: pl.Series, width: int) -> pl.Series:
        return values.cast(pl.String).str.zfill(width)

    clock = pad_with_zeros(seconds // 3600, 1) + ":" + pad_with_zeros(seconds // 60 % 60, 2)
    clock = clock + ":" + pad_with_zeros(seconds % 60, 2)
    if (fraction > 0).any():
        clock = clock + "." + pad_with_zeros(fraction, fraction_digits)
    return ("-" + clock).zip_with(ticks < 0, clock)


def _format_binary(values: pl.Series) -> pl.Series:
    """Return the UTF-8 text, which is how Impala and Hive store strings, or else hexadecimal digits."""
    try:
        texts = values.cast(pl.String)
    except pl.exceptions.ComputeError:
        return "0x" + values.bin.encode("hex")
    return "0x" + values.bin.encode("hex") if texts.str.contains(r"[\x00-\x08\x0e-\x1f]").any() else texts


def has_axes_as_rows(array: NDArray[Any]) -> bool:
    return array.ndim == 2 and len(array) <= MAX_ROWS_AS_AXES < array.shape[1]


def convert_array_to_series(values: NDArray[Any]) -> pl.Series:
    """Return a one-dimensional array of any unstructured dtype as a series of the corresponding type."""
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError("It holds complex numbers. Save their real and imaginary parts as two columns.")
    if kind == "f":
        return pl.Series(values.astype(np.float32 if values.itemsize <= 4 else np.float64))
    if kind in "iub":
        return pl.Series(values.astype(values.dtype.newbyteorder("=")))
    if kind in "mM":
        return _convert_temporal_array(values)
    if kind == "V":
        return pl.Series(values.tolist(), dtype=pl.Binary)
    items = values.tolist()
    texts = [item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item) for item in items]
    return pl.Series(texts, dtype=pl.String)


def _convert_temporal_array(values: NDArray[Any]) -> pl.Series:
    """Convert datetime64 or timedelta64 to a unit that polars has, or to text if none holds the values exactly."""
    kind, unit = values.dtype.kind, np.datetime_data(values.dtype)[0]
    if kind == "M" and unit in ("Y", "M", "W", "D"):
        return pl.Series(values.astype("M8[D]"))
    if unit in ("W", "D", "h", "m", "s", *_FRACTION_DIGITS):
        return pl.Series(values.astype(f"{kind}8[{unit if unit in _FRACTION_DIGITS else 'ms'}]"))
    return pl.Series(values.astype(str)).replace("NaT", None)
