import numpy as np
import pytest

from modescope.engine.data.classes import compute_reference_classes
from modescope.engine.data.dataset import Dataset, Edit
from modescope.engine.data.edits import (
    build_edited_table,
    compute_row_ids,
    find_id_index,
    get_row_texts,
    reassign_roles,
)
from modescope.engine.data.table import Role
from modescope.engine.data.transform import compute_principal_axes
from modescope.engine.files.reading import read_text

X, K, W, _ = Role.COORDINATE, Role.CLASS, Role.WEIGHT, Role.PASSTHROUGH


@pytest.fixture
def table():
    return read_text("a,b,c,kind,sex\n1.0,10,5,u,m\n2,NA,6,v,f\n3,30,7,NA,m\n4,40,8,v,f\n5,20,9,u,f\n").table


def build_edits(dataset):
    """Move the first point, erase the second, and draw one."""
    return [
        Edit(np.array([0]), dataset.coordinates[:1], np.array([[1.0, 11.5]])),
        Edit(np.array([2]), dataset.coordinates[1:2], None),
        Edit(np.array([5]), None, np.array([[6.0, 60.0]])),
    ]


def apply_edits(dataset):
    for edit in build_edits(dataset):
        dataset = dataset.apply_edit(edit)
    return dataset


def test_inverse_edits_restore_the_points_and_keep_the_table(table):
    start = Dataset.from_table(table, (X, X, W, K, _), standardise=True)
    dataset = apply_edits(start)
    assert dataset.transform is start.transform
    for edit in reversed(build_edits(start)):
        dataset = dataset.apply_edit(edit.get_inverse())
    np.testing.assert_array_equal(dataset.cloud.points, start.cloud.points)
    np.testing.assert_array_equal(dataset.cloud.weights, [5, 7, 8, 9])
    assert build_edited_table(dataset) is start.table


def test_row_texts_match_the_edited_table(table):
    dataset = apply_edits(Dataset.from_table(table, (X, X, W, K, _)))
    rows = [get_row_texts(dataset, row) for row in compute_row_ids(dataset)]
    assert rows[:2] == [["1.0", "11.5", "5", "u", "m"], ["2", "NA", "6", "v", "f"]]
    assert rows[-1] == ["6", "60", "1", "", ""]
    assert rows == [[column.get_text(row) for column in build_edited_table(dataset).columns] for row in range(5)]
    assert [find_id_index(dataset.ids, row) for row in compute_row_ids(dataset)] == [0, None, 1, 2, 3]


def test_changing_roles_and_back_loses_no_edit(table):
    dataset = apply_edits(Dataset.from_table(table, (X, X, _, K, _)))
    other = reassign_roles(dataset, (X, _, X, K, _), standardise=True)
    assert other.coordinates.tolist() == [[1, 5], [2, 6], [4, 8], [5, 9]]
    np.testing.assert_array_equal(reassign_roles(other, dataset.roles).coordinates, dataset.coordinates)


def test_inverse_transform_restores_the_coordinates(table):
    dataset = Dataset.from_table(table, (X, X, X, K, _), standardise=True, component_count=3)
    np.testing.assert_allclose(dataset.transform.inverse(dataset.cloud.points), dataset.coordinates)


def test_class_columns_are_crossed_and_a_point_may_have_none(table):
    dataset = Dataset.from_table(table, (X, X, _, K, K)).apply_edit(Edit(np.array([5]), None, np.ones((1, 2))))
    codes, names = compute_reference_classes(dataset)
    assert [names[code] if code >= 0 else None for code in codes] == ["u × m", None, "v × f", "u × f", None]
    assert compute_reference_classes(Dataset.from_table(table, (X, X, _, _, _))) is None


def test_numeric_classes_are_sorted_and_may_include_text():
    dataset = read_text("x,y,class\n1,2,10\n3,4,2\n5,6,noise\n7,8,2.0\n").get_dataset()
    codes, names = compute_reference_classes(dataset)
    assert (codes.tolist(), names) == ([1, 0, 2, 0], ("2", "10", "noise"))


@pytest.mark.parametrize(
    ("roles", "cause"),
    [((_, _, _, K, _), "must be a coordinate"), ((X, _, _, X, _), "holds text"), ((X, W, W, _, _), "Only one")],
)
def test_invalid_roles_are_rejected(table, roles, cause):
    with pytest.raises(ValueError, match=cause):
        Dataset.from_table(table, roles)


def test_a_wide_table_has_the_principal_axes_of_its_covariance():
    points = np.random.default_rng(0).normal(size=(12, 40))
    assert compute_principal_axes(points, 3) == pytest.approx(compute_principal_axes(points)[:, :3])
