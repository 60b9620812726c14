"""The dialog for entering the bandwidth matrix H, or a width for each axis."""

import math
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTableView, QVBoxLayout, QWidget

from modescope.engine.core.types import Floats
from modescope.engine.data.dataset import Dataset
from modescope.engine.density.bandwidth import decompose_bandwidth_matrix
from modescope.engine.scene.projection import get_axis_names
from modescope.gui.dialogs.form import Dialog
from modescope.gui.widgets.labels import make_plain_label
from modescope.gui.widgets.models import ModelIndex
from modescope.gui.widgets.number_format import format_number, parse_number

_HELP_TEXT = "In the columns' own units. A width is the root of H's diagonal entry. H stays symmetric as you type."


class _MatrixModel(QAbstractTableModel):
    """A column of widths, then H."""

    validated = Signal(str)
    """The validation error of the last entry, or an empty string."""

    def __init__(self, matrix: Floats, names: list[str], parent: QWidget) -> None:
        super().__init__(parent)
        self.matrix, self._names = matrix, names

    def rowCount(self, parent: ModelIndex | None = None) -> int:
        return len(self._names)

    def columnCount(self, parent: ModelIndex | None = None) -> int:
        return len(self._names) + 1

    def flags(self, index: ModelIndex) -> Qt.ItemFlag:
        return super().flags(index) | Qt.ItemFlag.ItemIsEditable

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        if orientation == Qt.Orientation.Vertical:
            return self._names[section]
        return f"H: {self._names[section - 1]}" if section else "Width"

    def data(self, index: ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return None
        row, column = index.row(), index.column() - 1
        return format_number(self.matrix[row, column] if column >= 0 else math.sqrt(self.matrix[row, row]), 6)

    def setData(self, index: ModelIndex, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        row, column = index.row(), index.column() - 1
        # Closing an editor unchanged must not replace a computed entry with its rounded text.
        if value == self.data(index):
            self.validated.emit("")
            return True
        try:
            number = parse_number(str(value))
            if number <= 0 and column in (-1, row):
                raise ValueError("A width, and an entry on H's diagonal, must be positive.")
        except ValueError as error:
            self.validated.emit(str(error))
            return False
        self.validated.emit("")
        if column >= 0:
            self.matrix[row, column] = self.matrix[column, row] = number
        else:
            factor = number / math.sqrt(self.matrix[row, row])
            self.matrix[row] *= factor
            self.matrix[:, row] *= factor
        self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, self.rowCount()))
        return True


class BandwidthMatrixDialog(Dialog):
    matrix_entered = Signal(object)
    """H, in the space in which the points are clustered."""

    def __init__(self, dataset: Dataset, matrix: Floats, parent: QWidget) -> None:
        super().__init__(parent, "Bandwidth matrix H", "Apply", "Cluster with this matrix")
        scale = dataset.transform.scale if dataset.transform.components is None else np.ones(len(matrix))
        self._unit_scale = np.outer(scale, scale)
        self._model = _MatrixModel(matrix * self._unit_scale, get_axis_names(dataset, False), self)
        self.table = QTableView()
        self.table.setToolTip("Type over a number to change it")
        self.table.setModel(self._model)
        self.table.setTabKeyNavigation(False)
        self.table.setEditTriggers(self.table.editTriggers() | QTableView.EditTrigger.SelectedClicked)
        self.table.setCurrentIndex(self._model.index(0, 0))
        self.table.horizontalHeader().setMinimumSectionSize(self.fontMetrics().horizontalAdvance("-0.000000000"))
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.setMinimumSize(min(130 + 110 * (len(matrix) + 1), 800), min(60 + 32 * len(matrix), 400))
        self.error_label = make_plain_label(wrap=True)
        self._model.validated.connect(self.error_label.setText)
        layout = QVBoxLayout(self)
        for widget in (make_plain_label(_HELP_TEXT, "quiet", wrap=True), self.table, self.error_label, self.button_box):
            layout.addWidget(widget)

    def accept(self) -> None:
        matrix = self._model.matrix / self._unit_scale
        try:
            decompose_bandwidth_matrix(matrix)
        except ValueError as error:
            self.error_label.setText(str(error))
            return
        self.matrix_entered.emit(matrix)
        super().accept()
