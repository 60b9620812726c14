"""The sum f(x) = Σ w_i k(‖x − p_i‖²) over whitened points, in any dimension."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.parallel import CPU_COUNT, map_chunks
from modescope.engine.core.simd import LANE_COUNT
from modescope.engine.core.simd_exp import MIN_EXPONENT
from modescope.engine.core.types import Floats, Indices, MappedPoints, Points
from modescope.engine.density.kernels import SQUARED_SUPPORT_RADIUS, Kernel, KernelCoefficients, get_kernel
from modescope.engine.density.range_sum import allocate_range_sum_workspace, evaluate_range_sum
from modescope.engine.density.spline_grid import EMPTY_SPLINE_GRID, SplineGrid, build_spline_grid, evaluate_spline_grid
from modescope.engine.density.tree_sum import evaluate_tree_sum
from modescope.engine.spatial.kdtree import STOP, KDTree, build_kdtree
from modescope.engine.spatial.kdtree_queries import Workspace, allocate_tree_workspace, query_nearest
from modescope.engine.spatial.prefix_sum_index import PrefixSumIndex, build_prefix_sum_index

# Coordinates that one chunk of queries may have to read: at most about 20 ms, and at least enough to amortise a task.
_MAX_CHUNK_WORK, _MIN_CHUNK_WORK = 60_000_000, 1_000_000
# A query costs about as much as reading this many coordinates, even when it reads none.
QUERY_OVERHEAD = 100
# An exact Gaussian sum under this fraction of the total weight is recomputed with a wider cutoff, for precision.
_MIN_RELATIVE_SUM = 1e-6
# Under this fraction of the total weight, a Gaussian sum may have lost terms to MIN_EXPONENT.
_MIN_UNSCALED_SUM = 1e-100
# The t beyond which an approximate Gaussian sum drops a point, whose k is then under 1e-8.
_APPROXIMATE_SQUARED_CUTOFF = 37.0
# Points are summed so much faster than boxes are tested that large leaves are faster.
_LEAF_SIZE = 128


class KernelSumData(NamedTuple):
    """A kernel sum's inputs to JIT functions. Each point is in exactly one of the three data structures."""

    tree: KDTree
    spline_grid: SplineGrid
    prefix_sum_index: PrefixSumIndex | None
    """With None, JIT functions are compiled without the range-sum code, which halves the first start's compile time."""
    coefficients: KernelCoefficients
    squared_cutoff: float


def allocate_workspace(data: KernelSumData) -> Workspace:
    """Return the per-thread buffers for `evaluate_kernel_sum`."""
    return (
        allocate_tree_workspace(data.tree)
        if data.prefix_sum_index is None
        else allocate_range_sum_workspace(data.prefix_sum_index)
    )


