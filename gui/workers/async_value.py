"""A cached value that is computed on a worker thread."""

from collections.abc import Callable, Generator

from modescope.gui.workers.errors import format_error
from modescope.gui.workers.worker import Job, Worker


class AsyncValue[T]:
    """A value that a worker computes once per key. The previous value is kept until the next one arrives."""

    def __init__(self, worker: Worker, on_change: Callable[[], None]) -> None:
        self._worker, self._on_change = worker, on_change
        self._key: object = None
        self.value: T | None = None
        self.is_current = False
        """Whether `value` is for the latest key."""
        self.error: str | None = None
        self.is_self_pausing = False

    @property
    def is_busy(self) -> bool:
        return self._worker.is_busy

    def request_value(self, key: object, compute: Callable[[], T | Generator[T] | Generator[None, None, T]]) -> None:
        """Run `compute`, unless `key` equals the last key. Each value that a generator yields updates `value`."""
        if key != self._key:
            self._key, self.error, self.is_current = key, None, False
            self._worker.replace_jobs(Job(compute, self._handle_value, self._handle_error, self._handle_value))

    def interrupt(self) -> None:
        """Cancel an unfinished computation. The next `request_value` restarts it."""
        if self.is_busy and not self.is_self_pausing:
            self._worker.cancel()
            self._key = None

    def clear(self) -> None:
        self._worker.cancel()
        self._key, self.value, self.error = None, None, None

    def _handle_value(self, value: T | None) -> None:
        if value is not None:
            self.value, self.is_current = value, True
        self._on_change()

    def _handle_error(self, error: Exception) -> None:
        self.value, self.error = None, format_error(error)
        self._on_change()
