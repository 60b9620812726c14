"""A grid-based Gauss transform, whose cost per query is independent of the density of the points.

A Gaussian is the convolution of two narrower ones: exp(−‖x − p‖²/2) = c ∫ exp(−‖x − z‖²) exp(−‖z − p‖²) dz, and a
coarse grid of z gives that integral to eleven digits. So the points of a dense k-d tree node are spread onto a grid
once, and a query reads the grid nodes around it.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from modescope.engine.cluster.svc.bvh import BoundingVolumeHierarchy, build_bvh
from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.parallel import map_chunks, raise_if_cancelled
from modescope.engine.core.simd import LANE_COUNT, broadcast, get_lane_indices, load_vector, reduce_sum, store_vector
from modescope.engine.core.simd_exp import exp
from modescope.engine.core.types import Floats, Indices, Points
from modescope.engine.spatial.kdtree import CHILD, START, STOP, build_kdtree

# With this spacing, the grid's aliasing and the tails beyond a window of this many nodes are both about 4e-12.
_GRID_SPACING, WINDOW_SIZE = 0.43, 3 * LANE_COUNT
# A window has 24^d nodes, so a grid is efficient only in low dimensions. Per dimension count: the minimum points per
# grid, and the maximum nodes per point, since sparser points are faster to sum directly.
_GRID_THRESHOLDS = {1: (256, 1), 2: (500, 25), 3: (6000, 100)}
# Nodes written between two cancellation checks: about 10 ms.
_NODES_PER_CHUNK = 24_000_000


class GaussTransformGrids(NamedTuple):
    corners: Floats
    """Shape (grids, 2, d): the lower and upper corner of the bounding box of each grid's points."""
    bvh: BoundingVolumeHierarchy
    """A search index over `corners`."""
    node_offsets: Indices
    """The start index of each grid in `node_values`."""
    node_values: Floats


def build_gauss_transform_grids(points: Points, weights: Floats) -> tuple[GaussTransformGrids, Points, Floats]:
    """Return grids for the points in dense regions, and the remaining points with their weights."""
    count, dimensions = points.shape
    min_points, max_nodes_per_point = _GRID_THRESHOLDS.get(dimensions, (count + 1, 0))
    if count < min_points:
        return _get_empty_grids(dimensions), points, weights
    is_direct = np.ones(count, dtype=np.bool_)
    tree = build_kdtree(points, weights, min_points)
    sizes = np.zeros(len(tree.nodes), dtype=np.int64)
    _compute_grid_sizes(tree.nodes, tree.boxes, min_points, max_nodes_per_point, sizes)
    dense_nodes = np.flatnonzero(sizes > 0)
    grids, chunk = (
        _allocate_grids(tree.boxes[dense_nodes, :2], sizes[dense_nodes]),
        _NODES_PER_CHUNK // (WINDOW_SIZE**dimensions + 200),
    )

    def spread_points(grid: int, _: int) -> None:
        start, stop = tree.nodes[dense_nodes[grid], [START, STOP]]
        for first in range(start, stop, chunk):
            raise_if_cancelled()
            _spread_onto_grid(
                grids, grid, tree.columns, first, min(first + chunk, stop), allocate_window_factors(dimensions)
            )
        is_direct[tree.rows[start:stop]] = False

    map_chunks(spread_points, len(dense_nodes), 1)
    return grids, points.compress(is_direct, axis=0), weights[is_direct]


@cache
def _get_empty_grids(dimensions: int) -> GaussTransformGrids:
    return _allocate_grids(np.empty((0, 2, dimensions)), np.empty(0, dtype=np.int64))


def _allocate_grids(corners: Floats, sizes: Indices) -> GaussTransformGrids:
    boxes = build_bvh(corners.reshape(-1, corners.shape[2]).T.copy(), leaf_size=2)
    return GaussTransformGrids(np.ascontiguousarray(corners), boxes, sizes.cumsum() - sizes, np.zeros(sizes.sum()))


def allocate_window_factors(dimensions: int) -> Floats:
    """Return the per-thread scratch buffer for evaluating a grid."""
    return np.empty(2 * WINDOW_SIZE * dimensions)


@jit_no_alloc
def _compute_grid_sizes(
    tree_nodes: Indices, boxes: Floats, min_points: int, max_nodes_per_point: int, sizes: Indices
) -> None:
    """Set `sizes` to the grid node count of each topmost dense tree node, and to −1 for its descendants."""
    for tree_node in range(len(tree_nodes)):
        count, child = tree_nodes[tree_node, STOP] - tree_nodes[tree_node, START], tree_nodes[tree_node, CHILD]
        if sizes[tree_node] == 0 and count >= min_points:
            nodes = 1.0
            for axis in range(boxes.shape[2]):
                nodes *= _count_axis_nodes(boxes, tree_node, axis)
            if nodes <= max_nodes_per_point * count:
                sizes[tree_node] = int(nodes)
        if child and sizes[tree_node]:
            sizes[child] = sizes[child + 1] = -1


