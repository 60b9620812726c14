"""Writes scenes as an animated GIF. Callable from any thread."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from modescope.engine.core.atomic import write_atomically
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.render.raster import render_scene
from modescope.engine.scene.shapes import Pixels, Scene

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont

# A GIF counts time in hundredths of a second, and browsers slow down any frame that is shorter than two.
MAX_FRAME_RATE, MIN_FRAME_RATE = 50, 0.1
# Added to the duration of the last frame, before the loop restarts.
FINAL_PAUSE_MS = 1500
CAPTION_HEIGHT, FONT_SIZE = 28, 13
# The last of a frame's 256 colours is transparent, and keeps the previous frame's pixel.
TRANSPARENT_INDEX = 255
DISPOSAL_KEEP = 1


def write_gif(path: str | Path, scenes: Iterable[Scene], frames_per_second: float) -> None:
    """Write a looping animation, with one pixel for each of the viewport's logical pixels.

    The scenes are drawn and written one at a time, and each frame stores only the pixels that changed.
    """
    from PIL import GifImagePlugin, Image

    if not MIN_FRAME_RATE <= frames_per_second <= MAX_FRAME_RATE:
        raise ValueError(
            f"A GIF shows between {MIN_FRAME_RATE} and {MAX_FRAME_RATE} frames a second, not {frames_per_second:g}."
        )
    duration = 10 * round(100 / frames_per_second)
    frames = map(_render_frame, scenes)
    first_frame = next(frames, None)
    if first_frame is None:
        raise ValueError("There is nothing to animate.")
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        header, _ = GifImagePlugin.getheader(Image.new("P", first_frame.shape[1::-1]), info={"loop": 0})
        file.writelines(header)
        previous_pixels = None
        for pixels, next_pixels in itertools.pairwise(itertools.chain([first_frame], frames, [None])):
            assert pixels is not None
            raise_if_cancelled()
            file.writelines(
                _encode_frame(pixels, previous_pixels, duration + (FINAL_PAUSE_MS if next_pixels is None else 0))
            )
            previous_pixels = pixels
        file.write(b";")


def _render_frame(scene: Scene) -> Pixels:
    """Return the scene under its caption, as opaque RGBA with row 0 at the top."""
    from PIL import Image, ImageDraw

    plot = Image.fromarray(render_scene(replace(scene, viewport=replace(scene.viewport, device_pixel_ratio=1.0)))[::-1])
    frame = Image.new("RGBA", (plot.width, plot.height + CAPTION_HEIGHT), scene.background)
    frame.paste(plot, (0, CAPTION_HEIGHT))
    caption = " · ".join(text for text in (scene.caption, scene.projection_note) if text)
    ImageDraw.Draw(frame).text(
        (FONT_SIZE // 2, CAPTION_HEIGHT // 2), caption, scene.foreground, _load_font(), anchor="lm"
    )
    return np.asarray(frame)


@cache
def _load_font() -> FreeTypeFont:
    """Return matplotlib's font, because Pillow's own has no Greek."""
    import matplotlib
    from PIL import ImageFont

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), FONT_SIZE)


def _encode_frame(pixels: Pixels, previous_pixels: Pixels | None, duration: int) -> Iterator[bytes]:
    from PIL import GifImagePlugin, Image

    if previous_pixels is None:
        is_changed = np.ones(pixels.shape[:2], dtype=bool)
    elif previous_pixels.shape == pixels.shape:
        is_changed = (pixels.view(np.uint32) != previous_pixels.view(np.uint32))[..., 0]
        # Even an unchanged frame needs one palette entry.
        is_changed[0, 0] = True
    else:
        raise ValueError(f"All frames must have the same shape, got {previous_pixels.shape} and {pixels.shape}.")
    colours = pixels.view(np.uint32)[..., 0][is_changed].view(np.uint8).reshape(1, -1, 4)
    quantised = Image.fromarray(colours).convert("RGB").quantize(TRANSPARENT_INDEX, Image.Quantize.MEDIANCUT)
    indices = np.full(is_changed.shape, TRANSPARENT_INDEX, dtype=np.uint8)
    indices[is_changed] = np.asarray(quantised)[0]
    frame = Image.fromarray(indices)
    frame.putpalette(bytes(quantised.getpalette() or ()).ljust(3 * 256, b"\0"))
    yield from GifImagePlugin.getdata(
        frame, duration=duration, transparency=TRANSPARENT_INDEX, disposal=DISPOSAL_KEEP, include_color_table=True
    )
