"""The kernel density estimate and its gradient, in the units of the points."""

import math

import numpy as np

from modescope.engine.core.row_sampling import sample_rows
from modescope.engine.core.types import Floats, Points
from modescope.engine.density.bandwidth import Bandwidth
from modescope.engine.density.kernel_sum import ExactKernelSum
from modescope.engine.density.kernels import Kernel, get_kernel

# The median of this many rows is central enough.
_CENTRE_SAMPLE_SIZE = 63


def compute_robust_centre(points: Points) -> Floats:
    """Return an origin among the bulk of the points, which neither far outliers nor the order of the rows move."""
    sample = np.sort(points[sample_rows(points, _CENTRE_SAMPLE_SIZE)], axis=0)
    centre: Floats = sample[len(sample) // 2]
    return centre


def normalise_kernel_sums(
    kernel_sums: Floats, kernel: Kernel, bandwidth: Bandwidth, dimensions: int, total_weight: float
) -> Floats:
    """Scale values of Σ w k(t), where Σ w is `total_weight`, so that they integrate to 1."""
    return _multiply_by_exp(kernel_sums, _get_log_normaliser(kernel, bandwidth, dimensions, total_weight))


def _get_log_normaliser(kernel: Kernel, bandwidth: Bandwidth, dimensions: int, total_weight: float) -> float:
    return kernel.compute_log_normaliser(dimensions) - dimensions * math.log(bandwidth.sigma) - math.log(total_weight)


def _multiply_by_exp(values: Floats, exponents: Floats | float) -> Floats:
    # In many dimensions the exponential alone may overflow where the product does not.
    with np.errstate(divide="ignore", over="ignore"):
        products: Floats = np.sign(values) * np.exp(np.log(np.abs(values)) + exponents)
    return products


class KernelDensityEstimate:
    """f(x) = Σ w_i det(H)^(−1/2) K(H^(−1/2)(x − p_i)) / Σ w_i, exactly."""

    def __init__(self, points: Points, weights: Floats | None, kernel: str, bandwidth: Bandwidth) -> None:
        if weights is not None:
            points, weights = points[weights > 0], weights[weights > 0] / weights.max()
        self._bandwidth = bandwidth
        self._centre = compute_robust_centre(points)
        self._kernel_sum = ExactKernelSum(bandwidth.whiten(points, self._centre), weights, get_kernel(kernel))
        total_weight = float(len(points) if weights is None else weights.sum())
        self._log_normaliser = _get_log_normaliser(self._kernel_sum.kernel, bandwidth, points.shape[1], total_weight)

    def compute_log_density(self, queries: Points) -> Floats:
        """Return ln f, which is finite wherever the kernel's support allows, even if f underflows."""
        log_scales, sums, _ = self._kernel_sum.evaluate_scaled(self._bandwidth.whiten(queries, self._centre))
        with np.errstate(divide="ignore"):
            log_densities: Floats = np.log(sums) + log_scales + self._log_normaliser
        return log_densities

    def compute_density(self, queries: Points) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(self.compute_log_density(queries))

    def compute_gradient(self, queries: Points) -> Points:
        log_scales, _, shift_numerators = self._kernel_sum.evaluate_scaled(
            self._bandwidth.whiten(queries, self._centre)
        )
        whitening = self._bandwidth.whiten(np.eye(len(self._centre)), np.zeros_like(self._centre))
        return _multiply_by_exp(2 * shift_numerators @ whitening.T, log_scales[:, None] + self._log_normaliser)
