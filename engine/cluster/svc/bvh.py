"""A bounding volume hierarchy that tests eight axis-aligned boxes at a time.

Each node has eight children, one per SIMD lane. The top nodes are 0 to 7, and the children of node k start at
8(k + 1). The leaves should be in spatial order.
"""

from typing import NamedTuple

import numpy as np

from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.simd import LANE_COUNT, broadcast, get_lane, load_vector, reduce_min
from modescope.engine.core.simd_blocks import BLOCK_SIZE, select_min
from modescope.engine.core.types import Floats, Indices


class BoundingVolumeHierarchy(NamedTuple):
    corners: Floats
    """Shape (2d, nodes): the lower corner of each node's box, then its negated upper corner."""
    first_leaf: int


def build_bvh(columns: Floats, leaf_size: int = BLOCK_SIZE) -> BoundingVolumeHierarchy:
    """Build a hierarchy with a leaf per `leaf_size` consecutive points. `columns` has a row for each axis."""
    count, first_leaf, leaf_capacity = -(-columns.shape[1] // leaf_size), 0, LANE_COUNT
    while leaf_capacity < count:
        first_leaf, leaf_capacity = first_leaf + leaf_capacity, leaf_capacity * LANE_COUNT
    bvh = BoundingVolumeHierarchy(
        np.full((2 * len(columns), first_leaf + max(-(-count // LANE_COUNT), 1) * LANE_COUNT), np.inf), first_leaf
    )
    _compute_bounds(columns, leaf_size, bvh)
    return bvh


@jit_no_alloc
def _compute_bounds(columns: Floats, leaf_size: int, bvh: BoundingVolumeHierarchy) -> None:
    for axis in range(len(columns)):
        for leaf, start in enumerate(range(0, columns.shape[1], leaf_size)):
            low, high = np.inf, -np.inf
            for value in columns[axis, start : start + leaf_size]:
                low, high = min(low, value), max(high, value)
            bvh.corners[axis, bvh.first_leaf + leaf] = low
            bvh.corners[len(columns) + axis, bvh.first_leaf + leaf] = -high
    update_internal_minima(bvh.corners)


@jit_inline
def update_node_minimum(table: Floats, node: int) -> None:
    """Set column `node` of `table` to the minimum of its children's columns."""
    for row in range(len(table)):
        table[row, node] = reduce_min(load_vector(table, row * table.shape[1] + LANE_COUNT * (node + 1)))


@jit_inline
def update_internal_minima(table: Floats) -> None:
    for node in range(table.shape[1] // LANE_COUNT - 2, -1, -1):
        update_node_minimum(table, node)


@jit_inline
def query_bvh(
    bvh: BoundingVolumeHierarchy, low: Floats, high: Floats, squared_cutoff: float, nearby_nodes: Indices
) -> tuple[int, int]:
    """Write the nodes within the cutoff of the box [low, high] to `nearby_nodes`, parents first.

    Return the start and stop index of the leaves in that list. Its length must exceed the node count.
    """
    nodes, node, parents, count = bvh.corners.shape[1], -1, 0, 0
    while True:
        first, squared_distances = LANE_COUNT * (node + 1), broadcast(0.0)
        for axis in range(len(low)):
            under = high[axis] - load_vector(bvh.corners, axis * nodes + first)
            over = (load_vector(bvh.corners, (len(low) + axis) * nodes + first) + low[axis]) * -1.0
            gap = select_min(select_min(under, over), broadcast(0.0))
            squared_distances = squared_distances + gap * gap
        for lane in range(LANE_COUNT):
            nearby_nodes[count] = first + lane
            count += get_lane(squared_distances, lane) < squared_cutoff
        if parents == count or nearby_nodes[parents] >= bvh.first_leaf:
            return parents, count
        node, parents = nearby_nodes[parents], parents + 1
