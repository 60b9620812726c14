"""The layers beneath the points: the density shading, the contours, the basins and the mean-shift arrows."""

import math
from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.types import Floats, Labels, Points, subsample_strided
from modescope.engine.density.kernel_sum import ExactKernelSum
from modescope.engine.method import Clustering, DensitySpec
from modescope.engine.scene.density_grid import DensityGrid, ProjectedDensity
from modescope.engine.scene.extents import build_grid_nodes, compute_image_extent, compute_pixel_size
from modescope.engine.scene.shapes import Colour, Image, Lines, Pixels, Shape, Viewport, join_polylines
from modescope.engine.scene.state import SceneState
from modescope.engine.scene.theme import Theme, scale_opacity
from modescope.engine.scene.view import Layer

BASIN_OPACITY = 0.2
# Basins are first labelled on a grid with this spacing in pixels, which is then halved along their borders.
_BASIN_GRID_SPACING = 16
_ARROW_SPACING = 30
# More points change no arrow by a visible amount.
_MAX_ARROW_SOURCE_POINTS = 30_000

_density_layer_cache: WeakKeyDictionary[DensitySpec, tuple[object, tuple[Shape, ...]]] = WeakKeyDictionary()


def build_solid_image(colour: Colour, shape: tuple[int, ...]) -> Pixels:
    """Return an image of one colour."""
    return np.full(shape, np.array(colour, np.uint8).view(np.uint32)[0]).view(np.uint8).reshape(*shape, 4)


