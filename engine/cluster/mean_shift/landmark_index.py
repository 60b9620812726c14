"""Nearest-landmark queries. Landmarks are stored in blocks of neighbours, and a query reads only the blocks near it."""

from typing import NamedTuple

import numpy as np

from modescope.engine.core.jit import jit_inline, jit_no_alloc
from modescope.engine.core.simd import (
    LANE_COUNT,
    Float64x8,
    absolute,
    broadcast,
    get_lane_indices,
    load_vector,
    reduce_min,
    reduce_sum,
    select_le,
    store_vector,
)
from modescope.engine.core.simd_blocks import BLOCK_SIZE, compute_block_squared_distances, select_min
from modescope.engine.core.types import Floats, Indices, Points
from modescope.engine.density.kernels import KernelCoefficients, evaluate_profiles
from modescope.engine.spatial.kdtree import CHILD, START, build_kdtree
from modescope.engine.spatial.prefix_sum_index import PADDING_COORDINATE


class LandmarkIndex(NamedTuple):
    columns: Floats
    """Shape (n_blocks, n_features, BLOCK_SIZE): the positions. An empty slot is at PADDING_COORDINATE."""
    landmarks: Indices
    """The landmark in each slot."""
    labels: Floats
    """The mode of the landmark in each slot."""
    weights: Floats
    """The weight of the landmark in each slot, or 0 if it is empty. No weights means no kernel sums."""
    centres: Floats
    """Shape (n_features, n_blocks + BLOCK_SIZE): the centres of the blocks' bounding spheres."""
    radii: Floats


class LandmarkNeighbours(NamedTuple):
    """One entry for each query."""

    nearest: Indices
    """The nearest landmark."""
    radii: Floats
    """A distance within which there are three landmarks."""
    other_mode_distances: Floats
    """The distance to the nearest landmark whose mode is not that of `nearest`."""
    kernel_sums: Floats
    """Σ w g(t) over the landmarks in range, minus the largest term, so that one close neighbour cannot dominate it."""


def assign_slots(positions: Points) -> tuple[Indices, Indices]:
    """Return an order in which neighbours are consecutive, and the slot of each position in that order."""
    tree = build_kdtree(positions, None, BLOCK_SIZE)
    sizes = np.diff(np.sort(tree.nodes[tree.nodes[:, CHILD] == 0, START]), append=len(positions))
    padding = -sizes % BLOCK_SIZE
    return tree.rows, np.arange(len(positions)) + np.repeat(np.cumsum(padding) - padding, sizes)


def build_landmark_index(positions: Points, labels: Floats, slots: Indices, weights: Floats | None) -> LandmarkIndex:
    blocks, starts = slots // BLOCK_SIZE, np.flatnonzero(slots % BLOCK_SIZE == 0)
    landmarks = np.zeros(len(starts) * BLOCK_SIZE, np.int64)
    columns = np.full((len(starts), positions.shape[1], BLOCK_SIZE), PADDING_COORDINATE)
    landmarks[slots], columns[blocks, :, slots % BLOCK_SIZE] = np.arange(len(slots)), positions
    centres = np.zeros((positions.shape[1], len(starts) + BLOCK_SIZE))
    centres[:, : len(starts)] = np.add.reduceat(positions, starts).T / np.bincount(blocks)
    radii = np.maximum.reduceat(np.linalg.norm(positions - centres.T[blocks], axis=1), starts)
    slot_weights = np.zeros(0) if weights is None else np.bincount(slots, weights, len(landmarks)).astype(np.float64)
    return LandmarkIndex(columns, landmarks, labels[landmarks], slot_weights, centres, radii)


