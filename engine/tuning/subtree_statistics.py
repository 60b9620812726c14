"""Kernel sum, weight and shape of each subtree of the merge tree, at the level where it merges.

Each mode except the highest merges at a saddle. Its subtree is its basin and the basins merged into it above that
level, and its sibling is the subtree across the saddle. A root has no saddle, and its sibling is the highest mode.
"""

from dataclasses import dataclass

import numpy as np

from modescope.engine.cluster.mean_shift.merge_tree import NO_PARENT
from modescope.engine.core.labels import count_by_label
from modescope.engine.core.types import NOISE, Floats, Indices
from modescope.engine.tuning.binned_modes import BinnedModeEstimate


@dataclass(frozen=True, eq=False)
class SubtreeStatistics:
    """One row for each mode."""

    highest_mode: int
    sibling_modes: Indices
    mean_kernel_sums: Floats
    """The weighted mean kernel sum of the subtree's centroids above its saddle."""
    moments: Floats
    """Σ w (1, x)(1, x)ᵀ over the subtree and over its sibling, of shape (n_modes, 2, d + 1, d + 1)."""

    @property
    def total_weights(self) -> Floats:
        return self.moments[:, 0, 0, 0]

    def compute_principal_stds(self, modes: Indices) -> Floats:
        """Return the principal standard deviations of subtree and sibling, descending, of shape (n_modes, 2, d)."""
        means = self.moments[modes] / self.moments[modes, :, :1, :1]
        covariances = means[..., 1:, 1:] - means[..., 1:, :1] * means[..., :1, 1:]
        stds: Floats = np.sqrt(np.maximum(np.linalg.eigvalsh(covariances)[..., ::-1], 0))
        return stds


def compute_subtree_statistics(estimate: BinnedModeEstimate) -> SubtreeStatistics:
    mode_count, parents = len(estimate.mode_kernel_sums), estimate.merge_tree.parents
    columns = [np.ones(len(estimate.centroids)), *estimate.centroids.T]
    sums = [[count_by_label(estimate.basins, estimate.weights * a * b, mode_count) for a in columns] for b in columns]
    subtree_moments = np.array(sums).transpose(2, 0, 1).copy()
    sibling_moments, siblings = np.empty_like(subtree_moments), np.arange(mode_count)
    for mode in np.argsort(-estimate.merge_tree.saddles, kind="stable"):
        if (sibling := parents[mode]) != NO_PARENT:
            while siblings[sibling] != sibling:
                sibling = siblings[sibling]
            siblings[mode], sibling_moments[mode] = sibling, subtree_moments[sibling]
            subtree_moments[sibling] += subtree_moments[mode]
    is_root = parents == NO_PARENT
    highest = int(np.where(is_root, estimate.mode_kernel_sums, 0).argmax())
    siblings[is_root], sibling_moments[is_root] = highest, subtree_moments[highest]
    return SubtreeStatistics(
        highest,
        siblings,
        _compute_mean_kernel_sums(estimate, siblings),
        np.stack([subtree_moments, sibling_moments], axis=1),
    )


def _compute_mean_kernel_sums(estimate: BinnedModeEstimate, siblings: Indices) -> Floats:
    """Each centroid contributes to the subtree of its own mode and to that of every ancestor."""
    saddles = estimate.merge_tree.saddles
    totals, total_weights = np.zeros(len(saddles)), np.zeros(len(saddles))
    centroid_indices = np.flatnonzero(estimate.basins != NOISE)
    modes = estimate.basins[centroid_indices].astype(np.int64)
    while len(centroid_indices):
        kernel_sums = estimate.centroid_kernel_sums[centroid_indices]
        weights = estimate.weights[centroid_indices] * (kernel_sums > saddles[modes])
        totals += np.bincount(modes, weights * kernel_sums, len(saddles))
        total_weights += np.bincount(modes, weights, len(saddles))
        has_parent = estimate.merge_tree.parents[modes] != NO_PARENT
        centroid_indices, modes = centroid_indices[has_parent], siblings[modes[has_parent]]
    return np.divide(totals, total_weights, out=saddles.copy(), where=total_weights > 0)
