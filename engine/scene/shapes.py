"""A scene and its parts. Positions are in the axes' units, and sizes are in logical pixels (96 per inch)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from modescope.engine.core.types import Floats, Labels, Points
from modescope.engine.scene.view import Extent

type Colour = tuple[int, int, int, int]
"""Red, green, blue and alpha, each from 0 to 255."""
type Pixels = NDArray[np.uint8]
type Symbol = Literal["dot", "ring", "cross", "diamond", "line"]


@dataclass(frozen=True)
class Viewport:
    extent: Extent
    width: int
    height: int
    device_pixel_ratio: float = 1.0
    """Device pixels per logical pixel."""


@dataclass(frozen=True, eq=False)
class Image:
    pixels: Pixels
    """Shape (rows, columns, 4), not premultiplied, with row 0 at the bottom. Interpolated when upscaled."""
    extent: Extent


@dataclass(frozen=True, eq=False)
class Lines:
    vertices: Points
    """Polylines, with a row of NaN between one and the next."""
    colour: Colour
    width: float


def join_polylines(vertices: Floats) -> Points:
    """Join equally long polylines, given in shape (vertices, lines, 2), in the format of `Lines.vertices`."""
    separators = np.full((1, *vertices.shape[1:]), np.nan)
    return np.concatenate([vertices, separators]).transpose(1, 0, 2).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Dots:
    positions: Points
    labels: Labels
    palette: Pixels
    """Shape (colours, 4), indexed by label, so that the last row is for noise."""
    radius: float


@dataclass(frozen=True, eq=False)
class Markers:
    """Every symbol is stroked in `edge_colour`. A diamond is also filled with `fill_colour`."""

    positions: Points
    symbol: Symbol
    radii: Floats
    edge_colour: Colour
    fill_colour: Colour = (0, 0, 0, 0)
    edge_width: float = 1.2


type Shape = Image | Lines | Dots | Markers


@dataclass(frozen=True)
class LegendEntry:
    text: str
    symbol: Symbol
    colour: Colour


@dataclass(frozen=True, eq=False)
class Scene:
    viewport: Viewport
    axis_names: tuple[str, str]
    """User-supplied plain text, never interpreted as markup."""
    background: Colour
    foreground: Colour
    shapes: tuple[Shape, ...]
    """In drawing order, back to front."""
    legend: tuple[LegendEntry, ...] = ()
    caption: str = ""
    """The method and its settings."""
    projection_note: str = ""
    """States whether the contours are a slice or a projection, if the data has more dimensions than the plot."""
