"""The kernel sum that mean shift ascends, and the whitening transform to its coordinates."""

from functools import cached_property

import numpy as np

from modescope.engine.cluster.mean_shift.mode_seeker import get_convergence_criteria
from modescope.engine.cluster.mean_shift.trajectories import trace_trajectories
from modescope.engine.core.parallel import map_chunks
from modescope.engine.core.row_sampling import sample_rows
from modescope.engine.core.types import Floats, MappedPoints, Mask, Points
from modescope.engine.density.kde import compute_robust_centre, normalise_kernel_sums
from modescope.engine.density.kernel_sum import ApproximateKernelSum, ExactKernelSum, KernelSum
from modescope.engine.density.kernels import get_kernel
from modescope.engine.method import DensitySpec, Trajectories
from modescope.engine.spatial.hash_grid import SpatialHashGrid

# Up to this many dimensions, a basin grid lets most points skip their iteration. Above, landmarks do.
MAX_GRID_DIMENSIONS = 3
# A query with no point within this many bandwidths is noise.
_MAX_QUERY_DISTANCE = 10.0
# Where the approximate Gaussian sum is below this fraction of a point's weight, the first step uses the exact sum.
_MIN_RELATIVE_SUM = 1e-3
# Up to this many points on a spline grid, the exact sum is cheap enough for single trajectories and distant queries.
_MAX_EXACT_POINTS = 50_000
# Above that, distant queries use binned points, with this many bins per bandwidth.
_BINS_PER_BANDWIDTH = 4.0
# Displayed trajectories end after this many steps, or at a step too short to see.
_MAX_DISPLAY_STEPS, _DISPLAY_STEP_TOLERANCE = 300, 2e-4
# A cycle is visible after far fewer steps.
_MAX_CYCLING_DISPLAY_STEPS = 60
# Keeps squared distances finite.
_MAX_WHITENED_COORDINATE = 1e150
# Coordinates whitened at a time: they stay in the cache.
_COORDINATES_PER_CHUNK = 1 << 16


class WhitenedDensity:
    """The kernel sum of a point set, in the coordinates in which the bandwidth is 1."""

    def __init__(self, spec: DensitySpec, max_iter: int) -> None:
        self.spec, self.max_iter = spec, max_iter
        self.kernel = get_kernel(spec.kernel)
        self._centre = compute_robust_centre(spec.points)
        self.weights = spec.weights
        self.total_weight = float(len(spec.points) if self.weights is None else self.weights.sum())
        self.uses_basin_grid = len(self._centre) <= MAX_GRID_DIMENSIONS
        points = self.points if self.uses_basin_grid else MappedPoints(spec.points, self.whiten)
        self.kernel_sum = ApproximateKernelSum(points, self.weights, self.kernel)

    @cached_property
    def points(self) -> Points:
        """All the points, whitened. A fit by landmarks does without them."""
        return self.whiten(self.spec.points)

    def whiten(self, points: Points) -> Points:
        if points.ndim != 2 or points.shape[1] != len(self._centre):
            raise ValueError(f"The queries must have {len(self._centre)} columns, as the points do.")
        whitened = np.empty(points.shape)

        def whiten_chunk(start: int, stop: int) -> None:
            with np.errstate(over="ignore"):
                chunk = whitened[start:stop] = self.spec.bandwidth.whiten(points[start:stop], self._centre)
            if not max(chunk.max(), -chunk.min()) < _MAX_WHITENED_COORDINATE:
                raise ValueError("σ (sigma) is too small for the distances between these points.")

        map_chunks(whiten_chunk, len(points), _COORDINATES_PER_CHUNK // len(self._centre))
        return whitened

    def unwhiten(self, points: Points) -> Points:
        return self.spec.bandwidth.unwhiten(points, self._centre)

    def normalise_sums(self, kernel_sums: Floats) -> Floats:
        return normalise_kernel_sums(
            kernel_sums, self.kernel, self.spec.bandwidth, len(self._centre), self.total_weight
        )

    @cached_property
    def _untruncated_sum(self) -> ExactKernelSum:
        """The Gaussian sum with no cut-off."""
        if self._is_exact_sum_affordable:
            points, weights = self.points, self.weights
        else:
            cells = SpatialHashGrid(self.points, _BINS_PER_BANDWIDTH)
            weights = cells.sum_by_cell(self.weights)
            moments = [
                cells.sum_by_cell(column * (1.0 if self.weights is None else self.weights)) for column in self.points.T
            ]
            points = np.column_stack(moments) / np.where(weights > 0, weights, 1)[:, None]
        if weights is not None:
            points, weights = points[weights > 0], weights[weights > 0]
        return ExactKernelSum(points, weights, self.kernel)

    @property
    def _is_exact_sum_affordable(self) -> bool:
        return len(self.spec.points) <= _MAX_EXACT_POINTS or not len(self.kernel_sum.data.spline_grid.blocks)

    @property
    def most_accurate_sum(self) -> KernelSum:
        return self._untruncated_sum if self.kernel.is_gaussian and self._is_exact_sum_affordable else self.kernel_sum

    def advance_distant_queries(self, queries: Points) -> tuple[Points, Mask]:
        """Advance by one step the queries where the approximate sum is negligible. Also return which are in range."""
        is_in_range = np.ones(len(queries), dtype=np.bool_)
        if not self.kernel.is_gaussian:
            return queries, is_in_range
        distant_rows = np.flatnonzero(
            self.kernel_sum.evaluate(queries) < _MIN_RELATIVE_SUM * self.total_weight / len(self.spec.points)
        )
        if len(distant_rows):
            is_in_range[distant_rows] = (
                self._untruncated_sum.find_nearest(queries[distant_rows], max_distance=_MAX_QUERY_DISTANCE)[0][:, 0]
                >= 0
            )
            distant_rows, queries = distant_rows[is_in_range[distant_rows]], queries.copy()
            queries[distant_rows] += self._untruncated_sum.evaluate_with_shift(queries[distant_rows])[1]
        return queries, is_in_range

    def sample_trajectories(self, trajectory_count: int) -> Trajectories:
        rows = sample_rows(self.spec.points, trajectory_count)
        criteria = get_convergence_criteria(self.kernel_sum, self.max_iter)
        max_steps = min(self.max_iter, _MAX_CYCLING_DISPLAY_STEPS if criteria.may_cycle else _MAX_DISPLAY_STEPS)
        iterates = trace_trajectories(
            self.kernel_sum,
            self.whiten(self.spec.points[rows]),
            max_steps,
            criteria.step_tolerance if self.kernel.is_flat else _DISPLAY_STEP_TOLERANCE,
        )
        iterates = self.unwhiten(iterates.reshape(-1, iterates.shape[2])).reshape(iterates.shape)
        iterates[0] = self.spec.points[rows]
        return Trajectories(rows, iterates)
