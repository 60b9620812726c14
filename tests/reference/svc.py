"""A brute-force reference implementation of support vector clustering."""

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.svm import OneClassSVM


def compute_gaussian_sum(points, beta, sigma, queries):
    nonzero = beta != 0
    return np.exp(-cdist(queries, points[nonzero], "sqeuclidean") / (2 * sigma**2)) @ beta[nonzero]


def solve_with_libsvm(points, sigma, outlier_fraction):
    """Return β and the level, from libsvm at a tight tolerance."""
    nu = max(outlier_fraction, 1 / len(points))
    estimator = OneClassSVM(gamma=1 / (2 * sigma**2), nu=nu, tol=1e-9).fit(points)
    beta = np.zeros(len(points))
    beta[estimator.support_] = estimator.dual_coef_[0]
    return beta / beta.sum(), estimator.offset_[0] / beta.sum()


def compute_adjacency_matrix(points, beta, sigma, level, inside, samples=200):
    """Return S, by sampling each segment between the inside points, most closely near its ends."""
    fractions = (1 - np.cos(np.linspace(0, np.pi, samples)))[:, None, None] / 2
    matrix = np.zeros((len(inside), len(inside)), dtype=bool)
    for i, start in enumerate(inside):
        along = start + fractions * (inside[i:] - start)
        kernel_sums = compute_gaussian_sum(points, beta, sigma, along.reshape(-1, points.shape[1])).reshape(samples, -1)
        matrix[i, i:] = matrix[i:, i] = (kernel_sums >= level).all(axis=0)
    return matrix


def find_spectral_components(points, beta, sigma, level, inside):
    return connected_components(compute_adjacency_matrix(points, beta, sigma, level, inside))[1]


def find_raster_components(points, beta, sigma, level, inside, cells_per_sigma=48):
    """Label 2-D inside points: each takes some mean-shift steps, then reads its cell's component in a fine raster.

    A point whose cell has no inside corner is in a component smaller than a cell.
    """
    sources, weights, step = points[beta > 0], beta[beta > 0], sigma / cells_per_sigma
    low, high = points.min(axis=0) - 4 * sigma, points.max(axis=0) + 4 * sigma
    nodes = [np.arange(low[axis], high[axis], step)[:, None] for axis in range(2)]
    x, y = (np.exp(-((nodes[axis] - sources[:, axis]) ** 2) / (2 * sigma**2)) for axis in range(2))
    raster, count = ndimage.label((x * weights) @ y.T >= level, np.ones((3, 3)))
    components, iterates = np.zeros(len(inside), dtype=int), inside.copy()
    for steps in 10, 300:
        unassigned = components == 0
        for _ in range(steps):
            terms = np.exp(-cdist(iterates[unassigned], sources, "sqeuclidean") / (2 * sigma**2)) * weights
            iterates[unassigned] = terms @ sources / terms.sum(axis=1, keepdims=True)
        i, j = ((iterates[unassigned] - low) / step).astype(int).T
        components[unassigned] = np.max(
            [raster[i, j], raster[i + 1, j], raster[i, j + 1], raster[i + 1, j + 1]], axis=0
        )
    unassigned = components == 0
    components[unassigned] = (
        count + 1 + connected_components(cdist(iterates[unassigned], iterates[unassigned]) < step)[1]
    )
    return components


def is_same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))
