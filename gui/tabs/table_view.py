"""A compact, themed table view for the Table and Score tabs."""

from PySide6.QtCore import QAbstractTableModel, QEvent, QModelIndex, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QAbstractItemView, QFrame, QHeaderView, QTableView

from modescope.engine.scene.theme import Theme, scale_opacity
from modescope.gui.tabs.style import format_css_colour

ROOT_INDEX = QModelIndex()

_TABLE_KEYS = (Qt.Key.Key_Space, Qt.Key.Key_Home, Qt.Key.Key_End)
_TABLE_SHORTCUTS = (QKeySequence.StandardKey.Copy, QKeySequence.StandardKey.SelectAll)


def _is_table_key(event: QKeyEvent) -> bool:
    return event.key() in _TABLE_KEYS or any(map(event.matches, _TABLE_SHORTCUTS))


class CompactTableView(QTableView):
    def __init__(self, model: QAbstractTableModel) -> None:
        super().__init__()
        self.setModel(model)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().setHighlightSections(False)
        rows = self.verticalHeader()
        rows.setHighlightSections(False)
        rows.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        rows.setMinimumSectionSize(1)
        rows.setDefaultSectionSize(self.fontMetrics().height() + 6)

    def event(self, event: QEvent) -> bool:
        """Accept ShortcutOverride for table keys, so that they do not trigger the window's shortcuts."""
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent) and _is_table_key(event):
            event.accept()
            return True
        return super().event(event)

    def keyboardSearch(self, search: str) -> None:
        """Qt would read every row in turn, on the GUI thread."""

    def apply_theme(self, theme: Theme) -> None:
        background, foreground = format_css_colour(theme.background), format_css_colour(theme.foreground)
        header_colour = format_css_colour(scale_opacity(theme.foreground, 0.75))
        border_colour = format_css_colour(scale_opacity(theme.foreground, 0.25))
        style = f"""
            QTableView {{ background: {background}; color: {foreground}; selection-color: {background};
                          selection-background-color: {format_css_colour(theme.accent)}; }}
            QHeaderView, QTableCornerButton::section {{ background: {background}; border: none; }}
            QHeaderView::section {{ background: {background}; color: {header_colour};
                                    border: none; padding: 3px 9px; }}
            QTableView::item {{ padding: 0 6px; }}
            QHeaderView::section:horizontal {{ border-bottom: 1px solid {border_colour}; }}
            QHeaderView::section:hover {{ color: {format_css_colour(theme.accent)}; }}
        """
        if style != self.styleSheet():
            self.setStyleSheet(style)
