"""The B-spline that spans 8 nodes, one for each SIMD lane."""

import math

import numpy as np

from modescope.engine.core.jit import jit_inline
from modescope.engine.core.simd import LANE_COUNT, Float64x8, broadcast, get_lane, load_vector, store_vector
from modescope.engine.core.types import Floats

STENCIL_OFFSET = 3
"""The stencil of a position between two nodes includes this many more nodes on each side."""

# Row p holds the coefficient of u^p in the weight of each of the 8 nodes around a position u ∈ [0, 1].
SPLINE_COEFFICIENTS = np.array(
    [
        [
            sum((-1) ** k * math.comb(8, k) * math.comb(7, p) * (7 - node - k) ** (7 - p) for k in range(8 - node))
            for node in range(8)
        ]
        for p in range(8)
    ]
) / math.factorial(7)


@jit_inline
def compute_spline_weights(fraction: float) -> tuple[Float64x8, Float64x8]:
    """Return the weights of the nodes around a position, and their derivatives."""
    weights, derivatives = load_vector(SPLINE_COEFFICIENTS, 7 * LANE_COUNT), broadcast(0.0)
    for power in range(6, -1, -1):
        derivatives = derivatives * fraction + weights
        weights = weights * fraction + load_vector(SPLINE_COEFFICIENTS, power * LANE_COUNT)
    return weights, derivatives


@jit_inline
def add_outer_product(
    nodes: Floats, first: int, row_stride: int, row_weights: Float64x8, column_weights: Float64x8
) -> None:
    """Add the outer product of two weight vectors to 8 rows of `nodes`, which start `row_stride` apart."""
    for j in range(LANE_COUNT):
        store_vector(
            nodes,
            first + j * row_stride,
            load_vector(nodes, first + j * row_stride) + column_weights * get_lane(row_weights, j),
        )
