"""The layers above the background: points, trajectories, support vectors, modes, the selection and the probe."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modescope.engine.core.types import Indices, Mask, Points, subsample_strided
from modescope.engine.method import ProbeResult, SupportVectors, Trajectories
from modescope.engine.scene.extents import compute_pixel_size, get_corners
from modescope.engine.scene.layers.background import build_arrow_polylines
from modescope.engine.scene.shapes import Colour, Dots, Lines, Markers, Shape, Viewport, join_polylines
from modescope.engine.scene.state import SceneState
from modescope.engine.scene.theme import Theme, scale_opacity

# With more visible markers, they would hide the points.
_MAX_MARKERS = 2_500
# Up to this many visible points, each has an outline that separates it from its neighbours.
_MAX_OUTLINED_POINTS = 3_000
_COUNT_SAMPLE_SIZE = 2_000
# From this many points per pixel, dense regions hide the layers beneath.
_OVERPLOT_POINTS_PER_PIXEL = 0.25
# In pixels. Point density is measured over occupied cells only, since the data may cover little of the viewport.
_OCCUPANCY_CELL_SIZE = 48
# Interpolation table: log10 of the pixels per point → point radius.
_POINT_RADII = (0.7, 0.9, 1.8, 2.6, 3.4), (0.5, 0.8, 1.8, 2.9, 4.0)
# Interpolation table: distance between centres in pixels → centre radius.
_CENTRE_RADII = (22, 44), (2.5, 6.5)
# Interpolation table: log10 of the visible point count → opacity, so that dense regions still show their structure.
_POINT_OPACITIES = (3.5, 5, 6, 7), (1, 0.7, 0.35, 0.12)


def compute_visible_mask(positions: Points, viewport: Viewport) -> Mask:
    low, high = get_corners(viewport.extent)
    x, y = positions.T
    is_visible: Mask = (x >= low[0]) & (x <= high[0]) & (y >= low[1]) & (y <= high[1])
    return is_visible


@dataclass(frozen=True)
class MarkerLayerBuilder:
    """Builds the point and marker layers of `state` for one viewport."""

    state: SceneState
    viewport: Viewport
    theme: Theme
    map_positions: Callable[[Points], Points] = lambda positions: positions
    """Adds the y coordinate to one-dimensional positions."""

    @cached_property
    def _visible_count_and_area(self) -> tuple[float, float]:
        """The estimated number of visible points, and the area in pixels that they occupy."""
        sample = self.map_positions(subsample_strided(self.state.positions, _COUNT_SAMPLE_SIZE))
        visible_positions = sample[compute_visible_mask(sample, self.viewport)]
        return max(
            len(visible_positions) * len(self.state.positions) / max(len(sample), 1), 1.0
        ), self._compute_occupied_area(visible_positions)

    @property
    def point_radius(self) -> float:
        count, area = self._visible_count_and_area
        return float(np.interp(np.log10(area / count), *_POINT_RADII))

    def _compute_occupied_area(self, positions: Points) -> float:
        """Return the area in pixels of the cells that contain any of `positions`, which must be visible."""
        columns, rows = (
            (positions - get_corners(self.viewport.extent)[0])
            // (_OCCUPANCY_CELL_SIZE * compute_pixel_size(self.viewport))
        ).T
        return max(len(np.unique(columns * self.viewport.height + rows)), 1) * _OCCUPANCY_CELL_SIZE**2

    def add_point_layers(self, base_layers: list[Shape]) -> list[Shape]:
        """Append the points to `base_layers`. Lines that they would hide move on top, in the foreground colour."""
        count, area = self._visible_count_and_area
        if count < _OVERPLOT_POINTS_PER_PIXEL * area or self.state.is_animating:
            return [*base_layers, *self._build_point_layers()]
        lines = [shape for shape in base_layers if isinstance(shape, Lines)]
        foreground_lines = [
            replace(line, colour=scale_opacity(self.theme.foreground, (line.colour[3] / 255) ** 2)) for line in lines
        ]
        return [*(shape for shape in base_layers if shape not in lines), *self._build_point_layers(), *foreground_lines]

    def _build_point_layers(self) -> Iterator[Shape]:
        state, visible_count, radius = self.state, self._visible_count_and_area[0], self.point_radius
        opacity = float(np.interp(np.log10(visible_count), *_POINT_OPACITIES))
        opacity *= 0.3 if state.is_animating else 1.0 if state.is_final else 0.6
        labels, palette = state.labels, self.theme.build_palette(state.palette_indices, opacity)
        is_outlier = None if state.clustering is None else state.clustering.is_outlier
        if (
            is_outlier is not None
            and state.snapshot_dataset is not None
            and state.snapshot_dataset.ids is state.dataset.ids
        ):
            # Outliers keep their cluster's hue, from a more transparent copy that is prepended to the palette.
            palette = np.concatenate([self.theme.build_palette(state.palette_indices, 0.5 * opacity), palette])
            labels = labels + ~is_outlier * np.int32(len(palette) // 2) * (labels >= 0)
        if visible_count <= _MAX_OUTLINED_POINTS and not state.is_animating:
            yield self._build_uniform_dots(state.positions, scale_opacity(self.theme.background, 0.8), radius + 0.8)
        yield Dots(state.positions, labels, palette, radius)

    def _build_uniform_dots(self, positions: Points, colour: Colour, radius: float) -> Dots:
        return Dots(positions, np.zeros(len(positions), np.int32), np.array([colour], np.uint8), radius)

    def _select_visible_rows(self, rows: Indices) -> tuple[Indices, Points]:
        """Return the indices into `rows` and the positions of the visible points, or none if over `_MAX_MARKERS`."""
        positions = self.map_positions(self.state.get_snapshot_positions(rows))
        visible_indices = np.flatnonzero(compute_visible_mask(positions, self.viewport))
        visible_indices = visible_indices[:0] if len(visible_indices) > _MAX_MARKERS else visible_indices
        return visible_indices, positions[visible_indices]

    def _project_points(self, points: Points) -> Points:
        flattened = points.reshape(-1, points.shape[-1])
        return self.map_positions(self.state.plane.project_points(flattened)).reshape(*points.shape[:-1], 2)

    def build_trajectories(self, trajectories: Trajectories) -> Iterator[Shape]:
        iterates, labels = (
            self._project_points(trajectories.iterates),
            self.state.get_snapshot_labels(trajectories.rows),
        )
        for colour, mask in self.theme.group_by_colour(self.state.palette_indices, labels):
            yield Lines(
                join_polylines(iterates[:, mask]), scale_opacity(colour, 0.5 if self.state.is_final else 0.3), 1.0
            )

    def build_current_iterates(self, trajectories: Trajectories) -> Iterator[Shape]:
        positions, radius = self._project_points(trajectories.iterates[-1]), max(self.point_radius, 2.6)
        yield self._build_uniform_dots(positions, self.theme.background, radius + 0.8)
        yield Dots(
            positions,
            self.state.get_snapshot_labels(trajectories.rows),
            self.theme.build_palette(self.state.palette_indices),
            radius,
        )

    def build_support_vectors(self, support_vectors: SupportVectors) -> Iterator[Shape]:
        """Yield a ring whose area grows with β for each free support vector, and a cross for each bounded one."""
        radius, bounded_rows, is_free = (
            self.point_radius,
            support_vectors.rows[support_vectors.is_bounded],
            ~support_vectors.is_bounded,
        )
        visible_indices, positions = self._select_visible_rows(bounded_rows)
        if len(visible_indices):
            yield self._build_uniform_dots(positions, self.theme.background, radius + 0.4)
        for colour, mask in self.theme.group_by_colour(
            self.state.palette_indices, self.state.get_snapshot_labels(bounded_rows[visible_indices])
        ):
            radii = np.full(np.count_nonzero(mask), radius + 1)
            yield Markers(positions[mask], "cross", radii, colour, edge_width=0.5 * radius + 0.2)
        visible_indices, positions = self._select_visible_rows(support_vectors.rows[is_free])
        if len(visible_indices):
            radii = (
                radius
                + 1
                + 1.4 * radius * np.sqrt(support_vectors.beta[is_free][visible_indices] / support_vectors.beta.max())
            )
            yield Markers(positions, "ring", radii, scale_opacity(self.theme.foreground, 0.85), edge_width=1.1)

    def build_unconverged_markers(self, rows: Indices) -> Iterator[Shape]:
        visible_indices, positions = self._select_visible_rows(rows)
        if len(visible_indices):
            yield Markers(
                positions,
                "ring",
                np.full(len(visible_indices), self.point_radius + 3),
                self.theme.get_cluster_colour(3),
            )

    def build_centre_markers(self, centres: Points) -> Iterator[Shape]:
        positions = self._project_points(centres)
        visible_indices = np.flatnonzero(compute_visible_mask(positions, self.viewport))[:_MAX_MARKERS]
        radius = float(
            np.interp(
                np.sqrt(self._compute_occupied_area(positions[visible_indices]) / max(len(visible_indices), 1)),
                *_CENTRE_RADII,
            )
        )
        visible_positions, radii, background = (
            positions[visible_indices],
            np.full(len(visible_indices), radius),
            self.theme.background,
        )
        if len(visible_indices):
            yield Markers(visible_positions, "diamond", radii + radius / 3, scale_opacity(background, 0), background)
        for colour, mask in self.theme.group_by_colour(self.state.palette_indices, visible_indices.astype(np.int32)):
            yield Markers(
                visible_positions[mask], "diamond", radii[mask], self.theme.foreground, colour, edge_width=radius / 4.5
            )

    def build_selection_markers(self, ids: Indices) -> Iterator[Shape]:
        positions, radius = (
            self.map_positions(self.state.positions.take(self.state.dataset.find_rows(ids), axis=0)),
            self.point_radius,
        )
        if len(ids) == 2:
            yield Lines(positions, self.theme.accent, 1.4)
        if len(ids) > _MAX_MARKERS:
            yield self._build_uniform_dots(positions, scale_opacity(self.theme.accent, 0.8), radius)
        else:
            yield Markers(positions, "ring", np.full(len(ids), radius + 2), self.theme.accent, edge_width=1.8)

    def build_probe_trajectory(self, probe: ProbeResult) -> Iterator[Shape]:
        """Draw the probe's trajectory, with its first step, the mean-shift vector, as an arrow."""
        if probe.trajectory is None or len(probe.trajectory) < 2:
            return
        trajectory = self._project_points(probe.trajectory)
        yield Lines(trajectory, scale_opacity(self.theme.background, 0.8), 4.0)
        yield Lines(trajectory, self.theme.foreground, 1.4)
        yield self._build_uniform_dots(trajectory[1:], self.theme.foreground, 2.3)
        yield Lines(
            build_arrow_polylines(trajectory[:1], trajectory[1:2] - trajectory[:1], self.viewport, max_head_size=11),
            self.theme.accent,
            2.4,
        )
