"""Deterministic subsamples of a point set, invariant to its row order, origin and units."""

import numpy as np

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Floats, Indices, Points
from modescope.engine.method import Cloud


def build_cloud(points: Points, weights: Floats | None = None) -> Cloud:
    return Cloud(np.ascontiguousarray(points), np.arange(len(points), dtype=np.int64), weights)


def get_weights(cloud: Cloud) -> Floats:
    return np.ones(len(cloud.points)) if cloud.weights is None else cloud.weights


def sample_unique_points(cloud: Cloud, max_points: int) -> Cloud:
    """Return at most `max_points` unique points, each with the total weight of the rows that it represents."""
    rows, weights = _sort_unique_by_projection(cloud)
    if len(rows) > max_points:
        indices, multiplicities = np.unique(_sample_systematically(weights, max_points), return_counts=True)
        rows, weights = rows[indices], multiplicities * (weights.sum() / max_points)
    return build_cloud(cloud.points[rows], weights)


def resample_unweighted(cloud: Cloud, count: int) -> Cloud:
    """Return `count` rows without weights, in which each point appears in proportion to its weight."""
    rows, weights = _sort_unique_by_projection(cloud)
    return build_cloud(cloud.points[rows[_sample_systematically(weights, count)]])


def _sort_unique_by_projection(cloud: Cloud) -> tuple[Indices, Floats]:
    """Return a row and the total weight of each unique point with nonzero weight, sorted by a 1-D projection."""
    # With irrational coefficients, no two lattice points have the same projection.
    coefficients = np.exp(np.sin(np.arange(cloud.points.shape[1]) + 1.0))
    projection = np.zeros(len(cloud.points))
    for column, coefficient in zip(cloud.points.T, coefficients, strict=True):
        raise_if_cancelled()
        # With the value of smallest magnitude as origin, neither a translation nor a distant outlier loses precision.
        projection += (column - np.abs(column).min() * np.sign(column.max())) * coefficient
    order = projection.argsort()
    raise_if_cancelled()
    starts = np.flatnonzero(np.diff(projection[order], prepend=-np.inf))
    weights = np.add.reduceat(get_weights(cloud)[order], starts)
    return order[starts][weights > 0], weights[weights > 0]


def _sample_systematically(weights: Floats, count: int) -> Indices:
    """Return the indices at `count` equal steps of the cumulative weight."""
    cumulative = weights.cumsum()
    # An irrational offset keeps the steps off the boundaries between items, where rounding would decide.
    steps: Floats = (np.arange(count) + np.sqrt(0.2)) * (cumulative[-1] / count)
    return cumulative.searchsorted(steps)
