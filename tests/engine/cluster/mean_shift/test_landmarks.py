"""Above three dimensions, the points that skip their iteration still get the labels of brute force."""

import numpy as np
import pytest
from reference.kernel_sum import NEGATIVE_PROFILE_DERIVATIVES, compute_squared_distances
from reference.mean_shift import find_fixed_points

from modescope.engine.cluster.mean_shift.landmark_index import assign_slots, build_landmark_index, query_landmarks
from modescope.engine.density.kernels import KERNELS


def assert_rows_match_brute_force(result, points, sigma, rows, kernel="gaussian", weights=None):
    fixed_points = find_fixed_points(points / sigma, weights, kernel, points[rows] / sigma)
    errors = np.linalg.norm(fixed_points - result.centres[result.labels[rows]] / sigma, axis=1)
    assert errors.max() <= (1 if kernel == "epanechnikov" else 0.01)
    assert (result.predict(points[rows]) == result.labels[rows]).all()


def make_rare_groups(rng, dimensions, count, size, distance, spread):
    directions = np.vstack([np.eye(dimensions)[1:4], -np.eye(dimensions)[1:4]])[:count]
    return distance * directions.repeat(size, axis=0) + rng.normal(0, spread, (count * size, dimensions))


@pytest.mark.parametrize(("dimensions", "seed"), [(4, 1), (4, 2), (4, 3), (6, 1)])
def test_rare_groups_beside_a_tight_and_a_wide_population_are_clusters(run_mean_shift, dimensions, seed):
    rng = np.random.default_rng(seed)
    tight, wide = rng.normal(0, 0.5, (30_000, dimensions)), rng.normal(0, 2, (30_000, dimensions))
    points = np.vstack([make_rare_groups(rng, dimensions, 6, 30, 5.5, 0.2), tight, wide + 40 * np.eye(dimensions)[0]])
    result = run_mean_shift(points, 1)
    assert (np.bincount(result.labels)[result.labels[:180]] == 30).all()
    assert_rows_match_brute_force(result, points, 1, np.arange(0, 210, 30))


@pytest.mark.parametrize(("kernel", "sigma"), [("gaussian", 1), ("epanechnikov", 2.3), ("biweight", 2.8)])
@pytest.mark.parametrize("dimensions", [4, 8, 16, 30])
def test_every_cluster_of_one_point_in_5000_is_recalled(run_mean_shift, dimensions, kernel, sigma):
    rng, unit = np.random.default_rng(dimensions), dimensions**-0.5
    tight, wide = rng.normal(0, 0.5 * unit, (17_000, dimensions)), rng.normal(0, 3 * unit, (3000, dimensions))
    points = np.vstack([make_rare_groups(rng, dimensions, 6, 4, 5.8, 0.4 * unit), tight, wide + 40 * unit])
    result = run_mean_shift(points, sigma, kernel=kernel)
    assert (np.bincount(result.labels)[result.labels[:24]] == 4).all()
    assert_rows_match_brute_force(result, points, sigma, np.arange(26), kernel)


@pytest.mark.parametrize("kind", ["distinct", "copies", "weighted"])
@pytest.mark.parametrize(("dimensions", "distance"), [(4, 6.5), (4, 7), (6, 5.5)])
def test_tight_groups_that_barely_form_a_mode_inside_a_wide_population_match(
    run_mean_shift, dimensions, distance, kind
):
    rng = np.random.default_rng(dimensions)
    size, spread = {"distinct": (25, 0.1), "copies": (25, 0), "weighted": (1, 0)}[kind]
    groups = make_rare_groups(rng, dimensions, 4, size, distance, spread)
    points = np.vstack([groups, rng.normal(0, 1.7, (12_000, dimensions))])
    weights = np.where(np.arange(len(points)) < 4, 25.0, 1.0) if kind == "weighted" else None
    result = run_mean_shift(points, 1, weights)
    background = len(groups) + np.argsort(compute_squared_distances(groups[:1], points[len(groups) :])[0])[:20]
    rows = np.concatenate([np.arange(0, len(groups), size), background])
    assert_rows_match_brute_force(result, points, 1, rows, weights=weights)


@pytest.mark.parametrize("max_distance", [1.5, np.inf])
def test_index_finds_the_nearest_landmark_and_the_nearest_of_another_mode(max_distance):
    rng = np.random.default_rng(0)
    landmarks, queries = np.split(rng.normal(size=(1000, 6)) / 2 + 3 * rng.integers(3, size=(1000, 1)), [700])
    landmarks[:50] = landmarks[0]
    order, slots = assign_slots(landmarks)
    landmarks, weights = landmarks[order], rng.uniform(1, 2, 700)
    labels = (landmarks[:, 0] > np.median(landmarks[:, 0])).astype(float)
    index = build_landmark_index(landmarks, labels, slots, weights)
    found = query_landmarks(index, KERNELS["biweight"].coefficients, queries, max_distance)
    distances = np.linalg.norm(queries[:, None] - landmarks, axis=2)
    in_range = distances.min(axis=1) < max_distance
    assert in_range.mean() > 0.9
    assert (landmarks[found.nearest] == landmarks[distances.argmin(axis=1)])[in_range].all()
    expected = np.where(labels != labels[found.nearest, None], distances, max_distance).min(axis=1)
    assert np.minimum(found.other_mode_distances, max_distance)[in_range] == pytest.approx(expected[in_range])
    terms = weights * NEGATIVE_PROFILE_DERIVATIVES["biweight"](distances**2)
    assert found.kernel_sums == pytest.approx(terms.sum(axis=1) - terms.max(axis=1), abs=1e-9)