@jit_inline
def _count_axis_nodes(corners: Floats, grid: int, axis: int) -> float:
    """Return a grid's node count along `axis`. The margins contain any query window that overlaps a point's."""
    axis_node_count: float = (
        np.floor((corners[grid, 1, axis] - corners[grid, 0, axis]) / _GRID_SPACING) + 3 * WINDOW_SIZE
    )
    return axis_node_count


@jit_inline
def _compute_window_factors(corners: Floats, grid: int, x: Floats, factors: Floats) -> tuple[int, int, int]:
    """Set each axis's factors exp(−(x − z)²) over the window at `x`, and then their derivatives.

    Return the window's first node, or −1 if it is outside the grid, and the strides of a row and of a plane.
    """
    first, stride, row, plane = 0, 1, 0, 0
    for axis in range(len(x)):
        position, axis_node_count = (
            (x[axis] - corners[grid, 0, axis]) / _GRID_SPACING + WINDOW_SIZE,
            _count_axis_nodes(corners, grid, axis),
        )
        if not 0 <= position < axis_node_count - WINDOW_SIZE + 1:
            return -1, 0, 0
        first += int(position) * stride
        row, plane = (stride if axis == 1 else row), (stride if axis == 2 else plane)
        stride *= int(axis_node_count)
        for node in range(0, WINDOW_SIZE, LANE_COUNT):
            offsets = (get_lane_indices() + (node + 1 - WINDOW_SIZE // 2 + int(position) - position)) * _GRID_SPACING
            factor = exp(offsets * offsets * -1.0) * math.sqrt(_GRID_SPACING * math.sqrt(2 / math.pi))
            store_vector(factors, 2 * axis * WINDOW_SIZE + node, factor)
            store_vector(factors, (2 * axis + 1) * WINDOW_SIZE + node, factor * offsets * 2.0)
    return first, row, plane


@jit_no_alloc
def _spread_onto_grid(
    grids: GaussTransformGrids, grid: int, columns: Floats, start: int, stop: int, factors: Floats
) -> None:
    dimensions, nodes = len(columns) - 1, grids.node_values
    for point in range(start, stop):
        first, row, plane = _compute_window_factors(grids.corners, grid, columns[:dimensions, point], factors)
        for k in range(WINDOW_SIZE if plane else 1):
            in_plane = columns[dimensions, point] * (factors[4 * WINDOW_SIZE + k] if plane else 1.0)
            for j in range(WINDOW_SIZE if row else 1):
                weight = in_plane * (factors[2 * WINDOW_SIZE + j] if row else 1.0)
                offset = grids.node_offsets[grid] + first + k * plane + j * row
                for i in range(0, WINDOW_SIZE, LANE_COUNT):
                    store_vector(nodes, offset + i, load_vector(nodes, offset + i) + load_vector(factors, i) * weight)


@jit_inline
def evaluate_grid(grids: GaussTransformGrids, grid: int, x: Floats, gradient: Floats, factors: Floats) -> float:
    """Return one grid's contribution to f(x), and add that to the gradient to `gradient`, unless it is empty."""
    first, row, plane = _compute_window_factors(grids.corners, grid, x, factors)
    if first < 0:
        return 0.0
    kernel_sum = along_i = along_j = along_k = broadcast(0.0)
    for k in range(WINDOW_SIZE if plane else 1):
        weight, change = (factors[4 * WINDOW_SIZE + k], factors[5 * WINDOW_SIZE + k]) if plane else (1.0, 0.0)
        for i in range(0, WINDOW_SIZE, LANE_COUNT):
            offset = grids.node_offsets[grid] + first + k * plane + i
            sums, changes = broadcast(0.0) if row else load_vector(grids.node_values, offset), broadcast(0.0)
            for j in range(WINDOW_SIZE if row else 0):
                values = load_vector(grids.node_values, offset + j * row)
                sums, changes = (
                    sums + values * factors[2 * WINDOW_SIZE + j],
                    changes + values * factors[3 * WINDOW_SIZE + j],
                )
            kernel_sum = kernel_sum + sums * load_vector(factors, i) * weight
            along_i = along_i + sums * load_vector(factors, WINDOW_SIZE + i) * weight
            along_j = along_j + changes * load_vector(factors, i) * weight
            along_k = along_k + sums * load_vector(factors, i) * change
    for axis in range(len(gradient)):
        gradient[axis] += reduce_sum(along_i if axis == 0 else along_j if axis == 1 else along_k)
    return reduce_sum(kernel_sum)
