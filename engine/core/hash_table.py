"""An open-addressing hash table from int64 keys to indices, usable in JIT functions."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Indices, Int32Indices

type HashTable = NDArray[np.int64]
"""Shape (a power of two, 2): a key, and its index plus one. A row of zeros is an empty slot."""

NOT_FOUND = -1

# Look-ups between two cancellation checks: some milliseconds, even when each one misses the cache.
LOOKUPS_PER_CHUNK = 1 << 17
# A table is kept this many times larger than its contents, so that most look-ups end at the first slot.
_MIN_SLOTS_PER_KEY = 4
_INITIAL_CAPACITY = 2000
# Keys computed per batch: few enough to stay in the CPU cache.
_KEYS_PER_BATCH = 1 << 19


@jit_inline
def combine_hash(key: int, value: float) -> int:
    """Return the 64-bit hash `key` mixed with the bits of `value`."""
    bits = np.uint64(key) ^ np.float64(value).view(np.uint64)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.int64(bits ^ (bits >> np.uint64(29)))  # type: ignore[return-value]


@jit_inline
def find_slot(table: HashTable, key: int) -> int:
    """Return the slot that holds `key`, or else the empty slot where it would be inserted."""
    mask = len(table) - 1
    slot = (key >> 20) & mask
    while table[np.uint64(slot), 0] != key and table[np.uint64(slot), 1]:
        slot = (slot + 1) & mask
    return np.uint64(slot)  # type: ignore[return-value]


@jit_inline
def look_up_key(table: HashTable, key: int) -> int:
    index: int = table[find_slot(table, key), 1] - 1
    return index


def build_hash_table(keys: Indices, indices: Indices, capacity: int = 0) -> HashTable:
    table = np.zeros((1 << (_MIN_SLOTS_PER_KEY * max(len(keys), capacity)).bit_length(), 2), dtype=np.int64)
    for start in range(0, len(keys), LOOKUPS_PER_CHUNK):
        raise_if_cancelled()
        _insert_keys(table, keys[start : start + LOOKUPS_PER_CHUNK], indices[start : start + LOOKUPS_PER_CHUNK])
    return table


@jit_no_alloc
def _insert_keys(table: HashTable, keys: Indices, indices: Indices) -> None:
    for i in range(len(keys)):
        slot = find_slot(table, keys[i])
        table[slot, 0], table[slot, 1] = keys[i], indices[i] + 1


def factorize_keys(count: int, get_keys: Callable[[slice], Indices]) -> tuple[Int32Indices, Indices, HashTable]:
    """Index the distinct keys of `count` rows in order of first appearance, calling `get_keys` for each slice.

    Return each row's index, each index's first row, and the table from keys to indices.
    """
    indices, first_rows = np.empty(count, dtype=np.int32), np.empty(count, dtype=np.int64)
    table, key_count = build_hash_table(first_rows[:0], first_rows[:0], min(count, _INITIAL_CAPACITY)), 0
    for start in range(0, count, _KEYS_PER_BATCH):
        keys, next_row = get_keys(slice(start, start + _KEYS_PER_BATCH)), start
        while next_row < start + len(keys):
            raise_if_cancelled()
            if key_count * _MIN_SLOTS_PER_KEY >= len(table):
                occupied = np.flatnonzero(table[:, 1])
                table = build_hash_table(table[occupied, 0], table[occupied, 1] - 1, min(2 * key_count, count))
            next_row, key_count = _factorize_chunk(
                table, keys[next_row - start :][:LOOKUPS_PER_CHUNK], indices, first_rows, next_row, key_count
            )
    return indices, first_rows[:key_count].copy(), table


@jit_no_alloc
def _factorize_chunk(
    table: HashTable, keys: Indices, indices: Int32Indices, first_rows: Indices, next_row: int, key_count: int
) -> tuple[int, int]:
    for key in keys:
        slot = find_slot(table, key)
        if not table[slot, 1]:
            if key_count * _MIN_SLOTS_PER_KEY >= len(table):
                break
            first_rows[key_count] = next_row
            key_count += 1
            table[slot, 0], table[slot, 1] = key, key_count
        indices[next_row] = table[slot, 1] - 1
        next_row += 1
    return next_row, key_count
