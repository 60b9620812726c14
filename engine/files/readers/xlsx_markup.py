"""Scanning and compacting the worksheet XML of an .xlsx or .xlsm file.

Regular expressions select the cells, because a parser that calls Python for each element takes several times as long
as calamine needs for the whole sheet.
"""

import io
import posixpath
import re
import string
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import polars as pl
from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

from modescope.engine.files.readers.sheet_markup import (
    AGGREGATE_CALL,
    ZERO_PADDED_FORMAT,
    SheetMarkup,
    is_summary_formula,
    needs_compaction,
    read_xml_chunks,
    replace_part,
)
from modescope.engine.files.text.units import PERCENT_FORMAT, get_format_unit

_BUILT_IN_UNITS = {"9": PERCENT_FORMAT, "10": PERCENT_FORMAT}
_NAMESPACE_PREFIX = r"(?:[a-zA-Z0-9]+:)?"
_CONTENT_START = r">[ \t\r\n]*<[^/]"
_FILLED_START_TAG = rf"<{_NAMESPACE_PREFIX}c(?:[ \t\r\n][^>]*[^/>])?{_CONTENT_START}"
_FILLED_CELL = rf"(?s){_FILLED_START_TAG}.*?</{_NAMESPACE_PREFIX}c>"
_XML = pl.col("xml")
_IS_NUMBER = ~_XML.str.contains(r"""^[^>]* t=["'][^n]""")
_ADDRESS = r"""[ \t\r\n]r=["']([A-Z]{1,3})([0-9]{1,7})["']"""
_LONG_INTEGER = r"v>(-?[0-9]{16,40})<"


