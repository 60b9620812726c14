"""The data of the Sweep tab's charts, computed in a worker thread."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QPainterPath

from modescope.engine.core.types import NOISE
from modescope.engine.method import Cloud
from modescope.engine.scene.colouring import Colouring
from modescope.engine.scene.shapes import Colour
from modescope.engine.scene.theme import Theme
from modescope.engine.tuning.metrics import SparseContingencyTable
from modescope.engine.tuning.sweep import StableRange, SweepResult
from modescope.gui.model.analysis_result import AnalysisResult
from modescope.gui.tabs.score.confusion_matrix import find_majority_classes
from modescope.gui.tabs.style import get_cluster_colour
from modescope.gui.tabs.sweep.sankey import SankeyLink, compute_sankey_layout

# The number of points that are predicted to transfer the canvas's colours to a sample.
_COLOUR_SAMPLE_SIZE = 2_000


def predict_canvas_colouring(cloud: Cloud, result: AnalysisResult) -> Colouring:
    """Return the colours that the canvas gives to a sweep's points, or to enough of them to colour its clusters."""
    if cloud.points is result.dataset.cloud.points:
        return result.colouring
    step = max(len(cloud.ids) // _COLOUR_SAMPLE_SIZE, 1)
    labels = result.fit.clustering.predict(np.ascontiguousarray(cloud.points[::step]))
    return replace(result.colouring, ids=cloud.ids[::step], labels=labels)


@dataclass(frozen=True, eq=False)
class SweepChartData:
    sweep: SweepResult
    row: int
    """The row that the Sankey diagram shows."""
    stable_ranges: list[list[StableRange]]
    """For each row."""
    sankey_paths: list[tuple[Colour, QPainterPath]]
    """x is the column index, and y is from 0 to 1."""

    @staticmethod
    def from_sweep(sweep: SweepResult, row: int, colouring: Colouring | None, theme: Theme) -> SweepChartData:
        """Each link gets the majority canvas colour of its points."""
        step = max(len(sweep.cloud.ids) // _COLOUR_SAMPLE_SIZE, 1)
        majority_labels = {}
        if colouring is not None:
            canvas_labels = colouring.get_labels(sweep.cloud.ids[::step])
            trials = ((column, trial) for column, trial in enumerate(sweep.trials[row]) if trial is not None)
            for column, trial in trials:
                majority_classes = find_majority_classes(
                    SparseContingencyTable.from_labels(canvas_labels, trial.labels[::step])
                )
                majority_labels[column] = np.append(majority_classes, np.full(trial.cluster_count, NOISE))
        paths: dict[Colour, QPainterPath] = defaultdict(QPainterPath)
        for link in compute_sankey_layout(sweep, row):
            label = NOISE if colouring is None else int(majority_labels[link.column][link.source_label])
            _add_link_outline(
                paths[
                    theme.density if colouring is None else get_cluster_colour(theme, colouring.palette_indices, label)
                ],
                link,
            )
        return SweepChartData(
            sweep,
            row,
            [sweep.find_stable_ranges(row_index) for row_index in range(len(sweep.trials))],
            list(paths.items()),
        )


def _add_link_outline(path: QPainterPath, link: SankeyLink) -> None:
    left, middle, right = link.column, link.column + 0.5, link.column + 1
    path.setFillRule(Qt.FillRule.WindingFill)
    path.moveTo(left, link.source_range[0])
    path.cubicTo(middle, link.source_range[0], middle, link.target_range[0], right, link.target_range[0])
    path.lineTo(right, link.target_range[1])
    path.cubicTo(middle, link.target_range[1], middle, link.source_range[1], left, link.source_range[1])
    path.closeSubpath()
