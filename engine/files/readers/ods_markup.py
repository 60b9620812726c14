"""Scanning and compacting the content.xml of an OpenDocument spreadsheet."""

import io
import re
from typing import IO
from xml.parsers import expat
from xml.sax.saxutils import XMLGenerator
from xml.sax.xmlreader import AttributesImpl
from zipfile import ZipFile

import numpy as np
import polars as pl

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.files.readers.sheet_markup import (
    AGGREGATE_CALL,
    CellRange,
    SheetMarkup,
    is_summary_formula,
    needs_compaction,
    read_xml_chunks,
    replace_part,
)
from modescope.engine.files.text.units import PERCENT_FORMAT

CONTENT_PART = "content.xml"
# LibreOffice's limit with its "very large spreadsheets" setting.
MAX_REPEAT_COUNT = 2**24
# calamine also matches these prefixes literally.
_TABLE, _ROW, _CELLS = "table:table", "table:table-row", ("table:table-cell", "table:covered-table-cell")
_ROW_REPEAT, _COLUMN_REPEAT = "table:number-rows-repeated", "table:number-columns-repeated"
_CELL_TAG = r"</?table:(?:covered-)?table-cell"
_RELEVANT_MARKUP = (
    rf"""rows-spanned=["'](?:[2-9]|1[0-9])|value-type=["'](?:percentage|currency)|table:formula=["']{AGGREGATE_CALL}"""
    rf"""|columns-repeated=["'][0-9]{{2}}[^>]*>(?:\s*{_CELL_TAG}[^>]*>)*\s*{_CELL_TAG}[^>]*value-type"""
)
_LONG_ROW_RUN = r"""rows-repeated=["'][0-9]{3}"""


class _Cursor:
    """The sheet, rows and columns that the latest start tag covers."""

    def __init__(self) -> None:
        self.sheet_name = ""
        self.rows = self.columns = range(0)

    def advance_to_tag(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _CELLS:
            self.columns = _get_next_range(self.columns, attributes.get(_COLUMN_REPEAT))
        elif tag == _ROW:
            raise_if_cancelled()
            self.rows, self.columns = _get_next_range(self.rows, attributes.get(_ROW_REPEAT)), range(0)
        elif tag == _TABLE:
            self.sheet_name, self.rows = attributes.get("table:name", ""), range(0)


def _get_next_range(previous: range, repeat_count: str | None) -> range:
    return range(previous.stop, previous.stop + (min(int(repeat_count), MAX_REPEAT_COUNT) if repeat_count else 1))


class _SheetScanner:
    """Accumulates the markup of one sheet."""

    def __init__(self) -> None:
        self.merged_ranges: list[CellRange] = []
        self.markup = SheetMarkup(merged_ranges=self.merged_ranges)
        self.row_starts: set[int] = set()
        self.column_starts: set[int] = set()
        self.filled_rows: set[range] = set()
        self.filled_columns: set[range] = set()
        self.last_constant_row = -1

    def add_cell(self, rows: range, columns: range, attributes: dict[str, str]) -> None:
        row, column = rows.start, columns.start
        self.row_starts.add(row)
        self.column_starts.add(column)
        if "office:value-type" not in attributes:
            return
        self.filled_rows.add(rows)
        self.filled_columns.add(columns)
        if row_span := attributes.get("table:number-rows-spanned"):
            self.merged_ranges += [((row, index), (row + int(row_span) - 1, index)) for index in columns]
        is_percentage = attributes["office:value-type"] == "percentage"
        if unit := PERCENT_FORMAT if is_percentage else attributes.get("office:currency"):
            for index in columns:
                self.markup.format_units[index, unit] += rows
        summary_rows = self.markup.summary_rows
        if formula := attributes.get("table:formula"):
            if row != self.last_constant_row and row not in summary_rows[-1:] and is_summary_formula(formula, row):
                summary_rows.append(row)
        elif "office:value" in attributes or "office:date-value" in attributes:
            self.last_constant_row = row
            if row in summary_rows[-1:]:
                summary_rows.pop()

    def build_markup(self) -> SheetMarkup:
        markup = self.markup
        # Every element keeps at least its first row or column, since a repeat count must be positive.
        markup.rows = np.array(sorted(self.row_starts.union(*self.filled_rows)), dtype=np.int64)
        markup.columns = np.array(sorted(self.column_starts.union(*self.filled_columns)), dtype=np.int64)
        height = max((rows.stop for rows in self.filled_rows), default=0)
        width = max((columns.stop for columns in self.filled_columns), default=0)
        markup.is_sparse = needs_compaction(height * width, len(markup.rows) * int(markup.columns.searchsorted(width)))
        return markup


def _needs_scan(archive: ZipFile) -> bool:
    """Return whether the XML has anything to record, or a value after a long gap. Parsing takes many times as long."""
    is_after_gap = False
    for chunk in read_xml_chunks(archive, CONTENT_PART):
        if pl.Series([chunk]).str.contains(_RELEVANT_MARKUP).item():
            return True
        gap = re.search(_LONG_ROW_RUN, chunk)
        start = 0 if is_after_gap or gap is None else gap.start()
        is_after_gap |= gap is not None
        if is_after_gap and chunk.find("office:value-type", start) >= 0:
            return True
    return False


def scan_ods(archive: ZipFile) -> dict[str, SheetMarkup]:
    """Return the markup of each sheet by name, or an empty dict if calamine's values are sufficient."""
    if not _needs_scan(archive):
        return {}
    cursor, scans = _Cursor(), dict[str, _SheetScanner]()

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        cursor.advance_to_tag(tag, attributes)
        if tag in _CELLS:
            scans[cursor.sheet_name].add_cell(cursor.rows, cursor.columns, attributes)
        elif tag == _TABLE:
            scans[cursor.sheet_name] = _SheetScanner()

    parser = expat.ParserCreate()
    parser.StartElementHandler = start_element
    with archive.open(CONTENT_PART) as part:
        parser.ParseFile(part)
    return {name: scan.build_markup() for name, scan in scans.items()}


def compact_ods(archive: ZipFile, markups: dict[str, SheetMarkup]) -> io.BytesIO:
    """Return the workbook with each sparse sheet reduced to the rows and columns that its markup lists."""

    def write_part(target: IO[bytes]) -> None:
        cursor, writer = _Cursor(), XMLGenerator(target, "utf-8", short_empty_elements=True)

        def start_element(tag: str, attributes: dict[str, str]) -> None:
            cursor.advance_to_tag(tag, attributes)
            if (tag == _ROW or tag in _CELLS) and (markup := markups[cursor.sheet_name]).is_sparse:
                key, span, kept = (
                    (_ROW_REPEAT, cursor.rows, markup.rows)
                    if tag == _ROW
                    else (_COLUMN_REPEAT, cursor.columns, markup.columns)
                )
                attributes[key] = str(kept.searchsorted(span.stop) - kept.searchsorted(span.start))
            writer.startElement(tag, AttributesImpl(attributes))

        parser = expat.ParserCreate()
        parser.StartElementHandler = start_element
        parser.EndElementHandler = writer.endElement
        parser.CharacterDataHandler = writer.characters
        with archive.open(CONTENT_PART) as part:
            parser.ParseFile(part)
        writer.endDocument()

    return replace_part(archive, CONTENT_PART, write_part)
