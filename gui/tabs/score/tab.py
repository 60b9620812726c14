"""Clustering metrics: ARI and NMI if there are reference classes, otherwise the silhouette."""

from dataclasses import dataclass
from importlib import import_module

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QVBoxLayout, QWidget

from modescope.engine.core.formatting import format_count, format_list, quote_text
from modescope.engine.core.types import Indices
from modescope.engine.data.classes import compute_reference_classes
from modescope.engine.data.table import Role
from modescope.engine.tuning.metrics import compute_silhouette
from modescope.gui.controllers.session import Session
from modescope.gui.model.analysis_result import AnalysisResult
from modescope.gui.tabs.base import Tab
from modescope.gui.tabs.score.confusion_matrix import ConfusionMatrix, ConfusionMatrixModel
from modescope.gui.tabs.score.meter import ScoreMeter
from modescope.gui.tabs.table_view import CompactTableView
from modescope.gui.widgets.plain_text import make_wrapped_label
from modescope.gui.workers.async_value import AsyncValue
from modescope.gui.workers.worker import Job

_METERS_WIDTH = 250
_MAX_CLASS_NAME_WIDTH = 200
# The rows of a few classes grow to fill this many pixels.
_TOTAL_ROW_HEIGHT = 156
_SILHOUETTE_HELP = (
    "The silhouette compares each point's distance to its own cluster with its distance to the next one. Near 1, "
    "clusters are compact and far apart. Near 0, they touch. It favours round clusters: rings score low even when "
    "they are right.\n\nTo score against known classes, give their column the role “class”, under Columns."
)


@dataclass(frozen=True, eq=False)
class _Scores:
    result: AnalysisResult
    confusion_matrix: ConfusionMatrix | None = None
    silhouette: float | None = None


def _compute_scores(result: AnalysisResult) -> _Scores:
    classes, labels = compute_reference_classes(result.dataset), result.colouring.labels
    if classes is None or not classes.names:
        # scikit-learn inspects polars if it is in sys.modules, and fails while another thread is still importing it.
        import_module("polars")
        return _Scores(result, silhouette=compute_silhouette(result.dataset.cloud.points, labels))
    return _Scores(result, ConfusionMatrix.from_result(result, classes))


