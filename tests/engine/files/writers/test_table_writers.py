import csv
import errno
import os
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest

from modescope.engine.core.atomic import write_atomically
from modescope.engine.data.dataset import Dataset, Edit
from modescope.engine.data.edits import get_row_texts
from modescope.engine.data.table import Role, Table
from modescope.engine.files.reading import read_file, read_text
from modescope.engine.files.writers.tables import write_clusters, write_contours, write_labels, write_points

parametrize_formats = pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


def make_clustering(labels, outliers=None, centres=None):
    return SimpleNamespace(labels=np.array(labels), is_outlier=outliers, centres=centres)


def read_csv_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_label_file_preserves_the_text_of_every_row(tmp_path):
    dataset = read_text(",id,region,x,y\na,007,NA,1.50,2e0\nb,8,µ,NA,3\nc,9,,4,5\n").get_dataset()
    write_labels(tmp_path / "out.csv", dataset, make_clustering([0, -1], np.array([False, True])))
    assert read_csv_rows(tmp_path / "out.csv") == [
        ["", "id", "region", "x", "y", "cluster", "outlier"],
        ["a", "007", "NA", "1.50", "2e0", "0", "0"],
        ["b", "8", "µ", "NA", "3", "", ""],
        ["c", "9", "", "4", "5", "-1", "1"],
    ]


def test_label_file_follows_the_edits(tmp_path):
    dataset = read_text("n;x;y\na;1,50;2,0\nb;3;4\nc;;6\n").get_dataset()
    dataset = dataset.apply_edit(Edit(np.array([0]), dataset.coordinates[:1], np.array([[1.234, 2.0]])))
    dataset = dataset.apply_edit(Edit(np.array([1]), dataset.coordinates[1:], None))
    dataset = dataset.apply_edit(Edit(np.array([3]), None, np.array([[7.5, 8.0]])))
    write_labels(tmp_path / "out.csv", dataset, make_clustering([1, 0]))
    assert read_csv_rows(tmp_path / "out.csv")[1:] == [
        ["a", "1.234", "2.0", "1", "moved"],
        ["c", "", "6", "", ""],
        ["", "7.5", "8", "0", "added"],
    ]
    assert read_file(tmp_path / "out.csv").get_dataset().coordinates.tolist() == [[1.234, 2], [7.5, 8]]


def test_earlier_cluster_column_is_kept(tmp_path):
    write_labels(
        tmp_path / "out.csv", read_text("x,y,cluster,cluster_2\n1,2,7,8\n").get_dataset(), make_clustering([0])
    )
    assert read_csv_rows(tmp_path / "out.csv") == [
        ["x", "y", "cluster", "cluster_2", "cluster_3"],
        ["1", "2", "7", "8", "0"],
    ]


@parametrize_formats
def test_every_number_is_exact(tmp_path, name):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(300, 2)) * 10.0 ** rng.integers(-300, 300, size=(300, 2))
    write_points(tmp_path / name, Dataset.from_points(points))
    np.testing.assert_array_equal(read_file(tmp_path / name).get_dataset().coordinates, points)


@parametrize_formats
def test_text_stays_text(tmp_path, name):
    cells = ["=1+1", "+a", "-2+3", "@SUM(A1)", "'quoted", "<b>x</b>", "http://example.org", "<r>x</r>", "_x0041_"]
    dataset = read_text("=id,note,x,y\n" + "".join(f"007,{cell},-1.5,2\n" for cell in cells)).get_dataset()
    write_points(tmp_path / name, dataset)
    reloaded = read_file(tmp_path / name).get_dataset()
    assert reloaded.table.names == ("=id", "note", "x", "y")
    assert [get_row_texts(reloaded, row) for row in reloaded.ids] == [["007", cell, "-1.5", "2"] for cell in cells]


