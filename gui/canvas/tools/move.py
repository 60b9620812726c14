"""Dragging a point or the selection, and selecting with a lasso."""

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QImage, QPainter, QPolygonF

from modescope.engine.core.types import Floats, Indices, Points
from modescope.gui.canvas.overlays.painting import set_pen_and_brush
from modescope.gui.canvas.plot import Plot
from modescope.gui.canvas.tools.hit_testing import find_draggable_row
from modescope.gui.canvas.tools.tool import HIT_RADIUS, Tool, compute_distance

# In pixels. A press and release with less movement between them is a click.
_DRAG_THRESHOLD = 6.0


class MoveTool(Tool):
    title = "Move"
    tooltip = (
        "Drag a ringed point, or a selection, to move it. Any other drag selects the points that it encloses. "
        "With Shift a drag adds to the selection, and moves nothing."
    )
    shortcut = "V"

    def __init__(self, plot: Plot) -> None:
        super().__init__(plot)
        self._lasso = QPolygonF()
        self._drag_start: tuple[Indices, Points, Floats] | None = None
        """The ids and the initial coordinates of the points to move, and the position of the press."""
        self._click_pixel: QPointF | None = None
        """The pixel of the press, until the mouse has moved past the drag threshold."""
        self._highlight_pixel: QPointF | None = None

    def get_cursor(self) -> Qt.CursorShape:
        return self.cursor if self._highlight_pixel is None else Qt.CursorShape.SizeAllCursor

    def handle_hover(self, pixel: QPointF | None, shift: bool = False) -> None:
        row = None if pixel is None or shift else find_draggable_row(self.plot, pixel)
        self._highlight_pixel = None if row is None else self.plot.mapping.map_to_pixel(self.document.positions[row])

    def handle_press(self, pixel: QPointF, shift: bool) -> None:
        document, self._click_pixel = self.document, pixel
        row = None if shift else find_draggable_row(self.plot, pixel)
        if row is None:
            self._lasso = QPolygonF([pixel])
            if not shift:
                document.select_points()
            return
        point_ids = document.dataset.ids[row : row + 1]
        if point_ids[0] not in document.selection:
            document.select_points(point_ids)
        start_coordinates = document.dataset.get_coordinates(document.selection)
        self._drag_start = document.selection, start_coordinates, self.plot.mapping.map_to_position(pixel)

    def handle_drag(self, pixel: QPointF) -> None:
        if self._click_pixel is not None and compute_distance(pixel, self._click_pixel) >= _DRAG_THRESHOLD:
            self._click_pixel = None
        if self._drag_start is None:
            self._lasso.append(pixel)
        elif self._click_pixel is None:
            ids, start_coordinates, press_position = self._drag_start
            self._highlight_pixel = pixel
            step = self.document.plane.unproject_displacements(
                self.plot.mapping.map_to_position(pixel) - press_position
            )
            self.document.move_points(
                ids, start_coordinates + self.document.dataset.transform.invert_displacements(step)
            )

    def handle_release(self) -> None:
        if self._drag_start is None:
            if self._click_pixel is None:
                self._select_enclosed_points()
            else:
                self._toggle_nearest_point(self._click_pixel)
        self._lasso, self._drag_start, self._highlight_pixel = QPolygonF(), None, None

    def paint_overlay(self, painter: QPainter) -> None:
        accent = self.plot.session.theme.accent
        if not self._lasso.isEmpty():
            set_pen_and_brush(painter, accent, fill_opacity=0.08, width=1.0, is_dashed=True)
            painter.drawPolygon(self._lasso, Qt.FillRule.WindingFill)
        elif self._highlight_pixel is not None:
            set_pen_and_brush(painter, accent, width=1.5)
            painter.drawEllipse(self._highlight_pixel, HIT_RADIUS, HIT_RADIUS)

    def _select_enclosed_points(self) -> None:
        dataset = self.document.dataset
        is_selected = np.zeros(len(dataset), bool)
        is_selected[self._find_rows_in_lasso()] = is_selected[dataset.find_rows(self.document.selection)] = True
        self.document.select_points(dataset.ids.compress(is_selected))

    def _toggle_nearest_point(self, pixel: QPointF) -> None:
        document = self.document
        if (row := self.plot.mapping.find_nearest_row(document.positions, pixel, HIT_RADIUS)) is not None:
            document.select_points(
                np.setxor1d(document.selection, document.dataset.ids[row : row + 1], assume_unique=True)
            )

    def _find_rows_in_lasso(self) -> Indices:
        """Fill the lasso as an image and look each point up in it, which costs the same however long the lasso is."""
        mapping, positions = self.plot.mapping, self.document.positions
        # A horizontal drag along a rug has no height, and would intersect nothing.
        bounds = self._lasso.boundingRect().adjusted(0, 0, 0, 1)
        rows = mapping.find_rows_in_rect(positions, bounds.intersected(mapping.rect))
        if self.document.plane.is_line:
            return rows
        stencil = QImage(mapping.viewport.width + 1, mapping.viewport.height + 1, QImage.Format.Format_Alpha8)
        stencil.fill(0)
        with QPainter(stencil) as painter:
            painter.setBrush(Qt.GlobalColor.black)
            painter.drawPolygon(self._lasso, Qt.FillRule.WindingFill)
        x, y = mapping.map_to_pixels(positions.take(rows, axis=0)).astype(np.int32).T
        alpha = np.frombuffer(stencil.constBits(), np.uint8).take(y * stencil.bytesPerLine() + x)
        return rows.compress(alpha > 0)
