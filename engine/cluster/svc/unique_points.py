"""The distinct points, whitened, in a spatial order that is independent of the order of the input rows."""

from dataclasses import dataclass

import numpy as np

from modescope.engine.core.hash_table import combine_hash
from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.parallel import map_chunks
from modescope.engine.core.parallel_arrays import compute_by_slices, find_rows_where, map_slices, take_rows
from modescope.engine.core.types import Floats, Indices, Mask, Points
from modescope.engine.density.bandwidth import Bandwidth
from modescope.engine.density.kde import compute_robust_centre
from modescope.engine.spatial.kdtree import build_kdtree

# Beyond this many σ, a squared distance would overflow.
_MAX_WHITENED_COORDINATE = 1e150
# Rows sorted between two cancellation checks: about 10 ms.
_ROWS_PER_SORT_CHUNK = 1 << 18


@dataclass(frozen=True, eq=False)
class UniquePoints:
    points: Points
    counts: Floats
    """The number of input rows at each unique point."""
    inverse_indices: Indices
    representative_rows: Indices
    """One input row for each unique point."""
    bandwidth: Bandwidth
    centre: Floats

    def whiten(self, queries: Points) -> Points:
        if queries.ndim != 2 or queries.shape[1] != len(self.centre):
            raise ValueError(f"The queries must have {len(self.centre)} columns, as the points do.")
        return np.ascontiguousarray(self.bandwidth.whiten(queries, self.centre))


def find_unique_points(points: Points, sigma: float) -> UniquePoints:
    order, is_new = _sort_by_hash(np.require(points, np.float64, ["C", "W"]))
    start_indices = find_rows_where(len(order), lambda part: is_new[part])
    rows, centre, bandwidth = take_rows(order, start_indices), compute_robust_centre(points), Bandwidth(sigma)

    def whiten(part: slice) -> Points:
        with np.errstate(over="ignore"):
            whitened = bandwidth.whiten(points.take(rows[part], axis=0), centre)
        if not np.abs(whitened).max() < _MAX_WHITENED_COORDINATE:
            raise ValueError(f"σ (sigma) = {sigma:g} is too small for points that lie so far apart.")
        return whitened

    whitened = compute_by_slices(len(rows), whiten)
    spatial_order = build_kdtree(whitened, None).rows
    bounds = np.append(start_indices, len(order))
    inverse_indices, counts = np.empty_like(order), np.empty(len(rows))
    map_slices(
        len(rows),
        lambda part: _fill_counts_and_inverse(spatial_order, bounds, order, part.start, counts[part], inverse_indices),
    )
    return UniquePoints(
        take_rows(whitened, spatial_order), counts, inverse_indices, take_rows(rows, spatial_order), bandwidth, centre
    )


@jit_no_alloc
def _fill_counts_and_inverse(
    runs: Indices, bounds: Indices, order: Indices, first: int, counts: Floats, inverse_indices: Indices
) -> None:
    """Set `counts` and `inverse_indices` for the unique points from `first` on. Each is a range of `order`."""
    for unique_index in range(first, first + len(counts)):
        rows = order[bounds[runs[unique_index]] : bounds[runs[unique_index] + 1]]
        counts[unique_index - first] = len(rows)
        for row in rows:
            inverse_indices[row] = unique_index


def _sort_by_hash(points: Points) -> tuple[Indices, Mask]:
    """Return the rows in the order of a hash of their coordinates, and which of them differ from the one before."""
    keys = np.empty(len(points), dtype=np.int64)
    map_chunks(lambda start, stop: _hash_rows(points[start:stop], keys[start:stop]), len(points), _ROWS_PER_SORT_CHUNK)
    runs = 1 << (len(points) // _ROWS_PER_SORT_CHUNK).bit_length()
    run_of_row = keys.astype(np.uint8) & min(runs - 1, 255)

    def sort_run(run: int, _: int) -> tuple[Indices, Mask]:
        rows = np.flatnonzero(run_of_row == run)
        rows = rows[np.argsort(keys[rows])]
        is_new, hashes = np.ones(len(rows), dtype=np.bool_), keys[rows]
        is_new[1:] = hashes[1:] != hashes[:-1]
        return rows, is_new

    order, is_new = map(np.concatenate, zip(*map_chunks(sort_run, runs, 1), strict=True))
    return order, is_new


@jit_no_alloc
def _hash_rows(points: Points, keys: Indices) -> None:
    for row in range(len(points)):
        keys[row] = 1
        for axis in range(points.shape[1]):
            keys[row] = combine_hash(combine_hash(keys[row], points[row, axis]), np.pi)
