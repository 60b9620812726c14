"""The bandwidth H = σ² · shape, and the change of coordinates in which it is 1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from modescope.engine.core.types import Floats, Points

type BandwidthShape = tuple[tuple[float, ...], ...]
"""A symmetric positive definite matrix of determinant 1: the kernel's anisotropy, independent of its scale."""


def check_sigma(sigma: float) -> None:
    if not (np.isfinite(sigma) and sigma > 0):
        raise ValueError(f"σ (sigma) must be a positive, finite number, not {sigma}.")


def decompose_bandwidth_matrix(matrix: ArrayLike) -> tuple[float, BandwidthShape]:
    """Return the σ and the shape of a bandwidth matrix H."""
    array = np.asarray(matrix, dtype=np.float64)
    if array.ndim != 2 or array.shape[0] != array.shape[1] or not np.isfinite(array).all():
        raise ValueError("The bandwidth matrix H must be a square matrix of finite numbers.")
    if not np.allclose(array, array.T, rtol=1e-9, atol=0):
        raise ValueError("The bandwidth matrix H must be symmetric.")
    try:
        cholesky_factor = np.linalg.cholesky(array)
    except np.linalg.LinAlgError:
        raise ValueError("The bandwidth matrix H must be positive definite.") from None
    sigma = float(np.exp(np.log(np.diag(cholesky_factor)).mean()))
    return sigma, tuple(map(tuple, (array / sigma**2).tolist()))


@dataclass(frozen=True)
class Bandwidth:
    sigma: float
    shape: BandwidthShape | None = None

    def to_matrix(self, dimensions: int) -> Floats:
        """Return H."""
        if self.shape is None:
            return self.sigma**2 * np.eye(dimensions)
        if len(self.shape) != dimensions:
            size = len(self.shape)
            raise ValueError(f"The bandwidth matrix H is {size} × {size}, but the points have {dimensions} columns.")
        return np.array(self.shape, np.float64) * self.sigma**2

    def project_onto(self, axes: Floats) -> Floats:
        """Return axesᵀ H axes. An isotropic kernel avoids building H, which can be larger than a wide table."""
        return self.sigma**2 * (axes.T @ axes) if self.shape is None else axes.T @ self.to_matrix(len(axes)) @ axes

    def whiten(self, points: Points, centre: Floats) -> Points:
        """Return the points relative to `centre`, in units in which the bandwidth is 1."""
        if self.shape is None:
            return (points - centre) / self.sigma
        return (points - centre) @ np.linalg.inv(np.linalg.cholesky(self.to_matrix(len(centre)))).T

    def unwhiten(self, points: Points, centre: Floats) -> Points:
        if self.shape is None:
            return points * self.sigma + centre
        return points @ np.linalg.cholesky(self.to_matrix(len(centre))).T + centre
