"""Draws the sweep's charts. x is the column index, which is a logarithmic scale of σ."""

import math
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFontMetricsF, QPainter, QPen, QTransform

from modescope.engine.scene.theme import Theme
from modescope.engine.tuning.sweep import SweepResult
from modescope.gui.tabs.axis_ticks import AxisRange, Ticks, compute_log_ticks
from modescope.gui.tabs.chart import Chart
from modescope.gui.tabs.style import make_qcolor, make_scaled_font, make_small_font
from modescope.gui.tabs.sweep.chart_data import SweepChartData

# Green, which neither the curve nor the map's shading uses.
_STABLE_PALETTE_INDEX = 2
# The margin above the curve for the stable ranges' counts, as a fraction of its height.
_TOP_MARGIN_FRACTION = 0.2


def convert_sigma_to_column(sweep: SweepResult, sigma: float) -> float:
    """Return the fractional column index of `sigma`."""
    return math.log(sigma / sweep.sigmas[0]) / math.log(sweep.sigmas[1] / sweep.sigmas[0])


def _build_sigma_axis(sweep: SweepResult) -> tuple[AxisRange, Ticks]:
    ticks = compute_log_ticks(math.log10(sweep.sigmas[0]), math.log10(sweep.sigmas[-1]), 5)
    return (-0.5, len(sweep.sigmas) - 0.5), [(convert_sigma_to_column(sweep, 10**log), text) for log, text in ticks]


def draw_cluster_counts(chart: Chart, chart_data: SweepChartData, theme: Theme) -> None:
    x_range, sigma_ticks = _build_sigma_axis(chart_data.sweep)
    logs = np.log10([trial.cluster_count or np.nan if trial else np.nan for trial in chart_data.sweep.trials[0]])
    max_log = float(np.nanmax([*logs, 1.0]))
    y_range = -0.06 * max_log, (1 + _TOP_MARGIN_FRACTION) * max_log
    chart.reset_axes(
        theme, "Clusters against σ. Green: stable", x_range, y_range, (sigma_ticks, compute_log_ticks(0, max_log, 5))
    )
    chart.add_custom_item(partial(_paint_stable_ranges, chart_data, theme, y_range))
    chart.add_series(np.arange(len(logs), dtype=np.float64), logs, theme.accent)


def _paint_stable_ranges(
    chart_data: SweepChartData, theme: Theme, y_range: AxisRange, painter: QPainter, pixel_transform: QTransform
) -> None:
    for stable_range in chart_data.stable_ranges[0]:
        box = pixel_transform.mapRect(
            QRectF(
                stable_range.first_column - 0.35,
                y_range[0],
                stable_range.last_column - stable_range.first_column + 0.7,
                y_range[1] - y_range[0],
            )
        )
        painter.fillRect(box, make_qcolor(theme.get_cluster_colour(_STABLE_PALETTE_INDEX), 0.16))
        painter.setPen(make_qcolor(theme.foreground))
        _draw_fitted_text(
            painter, box.adjusted(-2, 2, 2, 0), str(stable_range.cluster_count), Qt.AlignmentFlag.AlignHCenter
        )


def draw_heatmap(chart: Chart, chart_data: SweepChartData, theme: Theme) -> None:
    sweep = chart_data.sweep
    x_range, sigma_ticks = _build_sigma_axis(sweep)
    rows = [(float(row), f"{value:.0%}") for row, value in enumerate(sweep.secondary_values)]
    title = "Clusters by σ and outliers. Blue: support vectors. Green: stable"
    chart.reset_axes(theme, title, x_range, (-0.5, len(rows) - 0.5), (sigma_ticks, rows))
    chart.add_custom_item(partial(_paint_heatmap, chart_data, theme))


def _paint_heatmap(chart_data: SweepChartData, theme: Theme, painter: QPainter, pixel_transform: QTransform) -> None:
    def get_cell_rect(row: int, first: int, last: int) -> QRectF:
        return QRectF(pixel_transform.mapRect(QRectF(first - 0.5, row - 0.5, last - first + 1, 1)).toRect())

    for row, trials in enumerate(chart_data.sweep.trials):
        for column, trial in enumerate(trials):
            if trial is not None:
                box = get_cell_rect(row, column, column)
                painter.fillRect(
                    box.adjusted(0, 0, -1, -1),
                    make_qcolor(theme.accent, 0.04 + 0.5 * (trial.support_vector_fraction or 0)),
                )
                painter.setPen(make_qcolor(theme.foreground))
                _draw_fitted_text(
                    painter, box.adjusted(-0.5, 0, -0.5, -1), str(trial.cluster_count), Qt.AlignmentFlag.AlignCenter
                )
        painter.setPen(QPen(make_qcolor(theme.get_cluster_colour(_STABLE_PALETTE_INDEX)), 1.6))
        for stable_range in chart_data.stable_ranges[row]:
            painter.drawRoundedRect(
                get_cell_rect(row, stable_range.first_column, stable_range.last_column).adjusted(0.5, 1, -1.5, -2), 4, 4
            )


def _draw_fitted_text(painter: QPainter, box: QRectF, text: str, alignment: Qt.AlignmentFlag) -> None:
    """Text that does not fit becomes an ellipsis, since a truncated number would read as another number."""
    for font in (make_small_font(), make_scaled_font(0.72)):
        if QFontMetricsF(font).horizontalAdvance(text) <= box.width():
            break
    else:
        text = "…"
    painter.setFont(font)
    painter.drawText(box, alignment | Qt.TextFlag.TextDontClip, text)


def draw_sankey(chart: Chart, chart_data: SweepChartData, theme: Theme) -> None:
    sweep = chart_data.sweep
    x_range, sigma_ticks = _build_sigma_axis(sweep)
    title = (
        f"Merging, at {sweep.secondary_values[chart_data.row]:.0%} outliers"
        if sweep.secondary_values
        else "How they merge as σ grows"
    )
    chart.reset_axes(theme, title, x_range, (0, 1), (sigma_ticks, ()))
    chart.add_custom_item(partial(_paint_sankey, chart_data))


def _paint_sankey(chart_data: SweepChartData, painter: QPainter, pixel_transform: QTransform) -> None:
    for colour, path in chart_data.sankey_paths:
        painter.fillPath(pixel_transform.map(path), make_qcolor(colour, 0.85))
