"""A document with its analysis controllers, shared by every dock, tab and export."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal

from modescope.engine.project.model import MAX_SIDES
from modescope.engine.scene.shapes import Viewport
from modescope.engine.scene.theme import LIGHT_THEME, Theme
from modescope.gui.controllers.analysis_controller import AnalysisController
from modescope.gui.controllers.playback import PlaybackController
from modescope.gui.model.document import Document
from modescope.gui.workers.errors import format_error
from modescope.gui.workers.worker import Worker


@dataclass(frozen=True)
class SuggestedAction:
    """An action that is shown as a button beside a message."""

    text: str
    tooltip: str
    callback: Callable[[], None]


class Session(QObject):
    """Its signals refer to the active analysis, and are all emitted when another becomes active."""

    result_changed = Signal()
    """`controller.latest_result` changed. During a drag this is emitted for every frame."""
    state_changed = Signal()
    probe_changed = Signal()
    theme_changed = Signal()
    message_posted = Signal(str)
    """A message for the user, as plain text."""
    message_withdrawn = Signal(str)
    """This message no longer applies."""
    error_changed = Signal(str)
    """Why the last input or request failed, or "" after a valid input. It is shown until the next change."""
    action_suggested = Signal(SuggestedAction)
    """An action that resolves the last message."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.document = Document(self)
        self.theme = LIGHT_THEME
        self.controllers = [AnalysisController(self.document, index, self) for index in range(MAX_SIDES)]
        self.playbacks = [PlaybackController(controller) for controller in self.controllers]
        self.viewports: dict[int, Viewport] = {}
        """The viewport of each canvas, by side index."""
        self._workers: list[Worker] = []
        self._last_emitted_state = self.controller, self.controller.latest_result
        for controller in self.controllers:
            controller.state_changed.connect(self._forward_signals)
            controller.probe_changed.connect(self.probe_changed)
        for playback in self.playbacks:
            playback.failed.connect(self.report_error)
        self.document.analyses_changed.connect(self._forward_signals)

    @property
    def controller(self) -> AnalysisController:
        return self.controllers[self.document.active_index]

    @property
    def playback(self) -> PlaybackController:
        return self.playbacks[self.document.active_index]

    def create_worker(self, low_priority: bool = False) -> Worker:
        """Return a new worker that is shut down with the session. With `low_priority`, it pauses while a fit runs."""
        self._workers.append(
            Worker(self, lambda: low_priority and any(controller.is_fitting for controller in self.controllers))
        )
        return self._workers[-1]

    def report_error(self, error: Exception) -> None:
        self.error_changed.emit(format_error(error))

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme
        self.theme_changed.emit()

    def shut_down(self) -> None:
        # The undo stack emits signals during its destruction, when slots can no longer query it.
        self.document.history.blockSignals(True)
        components: list[Worker | PlaybackController | AnalysisController] = [
            *self._workers,
            *self.playbacks,
            *self.controllers,
        ]
        for component in components:
            component.shut_down()

    def _forward_signals(self) -> None:
        (controller, result), self._last_emitted_state = (
            self._last_emitted_state,
            (self.controller, self.controller.latest_result),
        )
        if result is not self.controller.latest_result:
            self.result_changed.emit()
        if controller is not self.controller:
            self.probe_changed.emit()
        self.state_changed.emit()
