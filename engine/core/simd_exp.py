"""An exponential that vectorises, which the C library's does not."""

import math

from modescope.engine.core.jit import jit_inline
from modescope.engine.core.simd import rint, select_le, shift_into_exponent

# Below this the result is 0. It keeps products of two results clear of subnormal numbers, which are very slow.
MIN_EXPONENT = -340.0

_LN_2 = math.log(2)
# Adding this to an integer k leaves k + 1023, the exponent field of 2^k, in the lowest bits.
_EXPONENT_BIAS = 2.0**52 + 1023


@jit_inline
def exp(x: float) -> float:
    """Return e^x for x < 700, to a relative 1e-14. For JIT functions, on a float or a `Float64x8`."""
    k = rint(x * (1 / _LN_2))
    r = x - k * _LN_2
    r2 = r * r
    # The Taylor series, split into even and odd terms for instruction-level parallelism.
    even = 1 + r2 * (
        1 / 2 + r2 * (1 / 24 + r2 * (1 / 720 + r2 * (1 / 40320 + r2 * (1 / 3628800 + r2 * (1 / 479001600)))))
    )
    odd = 1 + r2 * (1 / 6 + r2 * (1 / 120 + r2 * (1 / 5040 + r2 * (1 / 362880 + r2 * (1 / 39916800)))))
    power = shift_into_exponent(k + _EXPONENT_BIAS)
    result: float = select_le(x, MIN_EXPONENT, 0.0, (even + r * odd) * power)
    return result
