"""Adding randomly scattered points."""

import numpy as np
from PySide6.QtCore import QPointF, QTimer

from modescope.gui.canvas.plot import Plot
from modescope.gui.canvas.tools.tool import BrushTool, compute_distance

_SPRAY_INTERVAL_MS = 50
# Points added per timer tick while the mouse is stationary, instead of one, so that a blob fills quickly.
_STATIONARY_POINT_COUNT = 2
# In pixels. A fast stroke still adds points at this spacing: a thin bridge, which a lower C can cut.
_POINT_SPACING = 12.0
# The scatter is Gaussian, and the brush's radius is this many standard deviations.
_RADIUS_IN_SIGMAS = 2.0


class SprayTool(BrushTool):
    title = "Spray"
    tooltip = "Hold and move to spray points, thinly if you move fast. [ and ] change the width."
    shortcut = "S"

    def __init__(self, plot: Plot) -> None:
        super().__init__(plot)
        self.rng = np.random.default_rng()
        self._last_pixel = QPointF()
        self._timer = QTimer(self, interval=_SPRAY_INTERVAL_MS)
        self._timer.timeout.connect(self._spray_points)

    def handle_press(self, pixel: QPointF, shift: bool) -> None:
        self.cursor_pixel = self._last_pixel = pixel
        self._spray_points()

    def handle_drag(self, pixel: QPointF) -> None:
        self.cursor_pixel = pixel
        if compute_distance(pixel, self._last_pixel) >= _POINT_SPACING:
            self._spray_points()

    def handle_release(self) -> None:
        self._timer.stop()

    def _spray_points(self) -> None:
        pixel, mapping = self._last_pixel if self.cursor_pixel is None else self.cursor_pixel, self.plot.mapping
        distance = compute_distance(pixel, self._last_pixel)
        point_count = max(int(distance / _POINT_SPACING), 1 if distance else _STATIONARY_POINT_COUNT)
        stroke = np.linspace(
            mapping.map_to_position(pixel), mapping.map_to_position(self._last_pixel), point_count, endpoint=False
        )
        self._last_pixel = pixel
        self._timer.start()
        self.document.add_points(
            stroke + self.rng.normal(0, self.radius / _RADIUS_IN_SIGMAS, (point_count, 2)) * mapping.units_per_pixel
        )
