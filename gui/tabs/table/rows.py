"""The Table tab's rows on screen. Each cell is looked up as it is painted, so a million rows cost no more than ten."""

from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, Qt, Signal
from PySide6.QtGui import QFont, QKeyEvent, QKeySequence, QMouseEvent
from PySide6.QtWidgets import QAbstractItemView

from modescope.engine.core.formatting import quote_text
from modescope.engine.core.types import Indices, Mask
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.edits import find_id_index, get_cell_text
from modescope.engine.data.table import Role
from modescope.engine.scene.theme import LIGHT_THEME, scale_opacity
from modescope.gui.controllers.staleness import STALE_OPACITY, StalenessTracker
from modescope.gui.model.analysis_result import AnalysisResult
from modescope.gui.tabs.style import format_cluster_label, get_cluster_colour, make_qcolor, make_swatch
from modescope.gui.tabs.table.row_query import CLUSTER_COLUMN, FIRST_DATA_COLUMN, ROW_NUMBER_COLUMN, SortSpec
from modescope.gui.tabs.table_view import ROOT_INDEX, CompactTableView
from modescope.gui.widgets.models import ModelIndex
from modescope.gui.widgets.plain_text import escape_tooltip

_ROLE_DESCRIPTIONS = {
    Role.COORDINATE: "is clustered on",
    Role.CLASS: "holds the reference classes",
    Role.WEIGHT: "holds the weights",
    Role.PASSTHROUGH: "is carried along",
}
_FIXED_COLUMN_HEADERS = {
    ROW_NUMBER_COLUMN: ("row", "The row's number in the data. Drawn points come after the file's rows."),
    CLUSTER_COLUMN: ("cluster", "The row's cluster."),
}
# Amber, from the theme's colours.
_SKIPPED_PALETTE_INDEX = 1
# A cell's text may be arbitrarily long, and only its start fits.
_MAX_CELL_TEXT_LENGTH = 500


