"""The sum Σ w k(t) on a regular grid, fast enough to draw it on every frame.

Few points, or kernels of a few pixels, are summed exactly. Otherwise the points are spread over a coarser grid by a
spline, convolved by FFT, and read back by the spline. Where the Gaussian spans a few pixels, the error is 1e-6 of
the highest value. The compact kernels are not smooth, and are accurate to about 1e-2.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from modescope.engine.core.jit import jit_no_alloc
from modescope.engine.core.parallel import CPU_COUNT, map_chunks, raise_if_cancelled
from modescope.engine.core.simd import LANE_COUNT, get_lane, get_lane_indices, load_vector, store_vector
from modescope.engine.core.types import Floats, Points
from modescope.engine.density.bspline import (
    SPLINE_COEFFICIENTS,
    STENCIL_OFFSET,
    add_outer_product,
    compute_spline_weights,
)
from modescope.engine.density.kernels import Kernel, KernelCoefficients, evaluate_profiles, get_kernel

# Up to this many points, an axis-aligned Gaussian is always summed exactly, because it is separable.
_MAX_SEPARABLE_POINTS = 600
# SIMD vectors that an exact sum may always evaluate: a few milliseconds.
_MAX_EXACT_WORK = 1_000_000
# The target nodes per bandwidth, and the pixels per bandwidth below which the pixel grid is too coarse for the FFT.
_GAUSSIAN_RESOLUTION, _COMPACT_RESOLUTION = (2.5, 1.0), (16.0, 5.0)
# Only a very thin, rotated kernel would need more nodes along an axis, beyond one per pixel.
_MAX_NODES_PER_AXIS = 512
# Values under this fraction of the largest node weight are taken as 0.
_MIN_RELATIVE_VALUE = 1e-7
# SIMD vectors evaluated between two cancellation checks.
_CHUNK_WORK = 2_000_000


class _RegularGrid(NamedTuple):
    """Each pair is (x, y)."""

    origin: Floats
    step: Floats
    counts: tuple[int, int]

    def get_axis_offsets(self, axis: int) -> Floats:
        offsets: Floats = np.arange(self.counts[axis]) * self.step[axis]
        return offsets


def evaluate_on_grid(
    points: Points,
    weights: Floats | None,
    kernel: str,
    matrix: Floats,
    extent: tuple[float, float, float, float],
    shape: tuple[int, int],
) -> Floats:
    """Return Σ w k(t) over (left, right, bottom, top), edges included, as (rows, columns) with row 0 at the bottom."""
    if points.shape[1] == 1:
        return np.tile(evaluate_on_interval(points, weights, kernel, matrix, extent[:2], shape[1]), (shape[0], 1))
    profile, inverse = get_kernel(kernel), np.ascontiguousarray(np.linalg.inv(matrix), np.float64)
    cutoff_radii, widths = profile.cutoff_radius * np.sqrt(np.diag(matrix)), 1 / np.sqrt(np.diag(inverse))
    origin, counts = np.array(extent[::2], dtype=np.float64), np.array(shape[::-1])
    target_resolution, min_resolution = _GAUSSIAN_RESOLUTION if profile.is_gaussian else _COMPACT_RESOLUTION
    steps = np.where(counts > 1, (extent[1::2] - origin) / np.maximum(counts - 1, 1), widths / target_resolution)
    pixels = _RegularGrid(origin, steps, (shape[1], shape[0]))
    points = np.require(points, np.float64, ["C", "W"])
    weights = np.empty(0) if weights is None else np.require(weights, np.float64, ["C", "W"])

    is_separable = profile.is_gaussian and matrix[0, 1] == 0
    footprint = int(np.ceil(np.minimum(2 * cutoff_radii / steps + 1, counts) / (LANE_COUNT, 1)).prod())
    if (
        len(points) * footprint <= _MAX_EXACT_WORK
        or (is_separable and len(points) <= _MAX_SEPARABLE_POINTS)
        or (widths < min_resolution * steps).any()
    ):

        def splat_chunk(part: slice, out: Floats) -> None:
            factors = np.empty(out.shape[1] if is_separable else 0)
            _splat_kernels(
                points[part], weights[part], profile.coefficients, inverse, cutoff_radii, pixels, factors, out
            )

        image = _accumulate_in_parallel(splat_chunk, len(points), footprint, (shape[0], shape[1] + LANE_COUNT))
        return np.ascontiguousarray(image[:, : shape[1]])
    spacing = np.maximum(np.maximum(widths / target_resolution, steps), 2 * cutoff_radii / _MAX_NODES_PER_AXIS)
    return _evaluate_by_fft(points, weights, profile, inverse, cutoff_radii, spacing, pixels)


def evaluate_on_interval(
    points: Points, weights: Floats | None, kernel: str, matrix: Floats, span: tuple[float, float], count: int
) -> Floats:
    """Return Σ w k(t) for points of shape (n, 1) at `count` positions over (left, right), edges included."""
    on_axis = np.column_stack([points, np.zeros(len(points))])
    curve: Floats = evaluate_on_grid(on_axis, weights, kernel, matrix[0, 0] * np.eye(2), (*span, 0.0, 0.0), (1, count))[
        0
    ]
    return curve


def _accumulate_in_parallel(
    accumulate: Callable[[slice, Floats], None], count: int, cost: int, shape: tuple[int, int]
) -> Floats:
    """Call `accumulate` on each slice of the points with one output array per core, and return the arrays' sum."""
    chunk_size = max(_CHUNK_WORK // cost, 1)

    def process_chunk(start: int, stop: int) -> Floats:
        out = np.zeros(shape)
        for first in range(start, stop, chunk_size):
            raise_if_cancelled()
            accumulate(slice(first, min(first + chunk_size, stop)), out)
        return out

    result, *others = map_chunks(process_chunk, max(count, 1), max(-(-count // CPU_COUNT), chunk_size // 8))
    for other in others:
        result += other
    return result


@jit_no_alloc
def _splat_kernels(
    points: Points,
    weights: Floats,
    coefficients: KernelCoefficients,
    inverse: Floats,
    cutoff_radii: Floats,
    pixels: _RegularGrid,
    factors: Floats,
    image: Floats,
) -> None:
    """Add each point's kernel to `image`. If the `factors` buffer is not empty, the kernel is treated as separable."""
    origin, step, (columns, rows) = pixels
    for i in range(len(points)):
        x, y, weight = points[i, 0] - origin[0], points[i, 1] - origin[1], weights[i] if len(weights) else 1.0
        left, right = (
            max(np.ceil((x - cutoff_radii[0]) / step[0]), 0),
            min(np.floor((x + cutoff_radii[0]) / step[0]), columns - 1),
        )
        bottom, top = (
            max(np.ceil((y - cutoff_radii[1]) / step[1]), 0),
            min(np.floor((y + cutoff_radii[1]) / step[1]), rows - 1),
        )
        if left > right or bottom > top:
            continue
        for column in range(int(left), int(right) + 1 if len(factors) else 0, LANE_COUNT):
            dx = (get_lane_indices() + column) * step[0] - x
            store_vector(factors, column, evaluate_profiles(coefficients, dx * dx * inverse[0, 0])[0] * weight)
        for row in range(int(bottom), int(top) + 1):
            dy, row_start = row * step[1] - y, row * image.shape[1]
            if len(factors):
                y_factor = evaluate_profiles(coefficients, dy * dy * inverse[1, 1])[0]
                for pixel in range(int(left), int(right) + 1, LANE_COUNT):
                    store_vector(
                        image,
                        row_start + pixel,
                        load_vector(image, row_start + pixel) + load_vector(factors, pixel) * y_factor,
                    )
                continue
            for column in range(int(left), int(right) + 1, LANE_COUNT):
                dx = (get_lane_indices() + column) * step[0] - x
                t = dx * (dx * inverse[0, 0] + 2 * inverse[0, 1] * dy) + inverse[1, 1] * dy * dy
                store_vector(
                    image,
                    row_start + column,
                    load_vector(image, row_start + column) + evaluate_profiles(coefficients, t)[0] * weight,
                )


def _evaluate_by_fft(
    points: Points,
    weights: Floats,
    kernel: Kernel,
    inverse: Floats,
    cutoff_radii: Floats,
    spacing: Floats,
    pixels: _RegularGrid,
) -> Floats:
    # The margin includes every point within the cutoff, and keeps the FFT's wrap-around beyond the cutoff.
    margin = np.ceil(cutoff_radii / spacing) + LANE_COUNT
    columns, rows = (_find_fft_size(pixels.get_axis_offsets(a)[-1] / spacing[a] + 2 * margin[a]) for a in (0, 1))
    nodes = _RegularGrid(pixels.origin - margin * spacing, spacing, (columns, rows))
    node_weights = _accumulate_in_parallel(
        lambda part, out: _spread_weights(points[part], weights[part], nodes, out),
        len(points),
        LANE_COUNT,
        (rows, columns),
    )
    dx, dy = np.fft.fftfreq(columns) * columns * spacing[0], np.fft.fftfreq(rows)[:, None] * rows * spacing[1]
    response = np.fft.rfft2(
        kernel.evaluate_profile(
            np.minimum(dx * (dx * inverse[0, 0] + 2 * inverse[0, 1] * dy) + inverse[1, 1] * dy**2, 600)
        )
    ).real
    # Dividing out the spline twice makes it interpolate the kernel, both in the point and in the pixel.
    response /= (
        np.abs(np.fft.fft(SPLINE_COEFFICIENTS[0], rows)[:, None] * np.fft.rfft(SPLINE_COEFFICIENTS[0], columns)) ** 2
    )
    values = np.fft.irfft2(np.fft.rfft2(node_weights) * response, (rows, columns))
    for axis in (0, 1):
        node_rows = np.ascontiguousarray(values.T)
        values = np.empty((pixels.counts[axis], node_rows.shape[1]))
        _interpolate_rows(node_rows, margin[axis] + pixels.get_axis_offsets(axis) / spacing[axis], values)
    # Beyond the cutoff of every point, only rounding error and ringing remain, of either sign.
    values[values < _MIN_RELATIVE_VALUE * node_weights.max()] = 0
    return values


def _find_fft_size(min_size: float) -> int:
    """Return a size of at least `min_size` that has only small prime factors."""
    return min(odd << max(math.ceil(math.log2(min_size / odd)), 0) for odd in (1, 3, 5, 9, 15, 25, 27))


@jit_no_alloc
def _spread_weights(points: Points, weights: Floats, nodes: _RegularGrid, values: Floats) -> None:
    origin, step, (columns, rows) = nodes
    left, bottom, x_scale, y_scale = origin[0], origin[1], 1 / step[0], 1 / step[1]
    for i in range(len(points)):
        x, y = (points[i, 0] - left) * x_scale - STENCIL_OFFSET, (points[i, 1] - bottom) * y_scale - STENCIL_OFFSET
        if 0 <= x < columns - LANE_COUNT and 0 <= y < rows - LANE_COUNT:
            x_weights = compute_spline_weights(x - int(x))[0] * (weights[i] if len(weights) else 1.0)
            add_outer_product(
                values, int(y) * columns + int(x), columns, compute_spline_weights(y - int(y))[0], x_weights
            )


@jit_no_alloc
def _interpolate_rows(node_rows: Floats, positions: Floats, result: Floats) -> None:
    """Set each row of `result` to the spline through `node_rows` at a position, given as a fractional row index."""
    for i in range(len(positions)):
        first, weights = int(positions[i]) - STENCIL_OFFSET, compute_spline_weights(positions[i] - int(positions[i]))[0]
        for k in range(node_rows.shape[1]):
            value = 0.0
            for j in range(LANE_COUNT):
                value += get_lane(weights, j) * node_rows[np.uint64(first + j), k]
            result[i, k] = value
