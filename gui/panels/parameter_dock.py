"""The dock on the right: the method, its settings, the layers, the data and the clusters."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QDockWidget, QFrame, QHBoxLayout, QPushButton, QScrollArea, QVBoxLayout, QWidget

from modescope.gui.controllers.refresh_throttle import RefreshThrottle
from modescope.gui.controllers.session import Session
from modescope.gui.panels.cluster_list import ClusterList
from modescope.gui.panels.data_summary import DataSummary
from modescope.gui.panels.layer_toggles import LayerToggles
from modescope.gui.panels.methods import METHOD_PANELS
from modescope.gui.panels.sigma_controls import SigmaControls
from modescope.gui.widgets.buttons import make_button
from modescope.gui.widgets.collapsible_section import CollapsibleSection

_MIN_WIDTH = 312


class ParameterDock(QDockWidget):
    def __init__(self, session: Session, columns_action: QAction, parent: QWidget) -> None:
        super().__init__("Parameters", parent, features=QDockWidget.DockWidgetFeature.DockWidgetClosable)
        self.setObjectName("parameters")
        self.setTitleBarWidget(QWidget())
        self._document = document = session.document
        content = QWidget()
        layout = QVBoxLayout(content)
        layout.setContentsMargins(10, 10, 10, 6)
        layout.setSpacing(6)
        self.method_buttons = self._add_method_buttons(layout)
        self.sigma_controls = SigmaControls(session)
        self.method_panels = {name: panel(session) for name, panel in METHOD_PANELS.items()}
        self.layer_toggles, self.data_summary = LayerToggles(document), DataSummary(session, columns_action)
        self.cluster_list = ClusterList(session)
        for widget in (self.sigma_controls, *self.method_panels.values()):
            layout.addWidget(widget)
        layout.addWidget(CollapsibleSection("Layers", "What the plot shows", self.layer_toggles))
        layout.addWidget(CollapsibleSection("Data", "What is clustered, and how it is viewed", self.data_summary))
        clusters_section = CollapsibleSection(
            "Clusters", "The clusters found, largest first", self._wrap_with_reason_label(self.cluster_list)
        )
        layout.addWidget(clusters_section, stretch=1)
        scroll_area = QScrollArea(widgetResizable=True)
        scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll_area.setWidget(content)
        scroll_area.setMinimumWidth(_MIN_WIDTH)
        self.setWidget(scroll_area)
        document.analyses_changed.connect(self._refresh)
        session.result_changed.connect(RefreshThrottle(document, self._refresh, self).request_refresh)
        self._refresh()

    def _add_method_buttons(self, layout: QVBoxLayout) -> dict[str, QPushButton]:
        row, buttons = QHBoxLayout(), {}
        row.setSpacing(4)
        for name, panel in METHOD_PANELS.items():
            buttons[name] = button = make_button(
                QPushButton, panel.method.title, panel.tooltip, "segment", checkable=True
            )
            button.clicked.connect(partial(self._switch_method, name))
            row.addWidget(button, stretch=1)
        layout.addLayout(row)
        return buttons

    def _wrap_with_reason_label(self, widget: QWidget) -> QWidget:
        container = QWidget()
        column = QVBoxLayout(container)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.sigma_controls.reason_label)
        column.addWidget(widget, stretch=1)
        return container

    def _switch_method(self, name: str, _: bool = False) -> None:
        self._document.switch_method(METHOD_PANELS[name].method)
        self._refresh()

    def _refresh(self) -> None:
        active = self._document.analysis.method.name
        for name, panel in self.method_panels.items():
            self.method_buttons[name].setChecked(name == active)
            panel.setVisible(name == active)
        self.sigma_controls.refresh()
        self.method_panels[active].refresh()
