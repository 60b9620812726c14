"""The clusters' means μ_k in feature space, and the distance d(x, C_k) = 1 − 2 ⟨φ(x), μ_k⟩ + ‖μ_k‖² to them."""

from typing import NamedTuple

import numpy as np

from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Floats, Indices, Points
from modescope.engine.density.kernel_sum import ApproximateKernelSum, ExactKernelSum, KernelSum
from modescope.engine.density.kernels import get_kernel

# The maximum number of sums in memory at once: 16 MB.
_MAX_SUMS_PER_BATCH = 2_000_000
# Up to this many points, an exact pass takes some tens of milliseconds at most.
_MAX_EXACT_POINTS = 5_000
# The maximum error in d, with exact and with approximate sums.
EXACT_ERROR, APPROXIMATE_ERROR = 1e-10, 1e-4


class NearestMeans(NamedTuple):
    """For each query its nearest cluster, its d to that cluster, and how much farther the next one is."""

    labels: Indices
    distances: Floats
    margins: Floats

    @staticmethod
    def allocate_empty(count: int) -> NearestMeans:
        return NearestMeans(np.empty(count, dtype=np.int64), np.empty(count), np.empty(count))

    @staticmethod
    def from_kernel_sums(sums: Floats, sizes: Floats, totals: Floats) -> NearestMeans:
        """Compare the clusters, given Σ_j k(x, p_j) as (clusters, queries), and each one's m and Σ_jl k(p_j, p_l)."""
        found = NearestMeans.allocate_empty(sums.shape[1])
        _find_nearest_means(np.ascontiguousarray(sums), sizes, totals, *found)
        return found


@jit_no_alloc
def _find_nearest_means(
    sums: Floats, sizes: Floats, totals: Floats, labels: Indices, min_distances: Floats, margins: Floats
) -> None:
    for i in range(len(labels)):
        labels[i], min_distances[i], margins[i] = 0, np.inf, np.inf
    for k in range(len(sizes)):
        if sizes[k] > 0:
            constant, slope = 1 + totals[k] / sizes[k] ** 2, 2 / sizes[k]
            for i in range(len(labels)):
                distance = constant - slope * sums[k, i]
                labels[i] = k if distance < min_distances[i] else labels[i]
                margins[i] = (
                    min_distances[i] - distance
                    if distance < min_distances[i]
                    else min(margins[i], distance - min_distances[i])
                )
                min_distances[i] = min(min_distances[i], distance)


class FeatureSpaceMeans:
    """The means of a partition of whitened points. A cluster may be empty, and is then nearest to nothing."""

    def __init__(self, points: Points, labels: Indices, cluster_count: int) -> None:
        self.sizes, self.within_cluster_sums = np.zeros(cluster_count), np.zeros(cluster_count)
        kernel_sum_type, self.max_error = (
            (ExactKernelSum, EXACT_ERROR)
            if len(points) <= _MAX_EXACT_POINTS
            else (ApproximateKernelSum, APPROXIMATE_ERROR)
        )
        self._kernel_sums: dict[int, KernelSum] = {}
        for k in range(cluster_count):
            raise_if_cancelled()
            members = points.compress(labels == k, axis=0)
            if len(members):
                self._kernel_sums[k] = kernel_sum_type(members, None, get_kernel("gaussian"))
                self.sizes[k], self.within_cluster_sums[k] = len(members), self._kernel_sums[k].evaluate(members).sum()

    def compute_kernel_sums(self, queries: Points) -> Floats:
        sums = np.zeros((len(self.sizes), len(queries)))
        for k, kernel_sum in self._kernel_sums.items():
            sums[k] = kernel_sum.evaluate(queries)
        return sums

    def compute_distances(self, query: Floats) -> Floats:
        """Return d to each cluster."""
        mean_kernel_values = self.compute_kernel_sums(query[None])[:, 0] / np.maximum(self.sizes, 1)
        distances: Floats = self.compute_asymptotic_distances() - 2 * mean_kernel_values
        return distances

    def compute_asymptotic_distances(self) -> Floats:
        """Return d to each cluster from a query at which every kernel value is 0."""
        distances: Floats = 1 + self.within_cluster_sums / np.maximum(self.sizes, 1) ** 2
        return distances

    def find_nearest(self, queries: Points) -> NearestMeans:
        found, batch_size = NearestMeans.allocate_empty(len(queries)), _MAX_SUMS_PER_BATCH // len(self.sizes)
        for start in range(0, len(queries), batch_size):
            batch = slice(start, start + batch_size)
            sums = self.compute_kernel_sums(queries[batch])
            _find_nearest_means(
                sums,
                self.sizes,
                self.within_cluster_sums,
                found.labels[batch],
                found.distances[batch],
                found.margins[batch],
            )
        return found
