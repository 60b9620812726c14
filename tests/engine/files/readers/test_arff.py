import datetime
import random
from pathlib import Path

import arff
import numpy as np
import openpyxl
import pytest
from scipy.io.arff import loadarff

from modescope.engine.data.table import Role
from modescope.engine.files import stream
from modescope.engine.files.reading import read_file
from modescope.engine.files.writers.tables import write_table

CASES = Path(__file__).parents[3] / "cases"
HEADER = "@relation r\n@attribute a numeric\n@attribute b numeric\n@attribute s string\n@data\n"


def get_texts(result, index):
    column = result.table.columns[index]
    return [column.get_text(row) for row in range(len(column))]


def test_escapes_are_decoded():
    assert get_texts(read_file(CASES / "arff_escapes.arff"), 2) == ["l1\nl2", "café", "50% it's", "a\\b"]


@pytest.mark.parametrize(
    ("token", "expected"),
    [
        (r"'\ud83d\ude00'", "😀"),
        (r"'\u001E\101\0'", "\x1eA\0"),
        (r"'a\\n\r\t'", "a\\n\r\t"),
        ("' {1}, % '", " {1}, % "),
        ("New York", "New York"),
        ("O'Brien", "O'Brien"),
        ("rock 'n' roll", "rock 'n' roll"),
        ("a 'b", "a 'b"),
    ],
)
def test_string_value_is_preserved(read_content, token, expected):
    assert get_texts(read_content(f"{HEADER}1,2,{token}\n3, 4, {token}, {{2}} % note\n", "a.arff"), 2) == [expected] * 2


def test_instance_weights_become_the_weight_column():
    result = read_file(CASES / "arff_weights.arff")
    assert result.roles == (Role.COORDINATE, Role.COORDINATE, Role.WEIGHT)
    assert result.get_dataset().cloud.weights.tolist() == [100, 0.1, 1]


def test_sparse_rows_have_weights_and_defaults(read_content):
    header = "@attribute weight real\n@attribute b real\n@attribute class {'no way', yes}\n@data\n"
    result = read_content(header + "{0 1.5, 2 yes}, {5}\n{}, {1e-1}\n{1 7} {2}\n{0 3}\n", "a.arff")
    assert result.table.names == ("weight", "b", "class", "instance weight")
    assert result.get_dataset().coordinates.tolist() == [[1.5, 0], [0, 0], [0, 7], [3, 0]]
    assert result.get_dataset().cloud.weights.tolist() == [5, 0.1, 2, 1]
    assert get_texts(result, 2) == ["yes", "no way", "no way", "no way"]


def test_weight_and_line_numbers_are_kept_across_chunks(read_content, monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_SIZE", 20)
    rows = "1,2,u\n" * 50 + "% only comments\n" * 20 + "3,4,'v\\nw',{7}\n"
    assert read_content(HEADER + rows, "a.arff").get_dataset().cloud.weights.tolist() == [1] * 50 + [7]
    with pytest.raises(ValueError, match="Line 77 "):
        read_content(HEADER + rows + "5,6\n", "a.arff")


def test_comma_in_a_comment_is_not_a_separator():
    assert read_file(CASES / "arff_spaces_comment.arff").get_dataset().coordinates.tolist() == [[1.5, 2.5], [8.5, 9.5]]


@pytest.mark.parametrize("row", ["1 2 u", "1\t2\t'u'", "1 2,u", "1 , 2 , u ,", "1,2,u,", "1 2 u {1}", "1 2 u%, x"])
def test_commas_and_whitespace_both_separate_values(read_content, row):
    result = read_content(f"{HEADER}{row}\n", "a.arff")
    assert (result.get_dataset().coordinates.tolist(), get_texts(result, 2)) == ([[1, 2]], ["u"])


@pytest.mark.parametrize("row", ["1,,u", "1, ,u", "1,,New York"])
def test_empty_field_is_a_missing_value(read_content, row):
    assert read_content(f"{HEADER}{row}\n3,4,v\n", "a.arff").get_dataset().skipped_rows.tolist() == [0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,2,'open", "quotation mark"),
        ("1,2,u,{-1}", "instance weight “-1”"),
        ("1,2,u,{heavy}", "instance weight “heavy”"),
        ("1,2,u,{3", "brace"),
        ("1,2,u,4", "3 values"),
        ("{-1 5}", "sparse index “-1”"),
        ("{3 5}", "sparse index “3”"),
        ("{0 5, 1", "sparse row"),
    ],
)
def test_malformed_row_is_rejected_with_its_line(read_content, row, message):
    with pytest.raises(ValueError, match=f"Line 7 .*{message}"):
        read_content(f"{HEADER}1,2,u\n{row}\n", "a.arff")


def test_relational_attribute_is_one_column(read_content):
    header = "@attribute a real\n@attribute bag relational\n@attribute f real\n@end bag\n@attribute b real\n@data\n"
    result = read_content(header + "1,'3\\n4',2\n", "a.arff")
    assert (result.table.names, get_texts(result, 1)) == (("a", "bag", "b"), ["3\n4"])


def test_declared_types_hold_in_roles_and_in_a_workbook(read_content, tmp_path):
    types = ["string", "{1,2}", "date", "date yyyy-MM-dd", "date yyyy-dd-MM", "numeric"]
    header = "".join(f"@attribute a{index} {name}\n" for index, name in enumerate(types))
    rows = "10115,1,2024-01-02T03:04:05,2024-01-02,2024-01-02,1.5\n80331,2,?,2024-13-45,?,2\n"
    result = read_content(f"{header}@data\n{rows}", "a.arff")
    assert [index for index, role in enumerate(result.roles) if role is Role.COORDINATE] == [5]
    write_table(tmp_path / "out.xlsx", result.table)
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1:] == [
        ("10115", "1", datetime.datetime(2024, 1, 2, 3, 4, 5), datetime.datetime(2024, 1, 2), "2024-01-02", 1.5),
        ("80331", "2", "?", "2024-13-45", "?", 2),
    ]


@pytest.mark.parametrize("is_sparse", [False, True])
def test_values_match_liac_arff(read_content, is_sparse):
    rng = random.Random(0)
    alphabet = "ab1 ,'\"%\\\n\r\t\x01é漢"
    rows = [
        [rng.gauss(), rng.choice([0, None, 7]), "".join(rng.choices(alphabet, k=6)), rng.choice(["0", "x y"])]
        for _ in range(300)
    ]
    attributes = [("a", "REAL"), ("b c", "INTEGER"), ("s", "STRING"), ("k", ["0", "x y"])]
    data = [{index: value for index, value in enumerate(row) if value not in (0, "0")} for row in rows]
    content = arff.dumps({"relation": "r", "attributes": attributes, "data": data if is_sparse else rows})
    expected = list(zip(*arff.loads(content)["data"], strict=True))
    result = read_content(content, "a.arff")
    assert result.table.names == ("a", "b c", "s", "k")
    for index in (0, 1):
        np.testing.assert_array_equal(result.table.columns[index].numbers, np.array(expected[index], dtype=float))
    assert [tuple(get_texts(result, index)) for index in (2, 3)] == expected[2:]


@pytest.mark.parametrize("name", ["formats/labor.arff", "fcps/target.arff", "sipu/flame.arff"])
def test_values_match_scipy(public_data, name):
    expected, _ = loadarff(public_data / name)
    for column, field in zip(read_file(public_data / name).table.columns, expected.dtype.names, strict=True):
        if column.numbers is None:
            assert column.get_texts().to_list() == [value.decode().strip("'") for value in expected[field]]
        else:
            np.testing.assert_array_equal(column.numbers, expected[field])
