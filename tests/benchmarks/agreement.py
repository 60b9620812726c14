"""How far our labels agree with brute force, on as many rows as brute force can afford."""

import time

import numpy as np
from reference import svc
from reference.mean_shift import compute_agreement, find_fixed_points
from scipy.spatial import KDTree

CHECKED_ROWS = 1000
# Along a ridge one path takes thousands of steps, so paths are followed a batch at a time, while there is time.
BATCHES, TIMEOUT_SECONDS = 50, 60


def mean_shift_agreement(points, estimator):
    """Say what fraction of the checked rows' own paths end at their cluster's mode."""
    sigma, flat = estimator.sigma_, estimator.kernel == "epanechnikov"
    rows = np.random.default_rng(0).choice(len(points), min(CHECKED_ROWS, len(points)), replace=False)
    whitened, misses, deadline = points / sigma, [], time.monotonic() + TIMEOUT_SECONDS
    for batch in np.array_split(rows, BATCHES):
        modes = estimator.cluster_centers_[estimator.labels_[batch]] / sigma
        misses.extend(
            np.linalg.norm(find_fixed_points(whitened, None, estimator.kernel, whitened[batch]) - modes, axis=1)
        )
        if time.monotonic() > deadline:
            break
    # The flat kernel's fixed points join a mode within σ. A Gaussian path ends at the mode itself.
    fraction = np.mean(np.array(misses) <= (1 + 1e-9 if flat else 0.1))
    return f"{fraction:.1%}" + (f" of {len(misses)}" if len(misses) < len(rows) else "")


def svc_agreement(points, estimator):
    """Return the fraction of checked inside rows whose cluster is their piece of a fine raster, or of the segments."""
    inside = np.flatnonzero(~estimator.is_outlier_)
    flat = points.shape[1] == 2
    rows = np.random.default_rng(0).choice(inside, min(CHECKED_ROWS, len(inside)), replace=False)
    beta, sigma = estimator.beta_, estimator.sigma_
    free = points[(beta > 0) & (beta < estimator.C_ * (1 - 1e-9))][:50]
    level = np.median(svc.compute_gaussian_sum(points, beta, sigma, free)) * (1 - 1e-7)
    if flat:
        return compute_agreement(
            estimator.labels_[rows], svc.find_raster_components(points, beta, sigma, level, points[rows])
        )
    return _segment_agreement(points, estimator, inside, rows, level)


def _segment_agreement(points, estimator, inside, rows, level):
    """Return the fraction of rows that fraction a cluster with every near neighbour that an inside segment reaches."""
    neighbours = inside[KDTree(points[inside]).query(points[rows], 6)[1][:, 1:]]
    shares, labels = np.linspace(0, 1, 40)[:, None, None], estimator.labels_
    agreeing = 0
    for row, near in zip(rows, neighbours, strict=True):
        along = (points[row] + shares * (points[near] - points[row])).reshape(-1, points.shape[1])
        joined = (
            svc.compute_gaussian_sum(points, estimator.beta_, estimator.sigma_, along).reshape(40, -1) >= level
        ).all(axis=0)
        agreeing += (labels[near[joined]] == labels[row]).all()
    return agreeing / len(rows)
