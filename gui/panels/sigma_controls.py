"""The controls for σ, which every method has."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtWidgets import QMenu, QToolButton

from modescope.engine.core.formatting import format_count, format_significant
from modescope.engine.core.types import Points, subsample_strided
from modescope.engine.method import AnyMethod, Cloud
from modescope.engine.tuning.auto import Candidate
from modescope.engine.tuning.bandwidth_rules import BANDWIDTH_RULES
from modescope.gui.controllers.session import Session
from modescope.gui.panels.controls import LogParameterControl, SettingsForm
from modescope.gui.widgets.labels import make_plain_label
from modescope.gui.workers.worker import Job

_SIGMA_TOOLTIP = "The kernel's width. A small σ finds many small clusters, and a large one merges them."
_AUTO_TOOLTIP = "Choose σ from the data. The arrow offers the runners-up and the classic rules."
# This many values can be sorted between two frames. The minimum row count applies to very wide tables.
_MAX_RANGE_SAMPLE_VALUES, _MIN_RANGE_SAMPLE_ROWS = 30_000, 8
# The spread of an empty dataset.
_DEFAULT_SPREAD = 8.0


def compute_sigma_range(points: Points) -> tuple[float, float]:
    """Return the slider's range: from well below the neighbour distance to a σ that gives one cluster."""
    sample = subsample_strided(points, max(_MAX_RANGE_SAMPLE_VALUES // points.shape[1], _MIN_RANGE_SAMPLE_ROWS))
    low, high = np.quantile(sample, (0.01, 0.99), axis=0) if len(sample) else np.zeros((2, 1))
    spread = float(np.linalg.norm(high - low)) or _DEFAULT_SPREAD
    return spread / float(np.clip(12 * np.sqrt(len(points)), 200, 10_000)), 1.5 * spread


def _compute_sigma_by_rule(rule: str, method: AnyMethod, cloud: Cloud) -> float:
    if method.bandwidth_shape is not None:
        whitened = replace(method, sigma=1.0).bandwidth.whiten(cloud.points, cloud.points[0])
        cloud = replace(cloud, points=whitened)
    return BANDWIDTH_RULES[rule](cloud, getattr(method, "kernel", "gaussian"))


class SigmaControls(SettingsForm):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._worker = session.create_worker()
        self.control = self.add_log_control(
            LogParameterControl("σ", _SIGMA_TOOLTIP, "Auto", _AUTO_TOOLTIP), self._set_sigma
        )
        self.control.slider.value_selected.connect(self._set_sigma)
        self.control.detail_label.setToolTip("q = 1 / (2σ²), the same width as the SVC paper writes it")
        self.auto_menu = QMenu("Choose σ by", self)
        self.auto_menu.aboutToShow.connect(self._populate_auto_menu)
        self.control.button.setMenu(self.auto_menu)
        self.control.button.setPopupMode(QToolButton.ToolButtonPopupMode.MenuButtonPopup)
        self.control.button.clicked.connect(self._toggle_auto)
        self.reason_label = make_plain_label(style_name="quiet", wrap=True)
        self.reason_label.setParent(self)
        """The reason for Auto's choice. Its visibility changes, so the dock puts it below every control."""
        self._update_slider_range()
        for signal in (self.document.dataset_replaced, self.document.gesture_ended):
            signal.connect(self._update_slider_range)
        for signal in (self.document.dataset_replaced, self.document.analyses_changed):
            signal.connect(self._worker.cancel)

    def refresh(self) -> None:
        sigma, automatic = self.get_setting("sigma"), self.is_automatic("sigma")
        self.control.number_box.show_value(sigma)
        self.control.slider.show_value(sigma, *self._slider_range)
        self.control.detail_label.setText("" if sigma is None else f"q = {format_significant(0.5 / sigma / sigma)}")
        self.control.button.setChecked(automatic)
        reason = self._get_auto_reason() if automatic else ""
        self.reason_label.setText(reason and f"Auto: {reason}")
        self.reason_label.setHidden(not reason)

    def _get_auto_reason(self) -> str:
        method = self.document.analysis.method
        if method.sigma is None:
            return "choosing σ…" if len(self.document.dataset) else ""
        return self.session.controller.auto_tuner.get_reason(method)

    def _update_slider_range(self) -> None:
        self._slider_range = compute_sigma_range(self.document.dataset.cloud.points)
        self.refresh()

    def _set_sigma(self, sigma: float | None) -> None:
        self.change_settings(sigma=sigma)

    def _toggle_auto(self, is_checked: bool) -> None:
        """Turning Auto off keeps its values as manual settings."""
        analysis = self.document.analysis
        if is_checked or analysis.method.sigma is None:
            self._set_sigma(None if is_checked else self.get_setting("sigma"))
        else:
            self.document.set_analysis(replace(analysis, automatic_settings=frozenset()), "Turn Auto off")
        self.refresh()

    def _populate_auto_menu(self) -> None:
        self.auto_menu.clear()
        auto, method_name = self.session.controller.auto_tuner, self.document.analysis.method.name
        choice = auto.get_last_result(method_name)
        if choice is not None and choice.alternatives:
            self.auto_menu.addAction("Runners-up").setEnabled(False)
            for candidate in choice.alternatives:
                count = format_count(candidate.cluster_count, "cluster")
                qualifier = "about " if candidate.is_estimate or auto.is_stale(method_name) else ""
                text = f"σ = {format_significant(candidate.method.bandwidth.sigma)}: {qualifier}{count}"
                self.auto_menu.addAction(text, partial(self._apply_candidate, candidate))
            self.auto_menu.addSeparator()
        self.auto_menu.addAction("Classic rules").setEnabled(False)
        for rule in BANDWIDTH_RULES:
            self.auto_menu.addAction(rule, partial(self._apply_bandwidth_rule, rule)).setEnabled(
                len(self.document.dataset) > 0
            )

    def _apply_candidate(self, candidate: Candidate) -> None:
        """Take all of its settings: its cluster count may depend on one that Auto's first choice left unset."""
        analysis = replace(self.document.analysis, method=candidate.method, automatic_settings=frozenset())
        self.document.set_analysis(analysis, "Change settings")

    def _apply_bandwidth_rule(self, rule: str) -> None:
        task = partial(_compute_sigma_by_rule, rule, self.document.analysis.method, self.document.dataset.cloud)
        self._worker.replace_jobs(Job(task, self._set_sigma, self.session.report_error))
