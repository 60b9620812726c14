"""The text of a numeric column's cells, analysed for export."""

import re
from collections.abc import Iterator
from enum import Enum, auto

import numpy as np
import polars as pl

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.data.column_names import split_words
from modescope.engine.data.roles import get_integers
from modescope.engine.data.table import CellType, Column, Table

# The cells that are analysed between two cancellation checks.
BATCH_ROWS = 25_000

_NUMERAL_PARTS_PATTERN = (
    r"(?s)^(?<prefix>\D*?)"
    r"(?<digits>[.,]?\d(?:[\d.,．，'’\s]*\d)?[.,]?(?:[eEdD][-+−–]?\d+)?)"
    r"(?<suffix>.*)$"
)
_CODE_NAME = re.compile(r"ids?|codes?|version|release|section|zip|postcode|(tele)?phone|tel|ip|isbn|icd\d*")
# Account and telephone numbers. Quantities that large vary in length.
_GROUPED_CODE = r"^\s*[0-9]{3}(?:[\s.][0-9]{3}){2,}\s*$"


class NumeralKind(Enum):
    MEASUREMENT = auto()
    """A coordinate or the weight."""
    CODE = auto()
    """An identifier or a list, whose punctuation and zeros are part of its value."""
    UNKNOWN = auto()


def classify_columns(table: Table) -> list[NumeralKind]:
    """Return what the numerals of each column stand for."""
    measured = [table.columns[index] for index in table.measured_columns]
    has_points = any(column.decimal_separator == "." and get_integers(column) is None for column in measured)
    has_only_points = has_points and all(column.decimal_separator == "." for column in measured)
    kinds = []
    for index, column in enumerate(table.columns):
        raise_if_cancelled()
        if index in table.measured_columns:
            kinds.append(NumeralKind.MEASUREMENT)
        # Beside coordinates with decimal points, 1,2 lists two answers.
        elif (has_only_points and column.decimal_separator == ",") or _has_codes(column):
            kinds.append(NumeralKind.CODE)
        else:
            kinds.append(NumeralKind.UNKNOWN)
    return kinds


def _has_codes(column: Column) -> bool:
    if column.numbers is None or column.cells is None:
        return False
    if any(map(_CODE_NAME.fullmatch, split_words(column.name)[-1:])):
        return True
    # Grouped codes have nine digits or more, so most columns need no look at their text.
    if (column.numbers < 10**8).any():
        return False
    sample = column.get_texts(0, BATCH_ROWS).replace("", None).drop_nulls()
    return len(sample) > 0 and sample.str.contains(_GROUPED_CODE).all()


def split_number_cells(column: Column) -> Iterator[pl.DataFrame]:
    """Yield consecutive batches of a numeric column's rows, with each cell split around its numeral.

    Yields
    ------
    DataFrame
        `text` is the cell, and `number` its value or null.
        `is_text` and `is_float` are whether the file declares it as text, or stores it as a binary float.
        `digits` is the unsigned numeral with a decimal point and no grouping, or null if the cell does not represent
        `number`. `prefix` and `suffix` are the rest of the cell, with an ASCII minus.
    """
    assert column.numbers is not None and column.cells is not None
    text, number = pl.col("text"), pl.col("number")
    # A missing-value marker such as -999, or a cell of a misaligned row, is not a coordinate but still a number.
    unused_number = pl.when(text.str.contains(rf"^\s*-?[0-9]+(?:[{column.decimal_separator}][0-9]+)?\s*$")).then(
        text.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    )
    numeral = (
        pl.col("digits")
        .str.normalize("NFKC")
        .str.replace_many([" ", "'", "’", "d", "D", "−", "–"], ["", "", "", "e", "E", "-", "-"])
    )
    # The reader has chosen each cell's decimal separator, so the right candidate is the one that gives its number.
    candidates = [numeral.str.replace_all(",", "", literal=True), numeral.str.replace_many([".", ","], ["", "."])]
    digits = pl.coalesce(
        pl.when(candidate.cast(pl.Float64, strict=False) == number.abs()).then(candidate) for candidate in candidates
    )
    for start in range(0, max(len(column), 1), BATCH_ROWS):
        raise_if_cancelled()
        rows = slice(start, start + BATCH_ROWS)
        numbers = column.numbers[rows]
        is_text = is_float = np.zeros(len(numbers), bool)
        if column.cell_types is not None:
            is_text = column.cell_types[rows] == CellType.TEXT
            is_float = column.cells[rows].is_null().to_numpy()
        batch = {"text": column.get_texts(start, rows.stop), "number": pl.Series(numbers, nan_to_null=True)}
        yield (
            pl.LazyFrame({**batch, "is_text": is_text, "is_float": is_float})
            .with_columns(number.fill_null(unused_number), parts=text.str.extract_groups(_NUMERAL_PARTS_PATTERN))
            .unnest("parts")
            .with_columns(pl.col("prefix").str.replace("[−–－]", "-"), digits=digits)
            .collect()
        )
