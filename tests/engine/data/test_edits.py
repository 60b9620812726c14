from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.data.dataset import Dataset, Edit
from modescope.engine.data.edits import build_edited_table, describe_edits, reassign_roles, revert_edits
from modescope.engine.data.table import CellType, Column, Role, Table
from modescope.engine.files.project_file import load_project, save_project
from modescope.engine.files.reading import read_text
from modescope.engine.files.writers.tables import build_cluster_table, build_label_table, build_point_table
from modescope.engine.project.model import Analysis, Project
from modescope.engine.scene.view import View

TEXT, NUMBER, BOOLEAN, DATE = CellType.TEXT, CellType.NUMBER, CellType.BOOLEAN, CellType.DATE
COORDINATE, PASSTHROUGH = Role.COORDINATE, Role.PASSTHROUGH


def make_typed_dataset():
    x = Column("x", np.array([1.0, 2, 3]), pl.Series(["1", "2", "3"]), cell_types=np.uint8([TEXT, NUMBER, TEXT]))
    note = Column("note", None, pl.Series(["true", "a", "2020-01-02"]), cell_types=np.uint8([BOOLEAN, TEXT, DATE]))
    return Dataset.from_table(Table((x, note), has_byte_order_mark=True), (Role.COORDINATE, Role.PASSTHROUGH))


def move_point(dataset, row_id, *position):
    ids = np.array([row_id])
    return dataset.apply_edit(Edit(ids, dataset.get_coordinates(ids), np.array([position], dtype=float)))


def erase_point(dataset, row_id):
    ids = np.array([row_id])
    return dataset.apply_edit(Edit(ids, dataset.get_coordinates(ids), None))


def add_point(dataset, *position):
    return dataset.apply_edit(Edit(np.array([dataset.next_id]), None, np.array([position], dtype=float)))


def test_cell_types_follow_their_rows_and_a_new_coordinate_is_a_number():
    original = make_typed_dataset()
    dataset = add_point(erase_point(move_point(original, 0, 1.5), 1), 9)
    for table in (build_edited_table(dataset), build_label_table(dataset, np.zeros(3, np.int32), None)):
        assert table.columns[0].cell_types.tolist() == [NUMBER, TEXT, NUMBER]
        assert table.columns[1].cell_types.tolist() == [BOOLEAN, DATE, TEXT]
    assert original.table.columns[0].cell_types.tolist() == [TEXT, NUMBER, TEXT]


def test_byte_order_mark_reaches_every_exported_table():
    clustering = SimpleNamespace(labels=np.zeros(3, np.int32), centres=np.zeros((1, 1)))
    for dataset in (make_typed_dataset(), move_point(make_typed_dataset(), 0, 1.5)):
        assert build_edited_table(dataset).has_byte_order_mark
        assert build_label_table(dataset, clustering.labels, None).has_byte_order_mark
        assert build_cluster_table(dataset, clustering).has_byte_order_mark


@pytest.fixture
def dataset():
    table = read_text("x,y,z,edited\n1.0,10,5,a\n2,NA,6,b\n3,30,7,c\n4,40,8,d\n5,20,9,e\n").table
    return Dataset.from_table(table, (COORDINATE, COORDINATE, PASSTHROUGH, PASSTHROUGH))


def get_texts(table, name):
    column = table.columns[table.names.index(name)]
    return [column.get_text(row) for row in range(len(table))]


def test_edited_column_marks_moved_and_added_rows_and_overwrites_nothing(dataset):
    dataset = add_point(erase_point(move_point(dataset, 0, 1.5, 10), 2), 7, 70)
    assert describe_edits(dataset) == "1 row moved, 1 erased, 1 added"
    for table in (build_point_table(dataset), build_label_table(dataset, np.zeros(4, np.int32), None)):
        assert table.names[-1] == "edited_2"
        assert get_texts(table, "edited_2") == ["moved", "", "", "", "added"]
        assert get_texts(table, "edited") == ["a", "b", "d", "e", ""]


def test_edits_that_cancel_out_add_no_column(dataset):
    dataset = move_point(move_point(dataset, 0, 1.5, 10), 0, 1, 10)
    dataset = erase_point(add_point(dataset, 7, 70), 5)
    assert describe_edits(dataset) is None
    assert build_point_table(dataset).names == dataset.table.names


def test_points_that_were_only_drawn_are_not_edits():
    drawn = add_point(add_point(Dataset.from_points(np.zeros((0, 2))), 1, 2), 3, 5)
    rescaled = move_point(reassign_roles(drawn, drawn.roles, standardise=True), 0, 2, 2)
    for dataset in (drawn, rescaled):
        assert describe_edits(dataset) is None
        assert build_point_table(dataset).names == ("x", "y")


def test_edits_are_counted_and_reverted_across_changes_of_roles_and_saving(dataset, tmp_path):
    source, roles = dataset.table, (COORDINATE, PASSTHROUGH, COORDINATE, PASSTHROUGH)
    dataset = reassign_roles(add_point(erase_point(move_point(dataset, 3, 4, 41), 0), 7, 70), roles, standardise=True)
    assert describe_edits(dataset) == "1 row moved, 1 erased, 1 added"
    dataset = reassign_roles(erase_point(move_point(dataset, 0, 2.5, 6), 1), roles)
    save_project(tmp_path / "work.modescope", Project(dataset, (Analysis(MeanShiftMethod()),), View()))
    dataset = load_project(tmp_path / "work.modescope").dataset
    assert describe_edits(dataset) == "2 rows moved, 2 erased, 1 added"
    assert get_texts(build_point_table(dataset), "edited_2") == ["moved", "moved", "", "added"]
    reverted = revert_edits(dataset)
    assert (describe_edits(reverted), reverted.roles) == (None, roles)
    assert [get_texts(reverted.table, name) for name in source.names] == [get_texts(source, n) for n in source.names]
