"""The JIT decorators that every inner loop uses."""

from collections.abc import Callable
from typing import Any, cast

import numba

from modescope.engine.core.jit_cache import JitCache

# Sums may be reordered so that they vectorise, but infinity and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def _jit_with_cache[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(function, nogil=True, fastmath=_FAST_MATH, error_model="numpy", **options)
    dispatcher._cache = JitCache(dispatcher)
    return cast(Function, dispatcher)


def jit[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a serial function on its first call. It releases the GIL, so `map_chunks` can run it in parallel."""
    return _jit_with_cache(function)


def jit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Inline a small helper into each JIT function that calls it."""
    return cast(Function, numba.njit(function, forceinline=True, fastmath=_FAST_MATH, error_model="numpy"))


def jit_no_alloc[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `jit`, for a function that allocates nothing. Threads then skip reference counting on shared arrays."""
    return _jit_with_cache(function, _nrt=False)
