"""Lloyd's iteration in feature space: every point goes to its nearest mean, until none moves."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from modescope.engine.cluster.kernel_kmeans.group_sums import NO_GROUP, GroupKernelSums
from modescope.engine.cluster.kernel_kmeans.initialisation import find_best_initialisation, sample_kmeans_plus_plus
from modescope.engine.cluster.kernel_kmeans.means import EXACT_ERROR, FeatureSpaceMeans, NearestMeans
from modescope.engine.core.parallel import map_chunks, raise_if_cancelled
from modescope.engine.core.types import Floats, Indices, Points

type LabelStream[T] = Generator[Indices, None, T]
"""Yields the labels after each step. The array may be written to once the next step is requested."""

# Enough to resolve a few spirals, and few enough to try a dozen initialisations in a millisecond or two.
MIN_CELL_COUNT = 128
# No step raises the total of d, so only rounding or a very slow drift reaches these limits.
MAX_STEPS, MAX_PASSES = 300, 30
# A pass over large data is the last when it moves no more than this fraction of the points.
CONVERGENCE_FRACTION = 1e-4
# Between passes, only the points nearest to a boundary are active: this many per recent move, within bounds.
ACTIVE_POINTS_PER_MOVE, MIN_ACTIVE_POINTS, MAX_ACTIVE_POINTS = 10, 2_000, 30_000
# Margins searched between two cancellation checks: about 10 ms.
_MARGINS_PER_CHUNK = 1 << 20


@dataclass(frozen=True, eq=False)
class Partition:
    cluster_count: int
    """The requested number of clusters."""
    assignments: Indices
    """The labels that define the means."""
    nearest: NearestMeans
    """Each point's nearest mean. Where that is not its own, the iteration stopped before convergence."""
    means: FeatureSpaceMeans | None = None


def fit_with_restarts(points: Points, cluster_count: int, seed: int) -> LabelStream[Partition]:
    """Partition a few thousand points, with one kernel for each pair and then one row of kernels for each move."""
    rng = np.random.default_rng(seed)
    seeds, cells = sample_kmeans_plus_plus(points, max(MIN_CELL_COUNT, 2 * cluster_count), rng)
    cell_sums = GroupKernelSums(points, len(seeds))
    cell_sums.reassign_points(np.arange(len(points)), np.full(len(points), NO_GROUP), cells)
    kernel_sums = np.array([np.bincount(cells, row, len(seeds)) for row in cell_sums.table], dtype=np.float64)
    cell_sizes = np.bincount(cells).astype(np.float64)
    for cell_labels in find_best_initialisation(
        kernel_sums, cell_sizes, points[seeds], min(cluster_count, len(seeds)), rng
    ):
        labels = cell_labels[cells]
        yield labels
    sums = GroupKernelSums(points, cluster_count)
    for cell, label in enumerate(cell_labels):
        sums.table[label] += cell_sums.table[cell]
    sizes = np.bincount(labels, minlength=cluster_count).astype(np.float64)
    totals = _sum_by_cluster(sums.table, labels, np.arange(len(points)))
    yield from _run_lloyd_steps(sums, labels, sizes, totals, EXACT_ERROR)
    return Partition(cluster_count, labels, NearestMeans.from_kernel_sums(sums.table, sizes, totals))


def refine_partition(points: Points, labels: Indices, cluster_count: int) -> LabelStream[Partition]:
    """Partition any number of points, from labels that are nearly right."""
    extra_move_count = 0
    for pass_number in range(1, MAX_PASSES + 1):
        yield labels
        means = FeatureSpaceMeans(points, labels, cluster_count)
        nearest = means.find_nearest(points)
        new_labels = _reseed_empty_cluster(nearest, means.sizes, means.max_error)
        moved = new_labels != labels
        if (moved.mean() <= CONVERGENCE_FRACTION and new_labels is nearest.labels) or pass_number == MAX_PASSES:
            break
        raise_if_cancelled()
        active_rows = _select_low_margin_rows(
            np.where(moved, -1.0, nearest.margins), max(int(moved.sum()), extra_move_count)
        )
        # Exact updates of inexact sums diverge where the error is as large as the margins, as with a huge σ.
        if len(active_rows) > 2 * MAX_ACTIVE_POINTS or nearest.margins.mean() < means.max_error:
            labels = new_labels
            continue
        sums = GroupKernelSums(points[active_rows], cluster_count)
        sums.table[:] = means.compute_kernel_sums(sums.points)
        for active_labels in _run_lloyd_steps(
            sums, labels[active_rows], means.sizes.copy(), means.within_cluster_sums.copy(), means.max_error
        ):
            labels[active_rows] = active_labels
            yield labels
        extra_move_count = int(np.count_nonzero(labels[active_rows] != new_labels[active_rows]))
    return Partition(cluster_count, labels, nearest, means)


def _select_low_margin_rows(margins: Floats, move_count: int) -> Indices:
    """Return the rows with the smallest margins. Copies of a point are taken together."""
    last_rank = min(max(ACTIVE_POINTS_PER_MOVE * move_count, MIN_ACTIVE_POINTS), MAX_ACTIVE_POINTS, len(margins) - 1)
    # np.partition cannot be cancelled, so each chunk is first reduced to its own smallest values.
    candidates = np.concatenate(
        map_chunks(
            lambda start, stop: _select_smallest(margins[start:stop], last_rank + 1), len(margins), _MARGINS_PER_CHUNK
        )
    )
    return np.flatnonzero(margins <= _select_smallest(candidates, last_rank + 1).max())


def _select_smallest(values: Floats, count: int) -> Floats:
    return np.partition(values, count - 1)[:count].copy() if count < len(values) else values


def _run_lloyd_steps(
    sums: GroupKernelSums, labels: Indices, sizes: Floats, totals: Floats, max_error: float
) -> LabelStream[None]:
    """Move some of the points, and update all four arguments. `sums`, `sizes` and `totals` count every point."""
    for _ in range(MAX_STEPS):
        new_labels = _reseed_empty_cluster(NearestMeans.from_kernel_sums(sums.table, sizes, totals), sizes, max_error)
        rows = np.flatnonzero(new_labels != labels)
        if not len(rows):
            return
        old, new = labels[rows], new_labels[rows]
        # With u a cluster's indicator, uᵀKu changes by Δuᵀ(Ku before + Ku after).
        totals += _sum_by_cluster(sums.table, new, rows) - _sum_by_cluster(sums.table, old, rows)
        sums.reassign_points(rows, old, new)
        totals += _sum_by_cluster(sums.table, new, rows) - _sum_by_cluster(sums.table, old, rows)
        sizes += np.bincount(new, minlength=len(sizes)) - np.bincount(old, minlength=len(sizes))
        labels[rows] = new
        yield labels


def _sum_by_cluster(table: Floats, labels: Indices, rows: Indices) -> Floats:
    """Return for each cluster the total of its sums at those of the rows that have its label."""
    return np.asarray(np.bincount(labels, table[labels, rows], len(table)), dtype=np.float64)


def _reseed_empty_cluster(nearest: NearestMeans, sizes: Floats, max_error: float) -> Indices:
    """Return the nearest clusters, except that the point farthest from any mean restarts an empty one."""
    if sizes.all() or nearest.distances.max() < max_error:
        return nearest.labels
    labels = nearest.labels.copy()
    labels[nearest.distances.argmax()] = sizes.argmin()
    return labels
