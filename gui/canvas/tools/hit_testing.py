"""Decides whether a press is aimed at points, so that a drag from it may move them."""

import numpy as np
from PySide6.QtCore import QPointF

from modescope.engine.core.types import Indices, subsample_strided
from modescope.gui.canvas.plot import Plot
from modescope.gui.canvas.tools.tool import HIT_RADIUS

# With more points in view, they are drawn without outlines and too small to tell apart from the background.
_MAX_OUTLINED_COUNT = 3_000
_COUNT_SAMPLE_SIZE = 100_000
# In pixels: about the radius at which a point is drawn, with and without an outline.
_OUTLINED_DOT_RADIUS, _PLAIN_DOT_RADIUS = 4.5, 3.0
# With more points under the cursor, none of them can be aimed at. A few may coincide in rounded data.
_MAX_OVERLAP_COUNT = 4
# log10 of the number of points in view, and the radius in pixels within which an isolated point has no neighbour.
# At any density in a plane, under 1% of random presses on plain dots then hit an isolated point.
_ISOLATION_RADII = (3.5, 6.0), (20.0, 40.0)


def find_draggable_row(plot: Plot, pixel: QPointF) -> int | None:
    """Return the row of the point that a drag from `pixel` moves, or None if the drag selects.

    The point is either distinct from its neighbours, or selected along with most of them.
    """
    document, mapping = plot.document, plot.mapping
    rows, distances = mapping.find_rows_near_segment(document.positions, pixel, pixel, HIT_RADIUS)
    if not len(rows):
        return None
    row, visible_count = int(rows[distances.argmin()]), _estimate_visible_count(plot)
    is_outlined = visible_count <= _MAX_OUTLINED_COUNT
    radius = float(np.interp(np.log10(visible_count), *_ISOLATION_RADII))
    is_isolated = (
        len(rows) == 1 and len(mapping.find_rows_near_segment(document.positions, pixel, pixel, radius)[0]) == 1
    )
    if is_outlined and is_isolated:
        return row
    overlap_count = np.count_nonzero(distances <= (_OUTLINED_DOT_RADIUS if is_outlined else _PLAIN_DOT_RADIUS))
    # On a line, distances are horizontal, and the points are drawn below the axis.
    is_above_rug = document.plane.is_line and pixel.y() < mapping.map_to_pixel(document.positions[row]).y() - HIT_RADIUS
    if not overlap_count or is_above_rug:
        return None
    if is_isolated or (is_outlined and overlap_count <= _MAX_OVERLAP_COUNT):
        return row
    ids, selection = document.dataset.ids, document.selection
    is_selected = _count_selected(selection, ids[row : row + 1]) == 1
    return row if is_selected and 2 * _count_selected(selection, ids[rows]) > len(rows) else None


def _estimate_visible_count(plot: Plot) -> float:
    positions = plot.document.positions
    sample = subsample_strided(positions, _COUNT_SAMPLE_SIZE)
    return max(len(plot.mapping.find_rows_in_rect(sample, plot.mapping.rect)) * len(positions) / len(sample), 1.0)


def _count_selected(selection: Indices, ids: Indices) -> int:
    """Uses binary search, because np.isin would read a large selection at each mouse move."""
    return int((selection.searchsorted(ids, "right") - selection.searchsorted(ids)).sum())
