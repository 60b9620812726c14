import datetime
import re
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import openpyxl
import pytest
import xlsxwriter

from modescope.engine.data.table import CellType, Role
from modescope.engine.files.readers.sheet import SheetLoader
from modescope.engine.files.reading import read_file

CASES = Path(__file__).parents[3] / "cases"


def save_workbook(path, rows, merged=(), number_formats=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell_range in merged:
        book.active.merge_cells(cell_range)
    for address, number_format in (number_formats or {}).items():
        book.active[address].number_format = number_format
    book.save(path)
    return path


def parse_duration(text):
    hours, minutes, seconds = map(float, text.removeprefix("-").split(":"))
    return datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds) * (-1 if text.startswith("-") else 1)


PARSERS = {
    CellType.TEXT: str,
    CellType.ERROR: str,
    CellType.NUMBER: float,
    CellType.BOOLEAN: {"true": True, "false": False}.__getitem__,
    CellType.DATE: datetime.datetime.fromisoformat,
    CellType.DATETIME: datetime.datetime.fromisoformat,
    CellType.TIME: datetime.time.fromisoformat,
    CellType.DURATION: parse_duration,
}


def get_typed_value(column, row):
    cell_type = CellType.NUMBER if column.cell_types is None else column.cell_types[row]
    return PARSERS[cell_type](column.get_text(row)) if column.get_text(row) else None


def assert_matches_openpyxl(path):
    table = read_file(path).table
    names, *rows = openpyxl.load_workbook(path).active.values
    assert (table.names, len(table)) == (names, len(rows))
    for index, row in enumerate(rows):
        expected = [float(value) if type(value) is int else value for value in row]
        actual = [get_typed_value(column, index) for column in table.columns]
        errors = [
            column.cell_types is not None and column.cell_types[index] == CellType.ERROR for column in table.columns
        ]
        assert errors == [value == "#DIV/0!" for value in row]
        assert [(type(value), value) for value in actual] == [(type(value), value) for value in expected]


def test_cell_values_and_types_match_openpyxl():
    assert_matches_openpyxl(CASES / "xl_types.xlsx")


@pytest.mark.parametrize("seed", range(5))
def test_mixed_columns_match_openpyxl(tmp_path, seed):
    values = [
        *["1.10", "1E5", "(3)", "007", "-1234567890123456789", "true", "2024-03-01", " padded ", "#DIV/0!", None],
        *[7, -0.1, 1e-300, 123456789012345, True, False, datetime.time(1, 2, 3), datetime.date(2024, 3, 1)],
        *[datetime.datetime(2024, 3, 1, 4, 5, 6, 250000), datetime.timedelta(hours=49, seconds=1.5)],
        datetime.timedelta(minutes=-90),
    ]
    rng = np.random.default_rng(seed)
    mixed = rng.permutation(len(values))
    rows = [[*rng.random(2).round(6), value, values[index]] for value, index in zip(values, mixed, strict=True)]
    assert_matches_openpyxl(save_workbook(tmp_path / "a.xlsx", [["x", "y", "a", "b"], *rows]))


def test_numbers_stored_as_text_are_coordinates_and_keep_their_type(tmp_path):
    result = read_file(save_workbook(tmp_path / "a.xlsx", [["x", "y"], ["1.10", 2], ["2.50", None], [3.5, 4]]))
    x, y = result.table.columns
    assert result.roles == (Role.COORDINATE, Role.COORDINATE)
    assert (x.numbers.tolist(), x.get_texts().to_list()) == ([1.1, 2.5, 3.5], ["1.10", "2.50", "3.5"])
    assert (x.cell_types.tolist(), y.cell_types) == ([CellType.TEXT, CellType.TEXT, CellType.NUMBER], None)


def rewrite_sheet(path, old, new):
    with ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    parts["xl/worksheets/sheet1.xml"] = re.sub(old, new, parts["xl/worksheets/sheet1.xml"])
    with ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def save_ods(path, rows):
    """Save rows of XML as an OpenDocument spreadsheet."""
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    table = "".join(row if row.startswith("<table:table-row") else format_ods_row(row) for row in rows)
    with ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{table}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


def format_ods_row(cells, repeat_count=1):
    return f'<table:table-row table:number-rows-repeated="{repeat_count}">{cells}</table:table-row>'


