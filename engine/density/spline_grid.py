"""The Gaussian sum in up to three dimensions as a spline, whose cost for a query does not depend on the points.

The weights are spread over the nodes by a B-spline, convolved with a Gaussian from which that B-spline has been
divided out twice, and read back by the B-spline again. Only the blocks of nodes near points exist.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from modescope.engine.core.hash_table import HashTable, look_up_key
from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.parallel import map_chunks, raise_if_cancelled
from modescope.engine.core.simd import LANE_COUNT, Float64x8, broadcast, get_lane, load_vector, reduce_sum, store_vector
from modescope.engine.core.types import Floats, Indices, Int32Indices, Mask, Points
from modescope.engine.density.bspline import add_outer_product, compute_spline_weights
from modescope.engine.spatial.hash_grid import SpatialHashGrid, compute_cell_key


class _GridParameters(NamedTuple):
    spacing: float
    intervals_per_block: int
    """A block is at least 6 bandwidths wide, so its points affect only the adjacent blocks."""
    shift_error: float
    """The error of the mean-shift vector near the points, in bandwidths."""
    min_points_per_block: int
    """The point count that amortises the time and memory of a block."""


_PARAMETERS_BY_DIMENSION = {
    1: _GridParameters(0.25, 28, 1e-7, 4),
    2: _GridParameters(0.4, 17, 3e-6, 12),
    3: _GridParameters(0.5, 12, 2e-5, 48),
}
# So few points are summed exactly in about the same time.
_MAX_EXACT_POINTS = 256
# The occupied blocks may take this much memory, or half that of the points. Their neighbours take a few times more.
_MEMORY_BUDGET_BYTES = 64 << 20
# Nodes touched between two cancellation checks: a few milliseconds.
_CHUNK_WORK = 1 << 22


class SplineGrid(NamedTuple):
    hash_table: HashTable
    scale: float
    """Blocks per bandwidth."""
    intervals_per_block: int
    blocks: Floats
    """Shape (blocks, (intervals_per_block + 7)^d). Neighbours overlap, so that any query reads only one."""
    shift_error: float


EMPTY_SPLINE_GRID = SplineGrid(np.zeros((1, 2), dtype=np.int64), 1.0, 1, np.zeros((0, 1)), 0.0)


def build_spline_grid(points: Points, weights: Floats | None) -> tuple[SplineGrid, Indices | None]:
    """Return a spline grid of the points in dense blocks, and the rows that it omits (None: all of them)."""
    count, dimensions = points.shape
    if dimensions not in _PARAMETERS_BY_DIMENSION or count <= _MAX_EXACT_POINTS:
        return EMPTY_SPLINE_GRID, None
    spacing, intervals, shift_error, min_points = _PARAMETERS_BY_DIMENSION[dimensions]
    cells, node_count = SpatialHashGrid(points, 1 / (intervals * spacing)), (intervals + LANE_COUNT - 1) ** dimensions
    is_dense = _select_dense_blocks(
        cells.sum_by_cell(), min_points, max(_MEMORY_BUDGET_BYTES, points.nbytes // 2) // (8 * node_count)
    )
    if not is_dense.any():
        return EMPTY_SPLINE_GRID, None
    # The last block stays zero, and represents every absent block.
    blocks = np.zeros((is_dense.sum() + 1, node_count))
    block_indices = np.where(is_dense, np.cumsum(is_dense) - 1, -1).astype(np.int32)
    chunk_size = _CHUNK_WORK // LANE_COUNT**dimensions
    for start in range(0, count, chunk_size):
        raise_if_cancelled()
        part = slice(start, start + chunk_size)
        chunk_weights = np.empty(0) if weights is None else weights[part]
        _spread_weights(
            points[part], chunk_weights, cells.cell_indices[part], block_indices, cells.scale, intervals, blocks
        )
    remaining_rows = np.flatnonzero([] if is_dense.all() else (~is_dense).take(cells.cell_indices))
    cells = SpatialHashGrid(cells.centres[is_dense], cells.scale)
    for axis in range(dimensions):
        cells, blocks = _convolve_axis(cells, blocks, axis, _build_convolution_matrix(spacing, intervals))
    return SplineGrid(cells.hash_table, cells.scale, intervals, blocks[:-1], shift_error), remaining_rows


def _select_dense_blocks(counts: Floats, min_points: int, max_blocks: int) -> Mask:
    """Select at most `max_blocks` blocks, by their point counts alone."""
    if len(counts) > max_blocks:
        min_points = max(min_points, int(np.partition(counts, -max_blocks)[-max_blocks]) + 1)
    elif 2 * np.count_nonzero(counts >= min_points) >= len(counts):
        # A minority of sparse blocks costs less on the grid than in a second sum for every query.
        min_points = 0
    return counts >= min_points


@cache
def _build_convolution_matrix(spacing: float, intervals: int) -> Floats:
    """Return the matrix that maps a row of nodes across three blocks to the convolved row of the middle block."""
    size = 256
    frequencies = np.fft.rfftfreq(size)
    gaussian = math.sqrt(2 * math.pi) / spacing * np.exp(-((2 * math.pi * frequencies / spacing) ** 2) / 2)
    taps = np.fft.irfft(gaussian / np.sinc(frequencies) ** (2 * LANE_COUNT))
    nodes = np.arange(intervals + LANE_COUNT - 1)
    matrix: Floats = taps[np.concatenate([nodes - intervals, nodes, nodes + intervals])[:, None] - nodes]
    return matrix


def _convolve_axis(cells: SpatialHashGrid, blocks: Floats, axis: int, matrix: Floats) -> tuple[SpatialHashGrid, Floats]:
    """Convolve along the blocks' first axis, which becomes their last, and add the neighbours that this reaches."""
    dimensions = cells.centres.shape[1]
    cell_offsets = np.outer([-1.0, 0.0, 1.0], np.eye(dimensions)[axis])
    dilated = SpatialHashGrid(
        (cells.centres[:, None] + cell_offsets / cells.scale).reshape(-1, dimensions), cells.scale
    )
    sources = cells.find_neighbour_cells(dilated.centres, cell_offsets)
    raise_if_cancelled()
    result = np.empty((len(dilated) + 1, blocks.shape[1]))
    result[-1] = 0

    def process_chunk(start: int, stop: int) -> None:
        lines = blocks.take(sources[start:stop], axis=0).reshape(stop - start, len(matrix), -1)
        np.matmul(lines.transpose(0, 2, 1), matrix, out=result[start:stop].reshape(stop - start, -1, matrix.shape[1]))

    map_chunks(process_chunk, len(dilated), max(_CHUNK_WORK // 128 // blocks.shape[1], 1))
    return dilated, result


@jit_inline
def _compute_stencil(coordinate: float, scale: float, intervals: int) -> tuple[int, Float64x8, Float64x8]:
    """Return the first of the 8 nodes around `coordinate` in its block, their weights, and the derivatives."""
    position = (coordinate * scale - np.floor(coordinate * scale)) * intervals
    node = min(max(int(position), 0), intervals - 1)
    weights, derivatives = compute_spline_weights(position - node)
    return node, weights, derivatives * (scale * intervals)


@jit_no_alloc
def _spread_weights(
    points: Points,
    weights: Floats,
    cell_indices: Int32Indices,
    block_indices: Int32Indices,
    scale: float,
    intervals: int,
    blocks: Floats,
) -> None:
    last, row_stride = points.shape[1] - 1, intervals + LANE_COUNT - 1
    for i in range(len(points)):
        if block_indices[cell_indices[i]] < 0:
            continue
        node, inner_weights, _ = _compute_stencil(points[i, last], scale, intervals)
        first = block_indices[cell_indices[i]] * blocks.shape[1] + node
        if len(weights):
            inner_weights = inner_weights * weights[i]
        if last == 0:
            store_vector(blocks, first, load_vector(blocks, first) + inner_weights)
            continue
        node, middle_weights, _ = _compute_stencil(points[i, last - 1], scale, intervals)
        first += node * row_stride
        if last == 1:
            add_outer_product(blocks, first, row_stride, middle_weights, inner_weights)
            continue
        node, outer_weights, _ = _compute_stencil(points[i, 0], scale, intervals)
        for k in range(LANE_COUNT):
            add_outer_product(
                blocks,
                first + (node + k) * row_stride * row_stride,
                row_stride,
                middle_weights,
                inner_weights * get_lane(outer_weights, k),
            )


@jit_inline
def _interpolate_plane(
    blocks: Floats, first: int, row_stride: int, middle_weights: Float64x8, derivatives: Float64x8
) -> tuple[Float64x8, Float64x8]:
    values = middle_gradients = broadcast(0.0)
    for j in range(LANE_COUNT):
        nodes = load_vector(blocks, first + j * row_stride)
        values, middle_gradients = (
            values + nodes * get_lane(middle_weights, j),
            middle_gradients + nodes * get_lane(derivatives, j),
        )
    return values, middle_gradients


@jit_inline
def evaluate_spline_grid(grid: SplineGrid, x: Floats, gradient: Floats) -> float:
    """Return Σ w k at x, and set its gradient."""
    table, scale, intervals, blocks, _ = grid
    last, row_stride = len(x) - 1, intervals + LANE_COUNT - 1
    block = look_up_key(table, compute_cell_key(x, scale))
    if block < 0:
        for axis in range(len(x)):
            gradient[axis] = 0.0
        return 0.0
    node, inner_weights, inner_derivatives = _compute_stencil(x[last], scale, intervals)
    first = block * blocks.shape[1] + node
    if last == 0:
        values = load_vector(blocks, first)
    else:
        node, middle_weights, middle_derivatives = _compute_stencil(x[last - 1], scale, intervals)
        first += node * row_stride
        if last == 1:
            values, middle_gradients = _interpolate_plane(blocks, first, row_stride, middle_weights, middle_derivatives)
        else:
            node, outer_weights, outer_derivatives = _compute_stencil(x[0], scale, intervals)
            values = middle_gradients = outer_gradients = broadcast(0.0)
            for k in range(LANE_COUNT):
                plane, plane_gradients = _interpolate_plane(
                    blocks, first + (node + k) * row_stride * row_stride, row_stride, middle_weights, middle_derivatives
                )
                values, middle_gradients = (
                    values + plane * get_lane(outer_weights, k),
                    middle_gradients + plane_gradients * get_lane(outer_weights, k),
                )
                outer_gradients = outer_gradients + plane * get_lane(outer_derivatives, k)
            gradient[0] = reduce_sum(outer_gradients * inner_weights)
        gradient[last - 1] = reduce_sum(middle_gradients * inner_weights)
    gradient[last] = reduce_sum(values * inner_derivatives)
    return reduce_sum(values * inner_weights)
