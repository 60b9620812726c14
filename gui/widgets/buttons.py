"""Buttons that the keyboard can reach, but that a click does not focus, so that the canvas keeps its keys."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton


def make_button[Button: QAbstractButton](
    button_class: type[Button], text: str, tooltip: str, style_name: str = "", checkable: bool = False
) -> Button:
    """`style_name` is the object name that the style sheet selects."""
    button = button_class()
    button.setText(text)
    button.setToolTip(tooltip)
    button.setObjectName(style_name)
    button.setCheckable(checkable)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button
