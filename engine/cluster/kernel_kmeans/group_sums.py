"""Sums of the Gaussian kernel between a few thousand whitened points, kept up to date as points change groups."""

import numpy as np

from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.parallel import map_chunks
from modescope.engine.core.simd import LANE_COUNT, broadcast, load_vector, store_vector
from modescope.engine.core.simd_exp import exp
from modescope.engine.core.types import Floats, Indices, Points

NO_GROUP = -1
# Coordinates read in one chunk: about half a millisecond, which outweighs the overhead of a thread.
_COORDINATES_PER_CHUNK = 1_500_000


class GroupKernelSums:
    """`table[g, i]` is the sum of k(p_i, p_j) over the points j in group g. It starts at zero."""

    def __init__(self, points: Points, group_count: int) -> None:
        self.points = points
        padded_count = -(-len(points) // LANE_COUNT) * LANE_COUNT
        self._columns = np.zeros((points.shape[1], padded_count))
        self._columns[:, : len(points)] = points.T
        self._padded_table = np.zeros((group_count, padded_count))
        self.table = self._padded_table[:, : len(points)]

    def reassign_points(self, rows: Indices, old: Indices, new: Indices) -> None:
        """Account for these points leaving their `old` groups, which may be NO_GROUP, for their `new` ones."""
        sources = self.points[rows]

        def update_chunk(start: int, stop: int) -> None:
            _update_sums(self._columns, sources, old, new, self._padded_table, start, stop)

        map_chunks(
            update_chunk,
            self._columns.shape[1],
            LANE_COUNT * max(_COORDINATES_PER_CHUNK // LANE_COUNT // max(sources.size, 1), 8),
        )


@jit_no_alloc
def _update_sums(
    columns: Floats, sources: Points, old: Indices, new: Indices, table: Floats, start: int, stop: int
) -> None:
    stride = columns.shape[1]
    for source in range(len(sources)):
        old_offset, new_offset = old[source] * stride, new[source] * stride
        for i in range(start, stop, LANE_COUNT):
            t = broadcast(0.0)
            for axis in range(len(columns)):
                offsets = load_vector(columns, axis * stride + i) - sources[source, axis]
                t = t + offsets * offsets
            k = exp(t * -0.5)
            store_vector(table, new_offset + i, load_vector(table, new_offset + i) + k)
            if old_offset >= 0:
                store_vector(table, old_offset + i, load_vector(table, old_offset + i) - k)
