"""Detection of the cell separator of delimited text."""

import re
from contextlib import suppress
from dataclasses import dataclass

from modescope.engine.files.read_options import SEPARATORS
from modescope.engine.files.text.layout import find_modal_width, sample_data_rows, strip_units_if_no_numbers
from modescope.engine.files.text.number_parsing import is_number
from modescope.engine.files.text.splitting import iter_records
from modescope.engine.files.text.table_blocks import MAX_INSPECTED_CELLS, RawRow

# A few rows may be short, or hold an extra separator.
MIN_MODAL_WIDTH_FRACTION = 0.7


@dataclass(frozen=True)
class _SeparatorCandidate:
    """Statistics of the sampled rows when split at one separator."""

    name: str
    width: int
    modal_width_fraction: float
    non_numeric_cells: list[str]
    has_header: bool
    """Whether an earlier non-numeric row has as many cells."""
    mean_numeric_length: float
    """The mean number of characters per row that are in numeric cells."""


def split_head_rows(head: str, separator: str) -> list[RawRow]:
    """Split the start of a text, as far as it can be split."""
    rows = []
    with suppress(ValueError):
        for line, cells in iter_records(head, SEPARATORS[separator]):
            rows.append(RawRow(line, cells))
    return rows


def detect_separator(head: str) -> str:
    """Return the name of the separator that gives rows of one length with numbers in them."""
    candidates = {name: candidate for name in SEPARATORS if (candidate := _evaluate_separator(head, name))}
    consistent = [
        candidate for candidate in candidates.values() if candidate.modal_width_fraction >= MIN_MODAL_WIDTH_FRACTION
    ]
    non_whitespace = [candidate for candidate in consistent if not SEPARATORS[candidate.name].startswith(" ")]
    # A tie goes to the first candidate, because commas are the most likely to have another meaning.
    best = max(
        non_whitespace, key=lambda candidate: (candidate.has_header, candidate.mean_numeric_length), default=None
    )
    best = best or next(iter(consistent or candidates.values()), None)
    if best is None:
        return "none"
    spaces, wide = candidates.get("spaces"), candidates.get("wide-spaces")
    if spaces is None:
        return best.name
    # Cells such as “New York” hold single spaces, but two numbers are never one cell.
    if best is spaces or best is wide:
        has_multiword_cells = wide is not None and wide.modal_width_fraction == 1 and not _has_unsplit_numbers(wide)
        return (
            "wide-spaces"
            if has_multiword_cells and wide and (spaces.modal_width_fraction < 1 or spaces.width > wide.width)
            else "spaces"
        )
    # Tabs may be doubled to align columns, and the commas of 1,5 2,5 are decimal separators.
    if spaces.modal_width_fraction == 1 and not any(SEPARATORS[best.name] in cell for cell in spaces.non_numeric_cells):
        doubled_tabs = best.name == "tab" and best.modal_width_fraction < 1
        if doubled_tabs or (
            best.name == "comma"
            and len(best.non_numeric_cells) > 0
            and not best.has_header
            and not _has_quoted_cells(head)
        ):
            return "spaces"
    return best.name


def _evaluate_separator(head: str, name: str) -> _SeparatorCandidate | None:
    if name == "none" or not any(character in head for character in (SEPARATORS[name], "\t")):
        return None
    rows = strip_units_if_no_numbers(split_head_rows(head, name))
    sample_rows = sample_data_rows(rows)
    # A separator that occurs only in a title or a note finds numbers in few of the lines that have digits.
    if not sample_rows or find_modal_width(sample_rows) < 2 or not _is_separator_frequent(sample_rows, rows):
        return None
    width = find_modal_width(sample_rows)
    modal_width_fraction = sum(len(row.cells) == width for row in sample_rows) / len(sample_rows)
    cells = [(cell, is_number(cell)) for row in sample_rows for cell in row.cells[:MAX_INSPECTED_CELLS]]
    above = [row for row in rows if row.line_number < sample_rows[0].line_number and len(row.cells) == width]
    has_header = any(not any(map(is_number, row.cells[:MAX_INSPECTED_CELLS])) for row in above[:1])
    length = sum(len(cell.strip()) for cell, number in cells if number) / len(sample_rows)
    return _SeparatorCandidate(
        name, width, modal_width_fraction, [cell for cell, number in cells if not number], has_header, length
    )


def _is_separator_frequent(sample_rows: list[RawRow], rows: list[RawRow]) -> bool:
    later = [
        row for row in rows if row.line_number >= sample_rows[0].line_number and re.search(r"\d", "".join(row.cells))
    ]
    return 2 * sum(len(row.cells) > 1 for row in later) >= len(later)


def _has_unsplit_numbers(candidate: _SeparatorCandidate) -> bool:
    return any(sum(map(is_number, cell.split())) > 1 for cell in candidate.non_numeric_cells)


def _has_quoted_cells(head: str) -> bool:
    return ',"' in head or '",' in head
