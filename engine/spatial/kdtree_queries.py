"""JIT traversals of a k-d tree: range, nearest-neighbour and radius queries."""

import numpy as np

from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.simd import LANE_COUNT, get_lane, reduce_min
from modescope.engine.core.types import Floats, Indices, Points
from modescope.engine.spatial.kdtree import (
    CHILD,
    START,
    STOP,
    KDTree,
    compute_box_squared_distances,
    compute_squared_distances,
    push_children,
)

type Workspace = tuple[Indices, Floats]
"""Per-thread buffers: three node lists, and a SIMD vector for each axis. `range_sum` uses its own layout."""


def allocate_tree_workspace(tree: KDTree) -> Workspace:
    return np.empty((3, len(tree.nodes) + 2), dtype=np.int64), np.empty((tree.boxes.shape[2] + 2, LANE_COUNT))


@jit_inline
def _classify_nodes(
    tree: KDTree, x: Floats, dimensions: int, squared_cutoff: float, list_contained: bool, node_lists: Indices
) -> tuple[int, int, int]:
    """List in `node_lists[1]` the nodes whose boxes intersect the ball t ≤ `squared_cutoff`.

    If `list_contained`, the nodes entirely inside it go in `node_lists[2]` instead. Return the number of nodes tested,
    and the lengths of the two lists. The branches would be unpredictable, so each node is written to every list, and
    only the matching list's length is incremented.
    """
    tested_count, queued_count, partial_count, contained_count = np.uint64(0), np.uint64(1), np.uint64(0), np.uint64(0)
    node_lists[0, 0] = 0
    while tested_count < queued_count:
        node = np.uint64(node_lists[0, tested_count])
        near = far = 0.0
        for axis in range(dimensions):
            under, over = tree.boxes[node, 0, axis] - x[axis], x[axis] - tree.boxes[node, 1, axis]
            gap, span = (under if under > over else over), (under if under < over else over)
            near, far = near + (gap if gap > 0 else 0.0) ** 2, far + span**2
        child = tree.nodes[node, CHILD]
        should_descend, is_contained = (
            (near <= squared_cutoff) & (far > squared_cutoff) & (child > 0),
            list_contained & (far <= squared_cutoff),
        )
        node_lists[0, queued_count], node_lists[0, queued_count + np.uint64(1)] = child, child + 1
        node_lists[1, partial_count] = node_lists[2, contained_count] = node
        tested_count += np.uint64(1)
        queued_count += np.uint64(2 * should_descend)
        partial_count += np.uint64((near <= squared_cutoff) & ~should_descend & ~is_contained)
        contained_count += np.uint64(is_contained)
    return np.int64(tested_count), np.int64(partial_count), np.int64(contained_count)  # type: ignore[return-value]


@jit_no_alloc
def find_nodes_in_range(
    tree: KDTree, x: Floats, squared_cutoff: float, list_contained: bool, node_lists: Indices
) -> tuple[int, int, int]:
    # A constant number of axes lets the compiler unroll the test of a box.
    if len(x) == 2:
        return _classify_nodes(tree, x, 2, squared_cutoff, list_contained, node_lists)
    if len(x) == 3:
        return _classify_nodes(tree, x, 3, squared_cutoff, list_contained, node_lists)
    return _classify_nodes(tree, x, len(x), squared_cutoff, list_contained, node_lists)


@jit_no_alloc
def query_nearest(
    tree: KDTree, queries: Points, rows: Indices, squared_distances: Floats, workspace: Workspace
) -> None:
    columns, source_rows, nodes, boxes, _ = tree
    stack, last = workspace[0][0], rows.shape[1] - 1
    for query in range(len(queries)):
        x, neighbours, best = queries[query], rows[query], squared_distances[query]
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node = stack[depth]
            if compute_box_squared_distances(boxes, node, x)[0] >= best[last]:
                continue
            child = nodes[node, CHILD]
            if child:
                depth = push_children(boxes, child, x, stack, depth)
                continue
            for i in range(nodes[node, START], nodes[node, STOP], LANE_COUNT):
                t = compute_squared_distances(columns, i, x)
                if reduce_min(t) >= best[last]:
                    continue
                for j in range(min(LANE_COUNT, nodes[node, STOP] - i)):
                    squared_distance, index = get_lane(t, j), last
                    if squared_distance < best[last]:
                        while index and squared_distance < best[index - 1]:
                            neighbours[index], best[index] = neighbours[index - 1], best[index - 1]
                            index -= 1
                        neighbours[index], best[index] = source_rows[i + j], squared_distance


@jit_no_alloc
def query_radius(
    tree: KDTree, x: Floats, squared_cutoff: float, neighbours: Indices, workspace: Workspace
) -> tuple[int, int]:
    """List in `neighbours` the rows with ‖x − p‖² ≤ `squared_cutoff`. Return their count and the coordinates read."""
    # A literal False would compile another specialisation of the callee.
    tested_count, partial_count, _ = find_nodes_in_range(tree, x, squared_cutoff, squared_cutoff < 0, workspace[0])
    count, read_count = 0, LANE_COUNT * tested_count
    for node in workspace[0][1, :partial_count]:
        start, stop = tree.nodes[node, START], tree.nodes[node, STOP]
        read_count += stop - start
        for i in range(start, stop, LANE_COUNT):
            t = compute_squared_distances(tree.columns, i, x)
            if reduce_min(t) <= squared_cutoff:
                for j in range(min(LANE_COUNT, stop - i)):
                    if get_lane(t, j) <= squared_cutoff:
                        neighbours[count] = tree.rows[i + j]
                        count += 1
    return count, read_count * (len(x) + 2)
