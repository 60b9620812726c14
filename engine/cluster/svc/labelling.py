"""Cluster labels from a fitted model: the components of a superlevel set, and the assignment of the outliers."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modescope.engine.cluster.svc.components import find_connected_components
from modescope.engine.cluster.svc.connectivity import (
    EvaluatedPoints,
    ascend_to_level,
    check_pairs_connected,
    find_inside_points,
    get_positions,
)
from modescope.engine.cluster.svc.model import SvcModel
from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.labels import invert_order, renumber_by_size
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.parallel_arrays import iterate_slices, put_rows, take_rows
from modescope.engine.core.types import NOISE, Floats, Indices, Labels, Points
from modescope.engine.density.kernel_sum import ExactKernelSum
from modescope.engine.method import Clustering, ProbeResult

# An outlier with no inside point within this many σ is noise.
_MAX_ASSIGNMENT_DISTANCE = 10.0
# An inside query that is not connected to its nearest inside point is tested against this many neighbours.
_QUERY_NEIGHBOUR_COUNT = 12
# Support vectors far below the sphere's level are numerous, and ascend to regions that others reach too.
_MIN_AUXILIARY_LEVEL_RATIO = 0.9


class SuperlevelSet:
    """The inside points at one level, each with its component label, or NOISE if the component is too small."""

    def __init__(
        self, model: SvcModel, level_ratio: float, segments_only: bool, assigns_outliers: bool, min_cluster_size: int
    ) -> None:
        self.model, self.level_ratio, self.level = model, level_ratio, model.compute_threshold(level_ratio)
        self._uses_segments_only, self._assigns_outliers = segments_only, assigns_outliers
        self.inside_indices, self.evaluated_points = find_inside_points(
            model.gaussian_sum, self.level, model.unique_points.points
        )
        self.is_inside = np.zeros(len(model.unique_points.points), dtype=np.bool_)
        self.is_inside[self.inside_indices] = True
        roots = np.empty(0, dtype=np.int64)
        if len(self.inside_indices):
            # Two isolated points connect within the first term; the second allows for a corridor with no inside point.
            max_distance = 2 * math.sqrt(2 * math.log(2 / min(level_ratio, 1.0))) + 4
            # In 2-D, a corridor at the sphere's own level nearly always contains a point.
            needs_auxiliary_vertices = not segments_only and (
                level_ratio > 1 or model.unique_points.points.shape[1] > 2
            )
            vertices = (
                np.concatenate([self.evaluated_points, self._find_auxiliary_vertices()])
                if needs_auxiliary_vertices
                else self.evaluated_points
            )
            roots = find_connected_components(model.gaussian_sum, self.level, vertices, max_distance, segments_only)[
                : len(self.inside_indices)
            ]
        is_large = np.bincount(roots, take_rows(model.unique_points.counts, self.inside_indices)) >= min_cluster_size
        self.component_labels = take_rows(np.where(is_large, np.cumsum(is_large) - 1, NOISE), roots)
        raise_if_cancelled()
        self._retained_indices = np.flatnonzero(self.component_labels != NOISE)

    def _find_auxiliary_vertices(self) -> EvaluatedPoints:
        """Return vertices in corridors that contain no inside point, by ascent from the outside support vectors."""
        model = self.model
        outside_support_vectors = model.unique_points.points[(model.unique_beta > 0) & ~self.is_inside]
        return ascend_to_level(
            model.gaussian_sum,
            self.level,
            find_inside_points(model.gaussian_sum, _MIN_AUXILIARY_LEVEL_RATIO * model.level, outside_support_vectors)[
                1
            ],
        )

    @cached_property
    def _inside_search_index(self) -> ExactKernelSum:
        return ExactKernelSum(get_positions(self.evaluated_points), None, "gaussian")

    @cached_property
    def _retained_search_index(self) -> ExactKernelSum:
        if len(self._retained_indices) == len(self.evaluated_points):
            return self._inside_search_index
        return ExactKernelSum(get_positions(take_rows(self.evaluated_points, self._retained_indices)), None, "gaussian")

    def find_central_points(self) -> Indices:
        """Return, for each component, the index of the unique point nearest to the mean of its inside points."""
        unique_indices, components = (
            take_rows(self.inside_indices, self._retained_indices),
            take_rows(self.component_labels, self._retained_indices),
        )
        points, counts = (
            take_rows(self.model.unique_points.points, unique_indices),
            take_rows(self.model.unique_points.counts, unique_indices),
        )
        count = int(components.max(initial=NOISE)) + 1
        means, sizes = np.zeros((count, points.shape[1])), np.zeros(count)
        min_distances, central = np.full(count, np.inf), np.empty(count, dtype=np.int64)
        for part in iterate_slices(len(unique_indices)):
            _update_means(points[part], counts[part], components[part], means, sizes)
        for part in iterate_slices(len(unique_indices)):
            _update_nearest_to_means(
                points[part], unique_indices[part], components[part], means, min_distances, central
            )
        return central

    def label_unique_points(self) -> Indices:
        components = put_rows(self.component_labels, self.inside_indices, np.full(len(self.is_inside), NOISE))
        return self._assign_to_nearest(self.model.unique_points.points, components)

    def label_queries(self, points: Points) -> Indices:
        """Return the component of each whitened point. One in a component with no fitted point counts as an outlier."""
        components, (pending, vertices) = (
            np.full(len(points), NOISE),
            find_inside_points(self.model.gaussian_sum, self.level, points),
        )
        for count, allow_detours in (1, False), (_QUERY_NEIGHBOUR_COUNT, not self._uses_segments_only):
            if len(pending) and len(self.evaluated_points):
                connected_indices = self._find_nearest_connected(
                    vertices, min(count, len(self.evaluated_points)), allow_detours
                )
                components[pending[connected_indices >= 0]] = self.component_labels[
                    connected_indices[connected_indices >= 0]
                ]
                pending, vertices = pending[connected_indices < 0], vertices[connected_indices < 0]
        return self._assign_to_nearest(points, components)

    def _find_nearest_connected(self, vertices: EvaluatedPoints, count: int, allow_detours: bool) -> Indices:
        """Return the nearest of `count` neighbouring inside points that each vertex is connected to, or −1."""
        connected_indices = np.full(len(vertices), -1)
        for neighbours in self._inside_search_index.find_nearest(get_positions(vertices), count)[0].T:
            remaining = np.flatnonzero(connected_indices < 0)
            pairs = np.column_stack([remaining, neighbours[remaining]])
            found = remaining[
                check_pairs_connected(
                    self.model.gaussian_sum, self.level, vertices, self.evaluated_points, pairs, allow_detours
                )
            ]
            connected_indices[found] = neighbours[found]
        return connected_indices

    def _assign_to_nearest(self, points: Points, components: Indices) -> Indices:
        unassigned = np.flatnonzero(components == NOISE)
        if self._assigns_outliers and len(unassigned) and len(self._retained_indices):
            nearest = self._retained_search_index.find_nearest(
                points.take(unassigned, axis=0), max_distance=_MAX_ASSIGNMENT_DISTANCE
            )[0][:, 0]
            components[unassigned] = np.where(
                nearest >= 0, self.component_labels[self._retained_indices[nearest]], NOISE
            )
        return components


@jit_no_alloc
def _update_means(points: Points, counts: Floats, components: Indices, means: Points, sizes: Floats) -> None:
    for i, component in enumerate(components):
        sizes[component] += counts[i]
        for axis in range(points.shape[1]):
            means[component, axis] += (points[i, axis] - means[component, axis]) * (counts[i] / sizes[component])


@jit_no_alloc
def _update_nearest_to_means(
    points: Points, unique_indices: Indices, components: Indices, means: Points, min_distances: Floats, best: Indices
) -> None:
    for i, component in enumerate(components):
        squared_distance = 0.0
        for axis in range(points.shape[1]):
            squared_distance += (points[i, axis] - means[component, axis]) ** 2
        if squared_distance < min_distances[component]:
            min_distances[component], best[component] = squared_distance, unique_indices[i]


@dataclass(frozen=True, eq=False, kw_only=True)
class SvcClustering(Clustering):
    superlevel_set: SuperlevelSet
    label_map: Labels
    """The cluster label of each component, followed by NOISE."""

    def predict(self, queries: Points) -> Labels:
        return self.label_map[
            self.superlevel_set.label_queries(self.superlevel_set.model.unique_points.whiten(queries))
        ]

    def probe_point(self, query: Floats) -> ProbeResult:
        model, queries = self.superlevel_set.model, query[None, :]
        is_inside = len(
            find_inside_points(model.gaussian_sum, self.superlevel_set.level, model.unique_points.whiten(queries))[0]
        )
        squared_distance, squared_radius = (
            model.compute_squared_distance(queries)[0],
            model.compute_radius(self.superlevel_set.level_ratio) ** 2,
        )
        sign, side = ("≤", "inside") if is_inside else (">", "outside")
        return ProbeResult(
            f"R²(x) = {squared_distance:.6g} {sign} R² = {squared_radius:.6g}: {side}", int(self.predict(queries)[0])
        )


def build_clustering(superlevel_set: SuperlevelSet) -> SvcClustering:
    model, unique_points = superlevel_set.model, superlevel_set.model.unique_points
    centres = model.cloud.points[unique_points.representative_rows[superlevel_set.find_central_points()]]
    labels, order = renumber_by_size(
        take_rows(superlevel_set.label_unique_points(), unique_points.inverse_indices), centres
    )
    return SvcClustering(
        density_spec=model.build_density_spec(superlevel_set.level_ratio),
        support_vectors=model.support_vectors,
        labels=labels,
        centres=centres[order],
        is_outlier=~take_rows(superlevel_set.is_inside, unique_points.inverse_indices),
        superlevel_set=superlevel_set,
        label_map=invert_order(order, len(centres) + 1),
    )
