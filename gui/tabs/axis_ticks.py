"""Axis ranges and tick positions for the charts."""

import math
from collections.abc import Sequence

import numpy as np

from modescope.engine.core.formatting import format_significant

type Ticks = Sequence[tuple[float, str]]
type AxisRange = tuple[float, float]


def pad_range(low: float, high: float, fraction: float = 0.08) -> AxisRange:
    """Return a range with a margin. Values that differ only by rounding get the range of a constant."""
    size = max(abs(low), abs(high))
    margin = fraction * (high - low) if high - low > 1e-10 * size else 0.1 * size or 1.0
    return low - margin, high + margin


def compute_linear_ticks(low: float, high: float, max_count: int = 4, min_step: float = 0.0) -> Ticks:
    """Return round values, with as many digits as tell them apart."""
    requested_step = max((high - low) / max_count, min_step)
    decade = 10.0 ** math.floor(math.log10(requested_step))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= requested_step)
    digits = max(math.ceil(math.log10(max(abs(low), abs(high)) / step)) + 1, 4)
    values = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    return [(value, format_significant(value, digits)) for value in values.tolist()]


def compute_log_ticks(low: float, high: float, max_count: int = 6) -> Ticks:
    """Return round values for an axis that runs between these base-10 logarithms."""
    powers = range(math.floor(low), math.ceil(high) + 1)
    for factors in ((1, 2, 5), (1, 3), (1,)):
        positions = [
            position for power in powers for f in factors if low <= (position := power + math.log10(f)) <= high
        ]
        if len(positions) <= max_count:
            break
    return [
        (position, format_significant(10**position))
        for position in positions[:: -max(math.ceil(len(positions) / max_count), 1)]
    ]
