import numpy as np
import pytest
from reference.svc import (
    compute_adjacency_matrix,
    compute_gaussian_sum,
    find_raster_components,
    find_spectral_components,
    is_same_partition,
)
from scipy.spatial.distance import cdist

from modescope.engine.cluster.svc.spectrum import compute_segment_profile, compute_spectrum
from modescope.engine.method import SizeLimitError

BLOBS = np.random.default_rng(0).normal(size=(200, 2)) * 0.1 + np.repeat([[0, 0], [1, 0]], 100, axis=0)
BLOB_LABELS = np.repeat([0, 1], 100)


def get_superlevel_set_arguments(result):
    """Return what the references need to label the inside points."""
    points, clustering = result.cloud.points, result.clustering
    return points, result.model.beta, result.method.sigma, clustering.density_spec.level, points[~clustering.is_outlier]


def get_inside_labels(result):
    return result.clustering.labels[~result.clustering.is_outlier]


@pytest.mark.parametrize("seed", range(24))
def test_contour_clusters_are_the_components_of_a_fine_raster(run_svc, make_random_problem, seed):
    result = run_svc(*make_random_problem(seed), level_ratio=(1, 1, 0.8, 1, 1.01)[seed % 5])
    assert is_same_partition(get_inside_labels(result), find_raster_components(*get_superlevel_set_arguments(result)))


