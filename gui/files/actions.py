"""The File and Examples menus, and the Edit menu's clipboard and column commands."""

import html
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow, QMenu

from modescope.engine.examples import EXAMPLES, Example, load_example
from modescope.gui.controllers.session import Session
from modescope.gui.files.autosave import Autosave
from modescope.gui.files.drop_filter import FileDropFilter
from modescope.gui.files.file_dialogs import FileDialogs, populate_recent_menu
from modescope.gui.files.opener import DocumentOpener
from modescope.gui.files.recovery import prompt_for_recovery
from modescope.gui.files.saver import DocumentSaver
from modescope.gui.files.task_queue import FileTaskQueue
from modescope.gui.model.document import create_empty_project
from modescope.gui.widgets.actions import StandardKey, make_action

if TYPE_CHECKING:
    from modescope.gui.files.exporter import Exporter


class FileActions(QObject):
    status_changed = Signal(str, float)
    """The description and progress fraction of the running file task, or an empty description if idle."""

    def __init__(self, session: Session, window: QMainWindow) -> None:
        super().__init__(window)
        self._session, self._document, self._window = session, session.document, window
        self.task_queue = FileTaskQueue(session, window)
        self.task_queue.status_changed.connect(self.status_changed)
        self._preview_worker = session.create_worker()
        self._file_dialogs = FileDialogs(self._document, window)
        self._autosave = Autosave(session)
        self._saver = DocumentSaver(self._document, window, self.task_queue, self._file_dialogs)
        self._opener = DocumentOpener(
            session, window, self.task_queue, self._file_dialogs, self._saver, self._preview_worker
        )
        self._is_closing = False
        self._make_action = partial(make_action, window)
        FileDropFilter(window, self._opener.open_single_path)
        self.columns_action = self._make_action(
            "Co&lumns…",
            "Choose which columns are clustered, and how they are scaled",
            self._open_columns_dialog,
            "Ctrl+L",
        )
        self.edit_actions = [
            self._make_action(
                "&Paste cells",
                "Open the cells that you copied from a spreadsheet",
                self._opener.open_clipboard,
                StandardKey.Paste,
            ),
            self._make_action(
                "Copy &figure",
                "Put a picture of the plot on the clipboard",
                lambda: self._exporter.copy_figure(),
                "Ctrl+Shift+C",
            ),
            self._make_action(
                "Copy as P&ython",
                "Put a few lines of Python that give these labels on the clipboard",
                lambda: self._exporter.copy_python_code(self._opener.read_options),
            ),
        ]
        self._export_actions_by_name = self._build_export_actions()
        for signal in (self._document.dataset_replaced, self._document.points_changed):
            signal.connect(self._update_enabled_actions)
        self._update_enabled_actions()

    def populate_file_menu(self, menu: QMenu) -> None:
        opener, saver = self._opener, self._saver
        new_menu = menu.addMenu("&New")
        new_menu.addAction(
            self._make_action(
                "&Two dimensions",
                "Start an empty plane to draw on",
                self._make_new_project_callback("x", "y"),
                StandardKey.New,
            )
        )
        new_menu.addAction(
            self._make_action("&One dimension", "Start an empty line to draw on", self._make_new_project_callback("x"))
        )
        menu.addAction(
            self._make_action(
                "&Open…", "Open a table of points or a project", opener.show_open_dialog, StandardKey.Open
            )
        )
        recent_menu = menu.addMenu("Open &recent")
        recent_menu.aboutToShow.connect(lambda: populate_recent_menu(recent_menu, self.open_path))
        tooltip = "Open a table, and say how it is laid out"
        menu.addAction(
            self._make_action("&Import with options…", tooltip, opener.show_open_with_options_dialog, "Ctrl+Shift+O")
        )
        menu.addSeparator()
        tooltip = "Save the points, settings and view as a project. The data file stays as it is."
        menu.addAction(self._make_action("&Save", tooltip, saver.save, StandardKey.Save))
        tooltip = "Save the project under another name"
        menu.addAction(self._make_action("Save &as…", tooltip, saver.save_as, StandardKey.SaveAs, "Ctrl+Shift+S"))
        points_action, *result_actions = self._export_actions_by_name.values()
        menu.addAction(points_action)
        menu.addSeparator()
        menu.addActions(result_actions)
        menu.addSeparator()
        quit_action = self._make_action("&Quit", "Close Modescope", self._window.close, StandardKey.Quit, "Ctrl+Q")
        quit_action.setMenuRole(QAction.MenuRole.QuitRole)
        menu.addAction(quit_action)
        for submenu in (menu, new_menu, recent_menu):
            submenu.setToolTipsVisible(True)

    def populate_examples_menu(self, menu: QMenu) -> None:
        for example in EXAMPLES:
            # Only a tooltip in markup is wrapped.
            tooltip = f"<p>{html.escape(example.spec.note)}</p>"
            menu.addAction(self._make_action(example.title, tooltip, partial(self._open_example, example)))
        menu.addSeparator()
        tooltip = "Make a shape with the size, noise and seed that you choose"
        menu.addAction(self._make_action("&Generate points…", tooltip, self._open_generator_dialog, "Ctrl+G"))
        menu.setToolTipsVisible(True)

    def open_initial_document(self, path: Path | None) -> None:
        """Open `path`, or else the first example, and offer to restore the backups of killed processes."""
        if path is None:
            self._open_example(EXAMPLES[0])
        else:
            self.open_path(path)
        prompt_for_recovery(self._window, self._opener, self._autosave)

    def open_path(self, path: Path) -> None:
        self._opener.open_path(path)

    def request_close(self) -> bool:
        """Return whether the window may close now. If it must wait for a write or a prompt, it closes afterwards."""
        self.task_queue.cancel_all_except_writes()
        if self._is_closing or not (self.task_queue.is_busy or self._document.has_unsaved_changes):
            self._autosave.discard_backup()
            return True
        self._saver.confirm_close(self._close_window)
        return False

    def cancel_task(self) -> None:
        self.task_queue.cancel_current_task()

    @cached_property
    def _exporter(self) -> Exporter:
        from modescope.gui.files.exporter import Exporter

        return Exporter(self._session, self._window, self.task_queue, self._file_dialogs, self._preview_worker)

    def _build_export_actions(self) -> dict[str, QAction]:
        commands = {
            "points": ("Save &points…", "Write the table with your edits, and without labels"),
            "labels": ("Export &labels…", "Write your table with each row’s cluster added", "Ctrl+E"),
            "clusters": ("Export cluster &table…", "Write each cluster’s size, mode and spread"),
            "contours": ("Export &contours…", "Write the contours as lists of coordinates"),
            "figure": ("Export &figure…", "Write the plot as PNG, SVG or PDF", "Ctrl+Shift+E"),
            "animation": ("Export ani&mation…", "Write the playback as an animated GIF, at its present speed"),
        }
        return {
            name: self._make_action(
                text, tooltip, partial(lambda name: getattr(self._exporter, f"export_{name}")(), name), *shortcuts
            )
            for name, (text, tooltip, *shortcuts) in commands.items()
        }

    def _update_enabled_actions(self) -> None:
        has_points = len(self._document.dataset) > 0
        for action in (*self._export_actions_by_name.values(), *self.edit_actions[1:]):
            action.setEnabled(has_points)
        self._export_actions_by_name["contours"].setEnabled(has_points and not self._document.plane.is_line)

    def _make_new_project_callback(self, *names: str) -> Callable[[], None]:
        return lambda: self._opener.open_new_project("Untitled", lambda: create_empty_project(names))

    def _open_example(self, example: Example) -> None:
        self._opener.open_new_project(example.title, lambda: load_example(example.name))

    def _open_generator_dialog(self) -> None:
        from modescope.gui.files.generate_points import open_generator_dialog

        open_generator_dialog(self._session, self._window, self.task_queue, self._opener)

    def _open_columns_dialog(self) -> None:
        from modescope.gui.dialogs.columns import ColumnsDialog

        ColumnsDialog(self._window, self._preview_worker, self._session).open()

    def _close_window(self) -> None:
        self._is_closing = True
        self._window.close()
