"""The default role of each column of a newly opened table."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Floats
from modescope.engine.data.classes import compute_class_name_mask
from modescope.engine.data.column_names import is_error_name, is_error_of, normalise_name, split_name_and_unit
from modescope.engine.data.positions import CoordinateSystem, find_position_columns, is_spatial_axis, parse_axis
from modescope.engine.data.table import IDENTIFIER_PATTERN, Column, Role, Table

# These patterns match normalized names.
_CLASS_NAME = re.compile(
    r"(.+ )?(class|label)(e?s)?( (id|name|no))?|(true |cell )?type"
    r"|species|target|group|category|variety|cultivar|diagnosis|(ground )?truth|gt"
)
_RESULT_NAME = re.compile(r"(cluster|outlier|edited)( id| \d+)?")
_COUNTER_NAME = re.compile(
    r"(.+ )?(id|uid|idx|identifier|frame)|id .+|index|row ?names?|unnamed \d+|year|month|date|#|slice|channel"
    r"|(frame|row|sample|subject|patient|trial|run|track|case|item|record|serial|image|object)"
    r" (no|nr|num|number|index|#)"
    r"|subject|patient|participant|trial|replicate|batch"
)
_SERIAL_NAME = re.compile(r"(.+ )?(no|nr|num|number|index|key)|row|obs|sample|case|record|point")
_TIME_NAME = re.compile(r"(date ?)?time( ?stamp)?|date")

# More distinct values than this are names or measurements, not classes that one would compare clusters with.
MAX_CLASSES = 50
# Labels with more distinct values than this fraction of the rows identify rows, even if a few repeat.
MAX_DISTINCT_FRACTION = 0.9
# Integers under an uninformative name are class codes only if there are this many rows for each value.
MIN_ROWS_PER_CODE = 5
# Shorter sequences such as 1, 2, 3 occur by chance in tables typed by hand.
MIN_SEQUENCE_LENGTH = 5
# Columns are dropped, the sparsest first, until this fraction of the rows has a number in all that remain.
MIN_COMPLETE_FRACTION = 0.5
# Lengths of one object differ in spread by a factor of three or four. An order of magnitude means other units.
MAX_SPREAD_RATIO = 10
# A region of a map or an image can be long and thin, so spatial axes may differ far more.
MAX_SPATIAL_SPREAD_RATIO = 100
SPREAD_SAMPLE_SIZE = 100_000


def suggest_roles(table: Table, declared: Mapping[int, Role] | None = None) -> tuple[Role, ...]:
    """Return a role for each column. `declared` holds those that the file states, by column index."""
    roles = dict(declared or {})
    undeclared = {index: column for index, column in enumerate(table.columns) if index not in roles}
    numbers = {index: column.numbers for index, column in undeclared.items() if column.numbers is not None}
    measured = [index for index in numbers if not is_metadata(undeclared[index], index)] or list(numbers)
    labels = [index for index, column in undeclared.items() if _is_label(column)]
    measured = [index for index in measured if index not in labels] or measured
    measured = _exclude_errors(table, _exclude_r_row_numbers(table, measured))
    if Role.CLASS not in roles.values():
        classes = [index for index in labels if index not in measured and has_repeated_labels(undeclared[index])][-1:]
        classes = classes or _find_coded_classes(undeclared, measured) or _find_text_classes(undeclared)
        roles |= dict.fromkeys(classes, Role.CLASS)
    measured = [index for index in measured if index not in roles]
    varying = [index for index in measured if np.fmin.reduce(numbers[index]) < np.fmax.reduce(numbers[index])]
    if len(varying) >= 2:
        measured = varying
    # The other numbers of a table with a position describe what lies there.
    position = find_position_columns({index: undeclared[index] for index in measured})
    coordinates = _select_complete_columns({index: numbers[index] for index in position or measured})
    roles |= dict.fromkeys(coordinates, Role.COORDINATE)
    return tuple(roles.get(index, Role.PASSTHROUGH) for index in range(len(table.columns)))


def have_different_units(columns: Sequence[Column]) -> bool:
    """Return whether `columns` are in different units, judging by their names or else by their spreads."""
    # The units of longitude and latitude may be written differently: °E and °N.
    if all((axis := parse_axis(column.name)) and axis.system is CoordinateSystem.GEOGRAPHIC for column in columns):
        return False
    units = [split_name_and_unit(column.name)[1] for column in columns]
    if len(set(units) - {None}) > 1:
        return True
    if None not in units:
        return False
    spreads = [
        spread for column in columns if column.numbers is not None and (spread := _measure_spread(column.numbers))
    ]
    max_ratio = (
        MAX_SPATIAL_SPREAD_RATIO if all(is_spatial_axis(column.name) for column in columns) else MAX_SPREAD_RATIO
    )
    return len(spreads) > 1 and max(spreads) > max_ratio * min(spreads)


def _measure_spread(numbers: Floats) -> float:
    """Return the range from the 5th to the 95th percentile, which a few outliers do not change."""
    raise_if_cancelled()
    sample = _drop_nan(numbers[:: len(numbers) // SPREAD_SAMPLE_SIZE + 1])
    if not len(sample):
        return 0.0
    low, high = np.quantile(sample, [0.05, 0.95], method="nearest")
    return float(high) - float(low)


def _drop_nan(numbers: Floats) -> Floats:
    return numbers[~np.isnan(numbers)]


def get_integers(column: Column) -> Floats | None:
    """Return the column's numbers without NaN if all are integers, or else None."""
    if column.numbers is None or (np.floor(column.numbers[:100]) < column.numbers[:100]).any():
        return None
    numbers = _drop_nan(column.numbers)
    return numbers if len(numbers) and (np.floor(numbers) == numbers).all() else None


