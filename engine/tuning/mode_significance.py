"""Significance test that separates the modes of a density from those caused by sampling noise, at one σ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modescope.engine.cluster.mean_shift.merge_tree import find_merge_targets
from modescope.engine.core.labels import count_by_label, map_labels
from modescope.engine.core.types import Floats, Indices, Labels, Points
from modescope.engine.density.kernel_sum import ExactKernelSum
from modescope.engine.tuning.binned_modes import estimate_binned_modes
from modescope.engine.tuning.subtree_statistics import compute_subtree_statistics

# The threshold, in standard errors, is
# _THRESHOLD_SCALE · √ln(comparisons + 1) · length^_LENGTH_EXPONENT / (width · contrast^_CONTRAST_EXPONENT).
# The constants were fitted to generated data, for a false positive rate of about 1% on uniform or normal samples.
_THRESHOLD_SCALE, _LENGTH_EXPONENT, _CONTRAST_EXPONENT, _MAX_CONTRAST = 0.88, 0.75, 0.15, 8
# The number of principal axes after the first that contribute to a subtree's width. Later ones are mostly noise.
_TRANSVERSE_AXIS_COUNT = 3
# In one dimension no path bypasses a gap, so the width is set slightly below that of the kernel.
_UNIVARIATE_WIDTH = 0.87
# Noise biases a subtree's peak more than its mean kernel sum, but a small subtree consists only of its peak.
# The test statistic interpolates between the two, with this weight on the peak.
_PEAK_WEIGHT = 0.25
# Below this point count no mode could be significant, so the threshold is lowered proportionally.
_MIN_TESTABLE_POINTS = 24
# A mode with a lower effective count is spurious regardless of its saddle, and the factor ranks it below all others.
_MIN_EFFECTIVE_COUNT, _SPURIOUS_MODE_FACTOR = 4.0, 1e-3
# Among m spurious modes, random clusters of up to this factor times ln(m + 1) points occur, and are spurious too.
_RANDOM_CLUSTER_SIZE_FACTOR = 3


@dataclass(frozen=True, eq=False)
class Observations:
    points: Points
    """Unique points, translated so that the origin lies within the data."""
    weights: Floats
    variances: Floats
    """Each point's contribution to the variance of a sum of weights."""

    @property
    def effective_count(self) -> float:
        """The point count or, if the weights are counts, their total."""
        return max(len(self.points), float(self.weights.sum() ** 2 / self.variances.sum()))


class ModeSignificance:
    """The modes of the Gaussian density at one σ."""

    def __init__(self, observations: Observations, sigma: float) -> None:
        self.observations, self.sigma = observations, sigma
        self._estimate = estimate_binned_modes(observations.points / sigma, observations.weights)
        self._subtrees = compute_subtree_statistics(self._estimate)
        self._basin_sizes = count_by_label(self._estimate.basins, self._estimate.grid.sum_by_cell(), len(self))

    def __len__(self) -> int:
        return len(self._estimate.mode_kernel_sums)

    @property
    def effective_basin_count(self) -> float:
        """The number of basins, discounting those that hold few points."""
        return float(self._basin_sizes.sum() ** 2 / (self._basin_sizes @ self._basin_sizes))

    @cached_property
    def significance(self) -> Floats:
        """Each subtree's prominence as a multiple of its significance threshold. The highest mode has inf."""
        kernel_sums, effective_counts = self._estimate.mode_kernel_sums, self._compute_effective_counts()
        sqrt_levels = _PEAK_WEIGHT * np.sqrt(kernel_sums) + (1 - _PEAK_WEIGHT) * np.sqrt(
            self._subtrees.mean_kernel_sums
        )
        # The square root stabilises the variance: its standard error is √(kernel sum / (4 · effective count)).
        z_scores: Floats = np.sqrt(2 * effective_counts / kernel_sums) * (
            sqrt_levels - np.sqrt(self._estimate.merge_tree.saddles)
        )
        supported_modes = self._find_supported_modes(effective_counts)
        significance = z_scores * _SPURIOUS_MODE_FACTOR
        significance[supported_modes] = z_scores[supported_modes] / self._compute_significance_thresholds(
            supported_modes
        )
        significance[self._subtrees.highest_mode] = np.inf
        return significance

    def label_points(self, count: int) -> Labels:
        """Label the points by the `count` most significant modes, into which the other basins are merged."""
        keep = np.zeros(len(self), dtype=np.bool_)
        keep[np.argsort(-self.significance, kind="stable")[:count]] = True
        merge_targets = find_merge_targets(
            self._estimate.merge_tree, keep, self._estimate.centroids, self._estimate.basins
        )
        return map_labels(self._estimate.basins, merge_targets.astype(np.int32))[self._estimate.grid.cell_indices]

    def _compute_effective_counts(self) -> Floats:
        """Return the effective point count of each mode: kernel sum² / variance."""
        # The sum Σ w k has variance Σ w² k², and k² is the kernel at σ / √2.
        variance_sum = ExactKernelSum(
            np.sqrt(2) * self._estimate.centroids, self._estimate.grid.sum_by_cell(self.observations.variances)
        )
        return self._estimate.mode_kernel_sums**2 / variance_sum.evaluate(np.sqrt(2) * self._estimate.modes)

    def _find_supported_modes(self, effective_counts: Floats) -> Indices:
        """Return the indices of the modes that are not spurious."""
        is_spurious = effective_counts < min(_MIN_EFFECTIVE_COUNT, self.observations.effective_count / 4)
        max_random_weight = (
            _RANDOM_CLUSTER_SIZE_FACTOR * np.log(1 + np.count_nonzero(is_spurious)) * self.observations.weights.min()
        )
        return np.flatnonzero(~is_spurious & (self._subtrees.total_weights >= max_random_weight))

    def _compute_significance_thresholds(self, modes: Indices) -> Floats:
        """Return the max. prominence, in standard errors, that sampling noise gives each of `modes`."""
        stds, kernel_sums = self._subtrees.compute_principal_stds(modes), self._estimate.mode_kernel_sums
        # A random gap can occur anywhere along the subtrees' length, but must span their full width.
        length = 1 + np.sqrt(stds[..., 0].prod(axis=1))
        transverse_stds = stds[..., 1 : 1 + _TRANSVERSE_AXIS_COUNT].min(axis=1)
        width = 1 + np.linalg.norm(transverse_stds, axis=1) if transverse_stds.shape[1] else _UNIVARIATE_WIDTH
        # The modes on both sides of a random gap have similar kernel sums.
        contrast = np.clip(kernel_sums[self._subtrees.sibling_modes[modes]] / kernel_sums[modes], 1, _MAX_CONTRAST)
        base_threshold = (
            _THRESHOLD_SCALE
            * min(1, self.observations.effective_count / _MIN_TESTABLE_POINTS)
            * np.sqrt(np.log(1 + self._compute_comparison_counts(modes)))
        )
        thresholds: Floats = base_threshold * length**_LENGTH_EXPONENT / (width * contrast**_CONTRAST_EXPONENT)
        return thresholds

    def _compute_comparison_counts(self, modes: Indices) -> Floats:
        """Return the multiple-comparison count of each mode. It is higher for a small basin than for a large one."""
        comparable_basin_counts = np.minimum(self._basin_sizes / self._basin_sizes[modes, None], 1).sum(axis=1)
        comparison_counts: Floats = np.maximum(comparable_basin_counts, self.effective_basin_count)
        return comparison_counts
