"""The value and type of each exported cell, as the csv module and openpyxl read them."""

import codecs
import csv
import datetime as dt
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from modescope.engine.data.dataset import Dataset, Edit
from modescope.engine.data.table import Column, Role, Table
from modescope.engine.files.formula_escaping import escape_formulas
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.reading import read_file, read_text
from modescope.engine.files.writers import number_cells, xlsx_writer
from modescope.engine.files.writers.tables import write_clusters, write_points, write_table

CASES = Path(__file__).parents[3] / "cases"


def build_dataset(cells, role, name="value", **options):
    """Return a dataset from tab-separated text, whose last column has these cells and this role."""
    text = f"x\ty\t{name}\n" + "".join(f"{row}\t{row % 7}\t{cell}\n" for row, cell in enumerate(cells))
    table = read_text(text, ReadOptions(separator="tab", header_line=1, **options)).table
    return Dataset.from_table(table, (Role.COORDINATE, Role.COORDINATE, role))


def export_csv(directory, dataset):
    write_points(directory / "out.csv", dataset)
    with (directory / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def export_sheet(directory, dataset):
    write_points(directory / "out.xlsx", dataset)
    return openpyxl.load_workbook(directory / "out.xlsx").active


def read_workbook(directory, rows, **number_formats):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for address, number_format in number_formats.items():
        book.active[address].number_format = number_format
    book.save(directory / "in.xlsx")
    return read_file(directory / "in.xlsx").get_dataset()


def get_last_column(sheet):
    return [row[-1] for row in sheet.iter_rows(min_row=2)]


def pair_with_types(values):
    return [(value, type(value)) for value in values]


@pytest.fixture(autouse=True)
def use_small_batches(monkeypatch):
    """Decisions for a whole column must not depend on where its batches end."""
    monkeypatch.setattr(number_cells, "BATCH_ROWS", 2)


@pytest.mark.parametrize(
    "cells",
    [
        ["-1234567890123456789", "5", "6"],
        ["5", "6", "1234567890123456"],
        ["1.10", "1E5", "(3)"],
        ["1.9", "1.8", "1.10"],
        ["12", "13", "1E5"],
        ["12", "13", "(3)"],
        ["12", "13", "3-"],
        ["12", "13", "3."],
        ["120", "130", "007"],
        ["+491701234", "+441701234", "5"],
        ["12%", "15%", "7%"],
        ["$5", "$6", "$7"],
        ["123 456 789", "987 654 321", "555 123 456"],
        ["0.5", "0.25", "0.12345678901234567891"],
        ["1", "2", "1e-400"],
        ["=1+1", "TRUE", "2024-03-01"],
    ],
    ids=" ".join,
)
def test_passthrough_column_stays_text_in_workbook_if_a_number_would_lose_anything(tmp_path, cells):
    exported = get_last_column(export_sheet(tmp_path, build_dataset(cells, Role.PASSTHROUGH)))
    assert [(cell.value, cell.data_type) for cell in exported] == [(cell, "s") for cell in cells]


@pytest.mark.parametrize(
    ("cells", "values", "formats"),
    [
        (["1.10", "2.35", "-3.00"], [1.1, 2.35, -3], ["0.00"] * 3),
        (["1,10", "0", "NA"], [1.1, 0, "NA"], ["0.00", "General", "General"]),
        (["1.5", "2.25", "0.30000000000000004"], [1.5, 2.25, 0.1 + 0.2], ["General"] * 3),
        (["1.2e-05", "1e+21", f"{0.1:.18e}"], [1.2e-5, 1e21, 0.1], ["General"] * 3),
        (["1 234,5", "−2,5", "7"], [1234.5, -2.5, 7], ["General"] * 3),
        (["123456789012345", "5", "6"], [123456789012345, 5, 6], ["0", "General", "General"]),
    ],
)
def test_passthrough_measurements_become_numbers_that_show_their_decimals(tmp_path, cells, values, formats):
    exported = get_last_column(export_sheet(tmp_path, build_dataset(cells, Role.PASSTHROUGH)))
    assert [(cell.value, cell.number_format) for cell in exported] == list(zip(values, formats, strict=True))


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [("version", ["1.10", "1.20"], ["1.10", "1.20"]), ("id", ["10", "20"], [10, 20])],
)
def test_codes_are_numbers_only_if_they_print_the_same(tmp_path, name, cells, expected):
    exported = get_last_column(export_sheet(tmp_path, build_dataset(cells, Role.PASSTHROUGH, name)))
    assert [cell.value for cell in exported] == expected


