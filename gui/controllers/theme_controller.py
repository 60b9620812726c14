"""Applies the light or dark theme: the system's, unless the user has selected one."""

from functools import partial

from PySide6.QtCore import QObject, QSettings, Qt
from PySide6.QtGui import QActionGroup, QGuiApplication
from PySide6.QtWidgets import QApplication, QWidget

from modescope.engine.scene.theme import DARK_THEME, LIGHT_THEME
from modescope.gui.controllers.session import Session
from modescope.gui.style import build_palette, build_style_sheet

_THEME_SETTINGS_KEY = "theme"
_THEMES_BY_TITLE = {"System": None, "Light": LIGHT_THEME, "Dark": DARK_THEME}


class ThemeController(QObject):
    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__(window)
        self._session, self._window = session, window
        self._selected_title = str(QSettings().value(_THEME_SETTINGS_KEY, "System"))
        self.theme_actions = QActionGroup(self)
        for title in _THEMES_BY_TITLE:
            action = self.theme_actions.addAction(title)
            action.setCheckable(True)
            action.setChecked(title == self._selected_title)
            action.triggered.connect(partial(self._select_theme, title))
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self._apply_theme()

    def _select_theme(self, title: str, _: bool = False) -> None:
        self._selected_title = title
        QSettings().setValue(_THEME_SETTINGS_KEY, title)
        self._apply_theme()

    def _apply_theme(self) -> None:
        system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        theme = _THEMES_BY_TITLE.get(self._selected_title) or (DARK_THEME if system_is_dark else LIGHT_THEME)
        QApplication.setPalette(build_palette(theme))
        self._window.setStyleSheet(build_style_sheet(theme))
        self._session.set_theme(theme)
