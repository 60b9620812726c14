"""MATLAB and Octave files: one matrix, struct array or cell array, with the vectors of the same length."""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modescope.engine.core.formatting import format_list, quote_text
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.progress import ProgressCallback
from modescope.engine.data.roles import MIN_ROWS_PER_CODE, suggest_roles
from modescope.engine.data.table import Role, Table
from modescope.engine.files.limits import check_table_size
from modescope.engine.files.parsed_table import Ambiguity, ParsedTable
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.readers import delimited
from modescope.engine.files.readers.matlab_loader import FlatVariable, flatten_variables
from modescope.engine.files.readers.typed_columns import (
    build_parsed_table,
    build_typed_table,
    convert_array_to_series,
    has_axes_as_rows,
)
from modescope.engine.files.text.decoding import iter_text_chunks, load_text

POLL_INTERVAL_SECONDS = 0.05

type ArraysByName = dict[str, NDArray[Any]]


def read_table(path: Path, options: ReadOptions, progress: ProgressCallback) -> ParsedTable:
    """Read a binary MAT-file or, if `options.encoding` is set, a text file."""
    with path.open("rb") as file:
        signature = file.read(len(b"MATLAB 7.3"))
    if signature == b"MATLAB 7.3":
        raise ValueError("It is in MATLAB's version 7.3 format. Save it again with save(…, '-v7').")
    if options.encoding is None or signature.startswith(b"MATLAB 5"):
        variables = _load_binary_variables(path)
        progress(0.5)
        return _build_table_from_variables(variables, options.sheet)
    # It imports SciPy, which a binary file needs only in the subprocess.
    from modescope.engine.files.readers import octave

    text = load_text(path, options.encoding)
    if octave.is_octave_text(text):
        return _build_table_from_variables(
            list(flatten_variables(octave.parse_variables(text, progress))), options.sheet
        )
    return _transpose_axis_rows(delimited.parse_table(iter_text_chunks(text, progress), options))


def _transpose_axis_rows(parsed_table: ParsedTable) -> ParsedTable:
    """Orient the matrix that `save -ascii` wrote as it would be in a binary file."""
    columns = [column.numbers for column in parsed_table.table.columns if column.numbers is not None]
    is_matrix = parsed_table.options.header_line == 0 and len(columns) == len(parsed_table.table.columns)
    if (
        not is_matrix
        or len(parsed_table.table) >= len(columns)
        or not has_axes_as_rows(points := np.column_stack(columns))
    ):
        return parsed_table
    table = Table.from_points(points.T, tuple(f"row {index + 1}" for index in range(len(points))))
    return replace(parsed_table, table=table, notes=(*parsed_table.notes, "Each column was read as a point."))


