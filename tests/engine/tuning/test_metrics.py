import tracemalloc

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn import metrics

from modescope.engine.tuning.advice import suggest_sigma_change
from modescope.engine.tuning.metrics import compare_with_reference, compute_silhouette, find_disagreements


@pytest.mark.parametrize(("classes", "clusters"), [(1, 1), (1, 4), (3, 1), (3, 5), (400, 900)])
def test_scores_and_table_match_scikit_learn(classes, clusters):
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=1000)
    labels = np.where(rng.random(1000) < 0.7, truth % clusters, rng.integers(clusters, size=1000)) - 1
    comparison = compare_with_reference(truth, labels.astype(np.int32))
    assert comparison.ari == pytest.approx(metrics.adjusted_rand_score(truth, labels))
    assert comparison.nmi == pytest.approx(metrics.normalized_mutual_info_score(truth, labels))
    assert np.array_equal(comparison.confusion_matrix, metrics.cluster.contingency_matrix(truth, labels))


def test_points_of_unknown_class_are_excluded():
    comparison = compare_with_reference(np.array([0, 0, 2, 2, -1]), np.array([1, 1, -1, -1, 0], dtype=np.int32))
    assert (comparison.ari, comparison.classes.tolist(), comparison.clusters.tolist()) == (1, [0, 2], [-1, 1])


def test_silhouette_of_a_sample_is_near_that_of_all_clustered_points():
    rng = np.random.default_rng(0)
    labels = rng.integers(-1, 2, 5000).astype(np.int32)
    points = rng.normal(size=(5000, 2)) + 4 * labels[:, None]
    expected = metrics.silhouette_score(points[labels >= 0], labels[labels >= 0])
    assert compute_silhouette(points + 1e9, labels) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("labels", [[0, 0, 0], [0, 1, 2], [-1, -1, -1]])
def test_silhouette_is_none_where_undefined(labels):
    assert compute_silhouette(np.eye(3), np.array(labels, dtype=np.int32)) is None


def test_advice_suggests_raising_or_lowering_sigma():
    assert "Lower σ" in suggest_sigma_change([990, 6, 4])
    assert "Raise σ" in suggest_sigma_change([30] + [1] * 70)
    assert "Raise σ" in suggest_sigma_change([], noise_count=100)
    assert suggest_sigma_change([60, 40]) is None
    assert suggest_sigma_change([60], noise_count=40) is None
    assert suggest_sigma_change([1, 1]) is None


@pytest.mark.parametrize(
    ("classes", "labels", "expected_rows"),
    [
        ([0, 0, 0, 1, 1, 1], [0, 0, 2, 1, 1, 3], [2, 5]),
        ([0, 0, 0, 1, 1, 2], [0, 0, 0, 0, 0, 0], [3, 4, 5]),
        ([0, 0, 1, 1], [-1, -1, 0, 0], [0, 1]),
        ([0, 1], [-1, -1], [0, 1]),
        ([-1, -1, -1, 0], [0, 0, 0, 0], []),
        ([-1, -1], [0, 1], []),
        # Taking the largest cell first would give four.
        ([0, 0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0, 0], [0, 1, 2]),
    ],
)
def test_disagreements_are_counted_under_a_one_to_one_matching(classes, labels, expected_rows):
    assert find_disagreements(np.array(classes), np.array(labels, np.int32)).tolist() == expected_rows


def test_disagreement_count_equals_that_of_the_dense_assignment():
    rng = np.random.default_rng(0)
    for _ in range(300):
        row_count, class_count, cluster_count = rng.integers(1, (200, 12, 12))
        classes, labels = rng.integers(-1, class_count, row_count), rng.integers(-1, cluster_count, row_count)
        labels = np.where(rng.random(row_count) < rng.random(), classes % cluster_count, labels)
        table = np.zeros((class_count + 1, cluster_count + 1))
        np.add.at(table, (classes, labels), 1)
        table = table[:-1, :-1]
        expected = np.count_nonzero(classes >= 0) - table[linear_sum_assignment(table, maximize=True)].sum()
        assert len(find_disagreements(classes, labels)) == expected


def test_matching_many_classes_needs_no_dense_table():
    rows = np.arange(400_000)
    classes, labels = rows // 4, (rows + (rows < 8000) * 2) // 4
    find_disagreements(classes[:100], labels[:100])
    tracemalloc.start()
    count = len(find_disagreements(classes, labels))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 4000
    assert peak_bytes < 100e6
