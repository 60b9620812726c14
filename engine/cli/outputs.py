"""The files that `modescope cluster` writes: the checks before the fit, and the writers after it."""

import os
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from modescope.engine.cli.inputs import find_project_columns, parse_column_list
from modescope.engine.cluster.analysis import FitResult
from modescope.engine.core.atomic import check_writable
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.table import Role
from modescope.engine.files.project_file import Manifest
from modescope.engine.files.writers.tables import (
    build_cluster_table,
    build_label_table,
    check_table_suffix,
    write_table,
)
from modescope.engine.render.figure import FIGURE_SUFFIXES, write_figure
from modescope.engine.scene.colouring import ColourAnchors
from modescope.engine.scene.view import View
lazy from modescope.engine.files.writers.xlsx_writer import check_workbook_limits
lazy from modescope.engine.scene.builder import build_static_scene


def check_output_paths(options: Namespace) -> list[Path]:
    """Return the output paths. Raise if one cannot be written, or is the same file as an input or another output."""
    tables = [path for path in (options.labels, options.cluster_table) if path is not None]
    outputs = [*tables, options.plot] if options.plot else tables
    for output in outputs:
        if any(_is_same_file(output, source) for source in (options.file, options.settings) if source):
            raise ValueError(f"Cannot write {output}: It is the input. Choose another name.")
        check_writable(output)
    for first, second in combinations(outputs, 2):
        if _is_same_file(first, second):
            raise ValueError(f"Cannot write {second}: It is named for two outputs.")
    for path in tables:
        check_table_suffix(path)
    if options.plot and options.plot.suffix.lower() not in FIGURE_SUFFIXES:
        raise ValueError(f"Cannot write {options.plot}: A plot is saved as one of {', '.join(FIGURE_SUFFIXES)}.")
    return outputs


def check_label_table_limits(options: Namespace, dataset: Dataset) -> None:
    """Raise ValueError, before the fit, if `--labels` names a workbook that cannot hold the table."""
    if options.labels is not None and check_table_suffix(options.labels) == ".xlsx":
        check_workbook_limits(build_label_table(dataset, np.zeros(len(dataset), np.int32), None))


def build_writers(
    options: Namespace, manifest: Manifest | None, dataset: Dataset, result: FitResult
) -> dict[Path, Callable[[Path], None]]:
    """Return the writer of each output path. None of them keeps a reference to `result`."""
    writers: dict[Path, Callable[[Path], None]] = {}
    if options.cluster_table is not None:
        writers[options.cluster_table] = partial(write_table, table=build_cluster_table(dataset, result.clustering))
    if options.labels is not None:
        labels, outliers = result.clustering.labels, result.clustering.is_outlier
        writers[options.labels] = lambda path: write_table(path, build_label_table(dataset, labels, outliers))
    if options.plot is not None:
        view, colours = _select_view(options, manifest, dataset), _select_colours(options, manifest, dataset)
        scene = build_static_scene(dataset, result, view, colours)
        writers[options.plot] = lambda path: write_figure(path, [scene])
    return writers


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.normcase(os.path.realpath(first)) == os.path.normcase(os.path.realpath(second))


def _select_view(options: Namespace, manifest: Manifest | None, dataset: Dataset) -> View:
    """Return the project's view as far as it applies to `dataset`, or the first two columns that were named."""
    if options.columns is not None and dataset.transform.components is None:
        column_indices = parse_column_list(dataset.table, options.columns)
        axes = [sorted(column_indices).index(index) for index in column_indices]
        return View(axes=(axes[0], axes[1])) if len(axes) > 1 else View()
    if manifest is None or options.columns is not None or options.components:
        return View()
    view = manifest.select_side(options.method).view
    return replace(view, extent=None, probe=None) if options.settings else view


def _select_colours(options: Namespace, manifest: Manifest | None, dataset: Dataset) -> ColourAnchors | None:
    """Return the project's colours in this table's column order, unless --columns replaces its coordinates."""
    colours = manifest.select_side(options.method).colour_anchors if manifest and options.columns is None else None
    if manifest is None or colours is None:
        return None
    order = np.unique(find_project_columns(manifest, dataset.table, Role.COORDINATE), return_index=True)[1]
    return replace(colours, coordinates=colours.coordinates.take(order, axis=1))
