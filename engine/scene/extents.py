"""Computes extents, viewports and grids on the view plane."""

import numpy as np

from modescope.engine.core.types import Floats, Points
from modescope.engine.scene.projection import ViewPlane
from modescope.engine.scene.shapes import Viewport
from modescope.engine.scene.view import Extent

_MARGIN_FRACTION = 0.1
_DEFAULT_HALF_WIDTH = 5.0


def compute_bounding_extent(positions: Points) -> Extent:
    """Return an extent that contains every position, with a margin. One column gets a vertical range of 0 to 1."""
    if not len(positions):
        return (-_DEFAULT_HALF_WIDTH, _DEFAULT_HALF_WIDTH, -_DEFAULT_HALF_WIDTH, _DEFAULT_HALF_WIDTH)
    # Column by column, which numpy does many times faster than along axis 0.
    low = np.array([column.min() for column in positions.T])
    high = np.array([column.max() for column in positions.T])
    span = high - low
    margin = _MARGIN_FRACTION * np.where(
        span > 0, span, span.max() or max(np.abs(high).max(), _DEFAULT_HALF_WIDTH / _MARGIN_FRACTION)
    )
    low, high = np.append(low - margin, 0.0), np.append(high + margin, 1.0)
    return (float(low[0]), float(high[0]), float(low[1]), float(high[1]))


def fit_viewport(
    extent: Extent, plane: ViewPlane, width: int, height: int, device_pixel_ratio: float = 1.0
) -> Viewport:
    """Expand `extent` to the viewport's aspect ratio, so that an isotropic kernel is drawn as a circle."""
    if plane.is_line:
        return Viewport(extent, width, height, device_pixel_ratio)
    low, high = get_corners(extent)
    size = np.array([width, height])
    half_size = ((high - low) / plane.scale / size).max() * plane.scale * size / 2
    return Viewport(
        make_extent((low + high) / 2 - half_size, (low + high) / 2 + half_size), width, height, device_pixel_ratio
    )


def get_corners(extent: Extent) -> tuple[Floats, Floats]:
    return np.array(extent[::2]), np.array(extent[1::2])


def make_extent(low: Floats, high: Floats) -> Extent:
    return (float(low[0]), float(high[0]), float(low[1]), float(high[1]))


def compute_pixel_size(viewport: Viewport) -> Floats:
    """Return the width and height of a logical pixel in the axes' units."""
    low, high = get_corners(viewport.extent)
    return (high - low) / (viewport.width, viewport.height)


def build_grid_nodes(extent: Extent, shape: tuple[int, int]) -> Floats:
    """Return the nodes of a grid that includes the extent's edges, in shape (rows, columns, 2)."""
    x_values, y_values = np.linspace(*extent[:2], shape[1]), np.linspace(*extent[2:], shape[0])
    return np.stack(np.meshgrid(x_values, y_values), axis=-1)


def compute_image_extent(extent: Extent, shape: tuple[int, ...]) -> Extent:
    """Return the extent of an image whose pixels are centred on a grid's nodes."""
    low, high = get_corners(extent)
    half_size = (high - low) / (shape[1] - 1, shape[0] - 1) / 2
    return make_extent(low - half_size, high + half_size)
