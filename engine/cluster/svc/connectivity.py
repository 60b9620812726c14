"""Whether a path stays inside f ≥ level. Segments are certified by lower bounds, not sampled, so no gap is missed."""

import math

import numpy as np

from modescope.engine.cluster.svc.gaussian_sum import (
    GaussianSum,
    GaussianSumWorkspace,
    allocate_workspace,
    evaluate_at_point,
    evaluate_with_gradient,
    run_balanced_chunks,
)
from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.parallel_arrays import compute_by_slices
from modescope.engine.core.types import Floats, Indices, Mask, Points

type EvaluatedPoints = Floats
"""Shape (n, 2d + 1): each row is a point, then the gradient of f there, then f."""
type BisectionStack = tuple[EvaluatedPoints, GaussianSumWorkspace]
"""Per-thread buffers for `is_pair_connected`: the pending segment ends, and a workspace to evaluate f."""

# A straight segment is certified well before this depth. A path with detours that reaches it is abandoned.
_MAX_BISECTION_DEPTH = 40
# A path with this many detours is not converging, and a pair nearer to the bottleneck is more likely to connect.
_MAX_DETOURS = 24
# This many ascent steps, each at most this long, cover the kernel's width.
_MAX_ASCENT_STEPS, _MAX_STEP_LENGTH = 12, 0.5
# A point still outside after this many mean-shift steps is in the basin of a mode below the level.
_MAX_MEAN_SHIFT_STEPS = 12
# Points evaluated at once: few enough to fit in the CPU cache.
_POINTS_PER_BATCH = 1 << 16


def evaluate_points(gaussian_sum: GaussianSum, points: Points) -> EvaluatedPoints:
    kernel_sums, gradient = evaluate_with_gradient(gaussian_sum, points)
    return np.concatenate([points, gradient, kernel_sums[:, None]], axis=1)


def find_inside_points(gaussian_sum: GaussianSum, level: float, points: Points) -> tuple[Indices, EvaluatedPoints]:
    """Return the indices of the points with f ≥ `level`, and their `EvaluatedPoints` rows."""
    rows, vertices, count = np.empty(len(points), dtype=np.int64), np.empty((len(points), 2 * points.shape[1] + 1)), 0
    for start in range(0, len(points), _POINTS_PER_BATCH):
        batch = evaluate_points(gaussian_sum, points[start : start + _POINTS_PER_BATCH])
        inside = np.flatnonzero(batch[:, -1] >= level)
        rows[count : count + len(inside)] = start + inside
        vertices[count : count + len(inside)] = batch.take(inside, axis=0)
        count += len(inside)
    return rows[:count], vertices[:count]


