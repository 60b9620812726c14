"""Delimited or whitespace-aligned text, with one row per line."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from modescope.engine.core.formatting import format_count
from modescope.engine.core.progress import ProgressCallback, make_progress_reporter
from modescope.engine.core.types import Mask
from modescope.engine.files.formula_escaping import unescape_formulas
from modescope.engine.files.limits import MAX_LINE_LENGTH, check_table_size
from modescope.engine.files.parsed_table import Ambiguity, ParsedTable
from modescope.engine.files.read_options import SEPARATORS, ReadOptions
from modescope.engine.files.readers import orange, rapidstorm
from modescope.engine.files.text.decoding import find_line_offset, iter_text_chunks, read_text_chunks
from modescope.engine.files.text.layout import MAX_HEAD_LINES, TableLayout, detect_layout, find_modal_width
from modescope.engine.files.text.number_parsing import is_number, is_text_cell
from modescope.engine.files.text.raw_cells import RawCells, compact_chunks
from modescope.engine.files.text.separator import detect_separator, split_head_rows
from modescope.engine.files.text.splitting import split_chunks
from modescope.engine.files.text.table_blocks import RawRow
from modescope.engine.files.text.table_builder import build_table_from_layout

# Names may start like comments too: “# of cells” and “% area” keep their prefixes if the line is the header.
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*(?:(# of .*|% [^,;\n]+[,;].*)|(?:#+|%+|//)(?: +(.*))?)$")
# The start of a file is split once for each separator, so it is kept short even where lines are long.
MAX_HEAD_CHARACTERS = 200_000
MIN_HEAD_ROWS = 12
# A row under any separator, with the line breaks in its quoted cells. There is no match while such a cell is open.
_ROW = re.compile(
    r"""(?:
        [^"\n]++
        | (?<![^,;|\s]) " (?:[^"]++|"")*+ " (?![^,;|\s])  # a quoted cell
        | (?! (?<![^,;|\s]) " (?:[^"]++|"")*+ \Z ) "       # a literal quotation mark
    )*+\n""",
    re.VERBOSE,
)


def read_table(path: Path, options: ReadOptions, progress: ProgressCallback) -> ParsedTable:
    return parse_table(read_text_chunks(path, options.encoding, progress), options)


def parse_table(chunks: Iterator[str], options: ReadOptions) -> ParsedTable:
    consumed_text, head = _read_head(chunks, options.header_line or 0)
    if options.header_line is None and (orange_header := orange.find_header(consumed_text)):
        return orange.parse_table(
            orange_header,
            chain([consumed_text[find_line_offset(consumed_text, orange_header.first_data_line) :]], chunks),
            options,
        )
    uncommented_head = _COMMENT_LINE.sub("", head)
    separator_name = options.separator or detect_separator(uncommented_head)
    layout = _detect_head_layout(head, uncommented_head, separator_name, options.header_line)
    width = max(find_modal_width(layout.sample_rows), layout.header.trimmed_width if layout.header else 0)
    last_line = ""

    def iter_data_chunks() -> Iterator[str]:
        nonlocal last_line
        for chunk in chain(
            iter_text_chunks(
                consumed_text, make_progress_reporter(None), find_line_offset(consumed_text, layout.first_data_line)
            ),
            chunks,
        ):
            last_line = chunk[chunk.rfind("\n") + 1 :]
            yield chunk

    raw_cells = RawCells.from_chunks(
        compact_chunks(
            map(
                _unescape_cells,
                split_chunks(iter_data_chunks(), SEPARATORS[separator_name], width, layout.first_data_line),
            )
        )
    )
    parsed_table = build_table_from_layout(
        raw_cells,
        layout,
        replace(options, separator=separator_name),
        _find_malformed_rows(raw_cells, separator_name, layout, last_line),
    )
    if roles := rapidstorm.find_roles(head, len(parsed_table.table.columns)):
        parsed_table = replace(parsed_table, declared_roles=roles)
    ambiguity = _find_ambiguity(layout, separator_name, options) or parsed_table.ambiguity
    notes = parsed_table.notes
    is_headerless_csv = options.separator is None and separator_name == "comma" and layout.header is None
    if (
        is_headerless_csv
        and _has_only_integer_pairs(layout)
        and len({len(row.cells[-1]) for row in layout.sample_rows}) == 1
    ):
        example = ",".join(layout.sample_rows[0].cells)
        notes += (f"Lines such as {example} were read as two numbers. If each is one, import with no separator.",)
    return replace(
        parsed_table, options=replace(parsed_table.options, separator=separator_name), notes=notes, ambiguity=ambiguity
    )


def _unescape_cells(raw_cells: RawCells) -> RawCells:
    if not pl.concat(raw_cells.cells.get_columns(), rechunk=True).str.starts_with("'").any():
        return raw_cells
    return replace(raw_cells, cells=pl.DataFrame([unescape_formulas(cells) for cells in raw_cells.cells]))


def _find_ambiguity(layout: TableLayout, separator: str, options: ReadOptions) -> Ambiguity | None:
    if options.separator is None and separator == "comma" and _is_single_column_candidate(layout):
        return Ambiguity(
            f"Line {layout.first_data_line} could hold two whole numbers, or one number with a comma in it. "
            "What separates the columns?",
            "separator",
            ("comma", "none"),
        )
    header, min_width = layout.header, min(row.trimmed_width for row in layout.sample_rows)
    if options.header_line is None and header is not None and 1 < len(header.cells) < min_width:
        return Ambiguity(
            f"Line {header.line_number} has {format_count(len(header.cells), 'name')}, "
            f"but the rows below it have {min_width} cells. "
            "Decimal commas between separating commas can cause that. Which line is the header?",
            "header_line",
            (header.line_number, 0),
        )
    return None


def _read_head(chunks: Iterator[str], header_line: int) -> tuple[str, str]:
    """Return the text that was taken from `chunks`, and its first rows, in which to detect the table's layout."""
    parts, line_count = [], 0
    while line_count <= header_line and (chunk := next(chunks, "")):
        parts.append(chunk)
        line_count += chunk.count("\n")
    text = "".join(parts)
    first_row = end = find_line_offset(text, header_line)
    row_count = 0
    while end - first_row < MAX_LINE_LENGTH and (
        row_count < MIN_HEAD_ROWS or (end < MAX_HEAD_CHARACTERS and header_line + row_count < MAX_HEAD_LINES)
    ):
        match = _ROW.match(text, end)
        if match is None and len(text) - end <= MAX_LINE_LENGTH and (chunk := next(chunks, "")):
            text += chunk
        elif end == len(text):
            break
        else:
            end = match.end() if match else text.find("\n", end) + 1 or len(text)
            row_count += 1
    return text, text[:end]


