"""Detection of a table's header, units row and first data line from a file's first rows."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

import numpy as np

from modescope.engine.core.types import Floats
from modescope.engine.data.column_names import is_unit
from modescope.engine.files.text.number_parsing import is_number, is_text_cell, split_unit
from modescope.engine.files.text.table_blocks import MAX_INSPECTED_CELLS, RawRow, TableBlock, split_blocks

# Instruments write at most a few hundred lines of metadata before the table.
MAX_HEAD_LINES = 2000
# The approximate number of data rows sampled to infer the layout.
SAMPLE_ROW_COUNT = 40
# The number of following rows needed to distinguish a numeric header from data.
MIN_ROWS_TO_COMPARE = 8
# A row that is this many times the other rows' range from their mean, in every column, is not data.
OUTLIER_RANGE_FACTOR = 3
# The rows of alternative names that may lie between a header and its units.
MAX_ALIAS_ROWS = 2
# Sums of larger numbers overflow.
MAX_COMPARABLE_MAGNITUDE = 1e300


@dataclass(frozen=True)
class TableLayout:
    header: RawRow | None
    units_row: RawRow | None
    first_data_line: int
    """The 1-based line number of the first data row."""
    sample_rows: list[RawRow]
    """A sample of the data rows."""
    numeric_columns: list[int]
    """The indices of the columns that are numeric in `sample_rows`."""
    preceding_blocks: list[TableBlock]
    """The other tables above this one."""
    skipped_lines: tuple[int, ...]
    """The lines above the table that hold numbers, or further names."""
    is_header_ambiguous: bool
    """Whether the header, being numeric, could also be data."""
    column_groups: dict[int, str]
    """For each column whose name is repeated, the cell that spans it in the row above the header."""


def sample_data_rows(rows: Sequence[RawRow]) -> list[RawRow]:
    """Return a sample of the rows with numbers, from the later half, which is past any title."""
    with_digits = [row for row in _skip_preamble(rows) if re.search(r"\d", "".join(row.cells))]
    second_half = with_digits[len(with_digits) // 2 :] if len(with_digits) > 2 * SAMPLE_ROW_COUNT else with_digits
    sample = [row for row in second_half[:: len(second_half) // (2 * SAMPLE_ROW_COUNT) + 1] if row.has_number]
    return sample[(len(sample) - 1) // 2 :]


def _skip_preamble(rows: Sequence[RawRow]) -> Sequence[RawRow]:
    """Drop a list of settings that may be longer than the table, which starts at a text row wider than all above."""
    max_width = 0
    for index, (row, below) in enumerate(pairwise(rows)):
        if row.trimmed_width > max_width:
            if max_width and row.trimmed_width == below.trimmed_width and below.has_number and not row.has_number:
                return rows[index:]
            max_width = row.trimmed_width
    return rows


def find_modal_width(rows: Sequence[RawRow]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width))


def detect_layout(rows: Sequence[RawRow], header_line: int | None) -> TableLayout:
    non_empty_rows = strip_units_if_no_numbers([row for row in rows if any(map(str.strip, row.cells))])
    rows, preceding_blocks = _select_table_block(non_empty_rows, header_line)
    sample_rows = sample_data_rows([row for row in rows if row.line_number > (header_line or 0)])
    if not sample_rows and header_line:
        raise ValueError(f"There are no numbers below line {header_line}, so it cannot be the header.")
    if not sample_rows:
        raise ValueError("No column holds numbers to cluster." if len(rows) > 1 else "There are no rows of data.")
    classifier = _RowClassifier(rows, sample_rows)
    if header_line is None:
        header = _find_header(rows, classifier)
    else:
        header = next((row for row in rows if row.line_number == header_line), None)
        if header_line and header is None:
            raise ValueError(f"Line {header_line} is empty, so it cannot be the header.")
    groups: dict[int, str] = {}
    if header is None:
        top = first = next(row for row in rows if classifier.is_data_candidate(row))
        units = None
    else:
        header, groups = _join_header_rows(non_empty_rows, header, classifier, may_advance=header_line is None)
        below = [row for row in rows if row.line_number > header.line_number]
        if not below:
            raise ValueError("There are no rows of data.")
        units = _find_units(below, classifier)
        top, first = header, below[0 if units is None else below.index(units) + 1]
    skipped_lines = tuple(
        row.line_number for row in non_empty_rows if row.line_number < top.line_number and row.has_number
    )
    if units is not None:
        skipped_lines += tuple(row.line_number for row in rows if top.line_number < row.line_number < units.line_number)
    is_header_ambiguous = (
        header_line is None
        and header is not None
        and classifier.is_numeric_header(header)
        and not classifier.is_evenly_spaced(header)
    )
    return TableLayout(
        header,
        units,
        first.line_number,
        sample_rows,
        classifier.numeric_columns,
        preceding_blocks,
        skipped_lines,
        is_header_ambiguous,
        groups,
    )


def _find_units(rows: list[RawRow], classifier: _RowClassifier) -> RawRow | None:
    """Return the row of units at the start of `rows`. Mastodon and TrackMate put rows of short names before it."""
    for row in rows[:-1][: MAX_ALIAS_ROWS + 1]:
        if classifier.is_units_row(row):
            return row
        if row.has_number or classifier.count_text_cells(row) < 2:
            break
    return None


def strip_units_if_no_numbers(rows: list[RawRow]) -> list[RawRow]:
    """Reduce cells such as "12 mm" to their numbers, if there is no plain number from which to detect the table."""
    if any(row.has_number for row in rows[len(rows) // 2 :]):
        return rows
    return [RawRow(row.line_number, [(split_unit(cell) or [cell])[0] for cell in row.cells]) for row in rows]


def _join_header_rows(
    rows: Sequence[RawRow], header: RawRow, classifier: _RowClassifier, may_advance: bool
) -> tuple[RawRow, dict[int, str]]:
    """Return the names and `TableLayout.column_groups`, where `header` is one of two rows of merged header cells.

    A cell that spans both rows is stored in the upper one, and a group's name only above its first column.
    """
    rows_by_line = {row.line_number: row for row in rows}
    upper, lower = rows_by_line.get(header.line_number - 1), header
    below = rows_by_line.get(header.line_number + 1)
    if may_advance and below is not None and classifier.is_subheader_row(header, below):
        upper, lower = header, below
    if upper is None or len(upper.non_empty_cells) < 2 or len(upper.cells) != len(lower.cells):
        return header, {}
    pairs = [(top.strip(), bottom.strip()) for top, bottom in zip(upper.cells, lower.cells, strict=True)]
    spans: list[str] = []
    for top, _ in pairs:
        spans.append(top or (spans[-1] if spans else ""))
    if not any(left == span != "" and name for (left, span), (_, name) in zip(pairwise(spans), pairs[1:], strict=True)):
        return header, {}
    name_counts = Counter(name for _, name in pairs)
    groups = {
        index: spans[index] for index, (_, name) in enumerate(pairs) if name and name_counts[name] > 1 and spans[index]
    }
    cells = [bottom if bottom.strip() else top for top, bottom in zip(upper.cells, lower.cells, strict=True)]
    return RawRow(lower.line_number, cells), groups


def _select_table_block(rows: list[RawRow], header_line: int | None) -> tuple[list[RawRow], list[TableBlock]]:
    """Return the rows of the table with this header, or else of the longest, and the tables above that."""
    blocks = split_blocks([row for row in rows if row.line_number >= (header_line or 0)])
    block_index = max(range(len(blocks)), key=lambda index: blocks[index].row_count) if header_line is None else 0
    stop = blocks[block_index + 1].first_line if blocks[block_index + 1 :] else math.inf
    return [row for row in rows if blocks[block_index].first_line <= row.line_number < stop], blocks[:block_index]


class _RowClassifier:
    """Classifies rows as data, header or units, by their cells in the numeric columns of `sample_rows`."""

    def __init__(self, rows: Sequence[RawRow], sample_rows: list[RawRow]) -> None:
        self.rows, self.sample_rows = rows, sample_rows
        self.width = find_modal_width(sample_rows)
        number_counts = Counter(
            index
            for row in sample_rows
            for index, cell in enumerate(row.cells[:MAX_INSPECTED_CELLS])
            if is_number(cell)
        )
        text_counts = Counter(
            index
            for row in sample_rows
            for index, cell in enumerate(row.cells[:MAX_INSPECTED_CELLS])
            if is_text_cell(cell)
        )
        self.numeric_columns = [
            index
            for index in sorted(number_counts)
            if number_counts[index] >= text_counts[index] and index < self.width
        ] or sorted(number_counts)
        self.median_number_count = max(median_low(self.count_numbers(row) for row in sample_rows), 1)
        self.median_non_empty_count = median_low(len(row.non_empty_cells) for row in sample_rows)

    def _get_numeric_column_cells(self, row: RawRow) -> list[str]:
        return [row.cells[index] for index in self.numeric_columns if index < len(row.cells)]

    def count_numbers(self, row: RawRow) -> int:
        return sum(map(is_number, self._get_numeric_column_cells(row)))

    def count_text_cells(self, row: RawRow) -> int:
        return sum(map(is_text_cell, self._get_numeric_column_cells(row)))

    def is_data_row(self, row: RawRow) -> bool:
        return (
            self.count_numbers(row) >= self.median_number_count
            and 2 * len(row.non_empty_cells) > self.median_non_empty_count
        )

    def is_data_candidate(self, row: RawRow) -> bool:
        if self.is_data_row(row):
            return True
        return len(row.cells) == self.width and (
            self.count_numbers(row) > self.count_text_cells(row) or self._is_missing_value_row(row)
        )

    def _is_missing_value_row(self, row: RawRow) -> bool:
        return not self.count_text_cells(row) and any(map(str.strip, self._get_numeric_column_cells(row)))

    def is_header_row(self, row: RawRow) -> bool:
        """Return whether a row has more text cells than numbers in the numeric columns."""
        text_count = self.count_text_cells(row)
        # R writes no header cell for its row labels, so the names are shifted left by one.
        is_shifted = len(row.cells) == self.width - 1 and all(map(is_text_cell, row.cells))
        return is_shifted or text_count > self.count_numbers(row)

    def is_subheader_row(self, upper: RawRow, lower: RawRow) -> bool:
        """Return whether `lower` has different names in adjacent numeric columns under one cell of `upper`."""
        if len(upper.cells) != len(lower.cells) or self.is_units_row(lower):
            return False
        if lower.has_number:
            return _has_repeated_subheaders(upper, lower)
        return any(
            upper.cells[left].strip()
            and not upper.cells[right].strip()
            and lower.cells[left] != lower.cells[right]
            and all(map(is_text_cell, lower.cells[left : right + 1]))
            for left, right in pairwise(self.numeric_columns)
            if right == left + 1 < len(upper.cells)
        )

    def is_units_row(self, row: RawRow) -> bool:
        # Dashes mean "no unit", or form a horizontal rule below the header.
        if not "".join(row.cells).strip("-=_ "):
            return True
        text_cells = [cell for cell in self._get_numeric_column_cells(row) if is_text_cell(cell)]
        return not row.has_number and 2 * sum(map(is_unit, text_cells)) > len(text_cells)

    def _parse_with_following_rows(self, row: RawRow) -> tuple[Floats, Floats] | None:
        """Return a row's numbers, and those of the sampled rows below it, if there are enough to compare."""
        numeric = [index for index in self.numeric_columns if index < len(row.cells) and row.cells[index].strip()]
        # Include the adjacent rows, or the first row of a file sorted by cluster would look like an outlier.
        others = [other for other in self.rows if other.line_number > row.line_number][:MIN_ROWS_TO_COMPARE]
        others += [other for other in self.sample_rows if others and other.line_number > others[-1].line_number]
        try:
            row_values = np.array([float(row.cells[index]) for index in numeric])
            below = np.array([[float(other.cells[index]) for index in numeric] for other in others])
        except ValueError, IndexError:
            return None
        has_enough_values = len(row_values) >= 2 and len(below) >= MIN_ROWS_TO_COMPARE
        return (
            (row_values, below)
            if has_enough_values and max(np.abs(row_values).max(), np.abs(below).max()) < MAX_COMPARABLE_MAGNITUDE
            else None
        )

    def is_range_index_header(self, row: RawRow) -> bool:
        """Return whether a row is the header 0, 1, 2 that pandas writes for unnamed columns."""
        compared = self._parse_with_following_rows(row)
        if compared is None or row.non_empty_cells != [str(count) for count in range(len(row.non_empty_cells))]:
            return False
        return not row.cells[0] or bool((compared[1] % 1 != 0).any(axis=1).all())

    def is_numeric_header(self, row: RawRow) -> bool:
        """Return whether a row holds years or wavelengths: monotonic numbers, each far from those below it."""
        if (compared := self._parse_with_following_rows(row)) is None:
            return False
        row_values, below = compared
        is_monotonic = abs(np.sign(np.diff(row_values)).sum()) == len(row_values) - 1
        is_outlier = (np.abs(row_values - below.mean(axis=0)) > OUTLIER_RANGE_FACTOR * np.ptp(below, axis=0)).all()
        return bool(is_monotonic and is_outlier) and (len(row.non_empty_cells) > 2 or self.is_evenly_spaced(row))

    def is_evenly_spaced(self, row: RawRow) -> bool:
        compared = self._parse_with_following_rows(row)
        steps = np.zeros(1) if compared is None else np.diff(compared[0])
        return bool(np.allclose(steps, steps[0]) and (len(steps) > 1 or steps[0] == 1))


