"""A file's cells, as they were typed and as numbers."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from modescope.engine.core.types import Floats, Points

if TYPE_CHECKING:
    import polars as pl


MISSING_VALUE_TOKENS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "-", "--", "–", "—", ".")
"""The tokens that denote a missing value, in lower case."""
IDENTIFIER_PATTERN = r"^\s*(?:0[0-9]+|[-+]?[0-9]{16,})\s*$"
"""Digit strings that are identifiers. As a number, 007 would lose its zeros, and a long serial its last digits."""
# Numbers with more decimals than this keep their text.
MAX_DECIMALS = 20
MAX_SPREADSHEET_DIGITS = 15
"""Excel replaces further digits of an integer with zeros."""


class Role(StrEnum):
    COORDINATE = "coordinate"
    CLASS = "class"
    WEIGHT = "weight"
    PASSTHROUGH = "carried"


class CellType(IntEnum):
    """The type that a file declares for a cell. Project files store these values."""

    TEXT = 0
    NUMBER = 1
    BOOLEAN = 2
    """The cell's text is "true" or "false"."""
    DATE = 3
    """The cell's text is in ISO 8601, as it is for DATETIME and TIME."""
    DATETIME = 4
    TIME = 5
    DURATION = 6
    """The cell's text is [-]H:MM:SS[.ffffff], where the hours may exceed 23."""
    ERROR = 7
    """The cell's text is a spreadsheet error, such as #N/A."""


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    numbers: Floats | None
    """NaN where a cell holds no finite number. None for a column of text."""
    cells: pl.Series | None = None
    """The original text. Where it is null or None, `get_text` and `get_texts` format `numbers` instead."""
    raw_header: str | None = None
    """The header cell as typed, where that is not the name: names are never empty, and never repeat."""
    decimal_separator: str = "."
    """The decimal separator in `cells`."""
    min_decimals: int = 0
    """The min. number of decimals when `numbers` are formatted."""
    cell_types: NDArray[np.uint8] | None = None
    """The CellType of each row. None if the file declares no types, or if `numbers` holds the whole column."""
    parse_error: str | None = None
    """Why a column that looks numeric was read as text: the error message if it is used as numbers."""

    def __len__(self) -> int:
        if self.numbers is not None:
            return len(self.numbers)
        return 0 if self.cells is None else len(self.cells)

    @property
    def header_text(self) -> str:
        return self.name if self.raw_header is None else self.raw_header

    def get_text(self, row: int) -> str:
        cell = None if self.cells is None else self.cells[int(row)]
        if cell is not None or self.numbers is None:
            return str(cell or "")
        # Drawn points need no polars.
        return (
            format_exact_number(float(self.numbers[row]))
            if self.cells is None
            else self.get_texts(row, row + 1)[0] or ""
        )

    def get_texts(self, start: int = 0, stop: int | None = None) -> pl.Series:
        """Return the cells in [`start`, `stop`) as text. An empty cell may be null."""
        cells = None if self.cells is None else self.cells[start:stop]
        if cells is not None and (self.numbers is None or not cells.has_nulls()):
            return cells
        assert self.numbers is not None
        filled = format_numbers(self.numbers[start:stop], self.min_decimals, self.decimal_separator)
        return filled if cells is None or cells.null_count() == len(cells) else cells.fill_null(filled)


def format_exact_number(number: float) -> str:
    """Return the shortest text that round-trips to `number`, or an empty string for NaN."""
    return "" if number != number else repr(number).removesuffix(".0")


def format_numbers(numbers: Floats | pl.Series, min_decimals: int = 0, decimal_separator: str = ".") -> pl.Series:
    """Return the shortest exact text of each number, zero-padded to `min_decimals`, and null for NaN."""
    import polars as pl

    texts = pl.Series(numbers, nan_to_null=True).cast(pl.String)
    if min_decimals == 0:
        texts = texts.str.strip_suffix(".0")
    elif min_decimals > 1:
        texts = texts.str.pad_end(texts.str.find(".", literal=True) + 1 + min_decimals, "0")
    return texts if decimal_separator == "." else texts.str.replace(".", decimal_separator, literal=True)


class RowState(IntEnum):
    """How a row differs from the table as it was read. Project files store these values."""

    UNCHANGED = 0
    MOVED = 1
    ADDED = 2


@dataclass(frozen=True, eq=False)
class Provenance:
    """The origin of a table that has edits applied to it."""

    source: Table
    """The table as it was read, with the same columns."""
    row_states: NDArray[np.uint8]
    """The RowState of each row of the edited table."""


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]
    has_byte_order_mark: bool = False
    """Whether a CSV export starts with a UTF-8 BOM, without which Excel decodes it in a legacy code page."""
    provenance: Provenance | None = None
    """None if the table is as it was read."""
    measured_columns: frozenset[int] = frozenset()
    """In a table for export, the indices of the coordinates and the weight, whose numerals are never codes."""

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @staticmethod
    def from_points(points: Points, names: tuple[str, ...]) -> Table:
        return Table(tuple(Column(name, points[:, index].copy()) for index, name in enumerate(names)))