def _build_table_from_variables(variables: list[FlatVariable], requested: str | None) -> ParsedTable:
    arrays = {name: array for name, array, _ in variables if not isinstance(array, int)}
    unsupported_sizes = {name: size for name, size, _ in variables if isinstance(size, int)}
    parents = {name: parent for name, _, parent in variables if parent is not None}
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "fiu"}
    if not numeric:
        raise ValueError("It holds no matrix of real numbers. Save a MATLAB table with writetable instead.")
    if requested not in (None, *numeric):
        raise ValueError(
            f"There is no matrix {quote_text(str(requested))}. It has {format_list([*map(quote_text, numeric)], 20)}."
        )
    selected = requested or _select_default_matrix(numeric, parents)
    siblings = [name for name, parent in parents.items() if name != selected and parent == parents.get(selected)]
    matrix, notes = numeric[selected], []
    is_field = parents.get(selected, selected) != selected
    if not is_field and (has_axes_as_rows(matrix) or _has_labelled_columns(matrix, numeric)):
        notes.append(f"Each column of {quote_text(selected)} was read as a point.")
        matrix = matrix.T
    primary = {selected: matrix} | {name: arrays[name] for name in siblings if name in arrays}
    vectors = {name: array for name, array in arrays.items() if name not in primary and array.shape == (len(matrix),)}
    check_table_size(len(matrix), sum(array.size for array in (primary | vectors).values()) // len(matrix))
    if others := [quote_text(name) for name in numeric if name not in primary and name not in vectors]:
        notes.append(f"Read the variable {quote_text(selected)}. The file also has {format_list(others)}.")
    if unsupported_sizes:
        notes.append(f"Not read, because of their type or shape: {format_list([*map(quote_text, unsupported_sizes)])}.")
    columns = _split_columns(primary | vectors)
    table = build_typed_table([name for name, _ in columns], [convert_array_to_series(values) for _, values in columns])
    parsed_table = build_parsed_table(table, notes=tuple(notes))
    declared = dict(parsed_table.declared_roles)
    # A vector beside a matrix holds the points' classes or times. Beside another vector, it is a further axis.
    if matrix.ndim == 2:
        declared |= _declare_auxiliary_columns(parsed_table, len(columns) - len(vectors))
    ambiguity = None
    larger = [
        quote_text(name) for name, size in unsupported_sizes.items() if size >= matrix.size and name not in siblings
    ]
    if larger and requested is None:
        text = f"Only a matrix of real numbers can be read, so not {format_list(larger)}. Does another hold the points?"
        ambiguity = Ambiguity(text, "sheet", tuple(numeric))
    options = ReadOptions(sheet=selected)
    return replace(
        parsed_table, options=options, declared_roles=declared, ambiguity=ambiguity, sheet_names=tuple(numeric)
    )


def _split_columns(arrays: ArraysByName) -> list[tuple[str, NDArray[Any]]]:
    columns: list[tuple[str, NDArray[Any]]] = []
    for name, array in arrays.items():
        if array.ndim == 1:
            columns.append((name, array))
        else:
            columns += [(f"{name} {index + 1}", values) for index, values in enumerate(array.T)]
    return columns


def _declare_auxiliary_columns(parsed_table: ParsedTable, first_index: int) -> dict[int, Role]:
    """Declare as PASSTHROUGH the columns from `first_index` on that would otherwise be coordinates."""
    roles = suggest_roles(parsed_table.table, parsed_table.declared_roles)
    return {index: Role.PASSTHROUGH for index in range(first_index, len(roles)) if roles[index] is Role.COORDINATE}


def _select_default_matrix(numeric: ArraysByName, parents: dict[str, str]) -> str:
    """Return the largest variable, unless it is square, as the distances between another matrix's rows are."""
    row_counts = {len(array) for array in numeric.values() if array.ndim == 2 and len(array) > array.shape[1]}
    # These hold points, so they win a tie with a vector of their labels.
    matrix_parents = {parents[name] for name, array in numeric.items() if name in parents and array.ndim == 2}

    def is_distance_matrix(array: NDArray[Any]) -> bool:
        return array.shape == (len(array), len(array)) and len(array) in row_counts

    def rank_variable(name: str) -> tuple[int, int, int]:
        array = numeric[name]
        # A struct or cell array counts by its elements, however many values each holds.
        element_count = len(array) if name in parents else array.size
        return element_count, parents.get(name) in matrix_parents, -name.count(".")

    return max((name for name, array in numeric.items() if not is_distance_matrix(array)), key=rank_variable)


def _has_labelled_columns(matrix: NDArray[Any], numeric: ArraysByName) -> bool:
    """Return whether a wide matrix comes with a class for each column, and with no vector for its rows."""
    vectors = [array for array in numeric.values() if array.ndim == 1]
    if matrix.ndim == 1 or len(matrix) >= matrix.shape[1] or len(matrix) in map(len, vectors):
        return False
    return any(MIN_ROWS_PER_CODE * len(np.unique(vector)) <= len(vector) == matrix.shape[1] for vector in vectors)


def _load_binary_variables(path: Path) -> list[FlatVariable]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("matlab_loader.py")), str(path)]
    # Each BLAS thread would use part of the loader's memory limit.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    output = None
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment) as loader:
        try:
            while output is None:
                raise_if_cancelled()
                with suppress(subprocess.TimeoutExpired):
                    output = loader.communicate(timeout=POLL_INTERVAL_SECONDS)[0]
        finally:
            loader.kill()
    if loader.returncode:
        raise ValueError("It is damaged or cut off, or it is not a MATLAB file.")
    variables: list[FlatVariable] = pickle.loads(output)
    return variables
