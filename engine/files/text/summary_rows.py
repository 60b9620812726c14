"""Finding rows that hold sums, means or other statistics of a table's other rows, from their values.

A data row can equal such a statistic by coincidence. A row is therefore a summary only if the estimated probability of
the coincidence is negligible, which depends on its digits, its distance from the data, its label and its position.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Floats, Indices, Mask
from modescope.engine.data.table import Column, Table
from modescope.engine.files.text.number_parsing import is_text_cell

# Totals, averages and notes below a table take up no more rows than this.
MAX_FOOTER_ROWS = 8
# Below the first probability a row is excluded. Below the second it is kept, and reported.
MAX_SUMMARY_PROBABILITY, MAX_SUSPECT_PROBABILITY = 1e-5, 2e-3
# Factors on the probability. A label is nearly conclusive, so that a short group's subtotal is found too.
LABEL_FACTOR, BLANK_LINE_FACTOR, BLANK_LABEL_FACTOR, EXTRA_DIGITS_FACTOR = 3e-5, 0.001, 0.01, 0.1
# A labelled summary may also hold a ratio or a group's number, which is no statistic of its column.
MISMATCH_FACTOR = 100
# The third of three unlabelled rows is too often the sum of the others by design.
MIN_SUMMARIZED_ROWS = 3
# Above the footer, only this many leading columns are searched for a label or a sum.
LEADING_COLUMNS = 3
# Each candidate above the footer costs a pass over the rows. These bound the passes, and the rows of all passes.
MAX_CANDIDATES, MAX_SCANNED_ROWS = 2000, 50_000_000
RESOLUTION_SAMPLE_SIZE = 50
# In units of the last decimal: four standard deviations of a uniform rounding error.
MAX_ROUNDING_ERROR = 4 / math.sqrt(12)
# Small integers are counts, not rounded measurements: 5 is not the sum of 1, 2 and 3.
MAX_RELATIVE_ROUNDING_ERROR = 0.05
RELATIVE_TOLERANCE = 1e-9
# The squares of larger numbers overflow.
MAX_MAGNITUDE = 1e100

_SUMMARY_LABEL = (
    r"(?i)(?:^|\P{L})(?:(?:sub|grand)?tota(?:ls?|le|al|ux)|sum(?:s|me|ma)?|suma|som(?:me|ma|a)?|gesamt\p{L}*|ergebnis"
    r"|zwischensumme|razem|итого|всего|сумма|合计|总计|合計|総計|小计|小計|합계|all|overall|Σ"
    r"|means?|averages?|avg|mittel(?:wert)?|durchschnitt|moyenne|m[eé]dia|promedio|gemiddelde|среднее|平均值?|평균"
    r"|median|min(?:imum)?|max(?:imum)?|count|s\.?d|s\.?e\.?m?|std|st\.? ?dev\p{L}*|standard \p{L}+|var(?:iance)?|cv)"
    r"(?:\P{L}|$)"
)


class SummaryRows(NamedTuple):
    is_summary: Mask
    suspected_rows: list[int]
    """Footer rows that equal a statistic, where that may be a coincidence."""


def find_summary_rows(table: Table, lines: Indices) -> SummaryRows:
    """Return the summary rows of `table`, whose rows start on `lines` of the file."""
    search = _SummarySearch(table.columns, lines)
    suspected = []
    for row in sorted(search.candidate_rows):
        raise_if_cancelled()
        if search.is_summary[row]:
            continue
        probabilities = search.match_block(row)
        if search.is_significant(row, probabilities):
            # A data row of zeros matches the minimum, and does not change the sum that follows it.
            is_weak = probabilities[0] > MAX_SUSPECT_PROBABILITY
            if not (is_weak and search.is_significant(row + 1, search.match_block(row + 1))):
                search.is_summary[row : row + len(probabilities)] = True
        elif row + len(probabilities) == len(lines) and _combine_probabilities(probabilities) < MAX_SUSPECT_PROBABILITY:
            suspected.append(row)
    return SummaryRows(search.is_summary, suspected)


def _combine_probabilities(probabilities: list[float]) -> float:
    """Return a block's probability. It is no product, because the rows of one cluster match the same statistic."""
    return min(probabilities, default=1.0)


def _get_decimal_unit(value: float) -> float:
    """Return the value of the last decimal in the shortest text of `value`, or 1 for an integer."""
    return 10.0 ** -len(np.format_float_positional(value).partition(".")[2])


