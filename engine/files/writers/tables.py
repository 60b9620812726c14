"""Writing points and results as CSV or as a workbook, by the suffix. Thread-safe."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from modescope.engine.core.atomic import write_atomically
from modescope.engine.core.progress import ProgressCallback, make_progress_reporter
from modescope.engine.core.types import NOISE, Labels, Mask, Points
from modescope.engine.data.column_names import make_unique_names
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.edits import build_edited_table, compute_row_ids
from modescope.engine.data.table import Column, Role, RowState, Table
from modescope.engine.method import Clustering

_WRITER_MODULES = {".csv": "csv_writer", ".txt": "csv_writer", ".xlsx": "xlsx_writer"}
"""Each module has `write_table(path, table, progress)`, and is imported when first needed."""
TABLE_FILTERS = ("Comma-separated text (*.csv)", "Excel workbook (*.xlsx)")


def check_table_suffix(path: str | Path) -> str:
    """Return the suffix that decides how a table is written to this path."""
    suffix = Path(path).suffix.lower() or ".csv"
    if suffix not in _WRITER_MODULES:
        raise ValueError(f"Cannot write {path}: A table is saved as .csv or .xlsx.")
    return suffix


def write_table(path: str | Path, table: Table, progress: ProgressCallback | None = None) -> None:
    module = import_module(f"modescope.engine.files.writers.{_WRITER_MODULES[check_table_suffix(path)]}")
    write: Callable[[Path, Table, ProgressCallback], None] = module.write_table
    with write_atomically(path) as temporary:
        write(temporary, table, make_progress_reporter(progress))


def write_points(path: str | Path, dataset: Dataset, progress: ProgressCallback | None = None) -> None:
    write_table(path, build_point_table(dataset), progress)


def write_labels(
    path: str | Path, dataset: Dataset, clustering: Clustering, progress: ProgressCallback | None = None
) -> None:
    write_table(path, build_label_table(dataset, clustering.labels, clustering.is_outlier), progress)


def write_clusters(path: str | Path, dataset: Dataset, clustering: Clustering) -> None:
    write_table(path, build_cluster_table(dataset, clustering))


def write_contours(path: str | Path, axis_names: Sequence[str], contours: Sequence[tuple[float, Points]]) -> None:
    """Write a row for each vertex: the number of its polyline, the level, and its position."""
    lengths = [len(line) for _, line in contours]
    vertices = np.concatenate([np.zeros((0, len(axis_names))), *(line for _, line in contours)])
    polylines = np.repeat(np.arange(len(contours), dtype=np.float64), lengths)
    levels = np.repeat(np.array([level for level, _ in contours], dtype=np.float64), lengths)
    names = make_unique_names(["contour", "level", *axis_names])
    write_table(path, Table(tuple(map(Column, names, [polylines, levels, *vertices.T], strict=True))))


def build_point_table(dataset: Dataset) -> Table:
    """Return the edited table, with an `edited` column if the source table's rows were edited."""
    return _append_edited_column(_build_base_table(dataset))


def build_label_table(dataset: Dataset, labels: Labels, outliers: Mask | None) -> Table:
    """Return the edited table, followed by the columns `cluster` and, where they apply, `outlier` and `edited`."""
    if len(labels) != len(dataset):
        raise ValueError(f"labels has {len(labels):,} entries, but the dataset has {len(dataset):,} points.")
    table = _build_base_table(dataset)
    is_point = ~np.isin(compute_row_ids(dataset), dataset.skipped_rows) if len(dataset.skipped_rows) else slice(None)
    for name, values in (("cluster", labels), ("outlier", outliers)):
        if values is not None:
            numbers = np.full(len(table), np.nan)
            numbers[is_point] = values
            table = _append_column(table, Column(name, numbers))
    return _append_edited_column(table)


def _build_base_table(dataset: Dataset) -> Table:
    measured = (index for index, role in enumerate(dataset.roles) if role in (Role.COORDINATE, Role.WEIGHT))
    return replace(build_edited_table(dataset), measured_columns=frozenset(measured))


def _append_edited_column(table: Table) -> Table:
    """Append "moved", "added" or an empty cell for each row, unless no row was edited or every point was drawn."""
    import polars as pl

    provenance = table.provenance
    if provenance is None or not len(provenance.source):
        return table
    texts = pl.Series([None if state is RowState.UNCHANGED else state.name.lower() for state in RowState])
    return _append_column(table, Column("edited", None, texts.gather(provenance.row_states)))


def _append_column(table: Table, column: Column) -> Table:
    """Append `column`, with a numeric suffix if its name is in use."""
    name = make_unique_names([*table.names, column.name])[-1]
    return replace(table, columns=(*table.columns, replace(column, name=name)))


def build_cluster_table(dataset: Dataset, clustering: Clustering) -> Table:
    """Return each cluster's size, mode and standard deviation, in the columns' own units."""
    cluster_count = len(clustering.centres)
    is_member = clustering.labels != NOISE
    labels = clustering.labels[is_member]
    weights = np.ones(len(labels)) if dataset.cloud.weights is None else dataset.cloud.weights[is_member]
    total_weights = np.bincount(labels, weights, cluster_count).astype(np.float64)
    columns = {
        "cluster": np.arange(cluster_count, dtype=np.float64),
        "size": np.bincount(labels, None, cluster_count).astype(np.float64),
    }
    if dataset.cloud.weights is not None:
        columns["weight"] = total_weights
    names = [column.name for column in dataset.get_columns(Role.COORDINATE)]
    columns |= {
        f"mode {name}": mode for name, mode in zip(names, dataset.transform.inverse(clustering.centres).T, strict=True)
    }
    for name, coordinate in zip(names, dataset.coordinates.T, strict=True):
        values = coordinate[is_member]
        with np.errstate(invalid="ignore"):
            mean = np.bincount(labels, weights * values, cluster_count) / total_weights
            columns[f"spread {name}"] = np.sqrt(
                np.bincount(labels, weights * (values - mean[labels]) ** 2, cluster_count) / total_weights
            )
    return Table(tuple(map(Column, columns, columns.values(), strict=True)), dataset.table.has_byte_order_mark)