def _has_repeated_subheaders(upper: RawRow, lower: RawRow) -> bool:
    """Return whether `lower` repeats its cells, such as replicates 1, 2, 3, under several groups in `upper`."""
    starts = [index for index, cell in enumerate(upper.cells) if cell.strip()]
    spans = (
        RawRow(lower.line_number, lower.cells[start:stop]).non_empty_cells
        for start, stop in pairwise([*starts, len(upper.cells)])
    )
    groups = [members for members in spans if len(members) > 1]
    return len(groups) > 1 and all(members == groups[0] and len(set(members)) == len(members) for members in groups)


def _find_header(rows: Sequence[RawRow], classifier: _RowClassifier) -> RawRow | None:
    first = _find_first_data_row(rows, classifier)
    above = [index for index in range(first) if classifier.is_header_row(rows[index])]
    if not above:
        top = next(
            (row for row in rows[:first] if len(row.non_empty_cells) >= max(classifier.median_non_empty_count - 1, 2)),
            rows[first],
        )
        # As in id,400,410: a text cell above a numeric column, followed by numeric names.
        has_text_label = (
            classifier.count_text_cells(top) > 0
            and len(top.cells) == classifier.width
            and re.fullmatch(r"\D+", top.cells[0])
        )
        return (
            top
            if (has_text_label and is_text_cell(top.cells[0]))
            or classifier.is_range_index_header(top)
            or classifier.is_numeric_header(top)
            else None
        )
    # Of adjacent title, group, name and unit rows, the header is the last with the most distinct cells.
    adjacent_rows = [rows[above.pop()]]
    while above and rows[above[-1]].line_number == adjacent_rows[0].line_number - 1:
        adjacent_rows.insert(0, rows[above.pop()])
    # Below a row with as many non-empty cells, exclude units rows, and data rows (any number, or only one text cell).
    candidates = adjacent_rows[:1] + [
        row
        for row in adjacent_rows[1:]
        if not row.has_number
        and (
            len(row.non_empty_cells) > len(adjacent_rows[0].non_empty_cells)
            or (classifier.count_text_cells(row) > 1 and not classifier.is_units_row(row))
        )
    ]
    best = max(
        reversed(candidates), key=lambda row: (row.trimmed_width <= classifier.width, len(set(row.non_empty_cells)))
    )
    if len(best.non_empty_cells) == 1 and classifier.median_non_empty_count > 2:
        return None
    return best


def _find_first_data_row(rows: Sequence[RawRow], classifier: _RowClassifier) -> int:
    """Return the index of the first complete data row that is not part of a short block above the table."""
    first = next((index for index, row in enumerate(rows) if classifier.is_data_row(row)), 0)
    for index in range(first + 1, min(len(rows) // 2 + 1, len(rows) - 1)):
        row = rows[index]
        if (
            row.line_number > rows[index - 1].line_number + 1
            and classifier.is_header_row(row)
            and len(row.non_empty_cells) >= classifier.median_non_empty_count
        ):
            has_earlier_header = any(
                len(other.non_empty_cells) >= len(row.non_empty_cells) and classifier.is_header_row(other)
                for other in rows[:first]
            )
            if not has_earlier_header and classifier.is_data_row(rows[index + 1]):
                return index + 1
    return first
