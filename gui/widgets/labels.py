"""Labels that never read their text as markup."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel


def make_plain_label(text: str = "", style_name: str = "", wrap: bool = False) -> QLabel:
    """`style_name` is the object name that the style sheet selects."""
    label = QLabel(wordWrap=wrap, textFormat=Qt.TextFormat.PlainText)
    label.setObjectName(style_name)
    label.setText(text)
    return label
