"""Limits the refresh rate of displayed values during a gesture."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

from modescope.gui.model.document import Document

# A text change triggers a layout of the window, which would slow a drag.
_REFRESH_INTERVAL_MS = 150


class RefreshThrottle(QObject):
    """Refreshes immediately or, during a gesture, once per interval and at its end."""

    def __init__(self, document: Document, refresh: Callable[[], None], parent: QObject) -> None:
        super().__init__(parent)
        self._document, self._refresh = document, refresh
        self._timer = QTimer(self, singleShot=True, interval=_REFRESH_INTERVAL_MS)
        self._timer.timeout.connect(refresh)
        document.gesture_ended.connect(self._flush_pending_refresh)

    def request_refresh(self) -> None:
        if not self._document.is_in_gesture:
            self._refresh()
        elif not self._timer.isActive():
            self._timer.start()

    def _flush_pending_refresh(self) -> None:
        if self._timer.isActive():
            self._timer.stop()
            self._refresh()
