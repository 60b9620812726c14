"""Every row of the data with its cluster, linked to the selection on the canvas."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QAbstractItemView, QComboBox

from modescope.engine.core.formatting import format_count
from modescope.engine.core.types import Indices, Mask
from modescope.engine.data.edits import compute_row_ids
from modescope.engine.data.table import Role
from modescope.gui.controllers.session import Session
from modescope.gui.controllers.staleness import StalenessTracker
from modescope.gui.tabs.base import NO_POINTS_MESSAGE, Tab
from modescope.gui.tabs.table.row_query import (
    CLUSTER_COLUMN,
    ROW_NUMBER_COLUMN,
    RowFilter,
    SortSpec,
    depends_on_clusters,
    query_row_ids,
)
from modescope.gui.tabs.table.rows import RowsModel, RowsView
from modescope.gui.workers.async_value import AsyncValue
from modescope.gui.workers.worker import Job

_EMPTY_FILTER_MESSAGES = {
    RowFilter.ALL: NO_POINTS_MESSAGE,
    RowFilter.SELECTED: "No point is selected. Click one on the canvas, or draw a loop around some.",
    RowFilter.SKIPPED: "No row was skipped: each has all the numbers that are clustered on.",
    RowFilter.DISAGREEING: "Every point is in the cluster that is matched to its class.",
}
_NO_CLASSES_MESSAGE = (
    "There are no reference classes to disagree with. Give their column the role “class”, under Columns."
)
# Columns are sized from a few rows. Past the first screens of a very wide table, they keep the default width.
_MEASURED_ROW_COUNT, _MAX_MEASURED_COLUMNS = 12, 40
_CELL_PADDING, _HEADER_PADDING, _MAX_COLUMN_WIDTH = 28, 36, 260


class TableTab(Tab):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._row_ids: AsyncValue[Indices] = self.create_async_value(low_priority=False)
        self._copy_worker = session.create_worker()
        self._synced_selection: Indices | None = None
        """The document's selection from which the model's `selection_mask` was built."""
        self._external_selection_count = 0
        """Counts the selections made elsewhere. One made here must not change which rows are listed."""
        self._should_scroll_to_selection, self._has_sized_columns = True, False
        self.model = RowsModel(self.document.dataset, StalenessTracker(self.document, self))
        self.view = RowsView(self.model)
        self.model.cluster_staleness.changed.connect(lambda _: self.view.viewport().update())
        self.view.setAccessibleName("Rows of the data")
        self.view.setToolTip(
            "Click a row to select its point. Shift extends the selection, and Space adds or drops a row."
        )
        self.view.range_selected.connect(self._select_range)
        self.view.row_toggled.connect(self._toggle_row)
        self.view.copy_requested.connect(self.copy_rows)
        self.view.horizontalHeader().sortIndicatorChanged.connect(self._handle_query_change)
        self.filter_box = QComboBox()
        self.filter_box.addItems(list(RowFilter))
        self.filter_box.setAccessibleName("Rows to list")
        self.filter_box.setToolTip(
            "<qt>Which rows to list. Skipped rows lack a number that is clustered on. Disagreeing rows are noise, "
            "or lie outside the one cluster that is matched to their reference class.</qt>"
        )
        self.filter_box.currentIndexChanged.connect(self._handle_query_change)
        self.header_layout.addWidget(self.filter_box)
        self.copy_button = self.add_button(
            "Copy",
            "Copy the selected rows, or with none selected all that are listed, for a spreadsheet",
            self.copy_rows,
        )
        self.body_layout.setContentsMargins(0, 0, 0, 0)
        self.body_layout.addWidget(self.view)

    @property
    def is_busy(self) -> bool:
        return super().is_busy or self._copy_worker.is_busy

    def reset_state(self) -> None:
        self.model.result, self._synced_selection, self._has_sized_columns = None, None, False
        self.model.set_rows(self.document.dataset, self.document.dataset.ids[:0])
        self.view.horizontalHeader().setSortIndicator(ROW_NUMBER_COLUMN, Qt.SortOrder.AscendingOrder)
        self.filter_box.setCurrentText(RowFilter.ALL)
        super().reset_state()

    def refresh(self) -> None:
        model, dataset, row_filter = self.model, self.document.dataset, RowFilter(self.filter_box.currentText())
        model.dataset, model.theme = dataset, self.session.theme
        model.result = None if self.session.controller.error else self.session.controller.latest_result
        self.view.apply_theme(model.theme)
        self._sync_selection()
        if self.can_process_all_points:
            self._request_rows(row_filter)
        if (ids := self._row_ids.value) is not None and ids is not model.row_ids:
            self._set_rows(ids)
        self._update_staleness(row_filter)
        self.copy_button.setEnabled(len(model.row_ids) > 0)
        if len(model.row_ids) and not self._row_ids.error:
            self._show_rows(row_filter)
        elif self._row_ids.error or self._row_ids.is_busy:
            self.show_notice(self._row_ids.error or "")
        elif row_filter is RowFilter.DISAGREEING and (model.result is None or not dataset.get_columns(Role.CLASS)):
            self.show_notice(self.describe_missing_result() if dataset.get_columns(Role.CLASS) else _NO_CLASSES_MESSAGE)
        else:
            self.show_notice(_EMPTY_FILTER_MESSAGES[row_filter], is_result=True)

    def copy_rows(self) -> None:
        self._sync_selection()
        dataset, final_result, listed_ids, selection_mask = (
            self.document.dataset,
            self.session.controller.final_result,
            self.model.row_ids,
            self.model.selection_mask,
        )
        clustering = None if final_result is None else final_result.fit.clustering
        row_filter, sort_spec = RowFilter(self.filter_box.currentText()), self.model.sort_spec
        if final_result is None and row_filter is RowFilter.DISAGREEING:
            self.status_posted.emit("Nothing was copied: the disagreeing rows depend on clusters that are not final.")
            return

        def format_rows() -> tuple[int, str]:
            from modescope.gui.tabs.table.clipboard import format_rows_as_tsv

            ids = listed_ids[np.isin(listed_ids, compute_row_ids(dataset))]
            if depends_on_clusters(row_filter, sort_spec):
                # The list on screen may be that of an earlier result.
                ids = query_row_ids(
                    dataset,
                    None if final_result is None else final_result.colouring,
                    np.sort(ids),
                    row_filter,
                    sort_spec,
                )
            selected_ids = ids[np.isin(ids, np.flatnonzero(selection_mask))]
            ids = selected_ids if len(selected_ids) else ids
            return len(ids), format_rows_as_tsv(dataset, clustering, ids)

        def set_clipboard(copied: tuple[int, str]) -> None:
            QGuiApplication.clipboard().setText(copied[1])
            suffix = "" if final_result else ", without clusters, since those are not final"
            self.status_posted.emit(f"Copied {format_count(copied[0], 'row')}{suffix}.")

        self._copy_worker.replace_jobs(Job(format_rows, set_clipboard, self.session.report_error))

    # Listing

    def _handle_query_change(self) -> None:
        header = self.view.horizontalHeader()
        self.model.sort_spec = SortSpec(
            header.sortIndicatorSection(), header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
        )
        header.viewport().update()
        self._should_scroll_to_selection = False
        self.view.scrollToTop()
        self.schedule_refresh()

    def _request_rows(self, row_filter: RowFilter) -> None:
        dataset, selection, sort_spec = self.document.dataset, self.document.selection, self.model.sort_spec
        result = self.model.result
        colouring = result.colouring if result and depends_on_clusters(row_filter, sort_spec) else None
        key = (
            dataset,
            colouring,
            row_filter,
            sort_spec,
            row_filter is RowFilter.SELECTED and self._external_selection_count,
        )
        self._row_ids.request_value(key, lambda: query_row_ids(dataset, colouring, selection, row_filter, sort_spec))

    def _update_staleness(self, row_filter: RowFilter) -> None:
        """Dim every row if the clusters decide which rows are listed or their order, else only the cluster column."""
        is_stale, uses_clusters = (
            self.session.controller.is_stale,
            depends_on_clusters(row_filter, self.model.sort_spec),
        )
        is_outdated = not (self.can_process_all_points and self._row_ids.is_current)
        self.staleness.update_state(uses_clusters and is_stale, uses_clusters and is_outdated, self._row_ids.value)
        self.model.cluster_staleness.update_state(is_stale and not uses_clusters)

    def _set_rows(self, ids: Indices) -> None:
        if np.array_equal(ids, self.model.row_ids):
            self.model.row_ids = ids
            return
        column = self.view.currentIndex().column()
        self.model.set_rows(self.document.dataset, ids)
        if column >= 0 and len(ids):
            self.view.setCurrentIndex(self.model.index(max(self.view.rowAt(0), 0), column))
        if not self._has_sized_columns and len(ids):
            self._has_sized_columns = True
            self._resize_columns(ids)

    def _resize_columns(self, ids: Indices) -> None:
        measure_text = self.view.fontMetrics().horizontalAdvance
        sample_ids = ids[np.linspace(0, len(ids) - 1, _MEASURED_ROW_COUNT).astype(np.int64)].tolist()
        for column in range(min(self.model.columnCount(), _MAX_MEASURED_COLUMNS)):
            texts = (
                ["●  000, outlier"]
                if column == CLUSTER_COLUMN
                else [self.model.get_cell_text(row_id, column) for row_id in sample_ids]
            )
            header_width = measure_text(self.model.headerData(column, Qt.Orientation.Horizontal)) + _HEADER_PADDING
            self.view.setColumnWidth(
                column, min(max(header_width, max(map(measure_text, texts)) + _CELL_PADDING), _MAX_COLUMN_WIDTH)
            )

    def _show_rows(self, row_filter: RowFilter) -> None:
        dataset, listed_count = self.document.dataset, len(self.model.row_ids)
        total = len(dataset) + len(dataset.skipped_rows)
        parts = [
            format_count(total, "row") if listed_count == total else f"{listed_count:,} of {format_count(total, 'row')}"
        ]
        if len(dataset.skipped_rows) and row_filter is RowFilter.ALL:
            parts.append(f"{len(dataset.skipped_rows):,} skipped")
        if len(self.document.selection):
            parts.append(f"{len(self.document.selection):,} selected")
        self.show_body("Listing…" if self._row_ids.is_busy and not self.document.is_in_gesture else " · ".join(parts))
        if self._should_scroll_to_selection and not self._row_ids.is_busy and self.can_process_all_points:
            self._should_scroll_to_selection = False
            self._scroll_to_selection()
        self.view.viewport().update()

    # Selecting

    def _sync_selection(self) -> None:
        if self._synced_selection is not self.document.selection:
            self._synced_selection = self.document.selection
            self.model.selection_mask = self._build_selection_mask(self._synced_selection)
            self._external_selection_count += 1
            self._should_scroll_to_selection = True

    def _scroll_to_selection(self) -> None:
        selection_mask = np.append(self.model.selection_mask, False).take(self.model.row_ids, mode="clip")
        top, bar = max(self.view.rowAt(0), 0), self.view.verticalScrollBar()
        if selection_mask.any() and not selection_mask[top : top + bar.pageStep()].any():
            index = self.model.index(int(selection_mask.argmax()), max(self.view.columnAt(0), 0))
            self.view.scrollTo(index, QAbstractItemView.ScrollHint.PositionAtCenter)

    def _build_selection_mask(self, ids: Indices) -> Mask:
        # A drawn point that has just been erased may still be listed.
        mask = np.zeros(max(self.document.dataset.next_id, int(ids.max(initial=0)) + 1), np.bool_)
        mask[ids] = True
        return mask

    def _select_range(self, first: int, last: int) -> None:
        self._apply_selection_mask(self._build_selection_mask(self.model.row_ids[first : last + 1]))

    def _toggle_row(self, row: int) -> None:
        self._sync_selection()
        mask = self._build_selection_mask(
            np.append(np.flatnonzero(self.model.selection_mask), row_id := self.model.row_ids[row])
        )
        mask[row_id] = not (row_id < len(self.model.selection_mask) and self.model.selection_mask[row_id])
        self._apply_selection_mask(mask)

    def _apply_selection_mask(self, mask: Mask) -> None:
        """`mask` includes skipped rows, so that they can be copied, but they have no point to select."""
        ids = self.document.dataset.ids
        self.document.select_points(ids[mask[ids]])
        self.model.selection_mask, self._synced_selection, self._should_scroll_to_selection = (
            mask,
            self.document.selection,
            False,
        )
        self.view.viewport().update()
