"""Counts the edits to the source table's rows, and offers to revert them."""

from functools import partial

from PySide6.QtWidgets import QHBoxLayout, QToolButton, QWidget

from modescope.engine.data.dataset import Dataset
from modescope.engine.data.edits import describe_edits, revert_edits
from modescope.engine.scene.projection import ViewPlane
from modescope.engine.scene.view import View
from modescope.gui.controllers.session import Session
from modescope.gui.widgets.actions import make_action
from modescope.gui.widgets.buttons import make_button
from modescope.gui.widgets.labels import make_plain_label
from modescope.gui.workers.worker import Job


def _build_reverted_dataset(dataset: Dataset, view: View) -> Dataset:
    reverted = revert_edits(dataset)
    # Caches the principal components that the view may need, which is too slow for the GUI thread.
    ViewPlane.from_view(reverted, view)
    return reverted


class EditStatus(QWidget):
    """Hidden while there are no edits."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._document = session, session.document
        self._count_worker, self._revert_worker = session.create_worker(), session.create_worker()
        self._counted_dataset: Dataset | None = None
        tooltip = "Restore the rows as they were opened. Undo brings the edits back."
        self.revert_action = make_action(self, "Revert edits", tooltip, self._revert_edits)
        self.label = make_plain_label()
        self.label.setToolTip("Exports mark moved and added rows in the column “edited”, and omit erased rows")
        self.button = make_button(QToolButton, "", tooltip)
        self.button.setDefaultAction(self.revert_action)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(6, 0, 0, 0)
        layout.addWidget(self.label)
        layout.addWidget(self.button)
        document = self._document
        document.opened.connect(lambda: self._show_edits(None))
        for signal in (document.dataset_replaced, document.points_changed, document.gesture_ended):
            signal.connect(self._count_edits)
        self._show_edits(None)

    def _count_edits(self) -> None:
        dataset = self._document.dataset
        if dataset is self._counted_dataset:
            return
        self._revert_worker.cancel()
        # Counting reads every row, which would slow the fits during a drag.
        if not self._document.is_in_gesture:
            self._counted_dataset = dataset
            self._count_worker.replace_jobs(
                Job(partial(describe_edits, dataset), self._show_edits, self._session.report_error)
            )

    def _show_edits(self, description: str | None) -> None:
        self.label.setText(description or "")
        self.revert_action.setEnabled(description is not None)
        self.setVisible(description is not None)

    def _revert_edits(self) -> None:
        document = self._document
        document.end_gesture()
        task = partial(_build_reverted_dataset, document.dataset, document.view)
        self._revert_worker.replace_jobs(
            Job(task, partial(document.replace_dataset, text="Revert edits"), self._session.report_error)
        )
