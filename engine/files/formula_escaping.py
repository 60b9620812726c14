"""Escaping of CSV cells that a spreadsheet would evaluate: a leading apostrophe, which the reader removes."""

import polars as pl

# Text that starts with apostrophes gets one more, so that removing one always restores it.
_FORMULA_PATTERN = r"'*(?:[=@\t\r]|[-+][\s\S])"
# A signed number, with any digit grouping, currency or percent sign. Durations and declinations are sexagesimal.
_SIGNED_NUMBER_PATTERN = (
    r"(?i)^[-+](?:\p{Sc}?[0-9.,]+(?:[\p{Zs}'’][0-9]{2}[0-9.,]*)*(?:e[-+]?[0-9]+)?\s*[%\p{Sc}]?"
    r"|[0-9]+:[0-9]{2}:[0-9.]+|inf|infinity|nan)\s*$"
)


def escape_formulas(cells: pl.Series) -> pl.Series:
    is_formula = (cells.str.contains("^" + _FORMULA_PATTERN) & ~cells.str.contains(_SIGNED_NUMBER_PATTERN)).fill_null(
        False
    )
    return ("'" + cells).zip_with(is_formula, cells) if is_formula.any() else cells


def unescape_formulas(cells: pl.Series) -> pl.Series:
    return cells.str.replace(f"^'({_FORMULA_PATTERN})", "${1}")
