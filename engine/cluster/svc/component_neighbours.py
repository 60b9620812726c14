"""Nearest neighbours in other connected components, updated incrementally as components merge."""

import math

import numpy as np

from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.parallel import map_chunks
from modescope.engine.core.simd import LANE_COUNT, get_lane, reduce_min
from modescope.engine.core.types import Floats, Indices, Mask, Points
from modescope.engine.spatial.kdtree import (
    CHILD,
    MAX_DEPTH,
    START,
    STOP,
    KDTree,
    build_kdtree,
    compute_box_squared_distances,
    compute_squared_distances,
    push_children,
)

# Each point is paired with its nearest point in this many other components.
NEIGHBOUR_COUNT = 5
# A pair is interior if its second point is closer to the first one's component by more than this distance.
_MAX_BOUNDARY_DEPTH = 0.7
# Up to this many pairs, all interior pairs are kept. Beyond it they are subsampled, with at most this stride.
_MAX_UNSAMPLED_PAIRS, _MAX_INTERIOR_STRIDE = 1000, 8
# Coordinates that one chunk of queries reads if the tree prunes nothing: about 10 ms.
_COORDINATES_PER_CHUNK = 30_000_000
# Queries per chunk if the tree prunes well: just enough to amortise the threading overhead.
_QUERIES_PER_CHUNK = 256
_MIXED_COMPONENTS = -1


