"""Opens a file, pasted cells, an example or a backup in the window."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QApplication, QWidget

from modescope.engine.core.progress import ProgressCallback
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.edits import describe_skipped_rows
from modescope.engine.data.table import format_exact_number
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.unsupported_formats import UnsupportedFormatError
from modescope.engine.project.model import Project
from modescope.engine.scene.projection import ViewPlane
from modescope.gui.controllers.session import Session, SuggestedAction
from modescope.gui.dialogs.messages import ButtonRole, MessageButton, show_error
from modescope.gui.files.drop_filter import get_local_paths
from modescope.gui.files.file_dialogs import FileDialogs, add_recent_file
from modescope.gui.files.saver import DocumentSaver, is_project_file
from modescope.gui.files.task_queue import FileTask, FileTaskQueue
from modescope.gui.model.document import create_project
from modescope.gui.workers.errors import format_error
from modescope.gui.workers.worker import Worker

if TYPE_CHECKING:
    from modescope.engine.files.reading import ImportResult

_PASTED_TITLE = "Pasted cells"


def _read_table(source: Path | str, options: ReadOptions, progress: ProgressCallback | None = None) -> ImportResult:
    """Read a file or pasted text, and build its dataset. Call this on a worker thread."""
    from modescope.engine.files.reading import read_file, read_text

    result = read_file(source, options, progress) if isinstance(source, Path) else read_text(source, options, progress)
    result.get_dataset()
    return result


def _load_project(path: Path) -> Project:
    from modescope.engine.files.project_file import load_project

    project = load_project(path)
    # Finding a view's principal components is slow, and the dataset caches them.
    ViewPlane.from_view(project.dataset, project.view)
    return project


def _get_source_title(source: Path | str) -> str:
    return source.name if isinstance(source, Path) else _PASTED_TITLE


class DocumentOpener:
    """Loads the new project before it closes the current one, so that a failure loses nothing."""

    def __init__(
        self,
        session: Session,
        window: QWidget,
        task_queue: FileTaskQueue,
        file_dialogs: FileDialogs,
        saver: DocumentSaver,
        preview_worker: Worker,
    ) -> None:
        self._session, self._document, self._window = session, session.document, window
        self._task_queue, self._file_dialogs, self._saver, self._preview_worker = (
            task_queue,
            file_dialogs,
            saver,
            preview_worker,
        )
        self.read_options = ReadOptions()
        """How the last data file was read."""

    def show_open_dialog(self) -> None:
        from modescope.engine.files.project_file import PROJECT_FILTER, PROJECT_SUFFIX
        from modescope.engine.files.reading import build_file_filters

        data_filter, *format_filters = build_file_filters()
        combined_filter = f"Data and projects (*{PROJECT_SUFFIX} {data_filter.partition('(')[2]}"
        self._file_dialogs.ask_open_path("Open", [combined_filter, PROJECT_FILTER, *format_filters], self.open_path)

    def show_open_with_options_dialog(self) -> None:
        from modescope.engine.files.reading import build_file_filters

        self._file_dialogs.ask_open_path(
            "Import with options", build_file_filters(), partial(self.open_path, with_options=True)
        )

    def open_path(self, path: Path, with_options: bool = False) -> None:
        path = path.absolute()
        if is_project_file(path):
            self._task_queue.enqueue_task(
                FileTask(
                    f"Opening {path.name}", lambda _: _load_project(path), partial(self._replace_document, path=path)
                )
            )
        elif with_options:
            self._show_import_dialog(path)
        else:
            self._open_table(path, ReadOptions())

    def open_single_path(self, paths: Sequence[Path]) -> None:
        if len(paths) == 1:
            self.open_path(paths[0])
        else:
            show_error(self._window, f"Modescope opens one file at a time, and these are {len(paths):,}.")

    def open_clipboard(self) -> None:
        data = QApplication.clipboard().mimeData()
        if data is not None and (paths := get_local_paths(data)):
            self.open_single_path(paths)
        elif data is not None and data.text().strip():
            self._open_table(data.text(), ReadOptions())
        else:
            show_error(self._window, "The clipboard holds no cells. Copy some from a spreadsheet or a text file first.")

    def open_new_project(self, title: str, build_project: Callable[[], Project]) -> None:
        """Open a project that `build_project` creates on the worker thread."""
        self._task_queue.enqueue_task(
            FileTask(f"Opening {title}", lambda _: build_project(), partial(self._replace_document, title=title))
        )

    def restore_backup(self, backup_path: Path, path: Path | None, title: str, on_opened: Callable[[], None]) -> None:
        """Open the backup at `backup_path` under its original `path` and `title`."""
        on_loaded = partial(self._replace_document, path=path, title=title, on_opened=on_opened)
        self._task_queue.enqueue_task(FileTask(f"Restoring {title}", lambda _: _load_project(backup_path), on_loaded))

    def _open_table(self, source: Path | str, options: ReadOptions) -> None:
        def handle_result(result: ImportResult) -> None:
            if result.ambiguity is None:
                self._open_imported_table(source, result, result.get_dataset())
            else:
                self._show_import_dialog(source, result)

        def handle_error(error: Exception) -> None:
            tooltip = "Say how the table is laid out"
            retry_button = MessageButton(
                "&Import with options…", ButtonRole.ActionRole, tooltip, lambda: self._show_import_dialog(source)
            )
            can_retry = isinstance(error, ValueError) and not isinstance(error, UnsupportedFormatError)
            show_error(self._window, format_error(error), *([retry_button] if can_retry else []))

        self._task_queue.enqueue_task(
            FileTask(
                f"Opening {_get_source_title(source)}",
                partial(_read_table, source, options),
                handle_result,
                handle_error,
            )
        )

    def _show_import_dialog(self, source: Path | str, result: ImportResult | None = None) -> None:
        from modescope.gui.dialogs.import_table import ImportDialog

        def show_dialog() -> None:
            dialog = ImportDialog(
                self._window, self._preview_worker, _get_source_title(source), partial(_read_table, source), result
            )
            dialog.imported.connect(partial(self._open_imported_table, source))
            dialog.open()

        self._task_queue.call_when_idle(show_dialog)

    def _open_imported_table(self, source: Path | str, result: ImportResult, dataset: Dataset) -> None:
        def on_opened() -> None:
            self.read_options = result.options
            if not isinstance(source, Path):
                self._document.history.resetClean()
            if notes := " ".join(filter(None, [describe_skipped_rows(dataset), *result.file_notes])):
                self._session.message_posted.emit(notes)
            if result.suspected_sentinels and result.options.missing is None:
                sentinel = result.suspected_sentinels[0]
                reopen = partial(self._open_table, source, replace(result.options, missing=sentinel))
                tooltip = "Open the table again, and take this number for an empty cell"
                self._session.action_suggested.emit(
                    SuggestedAction(f"Read {format_exact_number(sentinel)} as missing", tooltip, reopen)
                )

        project = replace(create_project(dataset), missing_value=result.options.missing)
        self._replace_document(
            project, source if isinstance(source, Path) else None, _get_source_title(source), on_opened
        )

    def _replace_document(
        self, project: Project, path: Path | None = None, title: str = "", on_opened: Callable[[], None] | None = None
    ) -> None:
        save_count = self._saver.save_count

        def open_project() -> None:
            # If the current document has since been saved to `path`, the loaded project is stale.
            if self._saver.save_count == save_count or self._document.path != path:
                self._document.open_project(project, path, title)
                if path is not None:
                    add_recent_file(path)
                if on_opened is not None:
                    on_opened()

        self._saver.confirm_close(open_project)
