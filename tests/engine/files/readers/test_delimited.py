import gzip
import threading

import numpy as np
import pytest

from modescope.engine.core.parallel import Cancelled, cancel_on
from modescope.engine.data.table import Role
from modescope.engine.files import stream
from modescope.engine.files.reading import build_file_filters, read_file, read_text

CANONICAL_CSV = "name,x,y\nAnn,1.5,1200.25\nBo,-2.25,34\nCy,0.125,560.75\n"
POINTS = [[1.5, 1200.25], [-2.25, 34], [0.125, 560.75]]
DECIMAL_COMMA_CSV = CANONICAL_CSV.replace(",", ";").replace(".", ",")
ROWS = CANONICAL_CSV.split("\n", 1)[1]

EQUIVALENT_FILES = {
    "CRLF": CANONICAL_CSV.replace("\n", "\r\n"),
    "CR": CANONICAL_CSV.replace("\n", "\r"),
    "no last line end": CANONICAL_CSV.strip(),
    "BOM": CANONICAL_CSV.encode("utf-8-sig"),
    "UTF-16": CANONICAL_CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(CANONICAL_CSV.encode()),
    "tabs": CANONICAL_CSV.replace(",", "\t"),
    "doubled tabs": CANONICAL_CSV.replace(",", "\t").replace("Bo\t", "Bo\t\t"),
    "bars": CANONICAL_CSV.replace(",", "|"),
    "space after commas": CANONICAL_CSV.replace(",", ", "),
    "decimal commas": DECIMAL_COMMA_CSV,
    "decimal commas between spaces": DECIMAL_COMMA_CSV.replace(";", " "),
    "thousands points": DECIMAL_COMMA_CSV.replace("1200", "1.200"),
    "thousands spaces": DECIMAL_COMMA_CSV.replace("1200", "1\u00a0200"),
    "thousands commas": CANONICAL_CSV.replace("1200.25", '"1,200.25"'),
    "one decimal comma among points": CANONICAL_CSV.replace("1.5", '"1,5"'),
    "typographic minus": CANONICAL_CSV.replace("-", "−"),
    "accountants' negative": CANONICAL_CSV.replace("-2.25", "(2.25)"),
    "units in the cells": "name,x,y\nAnn,1.5,1200.25kg\nBo,-2.25,34kg\nCy,0.125,560.75 kg\n",
    "Fortran exponent": CANONICAL_CSV.replace("1.5", "0.15D+01"),
    "aligned": "  name      x        y\n   Ann    1.5  1200.25\n    Bo  -2.25       34 \n    Cy  0.125   560.75\n",
    "aligned with two-word names": "name    x  y\nAnn Li  1.5  1200.25\nBo    -2.25  34\nCy Ode  0.125  560.75\n",
    "quoted between spaces": '"name" "x" "y"\n"Ann Li" 1.5 1200.25\n"Bo" -2.25 34\n"Cy" 0.125 560.75\n',
    "title": "Survey of 2024, part 2\n\n" + CANONICAL_CSV,
    "title from a spreadsheet": "Survey,,\n,,\n" + CANONICAL_CSV + ",,\n,,\n\n",
    "details above": "Exposure,100\nGain,2.5\n\n" + CANONICAL_CSV,
    "more details than rows": "".join(f"setting {count},{count}\n" for count in range(30)) + CANONICAL_CSV,
    "commas and tabs": CANONICAL_CSV.replace(",", ",\t"),
    "other separators in the text": CANONICAL_CSV.replace("Ann", "a;1|2").replace("Bo", "b;3|4").replace("Cy", "c;5|6"),
    "a person named Max": CANONICAL_CSV.replace("Cy", "Max"),
    "statistics": CANONICAL_CSV + "Mean,0,598\nSD,2,583\n",
    "separator hint": "sep=;\n" + DECIMAL_COMMA_CSV,
    "comments": '# a "note\n' + CANONICAL_CSV.replace("Bo,", "# paused\nBo,"),
    "header in a comment": "# " + CANONICAL_CSV.replace(",", " "),
    "group names": ",Position,\n" + CANONICAL_CSV,
    "rule under the header": "name,x,y\n----,---,---\n" + ROWS,
    "blank lines": CANONICAL_CSV.replace("Bo", "\n  \nBo"),
    "trailing separators": CANONICAL_CSV.replace("\n", ",,\n"),
    "margin": "," + CANONICAL_CSV.replace("\n", "\n,"),
    "totals": CANONICAL_CSV + "Total,-0.625,1795\n",
    "footnote": CANONICAL_CSV + "\nSource: our survey\n",
    "joined files": CANONICAL_CSV.replace("Cy", "name,x,y\nCy"),
    "a summary below": CANONICAL_CSV + "\nSummary\nname,mean x,mean y,n\nall,-0.2,598,3\n",
    "a calibration above": "gain,offset,bits\n1,2,8\n\n" + CANONICAL_CSV,
    "inch mark": CANONICAL_CSV.replace("Ann", 'Ann 5"').replace("Cy", 'Cy 6"'),
    "line break in a cell": CANONICAL_CSV.replace("Ann", '"Ann,\nLi"'),
}


