"""Generation of Python code that reproduces the displayed labels. User text is embedded only through `repr`."""

import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from modescope.engine.data.dataset import Dataset
from modescope.engine.data.table import Role
from modescope.engine.density.bandwidth import Bandwidth
from modescope.engine.examples import EXAMPLES, load_example
from modescope.engine.files.cloud import read_cloud
from modescope.engine.files.project_file import is_project_path, load_project
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.reading import DEFAULT_READ_OPTIONS
from modescope.engine.method import AnyMethod, Cloud
from modescope.engine.project.model import Analysis

# About 200 kB of text, which any editor or notebook still accepts from the clipboard.
MAX_INLINE_NUMBERS = 10_000
MAX_CODE_LINE_LENGTH = 100
# The settings that have a different name in scikit-learn.
_SKLEARN_PARAMETER_NAMES = {"seed": "random_state"}


@dataclass(frozen=True)
class _LoaderCode:
    """Code that sets `cloud`."""

    imports: tuple[str, ...]
    code: str


def generate_python_code(
    dataset: Dataset, analysis: Analysis, source: Path | None, options: ReadOptions = DEFAULT_READ_OPTIONS
) -> str:
    """Return code that sets `labels`, one for each point. This reads `source` again, so call it on a worker.

    `source` is the data file or the project that was last opened or saved. The code uses it only if it still yields
    the points of `dataset`.
    """
    if not len(dataset):
        raise ValueError("There are no points to cluster.")
    method = analysis.method
    is_weighted = method.uses_weights and dataset.cloud.weights is not None
    loader = next(_iter_loaders(dataset, source, options), None) or _build_inline_loader(dataset)
    imports = [f"from modescope.engine import {method.estimator_name}", *loader.imports]
    parameters = _get_estimator_arguments(method)
    if analysis.max_samples is not None and analysis.max_samples < len(dataset):
        parameters["max_samples"] = analysis.max_samples
    fit = "model.fit(cloud.points, sample_weight=cloud.weights)" if is_weighted else "model.fit(cloud.points)"
    lines = [loader.code, _format_call(f"model = {method.estimator_name}", [], parameters), f"labels = {fit}.labels_"]
    return "\n".join([*sorted(imports, key=lambda line: (line.startswith("from"), line)), "", *lines, ""])


def _iter_loaders(dataset: Dataset, source: Path | None, options: ReadOptions) -> Iterator[_LoaderCode]:
    if source is not None:
        # A file that has since been deleted or modified yields no loader.
        with suppress(OSError, ValueError):
            if is_project_path(source):
                yield from _iter_project_loaders(dataset, source.absolute())
            else:
                yield from _iter_file_loaders(dataset, source.absolute(), options)
    for example in EXAMPLES:
        if example.point_count == len(dataset) and _are_clouds_equal(
            load_example(example.name).dataset.cloud, dataset.cloud
        ):
            code = f"cloud = load_example({example.name!r}).dataset.cloud"
            yield _LoaderCode(("from modescope.engine.examples import load_example",), code)


def _iter_project_loaders(dataset: Dataset, path: Path) -> Iterator[_LoaderCode]:
    if _are_clouds_equal(load_project(path).dataset.cloud, dataset.cloud):
        code = f"cloud = load_project({str(path)!r}).dataset.cloud"
        yield _LoaderCode(("from modescope.engine.files.project_file import load_project",), code)


def _iter_file_loaders(dataset: Dataset, path: Path, options: ReadOptions) -> Iterator[_LoaderCode]:
    transform = dataset.transform
    arguments: dict[str, Any] = {
        "columns": [column.name for column in dataset.get_columns(Role.COORDINATE)],
        "weight": next((column.name for column in dataset.get_columns(Role.WEIGHT)), None),
        "standardise": transform.is_standardised or None,
        "components": None if transform.components is None else transform.components.shape[1],
        **asdict(options),
    }
    keywords = {name: value for name, value in arguments.items() if value is not None}
    if _are_clouds_equal(read_cloud(path, **keywords), dataset.cloud):
        code = _format_call("cloud = read_cloud", [str(path)], keywords)
        if len(dataset.skipped_rows):
            code = f"# Rows that lack a number are skipped. cloud.ids has the data row of each point, from 0.\n{code}"
        yield _LoaderCode(("from modescope.engine.files.cloud import read_cloud",), code)


def _build_inline_loader(dataset: Dataset) -> _LoaderCode:
    cloud = dataset.cloud
    if cloud.points.size > MAX_INLINE_NUMBERS:
        raise ValueError("No file holds these points, and they are too many to write out. Save the project first.")
    arrays = {"points": cloud.points} | ({} if cloud.weights is None else {"weights": cloud.weights})
    lines = [] if cloud.points is dataset.coordinates else ["# The points as they were clustered, after scaling."]
    for name, array in arrays.items():
        numbers = textwrap.fill(repr(array.tolist())[1:-1], MAX_CODE_LINE_LENGTH - 4, break_on_hyphens=False)
        lines += [f"{name} = np.array([", textwrap.indent(numbers, "    "), "])"]
    lines.append(f"cloud = Cloud(points, np.arange(len(points)){', weights' if 'weights' in arrays else ''})")
    return _LoaderCode(("import numpy as np", "from modescope.engine.method import Cloud"), "\n".join(lines))


def _are_clouds_equal(first: Cloud, second: Cloud) -> bool:
    if first.weights is None or second.weights is None:
        return first.weights is second.weights and np.array_equal(first.points, second.points)
    return np.array_equal(first.points, second.points) and np.array_equal(first.weights, second.weights)


def _get_estimator_arguments(method: AnyMethod) -> dict[str, Any]:
    """Return the estimator's arguments for the settings that are not at their defaults."""
    changed = {field.name: value for field in fields(method) if (value := getattr(method, field.name)) != field.default}
    if (shape := changed.pop("shape", None)) is not None:
        changed["bandwidth_matrix"] = Bandwidth(changed.pop("sigma"), shape).to_matrix(len(shape))
    return {_SKLEARN_PARAMETER_NAMES.get(name, name): np.asarray(value).tolist() for name, value in changed.items()}


def _format_call(callee: str, arguments: list[Any], keywords: dict[str, Any]) -> str:
    parts = [*map(repr, arguments), *(f"{name}={value!r}" for name, value in keywords.items())]
    line = f"{callee}({', '.join(parts)})"
    return (
        line
        if len(line) <= MAX_CODE_LINE_LENGTH
        else "\n".join([f"{callee}(", *(f"    {part}," for part in parts), ")"])
    )
