"""The light and dark colour themes of a scene."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modescope.engine.core.types import Indices, Labels, Mask
from modescope.engine.scene.shapes import Colour, Pixels


def _parse_hex_colour(code: str) -> Colour:
    red, green, blue = bytes.fromhex(code)
    return (red, green, blue, 255)


def _parse_hex_colours(codes: str) -> tuple[Colour, ...]:
    return tuple(map(_parse_hex_colour, codes.split()))


def scale_opacity(colour: Colour, opacity: float) -> Colour:
    return (*colour[:3], round(colour[3] * opacity))


@dataclass(frozen=True)
class Theme:
    background: Colour
    foreground: Colour
    density: Colour
    noise: Colour
    accent: Colour
    cluster_colours: tuple[Colour, ...]

    def get_cluster_colour(self, palette_index: int) -> Colour:
        return self.cluster_colours[palette_index]

    def group_by_colour(self, palette_indices: Indices, labels: Labels) -> Iterator[tuple[Colour, Mask]]:
        """Yield each colour in use, and the mask of the `labels` that have it."""
        indices = np.append(palette_indices, -1)[labels]
        for index in np.unique(indices).tolist():
            yield self.noise if index < 0 else self.get_cluster_colour(index), indices == index

    def build_palette(self, palette_indices: Indices, opacity: float = 1.0) -> Pixels:
        """Return the colour of each cluster in `palette_indices`, followed by the noise colour."""
        colours = np.array([*self.cluster_colours, self.noise], dtype=np.uint8)
        colours[:, 3] = round(255 * opacity)
        return colours.take(np.append(palette_indices, -1), axis=0)


# The first six hues are Okabe and Ito's, which colour-blind readers can tell apart. The rest differ in lightness too.
LIGHT_THEME = Theme(
    background=_parse_hex_colour("ffffff"),
    foreground=_parse_hex_colour("232a35"),
    density=_parse_hex_colour("5a739b"),
    noise=_parse_hex_colour("a3a9b3"),
    accent=_parse_hex_colour("2563eb"),
    cluster_colours=_parse_hex_colours(
        "0072b2 e69f00 009e73 d55e00 cc79a7 56b4e9 4b2e91 999933 882255 2fbfb0 8c5a2b ee6677"
    ),
)
DARK_THEME = Theme(
    background=_parse_hex_colour("14171c"),
    foreground=_parse_hex_colour("e3e7ee"),
    density=_parse_hex_colour("7f99c4"),
    noise=_parse_hex_colour("6d7480"),
    accent=_parse_hex_colour("6ea2ff"),
    cluster_colours=_parse_hex_colours(
        "3d9be0 f0b232 22c08f f07830 e092bd 9ad8f7 a58cf2 d6d65c c9558c 6ee7d8 c49a6c ff8f9c"
    ),
)
PALETTE_SIZE = len(LIGHT_THEME.cluster_colours)
"""Number of cluster colours in each theme."""