@pytest.mark.parametrize("content", EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_dialect_variant_parses_like_the_canonical_file(read_content, content):
    result = read_content(content)
    assert result.table.names == ("name", "x", "y")
    assert len(result.table) == 3
    assert result.get_dataset().coordinates.tolist() == POINTS
    assert result.ambiguity is None
    assert read_content(content, **vars(result.options)).get_dataset().coordinates.tolist() == POINTS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_micro_sign_is_preserved_in_each_encoding(read_content, encoding):
    assert read_content("x (µm),y (µm)\n1,2\n".encode(encoding)).table.names == ("x (µm)", "y (µm)")


@pytest.mark.parametrize(
    ("content", "names", "points"),
    [
        ("x;y\n1,5;2,5", ("x", "y"), [[1.5, 2.5]]),
        ("1,2\n3,4\n", ("column 1", "column 2"), [[1, 2], [3, 4]]),
        ("7\n3\n5\n", ("column 1",), [[7], [3], [5]]),
        ("mass\n7.5\n3\n", ("mass",), [[7.5], [3]]),
        ("My two clusters\n1.5 2\n3 4\n", ("column 1", "column 2"), [[1.5, 2], [3, 4]]),
        ("x [nm] y [nm]\n1.5 2\n3 4\n", ("x [nm]", "y [nm]"), [[1.5, 2], [3, 4]]),
        ("x,y\nmm,s\n1.5,2\n3,4\n", ("x [mm]", "y [s]"), [[1.5, 2], [3, 4]]),
        ('"a" "b"\n"1" 1.5 2\n"2" 3 4\n"3" 5 7\n', ("column 1", "a", "b"), [[1.5, 2], [3, 4], [5, 7]]),
        ("a,a,\n1.5,2,7\n3,4,9\n", ("a", "a_2", "column 3"), [[1.5, 2, 7], [3, 4, 9]]),
        ("0,1\n" + "0.5,1.5\n" * 8, ("0", "1"), [[0.5, 1.5]] * 8),
        ("leaf,400,410,420\n" + "a,0.5,0.6,0.7\n" * 8, ("leaf", "400", "410", "420"), [[0.5, 0.6, 0.7]] * 8),
        ("Results, run A\nx,y\n1.5,2\n", ("x", "y"), [[1.5, 2]]),
        ("Soil\nN,K\n1.5,2\n", ("N", "K"), [[1.5, 2]]),
        ("s,x,y\na,n.d.,n.d.\nb,1.5,2\nc,3,4\n", ("s", "x", "y"), [[1.5, 2], [3, 4]]),
        ("land,2019,2020\n" + "a,0.5,0.6\n" * 8, ("land", "2019", "2020"), [[0.5, 0.6]] * 8),
        ("(1.5, 2)\n(3, 4)\n", ("column 1", "column 2"), [[1.5, 2], [3, 4]]),
        ("% area,b\n1.5,2\n", ("% area", "b"), [[1.5, 2]]),
        ("x^2,b\n1.5,2\n", ("x^2", "b"), [[1.5, 2]]),
    ],
)
def test_header_or_its_absence_is_detected(read_content, content, names, points):
    result = read_content(content)
    assert (result.table.names, result.get_dataset().coordinates.tolist(), result.ambiguity) == (names, points, None)


@pytest.mark.parametrize("missing_token", ["", "NA", "?", "NaN", "inf", "#N/A"])
def test_row_with_a_missing_value_is_skipped_and_counted(read_content, missing_token):
    result = read_content(CANONICAL_CSV.replace("1.5", missing_token))
    assert result.get_dataset().skipped_rows.tolist() == [0]
    assert result.notes == ("Skipped 1 row with a number missing in “x”: data row 1.",)
    assert result.table.columns[1].get_text(0) == missing_token


def test_text_cell_leaves_the_column_numeric_and_its_line_is_reported(read_content):
    result = read_content("Title\n\n" + CANONICAL_CSV.replace("Ann", '"Ann\nLi"').replace("-2.25", "oops"))
    assert result.roles[1] is Role.COORDINATE
    assert "“oops” on line 6" in result.notes[0]


@pytest.mark.parametrize(
    ("content", "expected_note"),
    [
        ("name,x,y\nA,1,2\nB,5,3,4\nC,5,6\nD,7,8\n", "Too many cells on line 3"),
        ("x y n\n1 2 a\n3 4\n5 6 c\n7 8 d\n", "Too few cells on line 3"),
        ("x,y,n\n1,2,a\n5,6,c\n7,8,d\n3,4", "cut off"),
    ],
)
def test_row_with_the_wrong_cell_count_is_skipped(read_content, content, expected_note):
    result = read_content(content)
    assert result.get_dataset().coordinates.tolist() == [[1, 2], [5, 6], [7, 8]]
    assert len(result.table) == 4
    assert expected_note in result.notes[0]


@pytest.mark.parametrize(
    ("content", "option", "first_points"),
    [
        ('x,y\n"1,234",5\n"2,345",6\n', "decimal", {"point": [1234, 5], "comma": [1.234, 5]}),
        ("x;y\n1.234;5\n2.345;6\n", "decimal", {"point": [1.234, 5], "comma": [1234, 5]}),
        ("x;y\n1,234;5,5\n950;6\n", "decimal", {"point": [1234, 5.5], "comma": [1.234, 5.5]}),
        ("400,415,433\n" + "0.5,0.6,0.7\n" * 8, "header_line", {1: [0.5, 0.6, 0.7], 0: [400, 415, 433]}),
        ("x\n1,5\n2,25\n", "separator", {"comma": [1, 5], "none": [1.5]}),
        ("x,y\n1,5,2,5\n3,6,4,1\n", "header_line", {1: [1, 5], 0: [1, 5, 2, 5]}),
    ],
)
def test_each_candidate_resolves_the_reported_ambiguity(read_content, content, option, first_points):
    ambiguity = read_content(content).ambiguity
    assert (ambiguity.option_name, set(ambiguity.candidates)) == (option, set(first_points))
    for candidate, point in first_points.items():
        result = read_content(content, **{option: candidate})
        assert result.ambiguity is None
        assert result.get_dataset().coordinates[0].tolist()[: len(point)] == point


@pytest.mark.parametrize("row_count", [20, 2500])
@pytest.mark.parametrize("between", ["\nmass,heat", ",\nSecond run\nmass,heat", "y,x", "\nt,a,b"])
def test_two_tables_in_one_file_are_never_mixed(read_content, row_count, between):
    lower = [9.5, 8, 7][: between.split("\n")[-1].count(",") + 1]
    content = "x,y\n" + "1.5,2\n" * row_count + between + ("\n" + ",".join(map(str, lower))) * 30
    ambiguity = read_content(content).ambiguity
    assert (ambiguity.option_name, ambiguity.candidates) == ("header_line", (1, row_count + 2 + between.count("\n")))
    for line, points in zip(ambiguity.candidates, ([[1.5, 2]] * row_count, [lower] * 30), strict=True):
        result = read_content(content, header_line=line)
        assert (result.ambiguity, result.get_dataset().coordinates.tolist()) == (None, points)


@pytest.mark.parametrize("between", ["\nx,y\n", "\nn.d.,n.d.\n", "low,high\n", "\nSecond run\n"])
def test_text_rows_do_not_end_a_table(read_content, between):
    result = read_content("x,y\n" + "1.5,2\n" * 20 + between + "3,4\n" * 3)
    assert (result.ambiguity, len(result.get_dataset())) == (None, 23)


@pytest.mark.parametrize(
    ("content", "point"),
    [("x;y\n1,234;5,5\n", [1.234, 5.5]), ("x\ty\n1,234\t5.5\n", [1234, 5.5]), ("x;y\n1.234;5,5\n", [1234, 5.5])],
)
def test_other_columns_resolve_an_ambiguous_decimal_separator(read_content, content, point):
    result = read_content(content)
    assert (result.ambiguity, result.get_dataset().coordinates.tolist()) == (None, [point])


def test_missing_value_sentinel_is_reported_and_can_be_declared(read_content):
    content = "a,b\n" + "1.5,2\n-999,3\n2.5,4\n" * 3
    assert "-999 fills 3 cells" in read_content(content).notes[0]
    declared = read_content(content, missing=-999)
    assert declared.get_dataset().skipped_rows.tolist() == [1, 4, 7]
    assert declared.table.columns[0].get_text(1) == "-999"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        ("x,y\n", "no rows"),
        ("a,b\nc,d\ne,f\n", "No column holds numbers"),
        (bytes(range(256)) * 4, "binary"),
        (gzip.compress(CANONICAL_CSV.encode())[:-12], "cut off"),
        (CANONICAL_CSV.replace("Cy", '"Cy'), "line 4 is not closed"),
    ],
)
def test_bad_input_is_rejected_with_its_name_and_the_cause(read_content, content, cause):
    with pytest.raises(ValueError, match=f"table.csv: .*{cause}"):
        read_content(content)


