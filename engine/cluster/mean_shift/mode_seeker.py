"""Parallel mean-shift iteration from many seeds, and the fixed points that it finds."""

from dataclasses import dataclass

import numpy as np

from modescope.engine.cluster.mean_shift.iteration import (
    EMPTY_BASIN_GRID,
    EXACT_MATCH_SCALE,
    UNASSIGNED,
    BasinGrid,
    ConvergenceCriteria,
    TrajectoryBatch,
    allocate_trajectory_cache,
    iterate_to_convergence,
    look_up_fixed_point,
)
from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.parallel import map_chunks, raise_if_cancelled
from modescope.engine.core.polling import get_poll_address
from modescope.engine.core.types import Floats, Int32Indices, Points
from modescope.engine.density.kernel_sum import KernelSum
from modescope.engine.method import Snapshot, Stream
from modescope.engine.spatial.kdtree import build_kdtree

# The trajectory cache is local to a chunk, so chunks are few. Their number is the same on every machine,
# because a cache hit can change the fixed point that a seed is assigned.
_CHUNK_COUNT, _MAX_CHUNK_SIZE = 8, 1 << 15
# The minimum work for one step of all a chunk's trajectories that outweighs the overhead of a thread.
_MIN_CHUNK_WORK = 50_000
# A long job runs in this many batches of at least this many trajectories, and reports progress after each.
_BATCH_COUNT, _MIN_BATCH_SIZE = 20, 4096
# Where steps are cheap a batch is larger, for more cache hits: up to this much work for one step of the batch.
_BATCH_WORK, _MIN_STEP_WORK = 400_000_000, 3000
# The error in a mean-shift vector from an exact sum's cutoff and rounding.
_EXACT_SHIFT_ERROR = 1e-7
# Trajectories that may cycle share an assignment once they pass within 1/1000 bandwidth with matching shifts.
_CYCLING_CACHE_SCALE = 1000.0


def get_convergence_criteria(kernel_sum: KernelSum, max_iter: int) -> ConvergenceCriteria:
    kernel = kernel_sum.kernel
    if kernel.is_flat:
        return ConvergenceCriteria(
            max_iter,
            step_tolerance=1e-12,
            eigenvalue_tolerance=0.0,
            ridge_merge_radius=0.0,
            capture_radius=0.0,
            max_extrapolation=0.0,
            cache_scale=EXACT_MATCH_SCALE,
        )
    error = max(kernel_sum.data.spline_grid.shift_error, _EXACT_SHIFT_ERROR)
    # The Jacobian of the Gaussian's map changes slowly. A compact kernel's jumps whenever a point enters its support.
    ridge_merge_radius, capture_radius, max_extrapolation = (1.0, 0.2, 0.1) if kernel.is_gaussian else (0.4, 0.01, 0.01)
    may_cycle = kernel.coefficients[2] < 0
    return ConvergenceCriteria(
        max_iter,
        error / 4,
        50 * error,
        ridge_merge_radius,
        capture_radius,
        max_extrapolation,
        _CYCLING_CACHE_SCALE if may_cycle else 0.0,
        may_cycle,
    )


@dataclass(frozen=True, eq=False)
class FixedPoints:
    """The positions at which trajectories converged. Many of them may represent one mode."""

    positions: Points
    kernel_sums: Floats
    merge_radii: Floats


class ModeSeeker:
    """Its arrays are replaced, never mutated, so a shallow copy can iterate without affecting the original."""

    def __init__(self, kernel_sum: KernelSum, dimensions: int, max_iter: int) -> None:
        self.kernel_sum = kernel_sum
        self.criteria = get_convergence_criteria(kernel_sum, max_iter)
        self.basin_grid = EMPTY_BASIN_GRID
        self.fixed_points = FixedPoints(np.empty((0, dimensions)), np.empty(0), np.empty(0))

    def find_fixed_points(self, starts: Points) -> Stream[Int32Indices]:
        """Return the fixed point index of each start, from `basin_grid` or else by iteration."""
        assignments = np.full(len(starts), UNASSIGNED, dtype=np.int32)
        if self.basin_grid.level_count:
            map_chunks(
                lambda a, b: _look_up_fixed_points(self.basin_grid, starts[a:b], assignments[a:b]),
                len(starts),
                _MAX_CHUNK_SIZE,
            )
        rows = np.flatnonzero(assignments == UNASSIGNED)
        # Neighbours are processed consecutively, since their trajectories are the likeliest to hit the cache.
        rows = rows[build_kdtree(starts.take(rows, axis=0), None).rows]
        batch_size = max(
            len(rows) // _BATCH_COUNT,
            _MIN_BATCH_SIZE,
            _BATCH_WORK // max(self.kernel_sum.work_per_query, _MIN_STEP_WORK),
        )
        for start in range(0, len(rows), batch_size):
            if start:
                yield Snapshot(progress=start / len(rows))
            batch_rows = rows[start : start + batch_size]
            assignments[batch_rows] = self.iterate_seeds(starts.take(batch_rows, axis=0))
        return assignments

    def iterate_seeds(self, starts: Points, cache_cell_side: float = 0.0) -> Int32Indices:
        """Return each start's fixed point index. Trajectories with matching shifts in one cache cell share it."""
        count, known_count = len(starts), len(self.fixed_points.kernel_sums)
        positions, assignments, kernel_sums, merge_radii = (
            starts.copy(),
            np.empty(count, np.int32),
            np.empty(count),
            np.empty(count),
        )
        scale = 1 / cache_cell_side if cache_cell_side else self.criteria.cache_scale

        def iterate_chunk(start: int, stop: int) -> None:
            chunk = slice(start, stop)
            batch = TrajectoryBatch(
                known_count + start, positions[chunk], assignments[chunk], kernel_sums[chunk], merge_radii[chunk]
            )
            cache = allocate_trajectory_cache(self.kernel_sum.data, stop - start, starts.shape[1], scale)
            iterate_to_convergence(
                self.kernel_sum.data, self.basin_grid, self.criteria, batch, cache, get_poll_address()
            )

        map_chunks(
            iterate_chunk,
            count,
            min(max(-(-count // _CHUNK_COUNT), _MIN_CHUNK_WORK // self.kernel_sum.work_per_query), _MAX_CHUNK_SIZE),
        )
        raise_if_cancelled()
        is_new_fixed_point = assignments == known_count + np.arange(count)
        has_new_index = assignments >= known_count
        assignments[has_new_index] = (
            known_count + (np.cumsum(is_new_fixed_point) - 1)[assignments[has_new_index] - known_count]
        )
        self.fixed_points = FixedPoints(
            np.concatenate([self.fixed_points.positions, positions[is_new_fixed_point]]),
            np.concatenate([self.fixed_points.kernel_sums, kernel_sums[is_new_fixed_point]]),
            np.concatenate([self.fixed_points.merge_radii, merge_radii[is_new_fixed_point]]),
        )
        return assignments


@jit_no_alloc
def _look_up_fixed_points(basin_grid: BasinGrid, starts: Points, assignments: Int32Indices) -> None:
    for i in range(len(starts)):
        assignments[i] = look_up_fixed_point(basin_grid, starts[i])
