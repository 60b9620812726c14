"""Arithmetic on blocks of 32 values: four independent SIMD vectors saturate the processor's multipliers."""

import math

import numpy as np

from modescope.engine.core.jit import jit_inline
from modescope.engine.core.simd import LANE_COUNT, Float64x8, broadcast, load_vector, select_le, store_vector
from modescope.engine.core.types import Floats, Points

BLOCK_SIZE = 4 * LANE_COUNT

type Block = tuple[Float64x8, Float64x8, Float64x8, Float64x8]


def round_up_to_blocks(count: int) -> int:
    """Return `count` rounded up to a multiple of BLOCK_SIZE."""
    return -(-count // BLOCK_SIZE) * BLOCK_SIZE


def allocate_aligned(*shape: int) -> Floats:
    """Return an array aligned to a cache line. A vector that straddles two lines takes twice as long to load."""
    size = math.prod(shape)
    buffer = np.empty(size + LANE_COUNT)
    start = -buffer.ctypes.data // buffer.itemsize % LANE_COUNT
    return buffer[start : start + size].reshape(shape)


def pack_into_blocks(points: Points, *values: Floats) -> Floats:
    """Return a row for each axis and then for each array of values, padded with the last point and with zeros."""
    count, dimensions = points.shape
    table = allocate_aligned(dimensions + len(values), round_up_to_blocks(count))
    table[:dimensions, :count], table[:dimensions, count:], table[dimensions:, count:] = points.T, points[-1:].T, 0.0
    for row, value in enumerate(values, dimensions):
        table[row, :count] = value
    return table


@jit_inline
def select_min(a: Float64x8, b: Float64x8) -> Float64x8:
    return select_le(a, b, a, b)


@jit_inline
def make_zero_block() -> Block:
    return broadcast(0.0), broadcast(0.0), broadcast(0.0), broadcast(0.0)


@jit_inline
def load_block(values: Floats, start: int) -> Block:
    return (
        load_vector(values, start),
        load_vector(values, start + LANE_COUNT),
        load_vector(values, start + 2 * LANE_COUNT),
        load_vector(values, start + 3 * LANE_COUNT),
    )


@jit_inline
def store_block(values: Floats, start: int, block: Block) -> None:
    store_vector(values, start, block[0])
    store_vector(values, start + LANE_COUNT, block[1])
    store_vector(values, start + 2 * LANE_COUNT, block[2])
    store_vector(values, start + 3 * LANE_COUNT, block[3])


@jit_inline
def multiply_add_block(a: Block, b: Block, scale: float) -> Block:
    """Return a + scale · b."""
    return a[0] + b[0] * scale, a[1] + b[1] * scale, a[2] + b[2] * scale, a[3] + b[3] * scale


@jit_inline
def accumulate_block(values: Floats, start: int, block: Block, scale: float) -> None:
    store_block(values, start, multiply_add_block(load_block(values, start), block, scale))


@jit_inline
def load_block_offsets(values: Floats, start: int, origin: float) -> Block:
    a, b, c, d = load_block(values, start)
    return a - origin, b - origin, c - origin, d - origin


@jit_inline
def compute_block_squared_distances(columns: Floats, start: int, x: Floats) -> Block:
    """Return the squared distances from x to the block of points from `start` on. `columns` has a row for each axis."""
    a, b, c, d = make_zero_block()
    for axis in range(len(x)):
        p, q, r, s = load_block_offsets(columns, axis * columns.shape[1] + start, x[axis])
        a, b, c, d = a + p * p, b + q * q, c + r * r, d + s * s
    return a, b, c, d