class KernelSum:
    """A weighted kernel sum. Queries are thread-safe."""

    def __init__(self, kernel: Kernel, data: KernelSumData, min_accurate_sum: float) -> None:
        self.kernel, self.data, self._min_accurate_sum = kernel, data, min_accurate_sum

    @cached_property
    def typical_weight(self) -> float:
        """The weight of a typical point: a sum of weight m has a standard error of √(m · typical_weight)."""
        weights = self.data.tree.columns[-1]
        return float(weights @ weights / weights.sum()) if weights.any() else 1.0

    @property
    def work_per_query(self) -> int:
        """The approximate maximum number of coordinates that a query reads."""
        if self.data.prefix_sum_index is None:
            return self.data.tree.columns.size + QUERY_OVERHEAD
        simd_groups = self.data.prefix_sum_index.simd_groups
        return LANE_COUNT * int(simd_groups.size ** (1 - 1 / simd_groups.shape[1])) + QUERY_OVERHEAD

    def evaluate(self, queries: Points) -> Floats:
        """Return Σ w k(t) at each query."""
        return self.evaluate_with_shift_terms(queries)[0]

    def evaluate_with_shift(self, queries: Points) -> tuple[Floats, Points]:
        """Return Σ w k(t) and the mean-shift vector, which is 0 where Σ w g is 0."""
        kernel_sum, shift_denominator, shift_numerator = self.evaluate_with_shift_terms(queries)
        return kernel_sum, shift_numerator / np.where(shift_denominator > 0, shift_denominator, np.inf)[:, None]

    def evaluate_with_shift_terms(self, queries: Points) -> tuple[Floats, Floats, Points]:
        """Return Σ w k, Σ w g and Σ w g (p − x). The last is half the gradient of the first."""
        queries = self._validate_queries(queries)
        kernel_sum, shift_denominator, shift_numerator = (
            np.empty(len(queries)),
            np.empty(len(queries)),
            np.empty_like(queries),
        )

        def process_chunk(start: int, stop: int) -> None:
            part, workspace = slice(start, stop), allocate_workspace(self.data)
            _evaluate_queries(
                self.data,
                self._min_accurate_sum,
                queries[part],
                kernel_sum[part],
                shift_denominator[part],
                shift_numerator[part],
                workspace,
            )

        map_chunks(process_chunk, len(queries), self._get_chunk_size(len(queries)))
        return kernel_sum, shift_denominator, shift_numerator

    def _validate_queries(self, queries: Points) -> Points:
        dimensions = len(self.data.tree.columns) - 1
        if queries.ndim != 2 or queries.shape[1] != dimensions:
            raise ValueError(f"queries must have {dimensions} columns, as the points do, got shape {queries.shape}.")
        return np.require(queries, np.float64, ["C", "W"])

    def _get_chunk_size(self, query_count: int) -> int:
        return max(
            min(query_count // (4 * CPU_COUNT), _MAX_CHUNK_WORK // self.work_per_query),
            _MIN_CHUNK_WORK // self.work_per_query,
            1,
        )


class ExactKernelSum(KernelSum):
    """The exact sum. Weights are not negative, and None means 1 for each point."""

    def __init__(self, points: Points, weights: Floats | None, kernel: Kernel | str = "gaussian") -> None:
        kernel = get_kernel(kernel) if isinstance(kernel, str) else kernel
        self.tree = build_kdtree(points, weights, _LEAF_SIZE)
        min_accurate_sum = _MIN_RELATIVE_SUM * float(self.tree.moments[0, 0]) if kernel.is_gaussian else 0.0
        super().__init__(
            kernel,
            KernelSumData(
                self.tree,
                EMPTY_SPLINE_GRID,
                None,
                kernel.coefficients,
                kernel.cutoff_radius**2 * SQUARED_SUPPORT_RADIUS,
            ),
            min_accurate_sum,
        )

    def evaluate_scaled(self, queries: Points) -> tuple[Floats, Floats, Points]:
        """Return ln s, Σ w k / s and Σ w g (p − x) / s, with a scale s for each query that prevents underflow.

        Every weight must be positive.
        """
        queries = self._validate_queries(queries)
        sums, _, shift_numerators = self.evaluate_with_shift_terms(queries)
        log_scales = np.zeros(len(queries))
        rows = np.flatnonzero(sums < _MIN_UNSCALED_SUM * self.tree.moments[0, 0])
        if not self.kernel.is_gaussian or not len(rows):
            return log_scales, sums, shift_numerators
        offsets, weights = self.find_nearest(queries[rows])[1][:, 0] ** 2, self.tree.columns[-1, : len(self.tree.rows)]
        # Beyond this margin, all the points together are negligible beside the nearest one.
        margin = self.data.squared_cutoff + 2 * math.log(weights.sum() / weights.min())

        def sum_chunk(start: int, stop: int) -> None:
            part = slice(start, stop)
            _evaluate_with_offsets(
                self.tree,
                margin,
                queries,
                rows[part],
                offsets[part],
                sums,
                shift_numerators,
                allocate_workspace(self.data),
            )

        map_chunks(sum_chunk, len(rows), self._get_chunk_size(len(rows)))
        # Rounding in a huge squared distance can exceed the margin, and the sum is then its nearest term.
        log_scales[rows], sums[rows] = -offsets / 2, np.fmax(sums[rows], weights.min())
        return log_scales, sums, shift_numerators

    def find_nearest(
        self, queries: Points, count: int = 1, max_distance: float | Floats = np.inf
    ) -> tuple[Indices, Floats]:
        """Return the rows of the `count` nearest points and their distances, nearest first, as (queries, count).

        `max_distance` is a scalar, or has shape (queries, 1). Where fewer lie in range, the row is −1 and the distance
        is infinite.
        """
        queries = self._validate_queries(queries)
        rows, squared_distances = (
            np.full((len(queries), count), -1),
            np.full((len(queries), count), np.square(max_distance), float),
        )

        def process_chunk(start: int, stop: int) -> None:
            part = slice(start, stop)
            query_nearest(
                self.tree, queries[part], rows[part], squared_distances[part], allocate_tree_workspace(self.data.tree)
            )

        map_chunks(process_chunk, len(queries), self._get_chunk_size(len(queries)))
        return rows, np.where(rows < 0, np.inf, np.sqrt(squared_distances))


class ApproximateKernelSum(KernelSum):
    """Exact for the compact kernels. A Gaussian sum is accurate to about 1e-6 near the points, and 0 far from them."""

    def __init__(self, points: Points | MappedPoints, weights: Floats | None, kernel: Kernel) -> None:
        """Mapped points all go into the tree, which is then the only copy of them."""
        weights = None if weights is None else np.require(weights, np.float64, ["C", "W"])
        spline_grid, prefix_sum_index, remaining_rows = EMPTY_SPLINE_GRID, None, None
        if not isinstance(points, MappedPoints):
            points = np.require(points, np.float64, ["C", "W"])
            if kernel.is_gaussian:
                spline_grid, remaining_rows = build_spline_grid(points, weights)
            # Prefix sums of weights would lose small weights to cancellation against large ones.
            elif (
                kernel.is_flat and weights is None and (prefix_sum_index := build_prefix_sum_index(points)) is not None
            ):
                points = points[:0]
        if remaining_rows is not None:
            points, weights = points[remaining_rows], None if weights is None else weights[remaining_rows]
        squared_cutoff = _APPROXIMATE_SQUARED_CUTOFF if kernel.is_gaussian else SQUARED_SUPPORT_RADIUS
        tree = build_kdtree(points, weights, _LEAF_SIZE, store_rows=False)
        super().__init__(
            kernel, KernelSumData(tree, spline_grid, prefix_sum_index, kernel.coefficients, squared_cutoff), 0.0
        )


@jit_inline
def _evaluate_optional_range_sum(
    prefix_sum_index: PrefixSumIndex | None, x: Floats, shift_numerator: Floats, workspace: Workspace
) -> tuple[float, float, int]:
    """A separate function, because numba prunes a branch on None only if it tests an argument."""
    if prefix_sum_index is None:
        for axis in range(len(x)):
            shift_numerator[axis] = 0.0
        return 0.0, 0.0, 0
    return evaluate_range_sum(prefix_sum_index, x, shift_numerator, workspace)


@jit_inline
def evaluate_kernel_sum(
    data: KernelSumData, squared_cutoff: float, x: Floats, shift_numerator: Floats, workspace: Workspace
) -> tuple[float, float, int]:
    """Set `shift_numerator` to Σ w g (p − x). Return Σ w k, Σ w g and the work that it took."""
    if data.tree.nodes[0, STOP]:
        kernel_sum, shift_denominator, read_count = evaluate_tree_sum(
            data.tree, data.coefficients, squared_cutoff, x, shift_numerator, workspace
        )
    else:
        kernel_sum, shift_denominator, read_count = _evaluate_optional_range_sum(
            data.prefix_sum_index, x, shift_numerator, workspace
        )
    if len(data.spline_grid.blocks):
        gradient = workspace[1][0]
        grid_sum = evaluate_spline_grid(data.spline_grid, x, gradient)
        if grid_sum > 0:
            kernel_sum, shift_denominator = kernel_sum + grid_sum, shift_denominator + grid_sum / 2
            for axis in range(len(x)):
                shift_numerator[axis] += gradient[axis] / 2
    return kernel_sum, shift_denominator, read_count * (len(x) + 2) + QUERY_OVERHEAD


@jit_no_alloc
def _evaluate_queries(
    data: KernelSumData,
    min_accurate_sum: float,
    queries: Points,
    kernel_sum: Floats,
    shift_denominator: Floats,
    shift_numerator: Points,
    workspace: Workspace,
) -> None:
    for i in range(len(queries)):
        kernel_sum[i], shift_denominator[i], _ = evaluate_kernel_sum(
            data, data.squared_cutoff, queries[i], shift_numerator[i], workspace
        )
        if kernel_sum[i] < min_accurate_sum:
            wider_cutoff = data.squared_cutoff - 2 * max(
                math.log(kernel_sum[i] / data.tree.moments[0, 0]), MIN_EXPONENT
            )
            kernel_sum[i], shift_denominator[i], _ = evaluate_tree_sum(
                data.tree, data.coefficients, wider_cutoff, queries[i], shift_numerator[i], workspace
            )


@jit_no_alloc
def _evaluate_with_offsets(
    tree: KDTree,
    margin: float,
    queries: Points,
    rows: Indices,
    offsets: Floats,
    sums: Floats,
    shift_numerators: Points,
    workspace: Workspace,
) -> None:
    """Overwrite the given rows with the Gaussian sums in which each t is reduced by that row's offset."""
    for i, row in enumerate(rows):
        sums[row] = evaluate_tree_sum(
            tree, (True, offsets[i], 0.0), offsets[i] + margin, queries[row], shift_numerators[row], workspace
        )[0]
