"""Parquet and NumPy files, whose columns have declared types."""

import datetime as dt
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from modescope.engine.data.table import CellType, Role
from modescope.engine.files.cloud import read_cloud
from modescope.engine.files.reading import read_file

CASES = Path(__file__).parents[3] / "cases"
MEASUREMENTS = {"a": [1.5, 2.5], "b": [3.5, 4.5]}


def read_parquet(directory, columns, index_columns=None):
    metadata = index_columns and {"pandas": json.dumps({"index_columns": index_columns})}
    pq.write_table(pa.table(columns, metadata=metadata), directory / "table.parquet")
    return read_file(directory / "table.parquet")


def read_npy(directory, array):
    np.save(directory / "array.npy", array)
    return read_file(directory / "array.npy")


def get_coordinate_names(result):
    return [column.name for column in result.get_dataset().get_columns(Role.COORDINATE)]


def test_string_column_is_clustered_only_when_named():
    path = CASES / "pq_string_digits.parquet"
    assert get_coordinate_names(read_file(path)) == ["a", "b"]
    assert read_cloud(path, ["a", "postcode"]).points.tolist() == [[1.5, 10115], [1.6, 80331], [8.5, 20095]]


def test_string_column_of_digits_can_be_the_class(tmp_path):
    assert (
        read_parquet(tmp_path, {"a": [1.5, 2.5, 4], "b": [3.5, 4.5, 1], "class": ["1", "2", "1"]}).roles[-1]
        is Role.CLASS
    )


def test_long_negative_id_is_not_clustered(tmp_path):
    result = read_parquet(tmp_path, MEASUREMENTS | {"hash": [-1234567890123456789, 5]})
    assert get_coordinate_names(result) == ["a", "b"]


@pytest.mark.parametrize("ids", [{}, {"id": [7, 9]}])
def test_file_whose_measurements_are_all_strings_opens_with_a_note(tmp_path, ids):
    result = read_parquet(tmp_path, ids | {"a": ["1.5", "2.5"], "b": ["3.5", "4.5"]})
    assert get_coordinate_names(result) == ["a", "b"]
    assert "No measurement has a numeric type" in result.notes[0]


def test_column_names_are_not_patterns(tmp_path):
    result = read_parquet(tmp_path, MEASUREMENTS | {"*": ["1", "2"], "^a.*$": [[1.5], [2.5]]})
    assert result.table.names == ("a", "b", "*", "^a.*$ 1")


def test_unsupported_type_is_not_reported_as_corruption(tmp_path):
    with pytest.raises(ValueError, match=r"type is not supported.*got 50"):
        read_parquet(tmp_path, MEASUREMENTS | {"value": pa.array([1, 2], pa.decimal256(50, 2))})


def test_empty_list_skips_its_row():
    dataset = read_file(CASES / "pq_list_one_empty.parquet").get_dataset()
    assert (dataset.coordinates.tolist(), dataset.skipped_rows.tolist()) == ([[1.5, 2.5, 1.5], [8.5, 9.5, 3.5]], [1])


@pytest.mark.parametrize("other", [[7.5], [7.5, 8.5, 9.5]])
def test_list_of_another_length_skips_its_row_and_is_kept_as_text(tmp_path, other):
    result = read_parquet(tmp_path, {"v": [[1.5, 2.5], other, [3.5, 4.5], None, []]})
    assert result.get_dataset().coordinates.tolist() == [[1.5, 2.5], [3.5, 4.5]]
    assert [column.get_text(1) for column in result.table.columns] == [str(other), ""]
    assert "data row 2" in result.notes[0]


def test_lists_of_many_lengths_are_text(tmp_path):
    result = read_parquet(tmp_path, {"a": [1.5, 2.5, 4.5, 3.5], "tags": [[1], [1, 2], [1, 2, 3], [4, 5]]})
    assert result.table.columns[1].get_texts().to_list() == ["[1]", "[1, 2]", "[1, 2, 3]", "[4, 5]"]


@pytest.mark.parametrize(
    "vectors",
    [
        pa.StructArray.from_arrays([[1.5, 9], [2.5, 9]], ["a", "b"], mask=pa.array([False, True])),
        pa.array([{"a": 1.5, "b": 2.5}, {"a": 9, "b": None}]),
        pa.array([[1.5, 2.5], [9, None]], pa.list_(pa.float32(), 2)),
        pa.FixedShapeTensorArray.from_numpy_ndarray(np.array([[1.5, 2.5], [9, np.nan]])),
    ],
    ids=["null struct", "null field", "null component", "tensor"],
)
def test_null_in_a_nested_value_skips_its_row(tmp_path, vectors):
    dataset = read_parquet(tmp_path, {"v": vectors}).get_dataset()
    assert (dataset.coordinates.tolist(), dataset.skipped_rows.tolist()) == ([[1.5, 2.5]], [1])