def test_missing_file_and_directory_are_rejected(tmp_path):
    with pytest.raises(OSError, match="absent"):
        read_file(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="folder"):
        read_file(tmp_path)


def test_pasted_cells_are_read_like_a_file():
    assert (
        read_text(CANONICAL_CSV.replace(",", "\t").replace("\n", "\r\n")).get_dataset().coordinates.tolist() == POINTS
    )


@pytest.mark.parametrize("separator", [",", ";"])
def test_file_of_many_chunks_keeps_every_cell_and_number(read_content, monkeypatch, separator):
    monkeypatch.setattr(stream, "BLOCK_SIZE", 700)
    rng = np.random.default_rng(0)
    decimal_separator = "." if separator == "," else ","
    rows = [
        [f"{row}", f"{a:.4f}", repr(b), f"{c:.2f}".rstrip("0").rstrip("."), "two\nlines" if row % 7 == 0 else "µ"]
        for row, (a, b, c) in enumerate(rng.normal(size=(600, 3)).tolist())
    ]
    rows[200][1], rows[300][2], rows[400][3], rows[450][1], rows[500][0] = "NA", "1e-05", "+1.50", "-0.0000", "007"
    rows[520][2] = ""
    expected_cells = [[cell.replace(".", decimal_separator) for cell in row] for row in rows]
    lines = [
        separator.join(f'"{cell}"' if "\n" in cell else cell for cell in row)
        for row in [list("nabct"), *expected_cells]
    ]
    table = read_content("\r\n".join(lines)).table
    assert [[column.get_text(row) for column in table.columns] for row in range(600)] == expected_cells
    expected = [[float(cell.replace("NA", "") or "nan") for cell in row[:4]] for row in rows]
    np.testing.assert_array_equal(np.column_stack([column.numbers for column in table.columns[:4]]), expected)
    assert all(column.cells.null_count() > 400 for column in table.columns[:4])


