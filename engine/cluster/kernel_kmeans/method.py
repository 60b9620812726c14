"""Kernel k-means as a method of the window, the command and the estimators."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral

import numpy as np

from modescope.engine.cluster.kernel_kmeans.lloyd import (
    CONVERGENCE_FRACTION,
    LabelStream,
    Partition,
    fit_with_restarts,
    refine_partition,
)
from modescope.engine.cluster.kernel_kmeans.means import FeatureSpaceMeans, NearestMeans
from modescope.engine.core.formatting import format_significant
from modescope.engine.core.labels import invert_order, renumber_by_size
from modescope.engine.core.parallel import map_chunks, raise_if_cancelled
from modescope.engine.core.row_sampling import sample_rows
from modescope.engine.core.streams import run_to_completion
from modescope.engine.core.types import NOISE, Floats, Indices, Labels, Points
from modescope.engine.density.bandwidth import Bandwidth
from modescope.engine.density.kde import compute_robust_centre
from modescope.engine.density.kernel_sum import ExactKernelSum
from modescope.engine.method import Cloud, Clustering, DensitySpec, Method, ProbeResult, Snapshot, Stream

# Initialisations are compared on a sample of this size, in a few milliseconds. Later samples grow by this factor.
INITIAL_SAMPLE_SIZE, SAMPLE_GROWTH_FACTOR = 2_048, 16
# The first sample must give every cluster a few points.
MAX_CLUSTERS = 500
# A snapshot copies every label, and late steps move few points, so the stride between snapshots grows.
STEPS_PER_SNAPSHOT_STRIDE = 10
# Playback keeps at most this many steps, and this many labels in all (200 MB).
MAX_REPLAY_FRAMES, MAX_REPLAY_LABELS = 200, 50_000_000
# A query with no point within this many σ is noise.
MAX_QUERY_DISTANCE = 10.0
# The probe's one-line summary lists at most this many clusters.
MAX_PROBE_CLUSTERS = 5
# Rows whitened between two cancellation checks: a few milliseconds.
_ROWS_PER_CHUNK = 1 << 17


@dataclass(frozen=True, eq=False)
class KernelKMeansModel:
    cloud: Cloud
    bandwidth: Bandwidth
    origin: Floats
    partition: Partition
    iteration_count: int

    def whiten(self, points: Points) -> Points:
        return _whiten_in_chunks(points, self.bandwidth, self.origin)

    @cached_property
    def means(self) -> FeatureSpaceMeans:
        """Small data needs these only for new points, so they are not computed during a drag."""
        partition = self.partition
        return partition.means or FeatureSpaceMeans(
            self.whiten(self.cloud.points), partition.assignments, partition.cluster_count
        )

    @cached_property
    def kernel_sum(self) -> ExactKernelSum:
        return ExactKernelSum(self.whiten(self.cloud.points), None, "gaussian")

    @cached_property
    def centres(self) -> Points:
        """For each cluster, the point nearest to its mean."""
        labels, distances, _ = self.partition.nearest
        min_distances = np.full(self.partition.cluster_count, np.inf)
        np.minimum.at(min_distances, labels, distances)
        raise_if_cancelled()
        rows = np.flatnonzero(distances == min_distances[labels])
        raise_if_cancelled()
        rows = rows[np.lexsort(self.cloud.points[rows].T)]
        centres = np.zeros((len(min_distances), len(self.origin)))
        centres[labels[rows]] = self.cloud.points[rows]
        return centres

    @cached_property
    def labels_and_order(self) -> tuple[Labels, Indices]:
        """The labels by descending size, and for each the cluster of the partition."""
        return renumber_by_size(self.partition.nearest.labels, self.centres)

    def renumber_labels(self, labels: Indices) -> Labels:
        # The extra last entry maps NOISE (−1) to itself.
        return invert_order(self.labels_and_order[1], self.partition.cluster_count + 1)[labels]


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelKMeansClustering(Clustering):
    model: KernelKMeansModel

    def predict(self, queries: Points) -> Labels:
        means, whitened = self.model.means, self.model.whiten(queries)
        labels, distances, _ = means.find_nearest(whitened)
        distant_rows = np.flatnonzero(distances > means.compute_asymptotic_distances()[labels] - means.max_error)
        if len(distant_rows):
            labels[
                distant_rows[
                    self.model.kernel_sum.find_nearest(whitened[distant_rows], max_distance=MAX_QUERY_DISTANCE)[0][:, 0]
                    < 0
                ]
            ] = NOISE
        return self.model.renumber_labels(labels)

    def probe_point(self, query: Floats) -> ProbeResult:
        distances = self.model.means.compute_distances(self.model.whiten(query))[self.model.labels_and_order[1]]
        nearest = np.argsort(distances, kind="stable")[:MAX_PROBE_CLUSTERS]
        summary = ", ".join(f"{max(distances[k], 0):.4g} to cluster {k}" for k in nearest)
        return ProbeResult(f"d = {summary}", int(self.predict(query[None])[0]))


@dataclass(frozen=True, kw_only=True)
class KernelKMeansMethod(Method[KernelKMeansModel]):
    """With fewer distinct points than `n_clusters`, each of them is a cluster."""

    name = "kernel-kmeans"
    title = "k-means"
    estimator_name = "KernelKMeans"

    n_clusters: int = 2
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.n_clusters, Integral) and 1 <= self.n_clusters <= MAX_CLUSTERS):
            raise ValueError(f"n_clusters must be an integer from 1 to {MAX_CLUSTERS}, got {self.n_clusters}.")
        if not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise ValueError(f"seed must be an integer >= 0, got {self.seed}.")

    def get_size_limit(self, dimensions: int) -> int:
        # In more than three dimensions, a pass takes a kernel for each pair of points.
        return 20_000_000 if dimensions <= 3 else 200_000

    def format_settings(self, count: int) -> str:
        sigma = "σ automatic" if self.sigma is None else f"σ = {format_significant(self.sigma, 4)}"
        return f"Kernel k-means, {sigma}, k = {self.n_clusters}" + (f", seed {self.seed}" if self.seed else "")

    def fit(
        self, cloud: Cloud, warm: KernelKMeansModel | None = None, trajectory_count: int = 0
    ) -> Stream[KernelKMeansModel]:
        bandwidth, origin = self.bandwidth, compute_robust_centre(cloud.points)
        preview = _transfer_labels(warm, cloud) if warm and trajectory_count else None
        if preview is not None:
            yield Snapshot(progress=0.0, labels=preview)
        steps, iteration = (
            self._fit_growing_samples(cloud.points, _whiten_in_chunks(cloud.points, bandwidth, origin)),
            0,
        )
        while True:
            try:
                labels = next(steps)
            except StopIteration as end:
                return KernelKMeansModel(cloud, bandwidth, origin, end.value, max(iteration - 1, 0))
            if iteration % (1 + iteration // STEPS_PER_SNAPSHOT_STRIDE) == 0:
                # A preview is closer to the result than a cold start's first steps are, so it stays displayed.
                displayed_labels = labels.astype(np.int32) if trajectory_count and preview is None else preview
                yield Snapshot(
                    iteration=iteration,
                    progress=iteration / (iteration + STEPS_PER_SNAPSHOT_STRIDE),
                    labels=displayed_labels,
                )
            iteration += 1

    def label(self, model: KernelKMeansModel) -> KernelKMeansClustering:
        labels, order = model.labels_and_order
        unconverged_rows = np.flatnonzero(model.partition.assignments != model.partition.nearest.labels)
        return KernelKMeansClustering(
            model=model,
            iteration=model.iteration_count,
            labels=labels,
            centres=model.centres[order],
            density_spec=_build_density_spec(model, labels),
            unconverged_rows=unconverged_rows if len(unconverged_rows) > CONVERGENCE_FRACTION * len(labels) else None,
        )

    def build_replay(self, model: KernelKMeansModel) -> list[Snapshot]:
        points, iteration_count = model.cloud.points, model.iteration_count
        stride = 1 + iteration_count // min(MAX_REPLAY_FRAMES, MAX_REPLAY_LABELS // len(points))
        frames = []
        for step, labels in zip(
            range(iteration_count), self._fit_growing_samples(points, model.whiten(points)), strict=False
        ):
            if step % stride == 0:
                displayed_labels = model.renumber_labels(labels)
                frames.append(
                    Snapshot(
                        iteration=step,
                        progress=step / iteration_count,
                        labels=displayed_labels,
                        density_spec=_build_density_spec(model, displayed_labels),
                    )
                )
        return [*frames, self.label(model)]

    def _fit_growing_samples(self, points: Points, whitened: Points) -> LabelStream[Partition]:
        """Fit growing samples, each from the previous one's means. Only the fit of all points yields its steps."""
        sample = sample_rows(points, INITIAL_SAMPLE_SIZE)
        steps = fit_with_restarts(whitened[sample], self.n_clusters, self.seed)
        if len(sample) == len(points):
            return (yield from _restore_row_order(steps, np.argsort(sample)))
        means = FeatureSpaceMeans(whitened[sample], run_to_completion(steps).assignments, self.n_clusters)
        while (size := len(sample) * SAMPLE_GROWTH_FACTOR) < len(points) / 4:
            sample = sample_rows(points, size)
            partition = run_to_completion(
                refine_partition(whitened[sample], means.find_nearest(whitened[sample]).labels, self.n_clusters)
            )
            means = partition.means or means
        return (yield from refine_partition(whitened, means.find_nearest(whitened).labels, self.n_clusters))


