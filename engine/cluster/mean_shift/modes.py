"""Grouping fixed points into modes."""

import numpy as np

from modescope.engine.cluster.mean_shift.iteration import compute_squared_distance
from modescope.engine.cluster.mean_shift.mode_seeker import FixedPoints
from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.labels import argsort_descending
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.polling import WORK_PER_POLL, get_poll_address, poll_cancellation
from modescope.engine.core.types import NOISE, Floats, Indices, Labels, Mask, Points
from modescope.engine.density.kernel_sum import ExactKernelSum
from modescope.engine.density.kernels import SQUARED_SUPPORT_RADIUS, Kernel
from modescope.engine.spatial.kdtree import KDTree, build_kdtree
from modescope.engine.spatial.kdtree_queries import Workspace, allocate_tree_workspace, query_radius

# The kernel sums along a level ridge agree to this relative tolerance.
_RIDGE_RELATIVE_TOLERANCE = 1e-4
# Modes a bandwidth apart seldom number more than this within a bandwidth of one position.
_CANDIDATE_MODE_COUNT = 8
FIXED_POINT_SCATTER_RADIUS = 0.3
"""The flat kernel's fixed points count as scattered about one peak if they lie within this many bandwidths."""
# Unseen fixed points are expected within so many times the scatter of the known ones, and a little further.
_SPREAD_FACTOR, _MIN_SPREAD = 3.0, 0.03
# The maximum fraction of the points whose cluster may depend on a mode that is not known exactly.
_MAX_AMBIGUOUS_FRACTION = 2e-4


def round_for_tie_break(positions: Points) -> Points:
    """Round off the numerical differences between trajectories to one mode, so that they cannot break a tie."""
    return positions.round(3)


def find_unambiguous_fixed_points(fixed_points: FixedPoints, kernel: Kernel, weights: Floats | None = None) -> Mask:
    """Return a mask of the flat kernel's fixed points that can represent the unseen ones around them.

    One cannot if they might lie on both sides of a higher mode's support boundary. Given the `weights` of the points
    assigned to each, nor can those around a mode whose exact position decides the cluster of many points.
    """
    groups, representatives = group_fixed_points(fixed_points, kernel, None if weights is None else weights > 0)
    positions = fixed_points.positions
    kernel_sums, neighbour_counts, _ = ExactKernelSum(
        positions / FIXED_POINT_SCATTER_RADIUS, None, kernel
    ).evaluate_with_shift_terms(positions / FIXED_POINT_SCATTER_RADIUS)
    spreads = _MIN_SPREAD + _SPREAD_FACTOR * FIXED_POINT_SCATTER_RADIUS * np.sqrt(
        np.maximum(1 - kernel_sums / neighbour_counts, 0)
    )
    modes, distances = ExactKernelSum(positions[representatives], None).find_nearest(
        positions, _CANDIDATE_MODE_COUNT, 1 + spreads.max(initial=0)
    )
    boundary_distances = np.where((modes <= groups[:, None]) | (groups[:, None] == NOISE), abs(distances - 1), np.inf)
    is_unambiguous: Mask = (boundary_distances - spreads[:, None]).min(axis=1) > 0
    if weights is not None and len(representatives):
        rows, ranks = np.nonzero(boundary_distances <= spreads[representatives][modes])
        is_decisive = (
            np.bincount(modes[rows, ranks], weights[rows], len(representatives))
            > _MAX_AMBIGUOUS_FRACTION * weights.sum()
        )
        is_unambiguous &= ~(is_decisive[modes] & (distances <= 1)).any(axis=1)
    return is_unambiguous


def group_fixed_points(
    fixed_points: FixedPoints, kernel: Kernel, is_reached: Mask | None = None
) -> tuple[Labels, Indices]:
    """Return the mode of each fixed point, and the representative of each mode, by descending density.

    With the flat kernel, each fixed point joins the first representative within a bandwidth. With the others, fixed
    points of equal density within each other's merge radii are joined transitively, so a level ridge is one mode.
    Where `is_reached` is False, only a grid seed converged to the fixed point: it may join a mode but starts none.
    """
    count = len(fixed_points.kernel_sums)
    order = argsort_descending(fixed_points.kernel_sums, round_for_tie_break(fixed_points.positions))
    order = order if is_reached is None else order[is_reached[order]]
    radii = np.full(count, SQUARED_SUPPORT_RADIUS**0.5) if kernel.is_flat else 2 * fixed_points.merge_radii
    modes, representatives = np.full(count, NOISE, dtype=np.int32), np.empty(count, dtype=np.int64)
    tree = build_kdtree(fixed_points.positions, None)
    buffers = (
        representatives,
        np.empty_like(representatives),
        np.empty_like(representatives),
        allocate_tree_workspace(tree),
    )
    mode_count = _flood_fill_groups(
        tree,
        fixed_points.positions,
        fixed_points.kernel_sums,
        radii,
        order,
        kernel.is_flat,
        modes,
        buffers,
        get_poll_address(),
    )
    raise_if_cancelled()
    return modes, representatives[:mode_count]


@jit_no_alloc
def _flood_fill_groups(
    tree: KDTree,
    positions: Points,
    kernel_sums: Floats,
    radii: Floats,
    order: Indices,
    is_flat: bool,
    modes: Labels,
    buffers: tuple[Indices, Indices, Indices, Workspace],
    poll_address: int,
) -> int:
    representatives, stack, nearby, workspace = buffers
    mode_count = work = 0
    for seed in order:
        if modes[seed] != NOISE:
            continue
        modes[seed], representatives[mode_count], stack[0] = mode_count, seed, seed
        stack_size = 1
        while stack_size:
            stack_size -= 1
            current = stack[stack_size]
            count, cost = query_radius(tree, positions[current], radii[current] ** 2, nearby, workspace)
            for neighbour in nearby[:count]:
                if modes[neighbour] != NOISE:
                    continue
                if is_flat:
                    modes[neighbour] = mode_count
                elif (
                    kernel_sums[neighbour] > (1 - _RIDGE_RELATIVE_TOLERANCE) * kernel_sums[seed]
                    and compute_squared_distance(positions[current], positions[neighbour]) <= radii[neighbour] ** 2
                ):
                    modes[neighbour], stack[stack_size] = mode_count, neighbour
                    stack_size += 1
            work += cost
            if work > WORK_PER_POLL:
                work = 0
                if poll_cancellation(poll_address):
                    return mode_count
        mode_count += 1
    return mode_count


def match_fixed_points(
    new: FixedPoints, known: FixedPoints, modes: Labels, representatives: Indices, kernel: Kernel
) -> Labels:
    """Return the mode that each new fixed point belongs to, or NOISE, given the grouping of the known ones."""
    if not len(representatives) or not len(new.kernel_sums):
        return np.full(len(new.kernel_sums), NOISE, dtype=np.int32)
    if kernel.is_flat:
        nearby = ExactKernelSum(known.positions[representatives], None).find_nearest(
            new.positions, _CANDIDATE_MODE_COUNT, SQUARED_SUPPORT_RADIUS**0.5
        )[0]
        found = np.where(nearby < 0, len(representatives), nearby).min(axis=1)
        matches = found < len(representatives)
    else:
        rows, distances = ExactKernelSum(known.positions, None).find_nearest(new.positions)
        found = modes[rows[:, 0]]
        matches = distances[:, 0] <= 2 * np.minimum(new.merge_radii, known.merge_radii[rows[:, 0]])
    return np.where(matches & (new.kernel_sums > 0), found, NOISE).astype(np.int32)
