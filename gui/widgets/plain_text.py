"""Labels and tooltips whose text is never read as HTML."""

from html import escape

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QSizePolicy

from modescope.gui.widgets.labels import make_plain_label


def escape_tooltip(text: str) -> str:
    """Qt reads a tooltip as HTML whenever it looks like it, so a user's text must be escaped."""
    return f"<qt>{escape(text)}</qt>" if text else ""


def make_wrapped_label(alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignCenter) -> QLabel:
    label = make_plain_label(wrap=True)
    label.setAlignment(alignment)
    return label


class ElidedLabel(QLabel):
    """A single line that is elided to the available width."""

    def __init__(self, alignment: Qt.AlignmentFlag) -> None:
        super().__init__(alignment=alignment | Qt.AlignmentFlag.AlignVCenter)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def paintEvent(self, event: QPaintEvent) -> None:
        elided_text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.setOpacity(0.85)
            painter.drawText(self.rect(), self.alignment(), elided_text)
