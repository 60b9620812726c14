"""The JIT mean-shift iteration: each trajectory runs until it converges or its fixed point is known."""

import math
from typing import NamedTuple

import numpy as np

from modescope.engine.core.hash_table import NOT_FOUND, HashTable, look_up_key
from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.polling import WORK_PER_POLL, poll_cancellation
from modescope.engine.core.types import Floats, Indices, Int32Indices, Points
from modescope.engine.density.kernel_sum import KernelSumData, allocate_workspace, evaluate_kernel_sum
from modescope.engine.spatial.hash_grid import compute_cell_key
from modescope.engine.spatial.kdtree_queries import Workspace

UNCONVERGED = -1
"""The assignment of a trajectory that cycles or exceeds `max_iter`. Any other has the index of its fixed point."""
UNASSIGNED = -2
"""The assignment of a position that the basin grid does not resolve."""

# A trajectory that is converging when it reaches `max_iter` may take this many more iterations.
_MAX_EXTRA_ITERATIONS = 1000
# The number of recent fixed points with a capture ball, which terminates the trajectories that enter it.
_CAPTURE_BALL_COUNT = 64
# After a step of this much work, testing every capture ball is cheap, even if the trajectory is not converging.
_EXPENSIVE_STEP_WORK = 10_000
# Over one extrapolation, a trajectory may turn by this angle and change its step length by this fraction.
_MAX_EXTRAPOLATION_ANGLE, _MAX_EXTRAPOLATION_SPEED_CHANGE = 0.03, 0.3
# Extrapolation displaces a trajectory from its ridge, so the next is deferred while each step lengthens it this much.
_MAX_EXTRAPOLATION_GROWTH = 1.1
# A trajectory cycles if it returns to an earlier iterate within this fraction of its step length.
_CYCLE_TOLERANCE = 1e-7
# Two trajectories in one cache cell match if their shifts differ by less than this fraction.
_SHIFT_MATCH_TOLERANCE = 0.3
# The finite-difference step for the map's Jacobian, and the perturbation that moves an iterate off a saddle.
_FINITE_DIFFERENCE_STEP, SADDLE_PERTURBATION = 1e-4, 1e-2
# Only nearly degenerate maxima lie closer together than this.
_MIN_MERGE_RADIUS = 5e-4
# The relative spacing of floats, with a margin for a few roundings.
_RELATIVE_ROUNDING_ERROR = 1e-15


class ConvergenceCriteria(NamedTuple):
    """The termination and acceleration parameters for one kernel. Lengths are in bandwidths."""

    max_iter: int
    step_tolerance: float
    """A trajectory has converged when its step is no longer than this."""
    eigenvalue_tolerance: float
    """A fixed point whose dominant eigenvalue is this close to 1 lies on a level ridge. 0 for the flat kernel."""
    ridge_merge_radius: float
    """The merge radius of such a fixed point."""
    capture_radius: float
    """At the contraction rate ρ, every trajectory within capture_radius · (1 − ρ) of a fixed point converges to it."""
    max_extrapolation: float
    """The maximum length of an extrapolation, which replaces many short, nearly collinear steps."""
    cache_scale: float
    """See `TrajectoryCache.scale`."""
    may_cycle: bool = False


class BasinGrid(NamedTuple):
    """Nested cells. A cell's value is its assignment minus UNASSIGNED, so 0 means that the next level is queried."""

    hash_table: HashTable
    scale: float
    level_count: int


EMPTY_BASIN_GRID = BasinGrid(np.zeros((1, 2), dtype=np.int64), 1.0, 0)


class TrajectoryBatch(NamedTuple):
    """A trajectory that finds a new fixed point is assigned `first_index` + its row, and stores it in that row."""

    first_index: int
    positions: Points
    assignments: Int32Indices
    kernel_sums: Floats
    merge_radii: Floats
    """The distance from the position within which another trajectory converges to the same fixed point."""


class TrajectoryCache(NamedTuple):
    """One thread's record of its earlier trajectories, and its preallocated buffers."""

    scale: float
    """Cache cells per bandwidth: 0 disables the cache, and EXACT_MATCH_SCALE matches only equal iterates."""
    visits: Indices
    """For each slot: a cell's key, the trajectory that visited it, and the iteration at which it did."""
    shifts: Floats
    step_counts: Indices
    capture_balls: Floats
    """For each ball: a trajectory, and the squared radius around its fixed point."""
    scratch: Floats
    workspace: Workspace


EXACT_MATCH_SCALE = 1e9


def allocate_trajectory_cache(
    data: KernelSumData, trajectory_count: int, dimensions: int, scale: float
) -> TrajectoryCache:
    slot_count = 1 << (8 * trajectory_count).bit_length() if scale else 0
    return TrajectoryCache(
        scale,
        np.zeros((slot_count, 3), dtype=np.int64),
        np.empty((slot_count if scale < EXACT_MATCH_SCALE else 0, dimensions)),
        np.empty(trajectory_count, dtype=np.int64),
        np.zeros((_CAPTURE_BALL_COUNT, 2)),
        np.empty((6, dimensions)),
        allocate_workspace(data),
    )