@pytest.mark.parametrize(
    ("cells", "values", "formats"),
    [
        (["1.10", "1E5", "(3)", "007"], [1.1, 1e5, -3, 7], ["0.00", "General", "General", "000"]),
        (["12.50 mm", "3 mm"], [12.5, 3], ['0.00" mm"', 'General" mm"']),
        (["$1,234.50", "-$2.00"], [1234.5, -2], ['"$"0.00'] * 2),
        (["5", str(2**53 + 1)], [5, str(2**53 + 1)], ["General"] * 2),
    ],
)
def test_clustered_column_is_numbers_in_workbook(tmp_path, cells, values, formats):
    exported = get_last_column(export_sheet(tmp_path, build_dataset(cells, Role.COORDINATE)))
    assert [(cell.value, cell.number_format) for cell in exported] == list(zip(values, formats, strict=True))


def test_missing_value_marker_is_exported_as_a_number(tmp_path):
    dataset = build_dataset(["1,5", "-999,0", "2,5"], Role.COORDINATE, missing=-999)
    assert [row[-1] for row in export_csv(tmp_path, dataset)] == ["value", "1.5", "-999.0", "2.5"]
    assert [cell.value for cell in get_last_column(export_sheet(tmp_path, dataset))] == [1.5, -999, 2.5]


def test_workbook_cells_keep_value_and_type(tmp_path):
    source = openpyxl.load_workbook(CASES / "xl_types.xlsx").active
    exported = export_sheet(tmp_path, read_file(CASES / "xl_types.xlsx").get_dataset())
    assert list(map(pair_with_types, exported.values)) == list(map(pair_with_types, source.values))


