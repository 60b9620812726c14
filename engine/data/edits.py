"""A dataset's table with the user's edits applied."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from modescope.engine.core.formatting import format_count, format_list, format_numbered_items, quote_text
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Floats, Indices, Mask, Points
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.table import (
    CellType,
    Column,
    Provenance,
    Role,
    RowState,
    Table,
    format_exact_number,
    format_numbers,
)


@dataclass(frozen=True, eq=False)
class DatasetDiff:
    """The differences between a dataset and its table."""

    erased_rows: Indices
    modified_ids: Indices
    """The ids of the points that were moved or drawn, ascending."""
    modified_coordinates: Points
    """The current coordinates of `modified_ids`, in the columns' original units."""


def compute_diff(dataset: Dataset) -> DatasetDiff:
    original = dataset.ids[: np.searchsorted(dataset.ids, len(dataset.table))]
    rows = slice(None) if len(original) == len(dataset.table) else original
    is_modified = np.ones(len(dataset), dtype=np.bool_)
    is_modified[: len(original)] = False
    for axis, column in enumerate(dataset.get_columns(Role.COORDINATE)):
        assert column.numbers is not None
        is_modified[: len(original)] |= column.numbers[rows] != dataset.coordinates[: len(original), axis]
    return DatasetDiff(
        np.flatnonzero(~_compute_retained_mask(dataset)), dataset.ids[is_modified], dataset.coordinates[is_modified]
    )


def _compute_retained_mask(dataset: Dataset) -> Mask:
    """Return a mask of the table's rows that were not erased."""
    is_retained = np.zeros(len(dataset.table), dtype=np.bool_)
    is_retained[dataset.ids[: np.searchsorted(dataset.ids, len(is_retained))]] = is_retained[dataset.skipped_rows] = (
        True
    )
    return is_retained


def compute_row_ids(dataset: Dataset) -> Indices:
    """Return the id of each row of the edited table: the points and the skipped rows, in order."""
    return np.concatenate(
        [np.flatnonzero(_compute_retained_mask(dataset)), dataset.ids[dataset.ids >= len(dataset.table)]]
    )


def get_source_table(dataset: Dataset) -> Table:
    """Return the table as it was read, also after a change of roles has applied edits to `dataset.table`."""
    provenance = dataset.table.provenance
    return dataset.table if provenance is None else provenance.source


def _compute_row_states(dataset: Dataset, diff: DatasetDiff, ids: Indices) -> NDArray[np.uint8]:
    """Return the RowState of the rows with these ids."""
    table = dataset.table
    states = np.full(dataset.next_id, RowState.ADDED, np.uint8)
    states[: len(table)] = RowState.UNCHANGED if table.provenance is None else table.provenance.row_states
    states[diff.modified_ids[states[diff.modified_ids] == RowState.UNCHANGED]] = RowState.MOVED
    return states[ids]


def describe_edits(dataset: Dataset) -> str | None:
    """Return a text such as "2 rows moved, 1 erased", or None if the source table is unedited or has no rows."""
    source_row_count = len(get_source_table(dataset))
    if not source_row_count:
        return None
    states = _compute_row_states(dataset, compute_diff(dataset), compute_row_ids(dataset))
    moved, added = (int(np.count_nonzero(states == state)) for state in (RowState.MOVED, RowState.ADDED))
    counts = {"moved": moved, "erased": source_row_count - (len(states) - added), "added": added}
    parts: list[str] = []
    for verb, count in counts.items():
        if count:
            parts.append(f"{count:,} {verb}" if parts else f"{format_count(count, 'row')} {verb}")
    return ", ".join(parts) or None


def revert_edits(dataset: Dataset) -> Dataset:
    """Return the dataset that the source table gives with the current roles and scaling."""
    transform = dataset.transform
    return Dataset.from_table(
        get_source_table(dataset), dataset.roles, transform.is_standardised, transform.component_count
    )


def find_id_index(ids: Indices, row_id: int) -> int | None:
    """Return the index of `row_id` in the ascending `ids`, or None if it is absent."""
    index = int(ids.searchsorted(row_id))
    return index if index < len(ids) and ids[index] == row_id else None


