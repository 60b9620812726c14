"""Spectral labelling: the similarity matrix, its Laplacian's eigenvalues, and the test of one segment."""

from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QStackedWidget

from modescope.engine.cluster.sampling import ExtendedClustering
from modescope.engine.cluster.svc.labelling import SvcClustering
from modescope.engine.cluster.svc.spectrum import (
    LaplacianSpectrum,
    SegmentProfile,
    compute_segment_profile,
    compute_spectrum,
)
from modescope.engine.core.formatting import format_count
from modescope.engine.core.types import Indices
from modescope.engine.scene.shapes import join_polylines
from modescope.engine.scene.theme import scale_opacity
from modescope.gui.controllers.session import Session
from modescope.gui.model.analysis_result import AnalysisResult
from modescope.gui.tabs.axis_ticks import compute_linear_ticks, pad_range
from modescope.gui.tabs.base import Tab
from modescope.gui.tabs.chart import Chart
from modescope.gui.widgets.plain_text import make_wrapped_label
from modescope.gui.workers.async_value import AsyncValue

# The nonzero eigenvalues that are shown to make the spectral gap visible, and the total that fits the chart.
_NONZERO_EIGENVALUE_COUNT, _MAX_EIGENVALUE_COUNT = 8, 60
# Sampling can change the components, so small datasets are not sampled. The cost is at least quadratic.
_MAX_UNSAMPLED_POINTS, _SAMPLE_SIZE = 800, 400
_SELECT_PAIR_HINT = (
    "Click a point on the canvas and Shift-click another, or click the matrix, to see R²(x) between the two."
)


@dataclass(frozen=True, eq=False)
class _SimilarityMatrix:
    spectrum: LaplacianSpectrum
    ids: Indices
    """The point in each row."""
    result: AnalysisResult

    @staticmethod
    def from_result(result: AnalysisResult, clustering: SvcClustering) -> _SimilarityMatrix:
        max_count = _MAX_UNSAMPLED_POINTS if len(clustering.labels) <= _MAX_UNSAMPLED_POINTS else _SAMPLE_SIZE
        spectrum, sample_rows = compute_spectrum(clustering, max_count), result.fit.sample_rows
        return _SimilarityMatrix(
            spectrum, result.dataset.ids[spectrum.rows if sample_rows is None else sample_rows[spectrum.rows]], result
        )