def query_landmarks(
    index: LandmarkIndex,
    coefficients: KernelCoefficients,
    queries: Points,
    max_distance: float,
    excluded_slots: Indices | None = None,
) -> LandmarkNeighbours:
    """Landmarks beyond `max_distance` may be ignored, and the one in each query's excluded slot is."""
    count = len(queries)
    found = LandmarkNeighbours(np.empty(count, dtype=np.int64), np.empty(count), np.empty(count), np.zeros(count))
    excluded_slots = np.full(count, -1) if excluded_slots is None else excluded_slots
    scratch = np.empty(len(index.radii) + 1, dtype=np.int64), np.empty(len(index.labels))
    _scan_blocks(index, coefficients, (index.radii + max_distance) ** 2, queries, excluded_slots, found, scratch)
    return LandmarkNeighbours(
        index.landmarks[found.nearest], np.sqrt(found.radii), np.sqrt(found.other_mode_distances), found.kernel_sums
    )


@jit_inline
def _sum_without_largest(
    coefficients: KernelCoefficients, weights: Floats, squared_distances: Floats, block_starts: Indices
) -> float:
    sums = negated_largest = broadcast(0.0)
    for start in block_starts:
        for slot in range(start, start + BLOCK_SIZE, LANE_COUNT):
            terms = evaluate_profiles(coefficients, load_vector(squared_distances, slot))[1] * load_vector(
                weights, slot
            )
            sums, negated_largest = sums + terms, select_min(negated_largest, 0.0 - terms)
    return max(reduce_sum(sums) + reduce_min(negated_largest), 0.0)


@jit_inline
def _get_third_smallest(values: Float64x8) -> float:
    for _ in range(2):
        smallest_lane = reduce_min(select_le(values, reduce_min(values), get_lane_indices(), np.inf))
        values = select_le(absolute(get_lane_indices() - smallest_lane), 0.0, np.inf, values)
    return reduce_min(values)


@jit_no_alloc
def _scan_blocks(
    index: LandmarkIndex,
    coefficients: KernelCoefficients,
    squared_ranges: Floats,
    queries: Points,
    excluded_slots: Indices,
    found: LandmarkNeighbours,
    scratch: tuple[Indices, Floats],
) -> None:
    """Fill `found` with slots and squared distances."""
    block_starts, squared_distances = scratch
    for i in range(len(queries)):
        for start in range(0, len(squared_ranges), BLOCK_SIZE):
            for row, t in enumerate(compute_block_squared_distances(index.centres, start, queries[i])):
                store_vector(squared_distances, start + row * LANE_COUNT, t)
        count = 0
        for block in range(len(squared_ranges)):
            block_starts[np.uint64(count)] = block * BLOCK_SIZE
            count += squared_distances[block] <= squared_ranges[block]
        minima, nearest_slots = broadcast(np.inf), broadcast(0.0)
        for start in block_starts[:count]:
            for row, all_t in enumerate(
                compute_block_squared_distances(index.columns[start // BLOCK_SIZE], 0, queries[i])
            ):
                slots = get_lane_indices() + (start + row * LANE_COUNT)
                t = select_le(absolute(slots - excluded_slots[i]), 0.0, np.inf, all_t)
                store_vector(squared_distances, start + row * LANE_COUNT, t)
                nearest_slots, minima = select_le(minima, t, nearest_slots, slots), select_min(minima, t)
        found.nearest[i] = int(reduce_min(select_le(minima, reduce_min(minima), nearest_slots, np.inf)))
        # Each lane holds the minimum over an eighth of the landmarks, so three lanes are three landmarks.
        found.radii[i] = _get_third_smallest(minima)
        label, minima = index.labels[found.nearest[i]], broadcast(np.inf)
        for start in block_starts[:count]:
            for slot in range(start, start + BLOCK_SIZE, LANE_COUNT):
                t = select_le(
                    absolute(load_vector(index.labels, slot) - label), 0.0, np.inf, load_vector(squared_distances, slot)
                )
                minima = select_min(minima, t)
        found.other_mode_distances[i] = reduce_min(minima)
        if len(index.weights):
            found.kernel_sums[i] = _sum_without_largest(
                coefficients, index.weights, squared_distances, block_starts[:count]
            )
