"""Ending the program on SIGINT, SIGTERM or SIGHUP: one line, no temporary file, and status 128 + the signal's number.

The handler normally exits the process itself. Python's KeyboardInterrupt is not reliable: an import turns it into
other errors, and a finaliser or one of LLVM's callbacks prints it and carries on.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SIGNAL_NAMES = ("SIGINT", "SIGTERM", "SIGBREAK" if sys.platform == "win32" else "SIGHUP")
_STDERR_DESCRIPTOR = 2

_exit_status: int | None = None
_deferred_stop: threading.Event | None = None
_should_raise_exit = False


@contextmanager
def handle_termination_signals() -> Iterator[None]:
    """Handle the signals in this block, which is the whole program, unless the parent ignores them, as `nohup` does."""
    numbers = [signal.Signals[name] for name in _SIGNAL_NAMES]
    for number in numbers:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _handle_signal)
    try:
        yield
    finally:
        # The work is done, so a signal while the interpreter shuts down must not change the exit status.
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)


@contextmanager
def defer_termination(raise_exit: bool = False) -> Iterator[threading.Event]:
    """Let the block clean up before a signal ends the process. For the main thread only, and not reentrant.

    A signal sets the event that is yielded, and the process exits when the block ends. With `raise_exit`, the signal
    also raises SystemExit in the block, which interrupts a blocking read.
    """
    global _deferred_stop, _should_raise_exit
    try:
        _deferred_stop, _should_raise_exit = threading.Event(), raise_exit
        yield _deferred_stop
    finally:
        _deferred_stop = None
        if _exit_status is not None:
            os._exit(_exit_status)


def discard_output(descriptor: int) -> None:
    """Redirect a file descriptor to the null device."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _handle_signal(number: int, _: object) -> None:
    global _exit_status
    # `timeout` and a closing terminal signal twice, and the second must not interrupt the cleanup.
    if _exit_status is not None:
        return
    _exit_status = 128 + number
    # The terminal may be gone. `print` is not reentrant, so it is unsafe in a handler.
    with suppress(OSError):
        os.write(_STDERR_DESCRIPTOR, f"modescope: Interrupted by {signal.Signals(number).name}.\n".encode())
        # Libraries may print tracebacks while they unwind.
        discard_output(_STDERR_DESCRIPTOR)
    if _deferred_stop is None:
        os._exit(_exit_status)
    _deferred_stop.set()
    if _should_raise_exit:
        sys.exit(_exit_status)
