"""Qt colours, fonts and swatches for the tabs."""

from functools import cache

from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPixmap

from modescope.engine.core.types import NOISE, Indices
from modescope.engine.scene.shapes import Colour
from modescope.engine.scene.theme import Theme

# A header stretches its icon to this size, so the dot has a clear margin.
_SWATCH_SIZE, _DOT_RADIUS = 16, 5.0
_SWATCH_PIXEL_RATIO = 4


def make_qcolor(colour: Colour, opacity: float = 1.0) -> QColor:
    return QColor(*colour[:3], round(colour[3] * opacity))


def format_css_colour(colour: Colour) -> str:
    return "rgba({}, {}, {}, {})".format(*colour)


def make_scaled_font(scale: float) -> QFont:
    font = QFont()
    font.setPointSizeF(scale * font.pointSizeF())
    return font


def make_small_font() -> QFont:
    return make_scaled_font(0.88)


def get_cluster_colour(theme: Theme, palette_indices: Indices, label: int) -> Colour:
    return theme.noise if label == NOISE else theme.get_cluster_colour(int(palette_indices[label]))


def format_cluster_label(label: int) -> str:
    return "noise" if label == NOISE else str(label)


@cache
def make_swatch(colour: Colour) -> QPixmap:
    """Return a dot, drawn large enough to stay sharp on any screen."""
    pixmap = QPixmap(QSize(_SWATCH_SIZE, _SWATCH_SIZE) * _SWATCH_PIXEL_RATIO)
    pixmap.setDevicePixelRatio(_SWATCH_PIXEL_RATIO)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(make_qcolor(colour))
        painter.drawEllipse(QPointF(_SWATCH_SIZE / 2, _SWATCH_SIZE / 2), _DOT_RADIUS, _DOT_RADIUS)
    return pixmap
