"""The exact Epanechnikov sum over a `PrefixSumIndex`, which reads only the SIMD groups near the support boundary.

Groups entirely inside the support come from prefix sums. Slowly converging trajectories query one small box repeatedly,
so the few points that may lie on the boundary for such a box are cached. In two dimensions, every z here is 0.
"""

import math

import numpy as np

from modescope.engine.core.hash_table import look_up_key
from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.simd import (
    LANE_COUNT,
    Float64x8,
    absolute,
    broadcast,
    get_lane_indices,
    load_vector,
    mask_le,
    reduce_sum,
    select_le,
    sqrt,
    store_vector,
)
from modescope.engine.core.types import Floats
from modescope.engine.density.kernels import SQUARED_SUPPORT_RADIUS
from modescope.engine.spatial.hash_grid import compute_cell_key
from modescope.engine.spatial.kdtree_queries import Workspace
from modescope.engine.spatial.prefix_sum_index import (
    BLOCK_SIDE,
    CELL_ASPECT_RATIO,
    PADDING_COORDINATE,
    PrefixSumIndex,
    clamp_from_zero,
    get_bin_index,
    get_block_origin,
    load_group_offsets,
)

# The boundary's assumed thickness, so that rounding cannot put a point on the wrong side of it.
_BOUNDARY_TOLERANCE = 1e-6
# Caching a box's boundary points costs a few sums, so it is deferred until this many visits.
_VISITS_BEFORE_CACHING = 6
# A box is as wide as a few of the steps that sampling noise causes. Like the rows, those shrink as density grows.
_MIN_BOX_SCALE, _BOX_SCALE_PER_ROW = 4.0, 0.4
# The boxes that a thread tracks, and the floats that their boundary points may fill before the cache is cleared.
_CACHE_SLOT_COUNT, _BOUNDARY_CACHE_SIZE = 2048, 1 << 18
# A workspace's float buffer holds the boundary cache, four vectors of range bounds, and the list of groups to read.
_RANGE_BOUNDS_OFFSET, _GROUP_LIST_OFFSET = _BOUNDARY_CACHE_SIZE, _BOUNDARY_CACHE_SIZE + 4 * LANE_COUNT
# A box's key, its visit count, and its range in the boundary cache. The last row holds the cache's used size.
_KEY, _VISIT_COUNT, _START, _STOP = range(4)
# For each byte, its set bits from the lowest up, and their number.
_BITS = np.arange(1 << LANE_COUNT)[:, None] >> np.arange(LANE_COUNT) & 1
_SET_BITS, _BIT_COUNTS = np.argsort(-_BITS, kind="stable").astype(np.float64), _BITS.sum(axis=1)

type Position = tuple[float, float, float]
type Moments = tuple[Float64x8, Float64x8, Float64x8, Float64x8, Float64x8]
"""The count of a set of points, and their Σ x, Σ y, Σ z and Σ ‖p‖² relative to some origin."""


