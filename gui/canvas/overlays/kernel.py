"""The kernel's size, shown on the canvas while σ changes."""

import numpy as np
from PySide6.QtCore import QObject, QPointF, QRectF, QTimer
from PySide6.QtGui import QPainter

from modescope.engine.core.formatting import format_significant
from modescope.engine.core.types import Floats
from modescope.engine.density.bandwidth import Bandwidth
from modescope.gui.canvas.overlays.painting import draw_label, set_pen_and_brush
from modescope.gui.canvas.plot import Plot

_HIDE_DELAY_MS = 1_200
_ANGLES = np.linspace(0, 2 * np.pi, 72, endpoint=False)
_UNIT_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def get_current_bandwidth(plot: Plot) -> Bandwidth | None:
    """Return the bandwidth of the current settings, which the frame may not show yet."""
    analysis, result = plot.analysis_controller.analysis, plot.analysis_controller.latest_result
    methods = [analysis.method] if analysis else []
    methods += [result.fit.method] if result else []
    resolved_method = next((method for method in methods if method.sigma is not None), None)
    return None if resolved_method is None else resolved_method.bandwidth


def get_kernel_centre(plot: Plot) -> Floats:
    """Return the probe's position, which follows its trajectory during playback, or else the centre of the view."""
    probe, plane = plot.document.view.probe, plot.document.plane
    if probe is None:
        return plot.mapping.map_to_position(plot.mapping.rect.center())[: len(plane.axis_names)]
    state = plot.frame.state if plot.frame else None
    trajectory = state.probe.trajectory if state and state.is_animating and state.probe else None
    centre: Floats = plane.project_points(np.array([probe]) if trajectory is None else trajectory[:1])[0]
    return centre


def draw_kernel(plot: Plot, painter: QPainter) -> QRectF:
    """Draw the outline at one bandwidth from the kernel's centre, and return its bounding rectangle."""
    bandwidth, centre = get_current_bandwidth(plot), get_kernel_centre(plot)
    if bandwidth is None:
        return QRectF()
    # σ is factored out, because σ² can underflow or overflow.
    cholesky = bandwidth.sigma * np.linalg.cholesky(
        Bandwidth(1.0, bandwidth.shape).project_onto(plot.document.plane.projection_matrix)
    )
    set_pen_and_brush(painter, plot.session.theme.accent, fill_opacity=0.1)
    if plot.document.plane.is_line:
        left, right = (plot.mapping.map_to_pixel(centre + sign * cholesky[0]).x() for sign in (-1, 1))
        band = QRectF(left, 0, right - left, plot.mapping.rect.height()).intersected(plot.mapping.rect)
        painter.drawRect(band.adjusted(0, -2, 0, 2))
        return band
    outline = plot.mapping.map_to_polygon(centre + _UNIT_CIRCLE @ cholesky.T)
    painter.drawPolygon(outline)
    return outline.boundingRect()


class KernelOverlay(QObject):
    def __init__(self, plot: Plot) -> None:
        super().__init__(plot)
        self._plot = plot
        self._previous_analysis = plot.analysis_controller.analysis
        self._hide_timer = QTimer(self, singleShot=True, interval=_HIDE_DELAY_MS)
        self._hide_timer.timeout.connect(plot.schedule_repaint)
        plot.document.analyses_changed.connect(self._on_analyses_changed)
        plot.document.opened.connect(self._hide_timer.stop)

    def paint_overlay(self, painter: QPainter) -> None:
        plot, analysis = self._plot, self._plot.analysis_controller.analysis
        if analysis is None:
            return
        is_changing = self._hide_timer.isActive() and analysis.method.sigma is not None
        if is_changing or plot.document.view.probe is not None or analysis.method.bandwidth_shape is not None:
            bounds = draw_kernel(plot, painter)
            if is_changing:
                label_centre, theme = QPointF(bounds.center().x(), bounds.top() - 16), plot.session.theme
                text = f"σ = {format_significant(analysis.method.bandwidth.sigma)}"
                draw_label(painter, text, label_centre, plot.mapping.rect, theme, theme.accent)

    def _on_analyses_changed(self) -> None:
        previous, current = self._previous_analysis, self._plot.analysis_controller.analysis
        self._previous_analysis = current
        if (
            previous is None
            or current is None
            or previous.method.name != current.method.name
            or "sigma" in current.automatic_settings
        ):
            self._hide_timer.stop()
        elif previous.method.sigma != current.method.sigma:
            self._hide_timer.start()