class ScoreTab(Tab):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._scores: AsyncValue[_Scores] = self.create_async_value()
        self._selection_worker = session.create_worker()
        self._selected_ids: Indices | None = None
        self.ari_meter = ScoreMeter(
            "Adjusted Rand index (ARI)",
            "How often clusters and classes agree on whether two points belong together. 1 is always, and 0 is chance.",
        )
        self.nmi_meter = ScoreMeter(
            "Normalised mutual information (NMI)",
            "How much a point's cluster tells of its class. 1 is everything, and 0 is nothing.",
        )
        self.silhouette_meter = ScoreMeter(
            "Silhouette", "From −1 to 1, on a sample of large data. Noise is left out.", min_value=-1
        )
        self._help_label = make_wrapped_label(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        self._help_label.setMargin(12)
        self._help_label.setText(_SILHOUETTE_HELP)
        self.model = ConfusionMatrixModel()
        self.table_view = CompactTableView(self.model)
        self.table_view.setAccessibleName("Confusion table")
        self.table_view.setToolTip(
            "<qt>A row for each class and a column for each cluster. Bold cells match classes to clusters one to one, "
            "and the points in all other cells are the disagreements. Click a cell to select its points.</qt>"
        )
        self.table_view.installEventFilter(self.staleness)
        self.table_view.horizontalHeader().setDefaultAlignment(
            Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
        )
        self.table_view.verticalHeader().setMaximumWidth(_MAX_CLASS_NAME_WIDTH)
        self.table_view.verticalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        self.table_view.selectionModel().selectionChanged.connect(self._select_points_in_cells)
        self.document.selection_changed.connect(self._clear_outdated_cell_selection)

        meters = QWidget()
        meters.setFixedWidth(_METERS_WIDTH)
        column = QVBoxLayout(meters)
        column.setContentsMargins(10, 0, 18, 8)
        column.setSpacing(18)
        column.addStretch()
        for meter in (self.ari_meter, self.nmi_meter, self.silhouette_meter):
            column.addWidget(meter)
        column.addStretch()
        self.body_layout.addWidget(meters)
        self.body_layout.addWidget(self.table_view, 1)
        self.body_layout.addWidget(self._help_label, 1)

    @property
    def is_busy(self) -> bool:
        return super().is_busy or self._selection_worker.is_busy

    def reset_state(self) -> None:
        self._selection_worker.cancel()
        self.model.set_matrix(None)
        super().reset_state()

    def refresh(self) -> None:
        result, class_columns = self.session.controller.latest_result, self.document.dataset.get_columns(Role.CLASS)
        if result is None or self.session.controller.error is not None:
            self._scores.clear()
            self.show_notice(self.describe_missing_result())
            return
        # A silhouette is quadratic in its sample, so even a small one waits for the end of a drag.
        can_update = self.can_process_all_points and (bool(class_columns) or not self.document.is_in_gesture)
        if can_update:
            self._scores.request_value(result, lambda: _compute_scores(result))
        scores, theme = self._scores.value, self.session.theme
        if scores is not None:
            self.staleness.update_state(self.session.controller.is_stale, scores.result is not result, scores)
        if scores is None:
            self.show_notice(self._scores.error or "Scoring…")
        elif scores.confusion_matrix is not None:
            self._show_confusion_matrix(scores.confusion_matrix)
            names = format_list([quote_text(column.name) for column in class_columns])
            self.show_body(
                f"Against {names}: {format_count(scores.confusion_matrix.disagreement_count, 'disagreement')}"
            )
        elif scores.silhouette is not None:
            self._set_class_scores_visible(False)
            self.silhouette_meter.show_value(scores.silhouette, theme)
            self.show_body("No reference classes")
        else:
            self.show_notice(
                "A silhouette needs at least two clusters, and one of them with two points or more.", is_result=True
            )
        if not can_update:
            self.set_summary("The scores follow when you let go")

    def _set_class_scores_visible(self, is_visible: bool) -> None:
        for widget in (self.ari_meter, self.nmi_meter, self.table_view, self.silhouette_meter, self._help_label):
            widget.setVisible(is_visible != (widget in (self.silhouette_meter, self._help_label)))

    def _show_confusion_matrix(self, matrix: ConfusionMatrix) -> None:
        theme = self.model.theme = self.session.theme
        self._set_class_scores_visible(True)
        self.ari_meter.show_value(matrix.comparison.ari, theme)
        self.nmi_meter.show_value(matrix.comparison.nmi, theme)
        self.table_view.apply_theme(theme)
        if matrix is not self.model.matrix:
            self.model.set_matrix(matrix)
            texts = "●  noise", f"{matrix.class_sizes.max():,}"
            width = max(map(self.table_view.fontMetrics().horizontalAdvance, texts))
            self.table_view.horizontalHeader().setDefaultSectionSize(width + 26)
            line_height = self.table_view.fontMetrics().height()
            height = np.clip(_TOTAL_ROW_HEIGHT // len(matrix.row_classes), line_height + 6, 2.5 * line_height)
            self.table_view.verticalHeader().setDefaultSectionSize(int(height))

    def _select_points_in_cells(self) -> None:
        matrix, current_ids = self.model.matrix, self.document.dataset.ids
        cells = self.table_view.selectionModel().selection()
        ranges = map(cells.at, range(cells.count()))
        cell_ranges = [(slice(r.top(), r.bottom() + 1), slice(r.left(), r.right() + 1)) for r in ranges]
        if matrix is None or (not cell_ranges and self.document.selection is not self._selected_ids):
            return

        def find_ids() -> Indices:
            # The scores may predate the dataset, and refer to erased points.
            return current_ids[np.isin(current_ids, matrix.find_point_ids(cell_ranges))]

        def select_ids(ids: Indices) -> None:
            if self.document.dataset.ids is current_ids:
                self._selected_ids = ids
                self.document.select_points(ids)
                self._selected_ids = self.document.selection

        self._selection_worker.replace_jobs(Job(find_ids, select_ids, self.session.report_error))

    def _clear_outdated_cell_selection(self) -> None:
        """Clear the selected cells when the document's selection is changed elsewhere."""
        if self.document.selection is not self._selected_ids:
            self._selection_worker.cancel()
            self.table_view.clearSelection()
