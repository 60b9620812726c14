"""Divides the main window's height, saves its layout, and restores it at the next start."""

from collections.abc import Iterator
from typing import cast

from PySide6.QtCore import QByteArray, QSettings, QSize, Qt
from PySide6.QtWidgets import QAbstractButton, QMainWindow, QSplitter, QWidget

from modescope.gui.tabs.drawer import TAB_TOOLTIPS, TabDrawer
from modescope.gui.widgets.collapsible_section import CollapsibleSection

_DEFAULT_SIZE = QSize(1280, 720)
_TITLE_BAR_HEIGHT = 40


class DrawerSplitter(QSplitter):
    """Sizes the drawer whenever it opens or closes. QSplitter alone keeps a pane's size, even above its maximum."""

    def __init__(self, upper_pane: QWidget, drawer: TabDrawer) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False)
        self.drawer = drawer
        self.open_height = 0
        """The height to which the user last dragged the open drawer."""
        self.addWidget(upper_pane)
        self.addWidget(drawer)
        self.setStretchFactor(0, 1)
        self.splitterMoved.connect(self._record_open_height)
        drawer.toggled.connect(self._resize_drawer)

    def _record_open_height(self) -> None:
        if self.drawer.current_title is not None:
            self.open_height = self.drawer.height()

    def _resize_drawer(self) -> None:
        height = min(max(self.open_height, self.drawer.minimumHeight()), self.drawer.maximumHeight())
        self.setSizes([max(self.height() - self.handleWidth() - height, 1), height])


def save_layout(window: QMainWindow, splitter: DrawerSplitter) -> None:
    settings = QSettings()
    settings.beginGroup("layout")
    settings.setValue("geometry", window.saveGeometry())
    settings.setValue("docks", window.saveState())
    settings.setValue("drawer_height", splitter.open_height)
    settings.setValue("tab", splitter.drawer.current_title or "")
    for key, heading in _find_section_headings(window):
        settings.setValue(key, heading.isChecked())


def restore_layout(window: QMainWindow, splitter: DrawerSplitter) -> None:
    """Call this before the window is shown."""
    settings = QSettings()
    settings.beginGroup("layout")
    available_size = window.screen().availableSize()
    window.resize(_DEFAULT_SIZE.boundedTo(available_size))
    if available_size.height() < _DEFAULT_SIZE.height() + _TITLE_BAR_HEIGHT:
        window.setWindowState(Qt.WindowState.WindowMaximized)
    for key, restore in (("geometry", window.restoreGeometry), ("docks", window.restoreState)):
        if isinstance(state := settings.value(key), QByteArray):
            restore(state)
    splitter.open_height = cast(int, settings.value("drawer_height", 0, int))
    if (tab := settings.value("tab")) in TAB_TOOLTIPS:
        splitter.drawer.open_tab(tab)
    for key, heading in _find_section_headings(window):
        heading.setChecked(cast(bool, settings.value(key, heading.isChecked(), bool)))


def _find_section_headings(window: QMainWindow) -> Iterator[tuple[str, QAbstractButton]]:
    """Yield each heading with its settings key, which includes an index because titles repeat across methods."""
    for index, section in enumerate(window.findChildren(CollapsibleSection)):
        yield f"sections/{section.objectName()}/{index}", section.header_button
