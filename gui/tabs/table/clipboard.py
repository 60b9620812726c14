"""Formats rows for the clipboard. This module imports polars, so import it in a worker thread."""

from dataclasses import replace

import numpy as np
import polars as pl

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Indices
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.edits import compute_row_ids
from modescope.engine.data.table import Column
from modescope.engine.files.formula_escaping import escape_formulas
from modescope.engine.files.writers.tables import build_label_table, build_point_table
from modescope.engine.method import Clustering

# The number of cells between cancellation checks.
_CELLS_PER_BATCH = 300_000


def format_rows_as_tsv(dataset: Dataset, clustering: Clustering | None, ids: Indices) -> str:
    """Return the rows with these `ids` and a header, as in the label file, but tab-separated for spreadsheets."""
    table = (
        build_point_table(dataset)
        if clustering is None
        else build_label_table(dataset, clustering.labels, clustering.is_outlier)
    )
    rows = np.searchsorted(compute_row_ids(dataset), ids)
    batch_size = max(_CELLS_PER_BATCH // len(table.columns), 1)
    parts = [pl.DataFrame([escape_formulas(pl.Series(str(index), [name])) for index, name in enumerate(table.names)])]
    for start in range(0, len(rows), batch_size):
        raise_if_cancelled()
        cells = [_format_cells(column, rows[start : start + batch_size]) for column in table.columns]
        parts.append(pl.DataFrame({str(index): texts for index, texts in enumerate(cells)}))
    return "".join(part.write_csv(separator="\t", include_header=False) for part in parts)


def _format_cells(column: Column, rows: Indices) -> pl.Series:
    numbers = None if column.numbers is None else column.numbers[rows]
    cells = None if column.cells is None else column.cells.gather(rows)
    return escape_formulas(replace(column, numbers=numbers, cells=cells).get_texts())
