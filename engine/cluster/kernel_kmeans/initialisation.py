"""The search for a good first partition, among cells of neighbouring points.

`kernel_sums[a, b]` is Σ k(p, q) over p in cell a and q in cell b, so a partition of the cells is scored exactly.
With W_k the kernel sum within cluster k, the total of d over all points is n − Σ W_k / m_k: that sum is the score.
"""

import numpy as np
from numpy.random import Generator

from modescope.engine.core.jit import jit, jit_inline
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Floats, Indices, Points

RANDOM_START_COUNT = 10
# Average linkage follows a ring or a moon, which no linear boundary does. Each value gives one initialisation: that
# many linkage groups per cluster, which are then merged by their effect on the score.
LINKAGE_GROUPS_PER_CLUSTER = (1, 2, 4, 8)
# A gain below this fraction of the score is rounding error.
MIN_RELATIVE_GAIN = 1e-12


def sample_kmeans_plus_plus(points: Points, count: int, rng: Generator) -> tuple[Indices, Indices]:
    """Return up to `count` distinct seed rows chosen by k-means++, and the index of each point's nearest seed."""
    seeds, cells = np.zeros(count, dtype=np.int64), np.zeros(len(points), dtype=np.int64)
    seed_count = _select_seeds(np.ascontiguousarray(points.T), rng.random(count), seeds, cells)
    return seeds[:seed_count], cells


def find_best_initialisation(
    kernel_sums: Floats, sizes: Floats, seeds: Points, cluster_count: int, rng: Generator
) -> list[Indices]:
    """Return the cell labels after each pass of the best initialisation. Requires at least `cluster_count` cells."""
    starts = [sample_kmeans_plus_plus(seeds, cluster_count, rng)[1] for _ in range(RANDOM_START_COUNT)]
    linkage = _Agglomeration(kernel_sums, sizes, np.arange(len(sizes)))
    for count in sorted(LINKAGE_GROUPS_PER_CLUSTER, reverse=True):
        linkage.merge_to_count(count * cluster_count, by_score=False)
        merged = _Agglomeration(linkage.kernel_sums, linkage.sizes, linkage.groups)
        merged.merge_to_count(cluster_count, by_score=True)
        starts.append(merged.groups)
    best_score, best = 0.0, [starts[0]]
    for labels in starts:
        raise_if_cancelled()
        score, steps = _refine_with_hartigan(kernel_sums, sizes, labels, cluster_count)
        if score > best_score * (1 + MIN_RELATIVE_GAIN):
            best_score, best = score, steps
    return best


def _refine_with_hartigan(
    kernel_sums: Floats, sizes: Floats, labels: Indices, cluster_count: int
) -> tuple[float, list[Indices]]:
    members = np.eye(cluster_count)[:, labels]
    sums, masses = members @ kernel_sums, members @ sizes
    totals = (sums * members).sum(axis=1)
    steps = [labels.copy()]
    while _run_hartigan_pass(kernel_sums, sizes, labels, sums, masses, totals):
        steps.append(labels.copy())
    return float((totals / np.maximum(masses, 1)).sum()), steps


class _Agglomeration:
    """Groups of cells, and the kernel sums between the groups."""

    def __init__(self, kernel_sums: Floats, sizes: Floats, groups: Indices) -> None:
        self.kernel_sums, self.sizes, self.groups = kernel_sums.copy(), sizes.copy(), groups.copy()

    def merge_to_count(self, count: int, by_score: bool) -> None:
        _merge_greedily(self.kernel_sums, self.sizes, self.groups, count, by_score)
        remaining_groups, self.groups = np.unique(self.groups, return_inverse=True)
        self.kernel_sums, self.sizes = (
            self.kernel_sums[np.ix_(remaining_groups, remaining_groups)],
            self.sizes[remaining_groups],
        )


