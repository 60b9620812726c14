"""Kernel k-means from its definition, with the whole kernel matrix."""

import numpy as np
from scipy.spatial.distance import cdist


def compute_kernel_matrix(queries, points, sigma):
    return np.exp(-cdist(queries, points, "sqeuclidean") / (2 * sigma**2))


def compute_cluster_distances(queries, points, labels, sigma):
    """Return d(x, C_k) as (queries, clusters)."""
    clusters = [points[labels == k] for k in range(labels.max() + 1)]
    return np.column_stack(
        [
            1
            - 2 * compute_kernel_matrix(queries, members, sigma).mean(axis=1)
            + compute_kernel_matrix(members, members, sigma).mean()
            for members in clusters
        ]
    )


def compute_objective(points, labels, sigma):
    return compute_cluster_distances(points, points, labels, sigma)[np.arange(len(points)), labels].sum()


def run_lloyd(points, labels, sigma):
    while not np.array_equal(
        nearest := compute_cluster_distances(points, points, labels, sigma).argmin(axis=1), labels
    ):
        labels = np.unique(nearest, return_inverse=True)[1]
    return labels
