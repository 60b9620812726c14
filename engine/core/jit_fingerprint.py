"""A digest of everything that numba compiles into a function: bytecode, options, callees, constants and types.

It is computed from the objects in memory, which are what the compiler sees, even if an upgrade has since replaced
their files. It is the same in every process, and ignores line numbers and functions that are not called.
"""

import hashlib
import inspect
from collections.abc import Iterator
from enum import EnumType
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.extending import is_jitted


def compute_fingerprint(*values: object) -> bytes:
    """Return the SHA-256 digest of `values`: JIT functions, numba types and constants, or tuples of these."""
    return hashlib.sha256(repr(_describe_value(values, {})).encode()).digest()


def _describe_value(value: Any, visited: dict[object, int]) -> object:
    """Return a description of `value` with a reproducible repr. `visited` numbers the functions described so far."""
    match value:
        case tuple():
            return _describe_value(type(value), visited), [_describe_value(item, visited) for item in value]
        case dict():
            return [(key, _describe_value(item, visited)) for key, item in value.items()]
        case set() | frozenset():
            return sorted(map(repr, value))
        case np.ndarray():
            return value.dtype, value.shape, value.strides, value.tobytes()
        case CodeType():
            constants = _describe_value(value.co_consts, visited)
            return value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, constants
        case types.BaseTuple():
            return _describe_value((getattr(value, "instance_class", None), *value), visited)
        case EnumType():
            return value.__module__, repr(value.__members__)
        case type():
            fields = getattr(value, "_fields", None), getattr(value, "_field_defaults", None)
            return value.__module__, value.__qualname__, fields
        case ModuleType():
            return value.__name__
        case _ if is_jitted(value):
            return _describe_function(value.py_func, visited), _describe_value(value.targetoptions, visited)
        case _ if callable(value) and isinstance(function := inspect.unwrap(value), FunctionType):
            # An intrinsic depends on the operator overloads and data models that its module registers, which no name
            # leads to. So the whole file counts, with the numbers that it imports.
            numbers = [item for item in function.__globals__.values() if isinstance(item, int | float)]
            return function.__module__, function.__qualname__, _hash_file(function.__code__.co_filename), numbers
        case _ if callable(value) and hasattr(value, "__name__"):
            return value.__name__
        case _:
            return repr(value)


def _describe_function(function: FunctionType, visited: dict[object, int]) -> object:
    if function in visited:
        return visited[function]
    visited[function] = len(visited)
    names = list(dict.fromkeys(_iterate_names(function.__code__)))
    closure = tuple(cell.cell_contents for cell in function.__closure__ or ())
    referenced = tuple(_resolve_names(names, function.__globals__, set()))
    inputs = function.__code__, function.__defaults__, closure, referenced
    return function.__module__, function.__qualname__, _describe_value(inputs, visited)


def _iterate_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names that `code` and its nested functions use."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_names(constant)


def _resolve_names(names: list[str], namespace: dict[str, Any], searched: set[ModuleType]) -> Iterator[object]:
    """Yield the values of `names` in `namespace`, and in any modules among them, as for `simd.LANE_COUNT`."""
    for value in (namespace[name] for name in names if name in namespace):
        yield value
        # NumPy's version stands for its attributes, some of which appear only once a submodule has been imported.
        if isinstance(value, ModuleType) and value is not np and value not in searched:
            searched.add(value)
            yield from _resolve_names(names, vars(value), searched)


@cache
def _hash_file(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()
