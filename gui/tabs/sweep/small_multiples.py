"""A few of a sweep's settings as small plots, in which the contours merge as σ grows."""

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from modescope.engine.cluster.analysis import FitResult, run_analysis
from modescope.engine.core.formatting import format_count
from modescope.engine.core.streams import run_to_completion
from modescope.engine.data.dataset import Dataset
from modescope.engine.method import DensitySpec, Snapshot
from modescope.engine.scene.builder import build_scene
from modescope.engine.scene.colouring import Colouring
from modescope.engine.scene.extents import compute_bounding_extent, fit_viewport
from modescope.engine.scene.projection import ViewPlane
from modescope.engine.scene.shapes import Lines, Scene, Shape
from modescope.engine.scene.state import SceneState
from modescope.engine.scene.theme import Theme
from modescope.engine.scene.view import Layer, View
from modescope.engine.tuning.sweep import SweepResult
from modescope.engine.tuning.trial import TrialResult

PANEL_COUNT = 6
# A panel cannot show more clusters than this, so the first panel is at a σ that gives fewer.
_MAX_CLUSTER_COUNT = 60
_LINE_WIDTH = 1.2
_LAYERS = frozenset({Layer.DENSITY, Layer.CONTOURS})


def select_representative_columns(sweep: SweepResult, row: int) -> list[int]:
    """Return the midpoints of the longest stable ranges, and columns between them, in ascending σ."""
    counts = np.array([trial.cluster_count if trial else 0 for trial in sweep.trials[row]])
    last = int(np.flatnonzero(counts != counts[-1]).max(initial=-1)) + 1 or len(counts) - 1
    first = max(min(int(np.argmax((counts > 0) & (counts <= _MAX_CLUSTER_COUNT))), last - PANEL_COUNT + 1), 0)
    candidates = np.arange(first, max(last + 1, PANEL_COUNT))
    stable_ranges = sorted(
        sweep.find_stable_ranges(row), key=lambda stable_range: stable_range.first_column - stable_range.last_column
    )
    midpoints = [
        (stable_range.first_column + stable_range.last_column) // 2
        for stable_range in stable_ranges
        if first <= stable_range.first_column < stable_range.last_column < last
    ]
    columns = list(dict.fromkeys([int(candidates[-1]), *midpoints]))[: PANEL_COUNT - 1]
    while len(columns) < PANEL_COUNT:
        distance = np.abs(candidates[:, None] - columns).min(axis=1)
        # A count that is not yet shown comes before any that is.
        columns.append(
            int(candidates[np.argmax(distance + len(counts) * ~np.isin(counts[candidates], counts[columns]))])
        )
    return sorted(columns)


@dataclass(frozen=True, eq=False)
class SweepPanel:
    column: int
    trial: TrialResult
    density_spec: DensitySpec | None


@dataclass(frozen=True, eq=False)
class SmallMultiples:
    sweep: SweepResult
    row: int
    dataset: Dataset
    """Its points are the sweep's."""
    is_sample: bool
    panels: tuple[SweepPanel, ...]

    def compose_scenes(
        self,
        plane: ViewPlane,
        colouring: Colouring | None,
        theme: Theme,
        size: tuple[int, int],
        device_pixel_ratio: float = 1.0,
    ) -> list[Scene]:
        dataset, scenes = self.dataset, []
        base_state = SceneState(dataset=dataset, plane=plane, view=View(layers=_LAYERS))
        viewport = fit_viewport(compute_bounding_extent(base_state.positions), plane, *size, device_pixel_ratio)
        sample = f" in a sample of {len(dataset):,}" if self.is_sample else ""
        for panel in self.panels:
            state = replace(
                base_state,
                snapshot=Snapshot(density_spec=panel.density_spec),
                colouring=Colouring.from_labels(dataset.ids, panel.trial.labels, colouring),
                caption=panel.trial.method.format_settings(len(dataset)),
            )
            scene = build_scene(state, viewport, theme)
            note = f"{format_count(panel.trial.cluster_count, 'cluster')}{sample}. {scene.projection_note}".rstrip()
            scenes.append(replace(scene, shapes=_move_contours_to_front(scene.shapes), legend=(), projection_note=note))
        return scenes


def _move_contours_to_front(shapes: tuple[Shape, ...]) -> tuple[Shape, ...]:
    """In a small panel the points would hide the contours, which are its main content."""
    lines = (replace(shape, width=_LINE_WIDTH) for shape in shapes if isinstance(shape, Lines))
    return *(shape for shape in shapes if not isinstance(shape, Lines)), *lines


def build_small_multiples(sweep: SweepResult, row: int, dataset: Dataset) -> Generator[None, None, SmallMultiples]:
    """Refit the representative settings, since a sweep stores their labels but not their densities."""
    result: FitResult | None = None
    panels = []
    for column in reversed(select_representative_columns(sweep, row)):
        trial = sweep.trials[row][column]
        assert trial is not None
        yield
        result = run_to_completion(run_analysis(trial.method, sweep.cloud, result))
        panels.append(SweepPanel(column, trial, result.clustering.density_spec))
    sweep_dataset = replace(dataset, cloud=sweep.cloud, coordinates=dataset.transform.inverse(sweep.cloud.points))
    return SmallMultiples(sweep, row, sweep_dataset, len(sweep_dataset) < len(dataset), tuple(reversed(panels)))
