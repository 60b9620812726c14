"""A point's label is the mode that its own trajectory reaches."""

import threading

import numpy as np
import pytest
from reference.mean_shift import compute_agreement, compute_mean_shift_labels

from modescope.engine.cluster.mean_shift import iteration, mode_seeker, model
from modescope.engine.core.parallel import Cancelled, cancel_on
from modescope.engine.density.bandwidth import decompose_bandwidth_matrix

CONVEX_KERNEL_SIGMAS = [("gaussian", 0.7), ("epanechnikov", 1.8), ("biweight", 2.1)]
DISTRIBUTIONS = ["blobs", "uniform", "tails", "curve"]


@pytest.mark.parametrize(("kernel", "sigma"), CONVEX_KERNEL_SIGMAS)
@pytest.mark.parametrize("dimensions", [1, 2, 3, 6])
@pytest.mark.parametrize("kind", DISTRIBUTIONS)
def test_small_data_matches_brute_force_everywhere(run_mean_shift, generate_points, kind, dimensions, kernel, sigma):
    points = generate_points(kind, 300, dimensions)
    assert (
        compute_agreement(
            run_mean_shift(points, sigma, kernel=kernel).labels, compute_mean_shift_labels(points, sigma, kernel)
        )
        == 1
    )


@pytest.mark.parametrize(("kernel", "sigma"), CONVEX_KERNEL_SIGMAS)
@pytest.mark.parametrize(("dimensions", "min_agreement"), [(1, 0.999), (2, 0.999), (3, 0.999), (5, 0.995)])
@pytest.mark.parametrize("kind", [*DISTRIBUTIONS, "copies"])
def test_skipping_iterations_preserves_nearly_all_labels(
    run_mean_shift, generate_points, monkeypatch, kind, dimensions, min_agreement, kernel, sigma
):
    points, sigma = generate_points(kind, 6000 if dimensions < 5 else 3000, dimensions), sigma * max(1, dimensions / 3)
    accelerated = run_mean_shift(points, sigma, kernel=kernel)
    assert (accelerated.predict(points[::3]) == accelerated.labels[::3]).all()
    if kernel == "epanechnikov":
        assert compute_agreement(accelerated.labels, compute_mean_shift_labels(points, sigma, kernel)) >= min_agreement
        return
    # A smooth kernel's trajectories take thousands of steps on a ridge, so brute force checks a sample. It includes
    # a member of every cluster, and every row on which the engine would differ if all points iterated.
    monkeypatch.setattr(model, "_MAX_EXHAUSTIVE_POINTS", len(points))
    exact = run_mean_shift(points, sigma, kernel=kernel)
    assert compute_agreement(accelerated.labels, exact.labels) >= min_agreement
    differing = np.flatnonzero(
        np.linalg.norm(accelerated.centres[accelerated.labels] - exact.centres[exact.labels], axis=1) > 0.1
    )
    rows = np.unique([*range(30), *np.unique(exact.labels, return_index=True)[1], *differing[:10]])
    assert compute_agreement(exact.labels[rows], compute_mean_shift_labels(points, sigma, kernel, rows=rows)) == 1


@pytest.mark.parametrize(("dimensions", "sigma"), [(2, 0.5), (8, 1.2)])
def test_large_data_matches_brute_force_on_a_sample(run_mean_shift, generate_points, dimensions, sigma):
    points, rows = generate_points("blobs", 5000, dimensions), slice(200)
    assert (
        compute_agreement(
            run_mean_shift(points, sigma).labels[rows], compute_mean_shift_labels(points, sigma, rows=rows)
        )
        == 1
    )


@pytest.mark.parametrize(("kernel", "sigma"), [*CONVEX_KERNEL_SIGMAS, ("nonconvex", 0.5)])
@pytest.mark.parametrize(("count", "dimensions"), [(200, 2), (4000, 2), (2500, 5)])
def test_shuffling_the_rows_changes_no_label(run_mean_shift, generate_points, count, dimensions, kernel, sigma):
    points, order = generate_points("blobs", count, dimensions), np.random.default_rng(0).permutation(count)
    assert (
        run_mean_shift(points[order], sigma, kernel=kernel).labels
        == run_mean_shift(points, sigma, kernel=kernel).labels[order]
    ).all()


