import threading
import tracemalloc

import numpy as np
import pytest
from reference.kernel_kmeans import compute_cluster_distances, compute_kernel_matrix, compute_objective, run_lloyd

from modescope.engine.cluster.analysis import run_analysis
from modescope.engine.cluster.kernel_kmeans.method import KernelKMeansMethod
from modescope.engine.core.parallel import Cancelled, cancel_on
from modescope.engine.core.streams import run_to_completion
from modescope.engine.data.generators import generate_points
from modescope.engine.method import Cloud, SizeLimitError


def build_cloud(points):
    return Cloud(np.array(points, dtype=float), np.arange(len(points)))


def fit_points(points, **settings):
    return run_to_completion(run_analysis(KernelKMeansMethod(**settings), build_cloud(points)))


def compute_labels(points, **settings):
    return fit_points(points, **settings).clustering.labels


@pytest.mark.parametrize(("count", "dimensions"), [(9, 1), (301, 2), (700, 7), (2_500, 1), (3_000, 2), (2_500, 5)])
@pytest.mark.parametrize("sigma", [0.3, 1.0, 100.0])
def test_every_point_is_in_the_cluster_of_minimum_distance(count, dimensions, sigma):
    points = np.random.default_rng(count).normal(size=(count, dimensions))
    clustering = fit_points(points, sigma=sigma, n_clusters=4).clustering
    assert np.array_equal(
        compute_cluster_distances(points, points, clustering.labels, sigma).argmin(axis=1), clustering.labels
    )
    assert np.array_equal(clustering.predict(points), clustering.labels)
    sizes = np.bincount(clustering.labels)
    assert len(sizes) == 4
    assert (np.diff(sizes) <= 0).all()


@pytest.mark.parametrize("dimensions", [2, 3])
def test_large_data_matches_the_definition(dimensions):
    points = np.random.default_rng(1).uniform(0, 8, size=(150_000, dimensions))
    clustering = fit_points(points, sigma=1.5, n_clusters=3).clustering
    assert clustering.unconverged_rows is None
    assert np.array_equal(clustering.predict(points[:5_000]), clustering.labels[:5_000])
    # The exact ‖μ‖² would take 10^10 kernels, so this compares the part of d that varies with x.
    queries = points[:40]
    actual = np.array([clustering.model.means.compute_distances(clustering.model.whiten(query)) for query in queries])
    actual = actual[:, clustering.model.labels_and_order[1]]
    for k in range(3):
        exact = -2 * compute_kernel_matrix(queries, points[clustering.labels == k], 1.5).mean(axis=1)
        assert np.ptp(actual[:, k] - exact) < 2e-4


@pytest.mark.parametrize(("shape", "first_fraction"), [("rings", 0.4), ("moons", 0.5)])
@pytest.mark.parametrize(("size", "seed"), [(200, 0), (600, 1), (2_000, 2), (40_000, 3)])
def test_rings_and_moons_are_separated(shape, first_fraction, size, seed):
    labels = compute_labels(generate_points(shape, size, 0.12, seed), sigma=0.85)
    assert np.flatnonzero(np.diff(labels)).tolist() == [round(size * first_fraction) - 1]


@pytest.mark.parametrize("shape", ["blobs", "uniform", "spirals"])
def test_initialisation_is_no_worse_than_random_labels(shape):
    points, rng = generate_points(shape, 300, 0.1, 0), np.random.default_rng(0)
    baseline = min(compute_objective(points, run_lloyd(points, rng.integers(5, size=300), 1.0), 1.0) for _ in range(5))
    assert compute_objective(points, compute_labels(points, sigma=1.0, n_clusters=5), 1.0) <= baseline + 1e-9


@pytest.mark.parametrize("count", [500, 5_000])
def test_the_order_of_the_rows_changes_nothing(count):
    points, order = generate_points("uniform", count, 0, 0), np.random.default_rng(0).permutation(count)
    settings = {"sigma": 1.0, "n_clusters": 7}
    assert np.array_equal(compute_labels(points[order], **settings), compute_labels(points, **settings)[order])


