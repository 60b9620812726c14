"""An index of 2-D or 3-D points that sums over any ball without reading most of the points in it.

Each occupied block is divided into rows along x. A row's points are ordered by x in SIMD groups of eight, with
prefix sums, so the sum over a range of groups is one subtraction.
"""

from typing import NamedTuple

import numpy as np

from modescope.engine.core.hash_table import HashTable
from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.labels import count_by_label
from modescope.engine.core.parallel import map_chunks, raise_if_cancelled
from modescope.engine.core.simd import LANE_COUNT, Float64x8, broadcast, load_vector, reduce_sum, select_le
from modescope.engine.core.simd_blocks import allocate_aligned
from modescope.engine.core.types import Floats, Indices, Int32Indices, Points
from modescope.engine.spatial.hash_grid import SpatialHashGrid

# In bandwidths. The kernel's support overlaps at most two blocks along each axis.
BLOCK_SIDE = 4.0
# A block of n points in d dimensions is n^(1/d) / this rows high, which balances per-row and per-point costs.
_ROW_THICKNESS = {2: 3.0, 3: 1.7}
# Points are sorted by cell, but not within a cell. A row has this many cells for each row of the block's height.
CELL_ASPECT_RATIO = 2
# With fewer points in the average block, the k-d tree is as fast.
_MIN_POINTS_PER_BLOCK = 64
# Points processed between two cancellation checks: a few milliseconds.
_POINTS_PER_CHUNK = 1 << 17
# Pads a row's last SIMD group. It is beyond every point, and its square is finite.
PADDING_COORDINATE = 4e150


class PrefixSumIndex(NamedTuple):
    hash_table: HashTable
    blocks: Indices
    """For each block, its first cell and its height in rows. Each row ends with a cell of padding."""
    cell_starts: Int32Indices
    """The slot of each cell's first point, as LANE_COUNT · group + lane."""
    simd_groups: Floats
    """Shape (groups, d, LANE_COUNT)."""
    prefix_sums: Floats
    """For each group Σ x, Σ y, Σ z and Σ ‖p‖² over the preceding groups in its row, relative to the block's corner."""


def build_prefix_sum_index(points: Points) -> PrefixSumIndex | None:
    """Return an index of unweighted `points`, or None if it would be no faster than the k-d tree."""
    count, dimensions = points.shape
    if (
        dimensions not in _ROW_THICKNESS
        or count < _MIN_POINTS_PER_BLOCK**2
        or len(grid := SpatialHashGrid(points, 1 / BLOCK_SIDE)) * _MIN_POINTS_PER_BLOCK > count
    ):
        return None
    heights = np.ceil(grid.sum_by_cell() ** (1 / dimensions) / _ROW_THICKNESS[dimensions]).astype(np.int64)
    sizes = heights ** (dimensions - 1) * (CELL_ASPECT_RATIO * heights + 1)
    blocks, cell_indices = np.column_stack([np.cumsum(sizes) - sizes, heights]), grid.cell_indices
    map_chunks(
        lambda start, stop: _assign_cells(points[start:stop], blocks, cell_indices[start:stop]),
        count,
        _POINTS_PER_CHUNK // 2,
    )
    starts = np.empty(sizes.sum(), np.int32)
    group_count = _compute_cell_starts(heights, dimensions, count_by_label(cell_indices, None, len(starts)), starts)
    # An extra entry in `prefix_sums` serves an empty range past the last row.
    index = PrefixSumIndex(
        grid.hash_table,
        blocks,
        starts,
        allocate_aligned(group_count, dimensions, LANE_COUNT),
        np.zeros((group_count + 1, 4)),
    )
    next_slots = starts.copy()
    for start in range(0, count, _POINTS_PER_CHUNK):
        raise_if_cancelled()
        _scatter_points(
            points[start : start + _POINTS_PER_CHUNK],
            cell_indices[start : start + _POINTS_PER_CHUNK],
            next_slots,
            index.simd_groups,
        )
    corners = grid.centres - BLOCK_SIDE / 2
    map_chunks(
        lambda start, stop: _compute_prefix_sums(index, corners, start, stop),
        len(blocks),
        len(blocks) * _POINTS_PER_CHUNK // count,
    )
    return index


@jit_inline
def get_block_origin(coordinate: float) -> float:
    return float(np.floor(coordinate / BLOCK_SIDE) * BLOCK_SIDE)


