"""The lines that `modescope cluster` prints."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from modescope.engine.cluster.analysis import FitResult
from modescope.engine.core.formatting import format_count, format_list, quote_text
from modescope.engine.core.labels import count_by_label
from modescope.engine.data.classes import compute_reference_classes
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.edits import describe_edits
from modescope.engine.data.table import Role
from modescope.engine.tuning.advice import suggest_sigma_change
from modescope.engine.tuning.metrics import compare_with_reference

_MAX_LISTED_ITEMS = 12


def describe_dataset(path: Path, dataset: Dataset) -> Iterator[str]:
    yield f"{path}: {format_count(len(dataset), 'point')}"
    if edits := describe_edits(dataset):
        yield f"Edited: {edits}"
    names = format_list([quote_text(column.name) for column in dataset.get_columns(Role.COORDINATE)], _MAX_LISTED_ITEMS)
    scaling = "standardised" if dataset.transform.is_standardised else "in their own units"
    components = dataset.transform.components
    reduced = "" if components is None else f", on {format_count(components.shape[1], 'principal component')}"
    yield f"Coordinates: {names}, {scaling}{reduced}"
    for column in dataset.get_columns(Role.WEIGHT):
        yield f"Weights: {quote_text(column.name)}"
    if unused := [
        quote_text(column.name) for column in dataset.get_columns(Role.PASSTHROUGH) if column.numbers is not None
    ]:
        yield f"Numbers not clustered on: {format_list(unused, _MAX_LISTED_ITEMS)}"


def describe_result(dataset: Dataset, result: FitResult) -> Iterator[str]:
    clustering = result.clustering
    sizes = count_by_label(clustering.labels, None, len(clustering.centres)).astype(np.int64)
    noise_count = len(dataset) - int(sizes.sum())
    yield result.caption
    size_list = f", of size {format_list(list(map(str, sizes.tolist())), _MAX_LISTED_ITEMS)}" if len(sizes) else ""
    yield f"Found {format_count(len(sizes), 'cluster')}{size_list}"
    if noise_count:
        yield f"Noise, labelled -1: {format_count(noise_count, 'point')}"
    if clustering.is_outlier is not None:
        yield f"Outliers: {format_count(int(clustering.is_outlier.sum()), 'point')}"
    if clustering.unconverged_rows is not None and len(clustering.unconverged_rows):
        yield f"Did not converge: {format_count(len(clustering.unconverged_rows), 'point')}"
    classes = compute_reference_classes(dataset)
    if classes is not None and classes.names:
        score = compare_with_reference(classes.codes, clustering.labels)
        names = format_list([quote_text(column.name) for column in dataset.get_columns(Role.CLASS)])
        yield f"Agreement with {names}: ARI {score.ari:.3f}, NMI {score.nmi:.3f}"
    if advice := suggest_sigma_change(sizes, noise_count):
        yield advice
