"""A figure's page: panels, axes, captions and legends. Importing this loads matplotlib."""

import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any, BinaryIO

from matplotlib import font_manager, rc_context, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.render.artists import POINTS_PER_INCH, build_legend_handle, convert_to_rgba, draw_shapes
from modescope.engine.scene.shapes import Scene

PAGE_WIDTH_INCHES = 7.0
MAX_PANEL_COLUMNS = 4
# Font sizes in points, for panels wider than NARROW_PANEL_INCHES and for the others.
FONT_SIZE, SMALL_FONT_SIZE, NARROW_PANEL_INCHES = 9.0, 7.0, 3.6
# The mean width of DejaVu's characters, in em.
CHARACTER_WIDTH = 0.58
# The width of a legend's symbol plus the gap after its text, in em.
LEGEND_HANDLE_WIDTH = 3.0
# The density is smooth, so a higher resolution would only enlarge a vector file.
DENSITY_IMAGE_DPI = 120
# The first ships with matplotlib. The others add East Asian scripts, on the systems that have them.
FONT_FAMILIES = (
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "Hiragino Sans",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
)


def compute_default_size(scenes: Sequence[Scene]) -> tuple[float, float]:
    """Return a size, in inches, with more than enough height for panels that fill the page's width."""
    row_count, column_count = _compute_grid_shape(len(scenes))
    aspect_ratio = max(scene.viewport.height / scene.viewport.width for scene in scenes)
    text_line_count = 8 + max(len(scene.legend) for scene in scenes)
    return PAGE_WIDTH_INCHES, row_count * (
        PAGE_WIDTH_INCHES / column_count * aspect_ratio + text_line_count * 1.5 * FONT_SIZE / POINTS_PER_INCH
    )


def save_figure(
    file: BinaryIO, file_format: str, scenes: Sequence[Scene], size: tuple[float, float] | None, dpi: float
) -> None:
    row_count, column_count = _compute_grid_shape(len(scenes))
    width, height = size or compute_default_size(scenes)
    font_size = FONT_SIZE if width / column_count > NARROW_PANEL_INCHES else SMALL_FONT_SIZE
    with rc_context(_build_rc_params(scenes[0], font_size)):
        figure = Figure((width, height), layout="compressed")
        FigureCanvasAgg(figure)
        panels = [figure.add_subplot(row_count, column_count, index + 1) for index in range(len(scenes))]
        for axes, scene in zip(panels, scenes, strict=True):
            _configure_axes(axes, scene, width / column_count * POINTS_PER_INCH / font_size)
        if len({(scene.viewport.extent, scene.axis_names) for scene in scenes}) == 1:
            for index, axes in enumerate(panels):
                _drop_repeated_labels(axes, scenes[index], index % column_count > 0, index + column_count < len(panels))
        # The axes are laid out empty, because marker sizes and rasterisation depend on their final size.
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        bounding_box = None if size else figure.get_tightbbox().padded(font_size / POINTS_PER_INCH / 2)
        for axes, scene in zip(panels, scenes, strict=True):
            draw_shapes(axes, scene, axes.get_position().width * width, dpi)
        raise_if_cancelled()
        figure.savefig(
            file,
            format=file_format,
            dpi=dpi if file_format == "png" else min(dpi, DENSITY_IMAGE_DPI),
            bbox_inches=bounding_box,
        )


def _compute_grid_shape(panel_count: int) -> tuple[int, int]:
    row_count = math.ceil(panel_count / MAX_PANEL_COLUMNS)
    return row_count, math.ceil(panel_count / row_count)


def _build_rc_params(scene: Scene, font_size: float) -> dict[Any, Any]:
    installed_fonts = set(font_manager.get_font_names())
    foreground, background = convert_to_rgba(scene.foreground), convert_to_rgba(scene.background)
    return {
        # A matplotlibrc in the working directory is always read, and must not change the figure.
        **{key: rcParamsDefault[key] for key in rcParamsDefault if key != "backend"},
        "text.parse_math": False,
        "svg.fonttype": "none",
        "pdf.fonttype": 42,
        "font.family": [*(font for font in FONT_FAMILIES if font in installed_fonts), "sans-serif"],
        "font.size": font_size,
        "axes.titlesize": font_size,
        "axes.formatter.limits": (-4, 7),
        "axes.linewidth": 0.6,
        **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), font_size - 1),
        **dict.fromkeys(("xtick.major.width", "ytick.major.width"), 0.6),
        **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 2.5),
        **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), foreground),
        **dict.fromkeys(("figure.facecolor", "axes.facecolor", "savefig.facecolor"), background),
    }


def _configure_axes(axes: Axes, scene: Scene, width_em: float) -> None:
    """Set up a panel that is `width_em` em wide, margins included."""
    left, right, bottom, top = scene.viewport.extent
    axes.set(xlim=(left, right), ylim=(bottom, top), autoscale_on=False)
    axes.set_box_aspect(scene.viewport.height / scene.viewport.width)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    # Ticks and the y-axis label take about 5 em.
    width_em -= 5
    max_line_length = max(int(width_em / CHARACTER_WIDTH), 8)
    axes.set_xlabel(textwrap.fill(scene.axis_names[0], max_line_length))
    axes.set_ylabel(textwrap.fill(scene.axis_names[1], max_line_length))
    heading = [_wrap_caption(text, max_line_length) for text in (scene.caption, scene.projection_note) if text]
    axes.set_title("\n".join(heading), loc="left", linespacing=1.35)
    if scene.legend:
        _add_legend(axes, scene, width_em)


def _wrap_caption(text: str, max_line_length: int) -> str:
    """Break a caption into lines, but never within a setting such as “σ = 0.5”."""
    non_breaking = re.sub(r" ([=≥≤]) ", "\N{NO-BREAK SPACE}\\1\N{NO-BREAK SPACE}", text)
    return textwrap.fill(non_breaking, max_line_length).replace("\N{NO-BREAK SPACE}", " ")


def _add_legend(axes: Axes, scene: Scene, width_em: float) -> None:
    """Put the legend under the panel, where it hides no point."""
    entry_width = max(len(entry.text) for entry in scene.legend) * CHARACTER_WIDTH + LEGEND_HANDLE_WIDTH
    label = axes.xaxis.label
    offset = (2.2 + 1.2 * len(label.get_text().splitlines())) * label.get_fontproperties().get_size_in_points()
    below_label = ScaledTranslation(0, -offset / POINTS_PER_INCH, axes.figure.dpi_scale_trans)
    row_count = math.ceil(len(scene.legend) / max(int(width_em / entry_width), 1))
    axes.legend(
        [build_legend_handle(entry, scene) for entry in scene.legend],
        [entry.text for entry in scene.legend],
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=axes.transAxes + below_label,
        ncols=math.ceil(len(scene.legend) / row_count),
        frameon=False,
        borderaxespad=0,
        handlelength=1.2,
        handletextpad=0.5,
        columnspacing=1.3,
    )


def _drop_repeated_labels(axes: Axes, scene: Scene, has_left: bool, has_below: bool) -> None:
    if has_left:
        axes.set_ylabel("")
        axes.tick_params(labelleft=False)
    if has_below and not scene.legend:
        axes.set_xlabel("")
        axes.tick_params(labelbottom=False)
