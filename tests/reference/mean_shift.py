"""Mean shift by brute force: every trajectory takes every step, over every point in range."""

import numba
import numpy as np
from reference.kernel_sum import compute_kernel_sums, compute_squared_distances

# The a and b of g(t) = a + bt within the support of each compact kernel.
LINEAR_PROFILE_DERIVATIVES = {"epanechnikov": (1.0, 0.0), "biweight": (2.0, -2.0), "nonconvex": (0.0, 2.0)}


def find_fixed_points(points, weights, kernel, starts, steps=20_000):
    """Return where each trajectory converges with a bandwidth of 1, and NaN for those that do not."""
    order = np.argsort(points[:, 0])
    weights = np.ones(len(points)) if weights is None else np.asarray(weights, float)
    fixed_points, coefficients = np.array(starts, float), LINEAR_PROFILE_DERIVATIVES.get(kernel, (0.0, 0.0))
    iterate_in_place(
        points[order].astype(float), weights[order], kernel == "gaussian", *coefficients, fixed_points, steps
    )
    return fixed_points


@numba.njit(fastmath={"reassoc", "contract"})
def iterate_in_place(points, weights, is_gaussian, a, b, iterates, steps):
    """The points are sorted on the first axis. The Gaussian is cut off at 9, where it is under 1e-17."""
    first_axis, radius, shift = points[:, 0].copy(), 9.0 if is_gaussian else (1 + 1e-9) ** 0.5, points[0].copy()
    for x in iterates:
        for _ in range(steps):
            total, shift[:] = 0.0, 0.0
            for row in range(np.searchsorted(first_axis, x[0] - radius), np.searchsorted(first_axis, x[0] + radius)):
                t = 0.0
                for axis in range(len(x)):
                    t += (points[row, axis] - x[axis]) ** 2
                if t <= radius**2:
                    weight = weights[row] * (np.exp(-t / 2) if is_gaussian else a + b * min(t, 1))
                    total += weight
                    for axis in range(len(x)):
                        shift[axis] += weight * (points[row, axis] - x[axis])
            if total == 0:
                break
            x += shift / total
            if np.sum(shift**2) <= (1e-7 * total) ** 2:
                break
        else:
            x[:] = np.nan


def compute_mean_shift_labels(points, sigma, kernel="gaussian", weights=None, rows=slice(None), steps=20_000):
    """Label the given rows, with the modes numbered by descending density. The flat kernel needs all the rows."""
    points = (points - np.median(points, axis=0)) / sigma
    fixed_points = find_fixed_points(points, weights, kernel, points[rows], steps)
    distinct, inverse = np.unique(fixed_points.round(9), axis=0, return_inverse=True)
    chunks = np.array_split(distinct, 1 + len(distinct) * len(points) // 1_000_000)
    kernel_sums = np.concatenate([compute_kernel_sums(points, weights, kernel, chunk) for chunk in chunks])[inverse]
    radius = 1 + 1e-9 if kernel == "epanechnikov" else 1e-2**2
    labels, is_unlabelled = np.full(len(fixed_points), -1), ~np.isnan(fixed_points[:, 0])
    for row in np.lexsort((*fixed_points.round(6).T[::-1], -kernel_sums.round(9))):
        if is_unlabelled[row]:
            is_member = is_unlabelled & (
                compute_squared_distances(fixed_points[row : row + 1], fixed_points)[0] <= radius
            )
            labels[is_member] = labels.max() + 1
            is_unlabelled &= ~is_member
    return labels


def compute_agreement(labels, expected):
    """Return the fraction of rows on which two labellings agree, when each cluster is matched to at most one other."""
    pairs, counts = np.unique(np.column_stack([labels, expected]), axis=0, return_counts=True)
    matched_labels, matched_expected, agreement_count = set(), set(), 0
    for (label, expected_label), count in sorted(zip(pairs.tolist(), counts, strict=True), key=lambda pair: -pair[1]):
        if (
            (label < 0) == (expected_label < 0)
            and label not in matched_labels
            and expected_label not in matched_expected
        ):
            matched_labels.add(label)
            matched_expected.add(expected_label)
            agreement_count += count
    return agreement_count / len(labels)