@jit_inline
def look_up_fixed_point(basin_grid: BasinGrid, x: Floats) -> int:
    scale = basin_grid.scale
    for _ in range(basin_grid.level_count):
        entry = look_up_key(basin_grid.hash_table, compute_cell_key(x, scale))
        if entry:
            return UNASSIGNED + max(entry, 0)
        scale *= 2
    return UNASSIGNED


@jit_inline
def compute_shift(data: KernelSumData, x: Floats, shift: Floats, workspace: Workspace) -> tuple[float, float, int]:
    """Write the mean-shift vector to `shift`. Return Σ w k, its length minus the rounding error, and the work."""
    kernel_sum, denominator, work = evaluate_kernel_sum(data, data.squared_cutoff, x, shift, workspace)
    inverse, squared_norm, size = 1 / denominator if denominator > 0 else 0.0, 0.0, 0.0
    for axis in range(len(x)):
        shift[axis] *= inverse
        squared_norm += shift[axis] ** 2
        size = max(size, abs(x[axis]))
    return kernel_sum, math.sqrt(squared_norm) - _RELATIVE_ROUNDING_ERROR * size, work


@jit_inline
def compute_squared_distance(a: Floats, b: Floats, factor: float = 1.0) -> float:
    """Return ‖a − factor · b‖²."""
    squared_norm = 0.0
    for axis in range(len(a)):
        squared_norm += (a[axis] - factor * b[axis]) ** 2
    return squared_norm


@jit_inline
def _add_scaled(x: Floats, direction: Floats, amount: float) -> None:
    for axis in range(len(x)):
        x[axis] += amount * direction[axis]


@jit_inline
def copy_vector(target: Floats, source: Floats) -> None:
    for axis in range(len(target)):
        target[axis] = source[axis]


@jit_inline
def _estimate_dominant_eigenvalue(data: KernelSumData, x: Floats, cache: TrajectoryCache, poll_address: int) -> float:
    """Return the dominant eigenvalue of the map x + m(x) by power iteration. `cache.scratch[3]` gets the eigenvector.

    It is below 1 at a maximum of f, and above 1 at a saddle or a minimum.
    """
    shift, direction, y, perturbed_shift = cache.scratch[0], cache.scratch[3], cache.scratch[4], cache.scratch[5]
    for axis in range(len(x)):
        direction[axis] = 0.8 - (axis * 0.6180339887) % 1
    eigenvalue, norm, work = 0.0, math.sqrt(compute_squared_distance(direction, direction, 0.0)), 0
    for iteration in range(60):
        for axis in range(len(x)):
            y[axis] = x[axis] + _FINITE_DIFFERENCE_STEP / norm * direction[axis]
        work += compute_shift(data, y, perturbed_shift, cache.workspace)[2]
        projection = 0.0
        for axis in range(len(x)):
            image = (y[axis] - x[axis] + perturbed_shift[axis] - shift[axis]) / _FINITE_DIFFERENCE_STEP
            projection += image * direction[axis]
            direction[axis] = image
        norm, previous_eigenvalue = math.sqrt(compute_squared_distance(direction, direction, 0.0)), eigenvalue
        eigenvalue = math.copysign(norm, projection)
        if norm < 0.01 or (
            iteration >= 3 and abs(eigenvalue - previous_eigenvalue) < 0.003 * abs(1 - eigenvalue) + 1e-7
        ):
            break
        if work > WORK_PER_POLL and poll_cancellation(poll_address):
            break
    return eigenvalue


@jit_inline
def _find_capturing_trajectory(x: Floats, positions: Points, capture_balls: Floats, count: int) -> int:
    for ball in range(min(count, _CAPTURE_BALL_COUNT)):
        if compute_squared_distance(x, positions[int(capture_balls[ball, 0])]) < capture_balls[ball, 1]:
            return int(capture_balls[ball, 0])
    return NOT_FOUND


@jit_inline
def _compute_extrapolation_steps(
    criteria: ConvergenceCriteria, shift: Floats, previous: Floats, length: float, rate: float
) -> float:
    """Return how many steps can be extrapolated: few if the trajectory curves or is about to converge."""
    angle = math.sqrt(compute_squared_distance(shift, previous, rate)) / length
    return 1 / max(
        angle / _MAX_EXTRAPOLATION_ANGLE,
        abs(1 - rate) / _MAX_EXTRAPOLATION_SPEED_CHANGE,
        length / criteria.max_extrapolation,
    )


