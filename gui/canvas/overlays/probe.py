"""The probe's marker."""

from PySide6.QtGui import QPainter

from modescope.gui.canvas.overlays.kernel import get_kernel_centre
from modescope.gui.canvas.overlays.painting import set_pen_and_brush
from modescope.gui.canvas.plot import Plot


def paint_probe(plot: Plot, painter: QPainter) -> None:
    if plot.document.view.probe is not None:
        theme, pixel = plot.session.theme, plot.mapping.map_to_pixel(get_kernel_centre(plot))
        for colour, radius in ((theme.background, 7.0), (theme.accent, 5.0), (theme.background, 1.5)):
            set_pen_and_brush(painter, colour, fill_opacity=1.0, width=0.5)
            painter.drawEllipse(pixel, radius, radius)
