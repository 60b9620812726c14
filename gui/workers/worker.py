"""Runs jobs off the GUI thread, with one long-lived QThread per worker."""

import inspect
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, QThread, QTimer, Signal

from modescope.engine.core.parallel import Cancelled, cancel_on, raise_if_cancelled

_logger = logging.getLogger(__name__)

# The interval at which a paused job polls `should_pause`.
_PAUSE_POLL_SECONDS = 0.02


def _ignore_value(_: Any) -> None:
    pass


@dataclass(eq=False)
class Job:
    """`function` runs on the worker thread, and may return a generator. The callbacks run on the GUI thread."""

    function: Callable[[], Any]
    on_result: Callable[[Any], None] = _ignore_value
    on_error: Callable[[Exception], None] = _ignore_value
    on_update: Callable[[Any], None] = _ignore_value
    """Receives the values that the generator yields. If the GUI thread lags, only the newest is delivered."""
    cancel_event: threading.Event = field(default_factory=threading.Event)
    start_time: float | None = None
    pending_updates: list[Any] = field(default_factory=list)


def _log_job(job: Job, status: str) -> None:
    assert job.start_time is not None
    # The repr of a partial would print its arrays.
    function = job.function.func if isinstance(job.function, partial) else job.function
    name = getattr(function, "__qualname__", type(function).__name__)
    _logger.debug("Job %s %s after %.0f ms", name, status, 1000 * (time.perf_counter() - job.start_time))


class Worker(QObject):
    """A thread with a job queue. Use it from the GUI thread only, and call `shut_down` before it is destroyed."""

    _job_updated = Signal(object)
    _job_ended = Signal(object, object, object)

    def __init__(self, parent: QObject | None = None, should_pause: Callable[[], bool] = lambda: False) -> None:
        """A job pauses at its next yield while `should_pause()`, called on the worker thread, is true."""
        super().__init__(parent)
        self._should_pause = should_pause
        self._queued_jobs: deque[Job] = deque()
        self._running_job: Job | None = None
        self._active_jobs: set[Job] = set()
        self._condition = threading.Condition()
        self._is_closed = False
        self._thread = _WorkerThread(self._process_jobs, self)
        self._preempt_timer = QTimer(self, singleShot=True)
        self._preempt_timer.timeout.connect(self._preempt_job)
        self._job_to_preempt: Job | None = None
        self._job_updated.connect(self._deliver_update, Qt.ConnectionType.QueuedConnection)
        self._job_ended.connect(self._deliver_result, Qt.ConnectionType.QueuedConnection)

    @property
    def is_busy(self) -> bool:
        return bool(self._active_jobs)

    def enqueue_job(self, job: Job) -> None:
        """Append `job` to the queue."""
        if self._is_closed:
            return
        self._active_jobs.add(job)
        with self._condition:
            self._queued_jobs.append(job)
            self._condition.notify()
        if not self._thread.isRunning():
            self._thread.start()

    def replace_jobs(self, job: Job, preempt_timeout: float = 0.0) -> None:
        """Replace the queued jobs with `job`.

        The running job is cancelled `preempt_timeout` seconds after its start. If it ends sooner, its result is still
        delivered, so that a continuous drag shows results.
        """
        with self._condition:
            dropped_jobs, running_job = list(self._queued_jobs), self._running_job
            self._queued_jobs.clear()
        self.enqueue_job(job)
        self._active_jobs.difference_update(dropped_jobs)
        if running_job is not None and running_job.start_time is not None:
            self._job_to_preempt = running_job
            self._preempt_timer.start(
                max(round(1000 * (running_job.start_time + preempt_timeout - time.perf_counter())), 0)
            )
        if not preempt_timeout:
            self._cancel_jobs_except(job)

    def preempt_running_job(self) -> None:
        """Cancel the running job now, if another is queued to replace it."""
        self._preempt_job()

    def cancel(self) -> None:
        """Cancel every job. None of their callbacks runs after this."""
        self._cancel_jobs_except(None)

    def shut_down(self) -> None:
        self._cancel_jobs_except(None)
        self._preempt_timer.stop()
        with self._condition:
            self._is_closed = True
            self._condition.notify()
        self._thread.wait()

    def _cancel_jobs_except(self, kept_job: Job | None) -> None:
        for job in self._active_jobs - {kept_job}:
            job.cancel_event.set()
            self._active_jobs.discard(job)

    def _preempt_job(self) -> None:
        if self._job_to_preempt is not None and self._job_to_preempt is self._running_job:
            self._job_to_preempt.cancel_event.set()
        self._job_to_preempt = None

    def _process_jobs(self) -> None:
        while self._wait_for_job() is not None:
            self._run_current_job()

    def _wait_for_job(self) -> Job | None:
        with self._condition:
            self._running_job = None
            self._condition.wait_for(lambda: self._queued_jobs or self._is_closed)
            if not self._is_closed:
                self._running_job = self._queued_jobs.popleft()
                self._running_job.start_time = time.perf_counter()
            return self._running_job

    def _run_current_job(self) -> None:
        job = self._running_job
        assert job is not None
        try:
            with cancel_on(job.cancel_event):
                raise_if_cancelled()
                result = job.function()
                self._job_ended.emit(
                    job, [self._consume_generator(job, result) if inspect.isgenerator(result) else result], None
                )
            _log_job(job, "finished")
        # A panic in polars is not an Exception, and would leave the worker permanently busy.
        except BaseException as error:
            _log_job(job, f"raised {error!r}")
            if not isinstance(error, Cancelled | ValueError | OSError):
                _logger.exception("A worker failed")
            self._job_ended.emit(job, None, error if isinstance(error, Exception) else RuntimeError(error))

    def _consume_generator(self, job: Job, stream: Any) -> Any:
        try:
            while True:
                try:
                    update = next(stream)
                except StopIteration as stop:
                    return stop.value
                with self._condition:
                    is_signal_pending, job.pending_updates = bool(job.pending_updates), [update]
                if not is_signal_pending:
                    self._job_updated.emit(job)
                while self._should_pause() and not job.cancel_event.wait(_PAUSE_POLL_SECONDS):
                    pass
                raise_if_cancelled()
        finally:
            stream.close()

    def _deliver_update(self, job: Job) -> None:
        with self._condition:
            update = job.pending_updates.pop()
        if job in self._active_jobs and not job.cancel_event.is_set():
            job.on_update(update)

    def _deliver_result(self, job: Job, boxed_result: list[Any] | None, error: Exception | None) -> None:
        if job not in self._active_jobs:
            return
        self._active_jobs.discard(job)
        if boxed_result is not None:
            job.on_result(boxed_result[0])
        elif error is not None and not isinstance(error, Cancelled):
            job.on_error(error)


class _WorkerThread(QThread):
    def __init__(self, target: Callable[[], None], parent: QObject) -> None:
        super().__init__(parent)
        self._target = target

    def run(self) -> None:
        self._target()
