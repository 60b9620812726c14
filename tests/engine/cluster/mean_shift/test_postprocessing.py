import numpy as np
import pytest
from reference.kernel_sum import compute_kernel_sums
from reference.mean_shift import compute_agreement

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod

# Two groups that nearly merge, a third well apart, and an outlier beside the third.
GROUPED_POINTS = [0] * 30 + [2.6] * 25 + [12] * 10 + [17]


def get_cluster_sizes(result):
    return np.bincount(result.labels[result.labels >= 0]).tolist()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [30, 25, 10, 1]),
        ({"min_prominence": 0.065}, [55, 10, 1]),
        ({"min_prominence": 0.3}, [55, 11]),
        ({"n_clusters": 2}, [55, 11]),
        ({"n_clusters": 1}, [66]),
        ({"n_clusters": 9}, [30, 25, 10, 1]),
        ({"min_cluster_size": 10}, [30, 25, 10]),
        ({"n_clusters": 2, "min_cluster_size": 11}, [55, 11]),
        ({"min_density": 0.5}, [30, 25]),
        ({"min_cluster_size": 100}, []),
    ],
)
def test_modes_are_merged_and_dropped_only_as_requested(run_mean_shift, settings, expected):
    result = run_mean_shift(GROUPED_POINTS, 1, **settings)
    assert get_cluster_sizes(result) == expected
    assert len(result.centres) == len(expected)
    assert (result.predict(np.array(GROUPED_POINTS)[:, None]) == result.labels).all()


def test_a_far_point_is_merged_only_to_reach_a_count(run_mean_shift):
    assert get_cluster_sizes(run_mean_shift([*GROUPED_POINTS, 1e6], 1, min_prominence=0.3)) == [55, 11, 1]
    assert get_cluster_sizes(run_mean_shift([*GROUPED_POINTS, 1e6], 1, n_clusters=2)) == [55, 12]


@pytest.mark.parametrize("dimensions", [1, 2, 10])
def test_the_saddle_between_two_blobs_is_found(run_mean_shift, dimensions):
    half = np.random.default_rng(0).normal(size=(1500, dimensions)) * 0.7 + 2.2 * np.eye(dimensions)[0]
    points = np.concatenate([half, -half])
    model = run_mean_shift(points, 1).model
    # By symmetry, the saddle is at the origin.
    assert sorted(model.merge_tree.saddles) == pytest.approx(
        [0, *compute_kernel_sums(points, None, "gaussian", 0 * half[:1])], rel=0.02
    )


@pytest.mark.parametrize(("kernel", "sigma"), [("gaussian", 0.12), ("epanechnikov", 0.3)])
@pytest.mark.parametrize("count", [1000, 20_000])
def test_merging_follows_curved_clusters(run_mean_shift, count, kernel, sigma):
    rng = np.random.default_rng(0)
    ring, angles = rng.integers(2, size=count), rng.uniform(0, 2 * np.pi, count)
    points = (1 + ring + rng.normal(0, 0.05, count))[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    result = run_mean_shift(points, sigma, kernel=kernel, n_clusters=2)
    assert len(result.model.modes) > 10
    assert compute_agreement(result.labels, ring) == 1


def test_points_under_the_density_threshold_are_noise(run_mean_shift, generate_points):
    points = generate_points("blobs", 1000, 2)
    result = run_mean_shift(points, 1, min_density=0.2)
    threshold = 0.2 * compute_kernel_sums(points, None, "gaussian", result.centres).max()
    assert ((result.labels < 0) == (compute_kernel_sums(points, None, "gaussian", points) < threshold)).all()


def test_postprocessing_reuses_the_fit():
    method = MeanShiftMethod(sigma=1, min_prominence=0.1, n_clusters=2, min_cluster_size=3, min_density=0.1)
    assert method.has_same_fit_settings(MeanShiftMethod(sigma=1))
    assert not method.has_same_fit_settings(MeanShiftMethod(sigma=1, kernel="biweight"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("sigma", 0),
        ("sigma", np.nan),
        ("kernel", "box"),
        ("shape", ((2, 0), (0, 2))),
        ("max_iter", 0),
        ("n_clusters", 1.5),
        ("min_cluster_size", -1),
        ("min_prominence", np.nan),
        ("min_density", 2),
    ],
)
def test_an_invalid_setting_raises_an_error_that_names_it(name, value):
    with pytest.raises(ValueError, match=name):
        MeanShiftMethod(**{name: value})


def test_a_sigma_too_small_to_square_distances_is_rejected(run_mean_shift):
    with pytest.raises(ValueError, match="too small"):
        run_mean_shift([0, 1], 1e-200)
