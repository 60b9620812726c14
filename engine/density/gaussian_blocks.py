"""The Gaussian kernel on SIMD blocks of points."""

from modescope.engine.core.jit import jit_inline
from modescope.engine.core.simd_blocks import (
    Block,
    compute_block_squared_distances,
)
from modescope.engine.core.simd_exp import exp
from modescope.engine.core.types import Floats
from modescope.engine.density.kernels import KERNELS

GAUSSIAN_SQUARED_CUTOFF = KERNELS["gaussian"].cutoff_radius ** 2


@jit_inline
def evaluate_gaussian_block(columns: Floats, start: int, x: Floats) -> Block:
    """Return the Gaussian k(‖x − p‖²) for the block of points that begins at `start`."""
    a, b, c, d = compute_block_squared_distances(columns, start, x)
    return exp(a * -0.5), exp(b * -0.5), exp(c * -0.5), exp(d * -0.5)
