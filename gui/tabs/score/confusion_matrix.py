"""The confusion matrix: the number of points of each reference class in each cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QFont

from modescope.engine.core.formatting import format_count, quote_text
from modescope.engine.core.types import NOISE, Indices
from modescope.engine.data.classes import ReferenceClasses
from modescope.engine.scene.theme import LIGHT_THEME
from modescope.engine.tuning.metrics import (
    ReferenceComparison,
    SparseContingencyTable,
    compare_with_reference,
    match_clusters,
)
from modescope.gui.model.analysis_result import AnalysisResult
from modescope.gui.tabs.style import format_cluster_label, get_cluster_colour, make_qcolor, make_swatch
from modescope.gui.tabs.table_view import ROOT_INDEX
from modescope.gui.widgets.models import ModelIndex
from modescope.gui.widgets.plain_text import escape_tooltip

type CellRange = tuple[slice, slice]
"""Some rows and columns of the table."""


def find_majority_classes(contingency: SparseContingencyTable) -> Indices:
    """Return each cluster's most common class, indexed by label. Noise, which comes last, has none."""
    majority_classes = np.full(int(contingency.column_labels.max()) + 2, NOISE)
    order = np.argsort(-contingency.counts, kind="stable")
    clusters, first = np.unique(contingency.column_labels[order], return_index=True)
    majority_classes[clusters] = contingency.row_labels[order[first]]
    majority_classes[NOISE] = NOISE
    return majority_classes


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    """Stored sparsely, so that thousands of classes or clusters need no dense matrix."""

    result: AnalysisResult
    classes: ReferenceClasses
    comparison: ReferenceComparison
    row_classes: Indices
    """The class in each row, ordered by matched or else largest cluster, so that a good match is a diagonal."""
    column_labels: Indices
    """The cluster in each column, and last noise."""
    class_sizes: Indices
    matched_labels: Indices
    """By class: its cluster under the one-to-one matching, or NOISE if it has none."""
    disagreement_count: int

    @staticmethod
    def from_result(result: AnalysisResult, classes: ReferenceClasses) -> ConfusionMatrix:
        comparison = compare_with_reference(classes.codes, result.colouring.labels)
        contingency, clusters = comparison.contingency, comparison.clusters
        order = np.argsort(-contingency.counts, kind="stable")
        present_classes, first = np.unique(contingency.row_labels[order], return_index=True)
        class_sizes, cells = np.bincount(classes.codes[classes.codes >= 0]), match_clusters(contingency)
        matched_labels = np.full(len(class_sizes), NOISE)
        matched_labels[contingency.row_labels[cells]] = contingency.column_labels[cells]
        primary_labels = np.where(
            matched_labels[present_classes] == NOISE,
            contingency.column_labels[order[first]],
            matched_labels[present_classes],
        )
        rows, columns = (
            present_classes[np.lexsort((primary_labels, primary_labels == NOISE))],
            np.roll(clusters, -int(clusters[0] == NOISE)),
        )
        disagreement_count = int(class_sizes.sum() - contingency.counts[cells].sum())
        return ConfusionMatrix(
            result, classes, comparison, rows, columns, class_sizes, matched_labels, disagreement_count
        )

    def get_count(self, row: int, column: int) -> int:
        contingency, code, label = self.comparison.contingency, self.row_classes[row], self.column_labels[column]
        start, stop = contingency.row_labels.searchsorted([code, code + 1])
        cell = start + contingency.column_labels[start:stop].searchsorted(label)
        return int(contingency.counts[cell]) if cell < stop and contingency.column_labels[cell] == label else 0

    def find_point_ids(self, cell_ranges: list[CellRange]) -> Indices:
        codes, labels = self.classes.codes, self.result.colouring.labels
        mask = np.zeros(len(labels), np.bool_)
        for rows, columns in cell_ranges:
            mask |= np.isin(codes, self.row_classes[rows]) & np.isin(labels, self.column_labels[columns])
        return self.result.dataset.ids[mask]


class ConfusionMatrixModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.matrix: ConfusionMatrix | None = None
        self.theme = LIGHT_THEME

    def set_matrix(self, matrix: ConfusionMatrix | None) -> None:
        self.beginResetModel()
        self.matrix = matrix
        self.endResetModel()

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return 0 if self.matrix is None or parent.isValid() else len(self.matrix.row_classes)

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return 0 if self.matrix is None or parent.isValid() else len(self.matrix.column_labels)

    def data(self, index: ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        matrix, row, column = self.matrix, index.row(), index.column()
        assert matrix is not None
        code, label = matrix.row_classes[row], int(matrix.column_labels[column])
        match role:
            case Qt.ItemDataRole.DisplayRole:
                return f"{count:,}" if (count := matrix.get_count(row, column)) else "·"
            case Qt.ItemDataRole.TextAlignmentRole:
                return Qt.AlignmentFlag.AlignCenter
            case Qt.ItemDataRole.FontRole if label != NOISE and matrix.matched_labels[code] == label:
                font = QFont()
                font.setBold(True)
                return font
            case Qt.ItemDataRole.BackgroundRole if count := matrix.get_count(row, column):
                colour = get_cluster_colour(self.theme, matrix.result.colouring.palette_indices, label)
                return make_qcolor(colour, 0.12 + 0.43 * count / matrix.class_sizes[code])
            case Qt.ItemDataRole.ToolTipRole:
                points, name = (
                    format_count(matrix.get_count(row, column), "point"),
                    quote_text(matrix.classes.names[code]),
                )
                where = "the noise" if label == NOISE else f"cluster {label}"
                return escape_tooltip(f"{points} of class {name} in {where}. Click to select.")
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        matrix, is_horizontal = self.matrix, orientation == Qt.Orientation.Horizontal
        if matrix is None or not 0 <= section < len(matrix.column_labels if is_horizontal else matrix.row_classes):
            return None
        if is_horizontal:
            label = int(matrix.column_labels[section])
            if role == Qt.ItemDataRole.DecorationRole:
                return make_swatch(get_cluster_colour(self.theme, matrix.result.colouring.palette_indices, label))
            name, tooltip = format_cluster_label(label), "Select this cluster's points"
        else:
            name = matrix.classes.names[matrix.row_classes[section]]
            tooltip = escape_tooltip(f"Select the points of class {quote_text(name)}")
            # A bare number would be taken for a cluster's.
            name = f"class {name}" if name.isdecimal() else name
        return {Qt.ItemDataRole.DisplayRole: name, Qt.ItemDataRole.ToolTipRole: tooltip}.get(Qt.ItemDataRole(role))
