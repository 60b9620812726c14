"""Closed contours of a whole density, for export. They depend on the plane, and never on the viewport.

The kernel sum is sampled in whitened coordinates, on a grid that is divided into square tiles. Only tiles near points
are evaluated, so the resolution is the same however far apart the clusters are.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
from contourpy import LineType, contour_generator
from scipy.ndimage import maximum_filter
from scipy.spatial import KDTree

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Floats, Indices, Mask, Points
from modescope.engine.density.grid_evaluation import evaluate_on_grid
from modescope.engine.density.kernel_sum import ExactKernelSum
from modescope.engine.density.kernels import KERNELS
from modescope.engine.scene.density_grid import (
    BOUNDARY_LEVEL_RATIOS,
    DENSITY_LEVEL_RATIOS,
    ProjectedDensity,
    project_density,
)
from modescope.engine.scene.state import SceneState

type Tile = tuple[int, int]
"""A tile's column and row."""

MAX_VERTICES = 20_000_000
# Grid cells per bandwidth. A boundary lies where f is nearly flat, and a compact kernel has a kink.
_DENSITY_RESOLUTION, _BOUNDARY_RESOLUTION, _COMPACT_RESOLUTION = 8, 16, 32
# In cells. A boundary that fits in this radius is traced along rays, since the grid gives it few vertices or none.
_SMALL_RADIUS = 6
_RAY_COUNT = 64
_MEAN_SHIFT_STEPS, _BISECTION_STEPS = 20, 24


class _TiledGrid:
    def __init__(self, points: Points, weights: Floats | None, kernel: str, resolution: int) -> None:
        self.points, self.weights, self.kernel, self.spacing = points, weights, kernel, 1 / resolution
        cutoff = KERNELS[kernel].cutoff_radius + self.spacing
        self.cell_count = resolution * max(math.ceil(2 * cutoff), 4)
        """Cells per side of a tile, which is wide enough that a point affects only the adjacent tiles."""
        self._tile_size = self.cell_count * self.spacing
        indices = np.floor(points / self._tile_size)
        order = np.lexsort(indices.T)
        starts = np.flatnonzero(np.diff(indices[order], axis=0).any(axis=1)) + 1
        self._rows_by_tile: dict[Tile, Indices] = {}
        tiles: set[Tile] = set()
        for rows in np.split(order, starts):
            raise_if_cancelled()
            self._rows_by_tile[int(indices[rows[0], 0]), int(indices[rows[0], 1])] = rows
            low, high = (
                (points[rows].min(axis=0) - cutoff) // self._tile_size,
                (points[rows].max(axis=0) + cutoff) // self._tile_size,
            )
            tiles.update(itertools.product(range(int(low[0]), int(high[0]) + 1), range(int(low[1]), int(high[1]) + 1)))
        self.tiles = sorted(tiles)
        """The tiles in which the kernel sum may be nonzero."""

    def evaluate_tile(self, tile: Tile) -> Floats:
        """Return the kernel sum at a tile's nodes, with all four edges, indexed by (y, x)."""
        raise_if_cancelled()
        neighbours = itertools.product(*(range(index - 1, index + 2) for index in tile))
        rows = np.concatenate(
            [self._rows_by_tile[neighbour] for neighbour in neighbours if neighbour in self._rows_by_tile]
        )
        points = self.points.take(rows, axis=0) - self.compute_positions(tile, np.zeros(2))
        weights = None if self.weights is None else self.weights[rows]
        extent, shape = (0.0, self._tile_size, 0.0, self._tile_size), (self.cell_count + 1, self.cell_count + 1)
        return evaluate_on_grid(points, weights, self.kernel, np.eye(2), extent, shape)

    def evaluate_tiles(self, tiles: list[Tile]) -> Iterator[tuple[Tile, Floats]]:
        """Evaluate sorted tiles. A shared edge is copied, since two approximations of it could differ."""
        left_edges: dict[Tile, Floats] = {}
        bottom_edges: dict[Tile, Floats] = {}
        for tile in tiles:
            values = self.evaluate_tile(tile)
            values[:, 0] = left_edges.pop(tile, values[:, 0])
            values[0] = bottom_edges.pop(tile, values[0])
            left_edges[tile[0] + 1, tile[1]] = values[:, -1].copy()
            bottom_edges[tile[0], tile[1] + 1] = values[-1].copy()
            yield tile, values

    def compute_positions(self, tile: Tile, nodes: Points) -> Points:
        positions: Points = np.array(tile, np.float64) * self._tile_size + nodes * self.spacing
        return positions

    def identify_edge(self, tile: Tile, vertex: Floats) -> tuple[int, ...]:
        """Return twice the midpoint of the grid edge that a vertex lies on, which is the same from both its tiles."""
        return tuple(
            2 * self.cell_count * index + math.floor(value + 1e-9) + math.ceil(value - 1e-9)
            for index, value in zip(tile, vertex.tolist(), strict=True)
        )


