import gzip
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat, savemat

from modescope.engine.data.classes import compute_reference_classes
from modescope.engine.data.table import Role
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.reading import read_file

CASES = Path(__file__).parents[3] / "cases"
POINTS = np.array([[1.5, 2.5], [1.6, 2.4], [8.5, 9.5], [8.4, 9.4], [8.3, 9.3]])
EMPTY = np.zeros((0, 0))


@pytest.fixture
def read_variables(tmp_path):
    def save_and_read(**variables):
        savemat(tmp_path / "a.mat", variables)
        return read_file(tmp_path / "a.mat")

    return save_and_read


def make_cell_array(values):
    return np.fromiter(values, object)


def make_struct_array(**fields):
    return np.rec.fromarrays([make_cell_array(values) for values in fields.values()], names=list(fields))


def get_cells(result):
    return {column.name: [column.get_text(row) for row in range(len(column))] for column in result.table.columns}


def test_labels_survive_an_empty_cell():
    classes = compute_reference_classes(read_file(CASES / "mat_cell_with_empty.mat").get_dataset())
    assert (classes.names, classes.codes.tolist()) == (("a", "b"), [0, 0, -1, 1, 1])


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["a", EMPTY, "a", np.nan, 3.0], ["a", "", "a", "", "3"]),
        ([1.0, 1.0, EMPTY, 2.0, 2.0], ["1", "1", "", "2", "2"]),
        (["007", "1.10", "", "5", "6"], ["007", "1.10", "", "5", "6"]),
        ([2**60 + 1] * 5, [str(2**60 + 1)] * 5),
    ],
)
def test_cell_array_beside_a_matrix_is_a_column(read_variables, labels, expected):
    result = read_variables(X=POINTS, tag=make_cell_array(labels))
    assert get_cells(result)["tag"] == expected
    np.testing.assert_array_equal(result.get_dataset().coordinates, POINTS)


def test_struct_array_opens_on_its_centroids():
    result = read_file(CASES / "mat_regionprops.mat")
    assert (result.table.names, result.ambiguity) == (("stats.Area", "stats.Centroid 1", "stats.Centroid 2"), None)
    np.testing.assert_array_equal(result.get_dataset().coordinates, POINTS)


@pytest.mark.parametrize("count", [3, 5])
def test_struct_array_keeps_wide_fields_and_reports_ragged_ones(read_variables, count):
    points = POINTS[:count]
    stats = make_struct_array(
        BoundingBox=np.tile(points, 2), Centroid=points, PixelIdxList=[np.arange(2.0 + row) for row in range(count)]
    )
    result = read_variables(kind=np.arange(count) % 2, stats=stats)
    np.testing.assert_array_equal(result.get_dataset().coordinates, points)
    assert (len(result.table.columns), result.ambiguity) == (7, None)
    assert any("stats.PixelIdxList" in note for note in result.notes)


def test_empty_field_skips_one_row(read_variables):
    result = read_variables(s=make_struct_array(Centroid=[*POINTS, EMPTY], Area=[EMPTY, *POINTS[:, 0]]))
    np.testing.assert_array_equal(result.get_dataset().coordinates, POINTS)
    assert result.get_dataset().skipped_rows.tolist() == [5]


@pytest.mark.parametrize(
    "variable",
    [
        make_cell_array(POINTS),
        make_cell_array(POINTS.T),
        make_struct_array(shape=[{"a": a, "b": b} for a, b in POINTS]),
        np.array([[*point, "u"] for point in POINTS.tolist()], dtype=object),
        np.array([["a", "b", "name"], *([*point, "u"] for point in POINTS.tolist())], dtype=object),
    ],
    ids=["cell per point", "cell per axis", "nested structs", "mixed cells", "mixed cells with a header"],
)
def test_containers_give_their_points(read_variables, variable):
    np.testing.assert_array_equal(read_variables(data=variable).get_dataset().coordinates, POINTS)


def test_two_dimensional_struct_array_is_in_column_major_order(read_variables):
    grid = make_struct_array(Centroid=POINTS[:4]).reshape((2, 2), order="F")
    np.testing.assert_array_equal(read_variables(s=grid).get_dataset().coordinates, POINTS[:4])


@pytest.mark.parametrize("encode", [bytes, gzip.compress, lambda content: content.replace(b"\n", b"\r\n")])
def test_octave_text_opens(read_content, encode):
    result = read_content(encode((CASES / "mat_octave_default.mat").read_bytes()), "a.mat")
    assert result.table.names == ("X 1", "X 2")
    np.testing.assert_array_equal(result.get_dataset().coordinates, POINTS[:3])


@pytest.mark.parametrize(
    "variable", ["X", "counts", "reduced", "steps", "down", "S", "stats.Area", "nested.inner.v", "raw.a", "shared"]
)
def test_octave_text_matches_the_binary_file_of_the_same_workspace(variable):
    """Octave 7.3 wrote both files. The text file also has a diagonal matrix and two function handles."""
    text, binary = (
        read_file(CASES / name, ReadOptions(sheet=variable))
        for name in ("mat_octave_types.mat", "mat_octave_types_v7.mat")
    )
    assert get_cells(text) == get_cells(binary)
    assert (text.roles, set(text.sheet_names)) == (binary.roles, set(binary.sheet_names))


def test_octave_text_values_match_scipy():
    expected = loadmat(CASES / "mat_octave_types_v7.mat", simplify_cells=True, spmatrix=False)
    result = read_file(CASES / "mat_octave_types.mat")
    np.testing.assert_array_equal([column.numbers for column in result.table.columns[:2]], expected["X"].T)
    assert get_cells(result)["species"] == ["a", "", "b\n# name: q", "é", "é"]
    assert get_cells(result)["id"] == list(map(str, expected["id"]))


@pytest.mark.parametrize("rows", [" 1 2\n", " 1 2\n 3 x\n", " 1 2\n 3 4\n 5 6\n"])
def test_octave_matrix_that_does_not_match_its_shape_is_rejected(read_content, rows):
    with pytest.raises(ValueError, match="line 1 is damaged or cut off"):
        read_content(f"# name: X\n# type: matrix\n# rows: 2\n# columns: 2\n{rows}", "a.mat")


def test_octave_binary_format_is_rejected_by_name(read_content):
    with pytest.raises(ValueError, match="Octave"):
        read_content(b"Octave-1-L\0\1\0\0\0X" + bytes(64), "a.mat")


def test_ascii_matrix_opens():
    result = read_file(CASES / "mat_ascii.mat")
    assert (result.get_dataset().coordinates.tolist(), result.ambiguity) == ([[1.5, 2.5], [8.5, 9.5]], None)


@pytest.mark.parametrize("matrix", [POINTS, POINTS.T])
@pytest.mark.parametrize(("number_format", "line_end"), [("%16.7e", "\n"), ("%24.16e\t", "\r\n")])
def test_ascii_matrix_is_oriented_like_a_binary_one(read_content, matrix, number_format, line_end):
    result = read_content(
        "".join("".join(number_format % value for value in row) + line_end for row in matrix), "a.mat"
    )
    np.testing.assert_array_equal(result.get_dataset().coordinates, POINTS)
    assert (result.roles, result.ambiguity) == ((Role.COORDINATE,) * 2, None)