def test_thousands_separator_first_seen_in_a_later_chunk_is_parsed(read_content, monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_SIZE", 300)
    result = read_content("a;b\n" + "".join(f"{count:_};0,5\n".replace("_", ".") for count in range(1, 3000, 2)))
    assert result.table.columns[0].numbers.tolist() == list(range(1, 3000, 2))


def test_loading_reports_progress_and_can_be_cancelled(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_SIZE", 10_000)
    path = tmp_path / "long.csv"
    path.write_text(CANONICAL_CSV + ROWS * 5000)
    fractions = []
    read_file(path, progress=fractions.append)
    assert fractions == sorted(fractions) and fractions[0] == 0 and fractions[-1] == 1
    cancel_event = threading.Event()
    with cancel_on(cancel_event), pytest.raises(Cancelled):
        read_file(path, progress=lambda fraction: fraction > 0.5 and cancel_event.set())


def test_dialog_offers_every_format():
    assert all(
        f"*.{suffix}" in build_file_filters()[0] for suffix in ["csv", "gz", "xlsx", "arff", "tab", "ml", "npy", "mat"]
    )


@pytest.mark.parametrize(
    "cells", [("3A", "4A", "7A"), ("1 h", "30 min", "2 h"), ("5 m", "7 mm", "8 m"), ("1st", "21st", "31st")]
)
def test_codes_and_mixed_units_stay_text(cells):
    rows = (f"{cell},{row}.5,{row * row}.25" for row, cell in enumerate(cells))
    assert read_text("\n".join(["what,a,b", *rows])).table.columns[0].numbers is None


def test_unnamed_row_labels_are_passthrough_in_any_column():
    assert read_text("a,b,\n1.5,2.5,3\n0.5,7.5,4\n2.5,1.5,9\n1,1,10\n2,3,12\n").roles[2] is Role.PASSTHROUGH


def test_ambiguous_comma_defaults_to_decimal_separator_between_semicolons():
    result = read_text("x;y\n1,234;2,345\n3,456;4,567\n")
    assert (result.ambiguity.option_name, result.options.decimal) == ("decimal", "comma")


def test_three_decimals_are_ambiguous_in_a_column_with_both_separators(read_content):
    content = "x\ty\n1.5\t1\n2.5\t2\n2,125\t3\n3,5\t4\n1.125\t5\n"
    assert "“2,125” in column “x”, line 4" in read_content(content).ambiguity.message
    for decimal, value in ("comma", 2.125), ("point", 2125):
        assert read_content(content, decimal=decimal).table.columns[0].numbers.tolist() == [1.5, 2.5, value, 3.5, 1.125]


@pytest.mark.parametrize("last_name", ["d", '"d"', 'd 5"'], ids=["no quotes", "regular quotes", "unmatched quote"])
def test_leading_spaces_of_unquoted_cells_are_dropped(read_content, last_name):
    table = read_content(f"name,x,group\n a,1.5,  b c\nb,2.5,b c\n{last_name},3.5,e\n").table
    assert (table.columns[0].get_text(0), table.columns[2].get_text(0)) == ("a", "b c")


@pytest.mark.parametrize("last_name", ["d", 'd 5"'], ids=["regular quotes", "unmatched quote"])
def test_spaces_inside_quoted_cells_are_kept(read_content, last_name):
    table = read_content(f'name,x,y\n" a,  b",1.5,2\nc,2.5,3\n{last_name},3.5,4\n').table
    assert table.columns[0].get_text(0) == " a,  b"
