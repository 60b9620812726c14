import numpy as np
import pytest
from benchmarks.quality import blobs

from modescope.engine.cluster.analysis import run_analysis
from modescope.engine.cluster.kernel_kmeans.method import KernelKMeansMethod
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.core.streams import run_to_completion
from modescope.engine.tuning.subsampling import build_cloud, resample_unweighted, sample_unique_points
from modescope.engine.tuning.sweep import ClusterTransition, SweepResult, run_sweep
from modescope.engine.tuning.trial import TrialResult

CLOUD = build_cloud(blobs(np.random.default_rng(0), 300, 4, gap=8)[0])
METHODS = [MeanShiftMethod(), MeanShiftMethod(kernel="epanechnikov"), SvcMethod(), KernelKMeansMethod(n_clusters=4)]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_refitting_a_trial_reproduces_its_labels(method):
    *_, result = run_sweep(method, CLOUD)
    for row in result.trials:
        for sigma, trial in list(zip(result.sigmas, row, strict=True))[::5]:
            assert trial.method.sigma == sigma
            assert np.array_equal(run_to_completion(run_analysis(trial.method, CLOUD)).clustering.labels, trial.labels)


def test_progress_is_linear_and_earlier_results_are_unchanged():
    results = list(run_sweep(MeanShiftMethod(), CLOUD))
    assert [partial.progress for partial in results] == pytest.approx(np.linspace(0, 1, len(results)))
    assert results[0].find_stable_ranges() == results[0].find_transitions() == []


def test_grid_spans_oversegmentation_to_one_cluster_and_finds_the_stable_range():
    *_, result = run_sweep(MeanShiftMethod(), CLOUD)
    assert result.trials[0][0].cluster_count > 100
    assert result.trials[0][-1].cluster_count == 1
    assert (
        max(
            result.find_stable_ranges(), key=lambda stable_range: stable_range.last_column - stable_range.first_column
        ).cluster_count
        == 4
    )


def test_svc_sweeps_the_outlier_fraction_which_bounds_the_support_vector_fraction():
    *_, result = run_sweep(SvcMethod(), CLOUD)
    assert result.secondary_parameter == "outlier_share"
    for outlier_fraction, row in zip(result.secondary_values, result.trials, strict=True):
        assert all(
            trial.method.outlier_share == outlier_fraction <= trial.support_vector_fraction + 1e-9 for trial in row
        )


def test_transitions_branch_where_clusterings_are_not_nested():
    labellings = np.array([[0, 0, 0, 0, 1, 1, -1], [0, 0, 1, 1, 1, 1, 1]], dtype=np.int32)
    trials = tuple(
        TrialResult(MeanShiftMethod(), labels, np.bincount(labels[labels >= 0]), None) for labels in labellings
    )
    transitions = SweepResult(CLOUD, np.array([1.0, 2.0]), None, (), (trials,)).find_transitions()
    assert transitions == [ClusterTransition(0, 0, 0, 2), ClusterTransition(0, 0, 1, 2), ClusterTransition(0, 1, 1, 2)]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
@pytest.mark.parametrize("points", [[[1.0, 2.0]], [[1.0, 2.0]] * 9, [[1.0, 2.0], [3.0, 4.0]] * 2])
def test_degenerate_points_can_be_swept(method, points):
    if getattr(method, "n_clusters", None):
        method = KernelKMeansMethod(n_clusters=1)
    *_, result = run_sweep(method, build_cloud(np.array(points)))
    assert result.trials[0][-1].cluster_count == 1


def test_samples_preserve_the_weight_distribution():
    points = np.random.default_rng(0).normal(size=(20_000, 2))
    cloud = build_cloud(points, np.where(points[:, 0] > 0, 3.0, 1.0))
    weighted, unweighted = sample_unique_points(cloud, 1000), resample_unweighted(cloud, 1000)
    assert weighted.weights.sum() == pytest.approx(cloud.weights.sum())
    assert np.average(weighted.points[:, 0] > 0, weights=weighted.weights) == pytest.approx(0.75, abs=0.04)
    assert np.mean(unweighted.points[:, 0] > 0) == pytest.approx(0.75, abs=0.04)
