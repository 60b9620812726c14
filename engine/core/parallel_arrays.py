"""Array operations split into slices, so that they use all cores and can be cancelled at millions of points."""

from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from modescope.engine.core.parallel import map_chunks, raise_if_cancelled
from modescope.engine.core.types import Indices, Mask

# Rows per slice: a few milliseconds.
_ROWS_PER_SLICE = 1 << 16


def map_slices[T](count: int, function: Callable[[slice], T]) -> list[T]:
    """Return the result of `function` for each slice of `count` rows. There is always at least one slice."""
    if count <= _ROWS_PER_SLICE:
        return [function(slice(0, count))]
    return map_chunks(lambda start, stop: function(slice(start, stop)), count, _ROWS_PER_SLICE)


def iterate_slices(count: int) -> Iterator[slice]:
    for start in range(0, count, _ROWS_PER_SLICE):
        raise_if_cancelled()
        yield slice(start, start + _ROWS_PER_SLICE)


def compute_by_slices[Array: NDArray[Any]](count: int, compute: Callable[[slice], Array]) -> Array:
    """Return the array of `count` rows whose slices `compute` gives."""
    if count <= _ROWS_PER_SLICE:
        return compute(slice(0, count))
    sample = compute(slice(0, 1))
    result = np.empty((count, *sample.shape[1:]), sample.dtype)
    map_slices(count, lambda part: np.copyto(result[part], compute(part)))
    return cast(Array, result)


def find_rows_where(count: int, predicate: Callable[[slice], Mask]) -> Indices:
    matches: list[Indices] = map_slices(count, lambda part: np.flatnonzero(predicate(part)) + part.start)
    if len(matches) == 1:
        return matches[0]
    starts, rows = np.cumsum([0, *map(len, matches)]), np.empty(sum(map(len, matches)), dtype=np.int64)
    for start, slice_rows in zip(starts, matches, strict=False):
        raise_if_cancelled()
        rows[start : start + len(slice_rows)] = slice_rows
    return rows


def take_rows[Array: NDArray[Any]](values: Array, rows: Indices) -> Array:
    """Return `values[rows]`."""
    return compute_by_slices(len(rows), lambda part: cast(Array, values.take(rows[part], axis=0)))


def put_rows[Array: NDArray[Any]](values: Array, rows: Indices, result: Array) -> Array:
    """Set `result[rows]` to `values`, and return `result`. `rows` must have no duplicates."""
    map_slices(len(rows), lambda part: result.put(rows[part], values[part]))
    return result
