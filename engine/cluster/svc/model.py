"""The fitted model: the smallest sphere around the points in feature space."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modescope.engine.cluster.svc.gaussian_sum import (
    GaussianSum,
    build_gaussian_sum,
    evaluate_blockwise,
    evaluate_with_gradient,
)
from modescope.engine.cluster.svc.solver import GAP_TOLERANCE, compute_tolerance_scale
from modescope.engine.cluster.svc.unique_points import UniquePoints
from modescope.engine.core.parallel_arrays import compute_by_slices, find_rows_where, take_rows
from modescope.engine.core.types import Floats, Indices, Points
from modescope.engine.method import Cloud, DensitySpec, SupportVectors

# The ε of "inside": 100 times the solver's gap, so that rounding puts no support vector on the sphere outside.
_INSIDE_TOLERANCE = 100 * GAP_TOLERANCE
# The maximum difference in f near the boundary between solutions from different initial β.
_SOLUTION_UNCERTAINTY = 3 * GAP_TOLERANCE
# A cold start takes about 20 ms when the point count times the free support vector count equals this.
_MAX_COLD_RESTART_WORK = 1_000_000


@dataclass(frozen=True, eq=False)
class SvcModel:
    cloud: Cloud
    unique_points: UniquePoints
    upper_bound: float
    """C."""
    unique_beta: Floats
    """The total β of the rows at each unique point."""
    level: float
    """f = Σ β k on the sphere."""

    @cached_property
    def beta(self) -> Floats:
        """The β of each row. Duplicate rows get equal weights."""
        return compute_by_slices(
            len(self.unique_points.inverse_indices),
            lambda part: self._compute_row_beta(self.unique_points.inverse_indices[part]),
        )

    @cached_property
    def support_vectors(self) -> SupportVectors:
        is_nonzero = self.unique_beta > 0
        rows = find_rows_where(
            len(self.unique_points.inverse_indices), lambda part: is_nonzero[self.unique_points.inverse_indices[part]]
        )
        beta = compute_by_slices(
            len(rows), lambda part: self._compute_row_beta(self.unique_points.inverse_indices[rows[part]])
        )
        return SupportVectors(rows, beta, (beta >= self.upper_bound) & (self.upper_bound < 1))

    def _compute_row_beta(self, unique_indices: Indices) -> Floats:
        total_beta, counts = self.unique_beta[unique_indices], self.unique_points.counts[unique_indices]
        return np.where(total_beta < self.upper_bound * counts, total_beta / counts, self.upper_bound)

    @cached_property
    def gaussian_sum(self) -> GaussianSum:
        return build_gaussian_sum(self.unique_points.points, self.unique_beta)

    @cached_property
    def _squared_centre_norm(self) -> float:
        """‖μ‖² = βᵀKβ."""
        nonzero = np.flatnonzero(self.unique_beta)
        return float(
            (
                self.unique_beta[nonzero] * evaluate_blockwise(self.gaussian_sum, self.unique_points.points[nonzero])
            ).sum()
        )

    @property
    def radius(self) -> float:
        return self.compute_radius(1.0)

    def compute_squared_distance(self, queries: Points) -> Floats:
        """Return R²(x), the squared distance in feature space from the sphere's centre."""
        kernel_sums = evaluate_with_gradient(self.gaussian_sum, self.unique_points.whiten(queries))[0]
        return np.maximum(1 - 2 * kernel_sums + self._squared_centre_norm, 0.0)

    def compute_radius(self, level_ratio: float) -> float:
        """Return the R of the contour f = level_ratio × level."""
        return math.sqrt(max(1 - 2 * level_ratio * self.level + self._squared_centre_norm, 0.0))

    def compute_level_ratio(self, radius: float) -> float:
        """Return the level ratio of the contour R(x) = radius. It is negative if `radius` exceeds the maximum R(x)."""
        return (1 + self._squared_centre_norm - radius**2) / (2 * self.level)

    def compute_threshold(self, level_ratio: float) -> float:
        """Return the minimum f that counts as inside at `level_ratio`."""
        return level_ratio * (self.level - _INSIDE_TOLERANCE * compute_tolerance_scale(self.level))

    def needs_cold_restart(self) -> bool:
        """Return whether a cold start would be fast, and might put a point on the other side of the boundary."""
        is_bounded = self.unique_beta >= self.upper_bound * self.unique_points.counts
        if (np.count_nonzero(self.unique_beta) - np.count_nonzero(is_bounded)) * len(
            is_bounded
        ) > _MAX_COLD_RESTART_WORK:
            return False
        margins = evaluate_blockwise(self.gaussian_sum, self.unique_points.points[is_bounded]) - self.compute_threshold(
            1.0
        )
        return bool((np.abs(margins) < _SOLUTION_UNCERTAINTY * compute_tolerance_scale(self.level)).any())

    def build_density_spec(self, level_ratio: float) -> DensitySpec:
        points = take_rows(self.cloud.points, self.support_vectors.rows)
        return DensitySpec(
            points,
            self.support_vectors.beta,
            "gaussian",
            self.unique_points.bandwidth,
            self.compute_threshold(level_ratio),
        )