class RowsModel(QAbstractTableModel):
    def __init__(self, dataset: Dataset, cluster_staleness: StalenessTracker) -> None:
        super().__init__()
        self.cluster_staleness = cluster_staleness
        self.dataset, self.theme = dataset, LIGHT_THEME
        self.result: AnalysisResult | None = None
        self.sort_spec = SortSpec()
        self.row_ids: Indices = dataset.ids[:0]
        self.selection_mask: Mask = np.zeros(0, np.bool_)
        """Whether each id is selected. Qt's own selection would need a range for every scattered row."""

    def set_rows(self, dataset: Dataset, ids: Indices) -> None:
        self.beginResetModel()
        self.dataset, self.row_ids = dataset, ids
        self.endResetModel()

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.row_ids)

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return 0 if parent.isValid() else FIRST_DATA_COLUMN + len(self.dataset.roles)

    def data(self, index: ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row_id, column = int(self.row_ids[index.row()]), index.column()
        match role:
            case Qt.ItemDataRole.DisplayRole:
                return self.get_cell_text(row_id, column)
            case Qt.ItemDataRole.TextAlignmentRole:
                return self._get_alignment(column)
            case Qt.ItemDataRole.DecorationRole if (
                column == CLUSTER_COLUMN and (row := self._find_result_row(row_id)) is not None
            ):
                assert self.result is not None
                colouring = self.result.colouring
                colour = get_cluster_colour(self.theme, colouring.palette_indices, int(colouring.labels[row]))
                return make_swatch(scale_opacity(colour, STALE_OPACITY if self.cluster_staleness.is_stale else 1))
            case Qt.ItemDataRole.ForegroundRole if column == CLUSTER_COLUMN and self.cluster_staleness.is_stale:
                return make_qcolor(self.theme.foreground, STALE_OPACITY)
            case Qt.ItemDataRole.BackgroundRole if row_id < len(self.selection_mask) and self.selection_mask[row_id]:
                return make_qcolor(self.theme.accent, 0.22)
            case Qt.ItemDataRole.BackgroundRole if self._is_skipped(row_id):
                return make_qcolor(self.theme.get_cluster_colour(_SKIPPED_PALETTE_INDEX), 0.16)
            case Qt.ItemDataRole.ForegroundRole if column == ROW_NUMBER_COLUMN or self._is_skipped(row_id):
                return make_qcolor(self.theme.foreground, 0.62)
            case Qt.ItemDataRole.FontRole if self._is_skipped(row_id):
                font = QFont()
                font.setItalic(True)
                return font
            case Qt.ItemDataRole.ToolTipRole if column == CLUSTER_COLUMN and self._is_skipped(row_id):
                return "This row lacks a number in a column that is clustered on, so it has no cluster."
            case Qt.ItemDataRole.ToolTipRole if column >= FIRST_DATA_COLUMN:
                return escape_tooltip(self.get_cell_text(row_id, column)) or None
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or not 0 <= section < self.columnCount():
            return None
        if section in _FIXED_COLUMN_HEADERS:
            name, description = _FIXED_COLUMN_HEADERS[section]
        else:
            name = self.dataset.table.columns[section - FIRST_DATA_COLUMN].name
            description = f"{quote_text(name)} {_ROLE_DESCRIPTIONS[self.dataset.roles[section - FIRST_DATA_COLUMN]]}."
        match role:
            case Qt.ItemDataRole.DisplayRole:
                arrow = " ↓" if self.sort_spec.is_descending else " ↑"
                return name + (arrow if section == self.sort_spec.column and self.sort_spec != SortSpec() else "")
            case Qt.ItemDataRole.TextAlignmentRole:
                return self._get_alignment(section)
            case Qt.ItemDataRole.ToolTipRole:
                return escape_tooltip(f"{description} Click, or press Enter in the column, to sort by it.")
        return None

    def get_cell_text(self, row_id: int, column: int) -> str:
        if column == ROW_NUMBER_COLUMN:
            return f"{row_id + 1:,}"
        if column != CLUSTER_COLUMN:
            return get_cell_text(self.dataset, row_id, column - FIRST_DATA_COLUMN)[:_MAX_CELL_TEXT_LENGTH]
        if self.result is None or (row := self._find_result_row(row_id)) is None:
            return "skipped" if self._is_skipped(row_id) else ""
        clustering = self.result.fit.clustering
        is_outlier = clustering.is_outlier is not None and clustering.is_outlier[row]
        return format_cluster_label(int(clustering.labels[row])) + (", outlier" if is_outlier else "")

    def _find_result_row(self, row_id: int) -> int | None:
        return None if self.result is None else find_id_index(self.result.dataset.ids, row_id)

    def _is_skipped(self, row_id: int) -> bool:
        return find_id_index(self.dataset.skipped_rows, row_id) is not None

    def _get_alignment(self, column: int) -> Qt.AlignmentFlag:
        columns = self.dataset.table.columns
        is_numeric = column == ROW_NUMBER_COLUMN or (
            column != CLUSTER_COLUMN and columns[column - FIRST_DATA_COLUMN].numbers is not None
        )
        return (
            Qt.AlignmentFlag.AlignRight if is_numeric else Qt.AlignmentFlag.AlignLeft
        ) | Qt.AlignmentFlag.AlignVCenter


class RowsView(CompactTableView):
    """Turns the usual clicks and keys into requests, since the selection is not Qt's."""

    range_selected = Signal(int, int)
    """The first and last rows of the requested selection, inclusive."""
    row_toggled = Signal(int)
    copy_requested = Signal()

    def __init__(self, model: RowsModel) -> None:
        super().__init__(model)
        self._anchor_row = 0
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.verticalHeader().hide()
        header = self.horizontalHeader()
        header.setSortIndicator(ROW_NUMBER_COLUMN, Qt.SortOrder.AscendingOrder)
        header.setTextElideMode(Qt.TextElideMode.ElideRight)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        row = self.rowAt(round(event.position().y()))
        if row < 0 or event.button() != Qt.MouseButton.LeftButton:
            return
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._anchor_row = row
            self.row_toggled.emit(row)
        else:
            self._select_row(row, bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        previous_row = self.currentIndex().row()
        super().mouseMoveEvent(event)
        if self.currentIndex().row() != previous_row and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._select_row(self.currentIndex().row(), extend=True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        current, header = self.currentIndex(), self.horizontalHeader()
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_requested.emit()
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            self.range_selected.emit(0, self.model().rowCount() - 1)
        elif event.key() == Qt.Key.Key_Space and current.isValid():
            self.row_toggled.emit(current.row())
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and current.isValid():
            ascending, descending = Qt.SortOrder.AscendingOrder, Qt.SortOrder.DescendingOrder
            is_ascending = (header.sortIndicatorSection(), header.sortIndicatorOrder()) == (current.column(), ascending)
            header.setSortIndicator(current.column(), descending if is_ascending else ascending)
        else:
            super().keyPressEvent(event)
            row = self.currentIndex().row()
            if row != current.row() and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                self._select_row(row, bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))

    def _select_row(self, row: int, extend: bool) -> None:
        if not extend:
            self._anchor_row = row
        self.range_selected.emit(*sorted((self._anchor_row, row)))
