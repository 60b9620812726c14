"""The kernel sum, straight from its definition."""

import math

import numpy as np

PROFILES = {
    "gaussian": lambda t: np.exp(-t / 2),
    "epanechnikov": lambda t: np.where(t <= 1, 1 - t, 0),
    "biweight": lambda t: np.where(t <= 1, (1 - t) ** 2, 0),
    "nonconvex": lambda t: np.where(t <= 1, 1 - t**2, 0),
}
NEGATIVE_PROFILE_DERIVATIVES = {
    "gaussian": lambda t: np.exp(-t / 2) / 2,
    "epanechnikov": lambda t: np.where(t <= 1 + 1e-9, 1.0, 0),
    "biweight": lambda t: np.where(t <= 1, 2 * (1 - t), 0),
    "nonconvex": lambda t: np.where(t <= 1 + 1e-9, 2 * t, 0),
}


def compute_normaliser(kernel, d):
    unit_ball_volume = math.pi ** (d / 2) / math.gamma(d / 2 + 1)
    return {
        "gaussian": (2 * math.pi) ** (-d / 2),
        "epanechnikov": (d + 2) / (2 * unit_ball_volume),
        "biweight": (d + 2) * (d + 4) / (8 * unit_ball_volume),
        "nonconvex": (d + 4) / (4 * unit_ball_volume),
    }[kernel]


def compute_squared_distances(queries, points):
    return sum((queries[:, axis, None] - points[:, axis]) ** 2 for axis in range(points.shape[1]))


def compute_kernel_sums(points, weights, kernel, queries):
    """Σ w k(t), with a bandwidth of 1."""
    return (PROFILES[kernel](compute_squared_distances(queries, points)) * (1 if weights is None else weights)).sum(
        axis=1
    )


def compute_shifts(points, weights, kernel, queries):
    """The mean-shift vector, with a bandwidth of 1."""
    shift_weights = NEGATIVE_PROFILE_DERIVATIVES[kernel](compute_squared_distances(queries, points)) * (
        1 if weights is None else weights
    )
    totals = shift_weights.sum(axis=1, keepdims=True)
    return np.where(totals > 0, shift_weights @ points / np.where(totals > 0, totals, 1) - queries, 0)
