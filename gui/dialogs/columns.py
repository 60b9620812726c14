"""Column roles and scaling: the base class shared with ImportDialog, and the dialog for the open dataset."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from modescope.engine.core.formatting import format_count
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.edits import describe_skipped_rows, reassign_roles
from modescope.engine.data.roles import have_different_units
from modescope.engine.data.table import Role
from modescope.gui.controllers.session import Session
from modescope.gui.dialogs.form import Dialog
from modescope.gui.dialogs.roles import ROLE_TOOLTIPS, RolesModel, RolesView
from modescope.gui.widgets.labels import make_plain_label
from modescope.gui.widgets.number_format import build_integer_format
from modescope.gui.workers.errors import format_error
from modescope.gui.workers.worker import Job, Worker


def _rebuild_dataset(
    dataset: Dataset, roles: tuple[Role, ...], standardise: bool | None, component_count: int | None
) -> Dataset:
    """Return `dataset` with new `roles`. If `standardise` is None, standardise when the coordinates' units differ."""
    if standardise is None:
        columns = zip(dataset.table.columns, roles, strict=True)
        standardise = have_different_units([column for column, role in columns if role is Role.COORDINATE])
    rebuilt = reassign_roles(dataset, roles, standardise, component_count)
    if len(rebuilt.skipped_rows) and not len(rebuilt):
        raise ValueError("No row has a number in every chosen column.")
    return rebuilt


def _get_dataset_options(dataset: Dataset) -> tuple[tuple[Role, ...], bool, int | None]:
    return dataset.roles, dataset.transform.is_standardised, dataset.transform.component_count


