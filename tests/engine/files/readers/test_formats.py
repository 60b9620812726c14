import datetime
import gzip

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from scipy.io import savemat
from scipy.sparse import csc_array

from modescope.engine.data.classes import compute_reference_classes
from modescope.engine.data.edits import get_row_texts
from modescope.engine.data.table import Role
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.reading import read_file

POINTS = np.random.default_rng(0).normal(size=(30, 2))
ARFF = """% a comment
@RELATION 'a test'
@attribute 'mean size' NUMERIC
@attribute b real
@attribute note string
@attribute kind{1,2}
@DATA
1.5, 2, 'it\\'s, "fine"', 2 % why not
% between
3,?,plain,1,{0.5}
{1 7, 2 "a b"}
"""


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, (corner, rows) in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(corner[0] + index, corner[1], row)
    return path


@pytest.mark.parametrize(("name", "encode"), [("a.arff", bytes), ("a.ARFF.gz", gzip.compress)])
def test_arff_has_quotes_escapes_comments_and_sparse_rows(read_content, name, encode):
    result = read_content(encode(ARFF.encode()), name)
    assert result.table.names == ("mean size", "b", "note", "kind", "weight")
    assert result.roles == (Role.COORDINATE, Role.COORDINATE, Role.PASSTHROUGH, Role.CLASS, Role.WEIGHT)
    assert [get_row_texts(result.get_dataset(), row) for row in range(3)] == [
        ["1.5", "2", 'it\'s, "fine"', "2", "1"],
        ["3", "?", "plain", "1", "0.5"],
        ["0", "7", "a b", "1", "1"],
    ]


def test_truncated_arff_file_is_rejected(read_content):
    with pytest.raises(ValueError, match=r"Line 12 .* cut off"):
        read_content(ARFF + "4,5", "a.arff")


@pytest.mark.parametrize(
    ("title", "separator", "name"), [("", "\t", "a.tab"), ("Survey\n\n", "\t", "a.tab"), ("", ",", "a.csv")]
)
def test_orange_flags_give_the_roles(read_content, title, separator, name):
    table = "a,b,n,w,k\nc,continuous,c,c,1 2\n,,meta,weight,class\n1.5,2,9,3,1\n4,5,8,1,2\n"
    result = read_content(title + table.replace(",", separator), name)
    assert result.roles == (Role.COORDINATE, Role.COORDINATE, Role.PASSTHROUGH, Role.WEIGHT, Role.CLASS)
    assert result.get_dataset().cloud.weights.tolist() == [3, 1]


def test_plain_table_named_tab_is_read_as_one(read_content):
    assert read_content("a\tb\n1.5\t2\n3\t4\n5\t6\n", "a.tab").get_dataset().coordinates.tolist() == [
        [1.5, 2],
        [3, 4],
        [5, 6],
    ]


def test_mldemos_reads_the_declared_point_count(read_content):
    assert read_content("2 2\n0.5 1 0 0 \n2 3 1 0 \ns 1\n0 1\n", "a.ml").get_dataset().coordinates.tolist() == [
        [0.5, 1],
        [2, 3],
    ]
    with pytest.raises(ValueError, match="announces 3 points but holds 2"):
        read_content("3 2\n0.5 1 0 0\n2 3 1 0\n", "a.ml")


def test_workbook_opens_on_its_sheet_of_data(tmp_path):
    rows = [["Title"], [], ["id", "x", "y", "day"]]
    rows += [[f"{row:03}", row + 0.125, "2,5" if row else "oops", datetime.date(2024, 1, 2)] for row in range(12)]
    path = write_workbook(
        tmp_path / "a.xlsx", Notes=((0, 0), [["Version", 2]]), Data=((2, 1), rows), Empty=((0, 0), [])
    )
    result = read_file(path)
    assert (result.options.sheet, result.options.header_line, result.sheet_names) == (
        "Data",
        5,
        ("Notes", "Data", "Empty"),
    )
    assert result.get_dataset().coordinates.tolist() == [[row + 0.125, 2.5] for row in range(1, 12)]
    assert get_row_texts(result.get_dataset(), 7) == ["007", "7.125", "2,5", "2024-01-02"]
    assert any("“oops” on line 6" in note for note in result.notes)
    assert read_file(path, ReadOptions(sheet="Notes")).get_dataset().coordinates.tolist() == [[2]]
    with pytest.raises(ValueError, match="no sheet “Other”"):
        read_file(path, ReadOptions(sheet="Other"))


