"""Polling for cancellation inside a JIT function, where one item may exceed the interval between checks."""

import ctypes
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from modescope.engine.core.jit import jit_inline
from modescope.engine.core.parallel import get_cancel_event

# Coordinates that a loop reads between two polls: about 5 ms, since a poll has to wait for the GIL.
WORK_PER_POLL = 20_000_000


def _is_cancelled() -> bool:
    cancel_event = get_cancel_event()
    return cancel_event is not None and cancel_event.is_set()


_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int32)(_is_cancelled)


def get_poll_address() -> int:
    """Return the argument for `poll_cancellation`. Call `raise_if_cancelled` before using the loop's results."""
    return 0 if get_cancel_event() is None else ctypes.cast(_CALLBACK, ctypes.c_void_p).value or 0


def _define_indirect_call(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.call(builder.inttoptr(arguments[0], ir.FunctionType(ir.IntType(32), []).as_pointer()), [])

    return types.int32(types.intp), generate


_call_address: Callable[[int], int] = intrinsic(_define_indirect_call)


@jit_inline
def poll_cancellation(address: int) -> bool:
    return address != 0 and _call_address(address) != 0