class DatasetDialog(Dialog):
    """Rebuilds the dataset at each change, to show its size or the error before the dialog is accepted."""

    def __init__(self, parent: QWidget, worker: Worker, title: str, accept_text: str, tooltip: str) -> None:
        super().__init__(parent, title, accept_text, tooltip)
        self._worker = worker
        self._base_dataset: Dataset | None = None
        self.dataset: Dataset | None = None
        """The result of the current options, or None until it is computed."""
        self._is_accept_pending = self._is_scaling_overridden = False
        self.roles_model = RolesModel(self)
        self.roles_view = RolesView(self.roles_model)
        self.summary_label = make_plain_label(wrap=True)
        self._standardise_checkbox = QCheckBox("Standardi&se the coordinates")
        self._standardise_checkbox.setToolTip(
            "Give each coordinate the same spread, as is needed when their units differ. "
            "Axes and exports keep the original units."
        )
        self._pca_checkbox = QCheckBox("Cluster on &principal components:")
        self._pca_checkbox.setToolTip("Keep only the directions in which the points spread the most")
        self._component_count_field = self.create_number_field(
            "Number of principal components", build_integer_format(1, 2), 2
        )
        self._component_count_field.setToolTip("How many directions to keep")
        self.columns_panel = self._build_columns_panel()
        self.roles_model.roles_changed.connect(self._update_dataset)
        self._standardise_checkbox.clicked.connect(self._override_scaling)
        self._pca_checkbox.clicked.connect(self._update_dataset)
        self._component_count_field.value_entered.connect(self._update_dataset)
        self.finished.connect(worker.cancel)

    def load_dataset(self, dataset: Dataset) -> None:
        """Set the base dataset, keeping the user's overrides."""
        self._base_dataset = dataset
        self.roles_model.load_columns(dataset.table.columns, dataset.roles)
        if dataset.transform.components is not None:
            self._pca_checkbox.setChecked(True)
            self._component_count_field.set_value(dataset.transform.components.shape[1])
        self._update_dataset()

    def start_job[T](self, text: str, task: Callable[[], T], on_result: Callable[[T], None]) -> None:
        """Run `task` in the worker. `on_result` must eventually set `dataset`."""
        self.dataset = None
        self.accept_button.setEnabled(True)
        self.summary_label.setText(text)
        self._worker.replace_jobs(Job(task, on_result, self.show_error))

    def show_error(self, error: Exception) -> None:
        self._is_accept_pending = False
        self.accept_button.setEnabled(False)
        self.summary_label.setText(f"⚠ {format_error(error)}")

    def accept(self) -> None:
        if self.dataset is None:
            self._is_accept_pending = self.accept_button.isEnabled()
        else:
            self._is_accept_pending = False
            super().accept()

    def _build_columns_panel(self) -> QWidget:
        search_box = QLineEdit(placeholderText="Find columns", clearButtonEnabled=True)
        search_box.setToolTip("List only the columns whose names hold this text")
        search_box.textChanged.connect(self.roles_view.set_name_filter)
        role_buttons_layout = QHBoxLayout()
        role_buttons_layout.addWidget(QLabel("Make the selected columns"))
        for role, text in ((Role.COORDINATE, "&Coordinates"), (Role.CLASS, "C&lasses"), (Role.PASSTHROUGH, "Ca&rried")):
            button = QPushButton(text, autoDefault=False)
            button.setToolTip(ROLE_TOOLTIPS[role])
            button.clicked.connect(lambda _=False, role=role: self.roles_view.assign_role_to_selection(role))
            role_buttons_layout.addWidget(button)
        role_buttons_layout.addStretch()
        pca_layout = QHBoxLayout()
        pca_layout.addWidget(self._pca_checkbox)
        pca_layout.addWidget(self._component_count_field)
        pca_layout.addStretch()
        panel = QWidget()
        layout = QVBoxLayout(panel)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(search_box)
        layout.addWidget(self.roles_view, 1)
        layout.addLayout(role_buttons_layout)
        layout.addWidget(self._standardise_checkbox)
        layout.addLayout(pca_layout)
        layout.addWidget(self.input_error_label)
        return panel

    def _update_pca_controls(self) -> None:
        coordinate_count = self.roles_model.roles.count(Role.COORDINATE)
        self._pca_checkbox.setEnabled(coordinate_count > 1)
        self._component_count_field.setEnabled(coordinate_count > 1 and self._pca_checkbox.isChecked())
        max_count = max(coordinate_count, 2)
        self._component_count_field.number_format = build_integer_format(1, max_count)
        if self._component_count_field.value > max_count:
            self._component_count_field.set_value(max_count)

    def _override_scaling(self) -> None:
        self._is_scaling_overridden = True
        self._update_dataset()

    def _update_dataset(self) -> None:
        assert self._base_dataset is not None
        self._update_pca_controls()
        roles = tuple(self.roles_model.roles)
        has_same_axes = [role is Role.COORDINATE for role in roles] == [
            role is Role.COORDINATE for role in self._base_dataset.roles
        ]
        standardise = self._base_dataset.transform.is_standardised if has_same_axes else None
        if self._is_scaling_overridden:
            standardise = self._standardise_checkbox.isChecked()
        uses_pca = self._pca_checkbox.isChecked() and roles.count(Role.COORDINATE) > 1
        component_count = int(self._component_count_field.value) if uses_pca else None
        if (roles, standardise, component_count) == _get_dataset_options(self._base_dataset):
            self._worker.cancel()
            self._show_dataset(self._base_dataset)
        else:
            self.start_job(
                "Working…",
                partial(_rebuild_dataset, self._base_dataset, roles, standardise, component_count),
                self._show_dataset,
            )

    def _show_dataset(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.accept_button.setEnabled(True)
        self._standardise_checkbox.setChecked(dataset.transform.is_standardised)
        size = f"{format_count(len(dataset), 'point')} in {format_count(dataset.cloud.points.shape[1], 'dimension')}."
        self.summary_label.setText(f"{size} {describe_skipped_rows(dataset) or ''}".strip())
        if self._is_accept_pending:
            self.accept()


class ColumnsDialog(DatasetDialog):
    def __init__(self, parent: QWidget, worker: Worker, session: Session) -> None:
        super().__init__(parent, worker, "Columns", "&Apply", "Cluster with these columns. Your edits are kept.")
        self._session = session
        layout = QVBoxLayout(self)
        layout.addWidget(self.columns_panel, 1)
        layout.addWidget(self.summary_label)
        layout.addWidget(self.button_box)
        self.resize(720, 540)
        self.load_dataset(session.document.dataset)
        # A running file task may still change the points.
        for signal in (session.document.dataset_replaced, session.document.points_changed):
            signal.connect(self._reject_if_visible)
        self.accepted.connect(self._apply_dataset)

    def _reject_if_visible(self) -> None:
        if self.isVisible():
            self.reject()

    def _apply_dataset(self) -> None:
        assert self.dataset is not None
        if _get_dataset_options(self.dataset) != _get_dataset_options(self._session.document.dataset):
            self._session.document.replace_dataset(self.dataset, "Change columns")
            if note := describe_skipped_rows(self.dataset):
                self._session.message_posted.emit(note)
