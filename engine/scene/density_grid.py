"""A method's density on the view plane, and its contours."""

import math
from dataclasses import dataclass

import numpy as np
from contourpy import LineType, contour_generator

from modescope.engine.core.types import Floats, Points
from modescope.engine.density.grid_evaluation import evaluate_on_grid, evaluate_on_interval
from modescope.engine.density.kernels import KERNELS
from modescope.engine.method import DensitySpec
from modescope.engine.scene.extents import compute_pixel_size
from modescope.engine.scene.projection import ViewPlane
from modescope.engine.scene.shapes import Viewport
from modescope.engine.scene.state import SceneState

# Fractions of the maximum density. Low levels are closer together, to resolve sparse clusters.
DENSITY_LEVEL_RATIOS = (np.arange(1, 8) / 8) ** 1.7
# As multiples of a boundary's level.
BOUNDARY_LEVEL_RATIOS = np.array([0.25, 0.5, 0.75, 1.25, 1.6, 2.2])
# Target number of cells per Gaussian σ, then the minimum and maximum cell size in pixels.
_DENSITY_GRID_SPACING = (4.5, 2.5, 6.0)
# A boundary must pass on the correct side of each point, where f is nearly flat.
_BOUNDARY_GRID_SPACING = (16, 2.0, 3.5)


@dataclass(frozen=True, eq=False)
class ProjectedDensity:
    """A `DensitySpec` mapped to the view plane, in the axes' units."""

    positions: Points
    weights: Floats | None
    kernel: str
    bandwidth_matrix: Floats
    level: float | None

    @staticmethod
    def from_spec(spec: DensitySpec, plane: ViewPlane, anchor: Floats) -> ProjectedDensity:
        """A density is projected, by estimating it from the projected points. A boundary is sliced through `anchor`."""
        weights = spec.weights
        if spec.level is not None and plane.has_hidden_dimensions:
            # A Gaussian factorises, so a slice is a 2-D sum whose weights decay with the distance from the plane.
            offsets = (spec.points - anchor) / spec.bandwidth.sigma
            hidden_squared_distances = (offsets**2).sum(axis=1) - ((offsets @ plane.basis) ** 2).sum(axis=1)
            weights = np.exp(-hidden_squared_distances / 2) * (1 if weights is None else weights)
        matrix = spec.bandwidth.project_onto(plane.projection_matrix)
        return ProjectedDensity(plane.project_points(spec.points), weights, spec.kernel, matrix, spec.level)

    @property
    def normaliser(self) -> float:
        """The factor that turns the kernel sum into f."""
        if self.level is not None:
            return 1.0
        total_weight = len(self.positions) if self.weights is None else float(self.weights.sum())
        log_volume = np.linalg.slogdet(self.bandwidth_matrix).logabsdet / 2
        return (
            math.exp(KERNELS[self.kernel].compute_log_normaliser(len(self.bandwidth_matrix)) - log_volume)
            / total_weight
        )

    def evaluate_curve(self, left: float, right: float, count: int) -> Floats:
        """Return f at `count` evenly spaced positions from `left` to `right`."""
        return self.normaliser * evaluate_on_interval(
            self.positions, self.weights, self.kernel, self.bandwidth_matrix, (left, right), count
        )


def project_density(state: SceneState) -> ProjectedDensity | None:
    if state.snapshot is None or state.snapshot.density_spec is None:
        return None
    return ProjectedDensity.from_spec(state.snapshot.density_spec, state.plane, state.slice_anchor)


def _find_superlevel_bounds(values: Floats, threshold: float) -> tuple[slice, slice]:
    """Return the row and column slices that contain all `values` above `threshold`, padded by one."""
    is_above = values > threshold
    rows, columns = np.flatnonzero(is_above.any(axis=1)), np.flatnonzero(is_above.any(axis=0))
    return slice(max(rows[0] - 1, 0), rows[-1] + 2), slice(max(columns[0] - 1, 0), columns[-1] + 2)


@dataclass(frozen=True, eq=False)
class DensityGrid:
    """The kernel sum on a regular grid over the viewport."""

    density: ProjectedDensity
    viewport: Viewport
    values: Floats

    @staticmethod
    def from_density(density: ProjectedDensity, viewport: Viewport) -> DensityGrid:
        cells_per_sigma, min_cell_size, max_cell_size = (
            _DENSITY_GRID_SPACING if density.level is None else _BOUNDARY_GRID_SPACING
        )
        pixel_size = compute_pixel_size(viewport)
        min_sigma = math.sqrt(
            max(np.linalg.eigvalsh(density.bandwidth_matrix / pixel_size / pixel_size[:, None])[0], 0)
        )
        cell_size = np.clip(
            min_sigma / KERNELS[density.kernel].compute_canonical_scale(2) / cells_per_sigma,
            min_cell_size,
            max_cell_size,
        )
        # An odd number of nodes, so that every second one still reaches both edges.
        shape = 2 * math.ceil(viewport.height / cell_size / 2) + 1, 2 * math.ceil(viewport.width / cell_size / 2) + 1
        values = evaluate_on_grid(
            density.positions, density.weights, density.kernel, density.bandwidth_matrix, viewport.extent, shape
        )
        return DensityGrid(density, viewport, values)

    def compute_boundary(self) -> list[tuple[float, Points]]:
        return [] if self.density.level is None else self._trace_isolines(self.values, np.array([self.density.level]))

    def compute_contours(self) -> list[tuple[float, Points]]:
        """Return each level but the boundary's, with its polylines."""
        if self.density.level is None:
            return self._trace_isolines(self.values, DENSITY_LEVEL_RATIOS * self.values.max())
        return self._trace_isolines(self.values[::2, ::2], BOUNDARY_LEVEL_RATIOS * self.density.level)

    def _trace_isolines(self, values: Floats, levels: Floats) -> list[tuple[float, Points]]:
        left, right, bottom, top = self.viewport.extent
        x_values, y_values = np.linspace(left, right, values.shape[1]), np.linspace(bottom, top, values.shape[0])
        if not len(levels := levels[levels < values.max()]):
            return []
        rows, columns = _find_superlevel_bounds(values, levels.min())
        # The threaded algorithm releases the GIL, even with one thread.
        generator = contour_generator(
            x_values[columns],
            y_values[rows],
            values[rows, columns],
            name="threaded",
            thread_count=1,
            line_type=LineType.ChunkCombinedNan,
            corner_mask=False,
        )
        isolines = ((level, generator.lines(level)[0][0]) for level in levels.tolist())
        return [(level, np.asarray(vertices)) for level, vertices in isolines if vertices is not None]
