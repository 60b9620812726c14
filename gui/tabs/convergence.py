"""The probe's trajectory: density and step length at each iteration, and the termination reason."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QVBoxLayout

from modescope.engine.core.types import NOISE, Floats
from modescope.engine.scene.shapes import Colour
from modescope.gui.controllers.session import Session
from modescope.gui.tabs.axis_ticks import AxisRange, Ticks, compute_linear_ticks, compute_log_ticks, pad_range
from modescope.gui.tabs.base import Tab
from modescope.gui.tabs.chart import Chart
from modescope.gui.tabs.style import get_cluster_colour, make_scaled_font
from modescope.gui.widgets.plain_text import make_wrapped_label


class ConvergenceTab(Tab):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.density_chart = Chart(
            "The density at each point of the probe's path. With a convex kernel it never falls."
        )
        self.step_length_chart = Chart(
            "How far each step moves the probe, on a logarithmic scale. "
            "A straight line down means that each step is a fixed share of the last."
        )
        self.cluster_label, self.termination_label = (make_wrapped_label(Qt.AlignmentFlag.AlignLeft) for _ in range(2))
        self.termination_label.setFont(make_scaled_font(1.25))
        labels_layout = QVBoxLayout()
        labels_layout.setContentsMargins(10, 0, 4, 0)
        labels_layout.addStretch()
        labels_layout.addWidget(self.termination_label)
        labels_layout.addWidget(self.cluster_label)
        labels_layout.addStretch()
        self.body_layout.addWidget(self.density_chart, 3)
        self.body_layout.addWidget(self.step_length_chart, 3)
        self.body_layout.addLayout(labels_layout, 2)
        self._drawn_key: object = None

    def refresh(self) -> None:
        controller, theme = self.session.controller, self.session.theme
        probe, result = controller.probe, controller.latest_result
        if probe is not None:
            self.staleness.update_state(controller.is_stale, controller.is_probing, probe)
        if result is None:
            self.show_notice(self.describe_missing_result())
        elif probe is None:
            self.show_notice("Choose the Probe tool and click anywhere on the canvas, to follow that place uphill.")
        elif probe.trajectory is None or probe.densities is None:
            self.show_notice(f"With this method the probe takes no steps. {probe.summary}", is_result=True)
        else:
            self.show_body("Drag the probe to follow another path")
            if self._drawn_key != (probe, theme):
                self._drawn_key = probe, theme
                palette_indices = result.colouring.palette_indices
                # The probe may briefly belong to the previous result.
                colour = get_cluster_colour(
                    theme, palette_indices, probe.label if probe.label < len(palette_indices) else NOISE
                )
                self._draw_densities(probe.densities, colour)
                self._draw_step_lengths(np.linalg.norm(np.diff(probe.trajectory, axis=0), axis=1), colour)
                self.cluster_label.setText("In no cluster" if probe.label == NOISE else f"In cluster {probe.label}")
                self.termination_label.setText(probe.summary)

    def _draw_densities(self, densities: Floats, colour: Colour) -> None:
        x_range, ticks = _build_iteration_axis(len(densities))
        # In many dimensions a density can lie beyond the range of floats.
        finite = densities[np.isfinite(densities)]
        y_range = pad_range(float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        y_ticks = [tick for tick in compute_linear_ticks(*y_range) if tick[0] >= 0]
        self.density_chart.reset_axes(
            self.session.theme, "Density f(xⱼ) at iteration j", x_range, y_range, (ticks, y_ticks)
        )
        self.density_chart.add_series(np.arange(len(densities), dtype=np.float64), densities, colour)

    def _draw_step_lengths(self, lengths: Floats, colour: Colour) -> None:
        """A logarithmic axis has no zero, so zero-length steps are drawn at an extra tick below the range."""
        theme, moved = self.session.theme, lengths > 0
        x_range, ticks = _build_iteration_axis(len(lengths) + 1)
        logs = np.log10(lengths, out=np.full(len(lengths), np.nan), where=moved)
        low, high = (float(logs[moved].min()) - 0.3, float(logs[moved].max()) + 0.3) if moved.any() else (-1.0, 0.0)
        y_ticks, zero = list(compute_log_ticks(low, high, 5)), low - 0.15 * (high - low)
        if not moved.all():
            low, y_ticks = zero, [*y_ticks, (zero, "0")]
        self.step_length_chart.reset_axes(
            theme, "Step length ‖xⱼ₊₁ − xⱼ‖", x_range, pad_range(low, high, 0.05), (ticks, y_ticks)
        )
        iterations = np.arange(len(lengths), dtype=np.float64)
        self.step_length_chart.add_series(iterations, logs, colour)
        self.step_length_chart.add_markers(
            iterations[~moved], np.full(np.count_nonzero(~moved), zero), theme.background, 7, edge_colour=colour
        )


def _build_iteration_axis(count: int) -> tuple[AxisRange, Ticks]:
    last = max(count - 1, 1)
    return pad_range(0, last, 0.03), compute_linear_ticks(0, last, 8, min_step=1)
