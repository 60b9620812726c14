"""The check boxes for the canvas's layers."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from modescope.engine.scene.view import Layer
from modescope.gui.model.document import Document
from modescope.gui.panels.methods import METHOD_PANELS


class LayerToggles(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._method_name = document, ""
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(2)
        self.check_boxes = {layer: QCheckBox(self) for layer in Layer}
        for layer, box in self.check_boxes.items():
            box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            box.clicked.connect(partial(self._toggle_layer, layer))
        document.view_changed.connect(self._update_check_states)
        document.analyses_changed.connect(self._update_available_layers)
        self._update_available_layers()
        self._update_check_states()

    def _update_available_layers(self) -> None:
        if self._method_name == self._document.analysis.method.name:
            return
        self._method_name = self._document.analysis.method.name
        available = METHOD_PANELS[self._method_name].layers
        for layer, box in self.check_boxes.items():
            self._grid.removeWidget(box)
            box.setVisible(layer in available)
        columns = 3 if len(available) % 3 == 0 else 2
        for index, (layer, (title, tooltip)) in enumerate(available.items()):
            self.check_boxes[layer].setText(title)
            self.check_boxes[layer].setToolTip(tooltip)
            self._grid.addWidget(self.check_boxes[layer], *divmod(index, columns))

    def _update_check_states(self) -> None:
        for layer, box in self.check_boxes.items():
            box.setChecked(layer in self._document.view.layers)

    def _toggle_layer(self, layer: Layer, _: bool = False) -> None:
        self._document.change_view(layers=self._document.view.layers ^ {layer})