def _detect_head_layout(head: str, uncommented_head: str, separator: str, header_line: int | None) -> TableLayout:
    """Detect the layout from `uncommented_head`, which is `head` with its comment lines emptied."""
    comments = {
        number: match[1] or match[2]
        for number, line in enumerate(head.split("\n"), 1)
        if (match := _COMMENT_LINE.match(line)) and match.lastindex
    }
    rows = split_head_rows(uncommented_head, separator)
    check_table_size(1, min((len(row.cells) for row in rows[-2:]), default=0))
    if header_line in comments:
        rows = [
            _parse_comment_row(comments, row.line_number, separator) if row.line_number == header_line else row
            for row in rows
        ]
    layout = detect_layout(rows, header_line)
    width = find_modal_width(layout.sample_rows)
    # NumPy and gnuplot put the names in a comment.
    if header_line is None and layout.header is None and layout.first_data_line - 1 in comments:
        row = _parse_comment_row(comments, layout.first_data_line - 1, separator)
        if len(_rejoin_header_names(row, row.cells, separator, width).cells) == width and all(
            map(is_text_cell, row.non_empty_cells)
        ):
            layout = replace(layout, header=row)
    if layout.header is None:
        return layout
    header_text = comments.get(layout.header.line_number) or head.split("\n")[layout.header.line_number - 1]
    header = _rejoin_header_names(layout.header, re.split(r"\s{2,}|\t", header_text.strip()), separator, width)
    if len(header.cells) == width - 1 and _has_row_names(layout.sample_rows):
        header = RawRow(header.line_number, ["", *header.cells])
    widths = {len(row.cells) for row in rows if row.line_number > header.line_number}
    if separator == "spaces" and len(header.cells) not in widths and header_line is None:
        return detect_layout(rows, 0)
    return replace(
        layout, header=RawRow(header.line_number, unescape_formulas(pl.Series(header.cells, dtype=pl.String)).to_list())
    )


