"""The feature transform applied before clustering: optional standardisation, then optional PCA."""

from dataclasses import dataclass

import numpy as np

from modescope.engine.core.types import Floats, Points


def compute_principal_axes(points: Points, count: int | None = None) -> Floats:
    """Return the principal axes as columns, by descending variance, each with its largest entry positive."""
    dimensions = points.shape[1]
    if len(points) < 2:
        return np.eye(dimensions, min(count or dimensions, dimensions))
    if count is not None and max(count, len(points)) < dimensions:
        # The covariance of a wide table would be larger than the table.
        centred = np.pad(points - points.mean(axis=0), ((0, max(count - len(points), 0)), (0, 0)))
        axes = np.linalg.svd(centred.T, full_matrices=False).U[:, :count]
    else:
        axes = np.linalg.eigh(np.atleast_2d(np.cov(points, rowvar=False))).eigenvectors[:, ::-1][:, :count]
    signs: Floats = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return np.ascontiguousarray(axes * signs)


def _compute_standard_deviation(numbers: Floats) -> float:
    """Return the standard deviation, or 1 for a constant. Scaling by the max. magnitude prevents overflow."""
    low, high = numbers.min(), numbers.max()
    max_magnitude = max(-low, high)
    return float(max_magnitude * (numbers / max_magnitude).std()) if low < high else 1.0


@dataclass(frozen=True, eq=False)
class FeatureTransform:
    """The map x → ((x − centre) / scale) @ components. It stays fixed while points are edited."""

    centre: Floats
    scale: Floats
    components: Floats | None = None
    is_standardised: bool = False

    @staticmethod
    def from_coordinates(
        coordinates: Points, standardise: bool = False, component_count: int | None = None
    ) -> FeatureTransform:
        dimensions = coordinates.shape[1]
        centre, scale = np.zeros(dimensions), np.ones(dimensions)
        if len(coordinates) and (standardise or component_count):
            centre = coordinates.mean(axis=0)
        if len(coordinates) and standardise:
            scale = np.array([_compute_standard_deviation(column) for column in coordinates.T])
        axes = compute_principal_axes((coordinates - centre) / scale, component_count) if component_count else None
        return FeatureTransform(centre, scale, axes, standardise)

    @property
    def component_count(self) -> int | None:
        return None if self.components is None else self.components.shape[1]

    def forward(self, coordinates: Points) -> Points:
        if not self.is_standardised and self.components is None:
            return coordinates
        scaled = coordinates - self.centre
        scaled /= self.scale
        return scaled if self.components is None else scaled @ self.components

    def invert_displacements(self, displacements: Points) -> Points:
        """Return displacements in the columns' own units."""
        return (displacements if self.components is None else displacements @ self.components.T) * self.scale

    def inverse(self, points: Points) -> Points:
        """Return positions in the columns' own units."""
        return self.invert_displacements(points) + self.centre
