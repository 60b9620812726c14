"""The base classes of the mouse tools."""

from typing import ClassVar

from PySide6.QtCore import QObject, QPointF, Qt
from PySide6.QtGui import QPainter

from modescope.gui.canvas.overlays.painting import set_pen_and_brush
from modescope.gui.canvas.plot import Plot

HIT_RADIUS = 9.0
"""The maximum distance in pixels at which the mouse hits a point or a handle."""


class Tool(QObject):
    """All edits between `handle_press` and `handle_release` form one gesture and one undo step."""

    title: ClassVar[str]
    tooltip: ClassVar[str]
    shortcut: ClassVar[str]
    cursor: ClassVar[Qt.CursorShape] = Qt.CursorShape.CrossCursor

    def __init__(self, plot: Plot) -> None:
        super().__init__(plot)
        self.plot, self.document = plot, plot.document

    def captures_press(self, pixel: QPointF) -> bool:
        """Return whether this tool handles a press at `pixel`, even while another tool is selected."""
        return False

    def handle_press(self, pixel: QPointF, shift: bool) -> None:
        self.handle_drag(pixel)

    def handle_drag(self, pixel: QPointF) -> None:
        pass

    def handle_release(self) -> None:
        pass

    def handle_hover(self, pixel: QPointF | None, shift: bool = False) -> None:
        pass

    def get_cursor(self) -> Qt.CursorShape:
        """Return the cursor for the pixel of the last `handle_hover`."""
        return self.cursor

    def resize_brush(self, is_increase: bool) -> None:
        pass

    def paint_overlay(self, painter: QPainter) -> None:
        pass


class BrushTool(Tool):
    """A tool that acts within a circle around the mouse."""

    radius = 20.0
    cursor_pixel: QPointF | None = None

    def handle_hover(self, pixel: QPointF | None, shift: bool = False) -> None:
        self.cursor_pixel = pixel

    def resize_brush(self, is_increase: bool) -> None:
        self.radius = min(max(self.radius * (1.25 if is_increase else 0.8), 4.0), 200.0)

    def paint_overlay(self, painter: QPainter) -> None:
        if self.cursor_pixel is not None:
            set_pen_and_brush(painter, self.plot.session.theme.foreground, width=1.0, is_dashed=True)
            painter.drawEllipse(self.cursor_pixel, self.radius, self.radius)


def compute_distance(first: QPointF, second: QPointF) -> float:
    return float(QPointF.dotProduct(first - second, first - second) ** 0.5)
