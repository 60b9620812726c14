"""The radial kernels K(u) = c · k(t), with t = ‖u‖²."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from modescope.engine.core.jit import jit_inline
from modescope.engine.core.simd import Float64x8, select_le
from modescope.engine.core.simd_exp import exp
from modescope.engine.core.types import Floats

# Slightly above 1, so that rounding cannot exclude a point on the support boundary.
SQUARED_SUPPORT_RADIUS = 1 + 1e-9

type KernelCoefficients = tuple[bool, float, float]
"""A kernel in JIT functions: (True, a, 0) for k = exp(−(t − a) / 2), or (False, a, b) for k = 1 + at + bt²."""


@dataclass(frozen=True)
class Kernel(ABC):
    name: str
    title: str
    cutoff_radius: float
    """The distance, in bandwidths, beyond which k is 0 or, for the Gaussian, under 1e-12."""
    coefficients: KernelCoefficients

    @property
    def is_gaussian(self) -> bool:
        return self.coefficients[0]

    @property
    def is_flat(self) -> bool:
        """Whether g is constant, so that each step moves to the mean of a subset of the points."""
        return not self.is_gaussian and self.coefficients[2] == 0

    @abstractmethod
    def evaluate_profile(self, t: ArrayLike) -> Floats:
        """Return k(t)."""

    @abstractmethod
    def evaluate_negative_profile_derivative(self, t: ArrayLike) -> Floats:
        """Return g(t) = −k′(t)."""

    @abstractmethod
    def compute_log_normaliser(self, dimensions: int) -> float:
        """Return ln c, where c makes K integrate to 1."""

    @abstractmethod
    def compute_canonical_scale(self, dimensions: int) -> float:
        """Return the factor that turns a σ chosen for the Gaussian into one that smooths as much with this kernel."""


class _GaussianKernel(Kernel):
    def evaluate_profile(self, t: ArrayLike) -> Floats:
        return np.exp(-np.asarray(t, dtype=np.float64) / 2)

    def evaluate_negative_profile_derivative(self, t: ArrayLike) -> Floats:
        return self.evaluate_profile(t) / 2

    def compute_log_normaliser(self, dimensions: int) -> float:
        return -dimensions / 2 * math.log(2 * math.pi)

    def compute_canonical_scale(self, dimensions: int) -> float:
        return 1.0


class _PolynomialKernel(Kernel):
    def evaluate_profile(self, t: ArrayLike) -> Floats:
        _, a, b = self.coefficients
        clamped = np.minimum(np.asarray(t, dtype=np.float64), 1)
        return np.maximum(1 + clamped * (a + b * clamped), 0)

    def evaluate_negative_profile_derivative(self, t: ArrayLike) -> Floats:
        _, a, b = self.coefficients
        t = np.asarray(t, dtype=np.float64)
        return np.where(t <= SQUARED_SUPPORT_RADIUS, -a - 2 * b * np.minimum(t, 1), 0.0)

    def compute_log_normaliser(self, dimensions: int) -> float:
        log_volume = dimensions / 2 * math.log(math.pi) - math.lgamma(dimensions / 2 + 1)
        return -log_volume - math.log(_average_over_unit_ball([1, *self.coefficients[1:]], dimensions))

    def compute_canonical_scale(self, dimensions: int) -> float:
        # The canonical bandwidth is (∫K² / variance²)^(1 / (d + 4)), and the Gaussian's ∫K² is (4π)^(−d/2).
        k = [1.0, *self.coefficients[1:]]
        mass = _average_over_unit_ball(k, dimensions)
        variance = _average_over_unit_ball([0, *k], dimensions) / mass / dimensions
        roughness = self.compute_log_normaliser(dimensions) + math.log(
            _average_over_unit_ball(np.convolve(k, k), dimensions) / mass
        )
        ratio = roughness - 2 * math.log(variance) + dimensions / 2 * math.log(4 * math.pi)
        return math.exp(ratio / (dimensions + 4))


def _average_over_unit_ball(coefficients: ArrayLike, dimensions: int) -> float:
    """Return the mean over the unit ball of a polynomial in t, given from its constant term up."""
    terms = np.asarray(coefficients, dtype=np.float64)
    return float((terms * dimensions / (dimensions + 2 * np.arange(len(terms)))).sum())


KERNELS: dict[str, Kernel] = {
    kernel.name: kernel
    for kernel in (
        _GaussianKernel("gaussian", "Gaussian", 7.5, (True, 0.0, 0.0)),
        _PolynomialKernel("epanechnikov", "Epanechnikov", 1.0, (False, -1.0, 0.0)),
        _PolynomialKernel("biweight", "Biweight", 1.0, (False, -2.0, 1.0)),
        _PolynomialKernel("nonconvex", "Non-convex", 1.0, (False, 0.0, -1.0)),
    )
}


def get_kernel(name: str) -> Kernel:
    if name not in KERNELS:
        raise ValueError(f"The kernel must be one of {', '.join(KERNELS)}, not {name!r}.")
    return KERNELS[name]


@jit_inline
def evaluate_profiles(coefficients: KernelCoefficients, t: Float64x8) -> tuple[Float64x8, Float64x8]:
    """Return k(t) and g(t), in JIT functions."""
    is_gaussian, a, b = coefficients
    if is_gaussian:
        # Only padding is nearer than the offset, and it must not overflow before its zero weight applies.
        k = exp(select_le(t, a, 0.0, a * 0.5 - t * 0.5))
        return k, k * 0.5
    return select_le(t, 1.0, 1 + t * (a + b * t), 0.0), select_le(t, SQUARED_SUPPORT_RADIUS, -a - 2 * b * t, 0.0)
