"""Connected components of the inside points. Two points are merged only by a path certified to be inside."""

import numpy as np

from modescope.engine.cluster.svc.component_neighbours import NEIGHBOUR_COUNT, ComponentNeighbours
from modescope.engine.cluster.svc.connectivity import (
    BisectionStack,
    EvaluatedPoints,
    allocate_bisection_stack,
    apply_mean_shift_step,
    check_pairs_connected,
    compute_pairs_per_chunk,
    get_positions,
    is_pair_connected,
)
from modescope.engine.cluster.svc.gaussian_sum import GaussianSum, run_balanced_chunks
from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.parallel import map_chunks
from modescope.engine.core.parallel_arrays import find_rows_where, take_rows
from modescope.engine.core.types import Indices, Mask
from modescope.engine.spatial.union_find import find_root, union_pairs

# A point is assigned to the nearest of this many most recent representatives, if within this distance per axis.
_RECENT_REPRESENTATIVE_COUNT, _REPRESENTATIVE_RADIUS = 16, 0.35
# Independent of the core count, so that the choice of representatives is too.
_POINTS_PER_CHUNK = 4096


def find_connected_components(
    gaussian_sum: GaussianSum, level: float, vertices: EvaluatedPoints, max_distance: float, segments_only: bool
) -> Indices:
    """Return the index of the component root of each inside vertex. `vertices` should be in spatial order.

    Components within `max_distance` are tested for merging. With `segments_only`, only straight segments between
    vertices count as edges.
    """
    representatives = _select_representatives(gaussian_sum, level, vertices)
    representative_indices = find_rows_where(
        len(vertices), lambda part: representatives[part] == np.arange(part.start, part.stop)
    )
    roots, representative_vertices, ranks = (
        np.arange(len(representative_indices)),
        vertices.take(representative_indices, axis=0),
        np.empty_like(representatives),
    )
    ranks[representative_indices] = roots
    neighbours = ComponentNeighbours(get_positions(representative_vertices), max_distance)
    # One pass of segments makes nearly all merges, and the search with detours also finds the remaining straight ones.
    _merge_adjacent_components(
        gaussian_sum,
        level,
        representative_vertices,
        neighbours,
        roots,
        allow_detours=False,
        single_pass=not segments_only,
    )
    segment_roots = representative_indices[roots]
    _merge_adjacent_components(gaussian_sum, level, representative_vertices, neighbours, roots, allow_detours=True)
    representative_ranks = take_rows(ranks, representatives)
    components = take_rows(representative_indices[roots], representative_ranks)
    return (
        _merge_segment_connected(gaussian_sum, level, vertices, segment_roots[representative_ranks], components)
        if segments_only
        else components
    )


def _select_representatives(gaussian_sum: GaussianSum, level: float, vertices: EvaluatedPoints) -> Indices:
    """Return a nearby segment-connected representative for each vertex, or the vertex itself if there is none."""
    representatives, dimensions = np.empty(len(vertices), dtype=np.int64), vertices.shape[1] // 2

    def process_chunk(start: int, stop: int) -> None:
        recent = np.full(_RECENT_REPRESENTATIVE_COUNT, start)
        _assign_representatives(
            gaussian_sum,
            level,
            vertices,
            start,
            stop,
            _REPRESENTATIVE_RADIUS**2 * dimensions,
            representatives,
            recent,
            allocate_bisection_stack(gaussian_sum),
        )

    map_chunks(
        process_chunk,
        len(vertices),
        min(_POINTS_PER_CHUNK, 4 * compute_pairs_per_chunk(gaussian_sum, allow_detours=False)),
    )
    return representatives


