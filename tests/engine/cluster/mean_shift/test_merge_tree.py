import numpy as np
import pytest
from reference.kernel_sum import compute_kernel_sums
from reference.merge_tree import compute_merge_levels, find_grid_saddles, is_connected, make_grid

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod


def merge_modes(model, cluster_count):
    """Return the cluster of each of the model's modes."""
    return MeanShiftMethod(sigma=1, n_clusters=cluster_count).label(model).mode_labels


@pytest.mark.parametrize("settings", [{"n_clusters": 2}, {"min_prominence": 0.3}])
def test_a_mode_merges_into_the_adjacent_basin(run_mean_shift, settings):
    assert run_mean_shift([0] * 5 + [4] * 4 + [8], 1, **settings).labels.tolist() == [0] * 5 + [1] * 5


def test_an_isolated_group_joins_the_cluster_with_the_nearest_point_and_not_the_nearest_mode(run_mean_shift):
    chain = [0] * 200 + np.repeat(np.arange(3, 60, 3), 2).tolist()
    labels = run_mean_shift([*chain, 90, *[150] * 100], 1, n_clusters=2).labels
    assert labels.tolist() == [0] * (len(chain) + 1) + [1] * 100


@pytest.mark.parametrize(("kernel", "sigma"), [("gaussian", 1), ("epanechnikov", 2.2), ("biweight", 2.6)])
@pytest.mark.parametrize("seed", range(30))
def test_merged_clusters_are_intervals_in_one_dimension(run_mean_shift, seed, kernel, sigma):
    rng = np.random.default_rng(seed)
    # Integer gaps and counts make saddles and peaks tie exactly.
    gaps = rng.choice([3, 4, 4, 5, 7, 12, 30], 12) if seed % 2 else rng.uniform(2, 9, 12)
    points = np.repeat(np.cumsum(gaps), rng.integers(1, rng.choice([4, 12, 600]), 12)).astype(float)
    points = np.sort(points + rng.normal(0, rng.choice([0, 0.3, 1]), len(points)))
    model = run_mean_shift(points, sigma, kernel=kernel).model
    options = [{"n_clusters": count} for count in range(1, len(model.modes))]
    for settings in options + [{"min_prominence": value} for value in (0.05, 0.2, 0.4)]:
        labels = MeanShiftMethod(sigma=sigma, kernel=kernel, **settings).label(model).labels
        assert np.count_nonzero(np.diff(labels)) == labels.max(), settings
        assert labels.max() + 1 == settings.get("n_clusters", labels.max() + 1)


@pytest.mark.parametrize(("dimensions", "side", "spacing"), [(1, 90, 0.01), (2, 15, 0.2)])
@pytest.mark.parametrize("seed", range(10))
def test_merged_clusters_are_connected_and_saddles_match_a_grid(run_mean_shift, seed, dimensions, side, spacing):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, side, (40, dimensions))
    model = run_mean_shift(points, 1).model
    peaks = compute_kernel_sums(points, None, "gaussian", model.modes)
    saddles = find_grid_saddles(points, "gaussian", model.modes, make_grid(points, spacing))
    expected = (np.sqrt(peaks) - np.sqrt(compute_merge_levels(saddles, peaks))) / np.sqrt(peaks.max())
    # Either of two equally high peaks can be the one that ends at their saddle.
    assert np.sort(model.prominences) == pytest.approx(np.sort(expected), abs=0.01)
    for cluster_count in range(1, len(peaks)):
        clusters = merge_modes(model, cluster_count)
        for label in range(cluster_count):
            assert is_connected(set(np.flatnonzero(clusters == label).tolist()), saddles)
