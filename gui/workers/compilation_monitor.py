"""Detects JIT compilation, and compiles the remaining JIT functions before they are needed."""

import sys
from importlib.util import find_spec

from numba.core import event
from PySide6.QtCore import QObject, QProcess, Signal

_COMPILE_EVENT_KIND = "numba:compile"
_KILL_TIMEOUT_MS = 1_000


class _CompileEventListener(event.Listener):  # type: ignore[misc]
    """Called by numba, on the compiling thread, for each function that is not in its cache."""

    def __init__(self, monitor: CompilationMonitor) -> None:
        self._monitor, self._depth = monitor, 0

    def on_start(self, _: object) -> None:
        self._depth += 1
        self._monitor.compiling_changed.emit(True)

    def on_end(self, _: object) -> None:
        self._depth -= 1
        self._monitor.compiling_changed.emit(self._depth > 0)


class CompilationMonitor(QObject):
    compiling_changed = Signal(bool)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._listener, self._has_started_warm_up = _CompileEventListener(self), False
        # A separate process, because numba compiles one function at a time, and holds the GIL meanwhile.
        self._warm_up_process = QProcess(self)
        self._warm_up_process.setStandardErrorFile(QProcess.nullDevice())
        self.compiling_changed.connect(self._start_warm_up)
        event.register(_COMPILE_EVENT_KIND, self._listener)

    def shut_down(self) -> None:
        event.unregister(_COMPILE_EVENT_KIND, self._listener)
        self._warm_up_process.kill()
        self._warm_up_process.waitForFinished(_KILL_TIMEOUT_MS)

    def _start_warm_up(self) -> None:
        entry_point = find_spec("modescope.main")
        if not self._has_started_warm_up and entry_point is not None and entry_point.origin is not None:
            self._has_started_warm_up = True
            self._warm_up_process.start(sys.executable, [entry_point.origin, "compile"])