def format_ods_cells(*values, attributes="", value_type="float"):
    return "".join(
        f'<table:table-cell office:value-type="string" {attributes}><text:p>{value}</text:p></table:table-cell>'
        if isinstance(value, str)
        else f'<table:table-cell office:value-type="{value_type}" office:value="{value}" {attributes}/>'
        for value in values
    )


def get_texts(result):
    return [column.get_texts().to_list() for column in result.table.columns]


def test_long_integer_keeps_its_digits(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", [["id", "x"], [111, 1.5], [5, 2.5]])
    column = read_file(rewrite_sheet(path, ">111<", ">-1234567890123456789<")).table.columns[0]
    assert column.get_text(0) == str(openpyxl.load_workbook(path).active["A2"].value) == "-1234567890123456789"
    assert column.cell_types.tolist() == [CellType.NUMBER] * 2


@pytest.mark.parametrize("name", ["xl_merged.xlsx", "xl_merged.xls", "xl_merged.ods"])
def test_merged_cell_applies_to_every_row(name):
    assert get_texts(read_file(CASES / name))[0] == ["ctrl", "ctrl", "drug", "drug", "drug"]


def test_merged_title_header_and_numbers(tmp_path):
    rows = [[], [None, "Trial 7"], [], [None, "dose", "Before", None, "After"], [None, None, "x", "y", "x", "y"]]
    rows += [[None, 0.5, 1.5, 2, 3, 4], [None, None, 2.5, 3, 4, 7], [None, 2, 3.5, 9, 5], [None, None, 4.5, 5, 6, 1]]
    merged = ["B2:F3", "B4:B5", "C4:D4", "E4:F4", "B6:B7", "B8:B11", "E8:F8"]
    path = save_workbook(tmp_path / "a.xlsx", rows, merged)
    result = read_file(path)
    assert result.table.names == ("dose", "x", "y", "x_2", "y_2")
    assert [column.raw_header for column in result.table.columns] == [
        None,
        "Before x",
        "Before y",
        "After x",
        "After y",
    ]
    assert result.table.columns[0].numbers.tolist() == [0.5, 0.5, 2, 2]
    assert get_texts(result)[4] == ["4", "7", None, "1"]
    assert get_texts(read_file(path, result.options)) == get_texts(result)


def test_empty_cell_that_is_not_merged_stays_empty(tmp_path):
    rows = [["group", "x"], ["a", 1.5], [None, 2.5], [None, 7.5]]
    assert get_texts(read_file(save_workbook(tmp_path / "a.xlsx", rows, ["A2:A3"])))[0] == ["a", "a", None]


def test_autosum_row_is_excluded_and_reported():
    result = read_file(CASES / "xl_autosum.xlsx")
    assert result.get_dataset().coordinates[:, 0].tolist() == [1.5, 1.6, 8.5, 8.4, 8.3]
    assert result.notes == ("Left out as totals or other statistics of the data rows: line 7.",)


def test_formulas_identify_summary_rows_whose_values_are_inconclusive(tmp_path):
    rows = [[1, 2], [2, 1], ["=SUBTOTAL(9,A2:A3)", "=SUBTOTAL(9,B2:B3)"], [3, "=AVERAGE(B2:B3)"]]
    rows += [["=A5+1", "=SUM(A6:A6)"], [], ["=MAX($A$2:$A$6)"], ["=ROUND(STDEV(A2:A6),1)", "=A9*2"]]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([["a", "b"], *rows]):
            sheet.write_row(index, 0, row)
    result = read_file(tmp_path / "a.xlsx")
    assert result.get_dataset().coordinates.tolist() == [[1, 2], [2, 1], [3, 0], [0, 0]]
    assert "lines 4, 8 and 9" in result.notes[0]


def test_ods_formula_marks_a_summary_row(tmp_path):
    total = format_ods_cells(3, 3, attributes='table:formula="of:=SUM([.A2:.A3])"')
    path = save_ods(
        tmp_path / "a.ods", [format_ods_cells("a", "b"), format_ods_cells(1, 2), format_ods_cells(2, 1), total]
    )
    assert read_file(path).get_dataset().coordinates.tolist() == [[1, 2], [2, 1]]


def test_text_percentage_is_converted_to_the_scale_of_formatted_ones():
    result = read_file(CASES / "xl_percent_mixed.xlsx")
    column = result.table.columns[2]
    assert (column.numbers.tolist(), column.get_text(2)) == ([0.12, 0.15, 0.14, 0.5, 0.52], "14%")
    assert "“14%” on line 4 was divided by 100" in result.notes[0]


@pytest.mark.parametrize(
    ("values", "formats", "expected"),
    [
        ([0.12, 0.15, 0.14], ["0%", "0.0%", "General"], [0.12, 0.15, 0.14]),
        ([5, 6, "$7"], ['"$"#,##0.00', "[$$-409]0;[Red]-0", "@"], [5, 6, 7]),
        ([5, 6, 7], ["[$€-407] 0", "0 [$EUR]", "[$-409]0_)"], [5, 6, 7]),
        ([12, 15, "14%"], ['0"%"', "General", "@"], [12, 15, 14]),
        ([0.12, 0.15, 14], ["0%", "0%", "General"], None),
        ([0.12, 0.15, "14%"], ["General"] * 3, None),
        ([5, 6, 7], ['"$"0', "0\\ €", "[$£-809]0"], None),
        ([5, 6, 7], ['0" kg"', '0" g"', '0" g"'], None),
        ([5, "6 mm", "7 mm"], ["General"] * 3, None),
    ],
)
def test_number_formats_give_one_scale_or_a_message(tmp_path, values, formats, expected):
    rows = [["a", "b"], *zip([1.5, 2.5, 9.5], values, strict=True)]
    result = read_file(
        save_workbook(tmp_path / "a.xlsx", rows, (), dict(zip(["B2", "B3", "B4"], formats, strict=True)))
    )
    column = result.table.columns[1]
    assert column.get_texts().to_list() == [str(value) for value in values]
    assert (None if column.numbers is None else column.numbers.tolist()) == expected
    assert any("mixes units" in note for note in result.notes) == (expected is None)


def test_ods_percentages_are_fractions(tmp_path):
    rows = [
        format_ods_cells("a", "b"),
        format_ods_cells(1.5, 0.12, value_type="percentage"),
        format_ods_cells(0.5, "14%"),
    ]
    assert read_file(save_ods(tmp_path / "a.ods", rows)).table.columns[1].numbers.tolist() == [0.12, 0.14]


@pytest.mark.parametrize("note", ["checked", 7])
@pytest.mark.parametrize("address", ["CM1048576", "XFD1048576", "B1048576", "XFD300"])
def test_distant_cell_is_not_loaded_with_its_bounding_box(tmp_path, address, note):
    book = openpyxl.Workbook()
    book.active.append([None, "group", "x", None, "y"])
    for row in range(99):
        book.active.append([None, "a", row + 0.5, None, row % 7])
    book.active.merge_cells("B2:B100")
    book.active[address] = note
    book.save(tmp_path / "a.xlsx")
    rewrite_sheet(tmp_path / "a.xlsx", "<dimension[^>]*>", "")
    source = SheetLoader(tmp_path / "a.xlsx").load_sheet("Sheet").source
    assert source.height * source.width < 1000
    result = read_file(tmp_path / "a.xlsx")
    assert result.get_dataset().coordinates.tolist() == [[row + 0.5, row % 7] for row in range(99)]
    assert (result.table.names, get_texts(result)[0][:99]) == (("group", "x", "y"), ["a"] * 99)
    assert any(address.lstrip("BCMXFD") in text or "data row 100" in text for text in result.notes)


def test_distant_cell_in_ods_is_not_loaded_with_its_bounding_box(tmp_path):
    gap = '<table:table-cell table:number-columns-repeated="16383"/>'
    rows = [
        format_ods_cells("x", "y"),
        format_ods_row(format_ods_cells(1.5, 2) + gap, 3),
        format_ods_row(gap, 1048571),
        gap + format_ods_cells("a &amp; b"),
    ]
    path = save_ods(tmp_path / "a.ods", rows)
    assert SheetLoader(path).load_sheet("Data").source.height < 10
    result = read_file(path)
    assert (result.table.names, result.get_dataset().coordinates.tolist()) == (("x", "y"), [[1.5, 2]] * 3)
    assert "line 1048576" in result.notes[0]


@pytest.mark.parametrize(("old", "new"), [(r' r="[A-Z]*\d+"', ""), (r"<(/?)(?=\w)", r"<\1x:")])
def test_sheet_xml_may_omit_addresses_or_have_a_prefix(tmp_path, old, new):
    path = rewrite_sheet(save_workbook(tmp_path / "a.xlsx", [["x", "y"], [1.5, 2], [3, 4]]), old, new)
    rewrite_sheet(path, "(<x:worksheet xmlns)=", r"\1:x=")
    assert read_file(path).get_dataset().coordinates.tolist() == [[1.5, 2], [3, 4]]
