"""The first rows of a table, as they were read."""

from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QPalette

from modescope.engine.data.table import Role, format_exact_number
from modescope.gui.dialogs.roles import ItemDataRole, RolesModel
from modescope.gui.widgets.models import ModelIndex

MAX_PREVIEW_ROWS = 200


class PreviewModel(QAbstractTableModel):
    """Shows parsed numbers instead of their source text, so that a wrong decimal separator is visible."""

    def __init__(self, roles: RolesModel) -> None:
        super().__init__(roles)
        self._roles_model = roles
        roles.modelAboutToBeReset.connect(self.beginResetModel)
        roles.modelReset.connect(self.endResetModel)
        roles.roles_changed.connect(self._emit_data_changed)

    def rowCount(self, parent: ModelIndex | None = None) -> int:
        return min(len(self._roles_model.columns[0]), MAX_PREVIEW_ROWS) if self._roles_model.columns else 0

    def columnCount(self, parent: ModelIndex | None = None) -> int:
        return len(self._roles_model.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = ItemDataRole.DisplayRole) -> object:
        if role != ItemDataRole.DisplayRole:
            return None
        return self._roles_model.columns[section].name if orientation is Qt.Orientation.Horizontal else section + 1

    def data(self, index: ModelIndex, role: int = ItemDataRole.DisplayRole) -> object:
        column, column_role = self._roles_model.columns[index.column()], self._roles_model.roles[index.column()]
        number = ""
        if column.numbers is not None and column_role in (Role.COORDINATE, Role.WEIGHT):
            number = format_exact_number(float(column.numbers[index.row()]))
        if role == ItemDataRole.DisplayRole:
            return number or column.get_text(index.row())
        if role == ItemDataRole.TextAlignmentRole and column.numbers is not None:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role == ItemDataRole.ForegroundRole and not number and column_role is not Role.CLASS:
            return QPalette().placeholderText()
        return None

    def _emit_data_changed(self) -> None:
        self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, self.columnCount() - 1))
