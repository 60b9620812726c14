"""Labels in the corners of the canvas: the caption, the probe summary, the status and notes."""

from PySide6.QtGui import QPainter

from modescope.engine.tuning.advice import suggest_sigma_change
from modescope.gui.canvas.overlays.painting import draw_label, set_pen_and_brush
from modescope.gui.canvas.plot import Plot

_BADGE_MARGIN = 6
_EMPTY_HINT = "Draw or spray some points, or drop a data file here."


def get_status_text(plot: Plot) -> str:
    controller = plot.analysis_controller
    if not controller.is_stale:
        return ""
    if controller.is_fitting:
        return "Working: not final yet"
    if controller.auto_tuner.is_busy:
        return "A first guess, while Auto chooses"
    return (
        "Not final: the run failed"
        if controller.error
        else ""
        if plot.document.is_in_gesture
        else "Not final: cancelled"
    )


def paint_badges(plot: Plot, painter: QPainter) -> None:
    theme, bounds = (
        plot.session.theme,
        plot.mapping.rect.adjusted(_BADGE_MARGIN, _BADGE_MARGIN, -_BADGE_MARGIN, -_BADGE_MARGIN),
    )
    if not len(plot.document.dataset):
        draw_label(painter, _EMPTY_HINT, bounds.center(), bounds, theme)
        return
    frame, result = plot.frame, plot.analysis_controller.latest_result
    if len(plot.document.analyses) > 1:
        is_active = plot.side_index == plot.document.active_index
        if is_active:
            set_pen_and_brush(painter, theme.accent, width=2.0)
            painter.drawRect(plot.mapping.rect.adjusted(1, 1, -1, -1))
        if frame is not None and frame.scene.caption:
            label_rect = draw_label(
                painter, frame.scene.caption, bounds.topLeft(), bounds, theme, theme.accent if is_active else None
            )
            bounds.setTop(label_rect.bottom() + _BADGE_MARGIN)
    if plot.analysis_controller.probe is not None:
        label_rect = draw_label(
            painter, f"Probe: {plot.analysis_controller.probe.summary}", bounds.topLeft(), bounds, theme
        )
        bounds.setTop(label_rect.bottom() + _BADGE_MARGIN)
    if text := get_status_text(plot):
        draw_label(painter, text, bounds.topRight(), bounds, theme, theme.accent)
    notes = [frame.scene.projection_note] if frame is not None else []
    if result is not None and not plot.analysis_controller.is_stale:
        notes.append(suggest_sigma_change(result.colouring.sizes, result.colouring.noise_count) or "")
    for note in filter(None, notes):
        bounds.setBottom(draw_label(painter, note, bounds.bottomLeft(), bounds, theme).top() - _BADGE_MARGIN)
