"""Setting the bandwidth matrix H by dragging the ends of its ellipse."""

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter

from modescope.engine.core.types import Floats
from modescope.engine.density.bandwidth import decompose_bandwidth_matrix
from modescope.gui.canvas.overlays.kernel import get_current_bandwidth, get_kernel_centre
from modescope.gui.canvas.overlays.painting import set_pen_and_brush
from modescope.gui.canvas.tools.tool import HIT_RADIUS, Tool, compute_distance

_HANDLE_RADIUS = 4.5
# The handle of a shorter semi-axis could not be hit again.
_MIN_SEMI_AXIS_PIXELS = 3.0


class EllipseTool(Tool):
    """Not in the toolbar: its handles are shown whenever the kernel has a shape."""

    _drag_start: tuple[Floats, Floats, Floats]

    def captures_press(self, pixel: QPointF) -> bool:
        """Nearer to the centre than to a handle, the probe has priority."""
        hit_radius = min(
            HIT_RADIUS, compute_distance(pixel, self.plot.mapping.map_to_pixel(get_kernel_centre(self.plot)))
        )
        return any(compute_distance(pixel, handle) <= hit_radius for handle in self._compute_handle_pixels())

    def handle_press(self, pixel: QPointF, shift: bool) -> None:
        bandwidth, semi_axes, handles = (
            get_current_bandwidth(self.plot),
            self._compute_semi_axes(),
            self._compute_handle_pixels(),
        )
        assert bandwidth is not None
        matrix = bandwidth.to_matrix(len(self.document.plane.basis))
        nearest = min(range(len(handles)), key=lambda index: compute_distance(pixel, handles[index]))
        self._drag_start = matrix, semi_axes[nearest], semi_axes[(nearest + 1) % len(handles)]

    def handle_drag(self, pixel: QPointF) -> None:
        plane, centre = self.document.plane, get_kernel_centre(self.plot)
        if compute_distance(pixel, self.plot.mapping.map_to_pixel(centre)) < _MIN_SEMI_AXIS_PIXELS:
            return
        matrix, dragged_axis, other_axis = self._drag_start
        new_axis = (self.plot.mapping.map_to_position(pixel) - centre) / plane.scale
        perpendicular_axis = np.array([-new_axis[1], new_axis[0]]) * np.hypot(*other_axis) / np.hypot(*new_axis)
        handedness = np.sign(dragged_axis[0] * other_axis[1] - dragged_axis[1] * other_axis[0])
        # The map that takes the old semi-axes to the new ones, and is the identity on the hidden dimensions.
        plane_transform = np.column_stack([new_axis, handedness * perpendicular_axis]) @ np.linalg.inv(
            np.column_stack([dragged_axis, other_axis])
        )
        transform = np.eye(len(matrix)) + plane.basis @ (plane_transform - np.eye(2)) @ plane.basis.T
        new_matrix = transform @ matrix @ transform.T
        sigma, shape = decompose_bandwidth_matrix((new_matrix + new_matrix.T) / 2)
        self.document.change_settings(sigma=sigma, shape=shape)

    def paint_overlay(self, painter: QPainter) -> None:
        theme = self.plot.session.theme
        set_pen_and_brush(painter, theme.accent)
        painter.setBrush(QColor(*theme.background))
        for handle in self._compute_handle_pixels():
            painter.drawEllipse(handle, _HANDLE_RADIUS, _HANDLE_RADIUS)

    def _compute_semi_axes(self) -> Floats:
        """Return the four semi-axes within the plane, each orthogonal to the next, if the kernel has a shape."""
        analysis, bandwidth, plane = (
            self.plot.analysis_controller.analysis,
            get_current_bandwidth(self.plot),
            self.document.plane,
        )
        if analysis is None or analysis.method.bandwidth_shape is None or bandwidth is None or plane.is_line:
            return np.zeros((0, 2))
        variances, directions = np.linalg.eigh(bandwidth.project_onto(plane.basis))
        semi_axes = (directions * np.sqrt(variances)).T
        return np.concatenate([semi_axes, -semi_axes])

    def _compute_handle_pixels(self) -> list[QPointF]:
        scale = self.document.plane.scale
        return [
            self.plot.mapping.map_to_pixel(get_kernel_centre(self.plot) + semi_axis * scale)
            for semi_axis in self._compute_semi_axes()
        ]
