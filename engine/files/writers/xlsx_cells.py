"""The value and number format of each workbook cell. A cell that Excel cannot hold as its own type is left as text."""

import datetime
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import cast

import numpy as np
import polars as pl
from xlsxwriter.worksheet import FORMULA_ERROR_CODES

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Floats
from modescope.engine.data.table import MAX_SPREADSHEET_DIGITS, CellType, Column, format_numbers
from modescope.engine.files.writers.number_cells import NumeralKind, split_number_cells

# The General format shows longer integers in scientific notation.
MAX_GENERAL_DIGITS = 11

_DAY = datetime.timedelta(days=1)
# Excel counts a 29 February 1900, so that this epoch is right from the day after.
_EPOCH = datetime.datetime(1899, 12, 30)
# Excel keeps milliseconds and no time zone.
_MINUTES_SECONDS_PATTERN = r"\d\d:\d\d(?:\.(?P<milliseconds>\d{1,3})0*)?"
_TEMPORAL_TYPES: dict[int, tuple[re.Pattern[str], str]] = {
    CellType.DATE: (re.compile(r"\d{4}-\d\d-\d\d"), "yyyy-mm-dd"),
    CellType.DATETIME: (re.compile(rf"\d{{4}}-\d\d-\d\d[T ]\d\d:{_MINUTES_SECONDS_PATTERN}"), "yyyy-mm-dd hh:mm:ss"),
    CellType.TIME: (re.compile(rf"\d\d:{_MINUTES_SECONDS_PATTERN}"), "hh:mm:ss"),
    CellType.DURATION: (re.compile(rf"-?\d{{1,7}}:{_MINUTES_SECONDS_PATTERN}"), "[h]:mm:ss"),
}

_PREFIX, _DIGITS, _SUFFIX = pl.col("prefix").str.strip_chars(), pl.col("digits"), pl.col("suffix").str.strip_chars()
_IS_INTEGER = _DIGITS.str.contains(r"^[0-9]+$")
_HAS_LEADING_ZERO = _DIGITS.str.contains(r"^0[0-9]")
_HAS_TRAILING_ZERO = _DIGITS.str.contains(r"\.[0-9]*0$")
_DECIMAL_COUNT = _DIGITS.str.extract(r"\.([0-9]+)$").str.len_bytes()
_IS_LONG_INTEGER = _IS_INTEGER & ~pl.col("is_float") & (_DIGITS.str.len_bytes() > MAX_SPREADSHEET_DIGITS)

type Cell = tuple[float | bool | str | None, str | None]
"""A value and its number format."""


class ErrorCode(str):
    """An error value such as #N/A, as opposed to text with the same characters."""


@dataclass(frozen=True, eq=False)
class NumberCells:
    values: Floats
    """NaN for the rows that are not written as numbers."""
    formats: pl.Series | None = None
    """Each row's number format, or null for General."""


def select_number_cells(column: Column, kind: NumeralKind) -> NumberCells | None:
    """Return the cells to write as numbers, or None if there are none.

    Declared types hold. In an untyped column, the numerals become numbers if the column is clustered, or if none of
    them loses anything by it: a column that mixed numbers with numerals as text would sort and sum wrongly.
    """
    raise_if_cancelled()
    if column.numbers is None:
        return None
    if column.cells is None or column.cells.null_count() == len(column):
        return NumberCells(column.numbers)
    is_measured, is_code = kind is NumeralKind.MEASUREMENT, kind is NumeralKind.CODE
    is_untyped_passthrough = column.cell_types is None and not is_measured
    if column.cell_types is None and not is_code and (plain := _select_plain_numbers(column)) is not None:
        return plain
    batches = []
    for batch in split_number_cells(column):
        if is_measured and column.cell_types is None:
            is_exact = ~(batch.select(_IS_LONG_INTEGER).to_series() & (batch["number"].abs() >= 2**53)).fill_null(False)
        else:
            is_exact = _find_exact_cells(batch)
        if is_untyped_passthrough and (not is_exact.all() or _contains_codes(batch, is_code)):
            return None
        batches.append(
            batch.select(
                value=pl.when(is_exact & ~pl.col("is_text")).then("number"),
                format=_build_number_format().cast(pl.Categorical),
                decimal_count=_DECIMAL_COUNT,
                is_padded=_HAS_TRAILING_ZERO,
                is_decorated=_build_affix("prefix").ne("") | _build_affix("suffix").ne("") | _IS_INTEGER,
            )
        )
    cells = pl.concat(batches)
    # Zeros that only fill up a fixed number of decimals are formatting. Others tell 1.10 from 1.1.
    decimal_count = pl.col("decimal_count")
    if (
        is_untyped_passthrough
        and cells.select((pl.col("is_padded") & (decimal_count > decimal_count.min())).any()).item()
    ):
        return None
    formats = cells.select(pl.when(pl.col("is_decorated") | pl.col("is_padded").any()).then("format")).to_series()
    return NumberCells(cells["value"].to_numpy(), formats if formats.count() else None)


