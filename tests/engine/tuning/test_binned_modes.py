import numpy as np
import pytest
from benchmarks.quality import blobs
from sklearn.metrics import adjusted_rand_score

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.core.streams import run_to_completion
from modescope.engine.tuning.binned_modes import estimate_binned_modes
from modescope.engine.tuning.subsampling import build_cloud


@pytest.mark.parametrize("dimensions", [1, 2, 3, 6])
def test_binned_estimate_matches_exact_modes_saddles_and_basins(dimensions):
    rng = np.random.default_rng(dimensions)
    points, weights = blobs(rng, 1500, 5, dimensions, gap=5)[0], rng.uniform(1, 2, 1500)
    expected = run_to_completion(MeanShiftMethod(sigma=1.0).fit(build_cloud(points, weights)))
    estimate = estimate_binned_modes(points, weights)
    assert np.sort(estimate.mode_kernel_sums) == pytest.approx(np.sort(expected.mode_kernel_sums), rel=0.03)
    assert np.sort(estimate.merge_tree.saddles) == pytest.approx(
        np.sort(expected.merge_tree.saddles), abs=0.03 * expected.mode_kernel_sums.max()
    )
    assert adjusted_rand_score(expected.basins, estimate.basins[estimate.grid.cell_indices]) > 0.97
