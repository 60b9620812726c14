"""The status bar: the result's statistics, and the progress of the running job."""

from PySide6.QtWidgets import QProgressBar, QStatusBar, QToolButton

from modescope.engine.core.formatting import format_count
from modescope.gui.controllers.refresh_throttle import RefreshThrottle
from modescope.gui.controllers.session import Session
from modescope.gui.files.actions import FileActions
from modescope.gui.model.analysis_result import AnalysisResult
from modescope.gui.panels.edit_status import EditStatus
from modescope.gui.widgets.buttons import make_button
from modescope.gui.widgets.labels import make_plain_label


def _format_result_statistics(result: AnalysisResult) -> list[str]:
    clustering, seconds = result.fit.clustering, result.elapsed_seconds
    parts = [format_count(len(result.colouring.sizes), "cluster")]
    if result.colouring.noise_count:
        parts.append(f"{result.colouring.noise_count:,} noise")
    if clustering.support_vectors is not None:
        bounded = int(clustering.support_vectors.is_bounded.sum())
        parts.append(format_count(len(clustering.support_vectors.rows) - bounded, "support vector"))
        if bounded:
            parts.append(f"{bounded:,} at β = C")
    if clustering.unconverged_rows is not None and len(clustering.unconverged_rows):
        parts.append(f"{len(clustering.unconverged_rows):,} did not converge")
    return [*parts, f"{max(1000 * seconds, 1):.0f} ms" if seconds < 1 else f"{seconds:.1f} s"]


class StatusBar(QStatusBar):
    def __init__(self, session: Session, files: FileActions) -> None:
        super().__init__(sizeGripEnabled=False)
        self._session, self._file_actions = session, files
        self._file_task_status, self._is_compiling = ("", 0.0), False
        self.summary_label, self.activity_label = make_plain_label(), make_plain_label(style_name="quiet")
        self.summary_label.setContentsMargins(6, 0, 0, 0)
        self.summary_label.setMinimumWidth(1)
        self.progress_bar = QProgressBar(textVisible=False)
        self.progress_bar.setFixedWidth(140)
        self.cancel_button = make_button(QToolButton, "Cancel", "")
        self.cancel_button.clicked.connect(self._cancel_or_resume)
        self.edit_status = EditStatus(session)
        self.addWidget(self.summary_label, 1)
        for widget in (self.activity_label, self.progress_bar, self.cancel_button, self.edit_status):
            self.addPermanentWidget(widget)
        self.setMinimumHeight(self.cancel_button.sizeHint().height() + 6)
        self.setContentsMargins(0, 0, 6, 0)
        session.document.opened.connect(self.clearMessage)
        files.status_changed.connect(self._set_file_task_status)
        session.state_changed.connect(RefreshThrottle(session.document, self._refresh, self).request_refresh)
        session.document.selection_changed.connect(self._refresh)
        self._refresh()

    def cancel_running_job(self) -> bool:
        """Cancel the job whose progress is shown, and return whether there was one."""
        if self._file_task_status[0]:
            self._file_actions.cancel_task()
        elif self._session.controller.is_busy:
            self._session.controller.cancel()
        else:
            return False
        return True

    def cancel_unless_writing(self) -> bool:
        """Like `cancel_running_job`, but never cancels a write, because Escape is also pressed to deselect."""
        return not self._file_actions.task_queue.is_writing and self.cancel_running_job()

    def set_compiling(self, compiling: bool) -> None:
        self._is_compiling = compiling
        self._refresh()

    def _cancel_or_resume(self) -> None:
        if not self.cancel_running_job():
            self._session.controller.resume()

    def _set_file_task_status(self, text: str, progress: float) -> None:
        self._file_task_status = text, progress
        self._refresh()

    def _refresh(self) -> None:
        controller, document = self._session.controller, self._session.document
        parts = [format_count(len(document.dataset), "point")]
        if len(document.selection):
            parts.append(f"{len(document.selection):,} selected")
        if controller.latest_result is not None and not controller.is_stale:
            parts += _format_result_statistics(controller.latest_result)
        self.summary_label.setText("  ·  ".join(parts))
        activity, progress = self._file_task_status
        if not activity and controller.is_stale and controller.is_busy:
            activity, progress = "Clustering…" if controller.is_fitting else "Choosing settings…", controller.progress
        self.activity_label.setText(
            "Compiling for this computer, which happens only once…" if self._is_compiling else activity
        )
        self.progress_bar.setVisible(bool(activity))
        self.progress_bar.setValue(round(100 * progress))
        self.cancel_button.setVisible(bool(activity) or (controller.is_stale and not document.is_in_gesture))
        self.cancel_button.setText("Cancel" if activity else "Resume")
        stop_tip = "Stop this work" if self._file_actions.task_queue.is_writing else "Stop this work (Esc)"
        self.cancel_button.setToolTip(stop_tip if activity else "Run the analysis again")
