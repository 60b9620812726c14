"""Splitting lines into cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import batched

import numpy as np
import polars as pl

from modescope.engine.core.types import Indices
from modescope.engine.files.limits import MAX_LINE_LENGTH, check_table_size
from modescope.engine.files.read_options import SEPARATORS
from modescope.engine.files.text.raw_cells import RawCells

_UNIT_SEPARATOR = SEPARATORS["none"]
# Each call costs some time for each column, so the chunks of a wide table are split several at once.
_COLUMNS_PER_CHUNK, _MAX_CHUNKS_PER_BATCH = 20, 4

# The csv module has one limit for the whole process, of 131,072 characters by default.
csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_LENGTH))


def iter_records(text: str, separator: str, first_line: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line and cells, parsing quotation marks as leniently as a spreadsheet does."""
    if separator == SEPARATORS["spaces"]:
        text = re.sub(r"(?m) (?<!  ) *+$", "", text.replace("\t", " "))
    elif separator == SEPARATORS["wide-spaces"]:
        text, separator = _replace_whitespace_runs(text, separator), _UNIT_SEPARATOR
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error:
        raise _make_unclosed_quote_error(line) from None


def _make_unclosed_quote_error(line: int) -> ValueError:
    return ValueError(f"A quotation mark on line {line} is not closed. The file may be cut off.")


def _replace_whitespace_runs(text: str, gap: str) -> str:
    """Replace each whitespace run at least as long as `gap` with one _UNIT_SEPARATOR."""
    text = "\n" + text.replace("\t", gap) + "\n"
    while gap + " " in text:
        text = text.replace(gap + " " * 8, gap).replace(gap + " ", gap)
    text = text.replace(gap, _UNIT_SEPARATOR)
    for blank in (_UNIT_SEPARATOR, " "):
        text = text.replace("\n" + blank, "\n").replace(blank + "\n", "\n")
    return text[1:-1]


def split_chunks(chunks: Iterable[str], separator: str, width: int, first_line: int) -> Iterator[RawCells]:
    """Split chunks of lines into `width` columns and one more for any surplus cells. Empty rows are dropped."""
    schema = {str(index): pl.String for index in range(width + 1)}
    # The lines of a row whose quoted cell continues in the next batch.
    open_row = ""
    for batch in batched(chunks, min(1 + width // _COLUMNS_PER_CHUNK, _MAX_CHUNKS_PER_BATCH), strict=False):
        text = open_row + "".join(batch)
        text = text if text.endswith("\n") else text + "\n"
        line_count = text.count("\n")
        check_table_size(first_line + line_count, width)
        if not text.isspace():
            frame = _split_with_polars(text, separator, schema)
            if frame is not None and frame.height == line_count:
                lines, open_row = np.arange(first_line, first_line + line_count), ""
            else:
                frame, lines, open_row = _split_with_csv_reader(text, separator, schema, first_line)
            if len(lines):
                yield RawCells(frame, lines).drop_empty_rows()
        first_line += line_count - open_row.count("\n")
        if len(open_row) > MAX_LINE_LENGTH:
            break
    if open_row:
        raise _make_unclosed_quote_error(first_line)


def _has_valid_quoting(text: str, separator: str, padding: str = "") -> bool:
    """Return whether quotation marks enclose only whole cells."""
    ends = rf"\x{ord(separator[0]):02x}\n"
    cell = rf'{padding}"(?:[^"]|"")*"{padding}|[^"{ends}]*'
    return bool(pl.Series([text]).str.contains(rf"\A(?:(?:{cell})[{ends}])*\z").item())


def _strip_leading_spaces(text: str, separator: str) -> str:
    """Remove the spaces that start an unquoted cell, as `skipinitialspace` does in `iter_records`."""
    escaped, series = rf"\x{ord(separator):02x}", pl.Series([text.lstrip(" ")])
    if '"' in text:
        return str(series.str.replace_all(rf'("[^"]*")|([{escaped}\n]) +', "${1}${2}").item())
    # Capture groups are slow, and are needed only to skip quoted cells.
    return str(series.str.replace_all(f"{escaped} +", separator).str.replace_all("\n +", "\n").item())


def _split_with_polars(text: str, separator: str, schema: dict[str, type[pl.String]]) -> pl.DataFrame | None:
    """Split quickly, or return None: polars defines no result for unpaired quotation marks, and rejects long rows."""
    is_aligned = separator.startswith(" ")
    if '"' in text and (is_aligned or not _has_valid_quoting(text, separator)):
        return None
    if is_aligned:
        text, separator = _replace_whitespace_runs(text, separator), _UNIT_SEPARATOR
    elif text.startswith(" ") or separator + " " in text or "\n " in text:
        text = _strip_leading_spaces(text, separator)
    # A synthetic header sets the width, and prevents the first cell from matching a compression signature.
    source = (separator.join(schema) + "\n" + text).encode(errors="replace")
    try:
        return pl.read_csv(source, separator=separator, schema=schema)
    except pl.exceptions.ComputeError:
        return None


def _split_with_csv_reader(
    text: str, separator: str, schema: dict[str, type[pl.String]], first_line: int
) -> tuple[pl.DataFrame, Indices, str]:
    """Return the rows, the line on which each starts, and the text of a last row whose quoted cell is still open."""
    width = len(schema) - 1
    source_lines = text.split("\n")
    rows, lines, open_row = [], [], ""
    for line, cells in iter_records(text, separator, first_line):
        if break_count := "".join(cells).count("\n"):
            start = line - first_line
            source = "\n".join(source_lines[start : start + break_count + 1])
            if start + break_count + 1 == len(source_lines):
                open_row = source
                break
            if not _has_valid_quoting(source + "\n", separator, padding=" *"):
                raise _make_unclosed_quote_error(line)
        surplus = separator.join(cells[width:]).rstrip(separator)
        rows.append([*cells[:width], *[""] * (width - len(cells)), surplus])
        lines.append(line)
    frame = pl.DataFrame(dict(zip(schema, zip(*rows, strict=True), strict=True)) if rows else None, schema=schema)
    return frame.select(pl.all().replace("", None)), np.array(lines, dtype=np.int64), open_row