def get_cell_text(dataset: Dataset, row_id: int, index: int) -> str:
    """Return one cell of the edited table, without building that table."""
    column, role = dataset.table.columns[index], dataset.roles[index]
    drawn = row_id >= len(dataset.table)
    if role is Role.COORDINATE and (row := find_id_index(dataset.ids, row_id)) is not None:
        assert column.numbers is not None
        value = float(dataset.coordinates[row, dataset.roles[:index].count(role)])
        if drawn or value != column.numbers[row_id]:
            return format_exact_number(value).replace(".", column.decimal_separator)
    if drawn:
        return "1" if role is Role.WEIGHT else ""
    return column.get_text(row_id)


def get_row_texts(dataset: Dataset, row_id: int) -> list[str]:
    return [get_cell_text(dataset, row_id, index) for index in range(len(dataset.roles))]


def build_edited_table(dataset: Dataset) -> Table:
    """Return the table with moved points updated, drawn points appended and erased points removed."""
    diff = compute_diff(dataset)
    if not len(diff.erased_rows) and not len(diff.modified_ids):
        return dataset.table
    ids = compute_row_ids(dataset)
    modified_rows = np.searchsorted(ids, diff.modified_ids)
    drawn = np.flatnonzero(ids >= len(dataset.table))
    original = ids[: len(ids) - len(drawn)]
    positions = iter(diff.modified_coordinates.T)
    columns = []
    for column, role in zip(dataset.table.columns, dataset.roles, strict=True):
        raise_if_cancelled()
        column = _resize_column(column, original, len(drawn))
        if role is Role.COORDINATE:
            column = _overwrite_rows(column, modified_rows, next(positions))
        elif role is Role.WEIGHT:
            column = _overwrite_rows(column, drawn, np.ones(len(drawn)))
        columns.append(column)
    provenance = Provenance(get_source_table(dataset), _compute_row_states(dataset, diff, ids))
    return replace(dataset.table, columns=tuple(columns), provenance=provenance)


def _resize_column(column: Column, rows: Indices, blank_count: int) -> Column:
    numbers = None if column.numbers is None else np.append(column.numbers[rows], np.full(blank_count, np.nan))
    cells = None if column.cells is None else column.cells.gather(rows).extend_constant(None, blank_count)
    cell_types = column.cell_types
    if cell_types is not None:
        cell_types = np.pad(cell_types[rows], (0, blank_count), constant_values=CellType.TEXT)
    return replace(column, numbers=numbers, cells=cells, cell_types=cell_types)


def _overwrite_rows(column: Column, rows: Indices, values: Floats) -> Column:
    """Return the column with `values` at `rows`. A cell whose number is unchanged keeps its original text."""
    assert column.numbers is not None
    differs = column.numbers[rows] != values
    rows, values = rows[differs], values[differs]
    numbers, cells = column.numbers.copy(), column.cells
    numbers[rows] = values
    if cells is not None and len(rows):
        cells = cells.clone().scatter(rows, format_numbers(values, decimal_separator=column.decimal_separator))
    cell_types = column.cell_types
    if cell_types is not None:
        cell_types = cell_types.copy()
        cell_types[rows] = CellType.NUMBER
    return replace(column, numbers=numbers, cells=cells, cell_types=cell_types)


def reassign_roles(
    dataset: Dataset, roles: tuple[Role, ...], standardise: bool = False, component_count: int | None = None
) -> Dataset:
    """Return the edited data under other roles or scaling. Rows after an erased one get new ids."""
    return Dataset.from_table(build_edited_table(dataset), roles, standardise, component_count)


def describe_skipped_rows(dataset: Dataset) -> str | None:
    """Return a message that lists the skipped rows and the columns with missing values, or None."""
    if not len(dataset.skipped_rows):
        return None
    incomplete_names = [
        quote_text(column.name)
        for column in dataset.get_columns(Role.COORDINATE) + dataset.get_columns(Role.WEIGHT)
        if column.numbers is not None and np.isnan(column.numbers[dataset.skipped_rows]).any()
    ]
    rows = format_numbered_items("data row", (dataset.skipped_rows + 1).tolist())
    count_text = format_count(len(dataset.skipped_rows), "row")
    return f"Skipped {count_text} with a number missing in {format_list(incomplete_names)}: {rows}."
