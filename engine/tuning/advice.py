"""Suggestions for changing σ when a clustering is degenerate."""

import numpy as np
from numpy.typing import ArrayLike

# Below this point count, a single cluster or a few singletons is an expected result.
_MIN_POINTS = 10
_DOMINANT_CLUSTER_FRACTION = 0.95


def suggest_sigma_change(sizes: ArrayLike, noise_count: int = 0) -> str | None:
    """Return a message that suggests raising or lowering σ, or None. `noise_count` counts the noise points."""
    counts = np.asarray(sizes)
    clustered = int(counts.sum())
    total = clustered + noise_count
    if total < _MIN_POINTS:
        return None
    if clustered == 0:
        return "Every point is noise. Raise σ, or lower the thresholds that drop points."
    if np.count_nonzero(counts == 1) > total / 2:
        return "Most points are clusters of their own. Raise σ to join them."
    if counts.max() >= _DOMINANT_CLUSTER_FRACTION * total:
        return "One cluster holds all or nearly all the points. Lower σ to look for finer groups."
    return None
