"""Counting, ordering and renumbering cluster labels."""

import numpy as np

from modescope.engine.core.hash_table import (
    LOOKUPS_PER_CHUNK,
)
from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.parallel import map_chunks, raise_if_cancelled
from modescope.engine.core.row_sampling import (
    ROWS_PER_CHUNK,
)
from modescope.engine.core.types import NOISE, Floats, Indices, Int32Indices, Labels, Points


def count_by_label(labels: Int32Indices, weights: Floats | None, count: int) -> Floats:
    """Return the total weight, or the row count, of each label below `count`. Negative labels are ignored."""
    totals = np.zeros(count + 1)
    for start in range(0, len(labels), 8 * LOOKUPS_PER_CHUNK):
        raise_if_cancelled()
        chunk = slice(start, start + 8 * LOOKUPS_PER_CHUNK)
        _accumulate_counts(labels[chunk], totals[:0] if weights is None else weights[chunk], totals)
    return totals[1:]


@jit_no_alloc
def _accumulate_counts(labels: Int32Indices, weights: Floats, totals: Floats) -> None:
    for i in range(len(labels)):
        totals[np.uint64(max(labels[i] + 1, 0))] += weights[i] if len(weights) else 1.0


def argsort_descending(values: Floats, positions: Points) -> Indices:
    """Return the indices by descending value, then by position. Values that differ only by rounding error tie."""
    fractions, exponents = np.frexp(values)
    keys = -np.ldexp(fractions.round(11), exponents)
    order = np.argsort(keys)
    equal = np.diff(keys[order]) == 0
    tied = np.flatnonzero(np.append(equal, False) | np.append(False, equal))
    if len(equal) and len(tied):
        rows = order[tied]
        order[tied] = rows[np.lexsort((*positions[rows].T[::-1], keys[rows]))]
    return order


def renumber_by_size(
    labels: Labels | Indices, centres: Points, weights: Floats | None = None
) -> tuple[Labels, Indices]:
    """Renumber labels, which index `centres` or are negative for noise, from 0 by descending size.

    Return the new labels, and the old label of each new one. Clusters with no weight become noise.
    """
    old_labels = np.require(labels, np.int32, ["C", "W"])
    sizes = count_by_label(
        old_labels, None if weights is None else np.require(weights, np.float64, ["C", "W"]), len(centres)
    )
    order = argsort_descending(sizes, centres)[: np.count_nonzero(sizes)]
    return map_labels(old_labels, invert_order(order, len(centres))), order


def invert_order(order: Indices, count: int) -> Labels:
    """Return the index in `order` of each integer below `count`, or NOISE if it is absent."""
    inverse = np.full(count, NOISE, dtype=np.int32)
    inverse[order] = np.arange(len(order))
    return inverse


def map_labels(labels: Labels, mapping: Labels) -> Labels:
    """Return `mapping[labels]`, with NOISE where a label is negative."""
    result, table = np.empty_like(labels), np.append(NOISE, mapping).astype(np.int32)
    map_chunks(
        lambda start, stop: _map_label_chunk(labels[start:stop], table, result[start:stop]),
        len(labels),
        4 * ROWS_PER_CHUNK,
    )
    return result


@jit_no_alloc
def _map_label_chunk(labels: Labels, table: Labels, result: Labels) -> None:
    for row in range(len(labels)):
        result[row] = table[np.uint64(max(labels[row] + 1, 0))]