def test_formulas_are_escaped_and_numbers_are_not(tmp_path):
    dataset = read_text("=id,x,y\n=1+1,-1.5,+2\n''=2,-1e-3,3\n").get_dataset()
    write_points(tmp_path / "out.csv", dataset)
    assert read_csv_rows(tmp_path / "out.csv") == [["'=id", "x", "y"], ["'=1+1", "-1.5", "+2"], ["''=2", "-1e-3", "3"]]
    write_points(tmp_path / "out.xlsx", dataset)
    with zipfile.ZipFile(tmp_path / "out.xlsx") as book:
        sheet = book.read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet and b"<v>-1.5</v>" in sheet


def test_cluster_table_is_in_the_columns_own_units(tmp_path):
    table = Table.from_points(np.array([[0.0, 100, 1], [4, 300, 3], [10, 900, 2], [50, 0, 1]]), ("a", "b", "w"))
    dataset = Dataset.from_table(table, (Role.COORDINATE, Role.COORDINATE, Role.WEIGHT), standardise=True)
    centres = dataset.transform.forward(np.array([[3.0, 250], [10, 900]]))
    write_clusters(tmp_path / "out.csv", dataset, make_clustering([0, 0, 1, -1], centres=centres))
    header, *rows = read_csv_rows(tmp_path / "out.csv")
    assert header == ["cluster", "size", "weight", "mode a", "mode b", "spread a", "spread b"]
    expected = [[0, 2, 4, 3, 250, 3**0.5, 50 * 3**0.5], [1, 1, 2, 10, 900, 0, 0]]
    np.testing.assert_allclose(np.array(rows, dtype=float), expected)


def test_contours_are_numbered_polylines(tmp_path):
    write_contours(tmp_path / "out.csv", ["x", "y"], [(0.5, np.array([[1.0, 2], [3, 4]])), (2, np.array([[5.0, 6]]))])
    assert (tmp_path / "out.csv").read_text() == "contour,level,x,y\n0,0.5,1,2\n0,0.5,3,4\n1,2,5,6\n"
    write_contours(tmp_path / "out.csv", ["x", "y"], [])
    assert (tmp_path / "out.csv").read_text() == "contour,level,x,y\n"


@parametrize_formats
def test_full_disk_keeps_the_existing_file_and_leaves_no_temporary_file(tmp_path, monkeypatch, name):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / name).write_text("older")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=f"{name}: No space left"):
        write_points(tmp_path / name, Dataset.from_points(np.ones((2, 2))))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "older")]


@pytest.mark.parametrize(
    ("name", "cause"), [("absent/out.csv", "folder does not exist"), ("out.arff", ".csv or .xlsx")]
)
def test_path_that_cannot_be_written_is_rejected(tmp_path, name, cause):
    with pytest.raises((OSError, ValueError), match=cause):
        write_points(tmp_path / name, Dataset.from_points(np.ones((2, 2))))
    assert not list(tmp_path.iterdir())


def test_existing_file_is_intact_until_the_write_completes(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("older")
    with write_atomically(path) as temporary:
        temporary.write_text("newer")
        assert path.read_text() == "older"
    assert path.read_text() == "newer"


@requires_posix
def test_replacing_keeps_permissions_and_links(tmp_path):
    path, link = tmp_path / "out.csv", tmp_path / "link.csv"
    path.write_text("older")
    path.chmod(0o640)
    link.symlink_to(path)
    with write_atomically(link) as temporary:
        temporary.write_text("newer")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "newer", 0o640)


def test_signed_numbers_are_not_escaped(tmp_path):
    write_points(tmp_path / "out.csv", read_text("x,y,z\n1,2,-Inf\n3,4,-5%\n5,6,-1\n7,8,-a\n").get_dataset())
    assert [row[2] for row in read_csv_rows(tmp_path / "out.csv")[1:]] == ["-Inf", "-5%", "-1", "'-a"]


def test_workbook_keeps_the_sign_of_a_percentage(tmp_path):
    write_points(tmp_path / "out.xlsx", read_text("x,y,share\n1,2,12%\n3,4,15%\n").get_dataset())
    assert read_file(tmp_path / "out.xlsx").table.columns[2].get_texts().to_list() == ["12%", "15%"]
