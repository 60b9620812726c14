"""Newton's method on a few hundred neighbouring points, for regions where f is nearly flat and SMO converges slowly.

It is the active-set method of Lawson and Hanson. Each free variable has a row of U, where UᵀU = K. A step moves towards
the minimum over the free variables. A variable that reaches a bound is fixed there permanently. At the minimum, the
variable that most violates the optimality conditions is freed.
"""

import math
from typing import NamedTuple

import numpy as np

from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.simd import LANE_COUNT, broadcast, load_vector, reduce_sum, store_vector
from modescope.engine.core.simd_blocks import (
    BLOCK_SIZE,
    accumulate_block,
    allocate_aligned,
    load_block,
    make_zero_block,
    multiply_add_block,
    round_up_to_blocks,
    store_block,
)
from modescope.engine.core.types import Floats, Indices
from modescope.engine.density.gaussian_blocks import evaluate_gaussian_block

# Added to the diagonal, and just above the kernel's own error, so that points that nearly coincide can be factored.
_RIDGE = 1e-11

BETA, UPPER_BOUND, KERNEL_SUM, SOURCE_ROW, _STEP = range(5)


class NewtonSubproblem(NamedTuple):
    """Preallocated buffers. Variables that are or have been free come first, in the order in which they were freed."""

    columns: Floats
    values: Floats
    """For each point: BETA, UPPER_BOUND, KERNEL_SUM, its SOURCE_ROW in the working set, and its step component."""
    cholesky_factor: Floats
    pivots: Indices
    """The point that each row of U belongs to."""
    solve_vectors: Floats
    """For each row of U, the solutions of Uᵀa = f and Uᵀe = 1 over the free points, and the step Uδ."""


def allocate_subproblem(size: int, dimensions: int) -> NewtonSubproblem:
    # A power-of-two row stride would cause cache conflict misses.
    width = round_up_to_blocks(size) + LANE_COUNT
    table, pivots = allocate_aligned(dimensions + 5 + width, width), np.empty(width, dtype=np.int64)
    table.fill(0.0)
    return NewtonSubproblem(table[:dimensions], table[dimensions:-width], table[-width:], pivots, np.empty((3, width)))


