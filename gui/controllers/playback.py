"""Playback of the iterations that led to an analysis result."""

import math
import time
from collections.abc import Callable

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from modescope.engine.scene.state import SceneState
from modescope.gui.controllers.analysis_controller import AnalysisController
from modescope.gui.model.animation import Animation, build_animation
from modescope.gui.workers.worker import Job, Worker

STEPS_PER_SECOND = 4.0
_FRAME_INTERVAL_MS = 16


class PlaybackController(QObject):
    changed = Signal()
    failed = Signal(Exception)

    def __init__(self, controller: AnalysisController) -> None:
        super().__init__(controller)
        self._controller = controller
        self._worker = Worker(self)
        self._frame_timer = QTimer(self, interval=_FRAME_INTERVAL_MS, timerType=Qt.TimerType.PreciseTimer)
        self._frame_timer.timeout.connect(self._advance_frame)
        self._last_frame_time = 0.0
        self._pending_seek: Callable[[int], float] = float
        self.animation: Animation | None = None
        self.position: float | None = None
        """A fractional snapshot index. None shows the final result."""
        self.speed = 1.0
        controller.state_changed.connect(self._discard_stale_animation)

    @property
    def is_playing(self) -> bool:
        return self._frame_timer.isActive()

    @property
    def is_busy(self) -> bool:
        return self._worker.is_busy

    def build_scene_state(self) -> SceneState:
        state = self._controller.build_scene_state()
        return (
            state
            if self.animation is None or self.position is None
            else self.animation.build_scene_state(state, self.position)
        )

    def play(self) -> None:
        if self._controller.final_result is not None:
            self._last_frame_time = time.perf_counter()
            self._frame_timer.start()
            self._seek(lambda _: self.position or 0.0)

    def pause(self) -> None:
        self._frame_timer.stop()
        self.changed.emit()

    def step_by(self, step_count: int) -> None:
        """Go to the next or the previous whole step. From the result, forward starts again."""
        self._frame_timer.stop()
        if (position := self.position) is None:
            self._seek(lambda last_index: 0 if step_count > 0 else last_index)
        else:
            self._seek(lambda _: max((math.floor if step_count > 0 else math.ceil)(position) + step_count, 0))

    def seek_to_fraction(self, fraction: float) -> None:
        """Seek to `fraction` of the animation. A fraction of 1 shows the final result."""
        self._frame_timer.stop()
        if fraction >= 1:
            self._show_result()
        else:
            self._seek(lambda last_index: fraction * last_index)

    def shut_down(self) -> None:
        self._frame_timer.stop()
        self._worker.shut_down()

    def _seek(self, compute_position: Callable[[int], float]) -> None:
        result = self._controller.final_result
        if self.animation is not None:
            last_index = len(self.animation.snapshots) - 1
            self.position = compute_position(last_index)
            if self.position > last_index:
                self._show_result()
        elif result is not None:
            self._pending_seek = compute_position
            if not self.is_busy:
                self._worker.enqueue_job(Job(lambda: build_animation(result), self._set_animation, self._handle_error))
        self.changed.emit()

    def _set_animation(self, animation: Animation) -> None:
        self.animation = animation
        self._seek(self._pending_seek)

    def _handle_error(self, error: Exception) -> None:
        self._show_result()
        self.failed.emit(error)

    def _show_result(self) -> None:
        self._worker.cancel()
        self._frame_timer.stop()
        self.position = None
        self.changed.emit()

    def _advance_frame(self) -> None:
        elapsed, self._last_frame_time = time.perf_counter() - self._last_frame_time, time.perf_counter()
        if (position := self.position) is not None:
            self._seek(lambda _: position + elapsed * STEPS_PER_SECOND * self.speed)

    def _discard_stale_animation(self) -> None:
        if self._controller.final_result is None and (self.animation is not None or self.is_busy or self.is_playing):
            self.animation = None
            self._show_result()