def allocate_range_sum_workspace(index: PrefixSumIndex) -> Workspace:
    return np.zeros((_CACHE_SLOT_COUNT + 1, 4), np.int64), np.empty(
        ((_GROUP_LIST_OFFSET + len(index.simd_groups)) // LANE_COUNT + 2, LANE_COUNT)
    )


@jit_inline
def _translate_moments(sums: Moments, u: float, v: float, w: float) -> Moments:
    """Return the moments of the same points relative to (u, v, w)."""
    count, x, y, z, sum_squares = sums
    sum_squares += count * (u * u + v * v + w * w) - 2 * (u * x + v * y + w * z)
    return count, x - count * u, y - count * v, z - count * w, sum_squares


@jit_inline
def _add_moments(sums: Moments, addend: Moments, weight: Float64x8) -> Moments:
    (count, x, y, z, sum_squares), (a, b, c, d, e) = sums, addend
    return count + weight * a, x + weight * b, y + weight * c, z + weight * d, sum_squares + weight * e


@jit_inline
def _vectorise_moments(sums: Moments) -> Moments:
    zero = broadcast(0.0)
    return _add_moments((zero, zero, zero, zero, zero), sums, select_le(get_lane_indices(), 0.0, 1.0, 0.0))


@jit_inline
def _append_group_range(buffer: Floats, list_end: int, start: int, stop: int) -> int:
    """Append the groups from `start` to `stop` to the list, eight at a time, so that the branch is predictable."""
    store_vector(buffer, list_end, get_lane_indices() + start)
    for offset in range(LANE_COUNT, stop - start, LANE_COUNT):
        store_vector(buffer, list_end + offset, get_lane_indices() + (start + offset))
    return list_end + stop - start


@jit_inline
def _find_intersecting_rows(offset: float, radius: float, height: int) -> tuple[int, int]:
    """Return the range of a block's rows, along one axis, within `radius` of `offset` from its corner."""
    return get_bin_index(offset - radius - _BOUNDARY_TOLERANCE, height, height), get_bin_index(
        offset + radius + _BOUNDARY_TOLERANCE + BLOCK_SIDE / height, height, height
    )


@jit_inline
def _compute_squared_distance_bounds(
    rows: Float64x8, offset: float, half_width: float, height: int
) -> tuple[Float64x8, Float64x8]:
    """Return the minimum and maximum squared distance, along one axis, between `rows` and the box."""
    distance, extent = absolute((rows + 0.5) * (BLOCK_SIDE / height) - offset), BLOCK_SIDE / height / 2 + half_width
    near = clamp_from_zero(distance - extent, 1.0)
    return near * near, (distance + extent) * (distance + extent)


@jit_inline
def _scan_block(
    index: PrefixSumIndex, block: int, position: Position, half_width: float, buffer: Floats, list_end: int
) -> tuple[Moments, int]:
    (_, blocks, starts, simd_groups, prefix_sums), (u, v, w) = index, position
    first, height, bounds_row, is_3d = (
        blocks[block, 0],
        blocks[block, 1],
        _RANGE_BOUNDS_OFFSET // LANE_COUNT,
        simd_groups.shape[1] == 3,
    )
    width = CELL_ASPECT_RATIO * height
    scale, group_count, sum_x, sum_y, sum_z, sum_squares = width / BLOCK_SIDE, 0, 0.0, 0.0, 0.0, 0.0
    back, front = _find_intersecting_rows(w, 1 + half_width, height) if is_3d else (0, 1)
    for layer in range(back, front):
        near_z, far_z = _compute_squared_distance_bounds(float(layer), w, half_width, height) if is_3d else (0.0, 0.0)
        lowest, top = _find_intersecting_rows(v, math.sqrt(1 + _BOUNDARY_TOLERANCE - near_z) + half_width, height)
        for bottom in range(lowest, top, LANE_COUNT):
            near, far = _compute_squared_distance_bounds(get_lane_indices() + bottom, v, half_width, height)
            outer = sqrt(clamp_from_zero((1 + _BOUNDARY_TOLERANCE - near_z) - near, 2.0)) + half_width
            inner = sqrt(clamp_from_zero((1 - _BOUNDARY_TOLERANCE - far_z) - far, 1.0)) - half_width
            # The cells from a to d may intersect the support, and those from b to c are entirely inside it.
            store_vector(buffer, _RANGE_BOUNDS_OFFSET, clamp_from_zero((u - outer) * scale, width))
            store_vector(
                buffer,
                _RANGE_BOUNDS_OFFSET + LANE_COUNT,
                clamp_from_zero((u - clamp_from_zero(inner, 1.0)) * scale + 1, width),
            )
            store_vector(buffer, _RANGE_BOUNDS_OFFSET + 2 * LANE_COUNT, clamp_from_zero((u + inner) * scale, width))
            store_vector(buffer, _RANGE_BOUNDS_OFFSET + 3 * LANE_COUNT, clamp_from_zero((u + outer) * scale + 1, width))
            for row in range(min(LANE_COUNT, top - bottom)):
                row_start = first + (layer * height + bottom + row) * (width + 1)
                a = starts[np.uint64(row_start + int(buffer[bounds_row, row]))] // LANE_COUNT
                b = (starts[np.uint64(row_start + int(buffer[bounds_row + 1, row]))] + LANE_COUNT - 1) // LANE_COUNT
                c = max(starts[np.uint64(row_start + int(buffer[bounds_row + 2, row]))] // LANE_COUNT, b)
                d = (starts[np.uint64(row_start + int(buffer[bounds_row + 3, row]))] + LANE_COUNT - 1) // LANE_COUNT
                low, high = prefix_sums[np.uint64(b)], prefix_sums[np.uint64(c)]
                group_count, sum_x, sum_y = group_count + c - b, sum_x + (high[0] - low[0]), sum_y + (high[1] - low[1])
                sum_z, sum_squares = sum_z + (high[2] - low[2]), sum_squares + (high[3] - low[3])
                list_end = _append_group_range(buffer, _append_group_range(buffer, list_end, a, b), c, d)
    return _translate_moments((float(LANE_COUNT * group_count), sum_x, sum_y, sum_z, sum_squares), u, v, w), list_end


@jit_no_alloc
def _scan_blocks(
    index: PrefixSumIndex, position: Position, half_width: float, scratch: Floats, buffer: Floats
) -> tuple[Moments, int]:
    """Sum the groups in range of every query within `half_width` of `position`, and list those that may be in range."""
    (x, y, z), radius, is_3d = position, 1 + half_width + _BOUNDARY_TOLERANCE, len(scratch) == 3
    # A literal would compile another specialisation of the callee.
    sums, list_end = (0.0, 0.0, 0.0, 0.0, 0.0), int(np.int64(_GROUP_LIST_OFFSET))
    lefts, bottoms = (
        (get_block_origin(x - radius), get_block_origin(x + radius)),
        (get_block_origin(y - radius), get_block_origin(y + radius)),
    )
    backs = (get_block_origin(z - radius), get_block_origin(z + radius)) if is_3d else (0.0, 0.0)
    for layer in range(1 + (backs[0] != backs[1])):
        for row in range(1 + (bottoms[0] != bottoms[1])):
            for column in range(1 + (lefts[0] != lefts[1])):
                scratch[len(scratch) - 1], scratch[1], scratch[0] = backs[layer], bottoms[row], lefts[column]
                block = look_up_key(index.hash_table, compute_cell_key(scratch, 1 / BLOCK_SIDE))
                if block >= 0:
                    offset = x - lefts[column], y - bottoms[row], z - backs[layer]
                    addend, list_end = _scan_block(index, block, offset, half_width, buffer, list_end)
                    sums = _add_moments(sums, addend, 1.0)
    return sums, list_end


@jit_no_alloc
def _cache_boundary_points(
    index: PrefixSumIndex, centre: Position, half_width: float, slot: int, scratch: Floats, workspace: Workspace
) -> None:
    """Cache the moments of the points in range of every query in a box, followed by the points that may be in range."""
    (boxes, buffer), dimensions = workspace, len(scratch)
    interior, list_end = _scan_blocks(index, centre, half_width, scratch, buffer)
    max_points, size = (list_end - _GROUP_LIST_OFFSET + 2) * LANE_COUNT, dimensions * LANE_COUNT
    if (dimensions + 1) * max_points > _BOUNDARY_CACHE_SIZE:
        return
    if boxes[_CACHE_SLOT_COUNT, _STOP] + (dimensions + 1) * max_points > _BOUNDARY_CACHE_SIZE:
        boxes[:, _STOP] = boxes[:, _VISIT_COUNT] = 0
    # The indices of the boundary points are first written to the end of the cache.
    sums, indices_start, boundary_count = _vectorise_moments(interior), _BOUNDARY_CACHE_SIZE - max_points, 0
    for entry in range(_GROUP_LIST_OFFSET, list_end):
        group = size * int(buffer[0, np.uint64(entry)])
        dx, dy, dz = load_group_offsets(index.simd_groups, group, dimensions, centre[0], centre[1], centre[2])
        t = dx * dx + dy * dy + dz * dz
        margin = (absolute(dx) + absolute(dy) + absolute(dz)) * (2 * half_width) + (
            dimensions * half_width * half_width + _BOUNDARY_TOLERANCE
        )
        sums = _add_moments(sums, (1.0, dx, dy, dz, t), select_le(margin, 1 - t, 1.0, 0.0))
        boundary_mask = mask_le(select_le(margin, 1 - t, np.inf, t - margin), 1.0)
        store_vector(buffer, indices_start + boundary_count, load_vector(_SET_BITS, LANE_COUNT * boundary_mask) + group)
        boundary_count += int(_BIT_COUNTS[boundary_mask])
    start = boxes[_CACHE_SLOT_COUNT, _STOP] + LANE_COUNT
    stop = start + (boundary_count + LANE_COUNT - 1) // LANE_COUNT * size
    for row in range(max(stop - size, start), stop, LANE_COUNT):
        store_vector(buffer, row, broadcast(PADDING_COORDINATE))
    for point in range(boundary_count):
        source, target = (
            int(buffer[0, np.uint64(indices_start + point)]),
            start + point + (dimensions - 1) * (point & -LANE_COUNT),
        )
        for step in 0, LANE_COUNT, size - LANE_COUNT:
            buffer[0, np.uint64(target + step)] = index.simd_groups[0, 0, np.uint64(source + step)]
    for column, value in enumerate(sums):
        buffer[start // LANE_COUNT - 1, column] = reduce_sum(value)
    boxes[slot, _START] = start
    boxes[slot, _STOP] = boxes[_CACHE_SLOT_COUNT, _STOP] = stop


@jit_inline
def _accumulate_group(sums: Moments, simd_groups: Floats, start: int, dimensions: int, position: Position) -> Moments:
    dx, dy, dz = load_group_offsets(simd_groups, start, dimensions, position[0], position[1], position[2])
    t = dx * dx + dy * dy + dz * dz if dimensions == 3 else dx * dx + dy * dy
    count, x, y, z, sum_squares = _add_moments(
        sums, (1.0, dx, dy, dz, t), select_le(t, SQUARED_SUPPORT_RADIUS, 1.0, 0.0)
    )
    return count, x, y, z if dimensions == 3 else sums[3], sum_squares


@jit_inline
def _get_box_centre(coordinate: float, scale: float) -> float:
    return float((np.floor(coordinate * scale) + 0.5) / scale)


@jit_inline
def _evaluate_in_dimensions(
    index: PrefixSumIndex, query: Floats, dimensions: int, shift_numerator: Floats, workspace: Workspace
) -> tuple[float, float, int]:
    (boxes, buffer), size = workspace, dimensions * LANE_COUNT
    x, y, z = position = query[0], query[1], query[2] if dimensions == 3 else 0.0
    block = look_up_key(index.hash_table, compute_cell_key(query, 1 / BLOCK_SIDE))
    scale = _MIN_BOX_SCALE + (index.blocks[block, 1] * _BOX_SCALE_PER_ROW if block >= 0 else 0.0)
    centre = _get_box_centre(x, scale), _get_box_centre(y, scale), _get_box_centre(z, scale) if dimensions == 3 else 0.0
    key, (u, v, w) = compute_cell_key(query, scale), (x - centre[0], y - centre[1], z - centre[2])
    slot = (key >> 20) & (_CACHE_SLOT_COUNT - 1)
    if boxes[slot, _KEY] != key:
        boxes[slot, _KEY], boxes[slot, _VISIT_COUNT], boxes[slot, _STOP] = key, 0, 0
    boxes[slot, _VISIT_COUNT] += 1
    if boxes[slot, _VISIT_COUNT] == _VISITS_BEFORE_CACHING and not boxes[slot, _STOP]:
        _cache_boundary_points(index, centre, 0.5 / scale, slot, shift_numerator, workspace)
    start, stop = boxes[slot, _START], boxes[slot, _STOP]
    # Very far from the origin, rounding can put a query outside its box.
    if stop and max(abs(u), abs(v), abs(w)) * scale <= 0.5:
        interior, read_count = buffer[start // LANE_COUNT - 1], (stop - start) // dimensions
        sums = _vectorise_moments(
            _translate_moments((interior[0], interior[1], interior[2], interior[3], interior[4]), u, v, w)
        )
        for group in range(start, stop, size):
            sums = _accumulate_group(sums, buffer, group, dimensions, position)
    else:
        interior_sums, list_end = _scan_blocks(index, position, 0.0, shift_numerator, buffer)
        sums, read_count = _vectorise_moments(interior_sums), LANE_COUNT * (list_end - _RANGE_BOUNDS_OFFSET)
        for entry in range(_GROUP_LIST_OFFSET, list_end):
            sums = _accumulate_group(
                sums, index.simd_groups, size * int(buffer[0, np.uint64(entry)]), dimensions, position
            )
    shift_numerator[dimensions - 1], shift_numerator[1], shift_numerator[0] = (
        reduce_sum(sums[3]),
        reduce_sum(sums[2]),
        reduce_sum(sums[1]),
    )
    return max(reduce_sum(sums[0] - sums[4]), 0.0), reduce_sum(sums[0]), read_count


@jit_no_alloc
def evaluate_range_sum(
    index: PrefixSumIndex, query: Floats, shift_numerator: Floats, workspace: Workspace
) -> tuple[float, float, int]:
    """Set `shift_numerator` to Σ (p − x) over the points in the support. Return Σ k, their count, and points read."""
    # A constant dimension count lets the compiler drop the third axis in two dimensions.
    if len(query) == 2:
        return _evaluate_in_dimensions(index, query, 2, shift_numerator, workspace)
    return _evaluate_in_dimensions(index, query, 3, shift_numerator, workspace)
