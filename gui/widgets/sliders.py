"""Sliders."""

import math

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QSlider, QStyle

_STEP_COUNT = 1_000
_HANDLE_WIDTH = 16


class FractionSlider(QSlider):
    """Runs from 0 to 1, and jumps to where it is pressed."""

    fraction_changed = Signal(float)

    def __init__(self, name: str, tooltip: str) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setMaximum(_STEP_COUNT)
        self.setSingleStep(_STEP_COUNT // 200)
        self.setPageStep(_STEP_COUNT // 20)
        self.setAccessibleName(name)
        self.setToolTip(tooltip)
        self.valueChanged.connect(lambda value: self.fraction_changed.emit(value / _STEP_COUNT))

    def show_fraction(self, fraction: float) -> None:
        if not self.isSliderDown():
            with QSignalBlocker(self):
                self.setValue(round(fraction * _STEP_COUNT))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.setSliderDown(True)
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.isSliderDown():
            offset = round(event.position().x()) - _HANDLE_WIDTH // 2
            self.setValue(QStyle.sliderValueFromPosition(0, _STEP_COUNT, offset, self.width() - _HANDLE_WIDTH))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.end_drag()

    def end_drag(self) -> None:
        self.setSliderDown(False)


class LogSlider(FractionSlider):
    value_selected = Signal(float)

    def __init__(self, name: str, tooltip: str, digits: int = 3) -> None:
        """Values between the ends are rounded to `digits`, so that they can be quoted and typed again."""
        super().__init__(name, tooltip)
        self._digits = digits
        self._low, self._high = 1.0, 10.0
        self.fraction_changed.connect(self._emit_value)

    def show_value(self, value: float | None, low: float, high: float) -> None:
        """The range is extended to include `value`, and is not updated during a drag."""
        self.setEnabled(value is not None and low < high)
        if value is not None and low < high and not self.isSliderDown():
            self._low, self._high = min(low, value), max(high, value)
            self.show_fraction(math.log(value / self._low) / math.log(self._high / self._low))

    def _emit_value(self, fraction: float) -> None:
        value = self._low * (self._high / self._low) ** fraction
        self.value_selected.emit(
            min(max(float(f"{value:.{self._digits}g}"), self._low), self._high) if 0 < fraction < 1 else value
        )
