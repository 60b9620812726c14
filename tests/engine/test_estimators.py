import subprocess
import sys

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from modescope.engine import KernelDensity, KernelKMeans, MeanShift, SupportVectorClustering

NORMAL_POINTS = np.random.default_rng(0).normal(size=(200, 2))
BLOBS = 0.1 * NORMAL_POINTS + np.repeat([[0, 0], [1, 0]], [120, 80], axis=0)
BLOB_LABELS = np.repeat([0, 1], [120, 80])
CLUSTERERS = [MeanShift, SupportVectorClustering, KernelKMeans]
CONFIGURED_ESTIMATORS = [
    MeanShift(),
    MeanShift(sigma=0.25, min_cluster_size=8),
    MeanShift(sigma=0.6, kernel="epanechnikov"),
    MeanShift(bandwidth_matrix=[[0.1, 0.04], [0.04, 0.05]], n_clusters=3, min_density=0.1),
    SupportVectorClustering(),
    SupportVectorClustering(sigma=0.3, C=0.02, outliers="noise"),
    SupportVectorClustering(sigma=0.3, C=0.02, labelling="spectral"),
    KernelKMeans(4),
]


def make_column(*values):
    return np.hstack(values).astype(float)[:, None]


def count_clusters(model):
    return model.labels_.max() + 1


@parametrize_with_checks([MeanShift(), SupportVectorClustering(), KernelKMeans(), KernelDensity()])
def test_estimator_passes_scikit_learn_checks(estimator, check):
    check(estimator)


def test_importing_the_engine_does_not_load_scikit_learn():
    code = "import sys, modescope.engine; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    "points", [[[1.0, 2.0]], [[0, 0], [1, 1]], [[i, 2 * i] for i in range(9)], NORMAL_POINTS * (1, 0)]
)
def test_degenerate_points_are_accepted(points):
    for model in (MeanShift(), SupportVectorClustering(), KernelKMeans(min(len(points), 2))):
        assert 1 <= count_clusters(model.fit(points)) <= len(points)
    assert np.isfinite(KernelDensity().fit(points).density(points)).all()


@pytest.mark.parametrize(
    ("points", "sizes"),
    [
        (make_column([0.1] * 100, [0.7] * 100), [100, 100]),
        (np.full((500, 2), 0.3), [500]),
        (make_column(1, 3, 5, 10, 11, 12), [3, 3]),
        (np.random.default_rng(0).normal(make_column([1] * 50, [-1] * 50), 0.3, (100, 200)), [50, 50]),
    ],
)
@pytest.mark.parametrize("estimator", [MeanShift, SupportVectorClustering])
def test_automatic_sigma_finds_separated_clusters(estimator, points, sizes):
    model = estimator().fit(points)
    assert np.bincount(model.labels_).tolist() == sizes
    assert model.sigma_ > 0


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1e8, 1), (0, 1e-9), (0, 1e9)])
@pytest.mark.parametrize("estimator", CLUSTERERS)
def test_labels_are_invariant_to_translation_and_scale(estimator, shift, scale):
    assert np.array_equal(estimator(sigma=0.2 * scale).fit_predict(BLOBS * scale + shift), BLOB_LABELS)


@pytest.mark.parametrize(
    ("model", "label"),
    [
        (MeanShift(0.2), 2),
        (SupportVectorClustering(0.2, C=1), 2),
        (SupportVectorClustering(0.2, outlier_share=0.1), -1),
    ],
)
def test_distant_outlier_does_not_change_other_labels(model, label):
    assert model.fit_predict(np.vstack([BLOBS, [1e9, 0]])).tolist() == [*BLOB_LABELS, label]


def test_labels_follow_trajectories_instead_of_the_nearest_mode():
    rng = np.random.default_rng(0)
    points = make_column(rng.normal(0, 1, 400), rng.normal(4, 0.1, 100))
    model = MeanShift(0.3).fit(points)
    final_iterates = np.array([model.trajectory(point)[-1] for point in points])
    assert np.array_equal(np.abs(final_iterates - model.cluster_centers_.T).argmin(axis=1), model.labels_)
    assert not np.array_equal(np.abs(points - model.cluster_centers_.T).argmin(axis=1), model.labels_)
    assert model.trajectory([2.0])[0] == [2.0]


@pytest.mark.parametrize("model", CONFIGURED_ESTIMATORS, ids=repr)
def test_predict_agrees_with_the_labels_in_any_order_of_rows(model):
    labels, order = model.fit_predict(NORMAL_POINTS), np.random.default_rng(1).permutation(len(NORMAL_POINTS))
    assert np.array_equal(model.predict(NORMAL_POINTS), labels)
    assert model.predict([[100 * model.sigma_ + 10, 0]]) == [-1]
    assert np.array_equal(model.fit_predict(NORMAL_POINTS[order]), labels[order])


def test_a_minimum_is_not_a_mode():
    assert count_clusters(MeanShift(0.5).fit(make_column([-1] * 5, [1] * 5, 0))) == 2


def test_points_at_the_iteration_limit_are_counted():
    with pytest.warns(ConvergenceWarning) as caught:
        model = MeanShift(0.3, max_iter=2).fit(NORMAL_POINTS)
    assert str(caught[0].message).startswith(f"{np.count_nonzero(~model.converged_)} points")
    assert MeanShift(0.3).fit(NORMAL_POINTS).converged_.all()


