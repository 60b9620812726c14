"""Rasterises a scene's shapes, fast enough for every frame at a million points."""

import math

import numpy as np
from numpy.typing import NDArray

from modescope.engine.core.jit import jit, jit_inline
from modescope.engine.core.types import Floats, Labels, Points
from modescope.engine.scene.extents import get_corners
from modescope.engine.scene.shapes import Colour, Dots, Image, Lines, Markers, Pixels, Scene

# A pixel is one word, so that two channels can be blended in one multiplication.
type PackedPixels = NDArray[np.uint32]

_SQUARE, _DOT, _RING, _CROSS, _DIAMOND = range(5)
_SYMBOL_CODES = {"dot": _DOT, "ring": _RING, "cross": _CROSS, "diamond": _DIAMOND}
# Under this radius a disc looks no better than a square of whole pixels, and costs ten times as much.
_MIN_DISC_RADIUS = 0.75


def render_scene(scene: Scene) -> Pixels:
    """Return the shapes over the background, as premultiplied RGBA rows from the bottom up, with no axes or text."""
    viewport, pixel_ratio = scene.viewport, scene.viewport.device_pixel_ratio
    size = max(round(viewport.width * pixel_ratio), 1), max(round(viewport.height * pixel_ratio), 1)
    target = np.full(size[::-1], _pack_colour(scene.background)[0], np.uint32)
    low, high = get_corners(viewport.extent)
    mapping = np.concatenate([low, size / (high - low)])
    coverage = np.empty(target.shape, np.uint8)
    for shape in scene.shapes:
        match shape:
            case Image():
                box = ((np.array(get_corners(shape.extent)) - low) * mapping[2:]).ravel()
                _draw_image(target, _pack_pixels(shape.pixels), box)
            case Lines():
                vertices = np.ascontiguousarray(shape.vertices)
                _draw_lines(
                    target, coverage, vertices, mapping, _pack_colour(shape.colour)[0], shape.width * pixel_ratio / 2
                )
            case Dots():
                symbol = _SQUARE if shape.radius < _MIN_DISC_RADIUS else _DOT
                positions, radii = np.ascontiguousarray(shape.positions), np.array([shape.radius * pixel_ratio])
                _draw_symbols(target, positions, mapping, shape.labels, _pack_pixels(shape.palette), radii, symbol, 0.0)
            case Markers():
                positions, labels = np.ascontiguousarray(shape.positions), np.zeros(len(shape.positions), np.int32)
                symbol, radii = _SYMBOL_CODES[shape.symbol], shape.radii * pixel_ratio
                for colour, width in ((shape.fill_colour, 0.0), (shape.edge_colour, shape.edge_width * pixel_ratio)):
                    if colour[3]:
                        _draw_symbols(target, positions, mapping, labels, _pack_colour(colour), radii, symbol, width)
    return target.view(np.uint8).reshape(*target.shape, 4)


def _pack_pixels(pixels: Pixels) -> PackedPixels:
    return np.ascontiguousarray(pixels).view(np.uint32)[..., 0]


def _pack_colour(colour: Colour) -> PackedPixels:
    return _pack_pixels(np.array([colour], np.uint8))


@jit_inline
def _interpolate_pixels(destination: np.uint32, source: np.uint32, weight: np.uint32) -> np.uint32:
    """Interpolate linearly from `destination` to `source` by `weight` / 256."""
    complement, channel_mask, shift = np.uint32(256 - weight), np.uint32(0x00FF00FF), np.uint32(8)
    even = np.uint32((destination & channel_mask) * complement + (source & channel_mask) * weight) >> shift
    odd = np.uint32((destination >> shift & channel_mask) * complement + (source >> shift & channel_mask) * weight)
    return np.uint32(even & channel_mask | odd & np.uint32(0xFF00FF00))


@jit_inline
def _get_alpha(colour: np.uint32) -> np.uint32:
    """Return a colour's opacity in 256ths."""
    return np.uint32((colour >> np.uint32(24)) + (colour >> np.uint32(31)))


@jit_inline
def _blend_over(destination: np.uint32, colour: np.uint32, weight: np.uint32) -> np.uint32:
    return _interpolate_pixels(destination, np.uint32(colour | np.uint32(0xFF000000)), weight)


@jit_inline
def _compute_pixel_range(low: float, high: float, size: int) -> range:
    """Return the pixels whose centres lie between two bounds."""
    return range(math.ceil(min(max(low - 0.5, 0.0), size)), math.floor(max(min(high - 0.5, size - 1.0), -1.0)) + 1)


@jit_inline
def _find_source_pixels(pixel: int, low: float, high: float, size: int) -> tuple[int, int, np.uint32]:
    """Return the two source pixels that a target pixel lies between, and the second one's weight in 256ths."""
    position = min(max((pixel + 0.5 - low) / (high - low) * size - 0.5, 0.0), size - 1.0)
    return int(position), min(int(position) + 1, size - 1), np.uint32((position - int(position)) * 256)


