"""The reference classes that clusters are compared with."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from modescope.engine.core.types import NOISE, Indices, Labels
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.table import MISSING_VALUE_TOKENS, Column, Role, format_exact_number

if TYPE_CHECKING:
    import polars as pl


class ReferenceClasses(NamedTuple):
    codes: Labels
    """For each point an index into `names`, or −1 if it has no class."""
    names: tuple[str, ...]


def compute_reference_classes(dataset: Dataset) -> ReferenceClasses | None:
    """Return the points' classes, or None if no column has that role. Several columns are crossed."""
    columns = dataset.get_columns(Role.CLASS)
    if not columns:
        return None
    rows = dataset.ids[dataset.ids < len(dataset.table)]
    encoded_columns = [_encode_column(column, rows) for column in columns]
    known = np.flatnonzero(np.logical_and.reduce([codes != NOISE for codes, _ in encoded_columns]))
    combined_codes, first = np.zeros(len(known), dtype=np.int64), known
    for codes, names in encoded_columns:
        _, first, combined_codes = np.unique(
            combined_codes * len(names) + codes[known], return_index=True, return_inverse=True
        )
    result = np.full(len(dataset), NOISE, dtype=np.int32)
    result[known] = combined_codes
    return ReferenceClasses(
        result, tuple(" × ".join(names[codes[row]] for codes, names in encoded_columns) for row in known[first])
    )


def compute_class_name_mask(cells: pl.Series) -> pl.Series:
    """Return a mask of the stripped `cells` that are not missing values. Beside "+", "-" is a class."""
    is_missing = cells.str.to_lowercase().is_in(MISSING_VALUE_TOKENS)
    return ~is_missing | (cells == "-") if "+" in cells else ~is_missing


def _encode_column(column: Column, rows: Indices) -> tuple[Indices, list[str]]:
    """Return codes and names for `rows` of one column: numbers in ascending order, then strings."""
    codes = np.full(len(rows), NOISE, dtype=np.int64)
    names: list[str] = []
    if column.numbers is not None:
        numbers = column.numbers[rows]
        present = ~np.isnan(numbers)
        values, codes[present] = np.unique(numbers[present], return_inverse=True)
        names = [format_exact_number(value) for value in values.tolist()]
    if column.cells is not None:
        text_indices = np.flatnonzero(codes == NOISE)
        cells = column.cells.gather(rows[text_indices]).fill_null("").str.strip_chars()
        # Text pasted from a web page has no-break spaces, which look like the others.
        cells = cells.str.replace_all("\N{NO-BREAK SPACE}", " ", literal=True)
        is_class_name = compute_class_name_mask(cells)
        cells = cells.filter(is_class_name)
        categories = cells.unique().sort()
        codes[text_indices[is_class_name.to_numpy()]] = len(names) + categories.search_sorted(cells).to_numpy()
        names += categories.to_list()
    return codes, names
