"""Strokes and labels that the overlays and the tools share."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from modescope.engine.scene.shapes import Colour
from modescope.engine.scene.theme import Theme, scale_opacity

_LABEL_PADDING = 7, 3


def set_pen_and_brush(
    painter: QPainter, colour: Colour, fill_opacity: float = 0.0, width: float = 1.5, is_dashed: bool = False
) -> None:
    """Set the pen to `colour`, and the brush to `colour` at `fill_opacity`."""
    painter.setPen(QPen(QColor(*colour), width, Qt.PenStyle.DashLine if is_dashed else Qt.PenStyle.SolidLine))
    painter.setBrush(QColor(*scale_opacity(colour, fill_opacity)) if fill_opacity else Qt.BrushStyle.NoBrush)


def draw_label(
    painter: QPainter, text: str, centre: QPointF, bounds: QRectF, theme: Theme, colour: Colour | None = None
) -> QRectF:
    """Draw plain text in a rounded box, as near to `centre` as `bounds` allows, and return the box."""
    padding_x, padding_y = _LABEL_PADDING
    flags = Qt.TextFlag.TextWordWrap | Qt.AlignmentFlag.AlignLeft
    rect = painter.boundingRect(bounds.adjusted(0, 0, -2 * padding_x, 0), flags, text).adjusted(
        -padding_x, -padding_y, padding_x, padding_y
    )
    rect.moveCenter(centre)
    rect.moveLeft(round(max(min(rect.left(), bounds.right() - rect.width()), bounds.left())))
    rect.moveTop(round(max(min(rect.top(), bounds.bottom() - rect.height()), bounds.top())))
    painter.setPen(QColor(*scale_opacity(colour or theme.foreground, 0.25)))
    painter.setBrush(QColor(*scale_opacity(theme.background, 0.88)))
    painter.drawRoundedRect(rect.translated(0.5, 0.5), 5, 5)
    painter.setPen(QColor(*(colour or theme.foreground)))
    painter.drawText(rect.adjusted(padding_x, padding_y, -padding_x + 1, -padding_y), flags, text)
    return rect