class ComponentNeighbours:
    def __init__(self, points: Points, max_distance: float) -> None:
        self._tree, self._max_distance = build_kdtree(points, None), max_distance
        self._neighbour_indices = np.empty((len(points), NEIGHBOUR_COUNT), dtype=np.int64)
        self._squared_distances = np.empty(self._neighbour_indices.shape)
        # A point that is its own neighbour is marked as stale.
        self._neighbour_indices[:] = np.arange(len(points))[:, None]

    def find_candidate_pairs(self, roots: Indices, only_new: bool) -> Indices:
        """Return index pairs of points in different components, shape (n, 2), nearest neighbours first."""
        tree, found, squared_distances = self._tree, self._neighbour_indices, self._squared_distances
        count, dimensions = len(roots), len(tree.columns) - 1
        components, node_components = roots[tree.rows], np.empty(len(tree.nodes), dtype=np.int64)
        _label_nodes(tree.nodes, components, node_components)
        is_new = np.empty(count, dtype=np.bool_)

        def process_chunk(start: int, stop: int) -> None:
            x, stack = np.empty(dimensions), np.empty(MAX_DEPTH + 2, dtype=np.int64)
            _update_stale_neighbours(
                tree,
                components,
                node_components,
                self._max_distance**2,
                start,
                stop,
                found,
                squared_distances,
                is_new,
                x,
                stack,
            )

        map_chunks(
            process_chunk,
            count,
            min(_COORDINATES_PER_CHUNK // tree.columns.size + 8, _QUERIES_PER_CHUNK)
            if dimensions > 3
            else _QUERIES_PER_CHUNK,
        )
        points = np.flatnonzero(is_new) if only_new else np.arange(count)
        stride = min(int(np.count_nonzero(found >= 0)) // _MAX_UNSAMPLED_PAIRS + 1, _MAX_INTERIOR_STRIDE)
        pairs = np.empty((len(points) * NEIGHBOUR_COUNT, 2), dtype=np.int64)
        return pairs[: _collect_pairs(tree.rows, components, found, squared_distances, points, stride, pairs)]


@jit_no_alloc
def _label_nodes(nodes: Indices, components: Indices, node_components: Indices) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, CHILD]
        members = node_components[child : child + 2] if child else components[nodes[node, START] : nodes[node, STOP]]
        node_components[node] = members[0]
        for component in members:
            if component != members[0]:
                node_components[node] = _MIXED_COMPONENTS


@jit_inline
def _find_component_slot(component: int, neighbours: Indices, components: Indices) -> int:
    """Return the slot of `neighbours` that a point of `component` can replace: that component's, or the last."""
    for slot in range(NEIGHBOUR_COUNT - 1):
        if neighbours[slot] >= 0 and components[neighbours[slot]] == component:
            return slot
    return NEIGHBOUR_COUNT - 1


@jit_no_alloc
def _update_stale_neighbours(
    tree: KDTree,
    components: Indices,
    node_components: Indices,
    squared_cutoff: float,
    start: int,
    stop: int,
    neighbours: Indices,
    squared_distances: Floats,
    is_new: Mask,
    x: Floats,
    stack: Indices,
) -> None:
    """Repeat the query for each point whose component, or those of whose neighbours, merged with a neighbour's."""
    for point in range(start, stop):
        point_neighbours, best_distances, own_component = neighbours[point], squared_distances[point], components[point]
        is_new[point] = False
        for slot in range(NEIGHBOUR_COUNT):
            if point_neighbours[slot] >= 0:
                component = components[point_neighbours[slot]]
                is_new[point] |= (
                    component == own_component or _find_component_slot(component, point_neighbours, components) != slot
                )
        if is_new[point]:
            for slot in range(NEIGHBOUR_COUNT):
                point_neighbours[slot], best_distances[slot] = -1, squared_cutoff
            for axis in range(len(x)):
                x[axis] = tree.columns[axis, point]
            _query_other_components(
                tree, components, node_components, own_component, x, point_neighbours, best_distances, stack
            )


@jit_inline
def _query_other_components(
    tree: KDTree,
    components: Indices,
    node_components: Indices,
    own_component: int,
    x: Floats,
    found: Indices,
    best_distances: Floats,
    stack: Indices,
) -> None:
    nodes, boxes = tree.nodes, tree.boxes
    stack[0], depth = 0, 1
    while depth:
        depth -= 1
        node = stack[depth]
        if node_components[node] == own_component:
            continue
        candidate_slot = _find_component_slot(node_components[node], found, components)
        if compute_box_squared_distances(boxes, node, x)[0] >= best_distances[candidate_slot]:
            continue
        child = nodes[node, CHILD]
        if child:
            depth = push_children(boxes, child, x, stack, depth)
            continue
        for first in range(nodes[node, START], nodes[node, STOP], LANE_COUNT):
            t = compute_squared_distances(tree.columns, first, x)
            if reduce_min(t) >= best_distances[candidate_slot]:
                continue
            for i in range(first, min(first + LANE_COUNT, nodes[node, STOP])):
                squared_distance = get_lane(t, i - first)
                if squared_distance >= best_distances[-1] or components[i] == own_component:
                    continue
                slot = _find_component_slot(components[i], found, components)
                if squared_distance < best_distances[slot]:
                    while slot and squared_distance < best_distances[slot - 1]:
                        found[slot], best_distances[slot] = found[slot - 1], best_distances[slot - 1]
                        slot -= 1
                    found[slot], best_distances[slot] = i, squared_distance


@jit_no_alloc
def _collect_pairs(
    rows: Indices,
    components: Indices,
    found: Indices,
    squared_distances: Floats,
    points: Indices,
    stride: int,
    pairs: Indices,
) -> int:
    count = 0
    for slot in range(NEIGHBOUR_COUNT):
        for point in points:
            partner = found[point, slot]
            if partner < 0:
                continue
            # A boundary point is a better candidate than an interior one behind it, unless the path must bend.
            boundary_squared_distance = squared_distances[
                partner, _find_component_slot(components[point], found[partner], components)
            ]
            if (
                point % stride == 0
                or math.sqrt(squared_distances[point, slot])
                <= math.sqrt(boundary_squared_distance) + _MAX_BOUNDARY_DEPTH
            ):
                pairs[count, 0], pairs[count, 1] = rows[point], rows[partner]
                count += 1
    return count
