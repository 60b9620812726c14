"""The Sweep tab: cluster counts, a Sankey diagram and thumbnails over a range of σ."""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QImage

from modescope.engine.core.formatting import format_count, format_significant
from modescope.engine.method import AnyMethod
from modescope.engine.render.figure import write_figure
from modescope.engine.scene.colouring import Colouring
from modescope.engine.scene.theme import LIGHT_THEME, scale_opacity
from modescope.engine.tuning.sweep import SweepResult, run_sweep
from modescope.gui.controllers.session import Session
from modescope.gui.dialogs.figure import FIGURE_FORMATS
from modescope.gui.files.file_dialogs import FileDialogs
from modescope.gui.files.task_queue import FileTask as FileTask
from modescope.gui.tabs.base import NO_POINTS_MESSAGE, Tab
from modescope.gui.tabs.chart import Chart
from modescope.gui.tabs.sweep.chart_data import SweepChartData, predict_canvas_colouring
from modescope.gui.tabs.sweep.charts import convert_sigma_to_column, draw_cluster_counts, draw_heatmap, draw_sankey
from modescope.gui.tabs.sweep.small_multiples import SmallMultiples, SweepPanel, build_small_multiples
from modescope.gui.tabs.sweep.thumbnails import ThumbnailGrid, render_to_qimage
from modescope.gui.workers.async_value import AsyncValue

# About the size, in pixels, of one of three panels across a page.
_EXPORT_PANEL_SIZE = (260, 220)
_USAGE_HINT = "Click, or use the arrow keys, to apply a setting. A line or a frame marks where you are now."