def _whiten_in_chunks(points: Points, bandwidth: Bandwidth, origin: Floats) -> Points:
    """Whiten in chunks, so that the call can be cancelled on millions of points."""
    whitened = np.empty(points.shape)
    map_chunks(
        lambda a, b: np.copyto(whitened[a:b], bandwidth.whiten(points[a:b], origin)), len(points), _ROWS_PER_CHUNK
    )
    return whitened


def _restore_row_order(steps: LabelStream[Partition], inverse_order: Indices) -> LabelStream[Partition]:
    while True:
        try:
            yield next(steps)[inverse_order]
        except StopIteration as end:
            partition: Partition = end.value
            labels, distances, margins = partition.nearest
            nearest = NearestMeans(labels[inverse_order], distances[inverse_order], margins[inverse_order])
            return replace(partition, assignments=partition.assignments[inverse_order], nearest=nearest)


def _transfer_labels(warm: KernelKMeansModel, cloud: Cloud) -> Labels:
    """Return each point's earlier label, or NOISE if it is new."""
    labels, ids = warm.labels_and_order[0], warm.cloud.ids
    if ids is cloud.ids:
        return labels
    rows = np.minimum(np.searchsorted(ids, cloud.ids), len(ids) - 1)
    return np.where(ids[rows] == cloud.ids, labels[rows], np.int32(NOISE))


def _build_density_spec(model: KernelKMeansModel, labels: Labels) -> DensitySpec:
    """Return the sum of the clusters' means, in which each point weighs 1 / m_k."""
    weights = 1 / np.maximum(np.bincount(labels + 1), 1)
    return DensitySpec(model.cloud.points, weights[labels + 1], "gaussian", model.bandwidth)
