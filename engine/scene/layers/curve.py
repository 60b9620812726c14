"""One-dimensional data: the density as a curve, above a rug plot of the points."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from modescope.engine.core.types import Floats, Points
from modescope.engine.scene.density_grid import ProjectedDensity
from modescope.engine.scene.layers.background import BASIN_OPACITY, build_solid_image, build_vector_field
from modescope.engine.scene.shapes import Image, Lines, Shape, Viewport, join_polylines
from modescope.engine.scene.state import SceneState
from modescope.engine.scene.theme import Theme, scale_opacity
from modescope.engine.scene.view import Layer

# y coordinates, as fractions of the curve's maximum in the viewport.
_Y_MIN_FRACTION, _RUG_BOTTOM_FRACTION, _RUG_TOP_FRACTION, _ARROW_Y_FRACTION, _Y_MAX_FRACTION = (
    -0.13,
    -0.1,
    -0.02,
    0.04,
    1.15,
)


@dataclass(frozen=True, eq=False)
class DensityCurve:
    density: ProjectedDensity | None
    x_values: Floats
    y_values: Floats
    max_value: float
    viewport: Viewport
    """With the vertical range that fits the curve."""

    @staticmethod
    def from_density(density: ProjectedDensity | None, viewport: Viewport) -> DensityCurve:
        left, right = viewport.extent[:2]
        x_values = np.linspace(left, right, viewport.width + 1)
        y_values = np.zeros_like(x_values) if density is None else density.evaluate_curve(left, right, len(x_values))
        max_value = max(float(y_values.max()), density.level or 0 if density else 0) or 1.0
        return DensityCurve(
            density,
            x_values,
            y_values,
            max_value,
            replace(viewport, extent=(left, right, _Y_MIN_FRACTION * max_value, _Y_MAX_FRACTION * max_value)),
        )

    def map_to_curve(self, positions: Points) -> Points:
        return np.column_stack([positions[:, 0], np.interp(positions[:, 0], self.x_values, self.y_values)])

    def map_to_rug(self, positions: Points) -> Points:
        return np.column_stack(
            [positions[:, 0], np.full(len(positions), self.max_value * (_RUG_BOTTOM_FRACTION + _RUG_TOP_FRACTION) / 2)]
        )

    def build_shapes(self, state: SceneState, theme: Theme) -> Iterator[Shape]:
        left, right, _, top = self.viewport.extent
        opacity = 1.0 if state.is_final else 0.45
        if state.is_layer_visible(Layer.BASINS) and state.clustering is not None:
            labels = state.clustering.predict(state.plane.unproject_positions(self.x_values[:, None]))
            yield Image(theme.build_palette(state.palette_indices, BASIN_OPACITY)[labels[None]], (left, right, 0, top))
        yield Lines(np.array([[left, 0], [right, 0]]), scale_opacity(theme.foreground, 0.3), 1.0)
        if self.density is not None:
            if state.is_layer_visible(Layer.DENSITY):
                is_under_curve = np.linspace(0, top, self.viewport.height // 2)[:, None] < self.y_values
                pixels = build_solid_image(scale_opacity(theme.density, 0.2), is_under_curve.shape)
                pixels[~is_under_curve, 3] = 0
                yield Image(pixels, (left, right, 0, top))
            if self.density.level is not None:
                yield Lines(np.array([[left, self.density.level], [right, self.density.level]]), theme.accent, 1.2)
            elif state.is_layer_visible(Layer.ARROWS):
                yield build_vector_field(self.density, self.viewport, theme, _ARROW_Y_FRACTION * self.max_value)
            yield Lines(
                np.column_stack([self.x_values, self.y_values]), scale_opacity(theme.foreground, 0.9 * opacity), 1.8
            )
        yield from self._build_rug(state, theme, opacity)

    def _build_rug(self, state: SceneState, theme: Theme, opacity: float) -> Iterator[Lines]:
        """Yield a tick for each point, with at most one per pixel column."""
        point_x, count = state.positions[:, 0], len(self.x_values)
        columns = np.clip((point_x - self.x_values[0]) / (self.x_values[1] - self.x_values[0]) + 1, 0, count).astype(
            np.int64
        )
        row_by_column = np.full(count + 1, -1)
        row_by_column[columns] = np.arange(len(point_x))
        rows = row_by_column[1:-1][row_by_column[1:-1] >= 0]
        for colour, mask in theme.group_by_colour(state.palette_indices, state.labels[rows]):
            ticks = np.empty((2, np.count_nonzero(mask), 2))
            ticks[..., 0], ticks[..., 1] = (
                point_x[rows[mask]],
                self.max_value * np.array([[_RUG_BOTTOM_FRACTION], [_RUG_TOP_FRACTION]]),
            )
            yield Lines(join_polylines(ticks), scale_opacity(colour, 0.9 * opacity), 1.6)