def test_a_weight_of_two_is_two_rows():
    weights = np.arange(len(NORMAL_POINTS)) % 3 + 1
    weighted, repeated = (
        MeanShift().fit(NORMAL_POINTS, sample_weight=weights),
        MeanShift().fit(NORMAL_POINTS.repeat(weights, axis=0)),
    )
    assert weighted.sigma_ == pytest.approx(repeated.sigma_)
    assert np.array_equal(weighted.labels_.repeat(weights), repeated.labels_)


def test_sphere_encloses_every_point_when_c_is_one():
    model = SupportVectorClustering(0.7, C=1).fit(NORMAL_POINTS)
    assert not model.is_outlier_.any()
    assert model.beta_.sum() == pytest.approx(1)
    assert model.squared_distance(NORMAL_POINTS[model.beta_ > 0]) == pytest.approx(model.radius_**2)
    assert model.squared_distance(NORMAL_POINTS).max() == pytest.approx(model.radius_**2)


@pytest.mark.parametrize("size", [49, 200])
def test_min_c_gives_equal_multipliers(size):
    model = SupportVectorClustering(0.7, C=1 / size).fit(NORMAL_POINTS[:size])
    assert model.beta_ == pytest.approx(np.full(size, 1 / size))
    assert 1 / size == model.C_


def test_the_density_of_one_point_is_the_kernel():
    matrix, offset = np.array([[2.0, 0.5], [0.5, 1.0]]), np.array([0.3, -0.8])
    model = KernelDensity(bandwidth_matrix=matrix).fit([[0, 0]])
    slope = -np.linalg.solve(matrix, offset)
    expected_density = np.exp(offset @ slope / 2) / (2 * np.pi * np.sqrt(np.linalg.det(matrix)))
    assert model.density([offset]) == pytest.approx([expected_density])
    assert model.gradient([offset])[0] == pytest.approx(expected_density * slope)
    assert model.bandwidth_matrix_ == pytest.approx(matrix)


def test_changing_x_after_a_fit_changes_no_prediction():
    points = BLOBS.copy()
    model = KernelKMeans(sigma=0.2).fit(points)
    points[:] = 0
    assert np.array_equal(model.predict(BLOBS), BLOB_LABELS)


@pytest.mark.parametrize("estimator", [*CLUSTERERS, KernelDensity])
@pytest.mark.parametrize(
    ("sigma", "points", "message_pattern"),
    [
        *((sigma, NORMAL_POINTS, "sigma") for sigma in (0, -1, np.nan)),
        (1, [[0, np.nan], [0, 0]], "NaN"),
        (1, [[0, np.inf], [0, 0]], "infinity"),
        (1, np.empty((0, 2)), "0 sample"),
    ],
)
def test_invalid_input_error_names_the_cause(estimator, sigma, points, message_pattern):
    with pytest.raises(ValueError, match=message_pattern):
        estimator(sigma=sigma).fit(points)


@pytest.mark.parametrize(
    ("model", "weights", "message_pattern"),
    [
        (MeanShift(bandwidth_matrix=[[1, 2], [2, 1]]), None, "positive definite"),
        (MeanShift(bandwidth_matrix=np.eye(3)), None, "2 columns"),
        (MeanShift(1.0, bandwidth_matrix=np.eye(2)), None, "not both"),
        (MeanShift(1.0), -np.ones(200), "negative"),
        (KernelDensity(kernel="tophat"), None, "kernel"),
        (SupportVectorClustering(1.0, C=0.001), None, "at least 1/200"),
        (SupportVectorClustering(1.0, C=1, outlier_share=0.1), None, "not both"),
        (SupportVectorClustering(1.0), np.ones(200), "cannot use weights"),
        (KernelKMeans(), np.ones(200), "cannot use weights"),
        (KernelKMeans(201), None, "n_clusters=201 must be <= n_samples=200"),
    ],
)
def test_invalid_setting_error_names_the_cause(model, weights, message_pattern):
    with pytest.raises(ValueError, match=message_pattern):
        model.fit(NORMAL_POINTS, sample_weight=weights)


@pytest.mark.parametrize("estimator", CLUSTERERS)
def test_max_samples_fits_a_sample_and_labels_every_row(estimator):
    expected = np.repeat([0, 1], [600, 400])
    points = np.random.default_rng(0).normal(0, 0.5, (1000, 2)) + 12 * expected[:, None]
    model = estimator(sigma=1.5, max_samples=100).fit(points)
    assert (model.labels_ == expected).all()
    assert (model.predict(points) == expected).all()
    with pytest.raises(ValueError, match="max_samples must be None or an integer >= 1, got 0"):
        estimator(max_samples=0).fit(points)


def test_max_samples_lifts_the_size_limit_and_c_refers_to_the_sample():
    points = np.random.default_rng(0).normal(size=(200_001, 4))
    model = SupportVectorClustering(sigma=3, C=0.02, max_samples=200).fit(points)
    assert (model.beta_.shape, model.beta_.sum(), model.beta_.max()) == (
        (200_001,),
        pytest.approx(1),
        pytest.approx(0.02),
    )
    assert model.is_outlier_.mean() == pytest.approx(0.25, abs=0.1)
