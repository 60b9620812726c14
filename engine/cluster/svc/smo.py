"""Sequential minimal optimisation: each step moves weight from one point to the point where f is lowest."""

import numpy as np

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
from modescope.engine.core.simd import LANE_COUNT, broadcast, get_lane_indices, load_vector, reduce_min, select_le
from modescope.engine.core.simd_blocks import BLOCK_SIZE, accumulate_block, load_block, store_block
from modescope.engine.core.simd_exp import exp
from modescope.engine.density.gaussian_blocks import evaluate_gaussian_block

# Between points that nearly coincide, the curvature 2 − 2k is lost in rounding.
_MIN_CURVATURE = 1e-12
# Selecting the pair takes about as long as reading this many blocks.
_STEP_COST = 8
# Few steps move more weight than this multiple of the gap, so a kernel row computed for it is rarely recomputed.
_TYPICAL_STEP_PER_GAP = 30


@jit_no_alloc
def _compute_kernel_row(working_set: WorkingSet, point: int, change: float) -> tuple[int, int]:
    """Fill `kernel_row` for `point` within the cutoff for `change`. Return the span of its blocks in `nearby_nodes`."""
    span = find_nearby_nodes(working_set, point, compute_squared_cutoff(working_set, change))
    for node in working_set.nearby_nodes[span[0] : span[1]]:
        start = get_block_start(working_set, node)
        store_block(
            working_set.kernel_row,
            start,
            evaluate_gaussian_block(working_set.columns, start, working_set.points[point]),
        )
    return span


@jit_no_alloc
def _update_beta(working_set: WorkingSet, point: int, span: tuple[int, int], change: float) -> None:
    """Add `change` to the β whose kernel row is loaded. A step to the bound sets it exactly to the bound."""
    reaches_bound = change >= working_set.upper_bounds[point] - working_set.beta[point]
    working_set.beta[point] = (
        working_set.upper_bounds[point] if reaches_bound else max(working_set.beta[point] + change, 0.0)
    )
    for node in working_set.nearby_nodes[span[0] : span[1]]:
        start = get_block_start(working_set, node)
        accumulate_block(working_set.kernel_sums, start, load_block(working_set.kernel_row, start), change)
    update_nearby_minima(working_set, span)


@jit_inline
def _select_second_variable(working_set: WorkingSet, low: int, high: int, span: tuple[int, int]) -> int:
    """Return the point that maximises the gain (f − f_low)² / (1 − k) of moving weight to `low`."""
    floor = working_set.kernel_sums[low]
    # A lower bound on the gain of the point with maximum f, at any distance.
    best, partner = broadcast((working_set.kernel_sums[high] - floor) ** 2), broadcast(float(high))
    for node in working_set.nearby_nodes[span[0] : span[1]]:
        if -working_set.node_minima[CAN_DECREASE, node] <= floor:
            continue
        start = get_block_start(working_set, node)
        for offset in range(start, start + BLOCK_SIZE, LANE_COUNT):
            excess = select_le(
                load_vector(working_set.beta, offset), 0.0, 0.0, load_vector(working_set.kernel_sums, offset) - floor
            )
            gain = select_le(excess, 0.0, 0.0, excess * excess) / (
                (1.0 + _MIN_CURVATURE) - load_vector(working_set.kernel_row, offset)
            )
            best, partner = (
                select_le(gain, best, best, gain),
                select_le(gain, best, partner, get_lane_indices() + offset),
            )
    return int(reduce_min(select_le(-reduce_min(best * -1.0), best, partner, np.inf)))


@jit_no_alloc
def run_smo_steps(
    working_set: WorkingSet, target: float, max_steps: int, max_cost: int
) -> tuple[int, int, float, float, float]:
    """Run SMO steps until the gap is at most `target`, or `max_steps` or `max_cost` is reached.

    Return the step count, the cost in blocks read, the decrease in βᵀKβ/2, the level and the gap.
    """
    steps, cost, gain = 0, 0, 0.0
    while True:
        low, high = find_max_violator(working_set, CAN_INCREASE), find_max_violator(working_set, CAN_DECREASE)
        gap = working_set.kernel_sums[high] - working_set.kernel_sums[low] if min(low, high) >= 0 else 0.0
        if gap <= target or steps >= max_steps or cost >= max_cost:
            return steps, cost, gain, working_set.kernel_sums[low] + gap / 2, gap
        span = _compute_kernel_row(working_set, low, _TYPICAL_STEP_PER_GAP * gap)
        high = _select_second_variable(working_set, low, high, span)
        squared_distance = 0.0
        for axis in range(working_set.points.shape[1]):
            squared_distance += (working_set.points[low, axis] - working_set.points[high, axis]) ** 2
        slope, curvature = (
            working_set.kernel_sums[high] - working_set.kernel_sums[low],
            max(2 - 2 * exp(-squared_distance / 2), _MIN_CURVATURE),
        )
        change = min(slope / curvature, working_set.upper_bounds[low] - working_set.beta[low], working_set.beta[high])
        if change > _TYPICAL_STEP_PER_GAP * gap:
            span = _compute_kernel_row(working_set, low, change)
        _update_beta(working_set, low, span, change)
        _update_beta(working_set, high, _compute_kernel_row(working_set, high, change), -change)
        steps, cost = steps + 1, cost + 2 * (span[1] - span[0]) + _STEP_COST
        gain += change * (slope - change * curvature / 2)
