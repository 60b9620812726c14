"""The bar under the canvas that plays back the iterations."""

from collections.abc import Callable

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QFrame, QHBoxLayout, QToolButton

from modescope.gui.controllers.playback import PlaybackController
from modescope.gui.controllers.refresh_throttle import RefreshThrottle
from modescope.gui.controllers.session import Session
from modescope.gui.style import load_icon
from modescope.gui.widgets.actions import make_action
from modescope.gui.widgets.buttons import make_button
from modescope.gui.widgets.labels import make_plain_label
from modescope.gui.widgets.sliders import FractionSlider

_SPEEDS = {"¼×": 0.25, "½×": 0.5, "1×": 1.0, "2×": 2.0, "4×": 4.0, "8×": 8.0}


class PlaybackBar(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("strip")
        self._session, self._shows_pause_icon = session, False
        self._layout = QHBoxLayout(self)
        self._layout.setContentsMargins(6, 3, 8, 3)
        self._layout.setSpacing(2)
        self.transport_actions: dict[str, QAction] = {}
        self._add_transport_button("first", "Go to the start", "Home", lambda playback: playback.seek_to_fraction(0))
        self._add_transport_button("back", "Step back", ",", lambda playback: playback.step_by(-1))
        self._add_transport_button(
            "play",
            "Play or pause the iterations",
            "Space",
            lambda playback: playback.pause() if playback.is_playing else playback.play(),
        )
        self._add_transport_button("forward", "Step forward", ".", lambda playback: playback.step_by(1))
        self._add_transport_button("last", "Go to the result", "End", lambda playback: playback.seek_to_fraction(1))
        self.slider = FractionSlider("Iteration", "Drag to any iteration")
        self.slider.fraction_changed.connect(lambda fraction: session.playback.seek_to_fraction(fraction))
        self.iteration_label = make_plain_label(style_name="quiet")
        self.iteration_label.setMinimumWidth(self.fontMetrics().horizontalAdvance("iteration 0,000 of 0,000"))
        self.speed_box = QComboBox()
        self.speed_box.setToolTip("How fast to play")
        self.speed_box.setAccessibleName("Speed")
        self.speed_box.addItems(list(_SPEEDS))
        self.speed_box.setCurrentText("1×")
        self.speed_box.currentTextChanged.connect(self._set_speed)
        for widget, stretch in ((self.slider, 1), (self.iteration_label, 0), (self.speed_box, 0)):
            self._layout.addSpacing(8)
            self._layout.addWidget(widget, stretch)
        session.state_changed.connect(RefreshThrottle(session.document, self._refresh, self).request_refresh)
        for playback in session.playbacks:
            playback.changed.connect(self._refresh)
        session.theme_changed.connect(self._update_icons)
        self._update_icons()
        self._refresh()

    def _add_transport_button(
        self, name: str, title: str, key: str, callback: Callable[[PlaybackController], None]
    ) -> None:
        self.transport_actions[name] = action = make_action(
            self, title, title, lambda: callback(self._session.playback), key
        )
        button = make_button(QToolButton, title, title, "flat")
        button.setDefaultAction(action)
        self._layout.addWidget(button)

    def _update_icons(self) -> None:
        for name, action in self.transport_actions.items():
            action.setIcon(
                load_icon("pause" if name == "play" and self._shows_pause_icon else name, self._session.theme)
            )

    def _set_speed(self, text: str) -> None:
        for playback in self._session.playbacks:
            playback.speed = _SPEEDS[text]

    def _refresh(self) -> None:
        playback, controller = self._session.playback, self._session.controller
        available = controller.latest_result is not None and not controller.is_stale
        self.slider.setEnabled(available)
        for action in self.transport_actions.values():
            action.setEnabled(available)
        if playback.is_playing != self._shows_pause_icon:
            self._shows_pause_icon = playback.is_playing
            self._update_icons()
        if playback.animation is None or playback.position is None:
            self.slider.show_fraction(1)
            self.iteration_label.setText("preparing…" if playback.is_busy else "the result" if available else "")
        else:
            animation = playback.animation
            self.slider.show_fraction(playback.position / max(len(animation.snapshots) - 1, 1))
            iteration = animation.get_snapshot(playback.position).iteration
            self.iteration_label.setText(f"iteration {iteration:,} of {animation.snapshots[-1].iteration:,}")