@jit_no_alloc
def _assign_representatives(
    gaussian_sum: GaussianSum,
    level: float,
    vertices: EvaluatedPoints,
    start: int,
    stop: int,
    max_squared_distance: float,
    representatives: Indices,
    recent: Indices,
    stack: BisectionStack,
) -> None:
    # A literal False would make numba compile a second specialisation of `is_pair_connected`.
    representative_count, allow_detours = 0, bool(np.bool_(False))
    for i in range(start, stop):
        representative, best = i, max_squared_distance
        for candidate in recent[:representative_count]:
            t = 0.0
            for axis in range(vertices.shape[1] // 2):
                t += (vertices[i, axis] - vertices[candidate, axis]) ** 2
            if t < best:
                representative, best = candidate, t
        if representative == i or not is_pair_connected(
            gaussian_sum, level, vertices[i], vertices[representative], allow_detours, stack
        ):
            representative = recent[representative_count % _RECENT_REPRESENTATIVE_COUNT] = i
            representative_count += 1
        representatives[i] = representative


def _merge_adjacent_components(
    gaussian_sum: GaussianSum,
    level: float,
    vertices: EvaluatedPoints,
    neighbours: ComponentNeighbours,
    roots: Indices,
    allow_detours: bool,
    single_pass: bool = False,
) -> None:
    """Merge adjacent components in `roots` until no new pair connects. `allow_detours` moves `vertices` in place."""
    is_shifted = np.zeros(len(vertices), dtype=np.bool_)
    tested_keys = np.full(2 * NEIGHBOUR_COUNT * len(vertices) + 1, -1)

    def find_connected_pairs(pairs: Indices) -> Indices:
        if allow_detours and len(pairs):
            # A support vector is on the boundary, where most directions lead outside. Two ascent steps move it inside.
            rows = np.flatnonzero((np.bincount(pairs.ravel(), minlength=len(vertices)) > 0) & ~is_shifted)
            vertices[rows], is_shifted[rows] = (
                apply_mean_shift_step(gaussian_sum, apply_mean_shift_step(gaussian_sum, vertices[rows])),
                True,
            )
        # Threads share `shared_roots` only to skip pairs: a lost update costs one test, and stays in `is_connected`.
        shared_roots, is_connected = roots.copy(), np.zeros(len(pairs), dtype=np.bool_)

        def process_chunk(start: int, stop: int) -> None:
            stack = allocate_bisection_stack(gaussian_sum)
            _check_candidate_pairs(
                gaussian_sum,
                level,
                vertices,
                pairs[start:stop],
                allow_detours,
                shared_roots,
                tested_keys,
                is_connected[start:stop],
                stack,
            )

        run_balanced_chunks(process_chunk, len(pairs), compute_pairs_per_chunk(gaussian_sum, allow_detours))
        return pairs[is_connected]

    pairs = neighbours.find_candidate_pairs(roots, only_new=False)
    while len(connected_pairs := find_connected_pairs(pairs)):
        union_pairs(roots, connected_pairs)
        if single_pass:
            return
        pairs = neighbours.find_candidate_pairs(roots, only_new=True)


@jit_no_alloc
def _check_candidate_pairs(
    gaussian_sum: GaussianSum,
    level: float,
    vertices: EvaluatedPoints,
    pairs: Indices,
    allow_detours: bool,
    shared_roots: Indices,
    tested_keys: Indices,
    is_connected: Mask,
    stack: BisectionStack,
) -> None:
    for i in range(len(pairs)):
        a, b = min(pairs[i, 0], pairs[i, 1]), max(pairs[i, 0], pairs[i, 1])
        root_a, root_b = find_root(shared_roots, a), find_root(shared_roots, b)
        # Most pairs occur more than once. A pair evicted from `tested_keys` is merely tested again.
        key, slot = a * len(shared_roots) + b, (a * 1_000_003 + b) % len(tested_keys)
        if root_a != root_b and tested_keys[slot] != key:
            tested_keys[slot] = key
            is_connected[i] = is_pair_connected(gaussian_sum, level, vertices[a], vertices[b], allow_detours, stack)
            if is_connected[i]:
                shared_roots[max(root_a, root_b)] = min(root_a, root_b)


def _merge_segment_connected(
    gaussian_sum: GaussianSum, level: float, vertices: EvaluatedPoints, roots: Indices, components: Indices
) -> Indices:
    """Merge the subcomponents in `roots` by testing every segment between two of them in the same component."""
    for component in np.unique(components[roots != components]):
        members = np.flatnonzero(components == component)
        starts = roots[members]
        subcomponents, sizes = np.unique(starts, return_counts=True)
        # The test is symmetric, so a processed subcomponent is not tested again, and the largest is skipped.
        is_pending = np.ones(len(members), dtype=np.bool_)
        for subcomponent in subcomponents[np.argsort(sizes, kind="stable")[:-1]]:
            is_pending[starts == subcomponent] = False
            others = members[is_pending & (roots[members] != roots[subcomponent])]
            for vertex in members[starts == subcomponent]:
                if not len(others):
                    break
                pairs = np.column_stack([np.full(len(others), vertex), others])
                if len(connected := others[check_pairs_connected(gaussian_sum, level, vertices, vertices, pairs)]):
                    roots[members[np.isin(roots[members], roots[connected])]] = roots[vertex]
                    others = others[roots[others] != roots[vertex]]
    return roots
