"""Positioning the probe."""

import numpy as np
from PySide6.QtCore import QPointF

from modescope.gui.canvas.overlays.kernel import get_kernel_centre
from modescope.gui.canvas.tools.tool import HIT_RADIUS, Tool, compute_distance


class ProbeTool(Tool):
    title = "Probe"
    tooltip = "Click or drag anywhere to see what the method says of that place. Esc takes the probe away."
    shortcut = "P"

    def captures_press(self, pixel: QPointF) -> bool:
        has_probe = self.document.view.probe is not None
        return (
            has_probe
            and compute_distance(pixel, self.plot.mapping.map_to_pixel(get_kernel_centre(self.plot))) <= HIT_RADIUS
        )

    def handle_press(self, pixel: QPointF, shift: bool) -> None:
        """If the plane hides dimensions, a press on a point copies all its coordinates to the probe."""
        document = self.document
        row = self.plot.mapping.find_nearest_row(document.positions, pixel, HIT_RADIUS)
        if document.plane.has_hidden_dimensions and row is not None and not self.captures_press(pixel):
            document.change_view(probe=tuple(document.dataset.cloud.points[row].tolist()))
        else:
            self.handle_drag(pixel)

    def handle_drag(self, pixel: QPointF) -> None:
        probe = self.document.view.probe
        query = self.document.plane.unproject_positions(
            self.plot.mapping.map_to_position(pixel), None if probe is None else np.array(probe)
        )
        self.document.change_view(probe=tuple(query.tolist()))