def test_mixed_workbook_column_keeps_the_type_of_each_cell(tmp_path):
    values = [1.5, "2.5", 1234567890123456, True, 3, "007", dt.time(1, 2, 3), 4, dt.timedelta(hours=30), 5, 6]
    dataset = read_workbook(
        tmp_path, [("x", "y", "value"), *((index / 2, index % 3, value) for index, value in enumerate(values))]
    )
    exported = get_last_column(export_sheet(tmp_path, dataset))
    assert pair_with_types(cell.value for cell in exported) == pair_with_types(values)


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([True, False]), [True, False]),
        (pa.array([dt.date(1900, 1, 1), dt.date(1899, 12, 31)]), [dt.datetime(1900, 1, 1), "1899-12-31"]),
        (pa.array([dt.date(1900, 2, 28), dt.date(1900, 3, 1)]), [dt.datetime(1900, 2, 28), dt.datetime(1900, 3, 1)]),
        (pa.array([3_000_000, None], pa.date32()), ["+10183-09-21", None]),
        (
            pa.array([dt.datetime(1900, 1, 1, 6, 0, 0, 125_000), dt.datetime(2024, 1, 2, 3, 4, 5, 6)]),
            [dt.datetime(1900, 1, 1, 6, 0, 0, 125_000), "2024-01-02 03:04:05.000006"],
        ),
        (pa.array([0, None], pa.timestamp("ms", "Europe/Berlin")), ["1970-01-01 01:00:00.000+01:00", None]),
        (
            pa.array([dt.time(0), dt.time(23, 59, 59, 5000)]),
            [dt.time(0), dt.time(23, 59, 59, 5000)],
        ),
        (pa.array([108_000, -90], pa.duration("s")), [dt.timedelta(hours=30), dt.timedelta(seconds=-90)]),
        (pa.array([1, 10**9], pa.duration("ns")), ["0:00:00.000000001", dt.timedelta(seconds=1)]),
        (pa.array([-1234567890123456789, 5]), ["-1234567890123456789", 5]),
        (pa.array([1234567890123456, 5]), ["1234567890123456", 5]),
        (pa.array([2**64 - 1, 5], pa.uint64()), [str(2**64 - 1), 5]),
        (pa.array([Decimal("1.10"), Decimal("12345678901234567890.12")]), [1.1, "12345678901234567890.12"]),
        (pa.array([0.1, 2.5], pa.float32()), [float(np.float32(0.1)), 2.5]),
        (pa.array([0.1 + 0.2, -np.inf]), [0.1 + 0.2, "-inf"]),
        (pa.array(["10115", "1.5"]), ["10115", "1.5"]),
        (pa.array(["1", "2"]).dictionary_encode(), ["1", "2"]),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else "",
)
def test_declared_type_is_kept_or_written_as_exact_text(tmp_path, array, expected):
    pq.write_table(pa.table({"x": [1.5, 2.5], "y": [3.5, 4.5], "value": array}), tmp_path / "in.parquet")
    exported = get_last_column(export_sheet(tmp_path, read_file(tmp_path / "in.parquet").get_dataset()))
    assert pair_with_types(cell.value for cell in exported) == pair_with_types(expected)


def test_error_cell_stays_an_error_and_its_text_stays_text(tmp_path):
    book = openpyxl.Workbook()
    for row in [("x", "y", "value"), (1.5, 2.5, "#N/A"), (3.5, 4.5, "#N/A"), (5.5, 6.5, 7)]:
        book.active.append(row)
    book.active["C3"].data_type = "s"
    book.save(tmp_path / "in.xlsx")
    exported = get_last_column(export_sheet(tmp_path, read_file(tmp_path / "in.xlsx").get_dataset()))
    assert [(cell.value, cell.data_type) for cell in exported] == [("#N/A", "e"), ("#N/A", "s"), (7, "n")]


def test_date_column_is_wide_enough_to_show_its_cells(tmp_path):
    sheet = export_sheet(tmp_path, read_file(CASES / "xl_types.xlsx").get_dataset())
    assert sheet.column_dimensions["B"].width > len("2024-03-01") + 1


@pytest.mark.parametrize("text", ["a" * 32_768, "😀" * 16_384], ids=["ascii", "surrogate pairs"])
def test_text_that_excel_would_truncate_is_rejected(tmp_path, text):
    column = build_dataset(["a", "b"], Role.PASSTHROUGH).table.columns[-1]
    long_cell = replace(column, cells=column.cells.clone().scatter(1, text))
    for invalid_column, location in ((long_cell, "Data row 2"), (replace(column, raw_header=text), "The header")):
        with pytest.raises(ValueError, match=f"{location} of column “value” has 32,768 characters"):
            write_table(tmp_path / "out.xlsx", Table((invalid_column,)))
    assert not list(tmp_path.iterdir())


def test_too_many_rows_for_a_workbook_are_rejected(tmp_path):
    with pytest.raises(ValueError, match="the table has 1,048,576 and 1"):
        write_table(tmp_path / "out.xlsx", Table((Column("x", np.zeros(xlsx_writer.MAX_ROWS)),)))


def test_localised_coordinates_are_plain_numbers_in_csv(tmp_path):
    rows = export_csv(tmp_path, read_file(CASES / "csv_guard_coords.csv").get_dataset())
    assert rows == [["a", "b"], ["-1234.5", "2.5"], ["-1230.5", "2.4"], ["8.5", "-9.5"]]