def _matches_name(column: Column, pattern: re.Pattern[str]) -> bool:
    return pattern.fullmatch(normalise_name(column.name)) is not None


def _is_sequence(numbers: Floats) -> bool:
    return len(numbers) >= MIN_SEQUENCE_LENGTH and bool((numbers[1:] == numbers[:-1] + 1).all())


def is_metadata(column: Column, index: int) -> bool:
    """Return whether a numeric column counts, identifies or dates the rows, rather than measuring them."""
    raise_if_cancelled()
    assert column.numbers is not None
    if is_spatial_axis(column.name):
        return False
    if _matches_name(column, _TIME_NAME) and (column.numbers[1:] >= column.numbers[:-1]).all():
        return True
    has_blank_heading = column.raw_header is not None and not column.raw_header.strip()
    # A few numbers with no heading are statistics that were typed beside the table.
    if has_blank_heading and np.isnan(column.numbers).mean() > MIN_COMPLETE_FRACTION:
        return True
    numbers = get_integers(column)
    if numbers is None:
        return False
    if _matches_name(column, _COUNTER_NAME) or _matches_name(column, _RESULT_NAME):
        return True
    if column.cells is not None and column.cells.str.contains(IDENTIFIER_PATTERN).any():
        return True
    if _is_sequence(numbers) and (index == 0 or numbers[0] <= 1):
        return True
    # R and pandas give their row labels no heading.
    if has_blank_heading and (index == 0 or (len(numbers) >= MIN_SEQUENCE_LENGTH and (np.diff(numbers) > 0).all())):
        return True
    return _matches_name(column, _SERIAL_NAME) and len(np.unique(numbers)) == len(numbers)


def _exclude_r_row_numbers(table: Table, indices: list[int]) -> list[int]:
    """Drop the row numbers that R's read.csv names X, unless an unpaired y or Y makes them an axis."""
    names = set(table.names)
    if "X" not in names or "Y" in names or ("y" in names and "x" not in names) or len(indices) <= 2:
        return indices
    index = table.names.index("X")
    numbers = table.columns[index].numbers
    is_row_number = numbers is not None and _is_sequence(numbers)
    return [other for other in indices if other != index or not is_row_number]


