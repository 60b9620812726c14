"""A collapsible dock section with a title."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QSizePolicy, QToolButton, QVBoxLayout, QWidget

from modescope.gui.widgets.buttons import make_button


class CollapsibleSection(QWidget):
    def __init__(self, title: str, tooltip: str, content: QWidget, expanded: bool = True) -> None:
        super().__init__()
        self.setObjectName(title)
        self.header_button = make_button(QToolButton, title, tooltip, "heading", checkable=True)
        self.header_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.header_button.setIconSize(QSize(9, 9))
        self.header_button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._content = content
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(self.header_button, alignment=Qt.AlignmentFlag.AlignTop)
        layout.addWidget(content, stretch=1)
        self.header_button.setChecked(expanded)
        self.header_button.toggled.connect(self._set_expanded)
        self._set_expanded(expanded)

    def _set_expanded(self, is_expanded: bool) -> None:
        self.header_button.setArrowType(Qt.ArrowType.DownArrow if is_expanded else Qt.ArrowType.RightArrow)
        self._content.setVisible(is_expanded)
