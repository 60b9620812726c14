"""Saving the project, and asking before unsaved work would be lost."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from modescope.gui.dialogs.messages import ButtonRole, Icon, MessageButton, ask_question
from modescope.gui.files.file_dialogs import FileDialogs, add_recent_file
from modescope.gui.files.task_queue import FileTask, FileTaskQueue
from modescope.gui.model.document import Document


def is_project_file(path: Path) -> bool:
    from modescope.engine.files import project_file

    return project_file.is_project_path(path)


class DocumentSaver(QObject):
    def __init__(
        self, document: Document, window: QWidget, task_queue: FileTaskQueue, file_dialogs: FileDialogs
    ) -> None:
        super().__init__(window)
        self._document, self._window, self._task_queue, self._file_dialogs = document, window, task_queue, file_dialogs
        self.save_count = 0
        """The number of successful saves."""
        self._change_count = 0
        document.history.indexChanged.connect(self._count_change)

    def save(self, on_enqueued: Callable[[], None] | None = None) -> None:
        """Write to the project's file. A data file is never written to, so the first save asks for a name."""
        # A number that is still being typed takes effect when its box loses the focus.
        if (focused_widget := self._window.focusWidget()) is not None:
            focused_widget.clearFocus()
            focused_widget.setFocus()
        path = self._document.path
        if path is not None and is_project_file(path):
            self._write_project(path, on_enqueued)
        else:
            self.save_as(on_enqueued)

    def save_as(self, on_enqueued: Callable[[], None] | None = None) -> None:
        from modescope.engine.files.project_file import PROJECT_FILTER

        self._file_dialogs.ask_save_path(
            "Save project", "", [PROJECT_FILTER], lambda path: self._write_project(path, on_enqueued)
        )

    def confirm_close(self, on_confirmed: Callable[[], None]) -> None:
        """Call `on_confirmed` once the task queue is idle, and unsaved changes have been saved or discarded."""
        self._task_queue.call_when_idle(
            lambda: self._prompt_to_save(on_confirmed) if self._document.has_unsaved_changes else on_confirmed()
        )

    def _prompt_to_save(self, on_confirmed: Callable[[], None]) -> None:
        def save() -> None:
            # Edits may be made while the file is written, so the prompt may be repeated.
            self.save(lambda: self.confirm_close(on_confirmed))

        ask_question(
            self._window,
            f"“{self._document.title}” has changes that are not saved. Save them as a project?",
            MessageButton("&Save", ButtonRole.AcceptRole, "Save the points, settings and view, then go on", save),
            MessageButton("&Don’t save", ButtonRole.DestructiveRole, "Go on, and lose the changes", on_confirmed),
            MessageButton("Cancel", ButtonRole.RejectRole, "Go back to this work"),
            icon=Icon.Warning,
        )

    def _write_project(self, path: Path, on_enqueued: Callable[[], None] | None) -> None:
        from modescope.engine.files.project_file import save_project

        document, project, change_count = self._document, self._document.to_project(), self._change_count

        def handle_saved(_: None) -> None:
            self.save_count += 1
            document.path, document.title = path, path.name
            if change_count == self._change_count:
                document.history.setClean()
            else:
                document.history.resetClean()
            # The title follows this signal, and has changed even if the state has not.
            document.history.cleanChanged.emit(document.history.isClean())
            add_recent_file(path)
            self._task_queue.show_status_message(f"Saved {path}")

        self._task_queue.enqueue_task(
            FileTask(f"Saving {path.name}", lambda _: save_project(path, project), handle_saved, is_write=True)
        )
        if on_enqueued is not None:
            on_enqueued()

    def _count_change(self) -> None:
        self._change_count += 1
