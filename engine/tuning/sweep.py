"""Parameter sweep over a grid of σ, and of the secondary parameter if the method has one."""

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from modescope.engine.core.types import NOISE, Floats
from modescope.engine.method import AnyMethod, Cloud
from modescope.engine.tuning.bandwidth_rules import convert_gaussian_sigma
from modescope.engine.tuning.metrics import SparseContingencyTable
from modescope.engine.tuning.scales import compute_extent, compute_spacing
from modescope.engine.tuning.subsampling import sample_unique_points
from modescope.engine.tuning.trial import (
    SECONDARY_PARAMETER_VALUES,
    TrialResult,
    build_trial_runner,
    drop_unused_weights,
    find_secondary_parameter,
    get_kernel_name,
    replace_settings,
    whiten_by_shape,
)

_SIGMA_COUNT_1D = 32
_SIGMA_COUNT_2D = 20
# Each trial stores its labels, and more points change no plotted count. A 2-D sweep has many more trials.
_MAX_POINTS_1D, _MAX_POINTS_2D = 100_000, 4000
_MIN_POINTS = 2000
# The grid ends near the spacing of this many points. A smaller σ gives thousands of small clusters, and is slowest.
_SPACING_SAMPLE_SIZE = 600
# Adjacent clusterings with at least this ARI differ only at their boundaries.
_MIN_STABLE_ARI = 0.9
# Small clusters in the tails change at every σ step. Stable ranges ignore those below this fraction of the largest.
_MIN_MAJOR_CLUSTER_FRACTION = 0.02
# A transition holds at least this fraction of the smaller of its two clusters. Less indicates a shifted boundary.
_MIN_TRANSITION_FRACTION = 0.1


@dataclass(frozen=True)
class StableRange:
    """An inclusive range of columns over which the same `cluster_count` major clusters persist."""

    first_column: int
    last_column: int
    cluster_count: int


@dataclass(frozen=True)
class ClusterTransition:
    """Cluster `source` at `column` has `point_count` points in common with cluster `target` at the next larger σ."""

    column: int
    source: int
    target: int
    point_count: int


@dataclass(frozen=True, eq=False)
class SweepResult:
    cloud: Cloud
    """The points that the trials label: the whole cloud, or a sample of a large one."""
    sigmas: Floats
    """One for each column, ascending on a logarithmic grid."""
    secondary_parameter: str | None
    secondary_values: tuple[float, ...]
    """The secondary parameter's value for each row. Without one, this is empty and there is one row."""
    trials: tuple[tuple[TrialResult | None, ...], ...]
    """Indexed by row and column. None for a trial that has not run yet."""

    @property
    def progress(self) -> float:
        return float(np.mean([trial is not None for row in self.trials for trial in row]))

    def find_stable_ranges(self, row: int = 0) -> list[StableRange]:
        results: list[StableRange] = []
        for column, fine, coarse in self._get_adjacent_trials(row):
            count = _count_major_clusters(fine)
            if (
                count == _count_major_clusters(coarse)
                and SparseContingencyTable.from_labels(fine.labels, coarse.labels).adjusted_rand_index
                >= _MIN_STABLE_ARI
            ):
                first = results.pop().first_column if results and results[-1].last_column == column else column
                results.append(StableRange(first, column + 1, count))
        return results

    def find_transitions(self, row: int = 0, max_clusters: int = 40) -> list[ClusterTransition]:
        """Link the `max_clusters` largest clusters of adjacent columns. One source may have several targets."""
        results: list[ClusterTransition] = []
        for column, fine, coarse in self._get_adjacent_trials(row):
            is_included = (np.minimum(fine.labels, coarse.labels) != NOISE) & (
                np.maximum(fine.labels, coarse.labels) < max_clusters
            )
            contingency = SparseContingencyTable.from_labels(fine.labels[is_included], coarse.labels[is_included])
            for source, target, overlap_count in zip(
                contingency.row_labels, contingency.column_labels, contingency.counts, strict=True
            ):
                if overlap_count >= _MIN_TRANSITION_FRACTION * min(
                    fine.cluster_sizes[source], coarse.cluster_sizes[target]
                ):
                    results.append(ClusterTransition(column, int(source), int(target), int(overlap_count)))
        return results

    def _get_adjacent_trials(self, row: int) -> list[tuple[int, TrialResult, TrialResult]]:
        pairs = enumerate(zip(self.trials[row], self.trials[row][1:], strict=False))
        return [(column, fine, coarse) for column, (fine, coarse) in pairs if fine and coarse]


def run_sweep(method: AnyMethod, cloud: Cloud) -> Generator[SweepResult]:
    """Yield an empty result, then the result after each trial, by descending σ. Other settings are unchanged."""
    secondary_parameter = find_secondary_parameter(method.tunable_settings)
    values = SECONDARY_PARAMETER_VALUES[secondary_parameter] if secondary_parameter else ()
    variants = (
        [replace_settings(method, **{secondary_parameter: value}) for value in values]
        if secondary_parameter
        else [method]
    )
    column_count, max_points = (
        (_SIGMA_COUNT_2D, _MAX_POINTS_2D) if secondary_parameter else (_SIGMA_COUNT_1D, _MAX_POINTS_1D)
    )
    # The size limit measures the method's cost, so the whole sweep costs about as much as its largest fit.
    point_budget = method.get_size_limit(cloud.points.shape[1]) // (len(variants) * column_count)
    runner = build_trial_runner(
        method, drop_unused_weights(method, cloud), int(np.clip(point_budget, _MIN_POINTS, max_points))
    )

    points = whiten_by_shape(method, sample_unique_points(runner.sample, _SPACING_SAMPLE_SIZE).points)
    max_sigma = compute_extent(points)
    sigmas = np.geomspace(min(compute_spacing(points) / 2, max_sigma / 10), max_sigma, column_count)
    sigmas *= convert_gaussian_sigma(1.0, get_kernel_name(method), points.shape[1])

    trials: list[list[TrialResult | None]] = [[None] * column_count for _ in variants]
    empty = SweepResult(runner.sample, sigmas, secondary_parameter, values, tuple(map(tuple, trials)))
    yield empty
    for column in reversed(range(column_count)):
        for row, settings in zip(trials, variants, strict=True):
            row[column] = runner.run_trial(replace(settings, sigma=float(sigmas[column])))
            yield replace(empty, trials=tuple(map(tuple, trials)))


def _count_major_clusters(trial: TrialResult) -> int:
    return int(
        np.count_nonzero(trial.cluster_sizes >= _MIN_MAJOR_CLUSTER_FRACTION * trial.cluster_sizes.max(initial=0))
    )
