"""Conversion of MATLAB variables to plain vectors and matrices. As a script, it pickles those of a file to stdout.

SciPy's reader can crash, or allocate any amount of memory, on a damaged file, so it runs in a subprocess.
"""

import math
import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The memory limit allows for the libraries, and for data that was compressed far better than measurements ever are.
BASE_MEMORY_BYTES = 2**30
MEMORY_PER_FILE_BYTE = 200
# The dense form of a sparse matrix or a range must fit within that limit.
MAX_EXPANDED_CELLS = 20_000_000

type FlatVariable = tuple[str, NDArray[Any] | int, str | None]
"""The name; the vector or matrix, or the size of an unsupported array; and the name of the struct or cell array whose
elements became its rows, if any."""


def flatten_variables(variables: Mapping[str, Any], prefix: str = "") -> Iterator[FlatVariable]:
    """Yield the arrays in `variables`, recursing into structs. Scalars and empty arrays are omitted."""
    for key, value in variables.items():
        name = prefix + key
        if key.startswith("__"):
            continue
        if isinstance(value, list):
            value = _to_object_array(value)
        if (fields := _get_fields(value)) is not None:
            yield from flatten_variables(fields, f"{name}.")
        elif hasattr(value, "toarray"):
            yield name, value.toarray() if (size := math.prod(value.shape)) <= MAX_EXPANDED_CELLS else size, None
        elif isinstance(value, np.ndarray) and value.dtype.names:
            # A MATLAB object, such as a table, or a categorical or string array. Its size is unknown.
            yield name, 0, None
        elif isinstance(value, np.ndarray) and value.ndim and value.size:
            if value.dtype == object:
                yield from _flatten_cells(name, value)
            else:
                yield name, np.asarray(value) if value.ndim <= 2 and value.dtype.kind in "fiuU" else value.size, None


def _to_object_array(items: Sequence[Any]) -> NDArray[Any]:
    return np.fromiter(items, object, len(items))


def _get_fields(value: Any) -> Mapping[str, Any] | None:
    """Return the fields of a scalar struct. `loadmat` leaves some as mat_struct objects."""
    if hasattr(value, "_fieldnames"):
        return {name: getattr(value, name) for name in value._fieldnames}
    return value if isinstance(value, dict) else None


def _flatten_cells(name: str, cells: NDArray[Any]) -> Iterator[FlatVariable]:
    """Yield the columns of a struct array or a cell array."""
    if _get_fields(cells.flat[0]) is not None:
        yield from _flatten_records(name, cells.ravel(order="F"), name)
    elif cells.ndim == 1:
        array = _stack_cells(cells)
        yield name, array, name if np.ndim(array) == 2 else None
    elif cells.ndim > 2:
        yield name, cells.size, None
    elif all(_is_number(cell) or _is_empty(cell) for cell in cells.flat):
        array = _stack_cells(cells.ravel())
        yield name, array if isinstance(array, int) else array.reshape(cells.shape), None
    else:
        # As readcell and xlsread return a sheet: the first row may hold the column names.
        is_header = all(isinstance(cell, str) for cell in cells[0]) and len(set(cells[0])) == cells.shape[1]
        has_header = is_header and any(map(_is_number, cells[1]))
        for index, column in enumerate(cells.T):
            column_name = f"{name}.{column[0]}" if has_header else f"{name} {index + 1}"
            yield column_name, _stack_cells(column[1:] if has_header else column), name


def _flatten_records(name: str, elements: NDArray[Any], parent: str) -> Iterator[FlatVariable]:
    records = [_get_fields(element) or {} for element in elements]
    for field in dict.fromkeys(field for record in records for field in record):
        cells = _to_object_array([record.get(field) for record in records])
        if any(_get_fields(cell) is not None for cell in cells):
            yield from _flatten_records(f"{name}.{field}", cells, parent)
        else:
            yield f"{name}.{field}", _stack_cells(cells), parent


def _is_number(cell: Any) -> bool:
    return isinstance(cell, int | float)


def _is_empty(cell: Any) -> bool:
    return cell is None or (isinstance(cell, np.ndarray) and cell.size == 0)


def _is_numeric_vector(cell: Any) -> bool:
    return isinstance(cell, np.ndarray) and cell.ndim == 1 and cell.dtype.kind in "fiu"


def _stack_cells(cells: NDArray[Any]) -> NDArray[Any] | int:
    """Return an array with a row for each cell, or the cell count if there is none. Empty cells are missing values."""
    is_filled = np.array([not _is_empty(cell) for cell in cells])
    values = cells[is_filled].tolist()
    # Floats would round 64-bit identifiers.
    if values and is_filled.all() and all(isinstance(value, int) for value in values):
        with suppress(OverflowError):
            return np.array(values, dtype=np.int64)
    if values and (
        all(map(_is_number, values)) or (all(map(_is_numeric_vector, values)) and len(set(map(len, values))) == 1)
    ):
        array = np.full((len(cells), *np.shape(values[0])), np.nan)
        array[is_filled] = values
        return array
    if all(isinstance(value, str) or _is_number(value) for value in values):
        return np.array([_format_cell(cell) for cell in cells], dtype=str)
    return len(cells)


def _format_cell(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    return "" if _is_empty(cell) or math.isnan(cell) else repr(cell).removesuffix(".0")


def main(path: Path) -> None:
    from scipy.io import loadmat

    if sys.platform != "win32":
        import resource

        limit = BASE_MEMORY_BYTES + MEMORY_PER_FILE_BYTE * path.stat().st_size
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    variables = loadmat(str(path), appendmat=False, spmatrix=False, simplify_cells=True)
    pickle.dump(list(flatten_variables(variables)), sys.stdout.buffer)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