def _parse_comment_row(comments: dict[int, str], line: int, separator: str) -> RawRow:
    return RawRow(line, [cell for row in split_head_rows(comments[line], separator) for cell in row.cells])


def _rejoin_header_names(header: RawRow, wide_split_cells: list[str], separator: str, width: int) -> RawRow:
    """Rejoin names such as “x [nm]” that were split at their spaces."""
    if separator != "spaces" or len(header.cells) <= width:
        return header
    with_units = re.findall(r"\S+(?: [\[(][^\])]*[\])])?", " ".join(header.cells))
    return next(
        (RawRow(header.line_number, cells) for cells in (wide_split_cells, with_units) if len(cells) == width), header
    )


def _has_row_names(sample_rows: list[RawRow]) -> bool:
    """Return whether the first column holds row labels, which R and pandas write without a header cell."""
    first_cells = [row.cells[0].strip() for row in sample_rows]
    if len(set(first_cells)) < len(first_cells) or not any(row.cells[-1].strip() for row in sample_rows):
        return False
    if all(re.fullmatch(r"[0-9]{1,18}", cell) for cell in first_cells):
        numbers = [int(cell) for cell in first_cells]
        return find_modal_width(sample_rows) > 2 and numbers == sorted(numbers)
    return not any(map(is_number, first_cells))


def _has_only_integer_pairs(layout: TableLayout) -> bool:
    return all(
        re.fullmatch(r"-?([0-9]+|[0-9]{1,3}(\.[0-9]{3})+)(,[0-9]+)?", ",".join(row.cells)) for row in layout.sample_rows
    )


def _is_single_column_candidate(layout: TableLayout) -> bool:
    """Return whether rows such as 1,5 have a one-cell header, or occur among rows such as 1,05 and 2."""
    if not _has_only_integer_pairs(layout):
        return False
    if layout.header is not None:
        return len(layout.header.cells) == 1
    return any(len(row.cells) == 1 or re.match(r"0\d", row.cells[1]) for row in layout.sample_rows)


def _find_malformed_rows(raw_cells: RawCells, separator: str, layout: TableLayout, last_line: str) -> dict[str, Mask]:
    """Return masks of the rows whose cells may be in the wrong columns, keyed by a description of the defect."""
    width = find_modal_width(layout.sample_rows)
    is_too_long = ~raw_cells.find_blank_cells(-1)
    # An extra separator shifts the last cell past `width`. If the last column is numeric, text there is a comment.
    if all(is_number(row.cells[-1]) for row in layout.sample_rows if len(row.cells) == width):
        is_too_long &= ~raw_cells.get_texts(-1).str.contains(r"^\s*[\p{L}#]\D*$").fill_null(False).to_numpy()
    malformed_rows = {"Too many cells": is_too_long}
    if SEPARATORS[separator].startswith(" "):
        malformed_rows["Too few cells"] = raw_cells.find_blank_cells(width - 1)
    elif last_line.strip() and all(len(row.cells) >= width for row in layout.sample_rows[:-1]):
        rows = split_head_rows(last_line, separator)
        is_truncated = bool(rows and rows[0].non_empty_cells) and len(rows[0].cells) < width and '"' not in last_line
        malformed_rows["Too few cells, as if the file were cut off,"] = is_truncated & (
            np.arange(len(raw_cells.line_numbers)) == len(raw_cells.line_numbers) - 1
        )
    return malformed_rows
