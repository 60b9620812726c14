"""The view settings: axes, visible layers, extent and probe."""

from dataclasses import dataclass
from enum import StrEnum

type Extent = tuple[float, float, float, float]
"""Left, right, bottom and top, in the axes' units."""


class Layer(StrEnum):
    DENSITY = "field"
    CONTOURS = "contours"
    TRAJECTORIES = "paths"
    CENTRES = "centres"
    SUPPORT_VECTORS = "support"
    BASINS = "basins"
    ARROWS = "arrows"


@dataclass(frozen=True)
class View:
    axes: tuple[int, int] = (0, 1)
    """Two of the clustered columns, or two of their principal components. One column needs only the first."""
    on_components: bool = False
    layers: frozenset[Layer] = frozenset(Layer) - {Layer.BASINS, Layer.ARROWS}
    extent: Extent | None = None
    """None fits the points."""
    probe: tuple[float, ...] | None = None
    """The query, in the space in which the points are clustered."""
