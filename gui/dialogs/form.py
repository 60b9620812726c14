"""The base class of the dialogs, and helpers for form rows with a label and a tooltip."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QFormLayout, QWidget

from modescope.gui.widgets.labels import make_plain_label
from modescope.gui.widgets.number_box import NumberField
from modescope.gui.widgets.number_format import NumberFormat

PREVIEW_SPACING = 16
"""Between a dialog's controls and its preview."""


class Dialog(QDialog):
    """Shown with `open`, and deleted on close."""

    def __init__(self, parent: QWidget, title: str, accept_text: str, tooltip: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.button_box = QDialogButtonBox()
        self.accept_button = self.button_box.addButton(accept_text, QDialogButtonBox.ButtonRole.AcceptRole)
        self.accept_button.setToolTip(tooltip)
        self.button_box.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole).setToolTip(
            "Close this, and change nothing"
        )
        self.button_box.accepted.connect(self.accept)
        self.button_box.rejected.connect(self.reject)
        self.input_error_label = make_plain_label(wrap=True)
        """Shows the number fields' errors. A dialog that has such fields adds it to its layout."""
        self.input_error_label.setParent(self)
        self.input_error_label.hide()
        self._field_errors: dict[NumberField, str] = {}

    def create_number_field(self, name: str, number_format: NumberFormat, value: float) -> NumberField:
        """Return a field whose text must be valid for the dialog to be accepted."""
        field = NumberField(name, number_format, value)
        self._field_errors[field] = ""
        field.error_changed.connect(partial(self._show_field_error, field))
        return field

    def accept(self) -> None:
        invalid_field = next((field for field in self._field_errors if not field.check_text()), None)
        if invalid_field is None:
            super().accept()
        else:
            invalid_field.setFocus()

    def open(self) -> None:
        # The buttons are not children of the dialog until the subclass has built its layout.
        self.accept_button.setDefault(True)
        super().open()

    def _show_field_error(self, field: NumberField, error: str) -> None:
        self._field_errors[field] = error
        self.input_error_label.setText("\n".join(f"⚠ {text}" for text in self._field_errors.values() if text))
        self.input_error_label.setVisible(bool(self.input_error_label.text()))


def create_form_layout() -> QFormLayout:
    form = QFormLayout(horizontalSpacing=10, verticalSpacing=8)
    form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    return form


def add_form_row[W: QWidget](form: QFormLayout, label: str, control: W, tooltip: str) -> W:
    form.addRow(label, control)
    control.setToolTip(tooltip)
    return control


def create_combo_box(titles: Mapping[str, str]) -> QComboBox:
    """Return a combo box that shows the values of `titles`, with their keys as item data."""
    box = QComboBox()
    for key, title in titles.items():
        box.addItem(title, key)
    return box