def get_positions(vertices: EvaluatedPoints) -> Points:
    return compute_by_slices(len(vertices), lambda part: np.ascontiguousarray(vertices[part, : vertices.shape[1] // 2]))


def apply_mean_shift_step(gaussian_sum: GaussianSum, vertices: EvaluatedPoints) -> EvaluatedPoints:
    """Take one mean-shift step. Along it f never falls below its initial value, so no point leaves its component."""
    return evaluate_points(
        gaussian_sum, get_positions(vertices) + vertices[:, vertices.shape[1] // 2 : -1] / vertices[:, -1:]
    )


def ascend_to_level(gaussian_sum: GaussianSum, level: float, vertices: EvaluatedPoints) -> EvaluatedPoints:
    """Apply mean-shift steps to each vertex until f ≥ `level`, and return the vertices that reach it."""
    for _ in range(_MAX_MEAN_SHIFT_STEPS):
        outside = np.flatnonzero(vertices[:, -1] < level)
        if not len(outside):
            break
        vertices[outside] = apply_mean_shift_step(gaussian_sum, vertices[outside])
    return vertices.compress(vertices[:, -1] >= level, axis=0)


def allocate_bisection_stack(gaussian_sum: GaussianSum) -> BisectionStack:
    return np.empty((_MAX_BISECTION_DEPTH + 2, 2 * len(gaussian_sum.columns) - 1)), allocate_workspace(gaussian_sum)


@jit_inline
def _is_segment_certified(a: Floats, b: Floats, level: float) -> bool:
    """Return whether f and its gradient at the inside points `a` and `b` prove that their segment is inside."""
    dimensions = len(a) // 2
    squared_length = derivative_a = derivative_b = 0.0
    for axis in range(dimensions):
        step = b[axis] - a[axis]
        squared_length += step * step
        derivative_a, derivative_b = (
            derivative_a + step * a[dimensions + axis],
            derivative_b - step * b[dimensions + axis],
        )
    f_a, f_b = a[-1], b[-1]
    if squared_length < 4:
        # Along any line f⁗ ≥ −6f, which bounds how far f falls below the cubic through the two ends. That gives a
        # quartic, which is bounded below by the minimum Bézier coefficient of its two halves.
        error_bound = max(f_a, f_b) * (1 + squared_length / 6) * squared_length * squared_length / 24
        b1, b2, b3 = (
            f_a + derivative_a / 4,
            (f_a + f_b) / 2 + (derivative_a + derivative_b) / 6 - error_bound,
            f_b + derivative_b / 4,
        )
        left, right = (f_a + 2 * b1 + b2) / 4, (b2 + 2 * b3 + f_b) / 4
        middle = (b1 + 2 * b2 + b3) / 4
        if min((f_a + b1) / 2, left, (left + middle) / 2, (middle + right) / 2, right, (b3 + f_b) / 2) >= level:
            return True
    # log f + ‖x‖²/2 is convex, so its tangent at each end bounds f from below by a Gaussian. This has more range.
    s_a, s_b = derivative_a / f_a, derivative_b / f_b
    from_a = s_a + math.sqrt(s_a * s_a + 2 * squared_length * math.log(max(f_a / level, 1.0)))
    from_b = s_b + math.sqrt(s_b * s_b + 2 * squared_length * math.log(max(f_b / level, 1.0)))
    return bool(from_a + from_b >= squared_length)


@jit_no_alloc
def _ascend_in_normal_plane(
    gaussian_sum: GaussianSum,
    level: float,
    vertex: Floats,
    a: Floats,
    b: Floats,
    move: Floats,
    workspace: GaussianSumWorkspace,
) -> None:
    """Maximise log f from `vertex`, in the hyperplane through it that is normal to the segment from `a` to `b`."""
    dimensions = len(vertex) // 2
    x, gradient = vertex[:dimensions], vertex[dimensions:-1]
    squared_length = predicted_gain = squared_step = 0.0
    for axis in range(dimensions):
        squared_length += (b[axis] - a[axis]) ** 2
        move[axis] = 0.0
    for iteration in range(_MAX_ASCENT_STEPS):
        if vertex[-1] <= level * 1e-6:
            return
        projection = squared_gradient = final_slope = 0.0
        for axis in range(dimensions):
            projection += gradient[axis] * (b[axis] - a[axis]) / squared_length
        for axis in range(dimensions):
            shift = (gradient[axis] - projection * (b[axis] - a[axis])) / vertex[-1]
            squared_gradient, final_slope, move[axis] = (
                squared_gradient + shift * shift,
                final_slope + shift * move[axis],
                shift,
            )
        # A mean-shift step is short where f is flat, so it is scaled by the curvature estimated on the last step.
        step_scale = (
            1.0
            if iteration == 0
            else squared_step / (predicted_gain - final_slope)
            if predicted_gain > final_slope
            else np.inf
        )
        if squared_gradient == 0 or (
            iteration and step_scale * squared_gradient < 0.1 * abs(math.log(vertex[-1] / level))
        ):
            return
        step_scale = min(step_scale, min(_MAX_STEP_LENGTH, math.sqrt(squared_length)) / math.sqrt(squared_gradient))
        predicted_gain, squared_step = step_scale * squared_gradient, step_scale * step_scale * squared_gradient
        for axis in range(dimensions):
            move[axis] *= step_scale
            x[axis] += move[axis]
        vertex[-1] = evaluate_at_point(gaussian_sum, x, gradient, workspace)


@jit_no_alloc
def is_pair_connected(
    gaussian_sum: GaussianSum, level: float, a: Floats, b: Floats, allow_detours: bool, stack: BisectionStack
) -> bool:
    """Return whether the segment between the inside points `a` and `b` is inside.

    With `allow_detours`, an outside midpoint is moved by gradient ascent, and the result is whether a path was found.
    """
    if _is_segment_certified(a, b, level):
        return True
    pending, workspace = stack
    dimensions, current, depth, detour_count = len(a) // 2, pending[-1], 1, 0
    for i in range(len(a)):
        current[i], pending[0, i] = a[i], b[i]
    while depth < _MAX_BISECTION_DEPTH:
        middle, end = pending[depth], pending[depth - 1]
        for axis in range(dimensions):
            middle[axis] = (current[axis] + end[axis]) / 2
        middle[-1] = evaluate_at_point(gaussian_sum, middle[:dimensions], middle[dimensions:-1], workspace)
        if middle[-1] < level and allow_detours and detour_count < _MAX_DETOURS:
            _ascend_in_normal_plane(gaussian_sum, level, middle, current, end, pending[-2], workspace)
            detour_count += 1
        if middle[-1] < level:
            return False
        depth += 1
        while _is_segment_certified(current, pending[depth - 1], level):
            depth -= 1
            if depth == 0:
                return True
            for i in range(len(a)):
                current[i] = pending[depth, i]
    return False


def compute_pairs_per_chunk(gaussian_sum: GaussianSum, allow_detours: bool) -> int:
    """Return how many pairs can be tested in about 10 ms."""
    return max((300_000 if allow_detours else 3_000_000) // gaussian_sum.terms_per_query, 1)


def check_pairs_connected(
    gaussian_sum: GaussianSum,
    level: float,
    starts: EvaluatedPoints,
    ends: EvaluatedPoints,
    pairs: Indices,
    allow_detours: bool = False,
) -> Mask:
    """Evaluate `is_pair_connected` for each row of `pairs`: an index into `starts` and an index into `ends`."""
    is_connected = np.empty(len(pairs), dtype=np.bool_)

    def process_chunk(first: int, last: int) -> None:
        stack = allocate_bisection_stack(gaussian_sum)
        _check_pair_chunk(
            gaussian_sum, level, starts, ends, pairs[first:last], allow_detours, is_connected[first:last], stack
        )

    run_balanced_chunks(process_chunk, len(pairs), compute_pairs_per_chunk(gaussian_sum, allow_detours))
    return is_connected


@jit_no_alloc
def _check_pair_chunk(
    gaussian_sum: GaussianSum,
    level: float,
    starts: EvaluatedPoints,
    ends: EvaluatedPoints,
    pairs: Indices,
    allow_detours: bool,
    is_connected: Mask,
    stack: BisectionStack,
) -> None:
    for i in range(len(pairs)):
        is_connected[i] = is_pair_connected(
            gaussian_sum, level, starts[pairs[i, 0]], ends[pairs[i, 1]], allow_detours, stack
        )