def find_sheet_part(archive: ZipFile, sheet_name: str) -> str | None:
    """Return the name of the archive member that holds a sheet, or None if the workbook is not in XML."""
    names = {name.lower(): name for name in archive.namelist()}
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= names.keys():
        return None
    sheets = ElementTree.fromstring(archive.read(names["xl/workbook.xml"])).iterfind("{*}sheets/{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == sheet_name)
    relationship_id = next(value for key, value in sheet.attrib.items() if key.endswith("}id"))
    relationships = ElementTree.fromstring(archive.read(names["xl/_rels/workbook.xml.rels"]))
    target = next(element.attrib["Target"] for element in relationships if element.get("Id") == relationship_id)
    return names.get(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/").lower())


def scan_xlsx(archive: ZipFile, part_name: str) -> SheetMarkup:
    style_units = _read_style_units(archive)
    markup = SheetMarkup(merged_ranges=[])
    cell_count, last_row, last_column = 0, 0, 0
    for chunk in read_xml_chunks(archive, part_name):
        text = pl.Series([chunk])
        if "mergeCell" in chunk:
            markup.merged_ranges = None
        # Addresses are optional. Cells without one follow each other, so they cannot lie far apart.
        if (last_address := re.match(f"(?s).*{_ADDRESS}", chunk)) is None:
            continue
        cell_count += chunk.count("v>") // 2
        last_row = max(last_row, int(last_address[2]) - 1)
        if text.str.contains(_build_later_column_pattern(last_column)).item():
            last_column = max([last_column, *_find_cells(text, _FILLED_START_TAG)["column"].unique()])
        _record_format_units(markup, text, style_units)
        _record_long_integers(markup, text)
        _record_summary_rows(markup, text)
    if needs_compaction((last_row + 1) * (last_column + 1), cell_count):
        _record_extent(markup, archive, part_name)
    return markup


def compact_xlsx(archive: ZipFile, part_name: str, markup: SheetMarkup) -> io.BytesIO:
    """Return the workbook with this sheet's cells renumbered so that no row or column is empty."""
    letters = {xl_col_to_name(column): xl_col_to_name(index) for index, column in enumerate(markup.columns.tolist())}
    row_numbers = {str(row + 1): index + 1 for index, row in enumerate(markup.rows.tolist())}

    def renumber_address(match: re.Match[str]) -> str:
        # Only cells without a value have other addresses, and calamine skips those.
        return f' r="{letters.get(match[1], "A")}{row_numbers.get(match[2], 1)}"'

    def write_part(target: IO[bytes]) -> None:
        for chunk in read_xml_chunks(archive, part_name):
            target.write(re.sub(rf"{_ADDRESS}(?=[^<>]*>)", renumber_address, chunk).encode())

    return replace_part(archive, part_name, write_part)


def _extract_matches(text: pl.Series, pattern: str) -> pl.Series:
    matches: pl.Series = text.str.extract_all(pattern)[0]
    return matches


def _get_column_index(letters: str) -> int:
    return int(xl_cell_to_rowcol(f"{letters}1")[1])


def _read_style_units(archive: ZipFile) -> dict[str, str]:
    """Return the unit of each cell style whose number format displays one, or its zero padding, by style index."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    units = _BUILT_IN_UNITS | {
        element.get("numFmtId", ""): code
        if ZERO_PADDED_FORMAT.fullmatch(code := element.get("formatCode", ""))
        else get_format_unit(code)
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(index): unit for index, style in cell_styles if (unit := units.get(style.get("numFmtId", "0")))}


def _build_later_column_pattern(column: int) -> str:
    """Return a pattern for the start of a filled cell to the right of `column`."""
    letters = xl_col_to_name(column)
    options = [f"[A-Z]{{{len(letters) + 1},}}"]
    options += [
        f"{letters[:index]}[{chr(ord(letter) + 1)}-Z][A-Z]{{{len(letters) - index - 1}}}"
        for index, letter in enumerate(letters)
        if letter != "Z"
    ]
    return rf"""r=["'](?:{"|".join(options)})[0-9](?:[^>]*[^/>])?{_CONTENT_START}"""


def _find_cells(text: pl.Series, pattern: str) -> pl.DataFrame:
    """Return the `xml`, `row` and `column` of the cells that `pattern` matches from their start tag on."""
    xml = _extract_matches(text, pattern)
    xml = xml.filter(xml.str.contains(f"^[^>]*{_ADDRESS}"))
    # Several times faster than capture groups.
    addresses = xml.str.extract_all(_ADDRESS).list.first().str.slice(len(' r="')).str.head(-1)
    letters = addresses.str.strip_chars_end(string.digits)
    column_indices = {name: _get_column_index(name) for name in letters.unique()}
    return pl.DataFrame(
        {
            "xml": xml,
            "row": addresses.str.strip_chars_start(string.ascii_uppercase).cast(pl.Int64) - 1,
            "column": letters.replace_strict(column_indices, return_dtype=pl.Int64),
        }
    )


def _record_extent(markup: SheetMarkup, archive: ZipFile, part_name: str) -> None:
    rows, columns = [], []
    for chunk in read_xml_chunks(archive, part_name):
        text = pl.Series([chunk])
        cells = _find_cells(text, _FILLED_START_TAG)
        # A cell without an address cannot be renumbered.
        if cells.height < text.str.count_matches(_FILLED_START_TAG).item():
            return
        rows.append(cells["row"].unique().to_numpy())
        columns.append(cells["column"].unique().to_numpy())
    markup.rows, markup.columns = np.unique(np.concatenate(rows)), np.unique(np.concatenate(columns))
    if len(markup.rows):
        bounding_area = int(markup.rows[-1] + 1) * int(np.ptp(markup.columns) + 1)
        markup.is_sparse = needs_compaction(bounding_area, len(markup.rows) * len(markup.columns))


def _record_format_units(markup: SheetMarkup, text: pl.Series, style_units: dict[str, str]) -> None:
    for unit in set(style_units.values()):
        styles = "|".join(style for style, style_unit in style_units.items() if style_unit == unit)
        cells = _find_cells(text, rf"""<{_NAMESPACE_PREFIX}c(?: [^>]*)? s=["'](?:{styles})["'](?:[^>]*[^/>])?>""")
        for column, rows in cells.filter(_IS_NUMBER).group_by("column").agg("row").iter_rows():
            markup.format_units[column, unit] += rows


def _record_long_integers(markup: SheetMarkup, text: pl.Series) -> None:
    if text.str.contains(_LONG_INTEGER).item():
        cells = _find_cells(text, _FILLED_CELL).filter(_IS_NUMBER, _XML.str.contains(_LONG_INTEGER))
        for digits, row, column in cells.with_columns(_XML.str.extract(_LONG_INTEGER)).iter_rows():
            markup.long_integers[row][column] = int(digits)


def _record_summary_rows(markup: SheetMarkup, text: pl.Series) -> None:
    if text.str.contains(rf"<{_NAMESPACE_PREFIX}f(?: [^>]*)?>{AGGREGATE_CALL}").item():
        cells = _find_cells(text, _FILLED_CELL)
        constants = cells.filter(_IS_NUMBER, ~_XML.str.contains(rf"<{_NAMESPACE_PREFIX}f[ />]"))
        computed = cells.join(constants, on="row", how="anti")
        formulas = computed.select("row", _XML.str.extract(rf"<{_NAMESPACE_PREFIX}f(?: [^>]*)?>([^<]+)")).drop_nulls()
        markup.summary_rows += {row for row, formula in formulas.iter_rows() if is_summary_formula(formula, row)}
