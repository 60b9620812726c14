"""The axes and the rendered frame of one analysis."""

import html
from collections.abc import Callable
from dataclasses import replace

import pyqtgraph as pg
from PySide6.QtCore import QRectF, QTimer, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QGraphicsItem, QWidget

from modescope.engine.scene.extents import fit_viewport
from modescope.engine.scene.theme import scale_opacity
from modescope.gui.canvas.frame_renderer import Frame, FrameRenderer
from modescope.gui.canvas.mapping import PixelMapping
from modescope.gui.controllers.session import Session

# Fixed, so that the frame does not shift when a tick's label grows.
_AXIS_WIDTH, _AXIS_HEIGHT = 66, 38


class _PixelItem(pg.GraphicsWidget):  # type: ignore[misc]
    """Covers the view box and paints in pixels, since Qt's transforms lose precision at extreme coordinates."""

    def __init__(self, paint_callback: Callable[[QPainter], None]) -> None:
        super().__init__()
        self._paint_callback = paint_callback

    def paint(self, painter: QPainter, *_: object) -> None:
        self._paint_callback(painter)


class Plot(pg.PlotWidget):  # type: ignore[misc]
    painted = Signal(Frame)

    def __init__(self, session: Session, index: int, parent: QWidget | None = None) -> None:
        super().__init__(parent, enableMenu=False)
        self.session, self.document, self.side_index = session, session.document, index
        self.analysis_controller, self.playback = session.controllers[index], session.playbacks[index]
        self.frame: Frame | None = None
        self._renderer = FrameRenderer(session, self)
        self._renderer.frame_rendered.connect(self._show_frame)
        self._axis_names = ("", "")
        self._pixel_item = _PixelItem(self._paint_frame)
        self._pixel_item.setZValue(1)
        self.scene().addItem(self._pixel_item)
        # Coalesces simultaneous changes into one frame request.
        self._request_timer = QTimer(self, singleShot=True, interval=0)
        self._request_timer.timeout.connect(self._request_frame)
        self._configure_axes()
        self._update_viewport()
        self._apply_theme()
        self.plotItem.vb.sigResized.connect(self._update_viewport)
        self.document.view_changed.connect(self._update_viewport)
        self.document.dataset_replaced.connect(self._discard_frame)
        session.theme_changed.connect(self._apply_theme)
        for signal in (
            self.analysis_controller.display_changed,
            self.playback.changed,
            self.document.selection_changed,
        ):
            signal.connect(self._request_timer.start)

    @property
    def is_rendering(self) -> bool:
        """Whether a newer frame is pending."""
        return self._request_timer.isActive() or self._renderer.is_busy

    @property
    def plot_rect(self) -> QRectF:
        """The frame's rectangle, in widget coordinates."""
        return QRectF(self._pixel_item.geometry())

    def paint_overlays(self, painter: QPainter) -> None:
        """Draw on top of the frame."""

    def schedule_repaint(self) -> None:
        self._pixel_item.update()

    def _configure_axes(self) -> None:
        item = self.plotItem
        item.hideButtons()
        item.setMouseEnabled(False, False)
        item.layout.setContentsMargins(0, 10, 10, 2)
        item.getAxis("left").setWidth(_AXIS_WIDTH)
        item.getAxis("bottom").setHeight(_AXIS_HEIGHT)
        for side in ("left", "bottom"):
            item.getAxis(side).enableAutoSIPrefix(False)
            item.getAxis(side).setStyle(tickLength=4, maxTickLevel=0, maxTextLevel=0)
            item.getAxis(side).setTickDensity(1.4)
            # The axes touch the plot area, and would have their text laid out again with each frame.
            item.getAxis(side).setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)

    def _apply_theme(self) -> None:
        theme = self.session.theme
        self.setBackground(QColor(*theme.background))
        for side in ("left", "bottom"):
            self.plotItem.getAxis(side).setPen(QColor(*scale_opacity(theme.foreground, 0.3)))
            self.plotItem.getAxis(side).setTextPen(QColor(*scale_opacity(theme.foreground, 0.75)))
        self._request_timer.start()

    def _update_viewport(self) -> None:
        rect = self.plotItem.vb.mapRectToScene(self.plotItem.vb.rect()).toRect()
        self._pixel_item.setGeometry(QRectF(rect))
        extent, plane = self.document.view.extent, self.document.plane
        assert extent is not None
        viewport = fit_viewport(extent, plane, max(rect.width(), 2), max(rect.height(), 2), self.devicePixelRatioF())
        self.session.viewports[self.side_index] = viewport
        self._request_timer.start()
        self._update_mapping()

    def _update_mapping(self) -> None:
        viewport = self.session.viewports[self.side_index]
        if self.document.plane.is_line and self.frame is not None:
            # The curve determines the vertical range.
            viewport = replace(viewport, extent=(*viewport.extent[:2], *self.frame.scene.viewport.extent[2:]))
        self.mapping = PixelMapping(viewport)
        self.plotItem.vb.setRange(xRange=viewport.extent[:2], yRange=viewport.extent[2:], padding=0)
        self.schedule_repaint()

    def _discard_frame(self) -> None:
        self._renderer.cancel_rendering()
        self.frame = None

    def _request_frame(self) -> None:
        if self.side_index < len(self.document.analyses):
            self._renderer.request_frame(self.playback.build_scene_state(), self.session.viewports[self.side_index])
        else:
            self._discard_frame()

    def _show_frame(self, frame: Frame) -> None:
        self.frame = frame
        if frame.scene.axis_names != self._axis_names:
            self._axis_names = frame.scene.axis_names
            for side, name in zip(("bottom", "left"), self._axis_names, strict=True):
                self.plotItem.setLabel(side, html.escape(name) or " ")
        if self.document.plane.is_line:
            self._update_mapping()
        self.schedule_repaint()

    def _paint_frame(self, painter: QPainter) -> None:
        frame = self.frame
        painter.setClipRect(self.mapping.rect)
        if frame is not None and frame.state.plane is self.document.plane:
            is_current = frame.scene.viewport == self.mapping.viewport
            painter.drawImage(
                self.mapping.rect if is_current else self.mapping.map_to_rect(frame.scene.viewport.extent), frame.image
            )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.paint_overlays(painter)
        if frame is not None:
            self.painted.emit(frame)
