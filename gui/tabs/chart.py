"""A small chart with a title: pyqtgraph draws it, and this widget handles mouse and key events."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QTransform
from PySide6.QtWidgets import QGraphicsRectItem, QVBoxLayout, QWidget

from modescope.engine.core.types import Floats
from modescope.engine.scene.shapes import Colour
from modescope.engine.scene.theme import Theme
from modescope.gui.tabs.axis_ticks import AxisRange, Ticks
from modescope.gui.tabs.style import make_qcolor, make_small_font
from modescope.gui.widgets.plain_text import ElidedLabel

type PaintFunction = Callable[[QPainter, QTransform], None]
"""Draws in pixels, given the transform from chart coordinates to pixels."""

_ARROW_KEY_STEPS = {Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Down: (0, -1), Qt.Key.Key_Up: (0, 1)}
# Above this count, markers would only thicken the line.
_MAX_MARKER_COUNT = 70


class _CustomPaintItem(pg.GraphicsObject):  # type: ignore[misc]
    """Paints in pixels, so that text and corners keep their shape. Cached, so moving a reference line is cheap."""

    def __init__(self, bounds: QRectF, draw: PaintFunction) -> None:
        super().__init__()
        self._bounds, self._draw = bounds, draw
        self.setCacheMode(self.CacheMode.DeviceCoordinateCache)

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(self, painter: QPainter, *_: object) -> None:
        pixel_transform = painter.worldTransform()
        painter.setWorldTransform(QTransform())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(make_small_font())
        self._draw(painter, pixel_transform)


class Chart(QWidget):
    """Positions are in chart coordinates. For a logarithmic axis, pass logarithms and use `compute_log_ticks`."""

    hovered = Signal(object)
    """The QPointF under the mouse, or None once it has left."""
    clicked = Signal(QPointF)
    step_requested = Signal(int, int)
    """The x and y steps of an arrow key."""

    def __init__(self, tooltip: str, clickable: bool = False) -> None:
        super().__init__()
        self.title_label = ElidedLabel(Qt.AlignmentFlag.AlignLeft)
        self.title_label.setFont(make_small_font())
        self._plot_widget = pg.PlotWidget(enableMenu=False)
        self._plot_widget.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._plot_widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._plot_item = self._plot_widget.getPlotItem()
        self._plot_item.hideButtons()
        self._plot_item.disableAutoRange()
        self._plot_item.setContentsMargins(0, 4, 8, 0)
        self._accent_colour = QColor()
        column = QVBoxLayout(self)
        column.setContentsMargins(3, 2, 2, 2)
        column.setSpacing(0)
        column.addWidget(self.title_label)
        column.addWidget(self._plot_widget, 1)
        self.setToolTip(f"<qt>{tooltip}</qt>")
        self.setMinimumWidth(120)
        if clickable:
            self.setMouseTracking(True)
            self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            self.setCursor(Qt.CursorShape.PointingHandCursor)

    def reset_axes(
        self, theme: Theme, title: str, x_range: AxisRange, y_range: AxisRange, ticks: tuple[Ticks, Ticks]
    ) -> None:
        """Clear the chart, and set its ranges and the `ticks` of the x and y axes."""
        self._plot_item.clear()
        self._plot_widget.setBackground(make_qcolor(theme.background))
        self._accent_colour = make_qcolor(theme.accent)
        self.title_label.setText(title)
        self.setAccessibleName(title)
        self._plot_item.setRange(xRange=x_range, yRange=y_range, padding=0)
        font = make_small_font()
        for side, axis_ticks in zip(("bottom", "left"), ticks, strict=True):
            axis = self._plot_item.getAxis(side)
            axis.setPen(make_qcolor(theme.foreground, 0.3 if axis_ticks else 0))
            axis.setTextPen(make_qcolor(theme.foreground, 0.75))
            axis.setStyle(tickFont=font, tickLength=3, tickTextOffset=3, hideOverlappingLabels=False, tickAlpha=255)
            axis.setTicks([list(axis_ticks)])
        metrics = self.title_label.fontMetrics()
        self._plot_item.getAxis("bottom").setHeight(metrics.height() + 6 if ticks[0] else 0)
        self._plot_item.getAxis("left").setWidth(
            max((metrics.horizontalAdvance(t) for _, t in ticks[1]), default=0) + 9
        )

    def add_item(self, item: Any) -> Any:
        self._plot_item.addItem(item, ignoreBounds=True)
        return item

    def add_custom_item(self, draw: PaintFunction) -> None:
        self.add_item(_CustomPaintItem(self._plot_item.vb.targetRect(), draw))

    def add_curve(self, x: Floats, y: Floats, colour: Colour) -> None:
        """Draw a line, with a gap at each NaN."""
        self.add_item(pg.PlotCurveItem(x, y, pen=self._make_pen(colour, 1.6), connect="finite", antialias=True))

    def add_filled_area(self, x: Floats, y: Floats, level: float, colour: Colour) -> None:
        self.add_item(pg.PlotCurveItem(x, y, pen=None, brush=make_qcolor(colour), fillLevel=level))

    def add_series(self, x: Floats, y: Floats, colour: Colour) -> None:
        """Draw a line through the values, with markers if there are few enough."""
        self.add_curve(x, y, colour)
        if len(x) <= _MAX_MARKER_COUNT:
            self.add_markers(x[np.isfinite(y)], y[np.isfinite(y)], colour, 5)

    def add_markers(self, x: Floats, y: Floats, colour: Colour, size: float, edge_colour: Colour | None = None) -> None:
        pen = None if edge_colour is None else pg.mkPen(make_qcolor(edge_colour), width=1.5)
        self.add_item(pg.ScatterPlotItem(x, y, size=size, pen=pen, brush=make_qcolor(colour), antialias=True))

    def add_reference_line(self, position: float, colour: Colour, vertical: bool, dashed: bool = False) -> Any:
        pen = self._make_pen(colour, 1.4, Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)
        return self.add_item(pg.InfiniteLine(position, angle=90 if vertical else 0, pen=pen))

    def add_cell_outline(self, colour: Colour) -> Any:
        """Add the outline of a unit square, centred on its position."""
        item = QGraphicsRectItem(-0.5, -0.5, 1, 1)
        item.setPen(self._make_pen(colour, 2))
        return self.add_item(item)

    def map_to_pixel(self, x: float, y: float) -> QPointF:
        """Return where in this widget a position is drawn."""
        in_view = self._plot_widget.mapFromScene(self._plot_item.vb.mapViewToScene(QPointF(x, y)))
        return QPointF(self._plot_widget.mapToParent(in_view))

    def _make_pen(self, colour: Colour, width: float, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> Any:
        """pyqtgraph's pens are cosmetic, so their widths are in device pixels."""
        return pg.mkPen(make_qcolor(colour), width=width * self.devicePixelRatioF(), style=style)

    def _map_event_to_data(self, event: QMouseEvent) -> QPointF | None:
        in_scene = self._plot_widget.mapToScene(self._plot_widget.mapFromParent(event.position().toPoint()))
        inside = self._plot_item.vb.sceneBoundingRect().contains(in_scene)
        return QPointF(self._plot_item.vb.mapSceneToView(in_scene)) if inside else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.hovered.emit(self._map_event_to_data(event))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (position := self._map_event_to_data(event)) is not None:
            self.clicked.emit(position)

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if step := _ARROW_KEY_STEPS.get(Qt.Key(event.key())):
            self.step_requested.emit(*step)
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.hasFocus():
            with QPainter(self) as painter:
                painter.setPen(self._accent_colour)
                painter.drawRect(self.rect().adjusted(0, 0, -1, -1))
