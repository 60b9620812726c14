"""Removing the points under the brush."""

from PySide6.QtCore import QPointF

from modescope.gui.canvas.tools.tool import BrushTool


class EraseTool(BrushTool):
    title = "Erase"
    tooltip = "Drag over points to erase them. [ and ] change the width."
    shortcut = "E"

    def handle_press(self, pixel: QPointF, shift: bool) -> None:
        self.cursor_pixel = pixel
        self.handle_drag(pixel)

    def handle_drag(self, pixel: QPointF) -> None:
        start, self.cursor_pixel = pixel if self.cursor_pixel is None else self.cursor_pixel, pixel
        rows, _ = self.plot.mapping.find_rows_near_segment(self.document.positions, start, pixel, self.radius)
        self.document.remove_points(self.document.dataset.ids[rows])