class SweepTab(Tab):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._sweep: AsyncValue[SweepResult] = self.create_async_value()
        self._sweep.is_self_pausing = True
        self._sweep_iterator: Iterator[SweepResult] = iter(())
        self._colouring: AsyncValue[Colouring] = self.create_async_value()
        self._chart_data: AsyncValue[SweepChartData] = self.create_async_value()
        self._small_multiples: AsyncValue[SmallMultiples] = self.create_async_value()
        self._thumbnail_images: AsyncValue[tuple[SmallMultiples, list[QImage]]] = self.create_async_value()
        self._swept_inputs: tuple[object, AnyMethod] | None = None
        self._drawn_chart_data: SweepChartData | None = None
        self._current_setting_markers: list[Any] = []
        self._hovered_cell: tuple[int, int] | None = None

        self.count_chart = Chart(
            "The number of clusters at each σ. In a green stretch the same clusters stay, a few stray points apart: "
            f"a long one is a good choice. {_USAGE_HINT}",
            clickable=True,
        )
        self.sankey_chart = Chart(
            "Each ribbon follows a cluster's points to the next, wider σ. It is as thick as they are many, and has the "
            f"colour that most of them have on the canvas. {_USAGE_HINT}",
            clickable=True,
        )
        self.thumbnails = ThumbnailGrid()
        self.export_button = self.add_button(
            "Export strip…", "Save the six small plots as one figure: PNG, PDF or SVG", self._export_small_multiples
        )
        for widget in (self.count_chart, self.sankey_chart, self.thumbnails):
            self.body_layout.addWidget(widget, 10)
        for chart in (self.count_chart, self.sankey_chart):
            chart.hovered.connect(partial(self._handle_hover, chart))
            chart.clicked.connect(partial(self._handle_click, chart))
            chart.step_requested.connect(self._step_setting)
        self.thumbnails.panel_selected.connect(self._apply_panel_settings)
        self.thumbnails.resized.connect(self.schedule_refresh)

    @property
    def chart_data(self) -> SweepChartData | None:
        return self._chart_data.value

    def reset_state(self) -> None:
        self._swept_inputs, self._sweep_iterator = None, iter(())
        super().reset_state()

    def refresh(self) -> None:
        self._sync_with_document()
        chart_data, error = self.chart_data, self._sweep.error or self._chart_data.error
        self.export_button.setEnabled(self._get_current_small_multiples() is not None)
        if not len(self.document.dataset):
            self.show_notice(NO_POINTS_MESSAGE)
        elif chart_data is None or error:
            self.show_notice(
                error or ("Sweeping…" if self.is_busy else "The sweep starts once the canvas has its result.")
            )
        else:
            # A sweep covers every σ, so it stays valid while the canvas waits for a fit.
            has_stale_thumbnails = (
                self._thumbnail_images.value is not None
                and self._thumbnail_images.value[0] is not self._get_current_small_multiples()
            )
            self.staleness.update_state(False, self._sweep.value is None or has_stale_thumbnails, chart_data)
            self._draw_charts(chart_data)
            self._update_thumbnails(chart_data)
            self.show_body(self._format_summary(chart_data.sweep))

    # Synchronisation

    def _get_sweep_inputs(self) -> tuple[object, AnyMethod]:
        """Return the points and the manual settings, which are a sweep's only inputs."""
        analysis = self.document.analysis
        swept_settings = analysis.automatic_settings | set(analysis.method.tunable_settings)
        return self.document.dataset.cloud, replace(analysis.method, **dict.fromkeys(swept_settings))

    def _sync_with_document(self) -> None:
        controller, dataset, theme = self.session.controller, self.document.dataset, self.session.theme
        inputs = self._get_sweep_inputs()
        if inputs != self._swept_inputs:
            for async_value in (self._sweep, self._colouring, self._small_multiples, self._thumbnail_images):
                async_value.clear()
            if self._swept_inputs is None or type(self._swept_inputs[1]) is not type(inputs[1]) or not len(dataset):
                self._chart_data.clear()
            self._swept_inputs, self._sweep_iterator = inputs, run_sweep(inputs[1], dataset.cloud)
        if not len(dataset) or self.document.is_in_gesture or (controller.is_busy and self._sweep.value is None):
            return
        sweep, result = self._sweep.value, controller.final_result
        if not (self._sweep.is_busy or self._sweep.error) and (sweep is None or sweep.progress < 1):
            self._sweep.request_value((inputs, sweep), partial(self._iterate_until_paused, self._sweep_iterator))
        if sweep is None:
            return
        if result is not None:
            self._colouring.request_value(result, lambda: predict_canvas_colouring(sweep.cloud, result))
        row, colouring = self._find_current_row(sweep), self._colouring.value
        # A running job is not replaced, or a fast sweep would cancel every one before it finished.
        if not self._chart_data.is_busy:
            self._chart_data.request_value(
                (sweep, row, colouring, theme), lambda: SweepChartData.from_sweep(sweep, row, colouring, theme)
            )
        if sweep.progress == 1:
            self._small_multiples.request_value((sweep, row), lambda: build_small_multiples(sweep, row, dataset))
        if (small_multiples := self._get_current_small_multiples()) is not None:
            render_options = self.document.plane, colouring, theme, self.thumbnails.image_size, self.devicePixelRatioF()
            self._thumbnail_images.request_value(
                (small_multiples, render_options),
                lambda: (
                    small_multiples,
                    [render_to_qimage(scene) for scene in small_multiples.compose_scenes(*render_options)],
                ),
            )

    def _iterate_until_paused(self, stream: Iterator[SweepResult]) -> Generator[SweepResult]:
        """Runs in the worker. Returns between trials on a gesture or a hidden tab, leaving `stream` resumable."""
        for sweep in stream:
            yield sweep
            if self.document.is_in_gesture or not self.is_shown:
                return

    def _get_current_small_multiples(self) -> SmallMultiples | None:
        small_multiples = self._small_multiples.value
        is_current = (
            small_multiples is not None
            and self._get_sweep_inputs() == self._swept_inputs
            and small_multiples.row == self._find_current_row(small_multiples.sweep)
        )
        return small_multiples if is_current else None

    def _get_current_setting(self, name: str) -> float | None:
        """Return a setting, or while Auto is choosing it, its value in the latest result."""
        value, result = getattr(self.document.analysis.method, name, None), self.session.controller.latest_result
        return getattr(result.fit.method, name, None) if value is None and result is not None else value

    def _find_current_row(self, sweep: SweepResult) -> int:
        value = self._get_current_setting(sweep.secondary_parameter) if sweep.secondary_parameter else None
        return 0 if value is None else int(np.abs(np.array(sweep.secondary_values) - value).argmin())

    # Drawing

    def _draw_charts(self, chart_data: SweepChartData) -> None:
        theme, is_heatmap = self.session.theme, chart_data.sweep.secondary_parameter is not None
        if chart_data is not self._drawn_chart_data:
            self._drawn_chart_data = chart_data
            for index, stretch in enumerate((14, 7, 9) if is_heatmap else (10, 10, 10)):
                self.body_layout.setStretch(index, stretch)
            (draw_heatmap if is_heatmap else draw_cluster_counts)(self.count_chart, chart_data, theme)
            draw_sankey(self.sankey_chart, chart_data, theme)
            foreground = scale_opacity(theme.foreground, 0.85)
            count_marker = (
                self.count_chart.add_cell_outline(foreground)
                if is_heatmap
                else self.count_chart.add_reference_line(0, foreground, vertical=True)
            )
            self._current_setting_markers = [
                count_marker,
                self.sankey_chart.add_reference_line(0, foreground, vertical=True),
            ]
        sigma = self._get_current_setting("sigma")
        position = convert_sigma_to_column(chart_data.sweep, sigma or 1.0)
        self._current_setting_markers[0].setPos(
            QPointF(round(position), chart_data.row) if is_heatmap else QPointF(position, 0)
        )
        self._current_setting_markers[1].setPos(QPointF(position, 0))
        for marker in self._current_setting_markers:
            marker.setVisible(sigma is not None)

    def _update_thumbnails(self, chart_data: SweepChartData) -> None:
        small_multiples, images = self._thumbnail_images.value or (None, [])
        for index, button in enumerate(self.thumbnails.buttons):
            panel, image = (small_multiples.panels[index], images[index]) if small_multiples else (None, None)
            is_current = panel is not None and panel.trial.method == self.document.analysis.method
            button.set_panel(panel, image, self.session.theme, is_current)

    def _format_summary(self, sweep: SweepResult) -> str:
        if self._hovered_cell is not None:
            row, column = (
                min(self._hovered_cell[0], len(sweep.trials) - 1),
                min(self._hovered_cell[1], len(sweep.sigmas) - 1),
            )
            trial, setting = sweep.trials[row][column], f"σ = {format_significant(sweep.sigmas[column])}"
            setting += f", {sweep.secondary_values[row]:.0%} outliers" if sweep.secondary_values else ""
            support = (
                f", {trial.support_vector_fraction:.0%} support vectors"
                if trial and trial.support_vector_fraction
                else ""
            )
            return f"{setting}: {format_count(trial.cluster_count, 'cluster') if trial else 'still to come'}{support}"
        if self._sweep.value is None:
            return "Out of date: it sweeps again in a moment"
        if sweep.progress < 1:
            return f"Sweeping… {sweep.progress:.0%}"
        if error := self._small_multiples.error or self._thumbnail_images.error:
            return error
        notes = []
        if len(sweep.cloud.ids) < len(self.document.dataset):
            notes.append(f"on a sample of {len(sweep.cloud.ids):,}")
        if self.document.analysis.automatic_settings - set(self.document.analysis.method.tunable_settings):
            notes.append("without Auto's tidying")
        return f"Counted {', '.join(notes)}" if notes else "Click a setting to use it"

    # Input handling

    def _find_cell(self, chart: Chart, position: QPointF) -> tuple[int, int] | None:
        if (chart_data := self.chart_data) is None:
            return None
        row = round(position.y()) if chart is self.count_chart else chart_data.row
        return _clamp_index(row, len(chart_data.sweep.trials)), _clamp_index(
            round(position.x()), len(chart_data.sweep.sigmas)
        )

    def _handle_hover(self, chart: Chart, position: QPointF | None) -> None:
        self._hovered_cell = None if position is None else self._find_cell(chart, position)
        if self.chart_data is not None:
            self.set_summary(self._format_summary(self.chart_data.sweep))

    def _handle_click(self, chart: Chart, position: QPointF) -> None:
        if self.chart_data is not None and (cell := self._find_cell(chart, position)):
            self._apply_cell_settings(self.chart_data.sweep, *cell)

    def _step_setting(self, x_step: int, y_step: int) -> None:
        if self.chart_data is not None and (sigma := self._get_current_setting("sigma")):
            sweep = self.chart_data.sweep
            position = round(convert_sigma_to_column(sweep, sigma), 6)
            column = {-1: math.ceil(position) - 1, 0: round(position), 1: math.floor(position) + 1}[x_step]
            if x_step or sweep.secondary_parameter:
                row = self._find_current_row(sweep) + y_step
                self._apply_cell_settings(
                    sweep, _clamp_index(row, len(sweep.trials)), _clamp_index(column, len(sweep.sigmas))
                )

    def _apply_panel_settings(self, panel: SweepPanel) -> None:
        self.document.change_settings(
            **{name: getattr(panel.trial.method, name) for name in panel.trial.method.tunable_settings}
        )

    def _apply_cell_settings(self, sweep: SweepResult, row: int, column: int) -> None:
        secondary_settings = (
            {sweep.secondary_parameter: sweep.secondary_values[row]} if sweep.secondary_parameter else {}
        )
        self.document.change_settings(sigma=float(sweep.sigmas[column]), **secondary_settings)

    # Exporting

    def _export_small_multiples(self) -> None:
        small_multiples, plane, colouring = (
            self._get_current_small_multiples(),
            self.document.plane,
            self._colouring.value,
        )
        if small_multiples is None:
            return

        post_status = self.status_posted.emit

        def request_write(path: Path) -> None:
            def write_file(_: object) -> None:
                write_figure(path, small_multiples.compose_scenes(plane, colouring, LIGHT_THEME, _EXPORT_PANEL_SIZE))

            self.file_task_requested.emit(
                FileTask(f"Writing {path.name}", write_file, lambda _: post_status(f"Wrote {path}"), is_write=True)
            )

        filters = [f"{name} (*{suffix})" for suffix, name in FIGURE_FORMATS.items()]
        FileDialogs(self.document, self.window()).ask_save_path("Export strip", "-sweep", filters, request_write)


def _clamp_index(index: int, count: int) -> int:
    return min(max(index, 0), count - 1)