def _select_plain_numbers(column: Column) -> NumberCells | None:
    """Return the cells if their numbers and a minimum of decimals print all of them, which saves splitting each."""
    assert column.numbers is not None
    if (abs(column.numbers) >= 10.0**MAX_GENERAL_DIGITS).any():
        return None
    texts, numbers = column.get_texts(), column.numbers

    def prints_texts(decimals: int) -> bool:
        raise_if_cancelled()
        printed = format_numbers(numbers, decimals, column.decimal_separator)
        return not texts.filter(texts.ne_missing(printed)).str.contains("[0-9]").any()

    if prints_texts(0):
        return NumberCells(column.numbers)
    decimal_counts = texts.str.len_bytes() - texts.str.find(column.decimal_separator, literal=True) - 1
    decimals = cast("int | None", decimal_counts.min())
    if not decimals or decimals > MAX_SPREADSHEET_DIGITS or not prints_texts(decimals):
        return None
    is_fixed = (decimal_counts == decimals) & ~texts.str.contains("e", literal=True)
    return NumberCells(column.numbers, is_fixed.replace_strict({True: "0." + "0" * decimals}, default=None))


def _contains_codes(batch: pl.DataFrame, is_code: bool) -> bool:
    """Return whether a numeral has more to it than its value, as have 007, 1E5, (3), +44, 3. and 12%."""
    if is_code:
        return (batch["text"].str.strip_chars() != format_numbers(batch["number"])).any()
    has_affix = ~_PREFIX.is_in(["", "-", "+"]) | (_SUFFIX != "") | ((_PREFIX == "+") & _IS_INTEGER)
    # Programs write an exponent with a sign, or after a fraction.
    is_code_like = _DIGITS.is_null() | _HAS_LEADING_ZERO | _DIGITS.str.contains(r"^[0-9]+(?:[eE][0-9]+|\.)$")
    return bool(batch.select((pl.col("number").is_not_null() & (has_affix | is_code_like)).any()).item())


def _find_exact_cells(batch: pl.DataFrame) -> pl.Series:
    """Return a mask of the cells that lose no digit as a number in Excel."""
    may_round = (_DIGITS.str.len_bytes() > MAX_SPREADSHEET_DIGITS) | _DIGITS.str.contains(r"[eE]-[0-9]{3}")
    is_shortest = pl.col("number").abs().cast(pl.String) == _DIGITS
    is_exact = batch.select(~_IS_LONG_INTEGER.fill_null(False)).to_series()
    candidates = batch.with_row_index().filter(may_round & ~is_shortest & ~_IS_INTEGER)
    inexact_rows = [
        row
        for row, digits, number in candidates.select("index", "digits", "number").rows()
        if _is_rounded(digits, number)
    ]
    return is_exact.scatter(inexact_rows, False) if inexact_rows else is_exact