@pytest.mark.parametrize("role", [Role.COORDINATE, Role.PASSTHROUGH])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,50", "-2,00", "NA", "3"], ["1.50", "-2.00", "NA", "3"]),
        (["1.234,50", "-1.234.567", "2,5"], ["1234.50", "-1234567", "2.5"]),
        (["1,234.50", "-1’234.0", "2.5"], ["1234.50", "-1234.0", "2.5"]),
        (["-1\u202f234,5", "−2,50", "1,5E-03"], ["-1234.5", "-2.50", "1.5E-03"]),
        (["−1.50", "1.5e−3", "1.0D+03"], ["-1.50", "1.5e-3", "1.0E+03"]),
        (["1.5", "1.234.567", "3.5"], ["1.5", "1234567", "3.5"]),
        (["1.5", "2,5", "3.5"], ["1.5", "2.5", "3.5"]),
        (["0,12345678901234567891", "1,5", "=1+1"], ["0.12345678901234567891", "1.5", "'=1+1"]),
        (["-5 mm", "1.50 mm", "2 mm"], ["-5 mm", "1.50 mm", "2 mm"]),
        (["-1234567890123456789", "007", "1E5"], ["-1234567890123456789", "007", "1E5"]),
    ],
)
def test_csv_numbers_have_decimal_points_and_their_digits(tmp_path, cells, expected, role):
    assert [row[-1] for row in export_csv(tmp_path, build_dataset(cells, role))] == ["value", *expected]


@pytest.mark.parametrize(
    ("role", "expected"),
    [
        (Role.COORDINATE, ["value [€]", "1234.50", "-2.00"]),
        (Role.PASSTHROUGH, ["value", "1234.50 €", "-2.00 €"]),
    ],
)
def test_unit_is_preserved_in_conversion_to_decimal_points(tmp_path, role, expected):
    assert [row[-1] for row in export_csv(tmp_path, build_dataset(["1.234,50 €", "-2,00 €"], role))] == expected


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("value", ["1.10", "1E5", "(3)"]),
        ("value", ["123 456 789", "987 654 321"]),
        ("value", ["a,b", "c", "1,5"]),
        ("part code", ["1,10", "12 345"]),
    ],
)
def test_text_and_codes_stay_as_typed_in_csv(tmp_path, name, cells):
    assert [row[-1] for row in export_csv(tmp_path, build_dataset(cells, Role.PASSTHROUGH, name))] == [name, *cells]


def test_accounting_negative_in_a_coordinate_gets_a_minus_sign(tmp_path):
    rows = export_csv(tmp_path, build_dataset(["(3.50)", "4.00-", "5.25"], Role.COORDINATE))
    assert [row[-1] for row in rows] == ["value", "-3.50", "-4.00", "5.25"]


def test_moved_point_in_a_decimal_comma_column_is_exact(tmp_path):
    dataset = read_text("x;y\n1,50;2,0\n3,25;4,0\n").get_dataset()
    dataset = dataset.apply_edit(Edit(np.array([0]), dataset.coordinates[:1], np.array([[-(0.1 + 0.2), 2.0]])))
    assert [row[:2] for row in export_csv(tmp_path, dataset)[1:]] == [["-0.30000000000000004", "2.0"], ["3.25", "4.0"]]


@pytest.mark.parametrize("byte_order_mark", [False, True])
def test_byte_order_mark_is_written_where_the_table_has_one(tmp_path, byte_order_mark):
    table = replace(read_text("x,y\n1,2\n").table, has_byte_order_mark=byte_order_mark)
    dataset = Dataset.from_table(table, (Role.COORDINATE,) * 2)
    write_points(tmp_path / "points.csv", dataset)
    write_clusters(tmp_path / "clusters.csv", dataset, SimpleNamespace(labels=np.array([0]), centres=np.ones((1, 2))))
    assert [path.read_bytes().startswith(codecs.BOM_UTF8) for path in tmp_path.iterdir()] == [byte_order_mark] * 2