@pytest.mark.parametrize("seed", range(16))
def test_spectral_clusters_are_those_of_every_segment_and_lie_within_contours(run_svc, make_random_problem, seed):
    points, sigma, outlier_fraction = make_random_problem(seed, 70, dimensions=2 + seed // 8)
    spectral, contour = (
        run_svc(points, sigma, outlier_fraction, labelling="spectral"),
        run_svc(points, sigma, outlier_fraction),
    )
    assert is_same_partition(
        get_inside_labels(spectral), find_spectral_components(*get_superlevel_set_arguments(spectral))
    )
    assert len(set(zip(get_inside_labels(spectral), get_inside_labels(contour), strict=True))) == len(
        spectral.clustering.centres
    )


@pytest.mark.parametrize("dimensions", [2, 3, 6])
def test_a_raised_level_connects_components_along_a_ridge_with_no_inside_point(run_svc, dimensions):
    # Two concentric arcs have a ridge of f between them. Only the ends of the ridge have inside points.
    angles = np.linspace(0, 5.0, 40)
    ridge = np.column_stack([np.cos(angles), np.sin(angles), np.zeros((40, dimensions - 2))])
    points = np.concatenate([4.2 * ridge, 5.8 * ridge, 5 * ridge[[1, -2]]])
    result = run_svc(points, 1, 0, level_ratio=1.02)
    *level_arguments, inside = get_superlevel_set_arguments(result)
    along = np.linspace(angles[1], angles[-2], 500)
    path = 5 * np.column_stack([np.cos(along), np.sin(along), np.zeros((500, dimensions - 2))])
    assert (
        compute_gaussian_sum(*level_arguments[:3], path).min()
        > level_arguments[3]
        > compute_gaussian_sum(*level_arguments[:3], inside.mean(axis=0, keepdims=True))[0]
    )
    assert not result.clustering.is_outlier[-2:].any()
    assert (get_inside_labels(result) == 0).all()


@pytest.mark.parametrize("labelling", ["contour", "spectral"])
def test_no_gap_is_too_thin_to_separate(run_svc, labelling):
    points = np.array([[0.0, 0], [3.5, 0], [3.6, 0]])
    model = run_svc(points, 1, 1).model
    saddle = compute_gaussian_sum(
        points, model.beta, 1, np.linspace(points[0], points[1], 100_001)
    ).min() / model.compute_threshold(1)
    # Just above the saddle, the gap is about σ/2000 wide.
    for ratio, labels in (1 + 1e-7, [1, 0, 0]), (1 - 1e-7, [0, 0, 0]):
        assert (
            run_svc(points, 1, 1, labelling=labelling, level_ratio=saddle * ratio).clustering.labels.tolist() == labels
        )


@pytest.mark.parametrize("seed", range(12))
def test_predict_gives_the_labels_and_the_order_of_rows_changes_nothing(run_svc, make_random_problem, seed):
    points, sigma, outlier_fraction = make_random_problem(seed, dimensions=(2, 1, 4)[seed % 3])
    points = points.round(1 if seed % 2 else 9)
    settings = {
        "labelling": ("contour", "spectral")[seed // 2 % 2],
        "outliers": ("nearest", "noise")[seed // 4 % 2],
        "min_cluster_size": (None, 4)[seed // 6],
    }
    clustering, order = (
        run_svc(points, sigma, outlier_fraction, **settings).clustering,
        np.random.default_rng(seed).permutation(len(points)),
    )
    np.testing.assert_array_equal(clustering.predict(points), clustering.labels)
    np.testing.assert_array_equal(
        run_svc(points[order], sigma, outlier_fraction, **settings).clustering.labels, clustering.labels[order]
    )
    np.testing.assert_array_equal(clustering.predict(clustering.centres), np.arange(clustering.labels.max() + 1))
    assert (np.diff(np.bincount(clustering.labels + 1)[1:]) <= 0).all()


@pytest.mark.parametrize("seed", range(4))
def test_an_inside_query_takes_the_label_of_its_component(run_svc, make_random_problem, seed):
    points, sigma, _ = make_random_problem(seed, 150)
    result = run_svc(points, sigma, 0.3, outliers="noise")
    *level_arguments, inside = get_superlevel_set_arguments(result)
    queries = np.repeat(points, 4, axis=0) + np.random.default_rng(0).normal(size=(600, 2)) * sigma / 2
    is_inside = compute_gaussian_sum(*level_arguments[:3], queries) >= level_arguments[3]
    components = find_raster_components(*level_arguments, np.concatenate([inside, queries[is_inside]]))
    label_of, expected = dict(zip(components, get_inside_labels(result), strict=False)), np.full(len(queries), -1)
    expected[is_inside] = [label_of.get(component, -1) for component in components[len(inside) :]]
    np.testing.assert_array_equal(result.clustering.predict(queries), expected)


@pytest.mark.parametrize("seed", range(8))
def test_a_warm_start_changes_no_label(run_svc, make_random_problem, seed):
    rng, (points, sigma, outlier_fraction) = np.random.default_rng(seed), make_random_problem(seed)
    ids, result = np.arange(len(points)), run_svc(points, sigma, outlier_fraction)
    for edit in "move", "add", "erase", "sigma", "outlier_fraction", "everything":
        points = points.copy()
        if edit == "move":
            points[result.model.support_vectors.rows[0]] += rng.normal(size=2)
        elif edit == "add":
            points, ids = np.concatenate([points, points[:9] + 0.5]), np.concatenate([ids, ids[-1] + np.arange(1, 10)])
        elif edit == "erase":
            kept = rng.random(len(ids)) > 0.2
            points, ids = points[kept], ids[kept]
        elif edit == "everything":
            points = rng.normal(size=(len(ids), 3))
        sigma, outlier_fraction = (
            sigma * (1.03 if edit == "sigma" else 1),
            outlier_fraction * (0.9 if edit == "outlier_fraction" else 1),
        )
        result, cold = run_svc(points, sigma, outlier_fraction, result, ids), run_svc(points, sigma, outlier_fraction)
        np.testing.assert_array_equal(result.clustering.labels, cold.clustering.labels)
        np.testing.assert_array_equal(result.clustering.is_outlier, cold.clustering.is_outlier)


@pytest.mark.parametrize("sigma", [70, 7000, 20_000])
def test_a_warm_start_changes_no_outlier_under_a_kernel_so_wide_that_f_is_nearly_flat(run_svc, sigma):
    rng = np.random.default_rng(13)
    points = rng.standard_t(1.5, (10_000, 2))
    result = run_svc(points, sigma, 0.7)
    for row in range(3):
        points[result.model.support_vectors.rows[row]] += rng.normal(size=2)
        result, cold = run_svc(points, sigma, 0.7, result), run_svc(points, sigma, 0.7)
        np.testing.assert_array_equal(result.clustering.is_outlier, cold.clustering.is_outlier)


@pytest.mark.parametrize("distance", [0, 1e-13, 1e-7])
@pytest.mark.parametrize("seed", range(4))
def test_a_duplicate_of_every_point_changes_no_cluster(run_svc, make_random_problem, seed, distance):
    points, sigma, _ = make_random_problem(seed, 150)
    duplicates = points + distance * np.random.default_rng(seed).normal(size=points.shape)
    labels = run_svc(np.concatenate([points, duplicates]), sigma, 0.2).clustering.labels
    assert is_same_partition(labels, np.tile(run_svc(points, sigma, 0.2).clustering.labels, 2))


def test_outliers_are_bounded_and_take_the_nearest_inside_label(run_svc, make_random_problem):
    points = make_random_problem(0, 400)[0]
    result = run_svc(points, 0.7, 0.3)
    outliers, labels = result.clustering.is_outlier, result.clustering.labels
    assert 0.1 < outliers.mean() <= 0.3
    assert (result.model.beta[outliers] == result.model.upper_bound).all()
    nearest = cdist(points[outliers], points[~outliers]).argmin(axis=1)
    np.testing.assert_array_equal(labels[outliers], labels[~outliers][nearest])
    np.testing.assert_array_equal(run_svc(points, 0.7, 0.3, outliers="noise").clustering.labels == -1, outliers)


def test_the_points_of_a_small_component_are_labelled_like_outliers(run_svc):
    points = np.concatenate([BLOBS, [[-1.2, 0], [50, 0]]])
    assert run_svc(points, 0.2, 0).clustering.labels.max() == 3
    labels = run_svc(points, 0.2, 0, min_cluster_size=2).clustering.labels
    assert labels[-2:].tolist() == [labels[0], -1]
    assert run_svc(points, 0.2, 0, min_cluster_size=2, outliers="noise").clustering.labels[-2:].tolist() == [-1, -1]
    assert (run_svc(points, 0.2, 0, min_cluster_size=500).clustering.predict(points) == -1).all()


def test_other_levels_merge_the_clusters_or_leave_none(run_svc):
    assert (run_svc(BLOBS, 0.2, 0.1, level_ratio=0.01).clustering.labels == 0).all()
    empty = run_svc(BLOBS, 0.2, 0.1, level_ratio=50).clustering
    assert (empty.labels == -1).all()
    assert empty.centres.shape == (0, 2)
    assert compute_spectrum(empty).similarity.shape == (0, 0)


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1e8, 1), (0, 1e-9), (0, 1e9)])
def test_shifting_or_scaling_changes_no_cluster(run_svc, shift, scale):
    assert is_same_partition(run_svc(BLOBS * scale + shift, 0.2 * scale, 0.1).clustering.labels, BLOB_LABELS)


def test_a_far_point_is_a_cluster_or_noise(run_svc):
    points = np.concatenate([BLOBS, [[1e9, 1e9]]])
    assert is_same_partition(run_svc(points, 0.2, 0).clustering.labels, [*BLOB_LABELS, 2])
    labels = run_svc(points, 0.2, 0.1).clustering.labels
    assert is_same_partition(labels, [*BLOB_LABELS, 2])
    assert labels[-1] == -1


@pytest.mark.parametrize("outlier_fraction", [0, 0.3, 1])
@pytest.mark.parametrize(
    "points", [[[1, 2]], [[1, 2]] * 500, [[0, 0], [0, 1]], [[x, 5] for x in np.linspace(0, 1, 30)]], ids=len
)
def test_degenerate_points_are_one_cluster(run_svc, points, outlier_fraction):
    result = run_svc(points, 1, outlier_fraction)
    assert (result.clustering.labels == 0).all()
    assert np.isfinite(result.model.radius)


def test_the_probe_compares_the_distance_with_the_radius(run_svc):
    clustering = run_svc(BLOBS, 0.2, 0.1).clustering
    near, far = clustering.probe_point(np.zeros(2)), clustering.probe_point(np.array([0.0, 20]))
    assert (near.label, far.label) == (clustering.labels[0], -1)
    assert near.summary.endswith(": inside")
    assert far.summary.endswith(": outside")


def test_the_spectrum_has_a_zero_for_each_cluster(run_svc, make_random_problem):
    result = run_svc(make_random_problem(0, 120)[0], 0.8, 0.2, labelling="spectral")
    view = compute_spectrum(result.clustering)
    np.testing.assert_array_equal(
        view.similarity,
        compute_adjacency_matrix(*get_superlevel_set_arguments(result)[:4], result.cloud.points[view.rows]),
    )
    assert np.count_nonzero(view.eigenvalues == 0) == len(result.clustering.centres) > 1
    assert (np.diff(view.labels) >= 0).all()
    assert len(compute_spectrum(result.clustering, 30).rows) == 30 < view.inside_count


def test_a_profile_rises_above_the_radius_between_clusters(run_svc):
    clustering = run_svc(BLOBS, 0.2, 0.1).clustering
    for end, is_inside in (np.array([0.05, 0]), True), (np.array([1.0, 0]), False):
        view = compute_segment_profile(clustering, np.zeros(2), end)
        assert view.is_inside == (view.squared_distances.max() <= view.squared_radius) == is_inside
        assert view.distances[-1] == end[0]


def test_too_many_points_are_rejected_before_fitting(run_svc):
    with pytest.raises(SizeLimitError, match="200,000"):
        run_svc(np.zeros((200_001, 4)), 1, 0.1)
