"""Finding which basins are adjacent, and the density at the highest saddle between each pair.

Segments between nearby points of two basins give lower bounds on their saddle. A segment can cross a third basin, so
`refine_edges` moves it to the saddle and iterates from both sides, which identifies the two basins that meet there.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from modescope.engine.core.row_sampling import sample_rows
from modescope.engine.core.types import NOISE, Floats, Indices, Labels, Mask, Points
from modescope.engine.density.kernel_sum import ExactKernelSum, KernelSum

type BasinLookup = Callable[[Points], Labels]
"""Returns the mode that the trajectory from each whitened query reaches, or NOISE."""

_NEIGHBOUR_COUNT = 10
_MIN_SAMPLE_SIZE, _SAMPLES_PER_MODE, _MAX_SAMPLE_SIZE = 2500, 20, 200_000
# Lengths are in Gaussian bandwidths. Basins whose points are farther apart than this are not adjacent.
_MAX_EDGE_LENGTH = 8.0
# A segment this short between two basins proves that they are adjacent.
_BRACKET_LENGTH = 0.1
# The iterations that a segment's endpoints take between estimates, which move it onto the ridge.
_ENDPOINT_ITERATIONS = (1, 2, 4)
# The step limit of each iteration of the saddle search. It shrinks, so the search converges in a narrow valley too.
_SEARCH_STEP_LIMITS = 0.5 * 0.75 ** np.arange(12)
# The coordinates that one kernel sum at every refined edge may read.
_REFINEMENT_WORK, _MIN_REFINED_EDGES = 50_000_000, 200


@dataclass(frozen=True, eq=False)
class Edges:
    """Segments that lead from one basin to another."""

    basins: Indices
    """Shape (n_edges, 2)."""
    endpoints: Floats
    """Shape (n_edges, 2, n_features): a position in each of the two basins."""
    densities: Floats
    """The minimum of Σ w k(t) along each segment."""

    def __len__(self) -> int:
        return len(self.basins)

    def __getitem__(self, rows: slice | Indices | Mask) -> Edges:
        return Edges(self.basins[rows], self.endpoints[rows], self.densities[rows])

    @property
    def pair_keys(self) -> Indices:
        """An integer for each unordered pair of basins."""
        keys: Indices = self.basins.min(axis=1) << 32 | self.basins.max(axis=1)
        return keys


def concatenate_edges(*parts: Edges) -> Edges:
    return Edges(
        np.concatenate([part.basins for part in parts]),
        np.concatenate([part.endpoints for part in parts]),
        np.concatenate([part.densities for part in parts]),
    )


def get_refinement_limit(kernel_sum: KernelSum) -> int:
    """Return the number of edges that can be refined in a time that is small beside a fit."""
    return max(_REFINEMENT_WORK // kernel_sum.work_per_query, _MIN_REFINED_EDGES)


def estimate_edges(
    kernel_sum: KernelSum, points: Points, basins: Labels, modes: Points, edges_per_pair: int = 1
) -> Edges:
    """Return candidate edges between nearby basins. An edge may cross a third basin."""
    pairs, endpoints = _find_candidate_segments(kernel_sum, points, basins, modes, edges_per_pair)
    densities = _minimize_along_segments(kernel_sum, endpoints)[0]
    rows = np.argsort(-densities, kind="stable")[: get_refinement_limit(kernel_sum)]
    iterates = endpoints[rows].reshape(-1, modes.shape[1])

    def keep_higher(segments: Floats) -> None:
        minima = _minimize_along_segments(kernel_sum, segments)[0]
        is_higher = minima > densities[rows]
        densities[rows[is_higher]], endpoints[rows[is_higher]] = minima[is_higher], segments[is_higher]

    keep_higher(modes[pairs[rows]])
    for iteration_count in _ENDPOINT_ITERATIONS:
        for _ in range(iteration_count):
            iterates = iterates + kernel_sum.evaluate_with_shift(iterates)[1]
        keep_higher(iterates.reshape(-1, 2, modes.shape[1]))
    return Edges(pairs, endpoints, densities)


def refine_edges(kernel_sum: KernelSum, edges: Edges, find_basins: BasinLookup) -> Edges:
    """Return edges between adjacent basins only, which connect every pair of basins that the given edges do."""
    saddles = _search_saddles(kernel_sum, edges, find_basins)
    brackets = _bisect_edges(kernel_sum, edges[~np.isin(edges.pair_keys, saddles.pair_keys)], find_basins, saddles)
    return concatenate_edges(saddles, brackets, _search_saddles(kernel_sum, brackets, find_basins))


def _find_candidate_segments(
    kernel_sum: KernelSum, points: Points, basins: Labels, modes: Points, edges_per_pair: int
) -> tuple[Indices, Floats]:
    """Return pairs of basins as (n_edges, 2), and a nearby, high point of each as (n_edges, 2, n_features)."""
    rows = sample_rows(points, min(max(_SAMPLES_PER_MODE * len(modes), _MIN_SAMPLE_SIZE), _MAX_SAMPLE_SIZE))
    rows = rows[basins[rows] != NOISE]
    vertices, labels = np.concatenate([modes, points[rows]]), np.concatenate([np.arange(len(modes)), basins[rows]])
    unit = 1 / kernel_sum.kernel.compute_canonical_scale(points.shape[1])
    # All the neighbours of a point can lie in its own basin, so the modes are also linked among themselves.
    links = np.concatenate(
        [_link_neighbours(vertices, _MAX_EDGE_LENGTH * unit), _link_neighbours(modes, 2 * _MAX_EDGE_LENGTH * unit)]
    )
    links = links[labels[links[:, 0]] != labels[links[:, 1]]]
    links = np.where(labels[links[:, :1]] < labels[links[:, 1:]], links, links[:, ::-1])
    links = links[np.sort(np.unique(links @ [len(vertices), 1], return_index=True)[1])]
    used, inverse = np.unique(links, return_inverse=True)
    endpoint_densities = kernel_sum.evaluate(vertices[used])[inverse.reshape(-1, 2)].min(axis=1)
    # With no points between its ends, ln f at the middle of a segment is lower by about length² / 8.
    lengths = np.linalg.norm(vertices[links[:, 0]] - vertices[links[:, 1]], axis=1) / unit
    costs = lengths**2 / 8 - np.log(np.maximum(endpoint_densities, 1e-300))
    keys = labels[links] @ [len(modes), 1]
    order = np.lexsort((costs, keys))
    ranks = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
    links = links[order[ranks < edges_per_pair]]
    return labels[links], vertices[links]


def _link_neighbours(vertices: Points, max_distance: float) -> Indices:
    neighbours = ExactKernelSum(vertices, None).find_nearest(vertices, _NEIGHBOUR_COUNT, max_distance)[0]
    rows, columns = np.nonzero(neighbours >= 0)
    return np.column_stack([rows, neighbours[rows, columns]])


def _minimize_along_segments(kernel_sum: KernelSum, endpoints: Floats) -> tuple[Floats, Points]:
    """Return the minimum density along each segment and its position, by a grid search in three levels."""
    starts, spans = endpoints[:, 0], endpoints[:, 1] - endpoints[:, 0]
    best, minima, rows = np.full(len(starts), 0.5), np.full(len(starts), np.inf), np.arange(len(starts))
    for offsets in ([-1 / 3, -1 / 6, 0, 1 / 6, 1 / 3], [-1 / 12, 1 / 12], [-1 / 24, 1 / 24]):
        fractions = best[:, None] + offsets
        queries = starts[:, None] + fractions[:, :, None] * spans[:, None]
        densities = kernel_sum.evaluate(queries.reshape(-1, starts.shape[1])).reshape(fractions.shape)
        lowest = densities.argmin(axis=1)
        best = np.where(densities[rows, lowest] < minima, fractions[rows, lowest], best)
        minima = np.minimum(minima, densities[rows, lowest])
    return minima, starts + best[:, None] * spans


def _search_saddles(kernel_sum: KernelSum, edges: Edges, find_basins: BasinLookup) -> Edges:
    """Return a short edge across the saddle near each given edge, where it does separate two basins.

    This is the dimer method: f is minimised along the axis of a short segment and maximised across it, while power
    iteration on the mean-shift map turns the axis to the direction in which f curves upward.
    """
    dimensions = edges.endpoints.shape[2]
    unit = 1 / kernel_sum.kernel.compute_canonical_scale(dimensions)
    length = _BRACKET_LENGTH * unit
    centres = _minimize_along_segments(kernel_sum, edges.endpoints)[1]
    axes = _normalise_rows(edges.endpoints[:, 1] - edges.endpoints[:, 0])

    def get_endpoints() -> Points:
        return (centres[:, None] + axes[:, None] * [[-length / 2], [length / 2]]).reshape(-1, dimensions)

    for step_limit in _SEARCH_STEP_LIMITS * unit:
        shifts = kernel_sum.evaluate_with_shift(get_endpoints())[1].reshape(-1, 2, dimensions)
        mean_shifts, derivatives = shifts.mean(axis=1), (shifts[:, 1] - shifts[:, 0]) / length
        slopes, curvatures = np.vecdot(mean_shifts, axes), np.vecdot(derivatives, axes)
        steps = np.clip(-slopes / np.maximum(curvatures, 1e-9), -step_limit, step_limit)
        centres = centres + mean_shifts + (steps - slopes)[:, None] * axes
        # The map's Jacobian plus the identity has the same eigenvectors, and is never singular.
        axes = _normalise_rows(2 * axes + derivatives)
    basins = find_basins(get_endpoints()).reshape(-1, 2).astype(np.int64)
    found = Edges(basins, get_endpoints().reshape(-1, 2, dimensions), kernel_sum.evaluate(centres))
    return found[(basins[:, 0] != basins[:, 1]) & (basins != NOISE).all(axis=1)]


def _bisect_edges(kernel_sum: KernelSum, edges: Edges, find_basins: BasinLookup, known: Edges) -> Edges:
    """Split edges until each crosses one basin boundary, dropping the parts between basins that `known` links."""
    max_length = _BRACKET_LENGTH / kernel_sum.kernel.compute_canonical_scale(edges.endpoints.shape[2])
    finished = [edges[:0]]
    while len(edges):
        midpoints = edges.endpoints.mean(axis=1)
        basins = find_basins(midpoints)
        # A midpoint in no basin lies in a gap between the supports of the two.
        is_final = (np.linalg.norm(midpoints - edges.endpoints[:, 0], axis=1) <= max_length / 2) | (basins == NOISE)
        finished.append(edges[is_final])
        halves = edges[~is_final], edges[~is_final]
        for side, half in enumerate(halves):
            half.basins[:, side], half.endpoints[:, side] = basins[~is_final], midpoints[~is_final]
        edges = concatenate_edges(*halves)
        edges = edges[(edges.basins[:, 0] != edges.basins[:, 1]) & ~np.isin(edges.pair_keys, known.pair_keys)]
    brackets = concatenate_edges(*finished)
    return replace(brackets, densities=_minimize_along_segments(kernel_sum, brackets.endpoints)[0])


def _normalise_rows(vectors: Points) -> Points:
    unit_vectors: Points = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
    return unit_vectors