def test_labels_follow_the_trajectories_and_not_the_nearest_mode(run_mean_shift):
    rng = np.random.default_rng(0)
    points = np.concatenate([rng.normal(size=400), rng.normal(4, 0.1, 100)])[:, None]
    result = run_mean_shift(points, 0.3)
    assert compute_agreement(result.labels, compute_mean_shift_labels(points, 0.3)) == 1
    assert (result.labels != np.abs(points - result.centres.T).argmin(axis=1)).any()


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e8, 1), (0, 1e-9), (0, 1e9)])
@pytest.mark.parametrize("count", [100, 3000])
def test_offset_and_scale_do_not_matter_and_a_far_point_is_its_own_cluster(run_mean_shift, count, offset, scale):
    points = np.random.default_rng(0).normal(0, 0.1, (2 * count, 2)) + np.repeat([[0, 0], [1, 0]], count, axis=0)
    result = run_mean_shift(np.vstack([points, [1e9, 1e9]]) * scale + offset, 0.2 * scale)
    assert result.labels.tolist() == [0] * count + [1] * count + [2]


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "biweight", "nonconvex"])
@pytest.mark.parametrize("copies", [1, 500, 5000])
def test_copies_of_one_point_are_one_cluster(run_mean_shift, kernel, copies):
    result = run_mean_shift([[2, 3]] * copies, 1, kernel=kernel)
    assert not result.labels.any()
    assert result.centres.tolist() == [pytest.approx([2, 3], abs=1e-5)]


def test_a_minimum_is_not_a_mode(run_mean_shift):
    result = run_mean_shift([-1] * 5 + [1] * 5 + [0], 0.5)
    assert np.bincount(result.labels).tolist() == [6, 5]
    assert result.probe_point(np.zeros(1)).trajectory[-1] == pytest.approx(result.centres[0], abs=1e-5)


def test_a_saddle_is_not_a_mode(run_mean_shift):
    assert len(run_mean_shift([[-1, 0]] * 5 + [[1, 0]] * 5 + [[0, 0.4], [0, -0.4]], 0.6).centres) == 2


@pytest.mark.parametrize(("half_gap", "modes"), [(0.999, 1), (1, 1), (1.001, 2)])
def test_close_maxima_are_distinct_and_a_small_gradient_is_no_maximum(run_mean_shift, half_gap, modes):
    result = run_mean_shift([-half_gap, half_gap], 1)
    assert (len(result.centres), len(result.unconverged_rows)) == (modes, 0)


@pytest.mark.parametrize("count", [100, 1000, 10_000])
def test_a_level_ridge_is_one_cluster(run_mean_shift, count):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    assert not run_mean_shift(np.column_stack([np.cos(angles), np.sin(angles)]), 0.2).labels.any()
    assert not run_mean_shift(np.column_stack([angles, angles]), 0.3).labels.any()


@pytest.mark.parametrize("shape", [(15, 15), (40, 40), (70, 70), (14, 14, 14)])
def test_a_plateau_is_one_cluster(run_mean_shift, shape):
    assert not run_mean_shift(np.indices(shape).reshape(len(shape), -1).T, 1.2).labels.any()


@pytest.mark.parametrize(("kernel", "sigma"), CONVEX_KERNEL_SIGMAS)
def test_a_weight_counts_as_that_many_rows(run_mean_shift, generate_points, kernel, sigma):
    points, weights = generate_points("blobs", 300, 2), np.random.default_rng(0).integers(0, 4, 300)
    weighted = run_mean_shift(points, sigma, weights.astype(float), kernel=kernel)
    repeated = run_mean_shift(points.repeat(weights, axis=0), sigma, kernel=kernel)
    assert (weighted.labels.repeat(weights) == repeated.labels).all()
    assert (weighted.labels == repeated.predict(points)).all()