@jit_no_alloc
def iterate_to_convergence(
    data: KernelSumData,
    basin_grid: BasinGrid,
    criteria: ConvergenceCriteria,
    batch: TrajectoryBatch,
    cache: TrajectoryCache,
    poll_address: int,
) -> None:
    first_index, positions, assignments, kernel_sums, merge_radii = batch
    scale, visits, shifts, step_counts, capture_balls, scratch, workspace = cache
    shift, previous, cycle_reference, direction = scratch[0], scratch[1], scratch[2], scratch[3]
    work = fixed_point_count = 0
    for trajectory in range(len(positions)):
        x, step, limit, previous_length, contraction_rate = positions[trajectory], 0, criteria.max_iter, 0.0, 0.0
        key, slot, extrapolation, cost = 0, 0, 0.0, 0
        while True:
            assignment = look_up_fixed_point(basin_grid, x)
            if assignment != UNASSIGNED:
                break
            match = NOT_FOUND
            if scale:
                key = compute_cell_key(x, scale)
                slot = (key >> 20) & (len(visits) - 1)
                other = visits[slot, 1]
                if visits[slot, 0] == key and other != trajectory:
                    is_within_limit = (
                        assignments[other] != UNCONVERGED and step + step_counts[other] - visits[slot, 2] <= limit
                    )
                    match = other if is_within_limit or criteria.may_cycle else NOT_FOUND
            if match == NOT_FOUND or scale < EXACT_MATCH_SCALE:
                kernel_sum, length, cost = compute_shift(data, x, shift, workspace)
                work += cost
                if (
                    match != NOT_FOUND
                    and compute_squared_distance(shift, shifts[slot]) >= (_SHIFT_MATCH_TOLERANCE * length) ** 2
                ):
                    match = NOT_FOUND
            if match != NOT_FOUND:
                assignment, step = assignments[match], step + step_counts[match] - visits[slot, 2]
                break
            if work > WORK_PER_POLL:
                work = 0
                if poll_cancellation(poll_address):
                    return
            if scale:
                visits[slot, 0], visits[slot, 1], visits[slot, 2] = key, trajectory, step
                if scale < EXACT_MATCH_SCALE:
                    copy_vector(shifts[slot], shift)

            if length <= criteria.step_tolerance:
                eigenvalue = (
                    _estimate_dominant_eigenvalue(data, x, cache, poll_address)
                    if criteria.eigenvalue_tolerance
                    else 0.0
                )
                if eigenvalue > 1 + criteria.eigenvalue_tolerance and step < limit + _MAX_EXTRA_ITERATIONS:
                    _add_scaled(x, direction, SADDLE_PERTURBATION / eigenvalue)
                    step, previous_length, contraction_rate = step + 1, 0.0, 0.0
                    continue
                margin = 1 - max(eigenvalue, contraction_rate)
                assignment, kernel_sums[trajectory] = first_index + trajectory, kernel_sum
                merge_radii[trajectory] = (
                    criteria.ridge_merge_radius
                    if margin < criteria.eigenvalue_tolerance
                    else _MIN_MERGE_RADIUS + 8 * criteria.step_tolerance / margin
                )
                radius = (
                    criteria.capture_radius * max(min(margin, 1 + eigenvalue), 0.0)
                    if criteria.eigenvalue_tolerance
                    else 1 / scale
                )
                (
                    capture_balls[fixed_point_count % _CAPTURE_BALL_COUNT, 0],
                    capture_balls[fixed_point_count % _CAPTURE_BALL_COUNT, 1],
                ) = trajectory, radius**2
                fixed_point_count += 1
                break
            if step >= limit or (
                criteria.may_cycle
                and step
                and compute_squared_distance(x, cycle_reference) < (_CYCLE_TOLERANCE * length) ** 2
            ):
                assignment = UNCONVERGED
                break
            if criteria.may_cycle and step & (step - 1) == 0:
                copy_vector(cycle_reference, x)

            _add_scaled(x, shift, 1.0)
            step += 1
            is_converging = not criteria.eigenvalue_tolerance and length * scale < 1
            if previous_length and criteria.eigenvalue_tolerance:
                rate = length / previous_length
                contraction_rate = rate if rate < 1 else 0.0
                if rate < 1 and length < criteria.capture_radius * (1 - rate) ** 2:
                    is_converging, limit = True, criteria.max_iter + _MAX_EXTRA_ITERATIONS
                if abs(1 - rate) < 0.15 and length < criteria.max_extrapolation / 3:
                    previous_extrapolation, extrapolation = (
                        extrapolation,
                        _compute_extrapolation_steps(criteria, shift, previous, length, rate),
                    )
                    if 2 < extrapolation < _MAX_EXTRAPOLATION_GROWTH * previous_extrapolation:
                        # Extrapolate along an arc: each step turns by the same angle as the last one.
                        curvature_factor = extrapolation * (extrapolation + 1) / 2
                        _add_scaled(x, shift, extrapolation + curvature_factor)
                        _add_scaled(x, previous, -rate * curvature_factor)
                        length = extrapolation = 0.0
            if is_converging or cost > _EXPENSIVE_STEP_WORK:
                match = _find_capturing_trajectory(x, positions, capture_balls, fixed_point_count)
                if match != NOT_FOUND:
                    assignment = assignments[match]
                    break
            previous_length = length
            copy_vector(previous, shift)
        assignments[trajectory], step_counts[trajectory] = assignment, min(step, criteria.max_iter)
