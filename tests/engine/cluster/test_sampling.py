import numpy as np
import pytest

from modescope.engine.cluster.analysis import build_replay, run_analysis
from modescope.engine.cluster.kernel_kmeans.method import KernelKMeansMethod
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.core.streams import run_to_completion
from modescope.engine.method import Cloud

EXPECTED_LABELS = np.repeat([0, 1], [2000, 1000])
CLOUD = Cloud(np.random.default_rng(0).normal(size=(3000, 2)) + 12.0 * EXPECTED_LABELS[:, None], np.arange(3000))
SVC = SvcMethod(sigma=2.0, outlier_share=0.2)


@pytest.mark.parametrize("method", [MeanShiftMethod(sigma=1.0), SVC, KernelKMeansMethod(sigma=3.0)])
def test_fit_on_a_sample_labels_every_point(method):
    result = run_to_completion(run_analysis(method, CLOUD, max_samples=300))
    assert len(result.sample_rows) == 300
    assert (result.clustering.labels == EXPECTED_LABELS).all()
    assert (result.clustering.predict(CLOUD.points) == EXPECTED_LABELS).all()
    assert all(snapshot.labels is None or len(snapshot.labels) == 3000 for snapshot in build_replay(result))


def test_points_outside_the_samples_sphere_are_outliers():
    result = run_to_completion(run_analysis(SVC, CLOUD, max_samples=300))
    outside = result.model.compute_squared_distance(CLOUD.points) > result.model.radius**2 + 1e-6
    assert (result.clustering.is_outlier == outside).all()
    assert np.isin(result.clustering.support_vectors.rows, result.sample_rows).all()
