"""A k-d tree that stores the bounding box and the moments of each node."""

from typing import NamedTuple

import numpy as np

from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.parallel import map_chunks, raise_if_cancelled
from modescope.engine.core.simd import Float64x8, broadcast, load_vector
from modescope.engine.core.simd_blocks import BLOCK_SIZE
from modescope.engine.core.types import Floats, Indices, MappedPoints, Points

# Smaller leaves would cost more in bounding-box tests than they save.
_LEAF_SIZE = 64
# A node is split at the midpoint of its widest axis, estimated from about this many of its points.
_SPLIT_SAMPLE_SIZE = 16
# Coordinates processed between two cancellation checks: about 10 ms.
_CHUNK_WORK = 4_000_000
# Nodes at this depth are not split, which bounds the stack of a traversal.
MAX_DEPTH = 126

START, STOP, CHILD, _DEPTH = range(4)


class KDTree(NamedTuple):
    columns: Floats
    """Shape (d + 1, n + BLOCK_SIZE): the coordinates in tree order and then the weights, padded with zeros."""
    rows: Indices
    """The original row of each point. Empty if the tree was built with `store_rows=False`."""
    nodes: Indices
    """For each node its START, its STOP, and the first CHILD of two, or 0 in a leaf. Node 0 is the root."""
    boxes: Floats
    """Shape (nodes, 3, d): the low corner, the high corner and the weighted mean."""
    moments: Floats
    """Shape (nodes, 2): Σ w, and Σ w ‖p − mean‖²."""


