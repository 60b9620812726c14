"""The interactive plot: it dispatches mouse events to a tool, and paints the overlays."""

import html

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt, QTimer
from PySide6.QtGui import QGuiApplication, QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QWheelEvent
from PySide6.QtWidgets import QToolTip, QWidget

from modescope.engine.core.types import NOISE
from modescope.engine.data.edits import get_row_texts
from modescope.gui.canvas.overlays.badges import get_status_text, paint_badges
from modescope.gui.canvas.overlays.kernel import KernelOverlay
from modescope.gui.canvas.overlays.probe import paint_probe
from modescope.gui.canvas.plot import Plot
from modescope.gui.canvas.tools.ellipse import EllipseTool
from modescope.gui.canvas.tools.move import MoveTool
from modescope.gui.canvas.tools.pan import PanTool
from modescope.gui.canvas.tools.probe import ProbeTool
from modescope.gui.canvas.tools.tool import HIT_RADIUS, Tool
from modescope.gui.controllers.session import Session

_ZOOM_PER_NOTCH = 1.25
_ANGLE_DELTA_PER_NOTCH = 120
_ARROW_KEY_DIRECTIONS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}
_NUDGE_PIXELS, _PAN_PIXELS = 3, 40
# Mouse events arrive faster than the screen refreshes, and each repaint takes time from the fit.
_FRAME_INTERVAL_MS = 16
# A hit test reads every point, so a burst of zoom steps gets only one, at its end.
_HOVER_DELAY_MS = 100
_MAX_TOOLTIP_CELLS, _MAX_TOOLTIP_CELL_LENGTH = 14, 60