def _exclude_errors(table: Table, indices: list[int]) -> list[int]:
    """Drop the columns of measurement errors. One that names no other column stays if under two would remain."""
    names = {index: normalise_name(table.columns[index].name) for index in indices}
    quantities = set(names.values())
    indices = [index for index in indices if not is_error_of(names[index], quantities)]
    measurements = [index for index in indices if not is_error_name(names[index])]
    return measurements if len(measurements) >= 2 else indices


def _is_label(column: Column) -> bool:
    """Return whether a column is named like a class, and holds integers or text. It may still identify the rows."""
    return _matches_name(column, _CLASS_NAME) and (column.numbers is None or get_integers(column) is not None)


def has_repeated_labels(column: Column) -> bool:
    """Return whether a column's values group the rows, rather than identifying each one."""
    raise_if_cancelled()
    if column.numbers is not None:
        numbers = _drop_nan(column.numbers)
        label_count, distinct_count = len(numbers), len(np.unique(numbers))
    else:
        cells = column.get_texts().drop_nulls().str.strip_chars()
        cells = cells.filter(compute_class_name_mask(cells))
        label_count, distinct_count = len(cells), cells.n_unique()
    return 0 < distinct_count <= min(MAX_DISTINCT_FRACTION * label_count, max(MAX_CLASSES, label_count / 2))


def _has_class_codes(column: Column) -> bool:
    """Return whether a column holds a few codes such as 0, 1, 2, or −1 and 1."""
    numbers = get_integers(column)
    if numbers is None or not -1 <= numbers.min() <= 1 or numbers.max() > MAX_CLASSES:
        return False
    codes = np.unique(numbers)
    return 2 <= len(codes) <= len(numbers) / MIN_ROWS_PER_CODE and codes[-1] - codes[0] <= len(codes)


def _find_coded_classes(columns: Mapping[int, Column], measured: list[int]) -> list[int]:
    """Return the last or the first column if it alone holds codes."""
    coded = [index for index in measured if _has_class_codes(columns[index])]
    is_outermost = len(measured) > 2 and coded in (measured[-1:], measured[:1])
    # Beside x1 and x2, y is the outcome. Beside x, it is an axis.
    if is_outermost and coded[0] not in find_position_columns({index: columns[index] for index in measured}):
        return coded
    return []


def _list_categories(column: Column) -> list[str]:
    """Return the distinct values of a text column, at most MAX_CLASSES + 1 of them."""
    raise_if_cancelled()
    categories = column.get_texts().unique().drop_nulls().str.strip_chars().unique()
    return categories.filter(compute_class_name_mask(categories)).head(MAX_CLASSES + 1).to_list()


def _find_text_classes(columns: Mapping[int, Column]) -> list[int]:
    """Return the columns of a few repeated strings: two if they can be crossed, or else the last."""
    category_counts = {}
    for index, column in columns.items():
        if column.numbers is None and not _matches_name(column, _RESULT_NAME):
            categories = _list_categories(column)
            is_date = all(re.match(r"\d+[-/.:]\d+", category) for category in categories)
            if 2 <= len(categories) <= min(MAX_CLASSES, len(column) / 2) and not is_date:
                category_counts[index] = len(categories)
    can_cross = len(category_counts) == 2 and np.prod(list(category_counts.values())) <= MAX_CLASSES
    return list(category_counts) if can_cross else list(category_counts)[-1:]


def _select_complete_columns(numbers: Mapping[int, Floats]) -> list[int]:
    """Return the columns with the fewest NaNs, as many as leave MIN_COMPLETE_FRACTION of the rows complete."""
    valid = {index: ~np.isnan(column) for index, column in numbers.items()}
    selected: list[int] = []
    complete = np.ones(1, dtype=np.bool_)
    for index in sorted(valid, key=lambda index: -np.count_nonzero(valid[index])):
        remaining = complete & valid[index]
        min_count = MIN_COMPLETE_FRACTION * np.count_nonzero(valid[selected[0]]) if len(selected) >= 2 else 1
        if np.count_nonzero(remaining) >= min_count:
            selected.append(index)
            complete = remaining
    return selected
