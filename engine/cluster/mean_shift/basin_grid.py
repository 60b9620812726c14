"""A multi-resolution grid of the basins in up to three dimensions, so that most points need no iteration.

Seeds iterate from the centre of each dense cell and of its neighbours. If they agree, the cell is assigned.
The other dense cells are halved along each axis to form the next level. The last levels seed only the corners.
"""

from typing import NamedTuple

import numpy as np

from modescope.engine.cluster.mean_shift.iteration import (
    EXACT_MATCH_SCALE,
    UNASSIGNED,
    UNCONVERGED,
    BasinGrid,
    compute_squared_distance,
)
from modescope.engine.cluster.mean_shift.mode_seeker import ModeSeeker
from modescope.engine.cluster.mean_shift.modes import FIXED_POINT_SCATTER_RADIUS, find_unambiguous_fixed_points
from modescope.engine.core.hash_table import build_hash_table
from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.labels import count_by_label
from modescope.engine.core.types import Floats, Indices, Int32Indices, Mask, Points
from modescope.engine.density.kernel_sum import KernelSum
from modescope.engine.method import Snapshot, Stream
from modescope.engine.spatial.hash_grid import SpatialHashGrid, compute_cell_keys

# The side of the first cells, in Gaussian bandwidths: under the width of a basin.
_INITIAL_CELL_SIDE = 1.0
# The same for the flat kernel, in its own bandwidths: its modes are at least one apart.
_INITIAL_FLAT_CELL_SIDE = 0.75
# With fewer points in a cell, iterating from them is cheaper than assigning the cell.
_MIN_POINTS_PER_CELL = 6
# A level that could assign fewer points than this costs more than it saves.
_MIN_POINTS_PER_LEVEL = 200
_MAX_LEVEL_COUNT = 8
# Once less than this fraction of the points remains, seeds at a cell's corners suffice.
_CORNER_SEEDING_FRACTION = 0.05
# The side of a trajectory cache cell, as a fraction of the grid cell's: small beside an assigned cell's margin.
# The flat kernel's fixed points lie much closer together than modes do.
_CACHE_CELL_FRACTION, _FLAT_CACHE_CELL_FRACTION = 1 / 8, 1 / 16
# An unseen fixed point within this many bandwidths of a known one would join its mode anyway.
_SAME_MODE_RADIUS = 0.6
# Further out, the shift at a cell's centre must exceed this fraction of the side, plus this over √(points in range).
_MIN_STEP_FRACTION, _SAMPLING_NOISE_FACTOR = 0.25, 2.0
# Smaller cells are first tested by coarse cell: a shift that is longer by the coarse side is long enough throughout.
_COARSE_CELL_SCALE = 8.0


class _GridLevel(NamedTuple):
    """The dense cells of one size."""

    scale: float
    keys: Indices
    assignments: Int32Indices


def assign_fixed_points(seeker: ModeSeeker, points: Points) -> Stream[Int32Indices]:
    """Set `seeker.basin_grid` to cover the dense regions of `points`, and return each point's fixed point index."""
    levels = yield from _build_grid_levels(seeker, points)
    assignments = yield from seeker.find_fixed_points(points)
    # A fixed point that the seeds missed may lie on a support boundary, which makes a cached one ambiguous.
    while (
        levels
        and _needs_boundary_check(seeker)
        and len(ambiguous := _find_ambiguous_fixed_points(seeker, levels, assignments))
    ):
        for level in levels:
            level.assignments[np.isin(level.assignments, ambiguous)] = UNASSIGNED
        seeker.basin_grid = _build_basin_grid(levels)
        rows = np.flatnonzero(np.isin(assignments, ambiguous))
        assignments[rows] = yield from seeker.find_fixed_points(points[rows])
    return assignments


def _find_ambiguous_fixed_points(seeker: ModeSeeker, levels: list[_GridLevel], assignments: Int32Indices) -> Indices:
    point_counts = count_by_label(assignments, None, len(seeker.fixed_points.kernel_sums))
    used = np.concatenate([level.assignments for level in levels])
    return np.intersect1d(
        used,
        np.flatnonzero(~find_unambiguous_fixed_points(seeker.fixed_points, seeker.kernel_sum.kernel, point_counts)),
    )


def _build_basin_grid(levels: list[_GridLevel]) -> BasinGrid:
    scales, keys, cell_assignments = zip(*levels, strict=True)
    return BasinGrid(
        build_hash_table(np.concatenate(keys), np.concatenate(cell_assignments, dtype=np.int64) - UNASSIGNED),
        scales[0],
        len(levels),
    )


def _build_grid_levels(seeker: ModeSeeker, points: Points) -> Stream[list[_GridLevel]]:
    kernel = seeker.kernel_sum.kernel
    first_scale = (
        1 / _INITIAL_FLAT_CELL_SIDE
        if kernel.is_flat
        else kernel.compute_canonical_scale(points.shape[1]) / _INITIAL_CELL_SIDE
    )
    levels: list[_GridLevel] = []
    point_count = len(points)
    for depth in range(_MAX_LEVEL_COUNT):
        cells = SpatialHashGrid(points, first_scale * 2**depth)
        counts = cells.sum_by_cell()
        dense_cells = np.flatnonzero(counts >= _MIN_POINTS_PER_CELL)
        if counts[dense_cells].sum() < _MIN_POINTS_PER_LEVEL:
            break
        centres, counts = cells.centres.take(dense_cells, axis=0), counts[dense_cells]
        assignments = _iterate_grid_seeds(
            seeker, centres, cells.scale, use_corners=int(counts.sum()) < _CORNER_SEEDING_FRACTION * point_count
        )
        merge_radii = _compute_merge_radii(seeker, assignments, counts)
        cell_assignments = np.empty(len(centres), dtype=np.int32)
        _assign_unanimous_cells(assignments, seeker.fixed_points.positions, merge_radii, cell_assignments)
        if _needs_boundary_check(seeker):
            cell_assignments[_find_low_gradient_cells(seeker, centres, cells.scale, cell_assignments)] = UNASSIGNED
        levels.append(_GridLevel(cells.scale, compute_cell_keys(centres, cells.scale), cell_assignments))
        seeker.basin_grid = _build_basin_grid(levels)
        # Subdividing cannot help where most seeds reach ambiguous fixed points. The last entry is for UNCONVERGED.
        is_resolvable = np.append(merge_radii >= 0, True)[assignments].mean(axis=1) > 0.5
        needs_subdivision = np.zeros(len(cells), dtype=np.bool_)
        needs_subdivision[dense_cells[(cell_assignments == UNASSIGNED) & is_resolvable]] = True
        points = cells.select_points(points, needs_subdivision)
        yield Snapshot(progress=0.0)
    return levels


