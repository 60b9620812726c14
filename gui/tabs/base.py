"""The base class of the tabs, which compute only while shown, off the GUI thread, and show a notice when empty."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QPalette, QShowEvent
from PySide6.QtWidgets import QGraphicsOpacityEffect, QGridLayout, QHBoxLayout, QStackedWidget, QToolButton, QWidget

from modescope.gui.controllers.session import Session
from modescope.gui.controllers.staleness import STALE_OPACITY, StalenessTracker
from modescope.gui.tabs.style import make_qcolor
from modescope.gui.widgets.plain_text import ElidedLabel, escape_tooltip, make_wrapped_label
from modescope.gui.workers.async_value import AsyncValue
from modescope.gui.workers.errors import format_error

NO_POINTS_MESSAGE = "There are no points yet. Open a file, or draw some."
# Changes within this delay are coalesced. It is longer during a gesture, when the canvas has priority.
_REFRESH_DELAY_MS, _GESTURE_REFRESH_DELAY_MS = 30, 120
# A pass over this many points takes about a millisecond, which drops no frame of a drag.
_MAX_POINTS_DURING_GESTURE = 20_000


class Tab(QWidget):
    """A subclass fills `body_layout` and `header_layout`, and draws in `refresh`, which runs soon after any change."""

    file_task_requested = Signal(object)
    """A FileTask for the window's FileTaskQueue."""
    status_posted = Signal(str)
    """A completion message for the status bar."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.document = session, session.document
        self._async_values: list[AsyncValue[Any]] = []
        self.is_shown = False
        """Unlike `isVisible`, readable from any thread."""
        self._refresh_timer = QTimer(self, singleShot=True)
        self._refresh_timer.timeout.connect(self.refresh)

        self.header = QWidget()
        """Shown in the unused part of the drawer's bar."""
        self.summary_label = ElidedLabel(Qt.AlignmentFlag.AlignRight)
        self.header_layout = QHBoxLayout(self.header)
        self.header_layout.setContentsMargins(12, 0, 0, 0)
        self.header_layout.addWidget(self.summary_label, 1)

        self.notice_label = make_wrapped_label()
        self.notice_label.setMargin(24)
        body = QWidget()
        self.body_layout = QHBoxLayout(body)
        self.body_layout.setContentsMargins(6, 4, 6, 2)
        self._pages = QStackedWidget()
        self._pages.addWidget(body)
        self._pages.addWidget(self.notice_label)
        self.setAutoFillBackground(True)

        self.staleness = StalenessTracker(self.document, self)
        """Whether the body, the notice and the summary are dimmed. `refresh` updates it."""
        # An opacity effect has no influence on the charts, which are graphics views.
        self._overlay = QWidget(autoFillBackground=True, visible=False)
        self._overlay.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        summary_effect = QGraphicsOpacityEffect(self.summary_label, opacity=STALE_OPACITY)
        summary_effect.setEnabled(False)
        self.summary_label.setGraphicsEffect(summary_effect)
        self.staleness.changed.connect(self._overlay.setVisible)
        self.staleness.changed.connect(summary_effect.setEnabled)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._pages, 0, 0)
        layout.addWidget(self._overlay, 0, 0)

        document = self.document
        document.dataset_replaced.connect(self.reset_state)
        for signal in (
            session.state_changed,
            session.probe_changed,
            session.theme_changed,
            document.points_changed,
            document.view_changed,
            document.selection_changed,
            document.gesture_ended,
        ):
            signal.connect(self.schedule_refresh)
        session.theme_changed.connect(self._apply_theme)
        self._apply_theme()

    @property
    def is_busy(self) -> bool:
        return self._refresh_timer.isActive() or any(async_value.is_busy for async_value in self._async_values)

    @property
    def can_process_all_points(self) -> bool:
        """Whether a pass over all the points would slow no drag."""
        return not self.document.is_in_gesture or len(self.document.dataset) <= _MAX_POINTS_DURING_GESTURE

    def create_async_value(self, low_priority: bool = True) -> AsyncValue[Any]:
        self._async_values.append(AsyncValue(self.session.create_worker(low_priority), self.schedule_refresh))
        return self._async_values[-1]

    def add_button(self, text: str, tooltip: str, callback: Callable[[], None]) -> QToolButton:
        button = QToolButton()
        button.setObjectName("flat")
        button.setText(text)
        button.setToolTip(tooltip)
        button.clicked.connect(callback)
        self.header_layout.addWidget(button)
        return button

    def refresh(self) -> None:
        raise NotImplementedError

    def schedule_refresh(self) -> None:
        if self.isVisible() and not self._refresh_timer.isActive():
            self._refresh_timer.start(_GESTURE_REFRESH_DELAY_MS if self.document.is_in_gesture else _REFRESH_DELAY_MS)

    def reset_state(self) -> None:
        """Clear all state that was computed for the previous dataset."""
        for async_value in self._async_values:
            async_value.clear()
        self.show_notice("")
        self.schedule_refresh()

    def set_summary(self, summary: str) -> None:
        self.summary_label.setText(summary)
        self.summary_label.setToolTip(escape_tooltip(summary))

    def show_body(self, summary: str) -> None:
        self.set_summary(summary)
        self.notice_label.clear()
        self._pages.setCurrentIndex(0)

    def show_notice(self, message: str, is_result: bool = False) -> None:
        """Show `message` instead of the body. It is dimmed when stale only if `is_result`."""
        if not is_result:
            self.staleness.reset()
        self.set_summary("")
        self.notice_label.setText(message)
        self._pages.setCurrentWidget(self.notice_label)

    def describe_missing_result(self) -> str:
        controller = self.session.controller
        if not len(self.document.dataset):
            return NO_POINTS_MESSAGE
        if controller.error is not None:
            return format_error(controller.error)
        return (
            "Waiting for the clusters…"
            if controller.is_busy
            else "The run was cancelled, so there are no clusters yet."
        )

    def showEvent(self, event: QShowEvent) -> None:
        self.is_shown = True
        self.refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self.is_shown = False
        self._refresh_timer.stop()
        for async_value in self._async_values:
            async_value.interrupt()

    def _apply_theme(self) -> None:
        palette = QPalette()
        palette.setColor(QPalette.ColorRole.Window, make_qcolor(self.session.theme.background))
        palette.setColor(QPalette.ColorRole.WindowText, make_qcolor(self.session.theme.foreground))
        self.setPalette(palette)
        palette.setColor(QPalette.ColorRole.Window, make_qcolor(self.session.theme.background, 1 - STALE_OPACITY))
        self._overlay.setPalette(palette)
