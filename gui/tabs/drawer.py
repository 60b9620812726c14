"""The tab bar under the canvas, and its open tab."""

from collections.abc import Iterable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from modescope.engine.scene.theme import scale_opacity
from modescope.gui.controllers.session import Session
from modescope.gui.tabs.style import format_css_colour
from modescope.gui.widgets.actions import make_action

if TYPE_CHECKING:
    from modescope.gui.tabs.base import Tab

TAB_TOOLTIPS = {
    "Sweep": "Try every σ, and see where the clusters hold steady",
    "Convergence": "Follow the probe uphill, step by step",
    "Spectrum": "See which points are joined by a straight segment inside the boundary",
    "Table": "See the rows of the data, each with its cluster",
    "Score": "Measure how good the clusters are",
}
"""The tooltip of each tab, by title. The title “Sweep” names the class `SweepTab`."""

_BAR_HEIGHT = 30
# Enough for a plot with its title and axis, and leaves most of a 720-pixel window to the canvas.
_MIN_OPEN_HEIGHT = 230
# Qt's QWIDGETSIZE_MAX, which PySide does not export.
_QWIDGETSIZE_MAX = 2**24 - 1
# A tab's module is imported when the tab is first opened, which keeps the launch short.
_TAB_MODULES = {
    "Sweep": "sweep.tab",
    "Convergence": "convergence",
    "Spectrum": "spectrum",
    "Table": "table.tab",
    "Score": "score.tab",
}


class TabDrawer(QWidget):
    """Initially closed. Each tab is imported and built on first use, to keep start-up fast."""

    file_task_requested = Signal(object)
    """A tab's FileTask for the window's FileTaskQueue."""
    status_posted = Signal(str)
    toggled = Signal()
    """The drawer has opened or closed."""

    def __init__(self, session: Session, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._session = session
        self._tabs: dict[str, Tab] = {}
        self.current_title: str | None = None
        """The title of the open tab."""
        self.buttons: dict[str, QToolButton] = {}
        self.tab_actions: list[QAction] = []

        bar = QWidget()
        bar.setFixedHeight(_BAR_HEIGHT)
        self._bar_layout = QHBoxLayout(bar)
        self._bar_layout.setContentsMargins(6, 0, 6, 0)
        self._bar_layout.setSpacing(0)
        for number, (title, tooltip) in enumerate(TAB_TOOLTIPS.items(), 1):
            self._add_button(title, tooltip, f"Ctrl+{number}")
        self._bar_layout.addStretch()
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(0)
        self._layout.addWidget(bar)
        self.setFixedHeight(_BAR_HEIGHT)
        session.theme_changed.connect(self._apply_theme)
        self._apply_theme()

    @property
    def current_tab(self) -> Tab | None:
        return None if self.current_title is None else self._tabs[self.current_title]

    def open_tab(self, title: str | None) -> None:
        """Show a tab, or with None close the drawer."""
        if title is not None and title not in self._tabs:
            self._create_tab(title)
        was_open, self.current_title = self.current_title is not None, title
        for name in sorted(self._tabs, key=lambda name: name == title):
            self._tabs[name].header.setVisible(name == title)
            self._tabs[name].setVisible(name == title)
        for name, action in zip(TAB_TOOLTIPS, self.tab_actions, strict=True):
            action.setChecked(name == title)
        if was_open != (title is not None):
            self.setMaximumHeight(_BAR_HEIGHT if was_open else _QWIDGETSIZE_MAX)
            self.setMinimumHeight(_BAR_HEIGHT if was_open else _MIN_OPEN_HEIGHT)
            self.toggled.emit()

    def set_available_tabs(self, titles: Iterable[str]) -> None:
        """Hide every tab but these."""
        available = set(titles)
        for title, action in zip(TAB_TOOLTIPS, self.tab_actions, strict=True):
            action.setVisible(title in available)
            self.buttons[title].setVisible(title in available)
        if self.current_title not in available:
            self.open_tab(None)

    def _add_button(self, title: str, tooltip: str, key: str) -> None:
        action = make_action(self, title, tooltip, partial(self._toggle_tab, title), key)
        action.setCheckable(True)
        self.addAction(action)
        self.tab_actions.append(action)
        button = self.buttons[title] = QToolButton()
        button.setDefaultAction(action)
        button.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Expanding)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._bar_layout.addWidget(button)

    def _toggle_tab(self, title: str) -> None:
        self.open_tab(None if title == self.current_title else title)

    def _create_tab(self, title: str) -> None:
        module = import_module(f"{__package__}.{_TAB_MODULES[title]}")
        tab = self._tabs[title] = getattr(module, f"{title}Tab")(self._session)
        tab.file_task_requested.connect(self.file_task_requested)
        tab.status_posted.connect(self.status_posted)
        self._bar_layout.addWidget(tab.header, 1)
        self._layout.addWidget(tab, 1)

    def _apply_theme(self) -> None:
        theme = self._session.theme
        accent = format_css_colour(theme.accent)
        text_colour = format_css_colour(scale_opacity(theme.foreground, 0.72))
        hover_colour = format_css_colour(scale_opacity(theme.accent, 0.12))
        style = f"""
            QToolButton {{ border: none; border-bottom: 2px solid transparent; padding: 2px 8px 0 8px;
                           background: transparent; color: {text_colour}; }}
            QToolButton:hover, QToolButton:focus {{ background: {hover_colour}; }}
            QToolButton:checked {{ color: {accent}; border-bottom-color: {accent}; }}
        """
        for button in self.buttons.values():
            button.setStyleSheet(style)
