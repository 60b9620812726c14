"""Apache Parquet."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from modescope.engine.core.formatting import format_numbered_items, quote_text
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.progress import ProgressCallback
from modescope.engine.data.positions import is_spatial_axis
from modescope.engine.data.table import CellType, Column
from modescope.engine.files.errors import translate_parser_errors
from modescope.engine.files.limits import check_table_size
from modescope.engine.files.parsed_table import ParsedTable
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.readers.typed_columns import build_parsed_table, build_typed_table, format_values

# Arrow allows a time zone such as +05:30, on which polars panics unless this is set.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")

_FORMAT_DESCRIPTION = "a Parquet file"
_UNNAMED_INDEX_PREFIX = "__index_level_"
# A list column with more rows of another length than this holds sequences or sets, not vectors.
MAX_RAGGED_FRACTION = 0.1


class _FlatColumn(NamedTuple):
    name: str
    values: pl.Series
    ragged_lists: pl.Series | None = None
    """For a vector's first component, the text of the lists that have another length."""


def read_table(path: Path, options: ReadOptions, progress: ProgressCallback) -> ParsedTable:
    try:
        return _parse_file(path, progress)
    except ValueError as error:
        # polars raises this for a valid file, such as one with decimals of more than 38 digits.
        if isinstance(error.__cause__, pl.exceptions.InvalidOperationError):
            cause = str(error.__cause__).partition("\n")[0]
            raise ValueError(f"A column's type is not supported ({cause}). Save it as a string or a double.") from error
        raise


def _parse_file(path: Path, progress: ProgressCallback) -> ParsedTable:
    # An open file, because polars would interpret a path as a glob pattern or a URL.
    with path.open("rb") as file:
        with translate_parser_errors(_FORMAT_DESCRIPTION):
            scan = pl.scan_parquet(file)
            names, row_count = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
        check_table_size(row_count, len(names))
        with translate_parser_errors(_FORMAT_DESCRIPTION):
            frame = scan.collect()
            indexes = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}")).get("index_columns", [])
            ranges = list(_build_range_indexes(indexes, row_count))
        progress(0.5)
    flat = [part for series in (*frame, *ranges) for part in _flatten_series(series.name, series)]
    check_table_size(row_count, len(flat))
    names = [column.name for column in flat]
    with translate_parser_errors(_FORMAT_DESCRIPTION):
        table = build_typed_table(names, [column.values for column in flat])
    columns, notes = list(table.columns), []
    for index, (_, _, ragged) in enumerate(flat):
        if ragged is not None:
            columns[index] = _insert_texts(columns[index], ragged)
            rows = format_numbered_items("data row", (ragged.is_not_null().arg_true() + 1).to_list())
            notes.append(f"A list of another length was kept as text in {quote_text(columns[index].name)}: {rows}.")
    index_names = [*indexes, *(series.name for series in ranges)]
    # xarray stores a grid's coordinates as the index.
    index_columns = [
        index
        for index, name in enumerate(names)
        if name.startswith(_UNNAMED_INDEX_PREFIX) or (name in index_names and not is_spatial_axis(name))
    ]
    return build_parsed_table(replace(table, columns=tuple(columns)), index_columns, tuple(notes))


def _build_range_indexes(indexes: list[Any], row_count: int) -> Iterator[pl.Series]:
    """Yield the row labels that pandas stores only as metadata, unless they are the default ones."""
    for index in indexes:
        if isinstance(index, dict) and index.get("kind") == "range":
            labels = range(index["start"], index["stop"], index["step"])
            # The metadata outlives a filter in pyarrow, after which it describes other rows.
            if len(labels) == row_count and (index["name"] is not None or labels != range(row_count)):
                yield pl.Series(f"{_UNNAMED_INDEX_PREFIX}0__" if index["name"] is None else str(index["name"]), labels)


def _flatten_series(name: str, series: pl.Series) -> Iterator[_FlatColumn]:
    """Yield the series, or one for each field of its structs, or one for each component of its vectors."""
    # polars interprets a name such as * or ^a$ as a pattern.
    series, dtype = series.alias(""), series.dtype
    if isinstance(dtype, pl.BaseExtension):
        yield from _flatten_series(name, series.ext.storage())
    elif isinstance(dtype, pl.Struct) and dtype.fields:
        for field in series.struct.unnest():
            yield from _flatten_series(f"{name}.{field.name}", field)
    elif isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        yield from _flatten_lists(name, series.cast(pl.List(dtype.inner)))
    else:
        yield _FlatColumn(name, series)


def _flatten_lists(name: str, lists: pl.Series) -> Iterator[_FlatColumn]:
    lengths = lists.list.len()
    dimension = _find_vector_dimension(lengths.drop_nulls())
    if dimension is None:
        yield _FlatColumn(name, lists)
        return
    check_table_size(len(lists), dimension)
    ragged = None
    if len(ragged_rows := ((lengths != dimension) & (lengths > 0)).arg_true()):
        ragged = pl.Series(dtype=pl.String).clear(len(lists)).scatter(ragged_rows, format_values(lists[ragged_rows]))
        lists = lists.zip_with(ragged.is_null(), lists.clear(len(lists)))
    for index in range(dimension):
        raise_if_cancelled()
        yield _FlatColumn(f"{name} {index + 1}", lists.list.get(index, null_on_oob=True), None if index else ragged)


def _find_vector_dimension(lengths: pl.Series) -> int | None:
    """Return the length that the non-empty lists share, with few exceptions, or None if they are not vectors."""
    nonzero = lengths.filter(lengths > 0)
    if nonzero.is_empty():
        return None
    dimension = int(nonzero.mode().sort()[-1])
    vector_count = int((nonzero == dimension).sum())
    ragged_count = len(nonzero) - vector_count
    if dimension == 1:
        # Optional tags have this length too.
        return 1 if not ragged_count and 2 * vector_count > len(lengths) else None
    return (
        dimension
        if ragged_count < vector_count and ragged_count <= max(1, MAX_RAGGED_FRACTION * len(nonzero))
        else None
    )


def _insert_texts(column: Column, texts: pl.Series) -> Column:
    """Return a numeric column with the non-null `texts` as text cells."""
    cell_types = np.where(texts.is_null().to_numpy(), CellType.NUMBER, CellType.TEXT).astype(np.uint8)
    cells = texts if column.cells is None else texts.fill_null(column.cells)
    return replace(column, cells=cells, cell_types=cell_types)