def _is_rounded(digits: str, number: float) -> bool:
    """Return whether `digits` has more precision than `number`. The output of %.18e is long, but has no more."""
    written = Decimal(digits)
    printed = f"{abs(number):.{len(written.as_tuple().digits) - 1}e}"
    return written not in (Decimal(repr(abs(number))), Decimal(printed))


def _build_affix(name: str) -> pl.Expr:
    """Return a cell's unit or currency sign as a quoted literal, so that Excel does not scale by a percent sign."""
    affix = pl.col(name).str.replace_all(r'[-+−–()\[\];"\x00]', "")
    return pl.when(affix.str.contains(r"\S")).then('"' + affix + '"').otherwise(pl.lit(""))


def _build_number_format() -> pl.Expr:
    """Return the number format that shows a cell's zeros and unit, or null where General shows the same."""
    prefix, suffix = _build_affix("prefix"), _build_affix("suffix")
    zeros = _DIGITS.str.replace_all("[0-9]", "0").str.strip_suffix(".")
    is_fixed = _DIGITS.str.contains(r"^[0-9.]+$") & (_DIGITS.str.count_matches("[0-9]") <= MAX_SPREADSHEET_DIGITS)
    numeral = (
        pl.when(~is_fixed | (_IS_INTEGER & ~_HAS_LEADING_ZERO & (_DIGITS.str.len_bytes() <= MAX_GENERAL_DIGITS)))
        .then(pl.lit("General"))
        .when(_HAS_LEADING_ZERO)
        .then(zeros)
        .otherwise(zeros.str.replace("^0*", "0"))
    )
    return pl.concat_str(prefix, numeral, suffix).replace("General", None)


def convert_cells(column: Column, number_cells: NumberCells | None, start: int, stop: int) -> list[Cell]:
    """Return rows `start` to `stop` of a column, given the result of `select_number_cells` for it."""
    if number_cells is None:
        return _convert_text_cells(column, start, stop)
    values = number_cells.values[start:stop]
    formats = [None] * len(values) if number_cells.formats is None else number_cells.formats[start:stop].to_list()
    cells: list[Cell] = list(zip(values.tolist(), formats, strict=True))
    if text_rows := np.flatnonzero(np.isnan(values)).tolist():
        text_cells = _convert_text_cells(column, start, stop)
        for row in text_rows:
            cells[row] = text_cells[row]
    return cells


def _convert_text_cells(column: Column, start: int, stop: int) -> list[Cell]:
    texts = column.get_texts(start, stop).to_list()
    if column.cell_types is None:
        return [(text, None) for text in texts]
    return list(map(_convert_typed_cell, texts, column.cell_types[start:stop].tolist(), strict=True))


def _convert_typed_cell(text: str | None, cell_type: int) -> Cell:
    if text and cell_type == CellType.BOOLEAN:
        return text == "true", None
    if cell_type == CellType.ERROR and text in FORMULA_ERROR_CODES:
        return ErrorCode(text), None
    if text and cell_type in _TEMPORAL_TYPES:
        return _convert_temporal_cell(text, cell_type)
    return text, None


def _convert_temporal_cell(text: str, cell_type: int) -> Cell:
    """Return a date, time or duration as a serial number of days, or as text if Excel cannot hold it."""
    pattern, number_format = _TEMPORAL_TYPES[cell_type]
    match = pattern.fullmatch(text)
    if match is None:
        return text, None
    if int(match.groupdict().get("milliseconds") or 0):
        number_format += ".000"
    if cell_type in (CellType.TIME, CellType.DURATION):
        hours, minutes, seconds = map(float, text.removeprefix("-").split(":"))
        days = datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds) / _DAY
        return -days if text.startswith("-") else days, number_format
    if text < "1900":
        return text, None
    # XlsxWriter's own conversion treats a datetime on 1 January 1900 as a time of day.
    elapsed = datetime.datetime.fromisoformat(text) - _EPOCH
    return (elapsed - _DAY if text < "1900-03" else elapsed) / _DAY, number_format
