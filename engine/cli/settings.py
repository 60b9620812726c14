"""The method and settings that the options of `modescope cluster` and a project describe."""

from argparse import Namespace
from dataclasses import fields, replace
from typing import Any

import numpy as np

from modescope.engine.cli.inputs import find_project_columns, overrides_project_points
from modescope.engine.cli.options import METHOD_OPTIONS
from modescope.engine.cluster.registry import METHODS
from modescope.engine.cluster.svc.outlier_fraction import compute_outlier_fraction
from modescope.engine.core.formatting import format_list
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.table import Role
from modescope.engine.files.project_file import Manifest
from modescope.engine.method import AnyMethod
from modescope.engine.project.model import Analysis


def select_analysis(options: Namespace, manifest: Manifest | None) -> Analysis:
    """Return the requested analysis, with None for each setting to be selected from the data."""
    analysis = manifest.select_side(options.method).analysis if manifest else None
    if analysis is None or options.method not in (None, analysis.method.name):
        analysis = Analysis(METHODS[options.method or next(iter(METHODS))]())
    method = analysis.method
    if overrides_project_points(options):
        # Reset the settings that Auto selected for the project's points, so that it selects them again.
        defaults = type(method)()
        method = _replace_settings(
            method, {setting: getattr(defaults, setting, None) for setting in analysis.automatic_settings}
        )
    settings = {
        setting: getattr(options, setting) for setting in METHOD_OPTIONS if getattr(options, setting) is not None
    }
    field_names = {field.name for field in fields(method)}
    if options.cap is not None and options.outlier_share is not None:
        raise ValueError("Give --C or --outlier-share, not both: each follows from the other.")
    unsupported_flags = [
        METHOD_OPTIONS[setting][0]
        for setting in settings
        if setting not in field_names and settings[setting] != "gaussian"
    ]
    if options.cap is not None and "outlier_share" not in field_names:
        unsupported_flags.append("--C")
    if unsupported_flags:
        raise ValueError(
            f"{method.title} does not take {format_list(unsupported_flags)}. Choose the method with --method."
        )
    return Analysis(_replace_settings(method, settings), max_samples=options.sample or analysis.max_samples)


def adapt_method(options: Namespace, manifest: Manifest | None, analysis: Analysis, dataset: Dataset) -> AnyMethod:
    """Return the method of `analysis`, with the settings that depend on the dataset's size and column order."""
    method = analysis.method
    if options.settings and manifest and options.columns is None:
        method = _reorder_bandwidth_matrix(method, manifest, dataset)
    if options.cap is not None:
        point_count = min(len(dataset), analysis.max_samples or len(dataset))
        method = _replace_settings(method, {"outlier_share": compute_outlier_fraction(options.cap, point_count)})
    return method


def _replace_settings(method: AnyMethod, settings: dict[str, Any]) -> AnyMethod:
    return replace(method, **{field.name: settings[field.name] for field in fields(method) if field.name in settings})


def _reorder_bandwidth_matrix(method: AnyMethod, manifest: Manifest, dataset: Dataset) -> AnyMethod:
    """Permute a project's bandwidth matrix for a file that has the same columns in another order."""
    shape = getattr(method, "shape", None)
    if shape is None or dataset.transform.components is not None:
        return method
    order = np.argsort(find_project_columns(manifest, dataset.table, Role.COORDINATE))
    if len(order) != len(shape):
        return method
    return _replace_settings(method, {"shape": tuple(map(tuple, np.array(shape)[np.ix_(order, order)].tolist()))})
