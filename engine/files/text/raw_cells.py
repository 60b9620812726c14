"""A file's cells before type inference."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Floats, Indices, Mask
from modescope.engine.data.table import MAX_DECIMALS, format_numbers
from modescope.engine.files.text.number_parsing import AMBIGUOUS_NUMBER_PATTERN, CELL_SAMPLE_SIZE

_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:(?P<mark>[.,])(?P<decimals>[0-9]+))?")


class NumberFormat(NamedTuple):
    """How a column writes its numbers."""

    min_decimals: int = 0
    """The minimum number of digits after the decimal separator."""
    decimal_separator: str = "."
    """Empty for a column of integers, in which a later 1.234 is still ambiguous."""


@dataclass(frozen=True, eq=False)
class RawCells:
    cells: pl.DataFrame
    """Text. Null where a cell is empty, or is held in `numeric_values`."""
    line_numbers: Indices
    """The line on which each row starts, counted from 1."""
    numeric_values: Mapping[str, Floats] = field(default_factory=dict)
    """For some of the columns, the values of the cells whose text is not stored, and NaN for the others."""
    number_formats: Mapping[str, NumberFormat] = field(default_factory=dict)
    """For those columns, how to write their values, where that is known."""
    cell_types: Mapping[str, NDArray[np.uint8]] = field(default_factory=dict)
    """The CellType of each cell, by column. Empty if the file declares no types."""
    format_units: Mapping[int, Mapping[str, Indices]] = field(default_factory=dict)
    """By column index and unit, the lines of the cells whose number format displays that unit."""
    summary_lines: Sequence[int] = ()
    """The lines whose formulas summarize other rows."""

    @staticmethod
    def from_chunks(chunks: Iterable[RawCells]) -> RawCells:
        # A bytearray grows in place, so that the numbers are never held twice.
        cells, lines, values = [], bytearray(), defaultdict[str, bytearray](bytearray)
        number_formats: dict[str, NumberFormat] = {}
        type_buffers = defaultdict[str, bytearray](bytearray)
        for chunk in chunks:
            cells.append(chunk.cells)
            lines += chunk.line_numbers.astype(np.int64).data
            number_formats |= chunk.number_formats
            for name, numbers in chunk.numeric_values.items():
                values[name] += numbers.data
            for name, types in chunk.cell_types.items():
                type_buffers[name] += types.data
        if not lines:
            raise ValueError("There are no rows of data.")
        arrays = {name: np.frombuffer(numbers) for name, numbers in values.items()}
        cell_types = {name: np.frombuffer(buffer, np.uint8) for name, buffer in type_buffers.items()}
        return RawCells(
            pl.concat(cells, rechunk=False), np.frombuffer(lines, np.int64), arrays, number_formats, cell_types
        )

    def filter_rows(self, keep: Mask) -> RawCells:
        if keep.all():
            return self
        values = {name: numbers[keep] for name, numbers in self.numeric_values.items()}
        cell_types = {name: types[keep] for name, types in self.cell_types.items()}
        return replace(
            self,
            cells=self.cells.filter(keep),
            line_numbers=self.line_numbers[keep],
            numeric_values=values,
            cell_types=cell_types,
        )

    def get_texts(self, index: int, rows: Indices | slice = slice(None)) -> pl.Series:
        """Return some rows of a column, all as text."""
        name = self.cells.columns[index]
        cells = self.cells[name][rows]
        if name not in self.numeric_values:
            return cells
        return cells.fill_null(
            format_numbers(self.numeric_values[name][rows], *self.number_formats.get(name, NumberFormat()))
        )

    def find_blank_cells(self, index: int) -> Mask:
        name = self.cells.columns[index]
        cells = self.cells[name]
        # If every cell starts with a visible ASCII character, two reductions save the search.
        if not cells.has_nulls() and "!" <= str(cells.min()) <= str(cells.max()) < "\x7f":
            return np.zeros(len(cells), dtype=np.bool_)
        blank: Mask = ~cells.str.contains(r"[^\s\x00\x1a]").fill_null(False).to_numpy()
        return blank & np.isnan(self.numeric_values[name]) if name in self.numeric_values else blank

    def drop_empty_rows(self) -> RawCells:
        empty = np.ones(len(self.line_numbers), dtype=np.bool_)
        for index in range(self.cells.width):
            empty &= self.find_blank_cells(index)
            if not empty.any():
                break
        return self.filter_rows(~empty)


def compact_chunks(chunks: Iterator[RawCells]) -> Iterator[RawCells]:
    """Drop the text of cells that their numbers reproduce exactly. That text is most of a table's memory.

    The first chunk keeps its text, which shows how the file writes numbers.
    """
    first = next(chunks, None)
    second = next(chunks, None)
    if first is None or second is None:
        yield from filter(None, [first])
        return
    number_formats = {
        cells.name: number_format for cells in first.cells if (number_format := _infer_number_format(cells)) is not None
    }
    yield replace(
        first,
        numeric_values=dict.fromkeys(number_formats, np.full(len(first.line_numbers), np.nan)),
        number_formats=number_formats,
    )
    names_by_format = defaultdict[NumberFormat, list[str]](list)
    for name, number_format in number_formats.items():
        names_by_format[number_format].append(name)
    for chunk in chain([second], chunks):
        yield _compact_chunk(chunk, names_by_format)


def _compact_chunk(chunk: RawCells, names_by_format: Mapping[NumberFormat, list[str]]) -> RawCells:
    row_count = len(chunk.line_numbers)
    columns = chunk.cells.to_dict()
    # A column of only nulls takes no memory.
    nulls = pl.Series(dtype=pl.String).clear(row_count)
    values: dict[str, Floats] = {}
    for number_format, names in names_by_format.items():
        # Concatenated, a thousand columns cost no more calls than one.
        cells = pl.concat([columns[name] for name in names], rechunk=True)
        numbers = _parse_plain_numbers(cells, number_format.decimal_separator)
        is_cell_exact = format_numbers(numbers, *number_format).eq_missing(cells) & numbers.is_finite().fill_null(True)
        is_column_exact = np.asarray(is_cell_exact.to_numpy().reshape(len(names), row_count).all(axis=1))
        rows = np.where(is_column_exact[:, np.newaxis], numbers.to_numpy().reshape(len(names), row_count), np.nan)
        values |= dict(zip(names, rows, strict=True))
        columns |= dict.fromkeys(compress(names, is_column_exact), nulls)
    unused = [name for name, cells in columns.items() if name not in values and cells.null_count() == row_count]
    return RawCells(pl.DataFrame(columns | dict.fromkeys(unused, nulls)), chunk.line_numbers, values)


def _parse_plain_numbers(cells: pl.Series, decimal_separator: str) -> pl.Series:
    return (cells.str.replace(",", ".", literal=True) if decimal_separator == "," else cells).cast(
        pl.Float64, strict=False
    )


def _infer_number_format(cells: pl.Series) -> NumberFormat | None:
    """Return the likely format of a column of plain numbers, or None. A wrong result only prevents compaction."""
    raise_if_cancelled()
    sample = [cell for cell in cells.gather_every(len(cells) // CELL_SAMPLE_SIZE + 1).to_list() if cell]
    matches = [match for cell in sample if (match := _PLAIN_NUMBER.fullmatch(cell))]
    separators = {match["mark"] for match in matches} - {None}
    if len(separators) > 1 or 2 * len(matches) <= len(sample):
        return None
    if separators and all(re.match(AMBIGUOUS_NUMBER_PATTERN, match[0]) for match in matches if match["mark"]):
        return None
    counts = {len(match["decimals"] or "") for match in matches}
    # Numbers of varying length have their shortest representation, except for the .0 that some programs add.
    return NumberFormat(min(*counts, MAX_DECIMALS if len(counts) == 1 else 1), "".join(separators))
