"""Keeps one analysis of the document up to date, and provides the scene state to draw meanwhile."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Qt, QTimer, Signal

from modescope.engine.data.dataset import Dataset
from modescope.engine.method import ProbeResult, Snapshot
from modescope.engine.project.model import Analysis
from modescope.engine.scene.colouring import ColourAnchors
from modescope.engine.scene.state import SceneState
from modescope.gui.controllers.auto_tuner import AutoTuner
from modescope.gui.model.analysis_result import AnalysisResult
from modescope.gui.model.document import Document
from modescope.gui.workers.analysis_fitter import AnalysisFitter, AnalysisRequest
from modescope.gui.workers.worker import Job, Worker

# A result within this delay appears immediate, and dimming the plot for it would only cause flicker.
_STALE_DELAY_MS = 120
# During a gesture, a run may take this multiple of the last run's duration before a newer request preempts it.
_PREEMPT_TIMEOUT_FACTOR, _MIN_PREEMPT_TIMEOUT_SECONDS = 3.0, 1.0
# Mouse events arrive faster than the screen refreshes, and results that are never drawn delay those that are.
_MIN_REQUEST_INTERVAL_MS = 14


class AnalysisController(QObject):
    display_changed = Signal()
    """The scene state changed."""
    state_changed = Signal()
    """`final_result`, `is_busy`, `progress` or `error` may have changed."""
    result_finalized = Signal()
    """`final_result` now matches the current document."""
    probe_changed = Signal()

    def __init__(self, document: Document, side_index: int, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.document, self.side_index = document, side_index
        self.auto_tuner = AutoTuner(document, side_index, self)
        self._fit_worker, self._probe_worker = Worker(self), Worker(self)
        self._stale_timer = QTimer(self, singleShot=True, interval=_STALE_DELAY_MS)
        self._stale_timer.timeout.connect(self._mark_stale)
        self._throttle_timer = QTimer(
            self, singleShot=True, interval=_MIN_REQUEST_INTERVAL_MS, timerType=Qt.TimerType.PreciseTimer
        )
        self._throttle_timer.timeout.connect(self._sync_with_document)
        self._requested_inputs: tuple[Dataset, Analysis | None] | None = None
        self.auto_tuner.progress_changed.connect(self.state_changed)
        self.auto_tuner.failed.connect(self._handle_error)
        document.dataset_replaced.connect(self._restart_analysis)
        document.points_changed.connect(self._sync_with_document)
        document.analyses_changed.connect(self._sync_with_document)
        document.gesture_ended.connect(self._handle_gesture_end)
        document.view_changed.connect(self._update_probe)
        self._restart_analysis()

    @property
    def analysis(self) -> Analysis | None:
        """None while this is the second of two analyses, and the document has one."""
        analyses = self.document.analyses
        return analyses[self.side_index] if self.side_index < len(analyses) else None

    @property
    def final_result(self) -> AnalysisResult | None:
        """The result for the current points and settings, or None. Nothing else may be exported."""
        result = self.latest_result
        return (
            result
            if result is not None and self._is_current(result) and not result.analysis.method.unset_settings
            else None
        )

    @property
    def is_busy(self) -> bool:
        return self._fit_worker.is_busy or self.auto_tuner.is_busy or self._throttle_timer.isActive()

    @property
    def is_fitting(self) -> bool:
        """Safe to read from any thread."""
        return self._fit_worker.is_busy

    @property
    def is_probing(self) -> bool:
        return self._probe_worker.is_busy

    @property
    def progress(self) -> float:
        if self._fit_worker.is_busy:
            return 0.0 if self._latest_snapshot is None else self._latest_snapshot[1].progress
        return self.auto_tuner.progress

    def build_scene_state(self) -> SceneState:
        document, result = self.document, self.latest_result
        state = SceneState(
            dataset=document.dataset,
            plane=document.plane,
            view=document.get_view(self.side_index),
            selection=document.selection,
            is_final=not self.is_stale or self.final_result is not None,
        )
        if result is not None:
            state = replace(
                state,
                snapshot=result.fit.clustering,
                snapshot_dataset=result.dataset,
                colouring=result.colouring,
                caption=result.fit.caption,
                probe=self.probe,
            )
        if self.is_stale and self._latest_snapshot is not None and self.final_result is None:
            snapshot_dataset, snapshot = self._latest_snapshot
            if snapshot.density_spec is not None or snapshot.labels is not None:
                state = replace(state, snapshot=snapshot, snapshot_dataset=snapshot_dataset)
        return state

    def cancel(self) -> None:
        """Cancel the fit and Auto. If Auto had not finished, keep the provisional settings."""
        self._throttle_timer.stop()
        self.auto_tuner.cancel()
        self._fit_worker.cancel()
        result = self.latest_result
        if result is not None and self._is_current(result) and result.analysis.method.unset_settings:
            self.document.set_analysis_without_undo(self.side_index, replace(result.analysis, method=result.fit.method))
        self.state_changed.emit()

    def resume(self) -> None:
        self._requested_inputs = None
        self._sync_with_document()

    def shut_down(self) -> None:
        self._stale_timer.stop()
        self._throttle_timer.stop()
        for worker in (self._fit_worker, self._probe_worker, self.auto_tuner):
            worker.shut_down()

    def _is_current(self, result: AnalysisResult) -> bool:
        return result.dataset is self.document.dataset and result.analysis == self.analysis

    def _restart_analysis(self) -> None:
        self._reset_state(self.document.colour_anchors.get(self.side_index))
        self._sync_with_document()
        self.display_changed.emit()

    def _reset_state(self, saved_colours: ColourAnchors | None = None) -> None:
        for worker in (self._fit_worker, self._probe_worker, self.auto_tuner):
            worker.cancel()
        self._stale_timer.stop()
        self._throttle_timer.stop()
        self._fitter = AnalysisFitter(saved_colours)
        self._requested_inputs = None
        self._latest_snapshot: tuple[Dataset, Snapshot] | None = None
        self._probe_request: tuple[AnalysisResult | None, tuple[float, ...] | None] = None, None
        self.latest_result: AnalysisResult | None = None
        self.probe: ProbeResult | None = None
        self.error: Exception | None = None
        self.is_stale = False
        self._wait_start_time = time.perf_counter()

    def _sync_with_document(self) -> None:
        dataset, analysis = self.document.dataset, self.analysis
        if (dataset, analysis) == self._requested_inputs or (
            self.document.is_in_gesture and self._throttle_timer.isActive()
        ):
            return
        if analysis is None or not len(dataset):
            self._reset_state()
            self.display_changed.emit()
        else:
            self.auto_tuner.cancel()
            self._submit_request(dataset, analysis)
        self._requested_inputs = dataset, analysis
        self.state_changed.emit()

    def _submit_request(self, dataset: Dataset, analysis: Analysis) -> None:
        self.error = None
        recent_colours, is_comparing = self.document.colour_registry.recent_colours, len(self.document.analyses) > 1
        run = partial(
            self._fitter.process_request,
            AnalysisRequest(dataset, analysis, self.latest_result, recent_colours, is_comparing),
        )
        if not self._fit_worker.is_busy:
            self._wait_start_time = time.perf_counter()
        job = Job(
            run, self._handle_result, self._handle_error, lambda snapshot: self._handle_snapshot(dataset, snapshot)
        )
        self._fit_worker.replace_jobs(job, self._compute_preempt_timeout() if self.document.is_in_gesture else 0.0)
        if self.document.is_in_gesture:
            self._throttle_timer.start()
        if self.is_stale:
            self.display_changed.emit()
        elif not self._stale_timer.isActive():
            self._stale_timer.start()

    def _compute_preempt_timeout(self) -> float:
        """The timeout grows while no result arrives, so that even a slow run ends during a long drag."""
        last_duration = self.latest_result.elapsed_seconds if self.latest_result else 0.0
        return max(
            _PREEMPT_TIMEOUT_FACTOR * last_duration,
            _MIN_PREEMPT_TIMEOUT_SECONDS,
            (time.perf_counter() - self._wait_start_time) / 2,
        )

    def _handle_gesture_end(self) -> None:
        """Once the gesture is over, only its last state matters."""
        self._throttle_timer.stop()
        self._sync_with_document()
        self._fit_worker.preempt_running_job()
        if self._register_colours():
            self.display_changed.emit()
            self._update_probe()
            self.state_changed.emit()
        self._run_auto_tuner()

    def _handle_snapshot(self, dataset: Dataset, snapshot: Snapshot) -> None:
        self._latest_snapshot = dataset, snapshot
        if self.is_stale:
            self.display_changed.emit()
            self.state_changed.emit()

    def _handle_result(self, result: AnalysisResult) -> None:
        self.latest_result, self._latest_snapshot, self.error = result, None, None
        self._register_colours()
        self._wait_start_time = time.perf_counter()
        if self.final_result is not None:
            self._stale_timer.stop()
            self.is_stale = False
        elif not self.is_stale:
            self._stale_timer.start()
        self.display_changed.emit()
        self._update_probe()
        self._run_auto_tuner()
        self.state_changed.emit()
        if self.final_result is not None:
            self.result_finalized.emit()

    def _register_colours(self) -> bool:
        """Give a final result the colours that its partition has had before, and return whether that changed any.

        During a gesture, continuity between frames takes precedence.
        """
        result, document = self.final_result, self.document
        if result is None or document.is_in_gesture:
            return False
        colouring = document.colour_registry.register_colouring(result.colouring)
        centres = result.fit.clustering.centres
        document.colour_anchors[self.side_index] = ColourAnchors.from_colouring(result.dataset, colouring, centres)
        if colouring is not result.colouring:
            self.latest_result = replace(result, colouring=colouring)
        return self.latest_result is not result

    def _run_auto_tuner(self) -> None:
        if self.latest_result is not None and self._is_current(self.latest_result) and not self.document.is_in_gesture:
            self.auto_tuner.tune_if_needed()

    def _handle_error(self, error: Exception) -> None:
        if not self._fit_worker.is_busy:
            self.error, self._latest_snapshot = error, None
            self._mark_stale()

    def _mark_stale(self) -> None:
        self.is_stale = True
        self.display_changed.emit()
        self.state_changed.emit()

    def _update_probe(self) -> None:
        result, query = request = self.latest_result, self.document.view.probe
        if request == self._probe_request:
            return
        self._probe_request = request
        if result is not None and query is not None:
            job = Job(lambda: result.fit.clustering.probe_point(np.array(query)), self._set_probe)
            self._probe_worker.replace_jobs(job, _MIN_PREEMPT_TIMEOUT_SECONDS)
        elif self.probe is not None or self._probe_worker.is_busy:
            self._probe_worker.cancel()
            self._set_probe(None)

    def _set_probe(self, probe: ProbeResult | None) -> None:
        self.probe = probe
        self.display_changed.emit()
        self.probe_changed.emit()
