"""The sum f(x) = Σ w_i exp(−‖x − p_i‖²/2) and its gradient, to eleven digits. Weights may have either sign."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from modescope.engine.cluster.svc.bvh import BoundingVolumeHierarchy, build_bvh, query_bvh
from modescope.engine.cluster.svc.gauss_transform import (
    WINDOW_SIZE,
    GaussTransformGrids,
    allocate_window_factors,
    build_gauss_transform_grids,
    evaluate_grid,
)
from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.parallel import CPU_COUNT, map_chunks
from modescope.engine.core.parallel_arrays import find_rows_where, take_rows
from modescope.engine.core.simd import LANE_COUNT, broadcast, get_lane, load_vector, reduce_sum, store_vector
from modescope.engine.core.simd_blocks import (
    BLOCK_SIZE,
    allocate_aligned,
    load_block,
    load_block_offsets,
    make_zero_block,
    multiply_add_block,
    pack_into_blocks,
    round_up_to_blocks,
    select_min,
    store_block,
)
from modescope.engine.core.types import Floats, Indices, Points
from modescope.engine.density.gaussian_blocks import GAUSSIAN_SQUARED_CUTOFF, evaluate_gaussian_block

# Maximum terms per chunk of work: about 10 ms.
_TERMS_PER_CHUNK = 20_000_000
# Up to this many terms, estimating the fraction within the cutoff costs more than it saves.
_MIN_TERMS_FOR_COST_ESTIMATE = 2000

type GaussianSumWorkspace = tuple[Indices, Floats, Floats]
"""Per-thread buffers for `evaluate_at_point`: a node list, window factors, and a SIMD vector for each axis."""


class GaussianSum(NamedTuple):
    columns: Floats
    """The points that are summed term by term: a row for each axis, and then their weights."""
    bvh: BoundingVolumeHierarchy
    """The hierarchy over the blocks of `columns`."""
    grids: GaussTransformGrids
    """The grids that represent the remaining points."""
    terms_per_query: int
    """The estimated worst-case number of terms per query."""


def build_gaussian_sum(points: Points, weights: Floats) -> GaussianSum:
    """Build the sum, omitting points of weight 0. `points` should be in spatial order."""
    nonzero, dimensions = find_rows_where(len(weights), lambda part: weights[part] != 0), points.shape[1]
    points, weights = take_rows(points, nonzero), take_rows(weights, nonzero)
    grids, direct_points, direct_weights = build_gauss_transform_grids(points, weights)
    columns = pack_into_blocks(direct_points, direct_weights)
    terms: float = columns.shape[1] * (1 + dimensions // 4) + WINDOW_SIZE ** min(dimensions, 3) * len(
        grids.node_offsets
    )
    if terms > _MIN_TERMS_FOR_COST_ESTIMATE and len(points) > 200:
        terms = _MIN_TERMS_FOR_COST_ESTIMATE + terms * _estimate_fraction_within_cutoff(points)
    return GaussianSum(columns, build_bvh(columns[:-1]), grids, int(terms) + 50)


def _estimate_fraction_within_cutoff(points: Points) -> float:
    """Estimate the maximum fraction of `points` that a query at one of them has to read."""
    probes, others = points[:: len(points) // 12 + 1], points[1 :: len(points) // 200 + 1]
    squared_distances = ((probes[:, None] - others) ** 2).sum(axis=2)
    return float((squared_distances < 2 * GAUSSIAN_SQUARED_CUTOFF).mean(axis=1).max())


def evaluate_blockwise(gaussian_sum: GaussianSum, queries: Points) -> Floats:
    """Return f, one block of queries at a time. This is fast only if `queries` are in spatial order."""
    count, dimensions = queries.shape
    kernel_sums = np.empty(round_up_to_blocks(count))

    def process_chunk(start: int, stop: int) -> None:
        part, block = slice(start * BLOCK_SIZE, stop * BLOCK_SIZE), allocate_aligned(dimensions, BLOCK_SIZE)
        _evaluate_query_blocks(gaussian_sum, queries[part], kernel_sums[part], block, allocate_workspace(gaussian_sum))

    run_balanced_chunks(
        process_chunk,
        len(kernel_sums) // BLOCK_SIZE,
        _TERMS_PER_CHUNK // gaussian_sum.terms_per_query // BLOCK_SIZE + 1,
    )
    return kernel_sums[:count]


def evaluate_with_gradient(gaussian_sum: GaussianSum, queries: Points) -> tuple[Floats, Points]:
    kernel_sums, gradient = np.empty(len(queries)), np.empty(queries.shape)

    def process_chunk(start: int, stop: int) -> None:
        part = slice(start, stop)
        _evaluate_queries(
            gaussian_sum, queries[part], kernel_sums[part], gradient[part], allocate_workspace(gaussian_sum)
        )

    run_balanced_chunks(process_chunk, len(queries), _TERMS_PER_CHUNK // gaussian_sum.terms_per_query + 1)
    return kernel_sums, gradient


def run_balanced_chunks(work: Callable[[int, int], None], count: int, max_chunk_size: int) -> None:
    """Run `work` in parallel chunks of `max_chunk_size` items, or down to a tenth of that to balance the load."""
    map_chunks(work, count, min(max_chunk_size, max(max_chunk_size // 10, count // (4 * CPU_COUNT))))


def allocate_workspace(gaussian_sum: GaussianSum) -> GaussianSumWorkspace:
    dimensions = len(gaussian_sum.columns) - 1
    nodes = max(gaussian_sum.bvh.corners.shape[1], gaussian_sum.grids.bvh.corners.shape[1])
    return np.empty(nodes + 1, dtype=np.int64), allocate_window_factors(dimensions), np.empty(LANE_COUNT * dimensions)


@jit_no_alloc
def evaluate_at_point(gaussian_sum: GaussianSum, x: Floats, gradient: Floats, workspace: GaussianSumWorkspace) -> float:
    """Return f(x), and write its gradient to `gradient`."""
    (columns, bvh, grids, _), (nearby_nodes, factors, gradient_sums) = gaussian_sum, workspace
    terms, stride = broadcast(0.0), columns.shape[1]
    for axis in range(len(x)):
        store_vector(gradient_sums, axis * LANE_COUNT, broadcast(0.0))
    first, last = query_bvh(bvh, x, x, GAUSSIAN_SQUARED_CUTOFF, nearby_nodes)
    for index in range(first, last):
        start = (nearby_nodes[index] - bvh.first_leaf) * BLOCK_SIZE
        k, weights = evaluate_gaussian_block(columns, start, x), load_block(columns, len(x) * stride + start)
        a, b, c, d = k[0] * weights[0], k[1] * weights[1], k[2] * weights[2], k[3] * weights[3]
        terms = terms + ((a + b) + (c + d))
        for axis in range(len(x)):
            p, q, r, s = load_block_offsets(columns, axis * stride + start, x[axis])
            gradient_term = a * p + b * q + (c * r + d * s)
            store_vector(
                gradient_sums, axis * LANE_COUNT, load_vector(gradient_sums, axis * LANE_COUNT) + gradient_term
            )
    kernel_sum = reduce_sum(terms)
    for axis in range(len(x)):
        gradient[axis] = reduce_sum(load_vector(gradient_sums, axis * LANE_COUNT))
    if len(grids.node_offsets):
        first, last = query_bvh(grids.bvh, x, x, GAUSSIAN_SQUARED_CUTOFF, nearby_nodes)
        for node in nearby_nodes[first:last]:
            kernel_sum += evaluate_grid(grids, node - grids.bvh.first_leaf, x, gradient, factors)
    return kernel_sum


@jit_no_alloc
def _evaluate_queries(
    gaussian_sum: GaussianSum, queries: Points, kernel_sums: Floats, gradient: Points, workspace: GaussianSumWorkspace
) -> None:
    for i in range(len(queries)):
        kernel_sums[i] = evaluate_at_point(gaussian_sum, queries[i], gradient[i], workspace)


@jit_inline
def _load_query_block(queries: Points, block: Floats, low: Floats, high: Floats) -> None:
    """Transpose up to one block of `queries` into `block`, and write their bounding box to `low` and `high`."""
    for axis in range(len(block)):
        minimum, maximum = np.inf, -np.inf
        for i in range(BLOCK_SIZE):
            value = block[axis, i] = queries[min(i, len(queries) - 1), axis]
            minimum, maximum = min(minimum, value), max(maximum, value)
        low[axis], high[axis] = minimum, maximum


@jit_no_alloc
def _evaluate_query_blocks(
    gaussian_sum: GaussianSum, queries: Points, kernel_sums: Floats, block: Floats, workspace: GaussianSumWorkspace
) -> None:
    (columns, bvh, grids, _), (nearby_nodes, factors, scratch), dimensions = gaussian_sum, workspace, len(block)
    low, high = scratch[:dimensions], scratch[dimensions : 2 * dimensions]
    for start in range(0, len(queries), BLOCK_SIZE):
        _load_query_block(queries[start : start + BLOCK_SIZE], block, low, high)
        sums, (first, last) = make_zero_block(), query_bvh(bvh, low, high, GAUSSIAN_SQUARED_CUTOFF, nearby_nodes)
        for node in nearby_nodes[first:last]:
            for offset in range(
                (node - bvh.first_leaf) * BLOCK_SIZE, (node + 1 - bvh.first_leaf) * BLOCK_SIZE, LANE_COUNT
            ):
                squared_distances = broadcast(0.0)
                for axis in range(dimensions):
                    sources = load_vector(columns, axis * columns.shape[1] + offset)
                    gap = select_min(select_min(sources - low[axis], high[axis] - sources), broadcast(0.0))
                    squared_distances = squared_distances + gap * gap
                for i in range(offset, offset + LANE_COUNT):
                    if get_lane(squared_distances, i - offset) < GAUSSIAN_SQUARED_CUTOFF:
                        sums = multiply_add_block(
                            sums, evaluate_gaussian_block(block, 0, columns[:dimensions, i]), columns[dimensions, i]
                        )
        store_block(kernel_sums, start, sums)
        first, last = query_bvh(grids.bvh, low, high, GAUSSIAN_SQUARED_CUTOFF, nearby_nodes)
        for node in nearby_nodes[first:last]:
            for i in range(start, min(start + BLOCK_SIZE, len(queries))):
                kernel_sums[i] += evaluate_grid(grids, node - grids.bvh.first_leaf, queries[i], scratch[:0], factors)
