import threading
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.quality import FAMILIES, blobs
from sklearn import datasets, preprocessing
from sklearn.metrics import adjusted_rand_score

from modescope.engine.cluster.analysis import run_analysis
from modescope.engine.cluster.kernel_kmeans.method import KernelKMeansMethod
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.core.parallel import Cancelled, cancel_on
from modescope.engine.core.streams import run_to_completion
from modescope.engine.tuning.auto import estimate_initial_settings, select_settings
from modescope.engine.tuning.subsampling import build_cloud

both_methods = pytest.mark.parametrize("method", [MeanShiftMethod(), SvcMethod()], ids=lambda method: method.name)
POINTS, CLASSES = blobs(np.random.default_rng(0), 400, 4, gap=7)


def select_settings_for_points(method, points, weights=None):
    return run_to_completion(
        select_settings(method, build_cloud(np.asarray(points, dtype=float).reshape(len(points), -1), weights))
    )


def compute_auto_labels(method, points, weights=None):
    cloud = build_cloud(np.asarray(points, dtype=float).reshape(len(points), -1), weights)
    return run_to_completion(
        run_analysis(run_to_completion(select_settings(method, cloud)).method, cloud)
    ).clustering.labels


@both_methods
@pytest.mark.parametrize("family", [name for name in FAMILIES if not name.startswith("Faint")])
def test_generated_families_need_no_tuning(method, family):
    # Any rule fails on some samples, such as a spiral with a random gap, so the median of three is tested.
    samples = [FAMILIES[family](np.random.default_rng(seed)) for seed in (100, 101, 102)]
    scores = [adjusted_rand_score(y[y >= 0], compute_auto_labels(method, points)[y >= 0]) for points, y in samples]
    assert np.median(scores) > 0.9


@both_methods
def test_standardised_wine_recovers_the_cultivars(method):
    points, classes = datasets.load_wine(return_X_y=True)
    assert adjusted_rand_score(classes, compute_auto_labels(method, preprocessing.scale(points))) > 0.6


@both_methods
@pytest.mark.parametrize("distribution", ["normal", "uniform"])
@pytest.mark.parametrize("shape", [(50, 2), (2000, 2), (30_000, 2), (300, 6)])
def test_points_with_no_structure_are_one_cluster(method, distribution, shape):
    assert not compute_auto_labels(method, getattr(np.random.default_rng(0), distribution)(size=shape)).any()


@pytest.mark.parametrize("distribution", ["normal", "uniform"])
def test_false_split_rate_is_at_most_two_percent(distribution):
    shapes = [(30, 1), (30, 2), (30, 10), (100, 1), (100, 2), (400, 1), (400, 2)]
    samples = [
        getattr(np.random.default_rng([seed, *shape]), distribution)(size=shape)
        for shape in shapes
        for seed in range(30)
    ]
    assert np.mean([compute_auto_labels(MeanShiftMethod(), points).any() for points in samples]) <= 0.02


@pytest.mark.parametrize("seed", range(6))
def test_one_large_blob_has_no_spurious_clusters(seed):
    assert not compute_auto_labels(MeanShiftMethod(), np.random.default_rng(seed).normal(size=100_000)).any()


@pytest.mark.parametrize("seed", range(3))
def test_heavy_tail_has_no_spurious_clusters(seed):
    rng = np.random.default_rng(seed)
    assert compute_auto_labels(MeanShiftMethod(), rng.normal(size=(2000, 2)) / rng.normal(size=(2000, 1))).max() == 0


def test_quantised_column_does_not_split_the_cluster():
    points = np.random.default_rng(0).normal(0, 3, (3000, 2))
    points[:, 0] = points[:, 0].round()
    assert not compute_auto_labels(MeanShiftMethod(), points).any()


def test_isolated_points_in_high_dimensions_are_not_singleton_clusters():
    points = preprocessing.scale(datasets.load_breast_cancer().data)
    assert compute_auto_labels(MeanShiftMethod(), points).max() == 1


@both_methods
@pytest.mark.parametrize(
    ("points", "sizes"),
    [
        ([0.1] * 100 + [0.7] * 100, [100, 100]),
        ([[1, 2]] * 500, [500]),
        ([[1, 2]], [1]),
        ([1, 3, 5, 10, 11, 12], [3, 3]),
        ([[x, 2 * x, 7] for x in (1, 3, 5, 10, 11, 12)], [3, 3]),
        (np.random.default_rng(0).normal(np.repeat([[1], [-1]], 50, axis=0), 0.3, (100, 200)), [50, 50]),
    ],
)
def test_small_and_degenerate_inputs(method, points, sizes):
    assert np.bincount(compute_auto_labels(method, points)).tolist() == sizes


@both_methods
def test_distant_outlier_is_noise_and_clusters_are_recovered(method):
    labels = compute_auto_labels(method, np.vstack([POINTS, [1e9, 0]]))
    assert labels[-1] == -1
    assert adjusted_rand_score(CLASSES, labels[:-1]) > 0.98


def test_sparse_background_is_noise_and_clusters_are_recovered():
    labels = compute_auto_labels(
        MeanShiftMethod(), np.vstack([POINTS, np.random.default_rng(0).normal(0, 1e4, (300, 2))])
    )
    assert labels.max() + 1 == 4
    assert adjusted_rand_score(CLASSES, labels[: len(POINTS)]) > 0.98


def test_heavily_duplicated_point_does_not_cause_oversegmentation():
    labels = compute_auto_labels(MeanShiftMethod(), np.vstack([POINTS, np.full((2000, 2), 60.0)]))
    assert adjusted_rand_score(CLASSES, labels[: len(POINTS)]) > 0.98