@jit
def _draw_image(target: PackedPixels, source: PackedPixels, box: Floats) -> None:
    columns = _compute_pixel_range(box[0], box[2], target.shape[1])
    resampled = np.empty((source.shape[0], len(columns)), np.uint32)
    for column in columns:
        left, right, weight = _find_source_pixels(column, box[0], box[2], source.shape[1])
        for row in range(source.shape[0]):
            resampled[row, column - columns.start] = _interpolate_pixels(source[row, left], source[row, right], weight)
    for row in _compute_pixel_range(box[1], box[3], target.shape[0]):
        below, above, weight = _find_source_pixels(row, box[1], box[3], source.shape[0])
        line, lower, upper = target[row, columns.start :], resampled[below], resampled[above]
        for column in range(len(columns)):
            colour = _interpolate_pixels(lower[column], upper[column], weight)
            line[column] = _blend_over(line[column], colour, _get_alpha(colour))


@jit
def _draw_lines(
    target: PackedPixels, coverage: Pixels, vertices: Points, mapping: Floats, colour: np.uint32, half_width: float
) -> None:
    opacity, max_distance = _get_alpha(colour) / 256, half_width + 0.5
    coverage.fill(0)
    for index in range(len(vertices) - 1):
        x, y = (vertices[index, 0] - mapping[0]) * mapping[2], (vertices[index, 1] - mapping[1]) * mapping[3]
        dx = (vertices[index + 1, 0] - vertices[index, 0]) * mapping[2]
        dy = (vertices[index + 1, 1] - vertices[index, 1]) * mapping[3]
        squared_length = dx * dx + dy * dy
        if not 0 < squared_length < math.inf:
            continue
        for row in _compute_pixel_range(
            y + min(dy, 0.0) - max_distance, y + max(dy, 0.0) + max_distance, target.shape[0]
        ):
            offset_y, start_x, end_x = row + 0.5 - y, 0.0, dx
            if abs(dy) > 1:
                start_x = min(max((offset_y - max_distance) / dy, 0.0), 1.0) * dx
                end_x = min(max((offset_y + max_distance) / dy, 0.0), 1.0) * dx
            for column in _compute_pixel_range(
                x + min(start_x, end_x) - max_distance, x + max(start_x, end_x) + max_distance, target.shape[1]
            ):
                offset_x = column + 0.5 - x
                fraction = min(max((offset_x * dx + offset_y * dy) / squared_length, 0.0), 1.0)
                distance = math.sqrt((offset_x - fraction * dx) ** 2 + (offset_y - fraction * dy) ** 2)
                target_alpha, current_alpha = (
                    int(255 * opacity * min(max_distance - distance, 1.0)),
                    int(coverage[row, column]),
                )
                # Blend only up to `target_alpha`, so that joints and crossings are no darker than the rest.
                if target_alpha > current_alpha:
                    weight = np.uint32(256 * (target_alpha - current_alpha) / (255 - current_alpha))
                    target[row, column] = _blend_over(target[row, column], colour, weight)
                    coverage[row, column] = target_alpha


@jit_inline
def _compute_signed_distance(symbol: int, dx: float, dy: float, radius: float) -> float:
    """Return the distance of the offset (`dx`, `dy`) from the outline of `symbol`, positive outside."""
    if symbol == _DIAMOND:
        return (dx + dy - radius) * math.sqrt(0.5)
    if symbol == _CROSS:
        return max(abs(dx - dy), 2 * (dx + dy - radius * math.sqrt(2))) * math.sqrt(0.5)
    return math.sqrt(dx * dx + dy * dy) - radius


@jit
def _draw_symbols(
    target: PackedPixels,
    positions: Points,
    mapping: Floats,
    labels: Labels,
    palette: PackedPixels,
    radii: Floats,
    symbol: int,
    stroke_width: float,
) -> None:
    """Stroke `symbol` at each position, or fill it if `stroke_width` is 0. A single radius is broadcast."""
    height, width = target.shape
    left, bottom, x_scale, y_scale = mapping[0], mapping[1], mapping[2], mapping[3]
    side = max(round(2 * radii[0]), 1) if len(radii) else 1
    for index in range(len(positions)):
        x, y = (positions[index, 0] - left) * x_scale, (positions[index, 1] - bottom) * y_scale
        colour = palette[labels[index]]
        if symbol == _SQUARE:
            if 0 <= x <= width - side and 0 <= y <= height - side:
                for row in range(int(y), int(y) + side):
                    for column in range(int(x), int(x) + side):
                        target[row, column] = _blend_over(target[row, column], colour, _get_alpha(colour))
            continue
        radius = radii[min(index, len(radii) - 1)]
        max_distance = radius + stroke_width + 0.5
        for row in _compute_pixel_range(y - max_distance, y + max_distance, height):
            for column in _compute_pixel_range(x - max_distance, x + max_distance, width):
                distance = _compute_signed_distance(symbol, abs(column + 0.5 - x), abs(row + 0.5 - y), radius)
                coverage = 0.5 - (abs(distance) - stroke_width / 2 if stroke_width else distance)
                if coverage > 0:
                    weight = np.uint32(_get_alpha(colour) * min(coverage, 1.0))
                    target[row, column] = _blend_over(target[row, column], colour, weight)