@jit_no_alloc
def run_active_set_method(subproblem: NewtonSubproblem, count: int, tolerance: float) -> tuple[float, int]:
    """Decrease βᵀKβ over the first `count` variables, whose KERNEL_SUM may be offset by a constant.

    Return the level, offset by the same constant, and the cost in passes over a block.
    """
    values, rank, cost = subproblem.values, 0, 0
    for point in range(count):
        if 0 < values[BETA, point] < values[UPPER_BOUND, point]:
            _swap_variables(subproblem, 0, point, rank)
            rank += 1
    # With no free variable, any one can define the level.
    freed = rank = max(rank, 1)
    for point in range(freed):
        if point % 4 == 0:
            _start_cholesky_rows(subproblem.cholesky_factor, point, point, count)
        _finish_cholesky_row(subproblem, point - point % 4, point, point, count)
        cost += point * (count - point) // (2 * BLOCK_SIZE)
    while True:
        level, blocking_row = _take_newton_step(subproblem, rank, freed, count)
        cost += 2 * rank * (count - rank // 2) // BLOCK_SIZE
        if blocking_row >= 0:
            _delete_cholesky_row(subproblem, blocking_row, rank, count)
            rank -= 1
            continue
        violator, max_violation = -1, tolerance
        for point in range(freed, count):
            excess = (values[KERNEL_SUM, point] - level) * (1 if values[BETA, point] > 0 else -1)
            if excess > max_violation:
                violator, max_violation = point, excess
        if violator < 0:
            return level, cost
        _swap_variables(subproblem, rank, violator, freed)
        _start_cholesky_rows(subproblem.cholesky_factor, rank, freed, count)
        _finish_cholesky_row(subproblem, rank, rank, freed, count)
        rank, freed = rank + 1, freed + 1


@jit_inline
def _swap_variables(subproblem: NewtonSubproblem, rank: int, a: int, b: int) -> None:
    for table in subproblem.columns, subproblem.values, subproblem.cholesky_factor[:rank]:
        for row in range(len(table)):
            table[row, a], table[row, b] = table[row, b], table[row, a]


@jit_no_alloc
def _start_cholesky_rows(factor: Floats, rank: int, point: int, count: int) -> None:
    """Set four rows from `rank` on to the part of four points' kernels that the rows before `rank` account for.

    Processing four at once reads those rows a quarter as often, and these reads dominate the run time.
    """
    width = factor.shape[1]
    for offset in range(point - point % BLOCK_SIZE, count, BLOCK_SIZE):
        a = b = c = d = make_zero_block()
        for k in range(rank):
            row, scales = load_block(factor, k * width + offset), factor[np.uint64(k), np.uint64(point) :]
            a, b = multiply_add_block(a, row, scales[0]), multiply_add_block(b, row, scales[1])
            c, d = multiply_add_block(c, row, scales[2]), multiply_add_block(d, row, scales[3])
        for index, sums in enumerate((a, b, c, d)):
            store_block(factor, (rank + index) * width + offset, sums)


@jit_no_alloc
def _finish_cholesky_row(subproblem: NewtonSubproblem, first: int, rank: int, point: int, count: int) -> None:
    """Complete row `rank` of U for `point`. The rows before `first` are already accumulated in it."""
    columns, values, factor, pivots, solve_vectors = subproblem
    width, squared_norm, a, e = factor.shape[1], 1.0, values[KERNEL_SUM, point], 1.0
    for k in range(rank):
        above = factor[k, point]
        squared_norm, a, e = (
            squared_norm - above * above,
            a - above * solve_vectors[0, k],
            e - above * solve_vectors[1, k],
        )
    pivot = math.sqrt(max(squared_norm, 0.0) + _RIDGE)
    for offset in range(point - point % BLOCK_SIZE, count, BLOCK_SIZE):
        row = multiply_add_block(
            evaluate_gaussian_block(columns, offset, columns[:, point]), load_block(factor, rank * width + offset), -1.0
        )
        for k in range(first, rank):
            row = multiply_add_block(row, load_block(factor, k * width + offset), -factor[k, point])
        store_block(factor, rank * width + offset, multiply_add_block(make_zero_block(), row, 1 / pivot))
    factor[rank, point], pivots[rank], solve_vectors[0, rank], solve_vectors[1, rank] = (
        pivot,
        point,
        a / pivot,
        e / pivot,
    )


@jit_no_alloc
def _delete_cholesky_row(subproblem: NewtonSubproblem, deleted_row: int, rank: int, count: int) -> None:
    """Apply Givens rotations to the later rows, so that U is triangular without `deleted_row`."""
    _, _, factor, pivots, solve_vectors = subproblem
    width = factor.shape[1]
    for k in range(deleted_row, rank - 1):
        point = pivots[k] = pivots[k + 1]
        scale = 1 / math.sqrt(factor[k, point] ** 2 + factor[k + 1, point] ** 2)
        cosine, sine = factor[k, point] * scale, factor[k + 1, point] * scale
        for offset in range(k * width + point - point % LANE_COUNT, k * width + count, LANE_COUNT):
            upper, lower = load_vector(factor, offset), load_vector(factor, offset + width)
            store_vector(factor, offset, upper * cosine + lower * sine)
            store_vector(factor, offset + width, lower * cosine - upper * sine)
        for side in range(2):
            upper, lower = solve_vectors[side, k], solve_vectors[side, k + 1]
            solve_vectors[side, k], solve_vectors[side, k + 1] = (
                upper * cosine + lower * sine,
                lower * cosine - upper * sine,
            )


@jit_no_alloc
def _take_newton_step(subproblem: NewtonSubproblem, rank: int, freed: int, count: int) -> tuple[float, int]:
    """Step towards the minimum. Return the level there, and the row of the first variable to reach a bound, or −1."""
    _, values, factor, pivots, solve_vectors = subproblem
    beta, step, width, along, squared_norm = values[BETA], values[_STEP], factor.shape[1], 0.0, 0.0
    for k in range(rank):
        along, squared_norm = along + solve_vectors[0, k] * solve_vectors[1, k], squared_norm + solve_vectors[1, k] ** 2
    level, drift = along / squared_norm, 0.0
    for point in range(len(step)):
        step[point] = 0.0
    for k in range(rank - 1, -1, -1):
        # The next few terms are added as scalars: a vector load of values just stored would stall.
        point, sums, known = pivots[k], broadcast(0.0), 0.0
        vector_start = point - point % LANE_COUNT + LANE_COUNT
        for offset in range(vector_start, freed, LANE_COUNT):
            sums = sums + load_vector(factor, k * width + offset) * load_vector(step, offset)
        later = k + 1
        while later < rank and pivots[later] < vector_start:
            known += factor[k, pivots[later]] * step[pivots[later]]
            later += 1
        solve_vectors[2, k] = level * solve_vectors[1, k] - solve_vectors[0, k]
        step[point] = (solve_vectors[2, k] - reduce_sum(sums) - known) / factor[k, point]
        drift += step[point]
    step_fraction, blocking_row = 1.0, -1
    for k in range(rank):
        point = pivots[k]
        step[point] -= drift / rank
        distance_to_bound = values[UPPER_BOUND, point] - beta[point] if step[point] > 0 else beta[point]
        if distance_to_bound < step_fraction * abs(step[point]):
            step_fraction, blocking_row = distance_to_bound / abs(step[point]), k
    for k in range(rank):
        point = pivots[k]
        beta[point] = min(max(beta[point] + step_fraction * step[point], 0.0), values[UPPER_BOUND, point])
        solve_vectors[0, k] += step_fraction * solve_vectors[2, k]
    if blocking_row >= 0:
        point = pivots[blocking_row]
        beta[point] = values[UPPER_BOUND, point] if step[point] > 0 else 0.0
    for offset in range(freed - freed % BLOCK_SIZE, count, BLOCK_SIZE):
        increment = make_zero_block()
        for k in range(rank):
            increment = multiply_add_block(increment, load_block(factor, k * width + offset), solve_vectors[2, k])
        accumulate_block(values[KERNEL_SUM], offset, increment, step_fraction)
    return level, blocking_row
