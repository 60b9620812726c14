"""Non-blocking plain-text message boxes. Each button has a callback."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

Icon, ButtonRole = QMessageBox.Icon, QMessageBox.ButtonRole


@dataclass(frozen=True)
class MessageButton:
    text: str
    role: QMessageBox.ButtonRole
    """Escape triggers the button with RejectRole."""
    tooltip: str
    callback: Callable[[], None] | None = None


def ask_question(
    parent: QWidget, text: str, *choices: MessageButton, icon: QMessageBox.Icon = Icon.Question
) -> QMessageBox:
    """Show a question. The first of `choices` is the default button."""
    box = QMessageBox(icon, "Modescope", "", QMessageBox.StandardButton.NoButton, parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text)
    buttons = [box.addButton(choice.text, choice.role) for choice in choices]
    for button, choice in zip(buttons, choices, strict=True):
        button.setToolTip(choice.tooltip)
    box.setDefaultButton(buttons[0])

    def run_callback() -> None:
        for button, choice in zip(buttons, choices, strict=True):
            if button is box.clickedButton() and choice.callback is not None:
                choice.callback()

    # The box is hidden before `finished`, so a callback may close the window or open another dialog.
    box.finished.connect(run_callback)
    box.open()
    return box


def show_error(parent: QWidget, text: str, *extra_buttons: MessageButton) -> None:
    ask_question(
        parent,
        text,
        MessageButton("OK", ButtonRole.RejectRole, "Close this message"),
        *extra_buttons,
        icon=Icon.Warning,
    )