@pytest.mark.parametrize(
    ("value", "arrow_type", "text", "cell_type"),
    [
        (Decimal("1.10"), None, "1.10", CellType.NUMBER),
        (2**64 - 1, pa.uint64(), "18446744073709551615", CellType.NUMBER),
        (0.1, pa.float32(), "0.1", CellType.NUMBER),
        (True, None, "true", CellType.BOOLEAN),
        (dt.time(1, 2, 3, 4500), None, "01:02:03.004500", CellType.TIME),
        (-108_000_500, pa.duration("ms"), "-30:00:00.500", CellType.DURATION),
        (1, pa.timestamp("ns", "Asia/Tokyo"), "1970-01-01 09:00:00.000000001+09:00", CellType.DATETIME),
        (0, pa.timestamp("ms", "+05:30"), "1970-01-01 05:30:00.000+05:30", CellType.DATETIME),
        (0, pa.timestamp("ms", "-03:30"), "1969-12-31 20:30:00.000-03:30", CellType.DATETIME),
        ("007", pa.dictionary(pa.int8(), pa.string()), "007", CellType.TEXT),
        ("Zürich".encode(), None, "Zürich", CellType.TEXT),
        (b"\xff\x01", None, "0xff01", CellType.TEXT),
        (b"\x00\x01", None, "0x0001", CellType.TEXT),
        ('{"a": 1}', pa.json_(), '{"a": 1}', CellType.TEXT),
        (["é", None], None, '["é", null]', CellType.TEXT),
        ([1], pa.list_(pa.timestamp("ns")), '["1970-01-01 00:00:00.000000001"]', CellType.TEXT),
        ([("k", 1)], pa.map_(pa.string(), pa.int8()), '{"k": 1}', CellType.TEXT),
    ],
)
def test_parquet_value_has_its_type_and_full_precision(tmp_path, value, arrow_type, text, cell_type):
    column = read_parquet(tmp_path, MEASUREMENTS | {"value": pa.array([value, None], arrow_type)}).table.columns[-1]
    assert (column.get_texts().to_list(), column.cell_types[0]) == ([text, None], cell_type)


@pytest.mark.parametrize(
    ("name", "expected"), [("depth", ["a", "b"]), ("__index_level_0__", ["a", "b"]), ("lat", ["a", "b", "lat"])]
)
def test_pandas_index_is_clustered_only_if_it_is_a_position(tmp_path, name, expected):
    assert get_coordinate_names(read_parquet(tmp_path, MEASUREMENTS | {name: [7.5, 0.5]}, [name])) == expected


@pytest.mark.parametrize(
    ("name", "start", "stop", "expected"),
    [("specimen", 100, 102, {"specimen": ["100", "101"]}), (None, 0, 2, {}), ("specimen", 100, 200, {})],
)
def test_pandas_range_index_becomes_a_column_unless_default_or_stale(tmp_path, name, start, stop, expected):
    index = {"kind": "range", "name": name, "start": start, "stop": stop, "step": 1}
    result = read_parquet(tmp_path, MEASUREMENTS, [index])
    assert {column.name: column.get_texts().to_list() for column in result.table.columns[2:]} == expected
    assert get_coordinate_names(result) == ["a", "b"]


@pytest.mark.parametrize(
    ("dtype", "values", "texts", "cell_type"),
    [
        ("U5", ["10115", "80331"], ["10115", "80331"], CellType.TEXT),
        ("S6", [b"Z\xfcrich", "é".encode()], ["Z\\xfcrich", "é"], CellType.TEXT),
        ("?", [True, False], ["true", "false"], CellType.BOOLEAN),
        ("M8[D]", ["2024-03-01", "NaT"], ["2024-03-01", None], CellType.DATE),
        (">M8[s]", ["2024-03-01T01:02:03", "NaT"], ["2024-03-01 01:02:03.000", None], CellType.DATETIME),
        ("m8[h]", [30, "NaT"], ["30:00:00", None], CellType.DURATION),
        ("m8[M]", [3, "NaT"], ["3 months", None], CellType.TEXT),
    ],
)
def test_structured_array_field_has_its_type(tmp_path, dtype, values, texts, cell_type):
    rows = list(zip(*MEASUREMENTS.values(), values, strict=True))
    result = read_npy(tmp_path, np.array(rows, [("a", "f8"), ("b", "f4"), ("value", dtype)]))
    column = result.table.columns[-1]
    assert (column.get_texts().to_list(), column.cell_types[0]) == (texts, cell_type)
    assert get_coordinate_names(result) == ["a", "b"]


def test_nested_fields_become_columns(tmp_path):
    array = np.array([((1.5, 2.5), (3, 4))], [("position", [("a", "f8"), ("b", "f8")]), ("size", "i4", 2)])
    assert read_npy(tmp_path, array).table.names == ("position.a", "position.b", "size 1", "size 2")


def test_string_array_is_untyped(tmp_path):
    result = read_npy(tmp_path, np.array([["007", "1.50", "2.5"], ["008", "3.25", "4.5"], ["009", "1", "2"]]))
    assert result.get_dataset().coordinates.tolist() == [[1.5, 2.5], [3.25, 4.5], [1, 2]]
    assert [column.cell_types for column in result.table.columns] == [None] * 3


@pytest.mark.parametrize(
    ("values", "arrow_type", "expected"),
    [
        ([[0], None], pa.list_(pa.timestamp("ms", "+05:30")), ['["1970-01-01 05:30:00.000+05:30"]', None]),
        ([0, 2**31 - 1], pa.date32(), ["1970-01-01", "5881580-07-11"]),
        ([None, 2**63 - 1], pa.timestamp("us", "UTC"), [None, "294247-01-10T04:00:54.775807"]),
    ],
)
def test_timestamp_that_polars_cannot_format_is_read(tmp_path, values, arrow_type, expected):
    pq.write_table(pa.table({"x": [1.5, 2.5], "time": pa.array(values, arrow_type)}), tmp_path / "in.parquet")
    assert read_file(tmp_path / "in.parquet").table.columns[1].get_texts().to_list() == expected
