"""Running serial functions on all cores, with cancellation."""

import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from queue import SimpleQueue

type _Task = tuple[Future[None], Callable[[], None]]

CPU_COUNT = os.process_cpu_count() or 1

_cancel_event: ContextVar[threading.Event | None] = ContextVar("cancel_event", default=None)


class Cancelled(Exception):
    """The operation was cancelled."""


@contextmanager
def cancel_on(cancel_event: threading.Event) -> Iterator[None]:
    """Within this block, `raise_if_cancelled` raises `Cancelled` once `cancel_event` is set."""
    token = _cancel_event.set(cancel_event)
    try:
        yield
    finally:
        _cancel_event.reset(token)


def get_cancel_event() -> threading.Event | None:
    """Return the event that cancels the current work, if it can be cancelled."""
    return _cancel_event.get()


def raise_if_cancelled() -> None:
    """Raise `Cancelled` if the cancel event is set. Long operations call this at least every 50 ms."""
    cancel_event = _cancel_event.get()
    if cancel_event is not None and cancel_event.is_set():
        raise Cancelled


def map_chunks[T](function: Callable[[int, int], T], count: int, chunk_size: int) -> list[T]:
    """Return `function(start, stop)` for each range of `chunk_size` items out of `count`, in order, using all cores.

    Choose `chunk_size` so that a call takes between 0.1 and 50 ms. The calling thread works too, so calls may nest.
    """
    starts = range(0, count, max(chunk_size, 1))
    results: dict[int, T] = {}
    chunk_indices = itertools.count()
    failed = threading.Event()

    def process_chunks() -> None:
        try:
            while not failed.is_set() and (index := next(chunk_indices)) < len(starts):
                raise_if_cancelled()
                results[index] = function(starts[index], min(starts[index] + starts.step, count))
        except BaseException:
            failed.set()
            raise

    futures = [_submit_task(process_chunks) for _ in range(min(CPU_COUNT, len(starts)) - 1)]
    try:
        process_chunks()
    finally:
        for future in futures:
            if not future.cancel():
                future.result()
    return [results[index] for index in range(len(starts))]


def _submit_task(function: Callable[[], None]) -> Future[None]:
    future: Future[None] = Future()
    _start_pool().put((future, partial(copy_context().run, function)))
    return future


@cache
def _start_pool() -> SimpleQueue[_Task]:
    """Start this process's worker threads, and return their queue.

    numba's `parallel=True` aborts the process when two threads use it at once, and cannot be cancelled.
    `ThreadPoolExecutor` refuses work once the main thread has ended, as in `atexit` or a thread that outlives it.
    """
    tasks: SimpleQueue[_Task] = SimpleQueue()

    def run_tasks() -> None:
        while True:
            _run_task(*tasks.get())

    for index in range(CPU_COUNT):
        threading.Thread(target=run_tasks, name=f"modescope-worker-{index}", daemon=True).start()
    return tasks


def _run_task(future: Future[None], function: Callable[[], None]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            function()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(None)


if sys.platform != "win32":
    # A forked child has none of the threads, so tasks would accumulate in the inherited queue with all their arrays.
    os.register_at_fork(after_in_child=_start_pool.cache_clear)