def build_kdtree(
    points: Points | MappedPoints, weights: Floats | None, leaf_size: int = _LEAF_SIZE, store_rows: bool = True
) -> KDTree:
    count, dimensions = points.shape
    columns = np.zeros((dimensions + 1, count + BLOCK_SIZE))
    rows = np.arange(count if store_rows else 0, dtype=np.int64)

    def copy_chunk(start: int, stop: int) -> None:
        columns[:dimensions, start:stop] = points[start:stop].T
        columns[dimensions, start:stop] = 1.0 if weights is None else weights[start:stop]

    map_chunks(copy_chunk, count, _CHUNK_WORK // 32 // dimensions)
    nodes = np.zeros((count // 16 + 8, 4), dtype=np.int64)
    nodes[0, STOP] = count
    misplaced = np.empty(count + 2, dtype=np.int32)
    next_node, node_count = 0, 1
    while next_node < node_count:
        raise_if_cancelled()
        if node_count + 2 > len(nodes):
            nodes = np.concatenate([nodes, np.zeros_like(nodes)])
        next_node, node_count = _split_nodes(
            columns, dimensions + (weights is not None), rows, nodes, next_node, node_count, leaf_size, misplaced
        )
    tree = KDTree(columns, rows, nodes[:node_count], np.empty((node_count, 3, dimensions)), np.zeros((node_count, 2)))
    map_chunks(
        lambda start, stop: _compute_leaf_statistics(tree, start, stop),
        node_count,
        _CHUNK_WORK // leaf_size // 8 // dimensions,
    )
    _compute_parent_statistics(tree)
    return tree


@jit_inline
def _choose_split(columns: Floats, start: int, stop: int, stride: int) -> tuple[int, float]:
    """Return an axis and a split value with points on both sides, or axis −1 if the sampled points are all equal."""
    best_axis, width, split_value = -1, 0.0, 0.0
    for axis in range(len(columns) - 1):
        low = high = columns[axis, start]
        for i in range(start, stop, stride):
            low, high = min(low, columns[axis, i]), max(high, columns[axis, i])
        if high - low > width:
            middle = (low + high) / 2
            best_axis, width, split_value = axis, high - low, middle if middle < high else low
    return best_axis, split_value


@jit_no_alloc
def _split_nodes(
    columns: Floats,
    column_count: int,
    rows: Indices,
    nodes: Indices,
    next_node: int,
    node_count: int,
    leaf_size: int,
    misplaced: np.ndarray,
) -> tuple[int, int]:
    """Split nodes from `next_node` on, for up to _CHUNK_WORK. Return the new `next_node` and `node_count`."""
    work = 0
    while next_node < node_count and node_count + 2 <= len(nodes) and work < _CHUNK_WORK:
        node, start, stop = next_node, nodes[next_node, START], nodes[next_node, STOP]
        next_node += 1
        if stop - start <= leaf_size or nodes[node, _DEPTH] == MAX_DEPTH:
            continue
        axis, split_value = _choose_split(columns, start, stop, (stop - start) // _SPLIT_SAMPLE_SIZE)
        if axis < 0:
            axis, split_value = _choose_split(columns, start, stop, 1)
        if axis < 0:
            continue
        work += (stop - start) * column_count
        values = columns[axis, start:stop]
        left_count = 0
        for i in range(len(values)):
            left_count += values[i] <= split_value
        # List the points on the wrong side and then swap them in pairs: no branch depends on the data.
        misplaced_count = np.uint64(0)
        for i in range(left_count):
            misplaced[misplaced_count] = i
            misplaced_count += np.uint64(values[i] > split_value)
        pair_count, upper = int(misplaced_count), values[left_count:]
        for i in range(len(upper)):
            misplaced[misplaced_count] = left_count + i
            misplaced_count += np.uint64(upper[i] <= split_value)
        for axis in range(column_count):
            _swap_pairs(columns[axis, start:stop], misplaced[:pair_count], misplaced[pair_count:])
        if len(rows):
            _swap_pairs(rows[start:stop], misplaced[:pair_count], misplaced[pair_count:])
        nodes[node, CHILD] = node_count
        nodes[node_count, START], nodes[node_count, STOP] = start, start + left_count
        nodes[node_count + 1, START], nodes[node_count + 1, STOP] = start + left_count, stop
        nodes[node_count, _DEPTH] = nodes[node_count + 1, _DEPTH] = nodes[node, _DEPTH] + 1
        node_count += 2
    return next_node, node_count


@jit_inline
def _swap_pairs(values: np.ndarray, left_indices: np.ndarray, right_indices: np.ndarray) -> None:
    for pair in range(len(left_indices)):
        a, b = np.uint32(left_indices[pair]), np.uint32(right_indices[pair])
        values[a], values[b] = values[b], values[a]


@jit_no_alloc
def _compute_leaf_statistics(tree: KDTree, first: int, last: int) -> None:
    columns, _, nodes, boxes, moments = tree
    for node in range(first, last):
        if nodes[node, CHILD]:
            continue
        start, stop = nodes[node, START], nodes[node, STOP]
        weights = columns[len(columns) - 1, start:stop]
        mass = scatter = 0.0
        for axis in range(len(columns) - 1):
            values, origin = columns[axis, start:stop], columns[axis, start]
            low, high, mass, moment, second_moment = np.inf, -np.inf, 0.0, 0.0, 0.0
            for i in range(len(values)):
                low, high = min(low, values[i]), max(high, values[i])
                offset = values[i] - origin
                mass += weights[i]
                moment += weights[i] * offset
                second_moment += weights[i] * offset * offset
            mean = moment / mass if mass > 0 else 0.0
            boxes[node, 0, axis], boxes[node, 1, axis], boxes[node, 2, axis] = low, high, origin + mean
            scatter += second_moment - mean * moment
        moments[node, 0], moments[node, 1] = mass, scatter


@jit_no_alloc
def _compute_parent_statistics(tree: KDTree) -> None:
    _, _, nodes, boxes, moments = tree
    for node in range(len(nodes) - 1, -1, -1):
        a = nodes[node, CHILD]
        if not a:
            continue
        mass, scatter = moments[a, 0] + moments[a + 1, 0], moments[a, 1] + moments[a + 1, 1]
        fraction = moments[a + 1, 0] / mass if mass > 0 else 0.0
        for axis in range(boxes.shape[2]):
            gap = boxes[a + 1, 2, axis] - boxes[a, 2, axis]
            boxes[node, 0, axis] = min(boxes[a, 0, axis], boxes[a + 1, 0, axis])
            boxes[node, 1, axis] = max(boxes[a, 1, axis], boxes[a + 1, 1, axis])
            boxes[node, 2, axis] = boxes[a, 2, axis] + fraction * gap
            scatter += moments[a, 0] * fraction * gap * gap
        moments[node, 0], moments[node, 1] = mass, scatter


@jit_inline
def compute_box_squared_distances(boxes: Floats, node: int, x: Floats) -> tuple[float, float]:
    """Return the squared distances from x to the nearest and the farthest point of a node's box."""
    near = far = 0.0
    axis = 0
    # Written as a while loop with an exit, which keeps the compiler from vectorising two or three iterations.
    while axis < len(x) and near < np.inf:
        under, over = (
            boxes[node, 0, np.uint64(axis)] - x[np.uint64(axis)],
            x[np.uint64(axis)] - boxes[node, 1, np.uint64(axis)],
        )
        gap, span = max(under, over, 0.0), min(under, over)
        near += gap * gap
        far += span * span
        axis += 1
    return near, far


@jit_inline
def push_children(boxes: Floats, child: int, x: Floats, stack: Indices, depth: int) -> int:
    """Push a node's two children so that the one nearer to x is searched first. Return the new depth."""
    nearer = compute_box_squared_distances(boxes, child + 1, x)[0] < compute_box_squared_distances(boxes, child, x)[0]
    stack[depth], stack[depth + 1] = child + 1 - nearer, child + nearer
    return depth + 2


@jit_inline
def compute_squared_distances(columns: Floats, first: int, x: Floats) -> Float64x8:
    """Return the squared distances from x to the eight points from `first` on."""
    t = broadcast(0.0)
    for axis in range(len(x)):
        offsets = load_vector(columns, axis * columns.shape[1] + first) - x[axis]
        t = t + offsets * offsets
    return t
