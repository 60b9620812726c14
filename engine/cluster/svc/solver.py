"""The dual of the smallest sphere: minimise βᵀKβ subject to Σ β = 1 and 0 ≤ β ≤ C, on whitened points.

With f = Kβ, the optimum has a level such that f ≥ level where β < C, and f ≤ level where β > 0. The gap is the maximum
violation of these two conditions.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from modescope.engine.cluster.svc.gaussian_sum import GaussianSum, build_gaussian_sum, evaluate_blockwise
from modescope.engine.cluster.svc.newton import NewtonSubproblem, allocate_subproblem
from modescope.engine.cluster.svc.smo import run_smo_steps
from modescope.engine.cluster.svc.subproblem import SUBPROBLEM_SIZE, solve_subproblem
from modescope.engine.cluster.svc.working_set import build_working_set
from modescope.engine.cluster.svc.working_set_selection import select_working_set
from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.parallel_arrays import find_rows_where, map_slices, put_rows, take_rows
from modescope.engine.core.types import Floats, Indices, Mask, Points

# Inside, f is nearly flat, and a gap of 1e-5 can still change the clusters. At this gap the initial β has no effect.
GAP_TOLERANCE = 1e-9
# The problem is shrunk to the points near the level once they are below this fraction of all points.
_SHRINKING_FRACTION = 0.5
# A working set is solved until its gap is this fraction of the global gap: other points then dominate.
_WORKING_SET_GAP_FRACTION = 0.07
# If the working set has all points, a round ends only to shrink away those that are then far from the level.
_FULL_SET_GAP_FRACTION = 1e-5
# Within a round, updates of f below this fraction of the target gap are skipped. f is recomputed exactly afterwards.
_MIN_UPDATE_FRACTION = 3e-4
# SMO steps between two Newton subproblems: enough to free the violators that the last one left.
_MIN_SMO_STEPS = 64
# While the gap exceeds this fraction of the level, SMO is efficient, and a subproblem would fix most of its variables.
_MAX_NEWTON_RELATIVE_GAP = 0.05
# A subproblem also accelerates later SMO steps, so it is used until its gain per cost is lower by this factor.
_NEWTON_GAIN_FACTOR = 16
# Blocks of points read between two cancellation checks or reports: about 10 ms.
_MAX_COST_PER_REPORT = 300_000
# A β this close to a bound, relative to its upper bound or to f, differs by rounding only, and must not set the level.
_BOUND_TOLERANCE = 1e-10


class _StepReport(NamedTuple):
    step_count: int
    """Since the last report."""
    level: float
    gap: float
    changed_rows: Indices = np.empty(0, dtype=np.int64)
    """The rows whose β those steps changed."""


class _DualState(NamedTuple):
    """A subset of the variables. `kernel_sums` is f, including the contributions of all other points."""

    points: Points
    upper_bounds: Floats
    beta: Floats
    kernel_sums: Floats

    def select_rows(self, rows: Indices) -> _DualState:
        return _DualState(*(take_rows(values, rows) for values in self))

    def snap_to_bounds(self) -> tuple[float, float]:
        """Snap β to nearby bounds. Return the minimum f where β can increase, and the maximum where it can decrease."""
        ranges = map_slices(
            len(self.beta),
            lambda offset: _snap_to_bounds(self.upper_bounds[offset], self.beta[offset], self.kernel_sums[offset]),
        )
        return min(low for low, _ in ranges), max(high for _, high in ranges)

    def find_active_rows(self, floor: float, ceiling: float) -> Indices:
        """Return the rows where β can decrease and f > `floor`, or β can increase and f < `ceiling`."""

        def is_between(part: slice) -> Mask:
            beta, kernel_sums = self.beta[part], self.kernel_sums[part]
            return ((beta > 0) & (kernel_sums > floor)) | ((beta < self.upper_bounds[part]) & (kernel_sums < ceiling))

        return find_rows_where(len(self.beta), is_between)

    def update_kernel_sums(self, change: GaussianSum) -> None:
        np.add(self.kernel_sums, evaluate_blockwise(change, self.points), out=self.kernel_sums)


class SolverProgress(NamedTuple):
    step_count: int
    level: float
    fraction_done: float


def compute_tolerance_scale(level: float) -> float:
    """Return the scale of the differences in f, which under a very wide kernel is close to 1 everywhere."""
    return level * max(1 - level, 0.01)


def solve_dual(
    points: Points, upper_bounds: Floats, beta: Floats, stepwise: bool = False, tolerance: float = GAP_TOLERANCE
) -> Iterator[SolverProgress]:
    """Optimise `beta` in place, and yield progress periodically. Only the last report has `fraction_done` = 1.

    `points` should be in spatial order. With `stepwise`, the first steps are reported individually.
    """
    steps, done, subproblem = 0, 0.0, allocate_subproblem(min(SUBPROBLEM_SIZE, len(points)), points.shape[1])
    state = _DualState(points, upper_bounds, beta, evaluate_blockwise(build_gaussian_sum(points, beta), points))
    for report in _solve_with_shrinking(state, subproblem, tolerance, stepwise):
        steps, relative_gap = (
            steps + report.step_count,
            max(report.gap / compute_tolerance_scale(report.level), tolerance),
        )
        done = max(done, min(math.log(relative_gap) / math.log(tolerance), 0.99))
        yield SolverProgress(steps, report.level, done)
    yield SolverProgress(steps, report.level, 1.0)


def _solve_with_shrinking(
    state: _DualState, subproblem: NewtonSubproblem, tolerance: float, stepwise: bool
) -> Iterator[_StepReport]:
    """Optimise successive subsets, with the other variables fixed, until the global gap is within `tolerance`."""
    while True:
        low, high = state.snap_to_bounds()
        level, gap = (low + high) / 2 if low < np.inf else high, high - low
        yield _StepReport(0, level, gap)
        if gap <= (target_gap := tolerance * compute_tolerance_scale(level)):
            return
        rows = state.find_active_rows(low - gap, high + gap)
        if len(rows) < _SHRINKING_FRACTION * len(state.beta):
            subset = state.select_rows(rows)
            reports = _solve_with_shrinking(subset, subproblem, tolerance, stepwise)
        else:
            rows = select_working_set(*state, low - gap / 4, high + gap / 4)
            subset = state.select_rows(rows)
            reports = _optimise_working_set(
                subset,
                subproblem,
                level,
                max(
                    target_gap / 2,
                    gap * (_WORKING_SET_GAP_FRACTION if len(rows) < len(state.beta) else _FULL_SET_GAP_FRACTION),
                ),
                stepwise,
            )
        before = take_rows(state.beta, rows)
        for report in reports:
            state.beta[rows[report.changed_rows]] = subset.beta[report.changed_rows]
            yield report._replace(changed_rows=rows[report.changed_rows])
        put_rows(subset.beta, rows, state.beta)
        state.update_kernel_sums(build_gaussian_sum(subset.points, subset.beta - before))


def _optimise_working_set(
    subset: _DualState, subproblem: NewtonSubproblem, level: float, target: float, stepwise: bool
) -> Iterator[_StepReport]:
    """Alternate batches of SMO steps with Newton subproblems, at a rate set by their relative gain per cost."""
    working_set, count = build_working_set(*subset, _MIN_UPDATE_FRACTION * target), len(subset.beta)
    batch_size, steps, unreported, unreported_cost = _MIN_SMO_STEPS, 0, 0, 0
    while True:
        raise_if_cancelled()
        budget = min(batch_size, steps // 4 + 1) if stepwise else batch_size
        taken, cost, gain, middle, gap = run_smo_steps(
            working_set, target, budget, _MAX_COST_PER_REPORT // (1 + len(working_set.columns) // 8)
        )
        steps, unreported, unreported_cost = steps + taken, unreported + taken, unreported_cost + cost
        if gap <= target or stepwise or unreported_cost > _MAX_COST_PER_REPORT:
            changed = np.flatnonzero(working_set.beta[:count] != subset.beta)
            subset.beta[changed] = working_set.beta[changed]
            yield _StepReport(unreported, middle, gap, changed)
            unreported = unreported_cost = 0
        if gap <= target:
            return
        if budget == batch_size and gap < _MAX_NEWTON_RELATIVE_GAP * level:
            newton_gain, newton_cost, reached = solve_subproblem(working_set, subproblem, level)
            level, is_worthwhile = (level + reached) / 2, newton_gain / newton_cost * _NEWTON_GAIN_FACTOR > gain / cost
            batch_size = max(batch_size // 2, _MIN_SMO_STEPS) if is_worthwhile else 2 * taken


@jit_no_alloc
def _snap_to_bounds(upper_bounds: Floats, beta: Floats, kernel_sums: Floats) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for i in range(len(beta)):
        bound_tolerance = _BOUND_TOLERANCE * min(upper_bounds[i], kernel_sums[i])
        beta[i] = (
            0.0
            if beta[i] < bound_tolerance
            else upper_bounds[i]
            if beta[i] > upper_bounds[i] - bound_tolerance
            else beta[i]
        )
        low = min(low, kernel_sums[i] if beta[i] < upper_bounds[i] else np.inf)
        high = max(high, kernel_sums[i] if beta[i] > 0 else -np.inf)
    return low, high
