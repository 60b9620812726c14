"""A scene's shapes as matplotlib artists. Importing this loads matplotlib."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
import PIL.Image
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Mask, Points
from modescope.engine.render.raster import render_scene
from modescope.engine.scene.shapes import Colour, Dots, Image, LegendEntry, Lines, Markers, Scene, Viewport
from modescope.engine.scene.view import Extent

POINTS_PER_INCH = 72
PIXELS_PER_INCH = 96
# Above these counts, a raster image is smaller than the vector paths, and much faster to write and to open.
MAX_VECTOR_MARKERS = 10_000
MAX_VECTOR_VERTICES = 200_000
# A marker centred this fraction of the extent outside it may still overlap it.
CULLING_MARGIN_FRACTION = 0.05
# Markers scale with this power of the panel size: below 1, so that lines in a small panel remain printable.
MARKER_SCALING_EXPONENT = 0.7

# matplotlib sizes a cross and a diamond by their side, and a scene by their farthest point.
_MARKER_STYLES = {
    "dot": ("o", 1.0),
    "ring": ("o", 1.0),
    "cross": ("x", math.sqrt(0.5)),
    "diamond": ("D", math.sqrt(0.5)),
}
_TRANSPARENT = (0, 0, 0, 0)


def convert_to_rgba(colour: Colour) -> tuple[float, float, float, float]:
    red, green, blue, opacity = colour
    return red / 255, green / 255, blue / 255, opacity / 255


def draw_shapes(axes: Axes, scene: Scene, width_inches: float, dpi: float) -> None:
    viewport = scene.viewport
    zoom = (width_inches * PIXELS_PER_INCH / viewport.width) ** MARKER_SCALING_EXPONENT
    points_per_pixel = zoom * POINTS_PER_INCH / PIXELS_PER_INCH
    logical_width = width_inches * PIXELS_PER_INCH / zoom
    raster_viewport = Viewport(
        viewport.extent,
        round(logical_width),
        max(round(logical_width * viewport.height / viewport.width), 1),
        zoom * dpi / PIXELS_PER_INCH,
    )
    for index, shape in enumerate(scene.shapes):
        raise_if_cancelled()
        # The frame and its ticks stay on top, at 1.5 and above.
        z_order = index / len(scene.shapes)
        if isinstance(shape, Image):
            _draw_image(axes, shape, "bilinear", z_order)
        elif _needs_rasterising(shape, viewport.extent):
            _draw_image(
                axes, _rasterise_scene(replace(scene, viewport=raster_viewport, shapes=(shape,))), "none", z_order
            )
        elif isinstance(shape, Lines):
            width = shape.width * points_per_pixel
            axes.plot(
                *shape.vertices.T,
                color=convert_to_rgba(shape.colour),
                linewidth=width,
                solid_capstyle="round",
                zorder=z_order,
            )
        elif isinstance(shape, Dots):
            _draw_dots(axes, shape, viewport.extent, points_per_pixel, z_order)
        else:
            _draw_markers(axes, shape, viewport.extent, points_per_pixel, z_order)


def build_legend_handle(entry: LegendEntry, scene: Scene) -> Line2D:
    colour = convert_to_rgba(entry.colour)
    if entry.symbol == "line":
        return Line2D([], [], color=colour, linewidth=1.2)
    marker, _ = _MARKER_STYLES[entry.symbol]
    fill = colour if entry.symbol == "dot" else convert_to_rgba(scene.background)
    return Line2D([], [], color=colour, linestyle="", marker=marker, markersize=4.5, mfc=fill, mew=0.9)


def _compute_visible_mask(positions: Points, extent: Extent) -> Mask:
    left, right, bottom, top = extent
    x, y = positions.T
    max_offset = 0.5 + CULLING_MARGIN_FRACTION
    is_visible: Mask = (np.abs(x - (left + right) / 2) <= max_offset * (right - left)) & (
        np.abs(y - (bottom + top) / 2) <= max_offset * (top - bottom)
    )
    return is_visible


def _needs_rasterising(shape: Lines | Dots | Markers, extent: Extent) -> bool:
    if isinstance(shape, Lines):
        return len(shape.vertices) > MAX_VECTOR_VERTICES
    return int(_compute_visible_mask(shape.positions, extent).sum()) > MAX_VECTOR_MARKERS


def _rasterise_scene(scene: Scene) -> Image:
    # On a transparent background, the result has premultiplied alpha.
    pixels = render_scene(replace(scene, background=_TRANSPARENT))
    unpremultiplied = np.array(PIL.Image.frombytes("RGBa", pixels.shape[1::-1], pixels.tobytes()).convert("RGBA"))
    # PDF readers downsample colour and alpha separately, so a transparent black pixel would darken its neighbours.
    unpremultiplied[unpremultiplied[..., 3] == 0, :3] = scene.background[:3]
    return Image(unpremultiplied, scene.viewport.extent)


def _draw_image(axes: Axes, image: Image, interpolation: Literal["bilinear", "none"], z_order: float) -> None:
    axes.imshow(
        image.pixels, extent=image.extent, origin="lower", aspect="auto", interpolation=interpolation, zorder=z_order
    )


def _draw_dots(axes: Axes, dots: Dots, extent: Extent, points_per_pixel: float, z_order: float) -> None:
    is_visible = _compute_visible_mask(dots.positions, extent)
    colours = dots.palette[dots.labels[is_visible]] / 255
    area = (2 * dots.radius * points_per_pixel) ** 2
    x, y = dots.positions[is_visible].T
    axes.scatter(x, y, s=area, c=colours, marker="o", linewidths=0, zorder=z_order)


def _draw_markers(axes: Axes, markers: Markers, extent: Extent, points_per_pixel: float, z_order: float) -> None:
    is_visible = _compute_visible_mask(markers.positions, extent)
    marker, side_ratio = _MARKER_STYLES[markers.symbol]
    x, y = markers.positions[is_visible].T
    collection = axes.scatter(
        x,
        y,
        s=(2 * side_ratio * markers.radii[is_visible] * points_per_pixel) ** 2,
        marker=marker,
        linewidths=markers.edge_width * points_per_pixel,
        zorder=z_order,
    )
    collection.set_facecolor(convert_to_rgba(markers.fill_colour))
    collection.set_edgecolor(convert_to_rgba(markers.edge_colour))