@pytest.mark.parametrize(
    "array", [POINTS, np.asfortranarray(POINTS), POINTS.astype(">f8"), POINTS.astype("f4"), POINTS[:, 0]]
)
def test_numpy_array_is_read_exactly(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    np.testing.assert_array_equal(read_file(tmp_path / "a.npy").get_dataset().coordinates, array.reshape(30, -1))


@pytest.mark.parametrize("array", [POINTS.T, np.column_stack([POINTS, ["u", "v"] * 15])])
def test_array_with_points_as_columns_or_numbers_as_text_gives_its_points(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    np.testing.assert_array_equal(read_file(tmp_path / "a.npy").get_dataset().coordinates, POINTS)


def test_structured_array_names_its_columns(tmp_path):
    np.save(tmp_path / "a.npy", np.array([(1.5, 2, b"a")], dtype=[("x", "f8"), ("y", "i2"), ("tag", "S1")]))
    result = read_file(tmp_path / "a.npy")
    assert (result.table.names, get_row_texts(result.get_dataset(), 0)) == (("x", "y", "tag"), ["1.5", "2", "a"])


@pytest.mark.parametrize(
    ("array", "cause"),
    [(np.array([{}, {}]), "Python objects"), (np.ones((2, 2, 2)), "shape"), (np.ones(3, complex), "complex")],
)
def test_arrays_that_are_not_tables_are_rejected(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=cause):
        read_file(tmp_path / "a.npy")


@pytest.mark.parametrize("matrix", [POINTS, POINTS.T])
def test_matlab_matrix_comes_with_its_labels(tmp_path, matrix):
    savemat(tmp_path / "a.mat", {"X": matrix, "y": np.arange(30) % 3, "other": np.eye(4), "title": "words"})
    result = read_file(tmp_path / "a.mat")
    np.testing.assert_array_equal(result.get_dataset().coordinates, POINTS)
    assert compute_reference_classes(result.get_dataset()).names == ("0", "1", "2")
    assert len(read_file(tmp_path / "a.mat", ReadOptions(sheet="other")).table) == 4


WIDE_MATRIX = np.tile(POINTS, 3)
MATLAB_WORKSPACES = {
    "times beside it": ({"X": POINTS, "t": np.linspace(0, 1, 30)}, POINTS),
    "distances beside it": ({"X": POINTS, "D": POINTS @ POINTS.T}, POINTS),
    "sparse": ({"X": csc_array(POINTS), "k": [1, 2, 3]}, POINTS),
    "cells": ({"X": POINTS.astype(object), "k": [1, 2, 3]}, POINTS),
    "structures": ({"s": np.rec.fromarrays(POINTS.T, names="a,b"), "k": [1, 2, 3]}, POINTS),
    "a class for each column": ({"X": WIDE_MATRIX.T, "gnd": np.arange(30) % 3}, WIDE_MATRIX),
}


@pytest.mark.parametrize(("variables", "points"), MATLAB_WORKSPACES.values(), ids=MATLAB_WORKSPACES)
def test_points_are_found_in_a_matlab_workspace(tmp_path, variables, points):
    savemat(tmp_path / "a.mat", variables)
    np.testing.assert_array_equal(read_file(tmp_path / "a.mat").get_dataset().coordinates, points)


def test_unsupported_matlab_array_beside_labels_is_an_ambiguity(tmp_path):
    savemat(tmp_path / "a.mat", {"images": np.ones((30, 4, 4)), "y": np.arange(30) % 3})
    assert "“images”" in read_file(tmp_path / "a.mat").ambiguity.message
    assert read_file(tmp_path / "a.mat", ReadOptions(sheet="y")).ambiguity is None


@pytest.mark.parametrize("cells", [POINTS, POINTS.tolist(), [{"a": a, "b": b} for a, b in POINTS.tolist()]])
def test_parquet_vectors_and_records_become_columns(tmp_path, cells):
    pl.DataFrame({"id": range(30), "place": cells}).write_parquet(tmp_path / "a.parquet")
    np.testing.assert_array_equal(read_file(tmp_path / "a.parquet").get_dataset().coordinates, POINTS)


def test_parquet_keeps_long_integers_and_other_types_as_text(tmp_path):
    columns = {
        "id": [2**60 + 1, 5],
        "x": [1.5, None],
        "y": [2, 3],
        "day": [datetime.date(2024, 1, 2)] * 2,
        "l": [[1], []],
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet")
    dataset = read_file((tmp_path / "a.parquet").rename(tmp_path / "a[1].parquet")).get_dataset()
    assert dataset.coordinates.tolist() == [[1.5, 2]]
    assert get_row_texts(dataset, 0) == [str(2**60 + 1), "1.5", "2", "2024-01-02", "[1]"]
