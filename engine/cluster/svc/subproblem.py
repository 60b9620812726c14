"""Newton subproblems: the neighbourhood of the maximum violator is optimised with all other variables fixed."""

import math

import numpy as np

from modescope.engine.cluster.svc.newton import (
    BETA,
    KERNEL_SUM,
    SOURCE_ROW,
    UPPER_BOUND,
    NewtonSubproblem,
    run_active_set_method,
)
from modescope.engine.cluster.svc.working_set import (
    CAN_DECREASE,
    CAN_INCREASE,
    WorkingSet,
    compute_squared_cutoff,
    find_max_violator,
    find_nearby_nodes,
    get_block_start,
    update_nearby_minima,
)
from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.simd import LANE_COUNT, get_lane
from modescope.engine.core.simd_blocks import accumulate_block
from modescope.engine.core.types import Floats
from modescope.engine.density.gaussian_blocks import GAUSSIAN_SQUARED_CUTOFF, evaluate_gaussian_block
from modescope.engine.spatial.kdtree import compute_squared_distances

# Spans the kernel's cutoff radius, and is solved in 0.3 ms. Larger subproblems are needed less often, but cost more.
SUBPROBLEM_SIZE = 256
# A subproblem is solved to this fraction of the working set's gap.
_SUBPROBLEM_GAP_FRACTION = 0.01
# This many Newton passes over a block, or kernel evaluations of one, take as long as one block of an SMO step.
_NEWTON_PASSES_PER_COST_UNIT, _KERNEL_BLOCKS_PER_COST_UNIT = 8, 2
# Selecting a subproblem takes about as long as this many blocks of an SMO step.
_SUBPROBLEM_SETUP_COST = 200
# The bisection for a subproblem's radius reaches this limit only if distances are tied.
_MAX_BISECTIONS = 60


@jit_no_alloc
def solve_subproblem(working_set: WorkingSet, subproblem: NewtonSubproblem, level: float) -> tuple[float, int, float]:
    """Return the decrease in βᵀKβ/2, the cost in blocks read, and the level of the subproblem's solution."""
    low, high, values = (
        find_max_violator(working_set, CAN_INCREASE),
        find_max_violator(working_set, CAN_DECREASE),
        subproblem.values,
    )
    level = min(max(level, working_set.kernel_sums[low]), working_set.kernel_sums[high])
    centre = low if level - working_set.kernel_sums[low] > working_set.kernel_sums[high] - level else high
    squared_radius = _find_squared_radius(working_set, centre, level)
    count = _load_subproblem(working_set, subproblem, centre, squared_radius, level)
    if count < 2:
        return 0.0, _SUBPROBLEM_SETUP_COST, level
    level_change, passes = run_active_set_method(
        subproblem, count, _SUBPROBLEM_GAP_FRACTION * (working_set.kernel_sums[high] - working_set.kernel_sums[low])
    )
    gain, blocks = _apply_solution(working_set, values[SOURCE_ROW, :count], values[BETA, :count], level)
    update_nearby_minima(
        working_set,
        find_nearby_nodes(
            working_set, centre, (math.sqrt(squared_radius) + math.sqrt(GAUSSIAN_SQUARED_CUTOFF) + 1) ** 2
        ),
    )
    return (
        gain,
        _SUBPROBLEM_SETUP_COST + passes // _NEWTON_PASSES_PER_COST_UNIT + blocks // _KERNEL_BLOCKS_PER_COST_UNIT,
        level + level_change,
    )


@jit_inline
def _is_active(working_set: WorkingSet, point: int, level: float) -> bool:
    """Return whether `point` is free, or violates the optimality conditions at `level`."""
    can_decrease, can_increase = working_set.beta[point] > 0, working_set.beta[point] < working_set.upper_bounds[point]
    return bool(
        (can_decrease & can_increase) | (can_decrease if working_set.kernel_sums[point] > level else can_increase)
    )