@jit_inline
def clamp_from_zero(value: Float64x8, upper_bound: float) -> Float64x8:
    """Clamp `value` to [0, `upper_bound`]."""
    return select_le(value, 0.0, 0.0, select_le(value, upper_bound, value, upper_bound))


@jit_inline
def get_bin_index(offset: float, bin_count: int, last: int) -> int:
    """Return which of a block's `bin_count` equal bins contains `offset` from its corner, clamped to [0, `last`]."""
    return int(clamp_from_zero(offset * (bin_count / BLOCK_SIDE), last))


@jit_inline
def load_group_offsets(
    simd_groups: Floats, start: int, dimensions: int, x: float, y: float, z: float
) -> tuple[Float64x8, Float64x8, Float64x8]:
    """Return the offsets from (x, y, z) to the points of one SIMD group."""
    dz = load_vector(simd_groups, start + 2 * LANE_COUNT) - z if dimensions == 3 else broadcast(0.0)
    return load_vector(simd_groups, start) - x, load_vector(simd_groups, start + LANE_COUNT) - y, dz


@jit_no_alloc
def _assign_cells(points: Points, blocks: Indices, cell_indices: Int32Indices) -> None:
    """Replace each point's block index in `cell_indices` by its cell index."""
    for i in range(len(points)):
        first, height = blocks[cell_indices[i], 0], blocks[cell_indices[i], 1]
        width, x, y, z = CELL_ASPECT_RATIO * height, points[i, 0], points[i, 1], points[i, points.shape[1] - 1]
        row = get_bin_index(y - get_block_origin(y), height, height - 1)
        if points.shape[1] == 3:
            row += height * get_bin_index(z - get_block_origin(z), height, height - 1)
        cell_indices[i] = first + row * (width + 1) + get_bin_index(x - get_block_origin(x), width, width - 1)


@jit_no_alloc
def _compute_cell_starts(heights: Indices, dimensions: int, counts: Floats, starts: Int32Indices) -> int:
    """Fill `starts` with each cell's first slot, and return the number of SIMD groups."""
    cell = slot = 0
    for height in heights:
        for _ in range(height ** (dimensions - 1)):
            for _ in range(CELL_ASPECT_RATIO * height + 1):
                starts[cell] = slot
                cell, slot = cell + 1, slot + int(counts[cell])
            slot += LANE_COUNT - slot % LANE_COUNT
    return slot // LANE_COUNT


@jit_no_alloc
def _scatter_points(points: Points, cell_indices: Int32Indices, next_slots: Int32Indices, simd_groups: Floats) -> None:
    last = points.shape[1] - 1
    for i in range(len(points)):
        group, lane = divmod(np.uint64(next_slots[np.uint32(cell_indices[i])]), np.uint64(LANE_COUNT))
        next_slots[np.uint32(cell_indices[i])] += 1
        for axis in 0, 1, last:
            simd_groups[group, np.uint64(axis), lane] = points[i, np.uint64(axis)]


@jit_no_alloc
def _compute_prefix_sums(index: PrefixSumIndex, corners: Points, start: int, stop: int) -> None:
    (_, blocks, starts, simd_groups, prefix_sums), dimensions = index, corners.shape[1]
    for block in range(start, stop):
        first, height = blocks[block, 0], blocks[block, 1]
        width, (left, bottom, back) = (
            CELL_ASPECT_RATIO * height,
            (corners[block, 0], corners[block, 1], corners[block, -1]),
        )
        for row_start in range(first, first + height ** (dimensions - 1) * (width + 1), width + 1):
            last, used_lanes = divmod(starts[row_start + width], LANE_COUNT)
            simd_groups[last, :, used_lanes:] = PADDING_COORDINATE
            sum_x = sum_y = sum_z = sum_squares = broadcast(0.0)
            for group in range(starts[row_start] // LANE_COUNT, last):
                x, y, z = load_group_offsets(
                    simd_groups, dimensions * LANE_COUNT * group, dimensions, left, bottom, back
                )
                sum_x, sum_y, sum_z, sum_squares = sum_x + x, sum_y + y, sum_z + z, sum_squares + x * x + y * y + z * z
                for column, sums in enumerate((sum_x, sum_y, sum_z, sum_squares)):
                    prefix_sums[group + 1, column] = reduce_sum(sums)
