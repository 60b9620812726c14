"""Fast estimate of a Gaussian density's modes, basins and saddles. Basin boundaries are accurate to σ / 2."""

from dataclasses import dataclass

import numpy as np

from modescope.engine.cluster.mean_shift.merge_tree import MergeTree, build_merge_tree
from modescope.engine.cluster.mean_shift.method import DEFAULT_MAX_ITER
from modescope.engine.cluster.mean_shift.mode_seeker import ModeSeeker
from modescope.engine.cluster.mean_shift.modes import group_fixed_points
from modescope.engine.core.labels import map_labels
from modescope.engine.core.streams import run_to_completion
from modescope.engine.core.types import Floats, Indices, Labels, Points
from modescope.engine.density.kernel_sum import ApproximateKernelSum, ExactKernelSum, KernelSum
from modescope.engine.density.kernels import get_kernel
from modescope.engine.spatial.hash_grid import SpatialHashGrid

# The cell width in bandwidths. Binning at this width changes the density negligibly.
_BIN_WIDTH = 0.5
# An irrational fraction of a cell, which keeps quantised data off the cell boundaries.
_GRID_OFFSET = np.sqrt(0.2)


@dataclass(frozen=True, eq=False)
class BinnedModeEstimate:
    """Lengths are in bandwidths. Each occupied cell is represented by the weighted centroid of its points."""

    grid: SpatialHashGrid
    centroids: Points
    weights: Floats
    centroid_kernel_sums: Floats
    basins: Labels
    """The mode index of each centroid, or NOISE."""
    modes: Points
    mode_kernel_sums: Floats
    """Σ w k at each mode, in descending order."""
    merge_tree: MergeTree


def estimate_binned_modes(points: Points, weights: Floats) -> BinnedModeEstimate:
    """Estimate the modes from binned points. `points` must be whitened, and `weights` positive."""
    points = points + _GRID_OFFSET * _BIN_WIDTH
    grid = SpatialHashGrid(points, 1 / _BIN_WIDTH)
    cell_weights = grid.sum_by_cell(weights)
    centroids = np.column_stack([grid.sum_by_cell(weights * column) / cell_weights for column in points.T])
    kernel_sum = ApproximateKernelSum(centroids, cell_weights, get_kernel("gaussian"))
    centroid_kernel_sums, roots = _find_ascent_roots(kernel_sum, centroids)
    seed_indices, inverse = np.unique(roots, return_inverse=True)
    seeker = ModeSeeker(kernel_sum, centroids.shape[1], DEFAULT_MAX_ITER)
    fixed_point_indices = run_to_completion(seeker.find_fixed_points(centroids[seed_indices]))
    mode_indices, representatives = group_fixed_points(seeker.fixed_points, kernel_sum.kernel)
    basins, modes, kernel_sums = (
        map_labels(fixed_point_indices, mode_indices)[inverse],
        seeker.fixed_points.positions[representatives],
        seeker.fixed_points.kernel_sums[representatives],
    )
    merge_tree = build_merge_tree(kernel_sum, centroids, basins, modes, kernel_sums, find_basins=None)
    return BinnedModeEstimate(
        grid, centroids, cell_weights, centroid_kernel_sums, basins, modes, kernel_sums, merge_tree
    )


def _find_ascent_roots(kernel_sum: KernelSum, centroids: Points) -> tuple[Floats, Indices]:
    """Return each centroid's kernel sum, and the root that it reaches by discrete ascent between centroids.

    Mean shift takes thousands of iterations where the gradient is small, so it is run only from these roots.
    """
    kernel_sums, shifts = kernel_sum.evaluate_with_shift(centroids)
    lengths = np.linalg.norm(shifts, axis=1, keepdims=True)
    steps = shifts * np.maximum(_BIN_WIDTH / np.where(lengths > 0, lengths, np.inf), 1)
    successors = ExactKernelSum(centroids, None).find_nearest(centroids + steps, max_distance=_BIN_WIDTH)[0][:, 0]
    roots = np.where((successors >= 0) & (kernel_sums[successors] > kernel_sums), successors, np.arange(len(centroids)))
    while (roots != roots[roots]).any():
        roots = roots[roots]
    return kernel_sums, roots
