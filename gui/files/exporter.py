"""Exports tables, figures, animations and Python code. Only final results are exported."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QWidget

from modescope.engine.core.progress import ProgressCallback
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.writers.tables import (
    TABLE_FILTERS,
    write_clusters,
    write_contours,
    write_labels,
    write_points,
)
from modescope.engine.render.animation import MAX_FRAME_RATE, MIN_FRAME_RATE, write_gif
from modescope.engine.render.figure import render_figure_png, write_figure
from modescope.engine.scene.builder import build_scene
from modescope.engine.scene.extents import fit_viewport
from modescope.engine.scene.shapes import Scene, Viewport
from modescope.engine.scene.state import SceneState
from modescope.engine.scene.theme import LIGHT_THEME, Theme
from modescope.gui.controllers.analysis_controller import AnalysisController
from modescope.gui.controllers.playback import STEPS_PER_SECOND
from modescope.gui.controllers.session import Session
from modescope.gui.dialogs.figure import FIGURE_FORMATS, FigureDialog, FigureSettings
from modescope.gui.dialogs.messages import show_error
from modescope.gui.files.file_dialogs import FileDialogs
from modescope.gui.files.task_queue import FileTask, FileTaskQueue, find_export_error
from modescope.gui.model.analysis_result import AnalysisResult
from modescope.gui.model.animation import build_animation
from modescope.gui.workers.worker import Worker

# Trajectories are interpolated at about this frame rate, unless that would exceed _MAX_FRAME_COUNT.
_TARGET_FRAME_RATE = 20
_MAX_FRAME_COUNT = 300
# In pixels. Half a window, as under Compare, would cut the caption off.
_MIN_ANIMATION_WIDTH = 720


@dataclass(frozen=True, eq=False)
class _CanvasState:
    """The scene state and viewport of one canvas."""

    scene_state: SceneState
    viewport: Viewport


def _get_final_result(controller: AnalysisController) -> AnalysisResult:
    assert controller.final_result is not None
    return controller.final_result


def _compose_scenes(canvases: Sequence[_CanvasState], theme: Theme) -> list[Scene]:
    return [build_scene(canvas.scene_state, canvas.viewport, theme) for canvas in canvases]


def _render_image(canvases: Sequence[_CanvasState], settings: FigureSettings) -> QImage:
    return QImage.fromData(
        render_figure_png(_compose_scenes(canvases, settings.theme), settings.size_inches, settings.dpi)
    )


def _write_contours(path: Path, scene_state: SceneState, progress: ProgressCallback) -> None:
    # Importing SciPy is slow, so the worker does it.
    from modescope.engine.scene.contour_tracing import trace_contours

    write_contours(path, scene_state.plane.axis_names, trace_contours(scene_state, progress))


def _write_animation(
    path: Path, result: AnalysisResult, final_canvas: _CanvasState, speed: float, progress: ProgressCallback
) -> None:
    animation, steps_per_second = build_animation(result), STEPS_PER_SECOND * speed
    step_count = len(animation.snapshots) - 1
    has_trajectories = any(snapshot.trajectories is not None for snapshot in animation.snapshots)
    frames_per_step = (
        max(min(math.floor(_TARGET_FRAME_RATE / steps_per_second), _MAX_FRAME_COUNT // max(step_count, 1)), 1)
        if has_trajectories
        else 1
    )
    frame_count = step_count * frames_per_step + 1
    canvas_viewport = final_canvas.viewport
    viewport = fit_viewport(
        canvas_viewport.extent,
        final_canvas.scene_state.plane,
        max(canvas_viewport.width, _MIN_ANIMATION_WIDTH),
        canvas_viewport.height,
    )

    def generate_scenes() -> Iterator[Scene]:
        for frame_index in range(frame_count):
            progress(frame_index / frame_count)
            yield build_scene(
                animation.build_scene_state(final_canvas.scene_state, frame_index / frames_per_step),
                viewport,
                LIGHT_THEME,
            )
        yield build_scene(final_canvas.scene_state, viewport, LIGHT_THEME)

    write_gif(path, generate_scenes(), min(max(steps_per_second * frames_per_step, MIN_FRAME_RATE), MAX_FRAME_RATE))


class Exporter:
    def __init__(
        self,
        session: Session,
        window: QWidget,
        task_queue: FileTaskQueue,
        file_dialogs: FileDialogs,
        preview_worker: Worker,
    ) -> None:
        self._session, self._document, self._window = session, session.document, window
        self._task_queue, self._file_dialogs, self._preview_worker = task_queue, file_dialogs, preview_worker

    def export_points(self) -> None:
        def write(path: Path) -> None:
            self._task_queue.enqueue_task(
                self._make_write_task(path, partial(write_points, path, self._document.dataset))
            )

        self._file_dialogs.ask_save_path("Save points", "-points", TABLE_FILTERS, write)

    def export_labels(self) -> None:
        def create_writer(path: Path, controller: AnalysisController) -> Callable[[ProgressCallback], None]:
            final_result = _get_final_result(controller)
            return partial(write_labels, path, final_result.dataset, final_result.fit.clustering)

        self._export_active_side("Export labels", "-labels", TABLE_FILTERS, create_writer)

    def export_clusters(self) -> None:
        def create_writer(path: Path, controller: AnalysisController) -> Callable[[ProgressCallback], None]:
            final_result = _get_final_result(controller)
            return lambda _: write_clusters(path, final_result.dataset, final_result.fit.clustering)

        self._export_active_side("Export cluster table", "-clusters", TABLE_FILTERS, create_writer)

    def export_contours(self) -> None:
        def create_writer(path: Path, controller: AnalysisController) -> Callable[[ProgressCallback], None]:
            return partial(_write_contours, path, controller.build_scene_state())

        self._export_active_side("Export contours", "-contours", TABLE_FILTERS, create_writer)

    def export_animation(self) -> None:
        def create_writer(path: Path, controller: AnalysisController) -> Callable[[ProgressCallback], None]:
            speed = self._session.playbacks[controller.side_index].speed
            return partial(
                _write_animation, path, _get_final_result(controller), self._capture_result_canvas(controller), speed
            )

        self._export_active_side("Export animation", "", ["Animated GIF (*.gif)"], create_writer)

    def export_figure(self) -> None:
        def export(settings: FigureSettings) -> None:
            def create_writer(path: Path) -> Callable[[ProgressCallback], None]:
                canvases = self._capture_canvases()
                return lambda _: write_figure(
                    path, _compose_scenes(canvases, settings.theme), settings.size_inches, settings.dpi
                )

            suffixes = sorted(FIGURE_FORMATS, key=lambda suffix: suffix != settings.suffix)
            self._export_when_final(
                "Export figure",
                "",
                [f"{FIGURE_FORMATS[suffix]} (*{suffix})" for suffix in suffixes],
                self._get_visible_controllers,
                create_writer,
            )

        if self._check_exportable(self._get_visible_controllers()):
            dialog = FigureDialog(
                self._window,
                self._preview_worker,
                lambda settings: partial(_render_image, self._capture_canvases(), settings),
            )
            for controller in self._get_visible_controllers():
                controller.result_finalized.connect(dialog.update_preview)
            dialog.settings_chosen.connect(export)
            dialog.open()

    def copy_figure(self) -> None:
        def copy_to_clipboard(image: QImage) -> None:
            QApplication.clipboard().setImage(image)
            self._task_queue.show_status_message("The figure is on the clipboard.")

        def create_task() -> FileTask:
            canvases = self._capture_canvases()
            return FileTask(
                "Copying the figure", lambda _: _render_image(canvases, FigureSettings()), copy_to_clipboard
            )

        self._task_queue.enqueue_when_final(self._get_visible_controllers, create_task)

    def copy_python_code(self, options: ReadOptions) -> None:
        def copy_to_clipboard(code: str) -> None:
            QApplication.clipboard().setText(code)
            self._task_queue.show_status_message("Python code that gives these labels is on the clipboard.")

        controller = self._session.controller

        def create_task() -> FileTask:
            final_result, source_path = _get_final_result(controller), self._document.path

            def write(_: ProgressCallback) -> str:
                from modescope.engine.files.code_generation import generate_python_code

                return generate_python_code(final_result.dataset, final_result.analysis, source_path, options)

            return FileTask("Writing Python code", write, copy_to_clipboard)

        self._task_queue.enqueue_when_final(lambda: [controller], create_task)

    def _export_active_side(
        self,
        title: str,
        stem_suffix: str,
        filters: Sequence[str],
        create_writer: Callable[[Path, AnalysisController], Callable[[ProgressCallback], None]],
    ) -> None:
        """Export the side that is active now, though another may be by the time that its result is final."""
        controller = self._session.controller
        self._export_when_final(
            title, stem_suffix, filters, lambda: [controller], lambda path: create_writer(path, controller)
        )

    def _export_when_final(
        self,
        title: str,
        stem_suffix: str,
        filters: Sequence[str],
        get_controllers: Callable[[], list[AnalysisController]],
        create_writer: Callable[[Path], Callable[[ProgressCallback], None]],
    ) -> None:
        """Ask for a path. Once the results are final, `create_writer` captures them in a function for the worker."""

        def write(path: Path) -> None:
            self._task_queue.enqueue_when_final(
                get_controllers, lambda: self._make_write_task(path, create_writer(path))
            )

        if self._check_exportable(get_controllers()):
            self._file_dialogs.ask_save_path(title, stem_suffix, filters, write)

    def _check_exportable(self, controllers: Sequence[AnalysisController]) -> bool:
        if error_message := find_export_error(controllers):
            show_error(self._window, error_message)
        return error_message is None

    def _make_write_task(self, path: Path, write: Callable[[ProgressCallback], None]) -> FileTask:
        return FileTask(
            f"Writing {path.name}",
            write,
            lambda _: self._task_queue.show_status_message(f"Wrote {path}"),
            is_write=True,
        )

    def _get_visible_controllers(self) -> list[AnalysisController]:
        return self._session.controllers[: len(self._document.analyses)]

    def _capture_canvases(self) -> list[_CanvasState]:
        return [
            self._make_canvas_state(
                self._session.playbacks[controller.side_index].build_scene_state(), controller.side_index
            )
            for controller in self._get_visible_controllers()
        ]

    def _capture_result_canvas(self, controller: AnalysisController) -> _CanvasState:
        """Return the canvas state with playback stopped."""
        return self._make_canvas_state(controller.build_scene_state(), controller.side_index)

    def _make_canvas_state(self, scene_state: SceneState, side_index: int) -> _CanvasState:
        return _CanvasState(replace(scene_state, selection=None), self._session.viewports[side_index])
