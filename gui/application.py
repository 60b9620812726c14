"""Application start-up and the event loop."""

import gc
import os
import signal
import socket
import sys
import threading
from pathlib import Path

from PySide6.QtCore import QMessageLogContext, QSocketNotifier, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication
from threadpoolctl import threadpool_limits

from modescope.engine.core.termination import defer_termination
from modescope.engine.render.figure import ignore_matplotlib_configuration
from modescope.gui.main_window import MainWindow
from modescope.gui.workers.compilation_monitor import CompilationMonitor

# With the default interval, the GUI thread can wait 5 ms for the GIL after each of its many calls into Qt.
_SWITCH_INTERVAL_SECONDS = 0.0001
_GC_ENABLE_DELAY_MS = 1_500
_OLDEST_GC_GENERATION = 2
# gc.freeze also exempts the current document's objects from collection, so only large imports trigger it.
_MIN_NEW_MODULES_TO_FREEZE = 50
_NO_PLATFORM_MESSAGE = """Modescope cannot open a window: there is no display, or a library that Qt needs is missing.
On Debian or Ubuntu, install them with:
    sudo apt install libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxkbcommon-x11-0
`modescope cluster FILE` needs no display."""


def configure_application(application: QApplication) -> None:
    application.setOrganizationName("Modescope")
    application.setApplicationName("Modescope")
    application.setStyle("Fusion")
    ignore_matplotlib_configuration()
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    # After each matrix product, BLAS threads busy-wait on the cores that the workers need.
    threadpool_limits(1, "blas")


def run_window(path: Path | None) -> int:
    previous_handler = qInstallMessageHandler(_handle_startup_message)
    application = QApplication(sys.argv[:1])
    qInstallMessageHandler(previous_handler)
    configure_application(application)
    window = MainWindow()
    compilation_monitor = CompilationMonitor(window)
    compilation_monitor.compiling_changed.connect(window.status_bar.set_compiling)
    # Unlike closing the window, a signal shows no prompt and keeps the backup of unsaved work for the next start.
    with defer_termination() as stop_event:
        try:
            window.show()
            window.file_actions.open_initial_document(path)
            QTimer.singleShot(_GC_ENABLE_DELAY_MS, window, enable_garbage_collection)
            return _run_event_loop(application, stop_event)
        finally:
            compilation_monitor.shut_down()
            window.session.shut_down()


def _run_event_loop(application: QApplication, stop_event: threading.Event) -> int:
    """Run the event loop until the window is closed, or a signal handler sets `stop_event`."""
    # Python runs a handler only between bytecodes, so an idle event loop has to be woken to run some.
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.fileno())
        notifier = QSocketNotifier(reader.fileno(), QSocketNotifier.Type.Read)
        notifier.activated.connect(lambda: application.exit())
        try:
            return 0 if stop_event.is_set() else application.exec()
        finally:
            notifier.setEnabled(False)
            signal.set_wakeup_fd(-1)


def enable_garbage_collection() -> None:
    """Enable the collector, but freeze the permanent objects of start-up and imports: scanning them drops frames."""
    module_count = len(sys.modules)

    def freeze_new_modules(phase: str, details: dict[str, int]) -> None:
        nonlocal module_count
        if (
            phase == "stop"
            and details["generation"] == _OLDEST_GC_GENERATION
            and len(sys.modules) > module_count + _MIN_NEW_MODULES_TO_FREEZE
        ):
            module_count = len(sys.modules)
            gc.freeze()

    gc.freeze()
    gc.callbacks.append(freeze_new_modules)
    gc.enable()


def _handle_startup_message(kind: QtMsgType, _: QMessageLogContext, message: str) -> None:
    """Replace a fatal message with installation instructions, and exit before Qt aborts the process."""
    is_fatal = kind == QtMsgType.QtFatalMsg
    print(_NO_PLATFORM_MESSAGE if is_fatal else message, file=sys.stderr, flush=True)
    if is_fatal:
        os._exit(2)
