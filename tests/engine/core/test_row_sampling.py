import numpy as np
import pytest

from modescope.engine.core.labels import renumber_by_size
from modescope.engine.core.row_sampling import sample_rows


@pytest.mark.parametrize("decimals", [0, 9])
def test_a_sample_ignores_the_order_of_the_rows(decimals):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200_000, 2)).round(decimals)
    shuffled = rng.permutation(points)
    assert (points[sample_rows(points, 300)] == shuffled[sample_rows(shuffled, 300)]).all()


def test_moving_a_point_changes_one_member_at_most():
    points = np.random.default_rng(0).normal(size=(5000, 2))
    before = sample_rows(points, 100)
    points[before[3]] += 1
    assert len(set(before) - set(sample_rows(points, 100))) == 1


def test_duplicates_are_sampled_in_proportion():
    points = np.concatenate([np.full((7000, 1), 0.1), 5 + np.random.default_rng(0).random((3000, 1))])
    rows = sample_rows(points, 1000)
    assert len(set(rows)) == 1000
    assert (rows < 7000).mean() == pytest.approx(0.7, abs=0.05)


def test_a_sample_larger_than_the_data_is_all_of_it():
    assert sorted(sample_rows(np.eye(3), 10)) == [0, 1, 2]


def test_clusters_are_numbered_by_weight_and_then_by_coordinates():
    labels, centres = np.array([0, 1, 1, 3, -1]), np.array([[5.0], [9], [0], [2]])
    assert renumber_by_size(labels, centres)[0].tolist() == [2, 0, 0, 1, -1]
    assert renumber_by_size(labels, centres, np.array([3.0, 1, 1, 1, 9]))[1].tolist() == [0, 1, 3]
