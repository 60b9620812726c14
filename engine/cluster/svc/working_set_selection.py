"""Working set selection by spatial groups, since the worst violators would all lie in one local minimum of f."""

import numpy as np

from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.parallel_arrays import find_rows_where
from modescope.engine.core.simd_blocks import BLOCK_SIZE
from modescope.engine.core.types import Floats, Indices, Mask, Points

# A group is a block of consecutive points, extended by those within this radius, up to this size.
_GROUP_RADIUS, _MAX_GROUP_SIZE = 0.5, 1024
# Each group contributes its free points, and at least this many more from each bound.
_MIN_SELECTED_PER_BOUND = 4
# Up to this many coordinates, a round's call overhead exceeds what selection saves, so every point is selected.
_MAX_SELECT_ALL_COORDINATES = 8000


def select_working_set(
    points: Points, upper_bounds: Floats, beta: Floats, kernel_sums: Floats, floor: float, ceiling: float
) -> Indices:
    """Return the free points, the highest of the bounded ones above `floor`, and the lowest others under `ceiling`."""
    if points.size <= _MAX_SELECT_ALL_COORDINATES:
        return np.arange(len(points))

    def select_slice(part: slice) -> Mask:
        is_selected = np.empty(len(beta[part]), dtype=np.bool_)
        _mark_selected(points[part], upper_bounds[part], beta[part], kernel_sums[part], floor, ceiling, is_selected)
        return is_selected

    return find_rows_where(len(points), select_slice)


@jit_inline
def _is_within_group_radius(points: Points, a: int, b: int) -> bool:
    squared_distance = 0.0
    for axis in range(points.shape[1]):
        squared_distance += (points[a, axis] - points[b, axis]) ** 2
    return squared_distance < _GROUP_RADIUS**2


@jit_no_alloc
def _mark_selected(
    points: Points,
    upper_bounds: Floats,
    beta: Floats,
    kernel_sums: Floats,
    floor: float,
    ceiling: float,
    is_selected: Mask,
) -> None:
    stop = 0
    while stop < len(beta):
        start, free_count, nonzero_count = stop, 0, 0
        while stop < min(start + _MAX_GROUP_SIZE, len(beta)) and (
            stop - start < BLOCK_SIZE or _is_within_group_radius(points, start, stop)
        ):
            is_selected[stop] = 0 < beta[stop] < upper_bounds[stop]
            free_count, nonzero_count, stop = free_count + is_selected[stop], nonzero_count + (beta[stop] > 0), stop + 1
        for _ in range(_MIN_SELECTED_PER_BOUND + free_count + min(nonzero_count, stop - start - nonzero_count) // 8):
            low, high, lowest, highest = -1, -1, ceiling, floor
            for i in range(start, stop):
                if not is_selected[i]:
                    if beta[i] > 0:
                        if kernel_sums[i] > highest:
                            high, highest = i, kernel_sums[i]
                    elif kernel_sums[i] < lowest:
                        low, lowest = i, kernel_sums[i]
            if max(low, high) < 0:
                break
            is_selected[low if low >= 0 else high] = is_selected[high if high >= 0 else low] = True