@pytest.mark.parametrize(("kernel", "sigma"), CONVEX_KERNEL_SIGMAS)
def test_a_bandwidth_matrix_agrees_with_whitening_the_data(run_mean_shift, generate_points, kernel, sigma):
    points, root = generate_points("blobs", 400, 2), np.array([[2.0, 0.7], [0.7, 0.5]])
    size, shape = decompose_bandwidth_matrix(sigma**2 * root @ root)
    shaped, isotropic = (
        run_mean_shift(points @ root, size, kernel=kernel, shape=shape),
        run_mean_shift(points, sigma, kernel=kernel),
    )
    assert compute_agreement(shaped.labels, isotropic.labels) == 1
    assert shaped.centres[0] == pytest.approx(isotropic.centres[0] @ root, abs=1e-3)


def test_old_faithful_clusters_as_in_r(run_mean_shift, public_data):
    points = np.loadtxt(public_data / "r" / "faithful.csv", delimiter=",", skiprows=1, usecols=(-2, -1))
    sigma, shape = decompose_bandwidth_matrix([[0.2898603537, 3.1100976504], [3.1100976504, 41.1236551378]])
    result = run_mean_shift(points, sigma, shape=shape)
    assert np.bincount(result.labels).tolist() == [175, 97]
    assert result.centres == pytest.approx(np.array([[4.352, 80.210], [1.992, 55.600]]), rel=5e-4)
    sigma, shape = decompose_bandwidth_matrix([[0.06961294005, 0.72349792992], [0.72349792992, 11.00584720435]])
    assert np.bincount(run_mean_shift(points, sigma, shape=shape).labels).tolist() == [176, 55, 41]


@pytest.mark.parametrize("count", [50, 3000, 60_000])
def test_a_query_is_labelled_up_to_ten_bandwidths_away(run_mean_shift, count):
    points = np.random.default_rng(0).uniform(-0.1, 0.1, (count, 2))
    assert run_mean_shift(points, 1).predict(np.array([[5, 0], [0, 9.5], [10.5, 0], [100, 0]])).tolist() == [
        0,
        0,
        -1,
        -1,
    ]
    assert run_mean_shift(points, 1, kernel="epanechnikov").predict(np.array([[1.0, 0], [1.2, 0]])).tolist() == [0, -1]


def test_a_cancelled_iteration_stops_inside_the_jit_function(run_mean_shift, monkeypatch):
    cancel_event, unprocessed_fractions = threading.Event(), []

    def cancel_and_iterate(data, basin_grid, criteria, batch, cache, poll_address):
        starts = batch.positions.copy()
        cancel_event.set()
        iteration.iterate_to_convergence(data, basin_grid, criteria, batch, cache, poll_address)
        unprocessed_fractions.append((batch.positions == starts).all(axis=1).mean())

    monkeypatch.setattr(mode_seeker, "iterate_to_convergence", cancel_and_iterate)
    with cancel_on(cancel_event), pytest.raises(Cancelled):
        run_mean_shift(np.random.default_rng(0).normal(size=(100_000, 6)), 1)
    assert min(unprocessed_fractions) > 0.5


@pytest.mark.parametrize("dimensions", [4, 7])
def test_landmarks_do_not_hide_the_scattered_fixed_points_of_a_narrow_flat_kernel(run_mean_shift, dimensions):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(5000, dimensions)) * rng.choice([0.3, 1, 2], (5000, 1))
    accelerated = run_mean_shift(points, 1, kernel="epanechnikov")
    assert compute_agreement(accelerated.labels, compute_mean_shift_labels(points, 1, "epanechnikov")) >= 0.995


@pytest.mark.parametrize("seed", range(3))
def test_the_flat_kernel_on_uniform_1d_data_matches_brute_force(run_mean_shift, seed):
    points = np.random.default_rng(seed).uniform(0, 200, 30_000)
    accelerated = run_mean_shift(points, 0.7, kernel="epanechnikov")
    assert compute_agreement(accelerated.labels, compute_mean_shift_labels(points[:, None], 0.7, "epanechnikov")) == 1


@pytest.mark.parametrize("seed", range(12))
def test_the_basin_grid_finds_fixed_points_from_sampling_noise_at_low_gradients(run_mean_shift, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(0, 1.6, (8000, 2)) + rng.uniform(-14, 14, (8, 2)).repeat(1000, axis=0)
    accelerated = run_mean_shift(points, 1, kernel="epanechnikov")
    assert compute_agreement(accelerated.labels, compute_mean_shift_labels(points, 1, "epanechnikov")) >= 0.999
