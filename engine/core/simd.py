"""SIMD vectors of eight doubles, for JIT loops that are too short for the compiler to vectorise automatically.

`Float64x8` supports +, −, × and / with vectors and scalars. LLVM maps it to the processor's native vector width.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

type Float64x8 = Any
"""A value that exists only inside JIT functions."""

LANE_COUNT = 8

_DOUBLE, _INDEX = ir.DoubleType(), ir.IntType(32)
_VECTOR = ir.VectorType(_DOUBLE, LANE_COUNT)
_CONTRACT_FLAGS = ("contract",)


class _Float64x8Type(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Float64x8")


_FLOAT64X8 = _Float64x8Type()
register_model(_Float64x8Type)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _emit_broadcast(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANE_COUNT)(None))


def _make_elementwise_intrinsic(emit: Callable[..., Any]) -> Callable[..., Float64x8]:
    """Make an intrinsic on scalars or vectors from the IR that `emit` writes. Scalars among vectors are broadcast."""

    def define(typing_context: Any, *argument_types: Any) -> Any:
        is_vector = _FLOAT64X8 in argument_types

        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0])
            for index, numba_type in enumerate(argument_types):
                if numba_type != _FLOAT64X8:
                    number = context.cast(builder, values[index], numba_type, types.float64)
                    values[index] = _emit_broadcast(builder, number) if is_vector else number
            return emit(builder, *values)

        return (_FLOAT64X8 if is_vector else types.float64)(types.StarArgTuple.from_types(argument_types)), generate

    return cast(Callable[..., Float64x8], intrinsic(define))


def _overload_operator(operation: Any, instruction: str) -> None:
    apply = _make_elementwise_intrinsic(
        lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_CONTRACT_FLAGS)
    )
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if _FLOAT64X8 in (a, b) else None)


_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
_overload_operator(operator.truediv, "fdiv")


def _emit_shift_into_exponent(builder: Any, value: Any) -> Any:
    integer_type = ir.VectorType(ir.IntType(64), LANE_COUNT) if value.type == _VECTOR else ir.IntType(64)
    return builder.bitcast(builder.shl(builder.bitcast(value, integer_type), integer_type(52)), value.type)


def _emit_llvm_call(routine: str, builder: Any, value: Any) -> Any:
    name = f"llvm.{routine}.v{LANE_COUNT}f64" if value.type == _VECTOR else f"llvm.{routine}.f64"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(value.type, [value.type]), name)
    return builder.call(function, [value])


select_le = _make_elementwise_intrinsic(
    lambda builder, a, b, then, other: builder.select(builder.fcmp_ordered("<=", a, b), then, other)
)
"""`select_le(a, b, then, other)` is `then` where a ≤ b, and `other` elsewhere."""
rint = _make_elementwise_intrinsic(partial(_emit_llvm_call, "rint"))
absolute = _make_elementwise_intrinsic(partial(_emit_llvm_call, "fabs"))
sqrt = _make_elementwise_intrinsic(partial(_emit_llvm_call, "sqrt"))
shift_into_exponent = _make_elementwise_intrinsic(_emit_shift_into_exponent)


def _emit_vector_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _define_load(typing_context: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_vector_pointer(context, builder, signature, arguments), align=8, typ=_VECTOR)

    return _FLOAT64X8(array, types.intp), generate


def _define_store(typing_context: Any, array: Any, start: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _emit_vector_pointer(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _FLOAT64X8), generate


def _define_broadcast(typing_context: Any, value: Any) -> Any:
    return _FLOAT64X8(types.float64), lambda context, builder, signature, arguments: _emit_broadcast(
        builder, arguments[0]
    )


def _define_lane_indices(typing_context: Any) -> Any:
    return _FLOAT64X8(), lambda *_: _VECTOR([float(lane) for lane in range(LANE_COUNT)])


def _define_get_lane(typing_context: Any, value: Any, index: Any) -> Any:
    return types.float64(_FLOAT64X8, types.intp), lambda context, builder, _, arguments: builder.extract_element(
        *arguments
    )


def _define_mask_le(typing_context: Any, value: Any, limit: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.fcmp_ordered("<=", arguments[0], _emit_broadcast(builder, arguments[1]))
        return builder.zext(builder.bitcast(flags, ir.IntType(LANE_COUNT)), ir.IntType(64))

    return types.int64(_FLOAT64X8, types.float64), generate


def _make_reduction_intrinsic(combine: Callable[[Any, Any, Any], Any]) -> Callable[[Float64x8], float]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, half = arguments[0], LANE_COUNT
        while half := half // 2:
            partners = ir.VectorType(_INDEX, LANE_COUNT)([lane ^ half for lane in range(LANE_COUNT)])
            values = combine(builder, values, builder.shuffle_vector(values, values, partners))
        return builder.extract_element(values, _INDEX(0))

    return cast(
        Callable[[Float64x8], float], intrinsic(lambda typing_context, value: (types.float64(_FLOAT64X8), generate))
    )


load_vector: Callable[[Any, int], Float64x8] = intrinsic(_define_load)
"""Load eight floats of a C-contiguous array, starting at a flat index. There is no bounds check."""
store_vector: Callable[[Any, int, Float64x8], None] = intrinsic(_define_store)
broadcast: Callable[[float], Float64x8] = intrinsic(_define_broadcast)
get_lane_indices: Callable[[], Float64x8] = intrinsic(_define_lane_indices)
"""0, 1, … 7."""
get_lane: Callable[[Float64x8, int], float] = intrinsic(_define_get_lane)
mask_le: Callable[[Float64x8, float], int] = intrinsic(_define_mask_le)
"""`mask_le(vector, limit)` is a bit mask whose bit j is set if lane j ≤ `limit`."""
reduce_sum = _make_reduction_intrinsic(lambda builder, a, b: builder.fadd(a, b))
reduce_min = _make_reduction_intrinsic(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
