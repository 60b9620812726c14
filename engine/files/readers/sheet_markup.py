"""What a sheet's XML states and python-calamine does not report: extent, formulas, number formats and long integers."""

import io
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO
from zipfile import ZipFile

import numpy as np

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Indices

type CellRange = tuple[tuple[int, int], tuple[int, int]]
"""The first and the last (row, column), inclusive and from 0."""

# calamine allocates 32 bytes for each cell of a sheet's bounding box, filled or not. Below this area that is cheap.
MIN_SPARSE_AREA = 2_000_000
# Rewriting the XML costs more than reading it, so it must shrink the bounding box by this factor.
MIN_COMPACTION_FACTOR = 4
CHUNK_BYTES = 2**21
# The number format that displays the id 7 as 007.
ZERO_PADDED_FORMAT = re.compile("00+")

AGGREGATE_CALL = (
    r"(?i:(?:of:)?[=+]*(?:ROUND\()?(?:_xlfn\.|COM\.MICROSOFT\.)?"
    r"(?:SUM|SUBTOTAL|AGGREGATE|AVERAGE|MEDIAN|MODE|MIN|MAX|COUNT|STDEV|VAR|GEOMEAN|QUARTILE|PERCENTILE)[A-Z.]*\()"
)
"""Matches the start of a formula that calls an aggregate function, in Python and in polars."""
# Of the same sheet: A2:B9, OpenDocument's [.A2:.B9], or a whole column of an Excel table, as in Table1[x].
_RANGE = re.compile(r"[(,;]\s*(?:(?:\[\.)?\$?[A-Z]+\$?(\d+):\.?\$?[A-Z]+\$?(\d+)|\w*\[[^\[\]@.$][^\[\]]*\])")


@dataclass(eq=False)
class SheetMarkup:
    """Rows and columns are indices from 0 in the sheet as it was saved."""

    rows: Indices = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    """If `is_sparse`, the rows that compaction keeps, ascending. They include every row with a value."""
    columns: Indices = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    is_sparse: bool = False
    """Whether the sheet must be compacted before calamine loads it."""
    summary_rows: list[int] = field(default_factory=list)
    """The rows that hold a formula over other rows, and no constant number."""
    format_units: dict[tuple[int, str], list[int]] = field(default_factory=lambda: defaultdict(list))
    """By column and unit, the rows whose number format displays that unit. A ZERO_PADDED_FORMAT counts as one."""
    long_integers: dict[int, dict[int, int]] = field(default_factory=lambda: defaultdict(dict))
    """By row and column, the integers that float64 may round."""
    merged_ranges: list[CellRange] | None = None
    """None if calamine has to be asked for them."""


def needs_compaction(bounding_area: int, compact_area: int) -> bool:
    return bounding_area > max(MIN_SPARSE_AREA, MIN_COMPACTION_FACTOR * compact_area)


def is_summary_formula(formula: str, row: int) -> bool:
    """Return whether `formula` aggregates a range of several rows that does not include `row`."""
    if not re.match(AGGREGATE_CALL, formula) or (match := _RANGE.search(formula)) is None:
        return False
    if match[1] is None:
        return True
    first_row, last_row = int(match[1]) - 1, int(match[2]) - 1
    return first_row < last_row and not first_row <= row <= last_row


def read_xml_chunks(archive: ZipFile, part_name: str) -> Iterator[str]:
    """Yield the XML in chunks that hold whole rows."""
    pending = bytearray()
    with archive.open(part_name) as part:
        while block := part.read(CHUNK_BYTES):
            raise_if_cancelled()
            head, row_end, tail = block.rpartition(b"row>")
            if row_end:
                yield (pending + head + row_end).decode(errors="replace")
                pending.clear()
            pending += tail
    yield pending.decode(errors="replace")


def replace_part(archive: ZipFile, part_name: str, write_part: Callable[[IO[bytes]], None]) -> io.BytesIO:
    """Return a copy of `archive` in memory, in which `write_part` supplies the content of `part_name`."""
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", archive.getinfo(part_name).compress_type, compresslevel=1) as copy:
        for name in archive.namelist():
            with copy.open(name, "w", force_zip64=True) as target:
                if name == part_name:
                    write_part(target)
                else:
                    with archive.open(name) as source:
                        shutil.copyfileobj(source, target)
    buffer.seek(0)
    return buffer