@jit
def _select_seeds(columns: Floats, draws: Floats, seeds: Indices, cells: Indices) -> int:
    count = len(cells)
    min_distances, squared_distances = np.full(count, np.inf), np.empty(count)
    seed = int(draws[0] * count)
    for cell in range(len(draws)):
        seeds[cell] = seed
        squared_distances[:] = 0.0
        for axis in range(len(columns)):
            column, seed_coordinate = columns[axis], columns[axis, seed]
            for row in range(count):
                squared_distances[row] += (column[row] - seed_coordinate) ** 2
        total = 0.0
        for row in range(count):
            cells[row] = cell if squared_distances[row] < min_distances[row] else cells[row]
            min_distances[row] = min(squared_distances[row], min_distances[row])
            total += min_distances[row]
        if total == 0 or cell + 1 == len(draws):
            return cell + 1
        remaining = draws[cell + 1] * total
        for row in range(count):
            if min_distances[row] > 0:
                seed = row
                remaining -= min_distances[row]
                if remaining < 0:
                    break
    return 0


@jit_inline
def _compute_affinity(kernel_sums: Floats, sizes: Floats, a: int, b: int, by_score: bool) -> float:
    """Return the change in score from merging two groups if `by_score`, or else their mean kernel value."""
    if by_score:
        joint = (kernel_sums[a, a] + kernel_sums[b, b] + 2 * kernel_sums[a, b]) / (sizes[a] + sizes[b])
        return float(joint - kernel_sums[a, a] / sizes[a] - kernel_sums[b, b] / sizes[b])
    return float(kernel_sums[a, b] / (sizes[a] * sizes[b]))


@jit
def _merge_greedily(kernel_sums: Floats, sizes: Floats, groups: Indices, target_count: int, by_score: bool) -> None:
    """Merge the pair of greatest affinity until `target_count` groups remain. A removed group has size 0."""
    count = len(sizes)
    partners, affinities = np.full(count, -1), np.empty(count)
    for _ in range(count - target_count):
        kept = -1
        for a in range(count):
            if sizes[a] == 0:
                continue
            if partners[a] < 0:
                affinities[a] = -np.inf
                for b in range(count):
                    if (
                        b != a
                        and sizes[b] > 0
                        and _compute_affinity(kernel_sums, sizes, a, b, by_score) > affinities[a]
                    ):
                        partners[a], affinities[a] = b, _compute_affinity(kernel_sums, sizes, a, b, by_score)
            if kept < 0 or affinities[a] > affinities[kept]:
                kept = a
        removed = partners[kept]
        within = kernel_sums[kept, kept] + kernel_sums[removed, removed] + 2 * kernel_sums[kept, removed]
        for a in range(count):
            kernel_sums[a, kept] = kernel_sums[kept, a] = kernel_sums[kept, a] + kernel_sums[removed, a]
            if partners[a] == kept or partners[a] == removed:
                partners[a] = -1
        kernel_sums[kept, kept] = within
        sizes[kept] += sizes[removed]
        sizes[removed] = 0
        for cell in range(len(groups)):
            groups[cell] = kept if groups[cell] == removed else groups[cell]


@jit
def _run_hartigan_pass(
    kernel_sums: Floats, sizes: Floats, labels: Indices, sums: Floats, masses: Floats, totals: Floats
) -> bool:
    """Move each cell to the cluster that maximises the score (Hartigan's rule). Return whether any moved."""
    has_moved = False
    for cell in range(len(labels)):
        old, size, self_sum = labels[cell], sizes[cell], kernel_sums[cell, cell]
        if masses[old] == size:
            continue
        total_without_cell = totals[old] - 2 * sums[old, cell] + self_sum
        new, best = old, totals[old] / masses[old] * (1 + MIN_RELATIVE_GAIN) - total_without_cell / (masses[old] - size)
        for k in range(len(masses)):
            gain = (totals[k] + 2 * sums[k, cell] + self_sum) / (masses[k] + size) - totals[k] / max(masses[k], 1)
            if k != old and gain > best:
                new, best = k, gain
        if new != old:
            has_moved = True
            labels[cell] = new
            totals[old] = total_without_cell
            totals[new] += 2 * sums[new, cell] + self_sum
            masses[old] -= size
            masses[new] += size
            for other in range(len(labels)):
                sums[old, other] -= kernel_sums[cell, other]
                sums[new, other] += kernel_sums[cell, other]
    return has_moved
