"""The banner above the canvas for notes and messages."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QToolButton

from modescope.engine.method import SizeLimitError
from modescope.gui.controllers.session import Session, SuggestedAction
from modescope.gui.style import load_icon
from modescope.gui.widgets.buttons import make_button
from modescope.gui.widgets.labels import make_plain_label
from modescope.gui.workers.errors import format_error

# A sample of this size is fitted quickly, and misses few clusters.
_SUGGESTED_SAMPLE_SIZE = 50_000
_MAX_MESSAGE_LENGTH = 600


class Banner(QFrame):
    """Shows the last input's error, or else the active analysis's, or else the latest message or the project's note."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("banner")
        self._session, self._message, self._input_error = session, "", ""
        self._skipped_count, self._active_index = 0, 0
        self.label = make_plain_label(wrap=True)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._message_action: SuggestedAction | None = None
        self._displayed_action: SuggestedAction | None = None
        self.action_button = make_button(QPushButton, "", "")
        self.action_button.clicked.connect(lambda: self._displayed_action and self._displayed_action.callback())
        self._close_button = make_button(QToolButton, "Hide", "Hide this note", "flat")
        self._close_button.clicked.connect(
            lambda: self._set_input_error("") if self._input_error else self._show_message("")
        )
        row = QHBoxLayout(self)
        row.setContentsMargins(12, 6, 6, 6)
        row.addWidget(self.label, stretch=1)
        row.addWidget(self.action_button)
        row.addWidget(self._close_button)
        session.message_posted.connect(self._show_message)
        session.message_withdrawn.connect(self._withdraw_message)
        session.error_changed.connect(self._set_input_error)
        document = session.document
        # Not analyses_changed, which Auto also emits, perhaps before the error has been read.
        for signal in (document.history.indexChanged, document.view_changed):
            signal.connect(self._clear_input_error)
        document.analyses_changed.connect(self._handle_side_change)
        document.dataset_replaced.connect(self._clear_outdated_skip_message)
        session.action_suggested.connect(self._set_suggested_action)
        session.document.opened.connect(lambda: self._show_message(session.document.note))
        for signal in (session.state_changed, session.document.gesture_ended):
            signal.connect(self._refresh)
        session.theme_changed.connect(self._update_icon)
        self._update_icon()
        self._refresh()

    def _update_icon(self) -> None:
        self._close_button.setIcon(load_icon("close", self._session.theme))

    def _show_message(self, message: str) -> None:
        self._message, self._message_action, self._input_error = message, None, ""
        self._refresh()

    def _withdraw_message(self, message: str) -> None:
        if message == self._message:
            self._show_message("")

    def _set_input_error(self, text: str) -> None:
        if text != self._input_error:
            self._input_error = text
            self._refresh()

    def _clear_input_error(self) -> None:
        self._set_input_error("")

    def _handle_side_change(self) -> None:
        if self._active_index != (index := self._session.document.active_index):
            self._active_index = index
            self._clear_input_error()

    def _clear_outdated_skip_message(self) -> None:
        """Clear a message that counts the rows skipped under other columns."""
        previous_count, self._skipped_count = self._skipped_count, len(self._session.document.dataset.skipped_rows)
        if previous_count not in (0, self._skipped_count):
            self._show_message("")

    def _set_suggested_action(self, action: SuggestedAction) -> None:
        self._message_action = action
        self._refresh()

    def _refresh(self) -> None:
        # A change of height would move the plot under the mouse.
        if self._session.document.is_in_gesture:
            return
        error = self._session.controller.error
        if self._input_error:
            text, action = self._input_error, None
        elif error is not None:
            text, action = format_error(error), self._suggest_action_for_error(error)
        else:
            text, action = self._message, self._message_action
        self.label.setText(text if len(text) <= _MAX_MESSAGE_LENGTH else f"{text[:_MAX_MESSAGE_LENGTH]}…")
        self._displayed_action = action
        if action is not None:
            self.action_button.setText(action.text)
            self.action_button.setToolTip(action.tooltip)
        self.action_button.setVisible(action is not None)
        self._close_button.setVisible(error is None or bool(self._input_error))
        self.setVisible(bool(text))

    def _suggest_action_for_error(self, error: Exception) -> SuggestedAction | None:
        if not isinstance(error, SizeLimitError):
            return None
        document, sample_size = self._session.document, min(error.limit, _SUGGESTED_SAMPLE_SIZE)
        return SuggestedAction(
            "Fit a sample",
            "Fit a sample of the points, and label the rest from it",
            lambda: document.set_analysis(replace(document.analysis, max_samples=sample_size), "Fit a sample"),
        )
