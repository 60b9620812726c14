"""A small plot of a kernel's profile k and of g = −k′."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from modescope.engine.density.kernels import Kernel
from modescope.engine.scene.shapes import Viewport
from modescope.engine.scene.theme import scale_opacity
from modescope.gui.canvas.mapping import PixelMapping
from modescope.gui.canvas.overlays.painting import set_pen_and_brush
from modescope.gui.controllers.session import Session


class KernelProfilePlot(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._kernel: Kernel | None = None
        self.setFixedHeight(96)
        self.setToolTip("k weighs a point in the density, and g in the mean, at the squared distance t = ‖x − p‖² / σ²")

    def set_kernel(self, kernel: Kernel) -> None:
        if kernel is not self._kernel:
            self._kernel = kernel
            self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        if self._kernel is None:
            return
        theme, end = self._session.theme, min(1.5 * self._kernel.cutoff_radius**2, 6.0)
        squared_distances = np.linspace(0, end, 241)
        curves = {
            "k(t)": self._kernel.evaluate_profile(squared_distances),
            "g(t) = −k′(t)": self._kernel.evaluate_negative_profile_derivative(squared_distances),
        }
        max_value = max(float(values.max()) for values in curves.values())
        mapping = PixelMapping(
            Viewport((-0.08 * end, 1.03 * end, -0.28 * max_value, 1.12 * max_value), self.width(), self.height())
        )
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            set_pen_and_brush(painter, scale_opacity(theme.foreground, 0.35), width=1.0)
            painter.drawPolyline(mapping.map_to_polygon(np.array([[0, 1.08 * max_value], [0, 0], [end, 0]])))
            set_pen_and_brush(painter, scale_opacity(theme.foreground, 0.7))
            for text, position, offset in (
                ("0", (0, 0), (0, 10)),
                ("1", (1, 0), (0, 10)),
                ("1", (0, 1), (-9, 0)),
                ("t", (end, 0), (0, 10)),
            ):
                centre = mapping.map_to_pixel(np.array(position, float)) + QPointF(*offset)
                painter.drawText(
                    QRectF(centre - QPointF(9, 9), centre + QPointF(9, 9)), Qt.AlignmentFlag.AlignCenter, text
                )
            for index, (name, values) in enumerate(curves.items()):
                set_pen_and_brush(painter, theme.get_cluster_colour(3 * index), width=1.8, is_dashed=bool(index))
                painter.drawPolyline(mapping.map_to_polygon(np.column_stack([squared_distances, values])))
                painter.drawText(mapping.rect.adjusted(0, 4 + 17 * index, -2, 0), Qt.AlignmentFlag.AlignRight, name)
