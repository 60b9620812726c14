"""Fitting a sample and labelling the rest, for data past a method's size limit."""

from dataclasses import dataclass, replace

import numpy as np

from modescope.engine.core.labels import renumber_by_size
from modescope.engine.core.row_sampling import sample_rows
from modescope.engine.core.types import NOISE, Floats, Indices, Labels, Mask, Points
from modescope.engine.density.kernel_sum import ExactKernelSum
from modescope.engine.method import Cloud, Clustering, DensitySpec, ProbeResult, Snapshot


def subsample_cloud(cloud: Cloud, count: int) -> tuple[Indices, Cloud]:
    rows = np.sort(sample_rows(cloud.points, count))
    return rows, Cloud(cloud.points[rows], cloud.ids[rows], None if cloud.weights is None else cloud.weights[rows])


def expand_snapshot(snapshot: Snapshot, rows: Indices, count: int) -> Snapshot:
    """Map a sample's snapshot to all `count` rows. Rows outside the sample are labelled NOISE."""
    trajectories, support, labels = snapshot.trajectories, snapshot.support_vectors, None
    if snapshot.labels is not None:
        labels = np.full(count, NOISE, np.int32)
        labels[rows] = snapshot.labels
    return Snapshot(
        iteration=snapshot.iteration,
        density_spec=snapshot.density_spec,
        labels=labels,
        trajectories=trajectories and replace(trajectories, rows=rows[trajectories.rows]),
        support_vectors=support and replace(support, rows=rows[support.rows]),
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class ExtendedClustering(Clustering):
    sample_clustering: Clustering
    label_map: Labels
    """Maps each sample label to its label in the full clustering. The last entry maps NOISE."""

    def predict(self, queries: Points) -> Labels:
        return self.label_map[self.sample_clustering.predict(queries)]

    def probe_point(self, query: Floats) -> ProbeResult:
        probe = self.sample_clustering.probe_point(query)
        return replace(probe, label=int(self.label_map[probe.label]))


def extend_clustering(fitted: Clustering, rows: Indices, cloud: Cloud) -> Clustering:
    """Return the clustering of the whole `cloud`, given the clustering `fitted` of its `rows`."""
    labels, order = renumber_by_size(fitted.predict(cloud.points), fitted.centres, cloud.weights)
    label_map = np.full(len(fitted.centres) + 1, NOISE, np.int32)
    label_map[order] = np.arange(len(order))
    expanded = expand_snapshot(fitted, rows, len(labels))
    return ExtendedClustering(
        labels=labels,
        centres=fitted.centres[order],
        centre_name=fitted.centre_name,
        density_spec=expanded.density_spec,
        trajectories=expanded.trajectories,
        support_vectors=expanded.support_vectors,
        is_outlier=None if fitted.density_spec is None else _compute_outlier_mask(fitted.density_spec, cloud.points),
        unconverged_rows=None if fitted.unconverged_rows is None else rows[fitted.unconverged_rows],
        sample_clustering=fitted,
        label_map=label_map,
    )


def _compute_outlier_mask(density_spec: DensitySpec, points: Points) -> Mask | None:
    if density_spec.level is None:
        return None
    whiten, centre = density_spec.bandwidth.whiten, density_spec.points[0]
    kernel_sum = ExactKernelSum(whiten(density_spec.points, centre), density_spec.weights, density_spec.kernel)
    return kernel_sum.evaluate(whiten(points, centre)) < density_spec.level
