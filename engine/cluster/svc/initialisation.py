"""Initial β for the solver. Any feasible β is valid, and a good one saves most of the iterations."""

import numpy as np

from modescope.engine.cluster.svc.gaussian_sum import build_gaussian_sum, evaluate_blockwise
from modescope.engine.cluster.svc.model import SvcModel
from modescope.engine.cluster.svc.solver import solve_dual
from modescope.engine.cluster.svc.unique_points import UniquePoints
from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.parallel_arrays import compute_by_slices, map_slices, take_rows
from modescope.engine.core.types import Floats, Indices, Points
from modescope.engine.method import Cloud
from modescope.engine.spatial.kdtree import CHILD, START, STOP, build_kdtree

# This many points estimate the density well enough to predict the outliers.
_DENSITY_SAMPLE_SIZE = 350
# After σ or C has changed by more than this factor, the previous solution is worse than a cold start.
_MAX_WARM_START_RATIO = 2.0
# A k-d tree leaf no wider than the kernel is aggregated into one point.
_MAX_AGGREGATE_DIAMETER = 1.0
# The coarse problem is solved only if it has at most this fraction of the points.
_MAX_COARSE_FRACTION = 0.5
# A loose tolerance suffices, since the aggregates are themselves approximate.
_COARSE_TOLERANCE = 1e-3


def compute_cold_start(points: Points, counts: Floats, upper_bound: float) -> Floats:
    """Solve a coarse problem on aggregated points and prolong its β, or fall back to `initialise_from_density`."""
    tree = build_kdtree(points, counts)
    leaves = np.flatnonzero(tree.nodes[:, CHILD] == 0)
    leaves = leaves[np.argsort(tree.nodes[leaves, START])]
    raise_if_cancelled()
    is_aggregate = ((tree.boxes[leaves, 1] - tree.boxes[leaves, 0]) ** 2).sum(axis=1) <= _MAX_AGGREGATE_DIAMETER**2
    is_first = np.repeat(~is_aggregate, tree.nodes[leaves, STOP] - tree.nodes[leaves, START])
    is_first[tree.nodes[leaves, START]] = True
    start_indices = np.flatnonzero(is_first)
    if len(start_indices) > len(points) * _MAX_COARSE_FRACTION:
        return initialise_from_density(points, counts, upper_bound)
    masses, centres = np.zeros(len(start_indices)), np.zeros((len(start_indices), points.shape[1]))
    bounds = np.append(start_indices, len(points))
    map_slices(
        len(start_indices),
        lambda part: _compute_centroids(tree.columns, bounds[part.start :], masses[part], centres[part]),
    )
    coarse = compute_cold_start(centres, masses, upper_bound)
    for _ in solve_dual(centres, upper_bound * masses, coarse, tolerance=_COARSE_TOLERANCE):
        raise_if_cancelled()
    scaled_beta, beta = (
        np.where(coarse < upper_bound * masses, np.minimum(coarse / upper_bound, masses), masses),
        np.zeros(len(points)),
    )
    map_slices(
        len(start_indices),
        lambda part: _prolong_solution(scaled_beta[part], start_indices[part], tree.rows, counts, upper_bound, beta),
    )
    return beta


@jit_no_alloc
def _compute_centroids(columns: Floats, bounds: Indices, masses: Floats, centres: Points) -> None:
    """Compute the mass and the centroid of each range in `bounds`. The last row of `columns` holds the counts."""
    for aggregate in range(len(masses)):
        for index in range(bounds[aggregate], bounds[aggregate + 1]):
            masses[aggregate] += columns[-1, index]
            fraction = columns[-1, index] / masses[aggregate]
            for axis in range(centres.shape[1]):
                centres[aggregate, axis] += fraction * (columns[axis, index] - centres[aggregate, axis])


