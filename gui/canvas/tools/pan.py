"""Panning and zooming."""

import numpy as np
from PySide6.QtCore import QPointF, Qt

from modescope.engine.core.types import Floats
from modescope.engine.scene.extents import get_corners, make_extent
from modescope.gui.canvas.tools.tool import Tool

# A narrower view, as a fraction of its distance from the origin, would show only rounding error.
_MIN_RELATIVE_SPAN = 1e-12
_SPAN_LIMITS = 1e-100, 1e100


class PanTool(Tool):
    title = "Pan"
    tooltip = "Drag to move the view. The right or middle button pans with any tool, and the wheel zooms."
    shortcut = "H"
    cursor = Qt.CursorShape.OpenHandCursor

    _last_pixel = QPointF()

    def handle_press(self, pixel: QPointF, shift: bool) -> None:
        self._last_pixel = pixel

    def handle_drag(self, pixel: QPointF) -> None:
        self.pan_view(pixel - self._last_pixel)
        self._last_pixel = pixel

    def pan_view(self, offset: QPointF) -> None:
        step = self.plot.mapping.units_per_pixel * (offset.x(), offset.y())
        self._set_view_corners(*(corner - step for corner in self._get_view_corners()))

    def zoom_view(self, factor: float, anchor_pixel: QPointF) -> None:
        pivot = self.plot.mapping.map_to_position(anchor_pixel)
        self._set_view_corners(*(pivot + (corner - pivot) / factor for corner in self._get_view_corners()))

    def _get_view_corners(self) -> tuple[Floats, Floats]:
        return get_corners(self.plot.mapping.viewport.extent)

    def _set_view_corners(self, low: Floats, high: Floats) -> None:
        if (
            (high - low > np.maximum(_MIN_RELATIVE_SPAN * np.abs(high), _SPAN_LIMITS[0]))
            & (high - low < _SPAN_LIMITS[1])
        ).all():
            self.document.change_view(extent=make_extent(low, high))
