"""A table's columns as a list, with a choice of one role for each."""

from collections.abc import Iterable

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QObject,
    QRectF,
    QSortFilterProxyModel,
    Qt,
    Signal,
)
from PySide6.QtGui import QKeyEvent, QPainter, QPen
from PySide6.QtWidgets import (
    QApplication,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from modescope.engine.data.table import Column, Role
from modescope.gui.widgets.models import ModelIndex

ItemDataRole = Qt.ItemDataRole

ROLE_TOOLTIPS = {
    Role.COORDINATE: "The points are clustered on these columns",
    Role.CLASS: "Known groups, which the clusters are compared with. They never affect the clusters.",
    Role.WEIGHT: "How much each row counts: a weight of 2 is like two equal rows",
    Role.PASSTHROUGH: "Not used, but kept in the table and in exported files",
}
ROLE_BY_SECTION = dict(enumerate(ROLE_TOOLTIPS, 1))
"""The name section precedes these, and the sample values follow them."""
VALUES_SECTION = len(ROLE_BY_SECTION) + 1
_PREVIEW_VALUE_COUNT, _NAME_WIDTH_CHARACTERS = 5, 24
_RING_RADIUS, _DOT_RADIUS = 6.0, 3.0


class RolesModel(QAbstractTableModel):
    roles_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.columns: tuple[Column, ...] = ()
        self.roles: list[Role] = []
        self._role_overrides: dict[str, Role] = {}

    def load_columns(self, columns: tuple[Column, ...], roles: Iterable[Role]) -> None:
        """Replace the columns. A user-assigned role is kept for a column of the same name, if it is still allowed."""
        self.beginResetModel()
        self.columns, self.roles = columns, list(roles)
        for row, column in enumerate(columns):
            if column.name in self._role_overrides and self._is_role_allowed(row, self._role_overrides[column.name]):
                self.roles[row] = self._role_overrides[column.name]
        self.endResetModel()

    def assign_role(self, rows: Iterable[int], role: Role) -> None:
        """Assign `role` to the `rows` that allow it. A new weight column replaces the previous one."""
        allowed_rows = [row for row in rows if self._is_role_allowed(row, role)]
        changes = dict.fromkeys(allowed_rows, role)
        if allowed_rows and role is Role.WEIGHT:
            changes = {row: Role.PASSTHROUGH for row, old_role in enumerate(self.roles) if old_role is role} | {
                allowed_rows[0]: role
            }
        for row, new_role in changes.items():
            self.roles[row] = self._role_overrides[self.columns[row].name] = new_role
        if changes:
            self.dataChanged.emit(self.index(0, 0), self.index(len(self.roles) - 1, VALUES_SECTION))
            self.roles_changed.emit()

    def rowCount(self, parent: ModelIndex | None = None) -> int:
        return len(self.columns)

    def columnCount(self, parent: ModelIndex | None = None) -> int:
        return VALUES_SECTION + 1

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = ItemDataRole.DisplayRole) -> object:
        if orientation is Qt.Orientation.Horizontal:
            if role == ItemDataRole.DisplayRole:
                return (
                    ROLE_BY_SECTION[section].title()
                    if section in ROLE_BY_SECTION
                    else "First values"
                    if section
                    else "Column"
                )
            if role == ItemDataRole.ToolTipRole and section in ROLE_BY_SECTION:
                return ROLE_TOOLTIPS[ROLE_BY_SECTION[section]]
            if role == ItemDataRole.TextAlignmentRole and section not in ROLE_BY_SECTION:
                return Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
        return None

    def data(self, index: ModelIndex, role: int = ItemDataRole.DisplayRole) -> object:
        """For a role cell, UserRole is whether it is checked, or None if the column does not allow that role."""
        row, column, cell_role = index.row(), self.columns[index.row()], ROLE_BY_SECTION.get(index.column())
        if cell_role is None:
            if role != ItemDataRole.DisplayRole:
                return None
            values = (column.get_text(value_index) for value_index in range(min(len(column), _PREVIEW_VALUE_COUNT)))
            return " · ".join(values) if index.column() else column.name
        if role == ItemDataRole.UserRole and self._is_role_allowed(row, cell_role):
            return self.roles[row] is cell_role
        if role == ItemDataRole.ToolTipRole:
            return (
                ROLE_TOOLTIPS[cell_role]
                if self._is_role_allowed(row, cell_role)
                else f"A column of text cannot be a {cell_role}"
            )
        if role == ItemDataRole.AccessibleTextRole:
            return f"{cell_role}, {'chosen' if self.roles[row] is cell_role else 'not chosen'}"
        return None

    def _is_role_allowed(self, row: int, role: Role) -> bool:
        return self.columns[row].numbers is not None or role in (Role.CLASS, Role.PASSTHROUGH)


class RadioDelegate(QStyledItemDelegate):
    """Paints a role's cell as a radio button. Real ones would be slow for thousands of columns."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        super().paint(painter, option, index)
        is_checked = index.data(ItemDataRole.UserRole)
        if is_checked is None:
            return
        # The style's indicator is invisible on a dark background, and looks checked in a selected row.
        brush = option.palette.highlight() if is_checked else option.palette.placeholderText()
        if option.state & QStyle.StateFlag.State_Selected:
            brush = option.palette.highlightedText()
        centre = QRectF(option.rect).center()
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(brush, 1.5 if is_checked else 1.0))
        painter.drawEllipse(centre, _RING_RADIUS, _RING_RADIUS)
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.drawRoundedRect(option.rect.adjusted(2, 2, -2, -2), _DOT_RADIUS, _DOT_RADIUS)
        if is_checked:
            painter.setBrush(brush)
            painter.drawEllipse(centre, _DOT_RADIUS, _DOT_RADIUS)
        painter.restore()


class RolesView(QTableView):
    """A click or Space assigns the role of the current cell."""

    def __init__(self, roles: RolesModel) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.setAlternatingRowColors(True)
        self.setTabKeyNavigation(False)
        self._roles_model = roles
        self._filter_model = QSortFilterProxyModel(self)
        self._filter_model.setFilterCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self._filter_model.setSourceModel(roles)
        self.setModel(self._filter_model)
        self.setItemDelegate(RadioDelegate(self))
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setToolTip("Click a circle to give a column its role, or move to it with the arrow keys and press Space")
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() * 3 // 2)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSectionsClickable(False)
        header.setStretchLastSection(True)
        header.resizeSection(0, _NAME_WIDTH_CHARACTERS * self.fontMetrics().averageCharWidth())
        for section in ROLE_BY_SECTION:
            header.resizeSection(section, max(map(header.sectionSizeHint, ROLE_BY_SECTION)))
        self.clicked.connect(self._assign_role_at)

    def set_name_filter(self, text: str) -> None:
        self._filter_model.setFilterFixedString(text)

    def assign_role_to_selection(self, role: Role) -> None:
        ranges = self.selectionModel().selection()
        rows = sorted({row for span in ranges.toList() for row in range(span.top(), span.bottom() + 1)})
        self._roles_model.assign_role(
            [self._filter_model.mapToSource(self._filter_model.index(row, 0)).row() for row in rows], role
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            self._assign_role_at(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def _assign_role_at(self, index: QModelIndex) -> None:
        selection_modifiers = Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.ControlModifier
        if index.column() in ROLE_BY_SECTION and not QApplication.keyboardModifiers() & selection_modifiers:
            self._roles_model.assign_role(
                [self._filter_model.mapToSource(index).row()], ROLE_BY_SECTION[index.column()]
            )