class SpectrumTab(Tab):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._matrix: AsyncValue[_SimilarityMatrix] = self.create_async_value()
        self._segment_profile: AsyncValue[SegmentProfile] = self.create_async_value()
        self._drawn_matrix_key: object = None
        self._drawn_profile_key: object = None
        self._current_cell = 0, 0
        self.matrix_chart = Chart(
            "A row and a column for each point inside the boundary. A cell is filled where the whole segment between "
            "its two points is inside. Click a cell, or use the arrow keys, to select that pair.",
            clickable=True,
        )
        self.eigenvalue_chart = Chart(
            "The Laplacian of the matrix has the eigenvalue 0 once for each group of linked points. "
            "These are the clusters of spectral labelling, which can split what a contour joins by a curved path."
        )
        self.segment_chart = Chart(
            "The squared distance from the sphere's centre, along the straight line between the two selected points. "
            "They are linked if it never rises above the dashed line."
        )
        self.hint_label = make_wrapped_label()
        self.hint_label.setMargin(24)
        self._segment_stack = QStackedWidget()
        self._segment_stack.addWidget(self.hint_label)
        self._segment_stack.addWidget(self.segment_chart)
        self.body_layout.addWidget(self.matrix_chart)
        self.body_layout.addWidget(self.eigenvalue_chart, 4)
        self.body_layout.addWidget(self._segment_stack, 5)
        self.matrix_chart.clicked.connect(self._handle_cell_click)
        self.matrix_chart.step_requested.connect(self._move_current_cell)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.matrix_chart.setFixedWidth(min(self.height(), self.width() // 3))

    def reset_state(self) -> None:
        self._drawn_matrix_key = None
        super().reset_state()

    def refresh(self) -> None:
        result = self.session.controller.latest_result
        full_clustering = None if result is None or self.session.controller.error else result.fit.clustering
        clustering = (
            full_clustering.sample_clustering if isinstance(full_clustering, ExtendedClustering) else full_clustering
        )
        if result is None or not isinstance(clustering, SvcClustering):
            self._matrix.clear()
            self.show_notice(
                "Choose SVC: it is the method that has a spectrum."
                if full_clustering
                else self.describe_missing_result()
            )
            return
        if self.document.is_in_gesture:
            self._matrix.interrupt()
        else:
            self._matrix.request_value(result, lambda: _SimilarityMatrix.from_result(result, clustering))
        matrix = self._matrix.value
        if matrix is not None:
            is_outdated = matrix.result is not result or self._segment_profile.is_busy
            self.staleness.update_state(self.session.controller.is_stale, is_outdated, matrix)
        if matrix is None:
            self.show_notice(self._matrix.error or "Testing the segments between the points…")
        elif not len(matrix.ids):
            self.show_notice(
                "No point is inside the boundary at this level, so there is nothing to link.", is_result=True
            )
        else:
            self._show_matrix(matrix, is_stale=matrix.result is not result)
            self._show_segment(result, clustering)

    def _show_matrix(self, matrix: _SimilarityMatrix, is_stale: bool) -> None:
        spectrum, theme = matrix.spectrum, self.session.theme
        count, zero_count = len(spectrum.rows), int(np.count_nonzero(spectrum.eigenvalues == 0))
        summary = format_count(spectrum.inside_count, "inside point")
        if count < spectrum.inside_count:
            summary = f"A sample of {count:,} of the {summary}"
        self.show_body(
            "The matrix is that of the last result…"
            if is_stale
            else f"{summary}, in {format_count(zero_count, 'group')}"
        )
        if self._drawn_matrix_key == (matrix, theme):
            return
        self._drawn_matrix_key = matrix, theme
        colouring = matrix.result.colouring
        colours = theme.build_palette(colouring.palette_indices)[colouring.get_labels(matrix.ids)]
        pixels = np.where(
            spectrum.similarity[..., None], colours[:, None], np.array(scale_opacity(theme.density, 0.1), np.uint8)
        )
        self.matrix_chart.reset_axes(theme, "Similarity S, by cluster", (0, count), (-count, 0), ((), ()))
        image = self.matrix_chart.add_item(
            pg.ImageItem(pixels[::-1], axisOrder="row-major", levels=(0, 255), autoDownsample=True)
        )
        image.setRect(QRectF(0, -count, count, count))

        values = spectrum.eigenvalues[: min(zero_count + _NONZERO_EIGENVALUE_COUNT, _MAX_EIGENVALUE_COUNT)]
        ranks, y_range = np.arange(1.0, len(values) + 1), pad_range(0, float(values.max()) or 1.0)
        ticks = compute_linear_ticks(1, max(len(values), 2), 8, min_step=1), compute_linear_ticks(0, y_range[1])
        title = f"Lowest eigenvalues: {zero_count:,} {'is' if zero_count == 1 else 'are'} 0"
        self.eigenvalue_chart.reset_axes(theme, title, (0.4, max(len(values), 2) + 0.6), y_range, ticks)
        stems = join_polylines(np.stack([np.column_stack([ranks, 0 * values]), np.column_stack([ranks, values])]))
        self.eigenvalue_chart.add_curve(stems[:, 0], stems[:, 1], scale_opacity(theme.density, 0.5))
        size = float(np.interp(len(values), (20, _MAX_EIGENVALUE_COUNT), (8, 4)))
        self.eigenvalue_chart.add_markers(ranks[zero_count:], values[zero_count:], theme.density, size - 1)
        self.eigenvalue_chart.add_markers(ranks[:zero_count], values[:zero_count], theme.accent, size + 1)

    def _show_segment(self, result: AnalysisResult, clustering: SvcClustering) -> None:
        dataset, selection, theme = self.document.dataset, self.document.selection, self.session.theme
        if len(selection) == 2:
            start, end = dataset.cloud.points[dataset.find_rows(selection)]
            self._segment_profile.request_value(
                (result, *start, *end), lambda: compute_segment_profile(clustering, start, end)
            )
        else:
            self._segment_profile.clear()
        profile = self._segment_profile.value
        self.hint_label.setText(
            self._segment_profile.error or ("" if self._segment_profile.is_busy else _SELECT_PAIR_HINT)
        )
        self._segment_stack.setCurrentWidget(self.hint_label if profile is None else self.segment_chart)
        if profile is None or self._drawn_profile_key == (profile, theme):
            return
        self._drawn_profile_key = profile, theme
        distances, squared_distances, level = profile.distances, profile.squared_distances, profile.squared_radius
        x_range, y_range = (
            pad_range(0, float(distances[-1]), 0.02),
            pad_range(min(squared_distances.min(), level), max(squared_distances.max(), level), 0.15),
        )
        conclusion = "stays inside, so S = 1" if profile.is_inside else "leaves the sphere, so S = 0"
        y_ticks = [
            tick for tick in compute_linear_ticks(*y_range) if abs(tick[0] - level) > (y_range[1] - y_range[0]) / 10
        ]
        ticks = compute_linear_ticks(0, x_range[1], 6), [*y_ticks, (level, "R²")]
        self.segment_chart.reset_axes(theme, f"R²(x) along the segment: it {conclusion}", x_range, y_range, ticks)
        self.segment_chart.add_filled_area(
            distances, np.maximum(squared_distances, level), level, scale_opacity(theme.get_cluster_colour(3), 0.3)
        )
        self.segment_chart.add_reference_line(level, scale_opacity(theme.foreground, 0.7), vertical=False, dashed=True)
        self.segment_chart.add_curve(distances, squared_distances, theme.accent)
        self.segment_chart.add_markers(
            distances[[0, -1]], squared_distances[[0, -1]], theme.background, 7, edge_colour=theme.accent
        )

    def _handle_cell_click(self, position: QPointF) -> None:
        self._select_pair(int(-position.y()), int(position.x()))

    def _move_current_cell(self, x_step: int, y_step: int) -> None:
        self._select_pair(self._current_cell[0] - y_step, self._current_cell[1] + x_step)

    def _select_pair(self, row: int, column: int) -> None:
        if (matrix := self._matrix.value) is not None:
            row, column = self._current_cell = tuple(np.clip([row, column], 0, len(matrix.ids) - 1).tolist())
            pair = np.unique(matrix.ids[[row, column]])
            self.document.select_points(pair[np.isin(pair, self.document.dataset.ids)])
