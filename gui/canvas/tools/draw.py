"""Adding points one by one, or along a stroke."""

import numpy as np
from PySide6.QtCore import QPointF

from modescope.gui.canvas.tools.tool import Tool, compute_distance

# In pixels. Denser than a stroke of spray, so that a lower C can cut a sprayed bridge between drawn lines.
_POINT_SPACING = 6.0


class DrawTool(Tool):
    title = "Draw"
    tooltip = "Click to add a point, or drag to lay a line of them."
    shortcut = "D"

    _last_pixel = QPointF()

    def handle_press(self, pixel: QPointF, shift: bool) -> None:
        self._add_points([pixel])

    def handle_drag(self, pixel: QPointF) -> None:
        length = compute_distance(pixel, self._last_pixel)
        if length >= _POINT_SPACING:
            step = (pixel - self._last_pixel) * (_POINT_SPACING / length)
            self._add_points([self._last_pixel + step * (index + 1) for index in range(int(length / _POINT_SPACING))])

    def _add_points(self, pixels: list[QPointF]) -> None:
        self._last_pixel = pixels[-1]
        self.document.add_points(np.array([self.plot.mapping.map_to_position(pixel) for pixel in pixels]))
