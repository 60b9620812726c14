"""The solver's working set, indexed so that changing one β updates only its neighbourhood."""

import math
from typing import NamedTuple

import numpy as np

from modescope.engine.cluster.svc.bvh import (
    BoundingVolumeHierarchy,
    build_bvh,
    query_bvh,
    update_internal_minima,
    update_node_minimum,
)
from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.simd import (
    LANE_COUNT,
    Float64x8,
    broadcast,
    get_lane_indices,
    load_vector,
    reduce_min,
    select_le,
)
from modescope.engine.core.simd_blocks import BLOCK_SIZE, pack_into_blocks, select_min
from modescope.engine.core.types import Floats, Indices, Points
from modescope.engine.density.gaussian_blocks import GAUSSIAN_SQUARED_CUTOFF

CAN_INCREASE, CAN_DECREASE = range(2)


class WorkingSet(NamedTuple):
    points: Points
    """In spatial order, padded to whole blocks with points whose upper bound is 0."""
    columns: Floats
    upper_bounds: Floats
    beta: Floats
    kernel_sums: Floats
    min_update: float
    """Changes in f below this are skipped."""
    bvh: BoundingVolumeHierarchy
    """The hierarchy over the blocks of `columns`."""
    node_minima: Floats
    """Shape (2, nodes): the minimum f where β can increase, and the minimum −f where it can decrease."""
    nearby_nodes: Indices
    kernel_row: Floats
    """`nearby_nodes` and `kernel_row` are scratch buffers: the nodes near a point, and one value per point."""


def build_working_set(
    points: Points, upper_bounds: Floats, beta: Floats, kernel_sums: Floats, min_update: float
) -> WorkingSet:
    table = pack_into_blocks(points, upper_bounds, beta, kernel_sums, kernel_sums)
    columns, (upper_bounds, beta, kernel_sums, row) = table[:-4], table[-4:]
    bvh = build_bvh(columns)
    node_minima, nearby_nodes = (
        np.full((2, bvh.corners.shape[1]), np.inf),
        np.empty(bvh.corners.shape[1] + 1, dtype=np.int64),
    )
    working_set = WorkingSet(
        columns.T.copy(), columns, upper_bounds, beta, kernel_sums, min_update, bvh, node_minima, nearby_nodes, row
    )
    _update_all_minima(working_set)
    return working_set


@jit_inline
def get_block_start(working_set: WorkingSet, node: int) -> int:
    return (node - working_set.bvh.first_leaf) * BLOCK_SIZE


@jit_inline
def compute_squared_cutoff(working_set: WorkingSet, change: float) -> float:
    """Return the squared distance beyond which changing one β by `change` has a negligible effect on f."""
    return min(2 * math.log(max(abs(change) / working_set.min_update, 2.0)), GAUSSIAN_SQUARED_CUTOFF)


@jit_no_alloc
def find_nearby_nodes(working_set: WorkingSet, point: int, squared_cutoff: float) -> tuple[int, int]:
    """Write the nodes within the cutoff of `point` to `nearby_nodes`. Return the span that holds the leaves."""
    return query_bvh(
        working_set.bvh, working_set.points[point], working_set.points[point], squared_cutoff, working_set.nearby_nodes
    )


@jit_inline
def _load_selection_keys(working_set: WorkingSet, offset: int) -> tuple[Float64x8, Float64x8]:
    beta, kernel_sums = load_vector(working_set.beta, offset), load_vector(working_set.kernel_sums, offset)
    return select_le(load_vector(working_set.upper_bounds, offset), beta, np.inf, kernel_sums), select_le(
        beta, 0.0, np.inf, kernel_sums * -1.0
    )


@jit_inline
def _update_block_minima(working_set: WorkingSet, node: int) -> None:
    start, increase_keys, decrease_keys = get_block_start(working_set, node), broadcast(np.inf), broadcast(np.inf)
    for offset in range(start, start + BLOCK_SIZE, LANE_COUNT):
        keys = _load_selection_keys(working_set, offset)
        increase_keys, decrease_keys = (
            select_min(increase_keys, keys[CAN_INCREASE]),
            select_min(decrease_keys, keys[CAN_DECREASE]),
        )
    working_set.node_minima[CAN_INCREASE, node], working_set.node_minima[CAN_DECREASE, node] = (
        reduce_min(increase_keys),
        reduce_min(decrease_keys),
    )


@jit_no_alloc
def _update_all_minima(working_set: WorkingSet) -> None:
    for block in range(len(working_set.beta) // BLOCK_SIZE):
        _update_block_minima(working_set, working_set.bvh.first_leaf + block)
    update_internal_minima(working_set.node_minima)


@jit_no_alloc
def update_nearby_minima(working_set: WorkingSet, span: tuple[int, int]) -> None:
    """Update `node_minima` for the nodes from the last call of `find_nearby_nodes`."""
    for node in working_set.nearby_nodes[span[0] : span[1]]:
        _update_block_minima(working_set, node)
    for index in range(span[0] - 1, -1, -1):
        update_node_minimum(working_set.node_minima, working_set.nearby_nodes[index])


@jit_inline
def find_max_violator(working_set: WorkingSet, side: int) -> int:
    """Return the point of minimum f for CAN_INCREASE, or of maximum f for CAN_DECREASE, or −1 if there is none."""
    start = side * working_set.node_minima.shape[1]
    best, node = reduce_min(load_vector(working_set.node_minima, start)), -1
    if best == np.inf:
        return -1
    while node < working_set.bvh.first_leaf:
        first = LANE_COUNT * (node + 1)
        node = int(
            reduce_min(
                select_le(load_vector(working_set.node_minima, start + first), best, get_lane_indices() + first, np.inf)
            )
        )
    start, found = get_block_start(working_set, node), broadcast(np.inf)
    for offset in range(start, start + BLOCK_SIZE, LANE_COUNT):
        found = select_min(
            found, select_le(_load_selection_keys(working_set, offset)[side], best, get_lane_indices() + offset, np.inf)
        )
    return int(reduce_min(found))