class _ColumnStatistics:
    """The statistics of one column over the rows that a candidate may summarize."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.sum = float(values.sum())
        self.mean = self.sum / len(values)

    @cached_property
    def decimal_unit(self) -> float:
        return min(map(_get_decimal_unit, self.values[:RESOLUTION_SAMPLE_SIZE]))

    def find_sum_or_mean(self, value: float) -> float | None:
        """Return the one that `value` equals, given that a spreadsheet rounds the text of every cell that it saves."""
        root_count = math.sqrt(len(self.values))
        for statistic, factor in (self.sum, root_count), (self.mean, 1 / root_count):
            max_error = MAX_ROUNDING_ERROR * factor
            error = abs(value - statistic) - RELATIVE_TOLERANCE * abs(value) - _get_decimal_unit(value) / 2
            if error <= 0:
                return statistic
            if error < max_error and error < max_error * self.decimal_unit:
                magnitude = float(np.abs(self.values).sum()) * factor / root_count
                if error < MAX_RELATIVE_ROUNDING_ERROR * magnitude:
                    return statistic
        return None

    def estimate_match_probability(self, value: float, is_labelled: bool) -> float | None:
        """Return the probability that a data value is this close to a statistic, or None if it equals none."""
        values = self.values
        low, lower_quartile, median, upper_quartile, high = np.quantile(values, [0, 0.25, 0.5, 0.75, 1]).tolist()
        statistic = self.find_sum_or_mean(value)
        if statistic is None:
            squares = float(np.square(values - self.mean).sum())
            variances = np.array([squares / len(values), squares / max(len(values) - 1, 1)])
            others = [
                low,
                median,
                high,
                len(values),
                *variances,
                *np.sqrt(variances),
                np.sqrt(variances[1] / len(values)),
            ]
            tolerance = _get_decimal_unit(value) / 2 + RELATIVE_TOLERANCE * abs(value)
            return 1.0 if any(abs(value - other) <= tolerance for other in others) else None
        # The centre point of a symmetric design equals the mean by construction.
        is_centre = math.isclose(value, (low + high) / 2) and not is_labelled
        if value == 0 or low == high or is_centre or (not is_labelled and value in values):
            return 1.0
        width = max(self._compute_common_divisor(value), 2 * abs(value - statistic), RELATIVE_TOLERANCE * abs(value))
        if not low <= value <= high:
            # Beyond the range, the density of a new value is taken to fall as a Cauchy distribution's does.
            return min(width * (high - low) / (value - median) / (value - median), 1.0)
        probability = min(max(width, _get_decimal_unit(value)) / max(upper_quartile - lower_quartile, width), 1.0)
        return probability * (EXTRA_DIGITS_FACTOR if _get_decimal_unit(value) < self.decimal_unit / 2 else 1)

    def _compute_common_divisor(self, value: float) -> float:
        """Return the greatest common divisor of `value` and the data, such as 10 or 0.25."""
        fractions = [Fraction(repr(number)) for number in (value, *self.values[:RESOLUTION_SAMPLE_SIZE].tolist())]
        return math.gcd(*(item.numerator for item in fractions)) / math.lcm(*(item.denominator for item in fractions))


class _ReferenceRows:
    """The data rows that a block of candidates may summarize."""

    def __init__(self, rows: slice, is_summary: Mask) -> None:
        self._rows, self._is_data = rows, ~is_summary[rows]
        self._statistics: dict[int, _ColumnStatistics | None] = {}
        self.row_count = int(np.count_nonzero(self._is_data))

    def get_statistics(self, index: int, numbers: Floats) -> _ColumnStatistics | None:
        if index not in self._statistics:
            values = numbers[self._rows]
            # One pass finds both a huge value and NaN.
            is_in_range = np.einsum("i,i", values, values) < MAX_MAGNITUDE**2
            if self.row_count < len(values) or not is_in_range:
                values = values[self._is_data & (np.abs(values) < MAX_MAGNITUDE)]
            self._statistics[index] = _ColumnStatistics(values) if len(values) > 1 else None
        return self._statistics[index]


class _SummarySearch:
    def __init__(self, columns: Sequence[Column], lines: Indices) -> None:
        row_count = len(lines)
        self._columns = columns
        self._numbers = [column.numbers for column in columns if column.numbers is not None]
        self._footer_start = max(row_count - MAX_FOOTER_ROWS, 0)
        self.is_summary = np.zeros(row_count, dtype=np.bool_)
        self._is_labelled, self._lacks_label = _classify_labels(columns, row_count)
        gaps = np.flatnonzero(np.diff(lines) > 1) + 1
        # Blank lines are no evidence in a double-spaced file.
        self._rows_after_blank_line = gaps if len(gaps) <= max(row_count / MIN_SUMMARIZED_ROWS, 1) else gaps[:0]
        marked = np.flatnonzero(self._is_labelled | self._lacks_label)
        inner = np.concatenate([marked, self._rows_after_blank_line - 1, self._rows_after_blank_line])[
            : min(MAX_CANDIDATES, MAX_SCANNED_ROWS // row_count)
        ]
        self.candidate_rows = {0, *inner.tolist(), *range(self._footer_start, row_count)}

    def is_significant(self, row: int, probabilities: list[float]) -> bool:
        """Return whether the block that starts at `row` is a summary, allowing for the number of rows tested."""
        is_expected = row >= self._footer_start or self._is_labelled[row]
        return (
            _combine_probabilities(probabilities) * (1 if is_expected else len(self.candidate_rows))
            < MAX_SUMMARY_PROBABILITY
        )

    def match_block(self, first_row: int) -> list[float]:
        """Return the coincidence probability of each consecutive row from `first_row` on that equals statistics."""
        rows = list(takewhile(self.candidate_rows.__contains__, range(first_row, first_row + MAX_FOOTER_ROWS)))
        best: list[float] = []
        for reference in self._get_references(first_row) if rows else ():
            block_rows = rows if first_row else rows[:1]
            if not any(self._has_sum_or_mean(row, reference) for row in block_rows):
                continue
            probabilities: list[float] = []
            for row in block_rows:
                starts_group = bool(probabilities) and row in self._rows_after_blank_line and row < self._footer_start
                if starts_group or (probability := self._match_row(row, reference)) is None:
                    break
                probabilities.append(probability)
            if first_row in self._rows_after_blank_line:
                probabilities = [probability * BLANK_LINE_FACTOR for probability in probabilities]
            best = min(best, probabilities, key=_combine_probabilities)
        return best

    def _get_references(self, row: int) -> list[_ReferenceRows]:
        """Return the rows above `row`: all, those since the last summary, and those since the last blank line."""
        if row == 0:
            return [_ReferenceRows(slice(1, None), self.is_summary)]
        stop = row
        while stop > 1 and self.is_summary[stop - 1]:
            stop -= 1
        starts = {
            0,
            *(np.flatnonzero(self.is_summary[:stop])[-1:] + 1).tolist(),
            *self._rows_after_blank_line[self._rows_after_blank_line < stop][-1:],
        }
        return [_ReferenceRows(slice(start, stop), self.is_summary) for start in sorted(starts)]

    def _get_values(self, row: int) -> Iterator[tuple[int, float]]:
        values = ((index, float(numbers[row])) for index, numbers in enumerate(self._numbers))
        return ((index, value) for index, value in values if abs(value) < MAX_MAGNITUDE)

    def _has_sum_or_mean(self, row: int, reference: _ReferenceRows) -> bool:
        """Test the first cells only, which rejects nearly every data row without computing quantiles."""
        for index, value in islice(self._get_values(row), LEADING_COLUMNS):
            statistics = reference.get_statistics(index, self._numbers[index])
            if statistics is not None and statistics.find_sum_or_mean(value) is not None:
                return True
        return False

    def _match_row(self, row: int, reference: _ReferenceRows) -> float | None:
        """Return the probability that a data row would match the statistics as this one does, or None for data."""
        is_labelled = bool(self._is_labelled[row])
        if not is_labelled and (reference.row_count < MIN_SUMMARIZED_ROWS or self._has_text_cells(row)):
            return None
        probabilities = []
        for index, value in self._get_values(row):
            raise_if_cancelled()
            statistics = reference.get_statistics(index, self._numbers[index])
            probability = None if statistics is None else statistics.estimate_match_probability(value, is_labelled)
            if probability is None and not is_labelled:
                return None
            probabilities.append(MISMATCH_FACTOR if probability is None else probability)
        if not probabilities:
            return None
        factor = LABEL_FACTOR if is_labelled else BLANK_LABEL_FACTOR if self._lacks_label[row] else 1
        return min(factor * math.prod(probabilities), 1.0)

    def _has_text_cells(self, row: int) -> bool:
        unparsed = (column for column in self._columns if column.numbers is None or np.isnan(column.numbers[row]))
        return any(is_text_cell(column.get_text(row)) for column in unparsed)


def _classify_labels(columns: Sequence[Column], row_count: int) -> tuple[Mask, Mask]:
    """Return masks of the rows with a label such as "Total", and of those empty in a mostly filled text column."""
    is_labelled, lacks_label = np.zeros((2, row_count), dtype=np.bool_)
    for index, column in enumerate(columns):
        start = 0 if index < LEADING_COLUMNS else max(row_count - MAX_FOOTER_ROWS, 0)
        cells = column.cells
        if cells is None or (column.numbers is not None and not np.isnan(column.numbers[start:]).any()):
            continue
        is_labelled[start:] |= cells[start:].str.contains(_SUMMARY_LABEL).fill_null(False).to_numpy()
        if start == 0 and column.numbers is None and 0 < cells.null_count() <= max(row_count / MIN_SUMMARIZED_ROWS, 1):
            lacks_label |= cells.is_null().to_numpy()
    # A word in most rows is a category of the data, as in "5 min".
    return is_labelled & (2 * np.count_nonzero(is_labelled) <= row_count + MAX_FOOTER_ROWS), lacks_label
