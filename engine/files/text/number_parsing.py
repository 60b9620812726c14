"""Parsing of numbers with locale-specific separators, currency symbols and units."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Floats, Indices
from modescope.engine.data.column_names import is_unit, split_name_and_unit
from modescope.engine.data.table import MISSING_VALUE_TOKENS
from modescope.engine.files.read_options import DECIMAL_SEPARATORS

# These patterns mean the same to Python and to polars.
_CURRENCY_CODE = "USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|INR|BRL|kr|zł|Kč"
CURRENCY_SYMBOL = r"(?:US|NZ|HK|R)?\$|[€£¥¢₹₽₩₺₪₫₴₱₦฿]"
SCALE_SYMBOL = rf"{CURRENCY_SYMBOL}|{_CURRENCY_CODE}|[%‰]"
"""A symbol that may precede or follow a number. `units.unify_scale` checks that a column uses only one."""
_NORMALISATION_RULES = (
    (r"[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]", ""),
    (r"^[\s\x00]+|[\s\x00]+$", ""),
    # Without a space after it, a code such as CAD12 is an identifier.
    (rf"^([-−–+(]?)(?:{CURRENCY_SYMBOL}|(?:{_CURRENCY_CODE})\s)\s*", r"\1"),
    (rf"\s*(?:{SCALE_SYMBOL})(\)?)$", r"\1"),
    (r"^[\[(]+([^\[\]()]+)$|^([^\[\]()]+?)[\]);]+$", r"\1\2"),
    (r"[−–‐‒]", "-"),
    (r"^([-+]) ([0-9])", r"\1\2"),
    (r"^\(([0-9., '’]+)\)$|^([0-9., '’]+)-$", r"-\1\2"),
    (r"([0-9])[dD]([-+][0-9])|([0-9]) ?[×x*] ?10\^([-+]?[0-9])", r"\1\3e\2\4"),
)
"""Invisible characters; padding; a symbol before and after the number; the ends of a row pasted from code;
typographic minus; a space after the sign; accountants' negatives; Fortran's exponent and a power of ten."""
_OTHER_SEPARATOR = {".": ",", ",": "."}
# India groups digits as 12,34,567.
_LAKH_GROUPING = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_NUMBER_PATTERN_BY_SEPARATOR = {
    mark: rf"^[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other} '’][0-9]{{3}})+{_LAKH_GROUPING if mark == '.' else ''})"
    rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$"
    for mark, other in _OTHER_SEPARATOR.items()
}
_NUMBER = re.compile("|".join(_NUMBER_PATTERN_BY_SEPARATOR.values()))
# One letter straight after a number, as in 3A, is likelier to be a code.
_NUMBER_WITH_UNIT = re.compile(r"\s*([^A-Za-z]*\d)(?:\s+|(?=\S\S|°))([^\d\s.,(\[]\S*)\s*")
AMBIGUOUS_NUMBER_PATTERN = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_MISSING_VALUE_TOKENS = (
    *MISSING_VALUE_TOKENS,
    "none",
    "missing",
    "-nan",
    "inf",
    "+inf",
    "-inf",
    "infinity",
    "-infinity",
)
SPREADSHEET_ERROR = r"^#(?:N/A|[A-Z/0]+[!?])$"

# The size of the strided sample that classifies a column as text or numeric before it is parsed in full.
CELL_SAMPLE_SIZE = 200
MAX_TEXT_CELL_FRACTION = 0.75


def is_number(cell: str) -> bool:
    if _NUMBER.match(cell):
        return True
    if not re.search(r"\d", cell):
        return False
    cell = unicodedata.normalize("NFKC", cell)
    for pattern, replacement in _NORMALISATION_RULES:
        cell = re.sub(pattern, replacement, cell)
    return _NUMBER.match(cell) is not None


def is_text_cell(cell: str) -> bool:
    """Return whether a cell is neither a number nor a missing-value token or a spreadsheet error."""
    stripped = cell.strip()
    if stripped == "Na":  # sodium
        return True
    return (
        stripped.lower() not in _MISSING_VALUE_TOKENS
        and not re.match(SPREADSHEET_ERROR, stripped)
        and not is_number(cell)
    )


@dataclass(frozen=True, eq=False)
class ParsedColumn:
    numbers: Floats
    decimal_separator: str
    unparsed_rows: Indices
    """The indices of the cells that are neither numbers nor missing-value tokens."""
    has_only_literals: bool
    """Whether every cell is a floating-point literal, with no symbol beside it."""


@dataclass(frozen=True, eq=False)
class AmbiguousNumber:
    """A cell such as 1,234, whose separator could be a decimal or a thousands separator."""

    column_index: int
    cell: str
    has_three_digit_integers: bool
    """Whether the column also has cells such as 950, which suggest that a comma is a thousands separator."""


def parse_columns(
    columns: Mapping[int, pl.Series], decimal: str | None, is_semicolon_separated: bool = False
) -> tuple[dict[int, ParsedColumn], str, AmbiguousNumber | None]:
    """Parse null-free `columns`. Return them, the default decimal separator's name, and an ambiguous cell, if any.

    A column's own cells determine its separator. If they cannot, `decimal` does, or else the other columns.
    """
    literals = {index: cells.cast(pl.Float64, strict=False) for index, cells in columns.items()}
    non_literals = {index: _normalise_cells(columns[index].filter(literals[index].is_null())) for index in literals}
    separators: dict[int, str] = {}
    columns, ambiguous_numbers, conflicts = dict(columns), [], []
    # Semicolon-separated files usually have decimal commas, so even 1.234 is ambiguous in them.
    if (
        is_semicolon_separated
        or decimal == "comma"
        or any(len(cells) and cells.str.contains(r"[.,][0-9]").any() for cells in non_literals.values())
    ):
        for index in literals:
            raise_if_cancelled()
            normalised = pl.concat([columns[index].filter(literals[index].is_not_null()), non_literals[index]])
            is_ambiguous = normalised.str.contains(AMBIGUOUS_NUMBER_PATTERN)
            if required_separators := _find_decimal_separators(normalised.filter(~is_ambiguous)):
                separators[index] = required_separators[0]
                # If 3,5 occurs among 1.5 and 2.5, the majority does not determine the value of 2,125.
                for minority_separator in required_separators[1:]:
                    if decimal is None:
                        cells = normalised.filter(
                            is_ambiguous & normalised.str.contains(minority_separator, literal=True)
                        )
                        conflicts += [AmbiguousNumber(index, cell, False) for cell in cells[:1]]
                    elif DECIMAL_SEPARATORS[decimal] == minority_separator:
                        pattern = rf"^([^.,]*)[{minority_separator}]([0-9]{{3}}[^.,0-9]*)$"
                        columns[index] = columns[index].str.replace(pattern, f"${{1}}{required_separators[0]}${{2}}")
            elif is_ambiguous.any():
                cell = normalised.filter(is_ambiguous)[0]
                ambiguous_numbers.append(
                    AmbiguousNumber(index, cell, "," in cell and normalised.str.contains(r"^-?[0-9]{3}$").any())
                )
    observed_separators = set(separators.values())
    is_resolved = decimal is not None or observed_separators == {"."}
    if observed_separators == {","}:
        ambiguous_numbers = [ambiguous for ambiguous in ambiguous_numbers if ambiguous.has_three_digit_integers]
    is_comma_likely = observed_separators == {","} or (
        is_semicolon_separated
        and not observed_separators
        and any("," in ambiguous.cell for ambiguous in ambiguous_numbers)
    )
    default_separator = DECIMAL_SEPARATORS[decimal] if decimal else "," if is_comma_likely else "."
    if not is_semicolon_separated and "," not in observed_separators:
        ambiguous_numbers = [
            ambiguous
            for ambiguous in ambiguous_numbers
            if non_literals[ambiguous.column_index].str.contains(",", literal=True).any()
        ]
    parsed = {
        index: _parse_column(cells, literals[index], separators.get(index, default_separator))
        for index, cells in columns.items()
    }
    name = next(name for name, separator in DECIMAL_SEPARATORS.items() if separator == default_separator)
    return parsed, name, next(iter(conflicts + ([] if is_resolved else ambiguous_numbers)), None)


def split_unit(cell: str) -> tuple[str, str] | None:
    """Split a cell such as "12.5 mm" into its number and its unit. Return None for any other cell."""
    match = _NUMBER_WITH_UNIT.fullmatch(cell)
    return (match[1], match[2]) if match and is_number(match[1]) and is_unit(match[2]) and not is_number(cell) else None


def strip_shared_unit(cells: pl.Series, column_name: str, has_bare_numbers: bool) -> pl.Series:
    """Return cells such as "12.5 mm" as bare numbers, if every one that has a digit ends in the same unit.

    `has_bare_numbers` says that the column has further numbers, whose unit only `column_name` can state.
    """
    first = next((split_unit(cell) for cell in cells.head(CELL_SAMPLE_SIZE).to_list() if re.search(r"\d", cell)), None)
    if first is None or (has_bare_numbers and first[1] != split_name_and_unit(column_name)[1]):
        return cells
    suffix_pattern = rf"([0-9])\s*{pl.escape_regex(first[1])}\s*$"
    has_unit_or_no_digit = cells.str.contains(suffix_pattern) | ~cells.str.contains(r"[0-9]")
    return cells.str.replace(suffix_pattern, "${1}") if has_unit_or_no_digit.all() else cells


def is_numeric_candidate(non_empty_cells: pl.Series, stored_count: int) -> bool:
    """Estimate from a sample whether `non_empty_cells`, with `stored_count` further numbers, may be mostly numeric."""
    raise_if_cancelled()
    if not len(non_empty_cells) or stored_count >= len(non_empty_cells):
        return stored_count > 0
    sample = non_empty_cells.gather_every(len(non_empty_cells) // CELL_SAMPLE_SIZE + 1)
    non_literals = sample.filter(sample.cast(pl.Float64, strict=False).is_null()).to_list()
    return sum(map(is_text_cell, non_literals)) <= MAX_TEXT_CELL_FRACTION * len(sample)


def _normalise_cells(cells: pl.Series) -> pl.Series:
    if not len(cells):
        return cells
    cells = cells.str.strip_chars()
    irregular_rows = cells.str.contains(r"[^-+0-9.,eE]|-$").arg_true()
    if not len(irregular_rows):
        return cells
    normalised = cells.gather(irregular_rows).str.normalize("NFKC")
    for pattern, replacement in _NORMALISATION_RULES:
        raise_if_cancelled()
        normalised = normalised.str.replace_all(pattern, re.sub(r"\\(\d)", r"${\1}", replacement))
    return cells.scatter(irregular_rows, normalised)


def _find_decimal_separators(cells: pl.Series) -> list[str]:
    """Return the decimal separators that some of `cells` require, the more frequent first."""
    point, comma = (cells.str.contains(_NUMBER_PATTERN_BY_SEPARATOR[separator]) for separator in ".,")
    counts = {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}
    return sorted(filter(counts.get, counts), key=lambda separator: -counts[separator])


def _parse_with_separator(cells: pl.Series, separator: str) -> Floats:
    raise_if_cancelled()
    stripped = cells.str.replace_many([separator, _OTHER_SEPARATOR[separator], " ", "'", "’"], [".", "", "", "", ""])
    numbers = stripped.cast(pl.Float64, strict=False).to_numpy()
    return np.where(cells.str.contains(_NUMBER_PATTERN_BY_SEPARATOR[separator]).to_numpy(), numbers, np.nan)


def _parse_column(cells: pl.Series, literals: pl.Series, separator: str) -> ParsedColumn:
    raise_if_cancelled()
    numbers = literals.to_numpy(writable=True)
    rows = unparsed_rows = np.zeros(0, dtype=np.int64)
    if separator != "." or literals.has_nulls():
        is_unparsed = literals.is_null() | (separator != ".")
        rows = np.flatnonzero(is_unparsed.to_numpy())
        normalised = _normalise_cells(cells.filter(is_unparsed))
        numbers[rows] = _parse_with_separator(normalised, separator)
        # In a column typed by hand, 2,5 may occur among 1.5 and 3.5.
        remaining = np.flatnonzero(np.isnan(numbers[rows]))
        numbers[rows[remaining]] = _parse_with_separator(normalised.gather(remaining), _OTHER_SEPARATOR[separator])
        rows = rows[np.isnan(numbers[rows])]
        unparsed_rows = rows[
            ~cells.gather(rows).str.strip_chars().str.to_lowercase().is_in(_MISSING_VALUE_TOKENS).to_numpy()
        ]
    numbers[np.isinf(numbers)] = np.nan
    return ParsedColumn(numbers, separator, unparsed_rows, not literals.has_nulls())