def _needs_boundary_check(seeker: ModeSeeker) -> bool:
    """In 1-D, flat-kernel trajectories cannot cross, so points between two seeds that agree need no check."""
    return seeker.kernel_sum.kernel.is_flat and seeker.fixed_points.positions.shape[1] > 1


def _iterate_grid_seeds(seeker: ModeSeeker, centres: Points, scale: float, use_corners: bool) -> Int32Indices:
    """Return, in a row for each cell, the fixed point indices of the seeds in and around it."""
    dimensions = centres.shape[1]
    offsets = (np.indices((2 if use_corners else 3,) * dimensions).reshape(dimensions, -1).T - 1) / scale
    seed_cells = SpatialHashGrid((np.tile(centres, len(offsets)) + offsets.ravel()).reshape(-1, dimensions), scale)
    # Seeds share results through the trajectory cache, so their order must not depend on the row order.
    order = np.lexsort(seed_cells.centres.T)
    assignments = np.empty(len(seed_cells), dtype=np.int32)
    cache_cell_fraction = (
        _FLAT_CACHE_CELL_FRACTION
        if _needs_boundary_check(seeker)
        else 0.0
        if seeker.kernel_sum.kernel.is_flat
        else _CACHE_CELL_FRACTION
    )
    assignments[order] = seeker.iterate_seeds(
        seed_cells.centres.take(order, axis=0) + use_corners / 2 / scale, cache_cell_fraction / scale
    )
    return assignments.take(seed_cells.cell_indices).reshape(len(centres), -1)


def _compute_merge_radii(seeker: ModeSeeker, assignments: Int32Indices, counts: Floats) -> Floats:
    """Return the distance within which another fixed point is equivalent to each one, or −1 if it is ambiguous."""
    fixed_points, kernel = seeker.fixed_points, seeker.kernel_sum.kernel
    if _needs_boundary_check(seeker):
        # A point may still reach any fixed point, so no count is 0.
        point_counts = (
            count_by_label(assignments[:, assignments.shape[1] // 2].copy(), counts, len(fixed_points.merge_radii))
            + 1e-9
        )
        return np.where(
            find_unambiguous_fixed_points(fixed_points, kernel, point_counts), FIXED_POINT_SCATTER_RADIUS / 2, -1.0
        )
    return np.full(len(fixed_points.merge_radii), 1 / EXACT_MATCH_SCALE) if kernel.is_flat else fixed_points.merge_radii


def _find_low_gradient_cells(
    seeker: ModeSeeker, centres: Points, scale: float, cell_assignments: Int32Indices
) -> Indices:
    """Return the assigned cells where sampling noise may have left an unseen fixed point between the seeds."""
    cells = np.flatnonzero(cell_assignments >= 0)
    cells = cells[
        np.linalg.norm(centres[cells] - seeker.fixed_points.positions[cell_assignments[cells]], axis=1)
        > _SAME_MODE_RADIUS
    ]
    if scale > _COARSE_CELL_SCALE:
        coarse_cells = SpatialHashGrid(centres[cells], _COARSE_CELL_SCALE)
        cells = cells[
            _has_short_shift(
                seeker.kernel_sum, coarse_cells.centres, _MIN_STEP_FRACTION / scale + 1 / _COARSE_CELL_SCALE
            )[coarse_cells.cell_indices]
        ]
    low_gradient_cells: Indices = cells[_has_short_shift(seeker.kernel_sum, centres[cells], _MIN_STEP_FRACTION / scale)]
    return low_gradient_cells


def _has_short_shift(kernel_sum: KernelSum, positions: Points, min_length: float) -> Mask:
    _, denominator, numerator = kernel_sum.evaluate_with_shift_terms(positions)
    is_short: Mask = np.linalg.norm(numerator, axis=1) <= min_length * denominator + _SAMPLING_NOISE_FACTOR * np.sqrt(
        denominator * kernel_sum.typical_weight
    )
    return is_short


@jit_no_alloc
def _assign_unanimous_cells(
    assignments: Int32Indices, positions: Points, merge_radii: Floats, cell_assignments: Int32Indices
) -> None:
    for cell in range(len(assignments)):
        cell_assignments[cell] = centre_index = assignments[cell, assignments.shape[1] // 2]
        for other_index in assignments[cell]:
            if centre_index == other_index == UNCONVERGED:
                continue
            if min(centre_index, other_index) == UNCONVERGED or compute_squared_distance(
                positions[centre_index], positions[other_index]
            ) ** 0.5 > 2 * min(merge_radii[centre_index], merge_radii[other_index]):
                cell_assignments[cell] = UNASSIGNED
                break
