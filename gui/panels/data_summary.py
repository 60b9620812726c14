"""A summary of the dataset, and the selectors for the view's axes."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from modescope.engine.core.formatting import format_count
from modescope.engine.data.column_names import find_common_unit
from modescope.engine.data.dataset import MAX_VIEW_COMPONENTS
from modescope.engine.data.table import Role
from modescope.engine.scene.projection import get_axis_names
from modescope.gui.controllers.session import Session
from modescope.gui.panels.controls import make_narrow_combo_box
from modescope.gui.widgets.buttons import make_button
from modescope.gui.widgets.labels import make_plain_label
from modescope.gui.workers.worker import Job


class DataSummary(QWidget):
    def __init__(self, session: Session, columns_action: QAction) -> None:
        super().__init__()
        self._session, self._worker = session, session.create_worker()
        self._document = document = session.document
        self._requested_view = document.view
        self.summary_label = make_plain_label(style_name="quiet", wrap=True)
        columns = make_button(
            QPushButton, "Columns…", "Choose the columns to cluster on, their roles and their scaling"
        )
        columns.clicked.connect(columns_action.trigger)
        self.axis_boxes = make_narrow_combo_box(), make_narrow_combo_box()
        self._axis_selector = QWidget()
        axis_layout = QHBoxLayout(self._axis_selector)
        axis_layout.setContentsMargins(0, 0, 0, 0)
        for box_index, (box, arrow, name) in enumerate(
            zip(self.axis_boxes, "→↑", ("Horizontal", "Vertical"), strict=True)
        ):
            box.setAccessibleName(f"{name} axis")
            box.setToolTip(f"{name} axis: a column or a principal component. It changes the view, not the clusters.")
            box.activated.connect(lambda _, box_index=box_index: self._select_axis(box_index))
            axis_layout.addWidget(make_plain_label(arrow))
            axis_layout.addWidget(box, stretch=1)
        top = QHBoxLayout()
        top.addWidget(self.summary_label, stretch=1)
        top.addWidget(columns, alignment=Qt.AlignmentFlag.AlignTop)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(top)
        layout.addWidget(self._axis_selector)
        document.dataset_replaced.connect(self._worker.cancel)
        document.dataset_replaced.connect(self._populate_axis_boxes)
        document.analyses_changed.connect(self._update_summary)
        document.view_changed.connect(self._update_axis_boxes)
        self._populate_axis_boxes()
        self._update_summary()

    def _update_summary(self) -> None:
        dataset, analysis = self._document.dataset, self._document.analysis
        names, total = [column.name for column in dataset.get_columns(Role.COORDINATE)], len(dataset.roles)
        text = format_count(total, "column") if len(names) == total else f"{len(names):,} of {total:,} columns"
        if dataset.transform.is_standardised:
            text += ", standardised: σ is in standard deviations"
        elif unit := find_common_unit(names):
            text += f": σ is in {unit}"
        if dataset.transform.components is not None:
            text += f", on {format_count(dataset.transform.components.shape[1], 'principal component')}"
        if dataset.cloud.weights is not None:
            text += ", weighted" if analysis.method.uses_weights else f". {analysis.method.title} ignores the weights"
        if len(dataset.skipped_rows):
            text += f". {format_count(len(dataset.skipped_rows), 'row')} skipped"
        if analysis.max_samples is not None:
            text += f". Fitted to a sample of {analysis.max_samples:,}"
        self.summary_label.setText(f"{text}.")

    def _populate_axis_boxes(self) -> None:
        dataset = self._document.dataset
        self._axis_options = [(False, axis) for axis in range(len(self._document.plane.basis))]
        names = get_axis_names(dataset, False)
        if dataset.transform.components is None:
            components = get_axis_names(dataset, True)[:MAX_VIEW_COMPONENTS]
            self._axis_options += [(True, axis) for axis in range(len(components))]
            names += components
        for box in self.axis_boxes:
            box.clear()
            box.addItems(names)
            box.view().setMinimumWidth(min(box.view().sizeHintForColumn(0) + 30, 400))
        self._axis_selector.setVisible(self._document.plane.has_hidden_dimensions)
        self._update_axis_boxes()

    def _update_axis_boxes(self) -> None:
        view = self._document.view
        for box, axis in zip(self.axis_boxes, view.axes, strict=True):
            option = view.on_components, axis
            box.setCurrentIndex(self._axis_options.index(option) if option in self._axis_options else axis)

    def _select_axis(self, box_index: int) -> None:
        """Also update the other axis, so that the two differ and are both columns or both components."""
        view = self._requested_view if self._worker.is_busy else self._document.view
        on_components, axis = self._axis_options[self.axis_boxes[box_index].currentIndex()]
        other = view.axes[1 - box_index] if on_components == view.on_components else 1 - box_index
        if other == axis:
            other = view.axes[box_index] if on_components == view.on_components else box_index
        dataset, axes = self._document.dataset, (other, axis) if box_index else (axis, other)

        def apply_view(_: object = None) -> None:
            self._document.change_view(axes=axes, on_components=on_components)

        self._worker.cancel()
        self._requested_view = replace(view, axes=axes, on_components=on_components)
        if on_components:
            self._worker.enqueue_job(Job(lambda: dataset.leading_components, apply_view, self._session.report_error))
        else:
            apply_view()
