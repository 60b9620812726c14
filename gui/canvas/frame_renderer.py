"""Renders scene states to images in a worker, so that the GUI thread only copies pixels."""

from collections.abc import Generator
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from modescope.engine.render.raster import render_scene
from modescope.engine.scene.builder import BASIN_REFINEMENT_COUNT, build_scene
from modescope.engine.scene.shapes import Scene, Viewport
from modescope.engine.scene.state import SceneState
from modescope.engine.scene.theme import Theme
from modescope.engine.scene.view import Layer
from modescope.gui.controllers.session import Session
from modescope.gui.workers.worker import Job, Worker

# How long a frame may render before a newer request preempts it.
_PREEMPT_TIMEOUT_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Frame:
    state: SceneState
    scene: Scene
    image: QImage


def _render_frame(state: SceneState, viewport: Viewport, theme: Theme, refinement_count: int) -> Frame:
    scene = build_scene(state, viewport, theme, refinement_count)
    pixels = render_scene(scene)
    image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGBX8888)
    # Converting also copies, so the image outlives the array.
    image = image.convertToFormat(QImage.Format.Format_RGB32)
    image.flip()
    return Frame(state, scene, image)


def _render_refined_frames(state: SceneState, viewport: Viewport, theme: Theme) -> Generator[Frame, None, Frame]:
    yield _render_frame(state, viewport, theme, BASIN_REFINEMENT_COUNT // 2)
    return _render_frame(state, viewport, theme, BASIN_REFINEMENT_COUNT)


class FrameRenderer(QObject):
    frame_rendered = Signal(Frame)

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._render_worker: Worker = session.create_worker()
        self._refine_worker: Worker = session.create_worker(low_priority=True)

    @property
    def is_busy(self) -> bool:
        return self._render_worker.is_busy or self._refine_worker.is_busy

    def request_frame(self, state: SceneState, viewport: Viewport) -> None:
        """Render `state`. Basins need many trajectories, so they start coarse and are refined while idle."""
        theme = self._session.theme

        def on_rendered(frame: Frame) -> None:
            self.frame_rendered.emit(frame)
            if (
                state.is_layer_visible(Layer.BASINS)
                and state.clustering is not None
                and not self._render_worker.is_busy
            ):
                refine_job = Job(
                    lambda: _render_refined_frames(state, viewport, theme),
                    self.frame_rendered.emit,
                    on_update=self.frame_rendered.emit,
                )
                self._refine_worker.replace_jobs(refine_job)

        self._refine_worker.cancel()
        self._render_worker.replace_jobs(
            Job(lambda: _render_frame(state, viewport, theme, 0), on_rendered, self._session.report_error),
            _PREEMPT_TIMEOUT_SECONDS,
        )

    def cancel_rendering(self) -> None:
        self._render_worker.cancel()
        self._refine_worker.cancel()
