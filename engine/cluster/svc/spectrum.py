"""Diagnostics of spectral labelling: the similarity matrix, its Laplacian's eigenvalues, and a segment profile."""

from dataclasses import dataclass

import numpy as np

from modescope.engine.cluster.svc.connectivity import check_pairs_connected, evaluate_points
from modescope.engine.cluster.svc.labelling import SvcClustering
from modescope.engine.core.row_sampling import sample_rows
from modescope.engine.core.types import Floats, Indices, Labels, Mask

# The eigenvalues of a graph this small are either 0 or above 1e-5, so anything under this is rounding.
_EIGENVALUE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class LaplacianSpectrum:
    rows: Indices
    """The inside points shown, sorted by cluster, with neighbours together."""
    labels: Labels
    similarity: Mask
    """S: whether the whole segment between two of those points is inside."""
    eigenvalues: Floats
    """Of the Laplacian D − S, ascending. There is an exact 0 for each connected component of the points shown."""
    inside_count: int
    """If this exceeds `len(rows)`, the rows are a sample, whose components can differ from those of all points."""


@dataclass(frozen=True, eq=False)
class SegmentProfile:
    distances: Floats
    """From the segment's start."""
    squared_distances: Floats
    """R²(x) at each."""
    squared_radius: float
    """The R² of the cluster boundary."""
    is_inside: bool
    """Whether the whole segment is inside, also between the sampled positions."""


def compute_spectrum(clustering: SvcClustering, max_points: int = 400) -> LaplacianSpectrum:
    superlevel_set, unique_points = clustering.superlevel_set, clustering.superlevel_set.model.unique_points
    inside = np.flatnonzero(superlevel_set.is_inside[unique_points.inverse_indices])
    rows = inside[sample_rows(superlevel_set.model.cloud.points.take(inside, axis=0), max_points)]
    rows = rows[np.lexsort((unique_points.inverse_indices[rows], clustering.labels[rows]))]
    vertices = evaluate_points(
        superlevel_set.model.gaussian_sum, unique_points.points[unique_points.inverse_indices[rows]]
    )
    first, second = np.triu_indices(len(rows), 1)
    similarity = np.eye(len(rows), dtype=np.bool_)
    is_connected = check_pairs_connected(
        superlevel_set.model.gaussian_sum, superlevel_set.level, vertices, vertices, np.column_stack([first, second])
    )
    similarity[first, second] = similarity[second, first] = is_connected
    eigenvalues = np.linalg.eigvalsh(np.diag(similarity.sum(axis=1, dtype=np.float64)) - similarity)
    eigenvalues = np.where(eigenvalues < _EIGENVALUE_TOLERANCE, 0.0, eigenvalues)
    return LaplacianSpectrum(rows, clustering.labels[rows], similarity, eigenvalues, len(inside))


def compute_segment_profile(clustering: SvcClustering, start: Floats, end: Floats, count: int = 400) -> SegmentProfile:
    """Return R²(x) at `count` positions on the segment from `start` to `end`."""
    superlevel_set, model = clustering.superlevel_set, clustering.superlevel_set.model
    ends = evaluate_points(model.gaussian_sum, model.unique_points.whiten(np.array([start, end])))
    is_inside = (
        ends[:, -1].min() >= superlevel_set.level
        and check_pairs_connected(model.gaussian_sum, superlevel_set.level, ends, ends, np.array([[0, 1]]))[0]
    )
    return SegmentProfile(
        np.linspace(0, float(np.linalg.norm(end - start)), count),
        model.compute_squared_distance(np.linspace(start, end, count)),
        model.compute_radius(superlevel_set.level_ratio) ** 2,
        bool(is_inside),
    )
