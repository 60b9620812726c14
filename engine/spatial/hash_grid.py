"""The occupied cells of an unbounded grid, in a hash table, so that empty space costs nothing."""

import itertools

import numpy as np

from modescope.engine.core.hash_table import (
    LOOKUPS_PER_CHUNK,
    HashTable,
    combine_hash,
    factorize_keys,
    look_up_key,
)
from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.labels import count_by_label
from modescope.engine.core.parallel import map_chunks
from modescope.engine.core.types import Floats, Indices, Int32Indices, Mask, Points


@jit_inline
def compute_cell_key(x: Floats, scale: float) -> int:
    """Return the key of the cell of side 1 / scale that contains x. With 64 bits, collisions are negligible."""
    key = combine_hash(0, scale)
    for axis in range(len(x)):
        key = combine_hash(key, np.floor(x[axis] * scale) + 0.5)
    return key


def compute_cell_keys(points: Points, scale: float) -> Indices:
    keys = np.empty(len(points), dtype=np.int64)
    map_chunks(
        lambda start, stop: _fill_cell_keys(points[start:stop], scale, keys[start:stop]),
        len(points),
        LOOKUPS_PER_CHUNK // 2,
    )
    return keys


@jit_no_alloc
def _fill_cell_keys(points: Points, scale: float, keys: Indices) -> None:
    for i in range(len(points)):
        keys[i] = compute_cell_key(points[i], scale)


class SpatialHashGrid:
    """The occupied cells of side 1 / scale, indexed in order of their first row."""

    def __init__(self, points: Points, scale: float) -> None:
        self.scale = scale
        self.cell_indices, first_rows, self.hash_table = factorize_keys(
            len(points), lambda rows: compute_cell_keys(points[rows], scale)
        )
        self.centres: Points = (np.floor(points.take(first_rows, axis=0) * scale) + 0.5) / scale

    def __len__(self) -> int:
        return len(self.centres)

    def sum_by_cell(self, weights: Floats | None = None) -> Floats:
        """Return the number of points in each cell, or the sum of their weights."""
        return count_by_label(self.cell_indices, weights, len(self))

    def select_points(self, points: Points, cell_mask: Mask) -> Points:
        """Return the points in the cells that `cell_mask` selects. `points` is the array that built the grid."""

        def process_chunk(start: int, stop: int) -> Points:
            return points[start:stop].compress(cell_mask.take(self.cell_indices[start:stop]), axis=0)

        return np.concatenate(map_chunks(process_chunk, len(points), LOOKUPS_PER_CHUNK // 4))

    def find_neighbour_cells(self, positions: Points, cell_offsets: Floats | None = None) -> Int32Indices:
        """Return the cell index, or NOT_FOUND, at each offset from each position. Default: the 3^d nearest cells."""
        if cell_offsets is None:
            cell_offsets = np.array(list(itertools.product((-1.0, 0.0, 1.0), repeat=positions.shape[1])))
        neighbours, offsets = np.empty((len(positions), len(cell_offsets)), dtype=np.int32), cell_offsets / self.scale

        def process_chunk(start: int, stop: int) -> None:
            _look_up_offset_cells(
                self.hash_table,
                self.scale,
                positions[start:stop],
                offsets,
                neighbours[start:stop],
                np.empty(positions.shape[1]),
            )

        map_chunks(process_chunk, len(positions), LOOKUPS_PER_CHUNK // 2 // len(cell_offsets))
        return neighbours


@jit_no_alloc
def _look_up_offset_cells(
    table: HashTable, scale: float, positions: Points, offsets: Floats, neighbours: Int32Indices, x: Floats
) -> None:
    for i in range(len(positions)):
        for j in range(len(offsets)):
            for axis in range(len(x)):
                x[axis] = positions[i, axis] + offsets[j, axis]
            neighbours[i, j] = look_up_key(table, compute_cell_key(x, scale))
