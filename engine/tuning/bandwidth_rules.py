"""Standard bandwidth selectors. They optimise the density estimate, which need not give good clusters."""

from collections.abc import Callable

import numpy as np

from modescope.engine.core.types import Floats
from modescope.engine.density.kernel_sum import ExactKernelSum
from modescope.engine.density.kernels import get_kernel
from modescope.engine.method import Cloud
from modescope.engine.tuning.scales import compute_extent, compute_spacing, find_nearest_neighbours
from modescope.engine.tuning.subsampling import get_weights, sample_unique_points

# Cross-validation is O(n²). Above this point count it runs on a sample, and σ is rescaled by n^(−1/(d+4)).
_MAX_VALIDATION_POINTS = 2000
# Each pass narrows the range of log σ fourfold, so four passes leave σ within about 1%.
_VALIDATION_PASSES, _VALIDATION_STEPS = 4, 9
# A correlation matrix with a smaller eigenvalue is singular to within rounding error.
_MIN_CORRELATION_EIGENVALUE = 1e-12


def convert_gaussian_sigma(gaussian_sigma: float, kernel: str, dimensions: int) -> float:
    """Return the σ at which `kernel` smooths as much as the Gaussian does at `gaussian_sigma`."""
    return float(gaussian_sigma * get_kernel(kernel).compute_canonical_scale(dimensions))


def compute_scott_sigma(cloud: Cloud, kernel: str = "gaussian") -> float:
    dimensions = cloud.points.shape[1]
    return convert_gaussian_sigma(
        _compute_pooled_std(cloud) * _compute_effective_sample_size(cloud) ** (-1 / (dimensions + 4)),
        kernel,
        dimensions,
    )


def compute_silverman_sigma(cloud: Cloud, kernel: str = "gaussian") -> float:
    return _compute_pooled_std(cloud) * _compute_normal_reference_factor(cloud, kernel, derivative=0)


def compute_gradient_reference_sigma(cloud: Cloud, kernel: str = "gaussian") -> float:
    return _compute_pooled_std(cloud) * _compute_normal_reference_factor(cloud, kernel, derivative=1)


def compute_normal_reference_matrix(cloud: Cloud, kernel: str = "gaussian", derivative: int = 0) -> Floats:
    """Return the H that would best estimate the density (derivative 0) or its gradient (1) if the data were normal."""
    offsets, weights = _centre_points(cloud)
    covariance = (offsets.T * weights) @ offsets
    stds = np.sqrt(np.diag(covariance))
    if not stds.all() or np.linalg.eigvalsh(covariance / np.outer(stds, stds))[0] < _MIN_CORRELATION_EIGENVALUE:
        raise ValueError("The points do not spread in every direction, so they give no bandwidth matrix H.")
    return (covariance + covariance.T) / 2 * _compute_normal_reference_factor(cloud, kernel, derivative) ** 2


def compute_cross_validated_sigma(cloud: Cloud, kernel: str = "gaussian") -> float:
    """Return the σ that maximises the leave-one-out likelihood. Duplicates of a point are left out with it."""
    unique_cloud = sample_unique_points(cloud, len(cloud.points))
    sample = sample_unique_points(unique_cloud, _MAX_VALIDATION_POINTS)
    count, dimensions = sample.points.shape
    if count < 2:
        return compute_silverman_sigma(cloud, kernel)
    points, weights = sample.points - np.median(sample.points, axis=0), get_weights(sample)
    nearest, distances = find_nearest_neighbours(points)

    def compute_log_likelihood(sigma: float) -> float:
        leave_one_out_sums = ExactKernelSum(points / sigma, weights, "gaussian").evaluate(points / sigma) - weights
        # For an isolated point the subtraction cancels catastrophically, and the nearest neighbour dominates the sum.
        is_accurate = leave_one_out_sums > 1e-9 * weights
        log_sums = np.log(weights[nearest]) - (distances / sigma) ** 2 / 2
        log_sums[is_accurate] = np.log(leave_one_out_sums[is_accurate])
        return float(np.average(log_sums, weights=weights) - dimensions * np.log(sigma))

    low, high = compute_spacing(points) / 2, max(2 * compute_extent(points), distances.max())
    for _ in range(_VALIDATION_PASSES):
        sigmas = np.geomspace(low, high, _VALIDATION_STEPS)
        best = int(np.argmax([compute_log_likelihood(sigma) for sigma in sigmas]))
        low, high = sigmas[max(best - 1, 0)], sigmas[min(best + 1, _VALIDATION_STEPS - 1)]
    return convert_gaussian_sigma(
        sigmas[best] * (count / len(unique_cloud.points)) ** (1 / (dimensions + 4)), kernel, dimensions
    )


BANDWIDTH_RULES: dict[str, Callable[[Cloud, str], float]] = {
    "Scott": compute_scott_sigma,
    "Silverman": compute_silverman_sigma,
    "Normal reference for the gradient": compute_gradient_reference_sigma,
    "Likelihood cross-validation": compute_cross_validated_sigma,
}


def _compute_normal_reference_factor(cloud: Cloud, kernel: str, derivative: int) -> float:
    """Return the σ that minimises the asymptotic error for that `derivative` of a standard normal density."""
    dimensions = cloud.points.shape[1]
    order = dimensions + 2 * derivative
    return convert_gaussian_sigma(
        (4 / ((order + 2) * _compute_effective_sample_size(cloud))) ** (1 / (order + 4)), kernel, dimensions
    )


def _compute_effective_sample_size(cloud: Cloud) -> float:
    """Return the total weight, or Kish's effective sample size if that is larger, as for normalised weights."""
    weights = get_weights(cloud)
    return max(float(weights.sum()), float(weights.sum() ** 2 / (weights @ weights)))


def _centre_points(cloud: Cloud) -> tuple[Floats, Floats]:
    """Return the mean-centred points, and weights that make their weighted sum of squares an unbiased variance."""
    weights, count = get_weights(cloud) / get_weights(cloud).sum(), _compute_effective_sample_size(cloud)
    # Subtracting one of the points first makes a constant column exactly 0.
    offsets = cloud.points - cloud.points[weights.argmax()]
    offsets -= weights @ offsets
    return offsets, weights * (count / (count - 1) if count > 1 else 1.0)


def _compute_pooled_std(cloud: Cloud) -> float:
    """Return the root of the mean variance of the columns, or 1 where all points are equal."""
    offsets, weights = _centre_points(cloud)
    return float(np.sqrt((weights @ offsets**2).mean())) or 1.0