class Canvas(Plot):
    def __init__(self, session: Session, index: int, parent: QWidget | None = None) -> None:
        self._active_drag: tuple[Tool, Qt.MouseButton] | None = None
        self._hover_pixel: QPointF | None = None
        super().__init__(session, index, parent)
        self._kernel_overlay = KernelOverlay(self)
        self._pan_tool, self._ellipse_tool, self._probe_tool = PanTool(self), EllipseTool(self), ProbeTool(self)
        self._tools: dict[type[Tool], Tool] = {}
        self.set_tool(MoveTool)
        self.setAccessibleName("Plot")
        self.setAcceptDrops(False)
        self.setMinimumSize(260, 200)
        self._status_text = ""
        self._repaint_timer = QTimer(
            self, singleShot=True, interval=_FRAME_INTERVAL_MS, timerType=Qt.TimerType.PreciseTimer
        )
        self._repaint_timer.timeout.connect(self.schedule_repaint)
        self.analysis_controller.state_changed.connect(self._on_state_changed)
        self.document.analyses_changed.connect(self.schedule_repaint)
        self.document.dataset_replaced.connect(self._end_drag)
        self.document.gesture_ended.connect(self._end_drag)
        self._hover_timer = QTimer(self, singleShot=True, interval=_HOVER_DELAY_MS)
        self._hover_timer.timeout.connect(lambda: self._refresh_hover(QGuiApplication.keyboardModifiers()))
        for signal in (self.document.view_changed, self.document.points_changed, self.document.selection_changed):
            signal.connect(self._hover_timer.start)

    def set_tool(self, tool_type: type[Tool]) -> None:
        self._end_drag()
        if tool_type not in self._tools:
            self._tools[tool_type] = tool_type(self)
        self.tool = self._tools[tool_type]
        self.viewport().setCursor(self.tool.cursor)
        self.schedule_repaint()

    def zoom_view(self, factor: float, anchor_pixel: QPointF | None = None) -> None:
        self._pan_tool.zoom_view(factor, self.mapping.rect.center() if anchor_pixel is None else anchor_pixel)

    def paint_overlays(self, painter: QPainter) -> None:
        self._repaint_timer.stop()
        if self.analysis_controller.analysis is not None:
            self._kernel_overlay.paint_overlay(painter)
            self._ellipse_tool.paint_overlay(painter)
            paint_probe(self, painter)
            self.tool.paint_overlay(painter)
            paint_badges(self, painter)

    def _on_state_changed(self) -> None:
        if self._status_text != (status_text := get_status_text(self)):
            self._status_text = status_text
            self.schedule_repaint()

    def _get_event_pixel(self, event: QMouseEvent | QWheelEvent) -> QPointF:
        return event.position() - self.plot_rect.topLeft()

    def _find_tool(self, pixel: QPointF) -> Tool:
        """A handle or the probe can be dragged without changing tool."""
        return next((tool for tool in (self._ellipse_tool, self._probe_tool) if tool.captures_press(pixel)), self.tool)

    def _update_hover(self, modifiers: Qt.KeyboardModifier) -> None:
        """Update the cursor and the tool's highlight to show what a press would do."""
        if self._active_drag is not None or self._hover_pixel is None:
            return
        is_current = self._find_tool(self._hover_pixel) is self.tool
        self.tool.handle_hover(
            self._hover_pixel if is_current else None, Qt.KeyboardModifier.ShiftModifier in modifiers
        )
        self.viewport().setCursor(self.tool.get_cursor() if is_current else Qt.CursorShape.SizeAllCursor)

    def _refresh_hover(self, modifiers: Qt.KeyboardModifier) -> None:
        """Update the hover after a change that came without a mouse move."""
        if self._active_drag is None and self._hover_pixel is not None:
            self._update_hover(modifiers)
            self.schedule_repaint()

    def _end_drag(self) -> None:
        drag, self._active_drag = self._active_drag, None
        if drag is not None:
            drag[0].handle_release()
            self.document.end_gesture()
            self.schedule_repaint()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._active_drag is not None:
            return
        self.document.activate_side(self.side_index)
        pixel = self._get_event_pixel(event)
        uses_tool = event.button() == Qt.MouseButton.LeftButton and self.mapping.rect.contains(pixel)
        tool = self._find_tool(pixel) if uses_tool else self._pan_tool
        self._active_drag = tool, event.button()
        self.document.begin_gesture()
        tool.handle_press(pixel, bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        self.schedule_repaint()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        pixel = self._hover_pixel = self._get_event_pixel(event)
        if self._active_drag is not None and not event.buttons() & self._active_drag[1]:
            self._end_drag()
        if self._active_drag is not None:
            self._active_drag[0].handle_drag(pixel)
        else:
            self._update_hover(event.modifiers())
        if not self._repaint_timer.isActive():
            self._repaint_timer.start()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._active_drag is not None and event.button() == self._active_drag[1]:
            self._end_drag()
            self._update_hover(event.modifiers())

    def leaveEvent(self, _: QEvent) -> None:
        self._hover_pixel = None
        self.tool.handle_hover(None)
        self.schedule_repaint()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_view(
            _ZOOM_PER_NOTCH ** (event.angleDelta().y() / _ANGLE_DELTA_PER_NOTCH), self._get_event_pixel(event)
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, selection = Qt.Key(event.key()), self.document.selection
        if key in _ARROW_KEY_DIRECTIONS and self._active_drag is None:
            direction, dataset = np.array(_ARROW_KEY_DIRECTIONS[key]), self.document.dataset
            if len(selection):
                step = dataset.transform.invert_displacements(
                    self.document.plane.unproject_displacements(
                        direction * _NUDGE_PIXELS * self.mapping.units_per_pixel
                    )
                )
                self.document.move_points(selection, dataset.get_coordinates(selection) + step)
            else:
                self._pan_tool.pan_view(QPointF(*(-direction * _PAN_PIXELS)))
        elif key in (Qt.Key.Key_BracketLeft, Qt.Key.Key_BracketRight):
            self.tool.resize_brush(is_increase=key == Qt.Key.Key_BracketRight)
            self.schedule_repaint()
        elif key == Qt.Key.Key_Shift:
            self._refresh_hover(event.modifiers() | Qt.KeyboardModifier.ShiftModifier)
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Shift:
            self._refresh_hover(event.modifiers() & ~Qt.KeyboardModifier.ShiftModifier)
        event.ignore()

    def viewportEvent(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return bool(super().viewportEvent(event))
        pixel = QPointF(event.pos()) - self.plot_rect.topLeft()
        row = self.mapping.find_nearest_row(self.document.positions, pixel, HIT_RADIUS)
        QToolTip.showText(event.globalPos(), "" if row is None else self._build_tooltip(row), self)
        return True

    def _build_tooltip(self, row: int) -> str:
        dataset, result = self.document.dataset, self.analysis_controller.final_result
        point_id = int(dataset.ids[row])
        title = f"Row {point_id + 1:,}" if point_id < len(dataset.table) else "Drawn point"
        if result is not None:
            label = result.fit.clustering.labels[row]
            title += " · noise" if label == NOISE else f" · cluster {label}"
        cells = list(zip(dataset.table.names, get_row_texts(dataset, point_id), strict=True))[:_MAX_TOOLTIP_CELLS]
        lines = (
            "<tr><td>{}&nbsp;&nbsp;</td><td>{}</td></tr>".format(
                *(html.escape(text[:_MAX_TOOLTIP_CELL_LENGTH]) for text in cell)
            )
            for cell in cells
        )
        return f"<b style='white-space: pre'>{title}</b><table style='white-space: pre'>{''.join(lines)}</table>"
