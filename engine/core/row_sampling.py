"""Deterministic sampling that depends on the coordinates of the points, never on the order of the rows."""

import numpy as np

from modescope.engine.core.hash_table import combine_hash, factorize_keys
from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.parallel import map_chunks
from modescope.engine.core.types import Floats, Indices, Int32Indices, Points

# Rows per chunk: under a millisecond.
ROWS_PER_CHUNK = 1 << 17
# Hashes are counted in this many buckets, to detect a point with many duplicates.
_BUCKET_COUNT = 1 << 12


def sample_rows(points: Points, count: int) -> Indices:
    """Return the `count` rows whose coordinates hash lowest, in that order, so that any prefix is a sample too.

    Moving one point changes at most one member. If duplicates are common, each is sampled independently.
    """
    if count <= 0 or not len(points):
        return np.empty(0, dtype=np.int64)
    hashes, max_bucket_count = _hash_coordinates(points)
    rows, mean_bucket_count = select_lowest_hashes(hashes, count), len(points) / _BUCKET_COUNT
    if max_bucket_count > mean_bucket_count + 6 * mean_bucket_count**0.5 + 6 or (np.diff(hashes[rows]) == 0).any():
        rows = select_lowest_hashes(_rehash_duplicates(hashes), count)
    return rows


def hash_rows(points: Points) -> Indices:
    """Return a hash of each row's coordinates, uniform over int64. Duplicate points get independent hashes."""
    return _rehash_duplicates(_hash_coordinates(points)[0])


def _hash_coordinates(points: Points) -> tuple[Indices, int]:
    """Return the hashes, and the largest bucket count."""
    points = np.require(points, np.float64, ["C", "W"])
    hashes = np.empty(len(points), dtype=np.int64)

    def hash_chunk(start: int, stop: int) -> Indices:
        buckets = np.zeros(_BUCKET_COUNT, dtype=np.int64)
        _fill_row_hashes(points[start:stop], hashes[start:stop], buckets)
        return buckets

    return hashes, int(np.sum(map_chunks(hash_chunk, len(points), ROWS_PER_CHUNK), axis=0).max())


def _rehash_duplicates(hashes: Indices) -> Indices:
    key_indices, first_rows, _ = factorize_keys(len(hashes), lambda part: hashes[part])
    _mix_in_occurrence_counts(hashes, key_indices, np.zeros(len(first_rows)))
    return hashes


def select_lowest_hashes(hashes: Indices, count: int) -> Indices:
    # Only hashes below a threshold are sorted. Its margin is so wide that it rarely has to be raised.
    fraction = (count + 6 * count**0.5 + 16) / len(hashes)
    while len(rows := np.flatnonzero(hashes <= min(int(fraction * 2**64) - 2**63, 2**63 - 1))) < count and fraction < 1:
        fraction *= 8
    return rows[np.argsort(hashes[rows])[:count]]


@jit_no_alloc
def _fill_row_hashes(points: Points, hashes: Indices, buckets: Indices) -> None:
    for row in range(len(points)):
        key = 1
        for axis in range(points.shape[1]):
            key = combine_hash(key, points[row, axis])
        hashes[row] = key = combine_hash(key, np.pi)
        buckets[key & (_BUCKET_COUNT - 1)] += 1


@jit_no_alloc
def _mix_in_occurrence_counts(hashes: Indices, key_indices: Int32Indices, occurrences: Floats) -> None:
    for row in range(len(hashes)):
        if occurrences[key_indices[row]]:
            hashes[row] = combine_hash(combine_hash(hashes[row], occurrences[key_indices[row]]), np.pi)
        occurrences[key_indices[row]] += 1
