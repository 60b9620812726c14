"""Length scales of a set of unique points, which bound the useful range of σ."""

import numpy as np

from modescope.engine.core.types import Floats, Indices, Points, subsample_strided
from modescope.engine.density.kernel_sum import ExactKernelSum
from modescope.engine.spatial.hash_grid import SpatialHashGrid

# Even heavy-tailed data has few points this many extents from the median.
_OUTLIER_DISTANCE_IN_EXTENTS = 3
# The median of this many nearest-neighbour distances is accurate to a few per cent.
_NEIGHBOUR_SAMPLE_SIZE = 1000
MAX_CATEGORIES = 10
"""Up to this many distinct values may be categories rather than measurements."""
# Bins of this width, in bandwidths, approximate the Gaussian's pair counts. Two irrational grid offsets are used.
_BIN_WIDTH, _BIN_OFFSETS = 2.5, np.sqrt(0.02) + np.arange(2) / 2


def find_nearest_neighbours(points: Points) -> tuple[Indices, Floats]:
    """Return the row of each point's nearest neighbour, and the distance to it."""
    rows, distances = ExactKernelSum(points, None).find_nearest(points, 2)
    return rows[:, 1], distances[:, 1]


def sample_neighbour_distances(points: Points) -> Floats:
    """Return the nearest-neighbour distances of a strided sample of `points`."""
    return ExactKernelSum(points, None).find_nearest(subsample_strided(points, _NEIGHBOUR_SAMPLE_SIZE), 2)[1][:, 1]


def compute_extent(points: Points) -> float:
    """Return the 95th percentile of the distance from the median. A σ this large gives one cluster."""
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return float(np.quantile(distances, 0.95, method="lower") or distances.max() or 1.0)


def remove_distant_outliers(points: Points) -> Points:
    """Return the points without their far outliers."""
    inliers: Points = points[
        np.linalg.norm(points - np.median(points, axis=0), axis=1)
        <= _OUTLIER_DISTANCE_IN_EXTENTS * compute_extent(points)
    ]
    return inliers


def compute_spacing(points: Points) -> float:
    """Return the median nearest-neighbour distance divided by √d. A σ this small merges few points."""
    if len(points) < 2:
        return compute_extent(points)
    return float(np.median(sample_neighbour_distances(points)) / np.sqrt(points.shape[1]))


def estimate_quantisation_step(points: Points) -> float:
    """Return the coarsest step to which a column is rounded. A column with few values holds categories instead."""
    steps = (np.diff(np.unique(column)) for column in points.T)
    return max((float(step.min()) for step in steps if len(step) >= MAX_CATEGORIES), default=0.0)


def compute_log_pair_density(points: Points, weights: Floats, sigma: float) -> float:
    """Return the log density of pairs within about σ, plus a constant. It is independent of σ on smooth data."""
    bin_totals = (
        SpatialHashGrid(points / (_BIN_WIDTH * sigma) + offset, 1.0).sum_by_cell(weights) for offset in _BIN_OFFSETS
    )
    pairs = sum(totals @ totals - weights @ weights for totals in bin_totals)
    return float(np.log(max(pairs, weights.min() ** 2)) - points.shape[1] * np.log(sigma))
