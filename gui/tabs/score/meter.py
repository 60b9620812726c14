"""One score: its name, its value in large type, and a bar that shows where it lies in its range."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QLabel, QVBoxLayout, QWidget

from modescope.engine.scene.theme import LIGHT_THEME, Theme
from modescope.gui.tabs.style import make_qcolor, make_scaled_font

_BAR_HEIGHT = 6


class ScoreMeter(QWidget):
    def __init__(self, name: str, tooltip: str, min_value: float = 0.0) -> None:
        """The bar runs from `min_value` to 1, and fills from 0."""
        super().__init__()
        self._min_value, self._theme, self._value = min_value, LIGHT_THEME, 0.0
        self.value_label = QLabel()
        self.value_label.setFont(make_scaled_font(1.9))
        line = QHBoxLayout()
        line.addWidget(QLabel(name, wordWrap=True), 1)
        line.addWidget(self.value_label)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, _BAR_HEIGHT + 2)
        column.addLayout(line)
        self.setToolTip(f"<qt>{tooltip}</qt>")

    def show_value(self, value: float, theme: Theme) -> None:
        self._value, self._theme = value, theme
        self.value_label.setText(f"{value:z.3f}".replace("-", "−"))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            self._draw_bar(painter, self._min_value, 1.0, 0.15)
            self._draw_bar(painter, max(min(self._value, 0.0), self._min_value), max(self._value, 0.0), 1.0)

    def _draw_bar(self, painter: QPainter, low: float, high: float, opacity: float) -> None:
        unit = self.width() / (1 - self._min_value)
        box = QRectF((low - self._min_value) * unit, self.height() - _BAR_HEIGHT, (high - low) * unit, _BAR_HEIGHT)
        painter.setBrush(make_qcolor(self._theme.accent, opacity))
        painter.drawRoundedRect(box, _BAR_HEIGHT / 2, _BAR_HEIGHT / 2)
