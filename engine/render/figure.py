"""Writes scenes as a PNG, SVG or PDF figure. Callable from any thread."""

import os
import threading
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from modescope.engine.core.atomic import write_atomically
from modescope.engine.scene.shapes import Scene

type SizeInches = tuple[float, float]

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
# The resolution that journals require.
PRINT_DPI = 300
# An A3 page at 600 dpi has 70 million pixels.
MAX_FIGURE_PIXELS = 80_000_000
# Text is unreadable outside this range, and FreeType rejects lower values.
MIN_DPI, MAX_DPI = 30, 2400

# matplotlib keeps its settings in one global table.
_matplotlib_lock = threading.Lock()


def ignore_matplotlib_configuration() -> None:
    """Hide the user's backend and matplotlibrc, either of which can make `import matplotlib` fail.

    This changes the environment, so it is for the command and the window to call as they start.
    """
    os.environ.update(MPLBACKEND="agg", MATPLOTLIBRC=os.devnull)


def write_figure(
    path: str | Path, scenes: Scene | Sequence[Scene], size_inches: SizeInches | None = None, dpi: float = PRINT_DPI
) -> None:
    """Write one panel for each scene, in the format that the path's suffix names.

    Without `size_inches`, the figure is as wide as a page's text and as tall as it needs. In SVG and PDF, `dpi`
    applies to layers that are rasterised because of their size.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in FIGURE_SUFFIXES:
        raise ValueError(f"A figure's name must end in {', '.join(FIGURE_SUFFIXES)}, and “{Path(path).name}” does not.")
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        _write_to_stream(file, suffix[1:], scenes, size_inches, dpi)


def render_figure_png(
    scenes: Scene | Sequence[Scene], size_inches: SizeInches | None = None, dpi: float = PRINT_DPI
) -> bytes:
    buffer = BytesIO()
    _write_to_stream(buffer, "png", scenes, size_inches, dpi)
    return buffer.getvalue()


def _write_to_stream(
    file: BinaryIO, file_format: str, scenes: Scene | Sequence[Scene], size: SizeInches | None, dpi: float
) -> None:
    from modescope.engine.render import panels

    scene_list = [scenes] if isinstance(scenes, Scene) else list(scenes)
    if not scene_list:
        raise ValueError("There is nothing to draw.")
    if not MIN_DPI <= dpi <= MAX_DPI:
        raise ValueError(f"The resolution must be between {MIN_DPI} and {MAX_DPI} dots to the inch, not {dpi:g}.")
    width, height = size or panels.compute_default_size(scene_list)
    if not (width >= 1 and height >= 1):
        raise ValueError(f"A figure must be at least an inch wide and tall, not {width:g} × {height:g}.")
    if width * height * dpi**2 > MAX_FIGURE_PIXELS:
        raise ValueError(f"A figure has at most {MAX_FIGURE_PIXELS:,} pixels. Lower its size or its resolution.")
    with _matplotlib_lock:
        panels.save_figure(file, file_format, scene_list, size, dpi)