class _LoopBuilder:
    """Joins one level's polylines across tiles. contourpy orients them all alike, so an end meets a start."""

    def __init__(self, grid: _TiledGrid) -> None:
        self._grid = grid
        self._polylines_by_start: defaultdict[tuple[int, ...], list[tuple[Points, tuple[int, ...]]]] = defaultdict(list)

    def add_polyline(self, tile: Tile, line: Points) -> None:
        start, end = (self._grid.identify_edge(tile, vertex) for vertex in (line[0], line[-1]))
        self._polylines_by_start[start].append((self._grid.compute_positions(tile, line[:-1]), end))

    def build_loops(self) -> Iterator[Points]:
        for start, polylines in list(self._polylines_by_start.items()):
            while polylines:
                vertices, end = polylines.pop()
                parts = [vertices]
                while end != start:
                    vertices, end = self._polylines_by_start[end].pop()
                    parts.append(vertices)
                yield np.concatenate(parts)


def trace_contours(state: SceneState, progress: Callable[[float], None] = lambda _: None) -> list[tuple[float, Points]]:
    """Return each contour's value of f and its vertices in the axes' units, the first repeated at the end.

    A density's levels are fractions of its global maximum. A boundary comes first, then multiples of its level.
    """
    density = project_density(state)
    if density is None or state.plane.is_line:
        raise ValueError("This view has no contours: it needs two columns, and a method that reads one field.")
    origin, cholesky = np.median(density.positions, axis=0), np.linalg.cholesky(density.bandwidth_matrix)
    points = (density.positions - origin) @ np.linalg.inv(cholesky).T
    normaliser = density.normaliser
    return [
        (level * normaliser, np.concatenate([loop, loop[:1]]) @ cholesky.T + origin)
        for level, loop in (_trace_density if density.level is None else _trace_boundary)(density, points, progress)
    ]


def _trace_density(
    density: ProjectedDensity, points: Points, progress: Callable[[float], None]
) -> list[tuple[float, Points]]:
    resolution = _DENSITY_RESOLUTION if KERNELS[density.kernel].is_gaussian else _COMPACT_RESOLUTION
    grid = _TiledGrid(points, density.weights, density.kernel, resolution)
    maxima = np.empty(len(grid.tiles))
    for index, tile in enumerate(grid.tiles):
        progress(index / len(maxima) / 2)
        maxima[index] = grid.evaluate_tile(tile).max()
    levels = DENSITY_LEVEL_RATIOS * maxima.max()
    # The factor of 2 covers the difference between two tiles' approximations of their shared edge.
    tiles = list(itertools.compress(grid.tiles, maxima > levels.min() / 2))
    return _trace_levels(grid, tiles, levels.tolist(), lambda index, *_: progress((1 + index / len(tiles)) / 2))


