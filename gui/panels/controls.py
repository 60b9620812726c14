"""A block of controls, each bound to a setting of the active analysis."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QFormLayout, QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from modescope.gui.controllers.session import Session
from modescope.gui.widgets.buttons import make_button
from modescope.gui.widgets.input_filter import InputEventFilter
from modescope.gui.widgets.labels import make_plain_label
from modescope.gui.widgets.number_box import NumberBox
from modescope.gui.widgets.number_format import OFF_TEXT, NumberFormat, build_integer_format
from modescope.gui.widgets.sliders import LogSlider

_SYMBOL_WIDTH = 18
_PERCENTAGE_FORMAT = NumberFormat((0, 100), step=1, unit="%", zero_text=OFF_TEXT)


class SettingsForm(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.document = session, session.document
        self.form = QFormLayout(self)
        self.form.setContentsMargins(0, 0, 0, 0)
        self.form.setVerticalSpacing(5)
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.optional_settings: list[str] = []
        """The settings here that can be switched off."""
        self._refresh_callbacks: list[Callable[[], None]] = []

    def refresh(self) -> None:
        """Show the settings. Called only while the active method is one that these controls belong to."""
        for callback in self._refresh_callbacks:
            callback()

    def get_setting(self, name: str) -> Any:
        """Return a setting, or while Auto is choosing it, its value in the latest result."""
        method, result = self.document.analysis.method, self.session.controller.latest_result
        if name in method.unset_settings and result is not None and type(result.fit.method) is type(method):
            return getattr(result.fit.method, name)
        return getattr(method, name)

    def is_automatic(self, name: str) -> bool:
        return name in self.document.analysis.automatic_settings or name in self.document.analysis.method.unset_settings

    def change_settings(self, **settings: Any) -> None:
        try:
            self.document.change_settings(**settings)
        except ValueError as error:
            self.session.report_error(error)

    def add_combo_box(
        self, name: str, title: str, tooltip: str, options: Mapping[str, str], resets_auto_sigma: bool = False
    ) -> QComboBox:
        """With `resets_auto_sigma`, a change makes Auto choose σ again, if σ is automatic."""
        box = self.add_row(title, tooltip, make_narrow_combo_box())
        for value, text in options.items():
            box.addItem(text, value)
        box.activated.connect(lambda _: self._apply_setting(name, box.currentData(), resets_auto_sigma))
        self._refresh_callbacks.append(lambda: box.setCurrentIndex(box.findData(self.get_setting(name))))
        return box

    def add_integer_box(
        self,
        name: str,
        title: str,
        tooltip: str,
        limits: tuple[int, int],
        optional: bool = False,
        resets_auto_sigma: bool = False,
    ) -> None:
        """With `optional`, 0 is shown as "off" and stands for None."""
        box = self._add_number_box(
            title, tooltip, build_integer_format(*limits, zero_text=OFF_TEXT if optional else "")
        )
        box.value_entered.connect(
            lambda count: self._apply_setting(name, None if optional and not count else int(count), resets_auto_sigma)
        )
        self._refresh_callbacks.append(lambda: box.show_value(self.get_setting(name) or 0))
        if optional:
            self.optional_settings.append(name)

    def add_percentage_box(self, name: str, title: str, tooltip: str) -> None:
        """Add a box for a fraction, where 0 is shown as "off" and stands for None."""
        box = self._add_number_box(title, tooltip, _PERCENTAGE_FORMAT)
        # Decimal, because 0.07 / 100 is 0.0007000000000000001.
        box.value_entered.connect(
            lambda percent: self._apply_setting(name, float(Decimal(repr(percent)) / 100) or None, False)
        )
        self._refresh_callbacks.append(lambda: box.show_value(100 * (self.get_setting(name) or 0)))
        self.optional_settings.append(name)

    def _add_number_box(self, title: str, tooltip: str, number_format: NumberFormat) -> NumberBox:
        box = self.add_row(title, tooltip, NumberBox(title, number_format))
        box.error_changed.connect(self.session.error_changed)
        return box

    def add_row[Control: QWidget](self, title: str, tooltip: str, control: Control) -> Control:
        control.setToolTip(tooltip)
        control.setAccessibleName(title)
        InputEventFilter(control)
        self.form.addRow(title, control)
        self.form.labelForField(control).setToolTip(tooltip)
        return control

    def add_log_control(self, control: LogParameterControl, apply: Callable[[float], None]) -> LogParameterControl:
        self.form.addRow(control)
        control.number_box.value_entered.connect(apply)
        control.number_box.error_changed.connect(self.session.error_changed)
        control.slider.sliderPressed.connect(self.document.begin_gesture)
        control.slider.sliderReleased.connect(self.document.end_gesture)
        # Undo, or another file, can end the gesture while the button is still held.
        for signal in (self.document.gesture_ended, self.document.dataset_replaced):
            signal.connect(control.slider.end_drag)
        return control

    def _apply_setting(self, name: str, value: object, resets_auto_sigma: bool) -> None:
        if value != self.get_setting(name):
            self.change_settings(
                **{name: value}, **({"sigma": None} if resets_auto_sigma and self.is_automatic("sigma") else {})
            )


def make_narrow_combo_box() -> QComboBox:
    """Return a combo box that a long item cannot widen."""
    policy = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
    return QComboBox(sizeAdjustPolicy=policy, minimumContentsLength=4)


class LogParameterControl(QWidget):
    """A number box, a button and a logarithmic slider for one quantity, with a line of related values."""

    def __init__(self, symbol: str, tooltip: str, button: str, button_tip: str, digits: int = 4) -> None:
        super().__init__()
        self.number_box, self.slider = (
            NumberBox(symbol, NumberFormat(digits=digits)),
            LogSlider(f"{symbol} slider", tooltip),
        )
        self.number_box.setToolTip(tooltip)
        self.number_box.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.number_box.setMaximumWidth(92)
        InputEventFilter(self.number_box)
        InputEventFilter(self.slider)
        self.button = make_button(QToolButton, button, button_tip, "switch", checkable=True)
        self.detail_label = make_plain_label(style_name="quiet")
        self.detail_label.setMinimumWidth(1)
        name = make_plain_label(symbol, "symbol")
        name.setToolTip(tooltip)
        name.setFixedWidth(_SYMBOL_WIDTH)
        row = QHBoxLayout()
        row.setSpacing(6)
        for widget, stretch in ((name, 0), (self.number_box, 4), (self.detail_label, 5), (self.button, 0)):
            row.addWidget(widget, stretch)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        layout.addLayout(row)
        layout.addWidget(self.slider)
