"""Conversion between pixels on a canvas and positions on its axes."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPolygonF

from modescope.engine.core.types import Floats, Indices, Points
from modescope.engine.scene.extents import compute_pixel_size, get_corners
from modescope.engine.scene.shapes import Viewport
from modescope.engine.scene.view import Extent


@dataclass(frozen=True)
class PixelMapping:
    """Pixels count from the top left of the plot. A position on a line has one coordinate, and matches every y."""

    viewport: Viewport

    @property
    def rect(self) -> QRectF:
        return QRectF(0, 0, self.viewport.width, self.viewport.height)

    @property
    def units_per_pixel(self) -> Floats:
        """The displacement in the axes' units of one pixel to the right and one pixel down."""
        return compute_pixel_size(self.viewport) * (1, -1)

    @property
    def _top_left(self) -> Floats:
        return np.array([self.viewport.extent[0], self.viewport.extent[3]])

    def map_to_position(self, pixel: QPointF) -> Floats:
        position: Floats = self._top_left + self.units_per_pixel * (pixel.x(), pixel.y())
        return position

    def map_to_pixels(self, positions: Points) -> Points:
        dimensions = positions.shape[-1]
        # Column by column, which numpy does many times faster than row by row.
        pixels: Points = np.subtract(positions, self._top_left[:dimensions], order="F")
        pixels /= self.units_per_pixel[:dimensions]
        return pixels

    def map_to_pixel(self, position: Floats) -> QPointF:
        """A position on a line is mapped to y = 0."""
        return QPointF(*self.map_to_pixels(np.append(position, 0.0)[:2]))

    def map_to_polygon(self, positions: Points) -> QPolygonF:
        return QPolygonF([QPointF(x, y) for x, y in self.map_to_pixels(positions).tolist()])

    def map_to_rect(self, extent: Extent) -> QRectF:
        low, high = get_corners(extent)
        return QRectF(self.map_to_pixel(low), self.map_to_pixel(high)).normalized()

    def find_rows_in_rect(self, positions: Points, rect: QRectF) -> Indices:
        (left, top), (right, bottom) = self.map_to_position(rect.topLeft()), self.map_to_position(rect.bottomRight())
        rows = np.flatnonzero((positions[:, 0] >= left) & (positions[:, 0] <= right))
        if positions.shape[1] == 1:
            return rows
        y_values = positions[rows, 1]
        return rows.compress((y_values >= bottom) & (y_values <= top))

    def find_rows_near_segment(
        self, positions: Points, start: QPointF, end: QPointF, radius: float
    ) -> tuple[Indices, Floats]:
        """Return the rows within `radius` pixels of a segment, and their distances from it."""
        rows = self.find_rows_in_rect(
            positions, QRectF(start, end).normalized().adjusted(-radius, -radius, radius, radius)
        )
        first, last = (np.array([pixel.x(), pixel.y()])[: positions.shape[1]] for pixel in (start, end))
        offsets, direction = self.map_to_pixels(positions[rows]) - first, last - first
        offsets -= np.clip(offsets @ direction / (direction @ direction or 1), 0, 1)[:, None] * direction
        distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        return rows[distances <= radius], distances[distances <= radius]

    def find_nearest_row(self, positions: Points, pixel: QPointF, radius: float) -> int | None:
        rows, distances = self.find_rows_near_segment(positions, pixel, pixel, radius)
        return int(rows[distances.argmin()]) if len(rows) else None
