"""The plane, or for one column the line, on which the points are viewed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modescope.engine.core.types import Floats, Points
from modescope.engine.data.dataset import MAX_VIEW_COMPONENTS, Dataset
from modescope.engine.data.table import Role
from modescope.engine.scene.view import View


def get_axis_names(dataset: Dataset, on_components: bool) -> list[str]:
    """Return the name of each axis that a view can choose."""
    if on_components or dataset.transform.components is not None:
        return [f"PC {index + 1}" for index in range(dataset.cloud.points.shape[1])]
    return [column.name for column in dataset.get_columns(Role.COORDINATE)]


@dataclass(frozen=True, eq=False)
class ViewPlane:
    """The map from clustered points to positions on the axes: point @ basis · scale + offset."""

    basis: Floats
    """Shape (d, 2) or (d, 1), orthonormal."""
    sample: Points
    """A subsample of the points, if the plane hides any of their dimensions."""
    scale: Floats
    offset: Floats
    axis_names: tuple[str, ...]

    @staticmethod
    def from_view(dataset: Dataset, view: View) -> ViewPlane:
        dimensions = dataset.cloud.points.shape[1]
        sample = dataset.view_sample if dimensions > 2 else np.zeros((0, dimensions))
        axis_count = min(dimensions, MAX_VIEW_COMPONENTS) if view.on_components else dimensions
        axes = list(view.axes if max(view.axes) < axis_count else range(min(dimensions, 2)))[:dimensions]
        names = tuple(get_axis_names(dataset, view.on_components)[axis] for axis in axes)
        transform, unit_scale = dataset.transform, np.ones(len(axes))
        basis = (np.arange(dimensions)[:, None] == axes).astype(np.float64)
        if transform.components is not None:
            return ViewPlane(basis, sample, unit_scale, 0 * unit_scale, names)
        if view.on_components:
            directions, mean = dataset.leading_components
            return ViewPlane(directions[:, axes], sample, unit_scale, -mean @ directions[:, axes], names)
        return ViewPlane(basis, sample, transform.scale[axes], transform.centre[axes], names)

    @cached_property
    def origin(self) -> Floats:
        """A point on the plane, which gives a drawn point its hidden coordinates. First evaluated in a worker."""
        return np.median(self.sample, axis=0) if len(self.sample) else np.zeros(len(self.basis))

    @property
    def is_line(self) -> bool:
        return len(self.axis_names) == 1

    @property
    def has_hidden_dimensions(self) -> bool:
        return len(self.basis) > 2

    @property
    def projection_matrix(self) -> Floats:
        """The linear part of the map."""
        return self.basis * self.scale

    def project_points(self, points: Points) -> Points:
        axes = self.projection_matrix
        if not self.has_hidden_dimensions and np.array_equal(axes, np.eye(len(axes))) and not self.offset.any():
            return points
        positions: Points = points @ axes
        positions += self.offset
        return positions

    def unproject_displacements(self, displacements: Points) -> Points:
        """Return the in-plane vectors that project to `displacements`. A line ignores the second axis."""
        return (displacements[..., : len(self.scale)] / self.scale) @ self.basis.T

    def unproject_positions(self, positions: Points, anchor_point: Floats | None = None) -> Points:
        """Return the points that project to `positions`, on the parallel plane through `anchor_point` or `origin`."""
        anchor = self.origin if anchor_point is None else anchor_point
        hidden_component = anchor - self.basis @ (anchor @ self.basis)
        return hidden_component + self.unproject_displacements(positions[..., : len(self.offset)] - self.offset)
