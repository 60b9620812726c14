"""Runs Auto for one analysis of the document, when it has settings to choose."""

from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from modescope.engine.method import AnyMethod
from modescope.engine.tuning.auto import AutoSelection, select_settings
from modescope.gui.model.document import Document
from modescope.gui.workers.worker import Job, Worker

# Auto runs again once drawing or erasing has changed the point count by this fraction. Moves never trigger it.
# A smaller edit, such as a bridge between two clusters, is made to see what it does under the same settings.
_RETUNE_SIZE_FRACTION = 0.25


class AutoTuner(QObject):
    progress_changed = Signal()
    failed = Signal(Exception)

    def __init__(self, document: Document, side_index: int, parent: QObject) -> None:
        super().__init__(parent)
        self._document, self._side_index = document, side_index
        self._worker = Worker(self)
        self._results_by_method: dict[str, AutoSelection] = {}
        self._point_counts_by_method: dict[str, int] = {}
        """For each method, the number of points that Auto's settings are for."""
        self._stale_method_names: set[str] = set()
        """The methods whose last selection was made before the points last changed."""
        self.progress = 0.0
        document.dataset_replaced.connect(self._results_by_method.clear)
        document.dataset_replaced.connect(self._point_counts_by_method.clear)
        document.points_changed.connect(lambda: self._stale_method_names.update(self._results_by_method))

    @property
    def is_busy(self) -> bool:
        return self._worker.is_busy

    def get_last_result(self, method_name: str) -> AutoSelection | None:
        return self._results_by_method.get(method_name)

    def is_stale(self, method_name: str) -> bool:
        """Whether the points have changed since the last selection for this method."""
        return method_name in self._stale_method_names

    def get_reason(self, method: AnyMethod) -> str:
        """Return Auto's reason for exactly these settings, or "" if it did not select them."""
        selection = self.get_last_result(method.name)
        if selection is None or selection.method != method:
            return ""
        return "Chosen before the points were edited." if self.is_stale(method.name) else selection.reason

    def tune_if_needed(self) -> None:
        """Run Auto if a setting is unset, or the point count changed by more than `_RETUNE_SIZE_FRACTION`."""
        analysis, cloud = self._document.analyses[self._side_index], self._document.dataset.cloud
        method = analysis.method
        if method.unset_settings and not self.is_busy:
            self.progress = 0.0
            self._worker.replace_jobs(
                Job(lambda: select_settings(method, cloud), self._apply_result, self.failed.emit, self._set_progress)
            )
        elif "sigma" in analysis.automatic_settings:
            # The test is symmetric, so that undoing an edit also undoes the selection that it triggered.
            smaller_count, larger_count = sorted(
                (len(cloud.ids), self._point_counts_by_method.setdefault(method.name, len(cloud.ids)))
            )
            if larger_count > (1 + _RETUNE_SIZE_FRACTION) * smaller_count:
                self._document.set_analysis_without_undo(self._side_index, analysis.clear_automatic_settings())

    def cancel(self) -> None:
        self._worker.cancel()

    def shut_down(self) -> None:
        self._worker.shut_down()

    def _set_progress(self, progress: float) -> None:
        self.progress = progress
        self.progress_changed.emit()

    def _apply_result(self, selection: AutoSelection) -> None:
        analysis = self._document.analyses[self._side_index]
        self._results_by_method[selection.method.name], self._point_counts_by_method[selection.method.name] = (
            selection,
            len(self._document.dataset),
        )
        self._stale_method_names.discard(selection.method.name)
        tuned_analysis = replace(
            analysis,
            method=selection.method,
            automatic_settings=analysis.automatic_settings | selection.automatic_settings,
        )
        self._document.set_analysis_without_undo(self._side_index, tuned_analysis)
