"""The merge tree of the modes: as the level falls, two adjacent basins merge at the highest saddle between them."""

from dataclasses import dataclass

import numpy as np

from modescope.engine.cluster.mean_shift.saddles import (
    BasinLookup,
    Edges,
    estimate_edges,
    get_refinement_limit,
    refine_edges,
)
from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.labels import argsort_descending, invert_order, map_labels
from modescope.engine.core.types import NOISE, Floats, Indices, Labels, Mask, Points
from modescope.engine.density.kernel_sum import ExactKernelSum, KernelSum

NO_PARENT = -1

# A boundary can have several saddles, so the search starts from this many positions on it.
_EDGES_PER_PAIR = 3
# Where not every edge can be refined, this many of the highest across each cut of the graph are.
_EDGES_PER_CUT = 3


@dataclass(frozen=True, eq=False)
class MergeTree:
    """One entry for each mode. By the elder rule, where two groups of basins meet, that with the lower peak ends."""

    parents: Indices
    """The basin on the far side of the saddle at which the mode ends, or NO_PARENT."""
    saddles: Floats
    """Σ w k(t) at that saddle, or 0."""
    merge_order: Indices
    """Modes that end earlier have a smaller value, which orders those with equal saddles."""


def build_merge_tree(
    kernel_sum: KernelSum, points: Points, basins: Labels, modes: Points, peaks: Floats, find_basins: BasinLookup | None
) -> MergeTree:
    """Build the tree of the whitened `modes`, at which Σ w k(t) is `peaks`.

    Without `find_basins`, saddles are only estimated from below, and a mode's parent may not be adjacent to it.
    """
    if len(modes) < 2:
        return MergeTree(np.full(len(modes), NO_PARENT), np.zeros(len(modes)), np.zeros(len(modes), np.int64))
    edges = estimate_edges(kernel_sum, points, basins, modes, 1 if find_basins is None else _EDGES_PER_PAIR)
    if find_basins is not None:
        if len(edges) > get_refinement_limit(kernel_sum):
            edges = edges[_select_spanning_edges(edges, modes, peaks)]
        edges = refine_edges(kernel_sum, edges, find_basins)
    return _merge_basins(edges, modes, peaks)[0]


def find_merge_targets(tree: MergeTree, is_kept: Mask, points: Points, basins: Labels) -> Indices:
    """Return the kept mode that each mode merges into.

    Modes merge across their saddles. A group of basins that this leaves with no kept mode joins the nearest cluster,
    by the distance between their `points`.
    """
    targets = np.where(is_kept | (tree.parents == NO_PARENT), np.arange(len(is_kept)), tree.parents)
    while (targets != targets[targets]).any():
        targets = targets[targets]
    if is_kept[targets].all():
        return targets
    labels = map_labels(basins, targets.astype(np.int32))
    members, isolated = (np.flatnonzero((labels != NOISE) & (is_kept[labels] == kept)) for kept in (True, False))
    nearest, distances = ExactKernelSum(points[members], None).find_nearest(points[isolated])
    candidates = labels[members[nearest[:, 0]]]
    order = np.lexsort((candidates, distances[:, 0]))
    groups, first = np.unique(labels[isolated[order]], return_index=True)
    nearest_clusters = np.arange(len(is_kept))
    nearest_clusters[groups] = candidates[order[first]]
    return nearest_clusters[targets]


def _select_spanning_edges(edges: Edges, modes: Points, peaks: Floats) -> Mask:
    """Select successive maximum spanning forests, which hold the edges that could be the tree's once refined."""
    is_selected = np.zeros(len(edges), dtype=np.bool_)
    for _ in range(_EDGES_PER_CUT):
        remaining = np.flatnonzero(~is_selected)
        is_selected[remaining[_merge_basins(edges[remaining], modes, peaks)[1]]] = True
    return is_selected


def _merge_basins(edges: Edges, modes: Points, peaks: Floats) -> tuple[MergeTree, Indices]:
    """Return the tree by Kruskal's algorithm, and the rows of the edges that it uses."""
    count = len(modes)
    densities = np.minimum(edges.densities, peaks[edges.basins].min(axis=1))
    order = argsort_descending(densities, np.linalg.norm(np.diff(modes[edges.basins], axis=1), axis=2).round(3))
    peak_ranks = invert_order(argsort_descending(peaks, np.arange(count, dtype=np.float64)[:, None]), count)
    parents, merge_order = np.full(count, NO_PARENT), np.full(count, len(edges))
    _union_by_elder_rule(edges.basins[order], peak_ranks, np.arange(count), parents, merge_order)
    saddles = np.append(densities[order], 0.0)[merge_order]
    return MergeTree(parents, saddles, merge_order), order[merge_order[parents != NO_PARENT]]


@jit_no_alloc
def _union_by_elder_rule(
    pairs: Indices, peak_ranks: Labels, roots: Indices, parents: Indices, merge_order: Indices
) -> None:
    for edge in range(len(pairs)):
        a, b = pairs[edge, 0], pairs[edge, 1]
        while roots[a] != a:
            roots[a] = roots[roots[a]]
            a = roots[a]
        while roots[b] != b:
            roots[b] = roots[roots[b]]
            b = roots[b]
        if a != b:
            elder, younger, side = (a, b, 0) if peak_ranks[a] < peak_ranks[b] else (b, a, 1)
            roots[younger], parents[younger], merge_order[younger] = elder, pairs[edge, side], edge