def _trace_boundary(
    density: ProjectedDensity, points: Points, progress: Callable[[float], None]
) -> list[tuple[float, Points]]:
    level, grid = density.level, _TiledGrid(points, density.weights, density.kernel, _BOUNDARY_RESOLUTION)
    assert level is not None
    peaks = [np.zeros((0, 2))]
    # The curvature of log f is at least −1, which bounds how far the nearest node can lie below a mode.
    min_peak_value = level * math.exp(-(grid.spacing**2))

    def collect_peaks(index: int, tile: Tile, values: Floats) -> None:
        progress(index / len(grid.tiles))
        if values.max() > min_peak_value:
            is_peak = (values > min_peak_value) & (values == maximum_filter(values, 3))
            peaks.append(grid.compute_positions(tile, np.argwhere(is_peak.T).astype(np.float64)))

    contours = _trace_levels(grid, grid.tiles, [level, *(level * BOUNDARY_LEVEL_RATIOS).tolist()], collect_peaks)
    radius = _SMALL_RADIUS * grid.spacing
    centres, small_loops = _trace_small_loops(
        ExactKernelSum(points, density.weights), np.concatenate(peaks), level, radius
    )
    tree = KDTree(centres)

    def is_replaced(loop: Points) -> bool:
        centre = centres[tree.query(loop[0])[1]]
        return bool(np.linalg.norm(loop - centre, axis=1).max() < radius + grid.spacing)

    kept = [(value, loop) for value, loop in contours if value != level or not (len(centres) and is_replaced(loop))]
    return [*((level, loop) for loop in small_loops), *kept]


def _trace_levels(
    grid: _TiledGrid, tiles: list[Tile], levels: list[float], on_tile: Callable[[int, Tile, Floats], None]
) -> list[tuple[float, Points]]:
    builders, vertex_count = {level: _LoopBuilder(grid) for level in levels}, 0
    for index, (tile, values) in enumerate(grid.evaluate_tiles(tiles)):
        on_tile(index, tile, values)
        if (maximum := values.max()) <= min(levels):
            continue
        generator = contour_generator(z=values, line_type=LineType.Separate)
        for level, builder in builders.items():
            for line in map(np.asarray, generator.lines(level) if level < maximum else ()):
                builder.add_polyline(tile, line)
                vertex_count += len(line)
        if vertex_count > MAX_VERTICES:
            raise ValueError(f"The contours have more than {MAX_VERTICES:,} vertices. Increase σ to export them.")
    return [(level, loop) for level, builder in builders.items() for loop in builder.build_loops()]


def _trace_small_loops(kernel_sum: ExactKernelSum, peaks: Points, level: float, radius: float) -> tuple[Points, Floats]:
    """Return the modes whose contour at `level` lies within `radius`, and those contours, by bisection along rays."""
    angles = np.linspace(0, 2 * np.pi, _RAY_COUNT, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])

    def is_inside(positions: Floats) -> Mask:
        return kernel_sum.evaluate(positions.reshape(-1, 2)).reshape(positions.shape[:-1]) > level

    # Four rays reject most of the local maxima inside a large contour.
    centres = peaks[~is_inside(peaks[:, None] + radius * directions[:: _RAY_COUNT // 4]).any(axis=1)]
    for _ in range(_MEAN_SHIFT_STEPS):
        centres = centres + kernel_sum.evaluate_with_shift(centres)[1]
    centres = centres[is_inside(centres) & ~is_inside(centres[:, None] + radius * directions).any(axis=1)]
    centres = np.delete(centres, KDTree(centres).query_pairs(radius, output_type="ndarray")[:, 1], axis=0)
    radii = np.zeros((len(centres), _RAY_COUNT, 1))
    for step in radius / 2 ** np.arange(1, _BISECTION_STEPS + 1):
        radii += step * is_inside(centres[:, None] + (radii + step) * directions)[..., None]
    return centres, centres[:, None] + radii * directions
