"""Filters and sorts the Table tab's rows, in a worker thread."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Floats, Indices
from modescope.engine.data.classes import compute_reference_classes
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.edits import build_edited_table, compute_row_ids
from modescope.engine.data.table import Column
from modescope.engine.scene.colouring import Colouring
from modescope.engine.tuning.metrics import find_disagreements

ROW_NUMBER_COLUMN, CLUSTER_COLUMN, FIRST_DATA_COLUMN = range(3)
"""The tab's own two columns come first, so that they stay in view however wide the data is."""


class RowFilter(StrEnum):
    ALL = "All rows"
    SELECTED = "Selected"
    SKIPPED = "Skipped"
    DISAGREEING = "Disagreeing"


@dataclass(frozen=True)
class SortSpec:
    column: int = ROW_NUMBER_COLUMN
    is_descending: bool = False


def depends_on_clusters(row_filter: RowFilter, sort_spec: SortSpec) -> bool:
    return row_filter is RowFilter.DISAGREEING or sort_spec.column == CLUSTER_COLUMN


def query_row_ids(
    dataset: Dataset, colouring: Colouring | None, selection: Indices, row_filter: RowFilter, sort_spec: SortSpec
) -> Indices:
    """Return the rows' ids. Equal cells keep their order in the file, and empty ones come last."""
    ids = _filter_row_ids(dataset, colouring, selection, row_filter)
    if sort_spec.column == ROW_NUMBER_COLUMN:
        return ids[::-1] if sort_spec.is_descending else ids
    keys = np.full(dataset.next_id, np.nan)
    if sort_spec.column != CLUSTER_COLUMN:
        keys[compute_row_ids(dataset)] = _compute_sort_keys(
            build_edited_table(dataset).columns[sort_spec.column - FIRST_DATA_COLUMN]
        )
    elif colouring is not None:
        keys[dataset.ids] = colouring.get_labels(dataset.ids)
    raise_if_cancelled()
    return ids[np.argsort(-keys[ids] if sort_spec.is_descending else keys[ids], kind="stable")]


def _filter_row_ids(
    dataset: Dataset, colouring: Colouring | None, selection: Indices, row_filter: RowFilter
) -> Indices:
    match row_filter:
        case RowFilter.ALL:
            return compute_row_ids(dataset)
        case RowFilter.SELECTED:
            return selection
        case RowFilter.SKIPPED:
            return dataset.skipped_rows
        case RowFilter.DISAGREEING:
            classes = compute_reference_classes(dataset)
            if classes is None or colouring is None:
                return dataset.ids[:0]
            return dataset.ids[find_disagreements(classes.codes, colouring.get_labels(dataset.ids))]


def _compute_sort_keys(column: Column) -> Floats:
    if column.numbers is not None:
        return column.numbers
    ranks = column.get_texts().str.strip_chars().str.to_lowercase().replace("", None).rank("dense")
    return ranks.to_numpy().astype(np.float64)
