"""The minimum mass that a group of points needs to form its own mode at a position.

A group of mass m adds at most m · max(r g(r²)) to the length of Σ w g (p − x). It has its own mode only if that cancels
the same sum over all other points, whose length is Σ w g times that of the mean-shift vector.
"""

import numpy as np

from modescope.engine.cluster.mean_shift.landmark_index import assign_slots, build_landmark_index, query_landmarks
from modescope.engine.core.row_sampling import select_lowest_hashes
from modescope.engine.core.types import Floats, Indices, MappedPoints, Points
from modescope.engine.density.kernels import Kernel

# Each sample is this many times the size of the one before, and the last is at most this fraction of the points.
_SAMPLE_GROWTH, _MAX_SAMPLE_FRACTION = 8, 1 / 6
# In Gaussian bandwidths. Ignoring the points beyond it can only lower an estimate.
_MAX_DISTANCE = 4.0


def get_sample_weights(weights: Floats | None, rows: Indices, row_count: int) -> Floats:
    """Return the weights with which a sum over `rows` estimates the sum over all rows."""
    return (np.ones(len(rows)) if weights is None else weights[rows]) * row_count / len(rows)


class MinimumMassEstimator:
    """Estimates Σ w g on nested samples, and reads a larger one only where the one before has no point in range."""

    def __init__(
        self, kernel: Kernel, points: MappedPoints, weights: Floats | None, hashes: Indices, first_size: int
    ) -> None:
        self._kernel = kernel
        radii = np.linspace(0, 1, 101)
        self._max_attraction = float((radii * kernel.evaluate_negative_profile_derivative(radii**2)).max())
        self._samples = []
        size = first_size
        while (size := size * _SAMPLE_GROWTH) <= _MAX_SAMPLE_FRACTION * len(points):
            rows = select_lowest_hashes(hashes, size)
            order, slots = assign_slots(points[rows])
            sample_weights = get_sample_weights(weights, rows[order], len(points))
            self._samples.append(build_landmark_index(points[rows[order]], np.zeros(size), slots, sample_weights))

    def estimate_masses(
        self, queries: Points, kernel_sums: Floats, step_lengths: Floats, sufficient_mass: float
    ) -> Floats:
        """Return the minimum mass at each query, given Σ w g on the first sample and the length of a step there.

        An estimate under `sufficient_mass` is repeated on the next sample.
        """
        factors = step_lengths / self._max_attraction
        masses = kernel_sums * factors
        max_distance = _MAX_DISTANCE if self._kernel.is_gaussian else self._kernel.cutoff_radius
        for sample in self._samples:
            rows = np.flatnonzero(masses <= sufficient_mass)
            found = query_landmarks(sample, self._kernel.coefficients, queries[rows], max_distance)
            masses[rows] = found.kernel_sums * factors[rows]
        return masses