def test_a_warm_start_previews_and_changes_no_label():
    points, method = generate_points("uniform", 400, 0, 0), KernelKMeansMethod(sigma=1.0, n_clusters=6)
    earlier = run_to_completion(run_analysis(method, build_cloud(points)))
    edited = Cloud(np.vstack([points[10:], [[0.0, 0.0]]]), np.arange(10, 401))
    stream = run_analysis(method, edited, earlier, trajectory_count=10)
    assert next(stream).labels.tolist() == [*earlier.clustering.labels[10:], -1]
    assert np.array_equal(
        run_to_completion(stream).clustering.labels, compute_labels(edited.points, sigma=1.0, n_clusters=6)
    )


def test_playback_lowers_the_total_distance_to_the_result():
    points = generate_points("uniform", 400, 0, 1)
    result = fit_points(points, sigma=1.5, n_clusters=4)
    frames = result.method.build_replay(result.model)
    totals = [compute_objective(points, frame.labels, 1.5) for frame in frames]
    assert len(totals) > 2
    assert (np.diff(totals) < 0).all()
    assert np.array_equal(frames[-1].labels, result.clustering.labels)


def test_the_probe_reports_the_distance_to_each_cluster_nearest_first():
    points, query = generate_points("blobs", 200, 0, 0), np.array([0.5, 1.0])
    clustering = fit_points(points, sigma=1.0, n_clusters=3).clustering
    d = compute_cluster_distances(query[None], points, clustering.labels, 1.0)[0]
    probe = clustering.probe_point(query)
    assert probe.label == d.argmin()
    assert probe.summary == "d = " + ", ".join(f"{d[k]:.4g} to cluster {k}" for k in d.argsort())


def test_a_centre_is_the_point_nearest_to_its_mean():
    points = generate_points("blobs", 200, 0, 0)
    clustering = fit_points(points, sigma=1.0, n_clusters=3).clustering
    assert np.array_equal(
        clustering.centres, points[compute_cluster_distances(points, points, clustering.labels, 1.0).argmin(axis=0)]
    )


def test_only_a_query_over_ten_sigma_away_is_noise():
    clustering = fit_points([[0.0], [1.0]], sigma=1.0).clustering
    assert (clustering.predict(np.array([[10.9], [11.1], [1e9]])) == -1).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("points", "sizes"),
    [
        ([[1.0, 2.0]], [1]),
        ([[1.0, 2.0]] * 500, [500]),
        ([[0.1]] * 100 + [[0.7]] * 50, [100, 50]),
        ([[0.0]] * 100_000 + [[5.0], [5.0], [9.0]], [100_000, 2, 1]),
    ],
)
def test_there_are_as_many_clusters_as_distinct_points_allow(points, sizes):
    assert np.bincount(compute_labels(points, sigma=1.0, n_clusters=3)).tolist() == sizes


def test_memory_does_not_grow_with_the_square_of_the_points():
    points = np.random.default_rng(0).normal(size=(8_000, 5))
    compute_labels(points[:3_000], sigma=1.0)
    tracemalloc.start()
    compute_labels(points, sigma=1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8_000**2 * 8 / 20


def test_a_fit_can_be_cancelled():
    cancel_event = threading.Event()
    stream = KernelKMeansMethod(sigma=1.0).fit(build_cloud(generate_points("uniform", 5_000, 0, 0)))
    with cancel_on(cancel_event):
        next(stream)
        cancel_event.set()
        with pytest.raises(Cancelled):
            run_to_completion(stream)


def test_data_over_the_size_limit_is_rejected():
    with pytest.raises(SizeLimitError, match="at most"):
        fit_points(np.zeros((KernelKMeansMethod().get_size_limit(4) + 1, 4)), sigma=1.0)


@pytest.mark.parametrize("settings", [{"n_clusters": 0}, {"n_clusters": 2.5}, {"seed": -1}, {"sigma": 0.0}])
def test_an_invalid_setting_raises_an_error_that_names_it(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        KernelKMeansMethod(**settings)