@jit_no_alloc
def _collect_active_distances(working_set: WorkingSet, centre: int, squared_cutoff: float, level: float) -> int:
    """Write the squared distances of the active points within the cutoff to `kernel_row`, and return their count."""
    active_count, (first, last) = 0, find_nearby_nodes(working_set, centre, squared_cutoff)
    for node in working_set.nearby_nodes[first:last]:
        for offset in range(get_block_start(working_set, node), get_block_start(working_set, node + 1), LANE_COUNT):
            squared_distances = compute_squared_distances(working_set.columns, offset, working_set.points[centre])
            for i in range(LANE_COUNT):
                working_set.kernel_row[active_count] = get_lane(squared_distances, i)
                active_count += (get_lane(squared_distances, i) < squared_cutoff) & _is_active(
                    working_set, offset + i, level
                )
    return active_count


@jit_no_alloc
def _find_squared_radius(working_set: WorkingSet, centre: int, level: float) -> float:
    """Return a squared radius that contains nearly `SUBPROBLEM_SIZE` active points."""
    active_count = 0
    for squared_cutoff in GAUSSIAN_SQUARED_CUTOFF, 8 * GAUSSIAN_SQUARED_CUTOFF, 64 * GAUSSIAN_SQUARED_CUTOFF, np.inf:
        active_count = _collect_active_distances(working_set, centre, squared_cutoff, level)
        if active_count > SUBPROBLEM_SIZE:
            break
    if active_count <= SUBPROBLEM_SIZE:
        return np.inf
    low = high = 0.0
    for i in range(active_count):
        high = max(high, working_set.kernel_row[i])
    for _ in range(_MAX_BISECTIONS):
        middle, within = (low + high) / 2, 0
        for i in range(active_count):
            within += working_set.kernel_row[i] < middle
        low, high = (middle, high) if within <= SUBPROBLEM_SIZE else (low, middle)
        if SUBPROBLEM_SIZE - LANE_COUNT <= within <= SUBPROBLEM_SIZE:
            break
    return low


@jit_no_alloc
def _load_subproblem(
    working_set: WorkingSet, subproblem: NewtonSubproblem, centre: int, squared_radius: float, level: float
) -> int:
    """Copy the active points within `squared_radius` of `centre` into `subproblem`, and return their count."""
    values, count, (first, last) = subproblem.values, 0, find_nearby_nodes(working_set, centre, squared_radius)
    for node in working_set.nearby_nodes[first:last]:
        for offset in range(get_block_start(working_set, node), get_block_start(working_set, node + 1), LANE_COUNT):
            squared_distances = compute_squared_distances(working_set.columns, offset, working_set.points[centre])
            for point in range(offset, offset + LANE_COUNT):
                if (
                    get_lane(squared_distances, point - offset) < squared_radius
                    and _is_active(working_set, point, level)
                    and count < SUBPROBLEM_SIZE
                ):
                    values[BETA, count], values[UPPER_BOUND, count] = (
                        working_set.beta[point],
                        working_set.upper_bounds[point],
                    )
                    values[KERNEL_SUM, count], values[SOURCE_ROW, count] = working_set.kernel_sums[point] - level, point
                    for axis in range(len(working_set.columns)):
                        subproblem.columns[axis, count] = working_set.columns[axis, point]
                    count += 1
    return count


@jit_no_alloc
def _apply_solution(working_set: WorkingSet, points: Floats, betas: Floats, level: float) -> tuple[float, int]:
    """Set the β of `points` to `betas`. Return the decrease in βᵀKβ/2, and the number of blocks read."""
    gain, blocks = 0.0, 0
    for index in range(len(points)):
        point = int(points[index])
        change = betas[index] - working_set.beta[point]
        if change != 0:
            gain -= change * (working_set.kernel_sums[point] - level + change / 2)
            working_set.beta[point] = betas[index]
            first, last = find_nearby_nodes(working_set, point, compute_squared_cutoff(working_set, change))
            for node in working_set.nearby_nodes[first:last]:
                start = get_block_start(working_set, node)
                accumulate_block(
                    working_set.kernel_sums,
                    start,
                    evaluate_gaussian_block(working_set.columns, start, working_set.points[point]),
                    change,
                )
            blocks += last - first
    return gain, blocks
