"""The sweep's thumbnails, each a button that applies its settings."""

from functools import partial

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPaintEvent, QPen, QResizeEvent, QTransform
from PySide6.QtWidgets import QAbstractButton, QGridLayout, QSizePolicy, QWidget

from modescope.engine.core.formatting import format_count, format_significant
from modescope.engine.render.raster import render_scene
from modescope.engine.scene.shapes import Scene
from modescope.engine.scene.theme import LIGHT_THEME, Theme
from modescope.gui.tabs.style import make_qcolor, make_small_font
from modescope.gui.tabs.sweep.small_multiples import PANEL_COUNT, SweepPanel

_COLUMN_COUNT = 3
_CORNER_RADIUS = 4
# A thumbnail is rendered at this scale and downscaled, since its markers and lines are sized for a canvas.
_RENDER_SCALE = 1.7


def render_to_qimage(scene: Scene) -> QImage:
    """Thread-safe."""
    pixels = render_scene(scene)
    image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGBA8888_Premultiplied)
    return image.transformed(QTransform.fromScale(1, -1))


class ThumbnailButton(QAbstractButton):
    def __init__(self) -> None:
        super().__init__()
        self.panel: SweepPanel | None = None
        self._image: QImage | None = None
        self._theme, self._is_current = LIGHT_THEME, False
        self.setFont(make_small_font())
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)

    @property
    def image_rect(self) -> QRectF:
        return QRectF(self.rect()).adjusted(2, 2, -2, -self.fontMetrics().height() - 2)

    def set_panel(self, panel: SweepPanel | None, image: QImage | None, theme: Theme, is_current: bool) -> None:
        if (
            (panel, theme, is_current) == (self.panel, self._theme, self._is_current)
            and image is self._image
            and self.toolTip()
        ):
            return
        self.panel, self._image, self._theme, self._is_current = panel, image, theme, is_current
        self.setEnabled(panel is not None)
        if panel is None:
            self.setText("")
            self.setToolTip("Small plots of the contours appear here once the sweep is done")
        else:
            sigma = f"σ {format_significant(panel.trial.method.bandwidth.sigma)}"
            self.setText(f"{sigma} → {panel.trial.cluster_count:,}")
            self.setToolTip(f"Use {sigma}, which gives {format_count(panel.trial.cluster_count, 'cluster')}")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, frame = self._theme, QRectF(self.rect()).adjusted(1, 1, -1, -1)
        is_highlighted = self._is_current or self.hasFocus() or (self.underMouse() and self.isEnabled())
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            if self._image is not None:
                painter.drawImage(self.image_rect, self._image)
            painter.setPen(
                QPen(make_qcolor(theme.accent), 1.5) if is_highlighted else QPen(make_qcolor(theme.foreground, 0.14), 1)
            )
            painter.drawRoundedRect(frame, _CORNER_RADIUS, _CORNER_RADIUS)
            painter.setPen(make_qcolor(theme.accent) if self._is_current else make_qcolor(theme.foreground, 0.85))
            text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, round(frame.width()))
            painter.drawText(frame, Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom, text)


class ThumbnailGrid(QWidget):
    panel_selected = Signal(SweepPanel)
    resized = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.buttons = [ThumbnailButton() for _ in range(PANEL_COUNT)]
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 2)
        grid.setSpacing(2)
        for index, button in enumerate(self.buttons):
            grid.addWidget(button, *divmod(index, _COLUMN_COUNT))
            button.clicked.connect(partial(self._handle_click, button))

    @property
    def image_size(self) -> tuple[int, int]:
        size = (self.buttons[0].image_rect.size() * _RENDER_SCALE).toSize().expandedTo(QSize(16, 16))
        return size.width(), size.height()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.resized.emit()

    def _handle_click(self, button: ThumbnailButton, _checked: bool = False) -> None:
        self.panel_selected.emit(button.panel)