@jit_no_alloc
def _fill_shading_alpha(values: Floats, max_value: float, is_boundary: bool, pixels: Pixels) -> None:
    """Set the alpha channel of `pixels`. With `is_boundary`, alpha has a step at `max_value`."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            fraction = min(max(values[row, column] / max_value, 0.0), 1.0)
            opacity = (
                0.09 * fraction + 0.11 * (values[row, column] >= max_value)
                if is_boundary
                else 0.3 * math.sqrt(fraction)
            )
            pixels[row, column, 3] = int(255 * opacity)


def get_density_layers(
    state: SceneState, density: ProjectedDensity, viewport: Viewport, theme: Theme
) -> tuple[Shape, ...]:
    """Return the shading and the contours. They are cached across playback, probing and selection."""
    assert state.snapshot is not None and state.snapshot.density_spec is not None
    spec, slice_key = state.snapshot.density_spec, None if density.level is None else state.slice_anchor.tobytes()
    cache_key = state.plane, slice_key, viewport, theme, state.view.layers, state.is_final
    cached_key, shapes = _density_layer_cache.get(spec, (None, ()))
    if cached_key != cache_key:
        shapes = tuple(_build_density_layers(state, density, viewport, theme))
        _density_layer_cache[spec] = cache_key, shapes
    return shapes


def _build_density_layers(
    state: SceneState, density: ProjectedDensity, viewport: Viewport, theme: Theme
) -> Iterator[Shape]:
    if not (
        state.is_layer_visible(Layer.DENSITY) or state.is_layer_visible(Layer.CONTOURS) or density.level is not None
    ):
        return
    grid = DensityGrid.from_density(density, viewport)
    max_value = grid.values.max() if density.level is None else density.level
    if state.is_layer_visible(Layer.DENSITY) and max_value > 0:
        pixels = build_solid_image(theme.density, grid.values.shape)
        _fill_shading_alpha(grid.values, max_value, density.level is not None, pixels)
        yield Image(pixels, compute_image_extent(viewport.extent, pixels.shape))
    opacity = 1.0 if state.is_final else 0.45
    if state.is_layer_visible(Layer.CONTOURS):
        for _, vertices in grid.compute_contours():
            yield Lines(vertices, scale_opacity(theme.density, 0.55 * opacity), 0.9)
    for _, vertices in grid.compute_boundary():
        yield Lines(vertices, scale_opacity(theme.foreground, 0.9 * opacity), 1.6)


def build_basin_image(
    state: SceneState, clustering: Clustering, viewport: Viewport, theme: Theme, refinement_count: int
) -> Image:
    """Colour each grid node by its predicted cluster."""

    def predict(positions: Points) -> Labels:
        return clustering.predict(state.plane.unproject_positions(positions, state.slice_anchor))

    shape = viewport.height // _BASIN_GRID_SPACING + 2, viewport.width // _BASIN_GRID_SPACING + 2
    labels = predict(build_grid_nodes(viewport.extent, shape).reshape(-1, 2)).reshape(shape)
    for _ in range(refinement_count):
        shape = 2 * shape[0] - 1, 2 * shape[1] - 1
        rows, columns = np.arange(shape[0])[:, None], np.arange(shape[1])
        corner_labels = [
            labels[(rows + row_offset) // 2, (columns + column_offset) // 2]
            for row_offset in (0, 1)
            for column_offset in (0, 1)
        ]
        labels, is_border = corner_labels[0], (np.array(corner_labels[1:]) != corner_labels[0]).any(axis=0)
        if is_border.any():
            labels[is_border] = predict(build_grid_nodes(viewport.extent, shape)[is_border])
    palette = theme.build_palette(state.palette_indices, BASIN_OPACITY)
    palette[-1, 3] = 0
    return Image(palette[labels], compute_image_extent(viewport.extent, shape))


def compute_mean_shift_vectors(density: ProjectedDensity, positions: Points) -> Points:
    """Return the mean-shift vector at each position."""
    cholesky, centre = np.linalg.cholesky(density.bandwidth_matrix), positions.mean(axis=0)
    whitening_matrix = np.linalg.inv(cholesky).T
    weights = None if density.weights is None else subsample_strided(density.weights, _MAX_ARROW_SOURCE_POINTS).copy()
    kernel_sum = ExactKernelSum(
        (subsample_strided(density.positions, _MAX_ARROW_SOURCE_POINTS) - centre) @ whitening_matrix,
        weights,
        density.kernel,
    )
    return kernel_sum.evaluate_with_shift((positions - centre) @ whitening_matrix)[1] @ cholesky.T


def build_arrow_polylines(tails: Points, vectors: Points, viewport: Viewport, max_head_size: float) -> Points:
    """Return arrows as polylines, with heads of at most `max_head_size` pixels."""
    pixel_size = compute_pixel_size(viewport)
    pixel_vectors = vectors / pixel_size
    lengths = np.hypot(*pixel_vectors.T)[:, None]
    head_axis = -pixel_vectors * np.minimum(max_head_size / np.maximum(lengths, 1e-9), 0.5)
    head_normal, tips = 0.45 * head_axis[:, ::-1] * (1, -1), tails + vectors
    return join_polylines(
        np.array(
            [
                tails,
                tips,
                tips + (head_axis + head_normal) * pixel_size,
                tips,
                tips + (head_axis - head_normal) * pixel_size,
            ]
        )
    )


def build_vector_field(density: ProjectedDensity, viewport: Viewport, theme: Theme, y_position: float = 0.0) -> Lines:
    """Draw m(x) on a grid, or along a line at `y_position`. Long arrows are shortened, so that none overlap."""
    shape = viewport.height // _ARROW_SPACING + 2, viewport.width // _ARROW_SPACING + 2
    tails = build_grid_nodes(viewport.extent, shape).reshape(-1, 2)
    dimensions = len(density.bandwidth_matrix)
    if dimensions == 1:
        tails = tails[: shape[1]] * (1, 0) + (0, y_position)
    vectors = np.zeros_like(tails)
    vectors[:, :dimensions] = compute_mean_shift_vectors(density, tails[:, :dimensions])
    lengths = np.hypot(*(vectors / compute_pixel_size(viewport)).T)[:, None]
    vectors /= np.hypot(1, lengths / (0.8 * _ARROW_SPACING))
    return Lines(
        build_arrow_polylines(tails, vectors, viewport, max_head_size=5), scale_opacity(theme.foreground, 0.45), 1.0
    )
