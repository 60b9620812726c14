"""Decides when displayed results are dimmed, with the hysteresis that keeps a drag from flickering."""

from PySide6.QtCore import QEvent, QObject, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence

from modescope.gui.model.document import Document

STALE_OPACITY = 0.4
# During a gesture, the delay must exceed the interval at which the docks refresh.
_DELAY_MS, _GESTURE_DELAY_MS = 120, 400


class StalenessTracker(QObject):
    """As an event filter, it also stops an item view from copying a stale cell."""

    changed = Signal(bool)

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self._document = document
        self._content: object = None
        self.is_stale = False
        self._toggle_timer = QTimer(self, singleShot=True)
        self._toggle_timer.timeout.connect(self._toggle_stale)

    def update_state(self, is_stale: bool, is_outdated: bool = False, content: object = None) -> None:
        """Report the state of what is displayed.

        `is_stale` takes effect at once, since `AnalysisController.is_stale` is already delayed. `is_outdated` means
        that `content` is for an earlier result, and takes effect unless other content arrives within the delay.
        """
        in_gesture, has_new_content, self._content = self._document.is_in_gesture, content is not self._content, content
        if self.is_stale == (is_stale or is_outdated):
            self._toggle_timer.stop()
        elif is_stale or (self.is_stale and not in_gesture):
            self._toggle_stale()
        elif not self._toggle_timer.isActive() or (is_outdated and has_new_content):
            self._toggle_timer.start(_GESTURE_DELAY_MS if in_gesture else _DELAY_MS)

    def reset(self) -> None:
        """Report that no result is displayed."""
        self._toggle_timer.stop()
        if self.is_stale:
            self._toggle_stale()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_copy = isinstance(event, QKeyEvent) and event.matches(QKeySequence.StandardKey.Copy)
        return is_copy and self.is_stale and event.type() == QEvent.Type.KeyPress

    def _toggle_stale(self) -> None:
        self._toggle_timer.stop()
        self.is_stale = not self.is_stale
        self.changed.emit(self.is_stale)
