"""Open and save dialogs, the recent files, and the last used directory."""

import html
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QFileInfo, QSettings, Qt
from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from modescope.gui.dialogs.messages import ButtonRole, Icon, MessageButton, ask_question
from modescope.gui.model.document import Document

MAX_RECENT_FILES = 10
_DIRECTORY_SETTINGS_KEY, _RECENT_FILES_SETTINGS_KEY = "files/folder", "files/recent"


def get_recent_files() -> list[Path]:
    stored = QSettings().value(_RECENT_FILES_SETTINGS_KEY, [], list)
    return [Path(name) for name in stored] if isinstance(stored, list) else []


def add_recent_file(path: Path) -> None:
    """Move `path` to the front of the recent files, and start the next dialog in its directory."""
    paths = [path, *(other for other in get_recent_files() if other != path)]
    # Each QSettings instance syncs to disk when it is destroyed, so use only one.
    settings = QSettings()
    settings.setValue(_RECENT_FILES_SETTINGS_KEY, [str(path) for path in paths[:MAX_RECENT_FILES]])
    settings.setValue(_DIRECTORY_SETTINGS_KEY, str(path.parent))


def populate_recent_menu(menu: QMenu, open_path: Callable[[Path], None]) -> None:
    menu.clear()
    paths = get_recent_files()
    names = [path.name for path in paths]
    for path in paths:
        name = path.name if names.count(path.name) == 1 else f"{path.name} — {path.parent}"
        # A menu interprets & as a mnemonic, and text after a tab as a shortcut.
        action = menu.addAction(name.replace("&", "&&").replace("\t", " "), partial(open_path, path))
        action.setToolTip(f"<p style='white-space: pre'>{html.escape(str(path))}</p>")
    menu.addSeparator()
    clear_action = menu.addAction("Clear this list", lambda: QSettings().remove(_RECENT_FILES_SETTINGS_KEY))
    clear_action.setToolTip("Forget these names. The files stay as they are.")
    clear_action.setEnabled(bool(paths))


class FileDialogs:
    def __init__(self, document: Document, window: QWidget) -> None:
        self._document, self._window = document, window

    def ask_open_path(self, title: str, filters: Sequence[str], on_selected: Callable[[Path], None]) -> None:
        dialog = self._create_dialog(title, filters)
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.accepted.connect(lambda: on_selected(_accept_selected_path(dialog)))
        dialog.open()

    def ask_save_path(
        self, title: str, stem_suffix: str, filters: Sequence[str], on_selected: Callable[[Path], None]
    ) -> None:
        """Ask for a name with one of the filters' suffixes, and suggest the document's, followed by `stem_suffix`."""
        document = self._document
        stem = Path(document.title.removesuffix(".gz")).stem if document.path else re.sub(r"\W+", "-", document.title)
        self._show_save_dialog(title, f"{stem}{stem_suffix}{_parse_suffixes(filters[0])[0]}", filters, on_selected)

    def _show_save_dialog(
        self, title: str, name: str, filters: Sequence[str], on_selected: Callable[[Path], None]
    ) -> None:
        dialog = self._create_dialog(title, filters)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        # The dialog would ask about the name as it was typed, which may still lack its suffix.
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        dialog.selectNameFilter(next(entry for entry in filters if Path(name).suffix.lower() in _parse_suffixes(entry)))
        dialog.selectFile(name)

        def handle_accepted() -> None:
            path = _accept_selected_path(dialog)
            if path.suffix.lower() not in _parse_suffixes(" ".join(filters)):
                path = path.with_name(path.name + _parse_suffixes(dialog.selectedNameFilter() or filters[0])[0])
            self._confirm_overwrite(
                path, lambda: on_selected(path), lambda: self._show_save_dialog(title, path.name, filters, on_selected)
            )

        dialog.accepted.connect(handle_accepted)
        dialog.open()

    def _confirm_overwrite(self, path: Path, write: Callable[[], None], choose_again: Callable[[], None]) -> None:
        # Unlike Path.exists, this does not raise for a name that is too long or an unreadable directory.
        if not QFileInfo.exists(str(path)):
            write()
            return
        source_path = self._document.path
        is_source = source_path is not None and QFileInfo(source_path) == QFileInfo(path)
        ask_question(
            self._window,
            f"“{path.name}” {'is the file that is open' if is_source else 'already exists'}. Replace it?",
            MessageButton("Choose &another name", ButtonRole.RejectRole, "Keep that file as it is", choose_again),
            MessageButton("&Replace", ButtonRole.DestructiveRole, "What that file holds now will be lost", write),
            icon=Icon.Warning,
        )

    def _create_dialog(self, title: str, filters: Sequence[str]) -> QFileDialog:
        dialog = QFileDialog(self._window, title)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setNameFilters(filters)
        if (directory := str(QSettings().value(_DIRECTORY_SETTINGS_KEY, ""))) and QFileInfo(directory).isDir():
            dialog.setDirectory(directory)
        return dialog


def _accept_selected_path(dialog: QFileDialog) -> Path:
    path = Path(dialog.selectedFiles()[0])
    QSettings().setValue(_DIRECTORY_SETTINGS_KEY, str(path.parent))
    return path


def _parse_suffixes(filters: str) -> list[str]:
    return re.findall(r"\*(\.\w+)", filters)