@jit_no_alloc
def _prolong_solution(
    scaled_beta: Floats, start_indices: Indices, rows: Indices, counts: Floats, upper_bound: float, beta: Floats
) -> None:
    """Distribute each aggregate's weight, given in units of C, greedily over its points."""
    for aggregate in range(len(scaled_beta)):
        remaining, index = scaled_beta[aggregate], start_indices[aggregate]
        while remaining > 0:
            beta[rows[index]] = upper_bound * min(remaining, counts[rows[index]])
            remaining, index = remaining - counts[rows[index]], index + 1


def initialise_from_density(points: Points, counts: Floats, upper_bound: float) -> Floats:
    """Assign the maximum feasible weight to the points of lowest density."""
    stride = -(-len(points) // _DENSITY_SAMPLE_SIZE)
    density = evaluate_blockwise(build_gaussian_sum(points[::stride], counts[::stride]), points)
    return upper_bound * _allocate_greedily(1 / upper_bound, counts, density)


def compute_warm_start(
    cloud: Cloud, unique_points: UniquePoints, upper_bound: float, previous: SvcModel
) -> Floats | None:
    """Transfer β from `previous` by row id. Return None if the points or the settings differ too much."""
    changes = unique_points.bandwidth.sigma / previous.unique_points.bandwidth.sigma, upper_bound / previous.upper_bound
    if cloud.points.shape[1] != previous.cloud.points.shape[1] or np.abs(np.log(changes)).max() > np.log(
        _MAX_WARM_START_RATIO
    ):
        return None
    raise_if_cancelled()
    ids = previous.cloud.ids[previous.support_vectors.rows]
    rows = compute_by_slices(
        len(ids), lambda part: np.minimum(np.searchsorted(cloud.ids, ids[part]), len(cloud.ids) - 1)
    )
    kept = take_rows(cloud.ids, rows) == ids
    if (
        kept
        & (take_rows(cloud.points, rows) == take_rows(previous.cloud.points, previous.support_vectors.rows)).all(axis=1)
    ).mean() < 0.5:
        return None
    # In units of C, the weights of the bounded support vectors are integers, and sum exactly.
    scaled_beta = np.where(
        previous.support_vectors.is_bounded, 1.0, np.minimum(previous.support_vectors.beta / upper_bound, 1.0)
    )
    scaled_beta = np.asarray(
        np.bincount(take_rows(unique_points.inverse_indices, rows[kept]), scaled_beta[kept], len(unique_points.counts)),
        np.float64,
    )
    raise_if_cancelled()
    deficit = 1 / upper_bound - scaled_beta.sum()
    if abs(deficit) > 1e-10:
        positions = compute_by_slices(
            len(scaled_beta),
            lambda part: previous.unique_points.whiten(
                cloud.points.take(unique_points.representative_rows[part], axis=0)
            ),
        )
        kernel_sums = evaluate_blockwise(previous.gaussian_sum, positions)
        scaled_beta += (
            _allocate_greedily(deficit, unique_points.counts - scaled_beta, kernel_sums)
            if deficit > 0
            else -_allocate_greedily(-deficit, scaled_beta, -kernel_sums)
        )
    raise_if_cancelled()
    beta: Floats = upper_bound * scaled_beta
    return beta


def _allocate_greedily(amount: float, capacities: Floats, priorities: Floats) -> Floats:
    """Distribute `amount`, filling `capacities` in ascending order of `priorities`."""
    rows = np.flatnonzero(capacities > 0)
    # A sort cannot be cancelled, so only the points that could be needed are sorted: few capacities are below 1.
    if (needed := int(amount) + np.count_nonzero(capacities[rows] < 1) + 1) < len(rows):
        raise_if_cancelled()
        rows = rows[np.argpartition(priorities[rows], needed)[:needed]]
    raise_if_cancelled()
    order, allocated = rows[np.argsort(priorities[rows])], np.zeros_like(capacities)
    allocated[order] = np.clip(amount - (np.cumsum(capacities[order]) - capacities[order]), 0.0, capacities[order])
    return allocated