@pytest.mark.filterwarnings("error")
def test_points_that_coincide_in_a_projection_give_finite_settings():
    assert (
        select_settings_for_points(MeanShiftMethod(), np.random.default_rng(0).integers(2, size=(500, 6))).method.sigma
        > 0
    )


def test_rounded_values_are_not_each_a_cluster():
    points, classes = blobs(np.random.default_rng(0), 20_000, 2, dimensions=1, gap=4)
    assert adjusted_rand_score(classes, compute_auto_labels(MeanShiftMethod(), (3 * points).round())) > 0.85


def test_a_regular_array_of_many_blobs_is_resolved():
    classes = np.arange(50_000) % 100
    points = 4.5 * np.column_stack(np.divmod(classes, 10)) + np.random.default_rng(0).normal(size=(50_000, 2))
    assert compute_auto_labels(MeanShiftMethod(), points).max() + 1 == 100


@both_methods
@pytest.mark.parametrize("size", [400, 12_000])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (3e9, 0), (1, 1e6)])
def test_selection_is_invariant_to_row_order_translation_and_scale(method, size, scale, shift):
    points = blobs(np.random.default_rng(1), size, 4, gap=7)[0]
    expected = select_settings_for_points(method, points).method
    actual = select_settings_for_points(method, np.random.default_rng(2).permutation(points) * scale + shift).method
    assert actual.sigma == pytest.approx(expected.sigma * scale, rel=1e-6)
    assert replace(actual, sigma=expected.sigma) == expected


def test_a_weight_counts_as_equal_rows():
    weights = np.random.default_rng(0).integers(0, 4, len(POINTS))
    repeated = select_settings_for_points(MeanShiftMethod(), np.repeat(POINTS, weights, axis=0))
    assert select_settings_for_points(MeanShiftMethod(), POINTS, weights.astype(float)) == repeated


@pytest.mark.parametrize("weight", [1e-3, 1e3])
def test_weight_scale_does_not_change_the_clusters(weight):
    labels = compute_auto_labels(MeanShiftMethod(), POINTS, np.full(len(POINTS), weight))
    assert adjusted_rand_score(CLASSES, labels) > 0.98


@pytest.mark.parametrize("count", [1, 2, 4, 9])
@pytest.mark.parametrize("method_class", [MeanShiftMethod, KernelKMeansMethod])
def test_a_given_number_of_clusters_is_honoured(method_class, count):
    assert set(compute_auto_labels(method_class(n_clusters=count), POINTS)) == set(range(count))


@pytest.mark.parametrize("kernel", ["epanechnikov", "biweight"])
def test_sigma_is_converted_for_other_kernels(kernel):
    assert adjusted_rand_score(CLASSES, compute_auto_labels(MeanShiftMethod(kernel=kernel), POINTS)) > 0.95


def test_search_uses_the_given_bandwidth_shape():
    shaped = MeanShiftMethod(shape=((400.0, 0.0), (0.0, 1 / 400)))
    assert adjusted_rand_score(CLASSES, compute_auto_labels(shaped, POINTS * (20, 1 / 20))) > 0.98


@pytest.mark.parametrize(
    "data",
    [
        datasets.make_moons(400, noise=0.05, random_state=0),
        datasets.make_circles(400, noise=0.05, factor=0.4, random_state=0),
    ],
)
def test_kernel_kmeans_separates_moons_and_rings(data):
    assert adjusted_rand_score(data[1], compute_auto_labels(KernelKMeansMethod(), data[0])) > 0.95


def test_explicit_settings_are_kept_and_explicit_sigma_disables_postprocessing():
    selection = select_settings_for_points(SvcMethod(sigma=0.3), POINTS)
    assert (selection.automatic_settings, selection.method.sigma, selection.method.min_cluster_size) == (
        {"outlier_share"},
        0.3,
        None,
    )
    selection = select_settings_for_points(SvcMethod(outlier_share=0.22, min_cluster_size=3), POINTS)
    assert (selection.automatic_settings, selection.method.outlier_share, selection.method.min_cluster_size) == (
        {"sigma"},
        0.22,
        3,
    )


@both_methods
def test_alternatives_reproduce_their_cluster_counts(method):
    points = np.vstack([POINTS, POINTS + np.array([90, 0])])
    selection = select_settings_for_points(method, points)
    assert selection.reason.startswith("8 peaks")
    assert 2 in [candidate.cluster_count for candidate in selection.alternatives]
    for candidate in selection.alternatives:
        assert compute_auto_labels(candidate.method, points).max() + 1 == candidate.cluster_count


@both_methods
def test_progress_is_monotonic_and_the_search_can_be_cancelled(method):
    progress = list(select_settings(method, build_cloud(POINTS)))
    assert progress == sorted(progress)
    assert progress[0] == 0 < progress[-1] <= 1
    cancel_event = threading.Event()
    with cancel_on(cancel_event):
        search = select_settings(method, build_cloud(POINTS))
        next(search), next(search)
        cancel_event.set()
        with pytest.raises(Cancelled):
            next(search)


@both_methods
@pytest.mark.parametrize("points", [POINTS[:1], POINTS[:2], POINTS, np.vstack([POINTS, [1e9, 0]])])
def test_initial_estimate_is_complete_and_ignores_outliers(method, points):
    estimate = estimate_initial_settings(method, build_cloud(points))
    assert not estimate.unset_settings
    assert 0.01 < estimate.sigma < 10
    assert estimate_initial_settings(replace(method, sigma=123.0), build_cloud(points)).sigma == 123


def test_reason_states_when_a_sample_was_used():
    large_points = blobs(np.random.default_rng(0), 10_000, 4, gap=7)[0]
    assert select_settings_for_points(SvcMethod(), large_points).reason.endswith("separate them in a sample.")
    assert select_settings_for_points(SvcMethod(), POINTS).reason.endswith("separate them.")
