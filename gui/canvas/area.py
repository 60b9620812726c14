"""The container of the canvases: one, or two side by side in Compare."""

from PySide6.QtWidgets import QHBoxLayout, QWidget

from modescope.gui.canvas.canvas import Canvas
from modescope.gui.canvas.tools.move import MoveTool
from modescope.gui.canvas.tools.tool import Tool
from modescope.gui.controllers.session import Session


class CanvasArea(QWidget):
    """The canvases are linked because they all show the document's one view."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._tool_type: type[Tool] = MoveTool
        self.canvases: list[Canvas] = []
        self._layout = QHBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(1)
        session.document.analyses_changed.connect(self._update_canvases)
        self._update_canvases()

    @property
    def active_canvas(self) -> Canvas:
        return self.canvases[self._session.document.active_index]

    def set_tool(self, tool_type: type[Tool]) -> None:
        self._tool_type = tool_type
        for canvas in self.canvases:
            canvas.set_tool(tool_type)

    def _update_canvases(self) -> None:
        analysis_count = len(self._session.document.analyses)
        while len(self.canvases) < analysis_count:
            self.canvases.append(Canvas(self._session, len(self.canvases), self))
            self.canvases[-1].set_tool(self._tool_type)
            self._layout.addWidget(self.canvases[-1], stretch=1)
        for index, canvas in enumerate(self.canvases):
            canvas.setVisible(index < analysis_count)
