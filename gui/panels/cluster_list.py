"""The clusters, with their colours, sizes and centres."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QAbstractItemView, QFrame, QHeaderView, QTableView

from modescope.engine.core.formatting import format_significant
from modescope.engine.core.types import NOISE
from modescope.engine.scene.theme import scale_opacity
from modescope.gui.controllers.refresh_throttle import RefreshThrottle
from modescope.gui.controllers.session import Session
from modescope.gui.controllers.staleness import STALE_OPACITY, StalenessTracker
from modescope.gui.model.analysis_result import AnalysisResult
from modescope.gui.style import blend_with_background
from modescope.gui.widgets.models import ModelIndex

_MAX_DISPLAYED_COORDINATES = 3


class _ClusterTableModel(QAbstractTableModel):
    """A row for each cluster, then one for the noise if there is any."""

    def __init__(self, session: Session, staleness: StalenessTracker, parent: QTableView) -> None:
        super().__init__(parent)
        self._session, self._staleness = session, staleness
        self.result: AnalysisResult | None = None
        self._cluster_sizes: list[int] = []

    def set_result(self, result: AnalysisResult | None) -> None:
        self.beginResetModel()
        self.result, self._cluster_sizes = result, [] if result is None else result.colouring.sizes.tolist()
        if result is not None and result.colouring.noise_count:
            self._cluster_sizes.append(result.colouring.noise_count)
        self.endResetModel()

    def get_label(self, row: int) -> int:
        return row if self.result is not None and row < len(self.result.colouring.sizes) else NOISE

    def rowCount(self, parent: ModelIndex | None = None) -> int:
        return len(self._cluster_sizes)

    def columnCount(self, parent: ModelIndex | None = None) -> int:
        return 3

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole or orientation != Qt.Orientation.Horizontal:
            return None
        centre = "centre" if self.result is None else self.result.fit.clustering.centre_name
        return ("Cluster", "Points", centre.capitalize())[section]

    def data(self, index: ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        result, label, theme = self.result, self.get_label(index.row()), self._session.theme
        if result is None:
            return None
        match index.column(), role:
            case _, Qt.ItemDataRole.ForegroundRole if self._staleness.is_stale:
                return blend_with_background(theme, STALE_OPACITY)
            case 0, Qt.ItemDataRole.DecorationRole:
                colour = (
                    theme.noise if label == NOISE else theme.get_cluster_colour(result.colouring.palette_indices[label])
                )
                return QColor(*scale_opacity(colour, STALE_OPACITY if self._staleness.is_stale else 1))
            case 0, Qt.ItemDataRole.DisplayRole:
                return "noise" if label == NOISE else str(label)
            case 1, Qt.ItemDataRole.DisplayRole:
                return f"{self._cluster_sizes[index.row()]:,}"
            case 2, Qt.ItemDataRole.DisplayRole | Qt.ItemDataRole.ToolTipRole if label != NOISE:
                centre = result.dataset.transform.inverse(result.fit.clustering.centres[label])
                if role == Qt.ItemDataRole.ToolTipRole:
                    return ", ".join(format_significant(value, 8) for value in centre)
                texts = [format_significant(value) for value in centre[:_MAX_DISPLAYED_COORDINATES]]
                return ", ".join(texts + ["…"] * (len(centre) > _MAX_DISPLAYED_COORDINATES))
        return None


class ClusterList(QTableView):
    def __init__(self, session: Session) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.setTabKeyNavigation(False)
        self._session, self.staleness = session, StalenessTracker(session.document, self)
        self._model = _ClusterTableModel(session, self.staleness, self)
        self.installEventFilter(self.staleness)
        self.staleness.changed.connect(lambda _: self.viewport().update())
        self.setModel(self._model)
        self.setAccessibleName("Clusters")
        self.setToolTip("Click a cluster to select its points, or double-click to zoom to them")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setIconSize(QSize(10, 10))
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 5)
        header = self.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setDefaultSectionSize(self.fontMetrics().horizontalAdvance("0,000,000") + 10)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        session.result_changed.connect(RefreshThrottle(session.document, self._refresh, self).request_refresh)
        session.state_changed.connect(self._update_staleness)
        session.document.gesture_ended.connect(self._update_staleness)
        self.clicked.connect(self._select_cluster)
        self.activated.connect(self._select_cluster)

    def sizeHint(self) -> QSize:
        return QSize(200, 110)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def _update_staleness(self) -> None:
        self.staleness.update_state(self._session.controller.is_stale)

    def _refresh(self) -> None:
        self._model.set_result(self._session.controller.latest_result)

    def _select_cluster(self, index: QModelIndex) -> None:
        result, document = self._model.result, self._session.document
        if result is not None:
            ids = document.dataset.ids
            document.select_points(ids[result.colouring.get_labels(ids) == self._model.get_label(index.row())])
