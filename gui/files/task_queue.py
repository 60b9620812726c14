"""The queue of file tasks. One task runs at a time, and none preempts another."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QMainWindow

from modescope.gui.controllers.analysis_controller import AnalysisController
from modescope.gui.controllers.session import Session
from modescope.gui.dialogs.messages import show_error
from modescope.gui.workers.errors import format_error
from modescope.gui.workers.worker import Job

_POLL_INTERVAL_MS, _STATUS_TIMEOUT_MS = 40, 5000


@dataclass(eq=False)
class FileTask:
    description: str
    """The status text, such as "Saving iris.modescope"."""
    function: Callable[[Callable[[float], None]], Any]
    """Runs on the worker thread, and receives a callback for the progress fraction."""
    on_result: Callable[[Any], None]
    on_error: Callable[[Exception], None] | None = None
    """By default, the error is shown."""
    is_write: bool = False
    """Whether closing the window has to wait for it."""
    progress: float = 0.0

    def set_progress(self, fraction: float) -> None:
        self.progress = fraction


@dataclass(frozen=True, eq=False)
class _DeferredTask:
    get_controllers: Callable[[], Sequence[AnalysisController]]
    create_task: Callable[[], FileTask]


def find_export_error(controllers: Sequence[AnalysisController]) -> str | None:
    """Return the reason why one of `controllers` will produce no final result, or None."""
    for controller in controllers:
        if controller.final_result is None and not controller.is_busy and not controller.document.is_in_gesture:
            if not len(controller.document.dataset):
                return "There are no points, so there is nothing to export."
            if controller.error is not None:
                return f"The analysis failed, so there is no result to export.\n\n{format_error(controller.error)}"
            return "The analysis was cancelled, so there is no result to export. Let it run to its end first."
    return None


class FileTaskQueue(QObject):
    status_changed = Signal(str, float)

    def __init__(self, session: Session, window: QMainWindow) -> None:
        super().__init__(window)
        self._document, self._window, self._worker = session.document, window, session.create_worker()
        self._tasks: deque[FileTask] = deque()
        self._deferred_tasks: list[_DeferredTask] = []
        self._idle_callback: Callable[[], None] | None = None
        self._last_status = "", 0.0
        self._poll_timer = QTimer(self, interval=_POLL_INTERVAL_MS)
        self._poll_timer.timeout.connect(self._process_deferred_tasks)

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks or self._deferred_tasks)

    @property
    def is_writing(self) -> bool:
        """Whether `cancel_current_task` would stop a save or an export."""
        return self._tasks[0].is_write if self._tasks else bool(self._deferred_tasks)

    def enqueue_task(self, task: FileTask) -> None:
        self._tasks.append(task)
        if len(self._tasks) == 1:
            self._start_next_task()
        self._update_status()

    def enqueue_when_final(
        self, get_controllers: Callable[[], Sequence[AnalysisController]], create_task: Callable[[], FileTask]
    ) -> None:
        """Create and enqueue a task as soon as all the controllers have final results."""
        self._deferred_tasks.append(_DeferredTask(get_controllers, create_task))
        self._process_deferred_tasks()

    def call_when_idle(self, callback: Callable[[], None]) -> None:
        """Run `callback` once all tasks end, unless one fails or is cancelled. A later call overrides this one."""
        self._idle_callback = callback
        self._process_deferred_tasks()

    def show_status_message(self, text: str) -> None:
        """Show `text` in the status bar. In the banner it would resize the plot, and the next export would differ."""
        self._window.statusBar().showMessage(text, _STATUS_TIMEOUT_MS)

    def cancel_current_task(self) -> None:
        """Cancel the task that the status describes. The tasks queued after it still run."""
        self._idle_callback = None
        if self._tasks:
            self._worker.cancel()
            if (cancelled_task := self._pop_task()).is_write:
                self.show_status_message(f"{cancelled_task.description} was cancelled.")
        else:
            del self._deferred_tasks[:1]
        self._update_status()

    def cancel_all_except_writes(self) -> None:
        running_task = self._tasks[0] if self._tasks else None
        self._tasks = deque(task for task in self._tasks if task.is_write)
        if running_task is not None and not running_task.is_write:
            self._worker.cancel()
            self._start_next_task()
        self._idle_callback = None
        self._update_status()

    def _start_next_task(self) -> None:
        if self._tasks:
            task = self._tasks[0]
            self._worker.enqueue_job(
                Job(lambda: task.function(task.set_progress), self._handle_result, self._handle_error)
            )

    def _pop_task(self) -> FileTask:
        task = self._tasks.popleft()
        self._start_next_task()
        return task

    def _handle_result(self, result: object) -> None:
        self._pop_task().on_result(result)
        self._process_deferred_tasks()

    def _handle_error(self, error: Exception) -> None:
        task, self._idle_callback = self._pop_task(), None
        self._update_status()
        if task.on_error is None:
            show_error(self._window, format_error(error))
        else:
            task.on_error(error)

    def _process_deferred_tasks(self) -> None:
        for deferred in list(self._deferred_tasks):
            controllers = deferred.get_controllers()
            if error_message := find_export_error(controllers):
                self._deferred_tasks.remove(deferred)
                self._idle_callback = None
                show_error(self._window, error_message)
            elif (
                all(controller.final_result is not None for controller in controllers)
                and not self._document.is_in_gesture
            ):
                self._deferred_tasks.remove(deferred)
                self.enqueue_task(deferred.create_task())
        self._update_status()
        # The callback may replace the dataset, which must not happen during a gesture.
        if self._idle_callback is not None and not self.is_busy and not self._document.is_in_gesture:
            callback, self._idle_callback = self._idle_callback, None
            callback()

    def _update_status(self) -> None:
        status = "", 0.0
        if self._tasks:
            status = self._tasks[0].description, self._tasks[0].progress
        elif self._deferred_tasks:
            status = (
                "Waiting for the result to export",
                min(controller.progress for controller in self._deferred_tasks[0].get_controllers()),
            )
        if not self.is_busy and self._idle_callback is None:
            self._poll_timer.stop()
        elif not self._poll_timer.isActive():
            self._poll_timer.start()
        if status != self._last_status:
            self._last_status = status
            self.status_changed.emit(*status)