@pytest.mark.parametrize(
    ("heading", "cell", "expected"), [("site", "Bern", False), ("site", "Zürich", True), ("µm", "Bern", True)]
)
def test_non_ascii_text_from_a_workbook_gets_a_byte_order_mark(tmp_path, heading, cell, expected):
    dataset = read_workbook(tmp_path, [("x", "y", heading), (1.5, 2.5, cell), (3.5, 4.5, "Basel")])
    write_points(tmp_path / "out.csv", dataset)
    assert (tmp_path / "out.csv").read_bytes().startswith(codecs.BOM_UTF8) == expected


def test_rescaled_percentage_is_exported_on_the_scale_that_was_clustered(tmp_path):
    dataset = read_workbook(tmp_path, [("a", "share"), (1.5, 0.12), (2.5, "25%"), (3.5, "50%")], B2="0%")
    assert [row[1] for row in export_csv(tmp_path, dataset)] == ["share", "0.12", "0.25", "0.5"]


@pytest.mark.parametrize("number_format", [".2f", ""])
def test_cells_that_a_long_file_stores_only_as_numbers_keep_their_digits(tmp_path, number_format):
    cells = [format(row / 4, number_format) for row in range(100_000)]
    (tmp_path / "in.csv").write_text("x;y\n" + "".join(f"{cell};{cell}\n" for cell in cells).replace(".", ","))
    dataset = read_file(tmp_path / "in.csv").get_dataset()
    assert dataset.table.columns[0].cells.has_nulls()
    assert export_csv(tmp_path, dataset)[1:] == [[cell, cell] for cell in cells]


def test_comma_separated_list_beside_decimal_points_is_not_a_number(tmp_path):
    dataset = read_text('x,y,answers\n1.5,2.5,"1,2"\n3.5,4.5,3\n5.5,6.5,"2,4"\n').get_dataset()
    assert [row[-1] for row in export_csv(tmp_path, dataset)[1:]] == ["1,2", "3", "2,4"]
    assert [cell.value for cell in get_last_column(export_sheet(tmp_path, dataset))] == ["1,2", "3", "2,4"]


def test_table_without_rows_exports_its_header(tmp_path):
    dataset = read_workbook(tmp_path, [("x", "y"), ("1,5", "2,5"), ("3,5", "4,5")])
    dataset = dataset.apply_edit(Edit(dataset.ids, dataset.coordinates, None))
    assert [row[:2] for row in export_csv(tmp_path, dataset)] == [["x", "y"]]
    assert [row[:2] for row in export_sheet(tmp_path, dataset).values] == [("x", "y")]


def test_signed_numbers_with_grouping_are_not_escaped_as_formulas():
    cells = ["-1 234,5", "-9,5 %", "-$1,234.50", "-12:34:56.7", "-2+3", "-1 A1", "+cmd|x"]
    assert escape_formulas(pl.Series(cells)).to_list() == [*cells[:4], "'-2+3", "'-1 A1", "'+cmd|x"]


def test_id_keeps_the_zeros_of_its_number_format(tmp_path):
    book = openpyxl.Workbook()
    for row in ["x", "y", "id"], [1.5, 2.5, 7], [3.5, 1.5, 42], [2.5, 8.5, 1234]:
        book.active.append(row)
    for cell in book.active["C"]:
        cell.number_format = "000"
    book.save(tmp_path / "in.xlsx")
    dataset = read_file(tmp_path / "in.xlsx").get_dataset()
    assert [row[-1] for row in export_csv(tmp_path, dataset)] == ["id", "007", "042", "1234"]
    exported = get_last_column(export_sheet(tmp_path, dataset))
    assert [(cell.value, cell.number_format) for cell in exported] == [(7, "000"), (42, "000"), (1234, "General")]
