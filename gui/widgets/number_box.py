"""Number boxes. QSpinBox is not used, because it drops the keys that it cannot accept: 2.5 becomes 25."""

from PySide6.QtCore import QEvent, QSize, Signal
from PySide6.QtWidgets import QAbstractSpinBox

from modescope.gui.widgets.number_format import NumberFormat

_SIZE_HINT_TEXT = "00,000,000"


class _NumberBoxBase(QAbstractSpinBox):
    value_entered = Signal(float)
    """The user has given a valid value."""
    error_changed = Signal(str)
    """Why the input is invalid, or "" for a valid one."""

    def __init__(self, name: str, number_format: NumberFormat) -> None:
        super().__init__()
        self.setAccessibleName(name)
        if number_format.step is None:
            self.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self.number_format = number_format
        self._value: float | None = None
        # QLineEdit.isModified does not serve, because QAbstractSpinBox resets it at Enter, before editingFinished.
        self._has_typed_text = False
        self.lineEdit().textEdited.connect(self._handle_text_edit)

    def sizeHint(self) -> QSize:
        return super().sizeHint() + QSize(self.fontMetrics().horizontalAdvance(_SIZE_HINT_TEXT), 0)

    def stepEnabled(self) -> QAbstractSpinBox.StepEnabledFlag:
        return QAbstractSpinBox.StepEnabledFlag.StepUpEnabled | QAbstractSpinBox.StepEnabledFlag.StepDownEnabled

    def stepBy(self, steps: int) -> None:
        start = self._parse_text() if self._has_typed_text else self._value
        if start is not None:
            self._has_typed_text = False
            self._enter_value(self.number_format.apply_steps(start, steps))
            self.selectAll()

    def _handle_text_edit(self, text: str) -> None:
        self._has_typed_text = True

    def _parse_text(self) -> float | None:
        """Return the typed value, or emit the error and return None."""
        try:
            return self.number_format.parse(self.accessibleName(), self.text())
        except ValueError as error:
            self.error_changed.emit(str(error))
            return None

    def _enter_value(self, value: float) -> None:
        self.error_changed.emit("")
        self.value_entered.emit(value)

    def _update_text(self) -> None:
        text = "" if self._value is None else self.number_format.format(self._value)
        # Setting the same text again would drop its selection.
        if not self._has_typed_text and text != self.text():
            self.lineEdit().setText(text)
            if self.hasFocus():
                # The next number that is typed then replaces this one.
                self.selectAll()


class NumberBox(_NumberBoxBase):
    """For a dock: shows a setting that is held elsewhere, and emits the typed value at Enter or on losing the focus."""

    def __init__(self, name: str, number_format: NumberFormat) -> None:
        super().__init__(name, number_format)
        self.editingFinished.connect(self._commit_text)

    def show_value(self, value: float | None) -> None:
        """Show a value, unless the user is typing another."""
        self._value = value
        self._update_text()

    def _commit_text(self) -> None:
        if not self._has_typed_text:
            return
        value = self._parse_text() if self.text().strip() or self.number_format.zero_text else None
        self._has_typed_text = False
        if value is not None:
            self._enter_value(value)
        self._update_text()


class NumberField(_NumberBoxBase):
    """For a dialog: holds its value, emits it at each valid keystroke, and keeps invalid text to be corrected."""

    def __init__(self, name: str, number_format: NumberFormat, value: float) -> None:
        super().__init__(name, number_format)
        self.set_value(value)
        self.editingFinished.connect(self.check_text)

    @property
    def value(self) -> float:
        """The last valid value."""
        assert self._value is not None
        return self._value

    def set_value(self, value: float) -> None:
        """Replace the value and any typed text, without emitting `value_entered`."""
        self._value = value
        self._has_typed_text = False
        self._update_text()
        self.error_changed.emit("")

    def check_text(self) -> bool:
        """Return whether the text is valid, and emit the error if it is not."""
        return not self._has_typed_text or self._parse_text() is not None

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        # Invalid text cannot be corrected while the box is disabled.
        if event.type() == QEvent.Type.EnabledChange and not self.isEnabled():
            self.set_value(self.value)

    def _enter_value(self, value: float) -> None:
        self._value = value
        self._update_text()
        super()._enter_value(value)

    def _handle_text_edit(self, text: str) -> None:
        super()._handle_text_edit(text)
        try:
            value = self.number_format.parse(self.accessibleName(), text)
        except ValueError:
            # The text may be incomplete, so the error waits for check_text.
            return
        self._enter_value(value)
