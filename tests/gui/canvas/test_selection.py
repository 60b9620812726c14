"""A drag moves points only where it is aimed at them. Any other drag selects."""

import numpy as np
import pytest
from gui_driver import NO_MODIFIERS, send_mouse_event, wait_until
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtTest import QTest

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod

SHIFT = Qt.KeyboardModifier.ShiftModifier
MOVE_CURSOR, SELECT_CURSOR = Qt.CursorShape.SizeAllCursor, Qt.CursorShape.CrossCursor
SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
OUTLIER = (7.0, 0.0)


def open_gaussian(driver, point_count, spread=1.0):
    """Open a Gaussian sample, followed by one isolated point."""
    points = np.vstack([np.random.default_rng(0).normal(0, spread, (point_count, 2)), OUTLIER])
    driver.open_points(points, MeanShiftMethod(sigma=0.5), extent=(-8, 8, -5.5, 5.5))
    return points


def hover_mouse(driver, position, keys=NO_MODIFIERS):
    """Move the mouse with no button pressed, and return the cursor."""
    viewport = driver.canvas.viewport()
    send_mouse_event(viewport, QEvent.Type.MouseMove, driver.map_to_pixel(position), Qt.MouseButton.NoButton, keys)
    return viewport.cursor().shape()


@pytest.mark.parametrize(("point_count", "spread"), [(2_000, 0.1), (10_000, 1.0), (1_000_000, 1.0)])
def test_drag_among_dense_points_selects_and_moves_none(driver, point_count, spread):
    points = open_gaussian(driver, point_count, spread)
    start = points[np.linalg.norm(points, axis=1).argmin()]
    assert hover_mouse(driver, start) == SELECT_CURSOR
    driver.drag_mouse(*(start + SQUARE))
    is_inside = ((points > start) & (points < start + 1)).all(axis=1)
    assert len(driver.document.selection) == pytest.approx(is_inside.sum(), rel=0.2)
    assert not driver.document.history.canUndo()


@pytest.mark.parametrize(("point_count", "radii"), [(10_000, (2.0, 3.0)), (1_000_000, (3.3, 4.2))])
def test_drag_from_the_sparse_fringe_moves_nothing_but_an_isolated_point(driver, point_count, radii):
    points = open_gaussian(driver, point_count)
    rng = np.random.default_rng(1)
    for radius, angle in zip(rng.uniform(*radii, 40), rng.uniform(0, 2 * np.pi, 40), strict=True):
        driver.drag_mouse(*(radius * np.array([np.cos(angle), np.sin(angle)]) + SQUARE))
        driver.press_keys("Esc")
    driver.drag_mouse(*(np.add(OUTLIER, (0, 6 * driver.canvas.mapping.units_per_pixel[0])) + SQUARE))
    assert not driver.document.history.canUndo()
    assert hover_mouse(driver, OUTLIER) == MOVE_CURSOR
    driver.drag_mouse(OUTLIER, (7, 1))
    assert driver.document.dataset.coordinates[-1] == pytest.approx((7, 1))
    np.testing.assert_array_equal(driver.document.dataset.coordinates[:-1], points[:-1])


def test_shift_drag_from_a_distinct_point_selects(driver):
    open_gaussian(driver, 50)
    assert hover_mouse(driver, OUTLIER, SHIFT) == SELECT_CURSOR
    driver.drag_mouse(OUTLIER, (7, 5), (-5, 5), (-5, -5), (6, -5), keys=SHIFT)
    assert set(range(50)) <= set(driver.document.selection)
    assert not driver.document.history.canUndo()


def test_cursor_follows_shift_and_zoom_without_a_mouse_move(driver):
    points = open_gaussian(driver, 10_000)
    cursor = driver.canvas.viewport().cursor
    hover_mouse(driver, OUTLIER)
    QTest.keyPress(driver.canvas, Qt.Key.Key_Shift)
    assert cursor().shape() == SELECT_CURSOR
    QTest.keyRelease(driver.canvas, Qt.Key.Key_Shift)
    assert cursor().shape() == MOVE_CURSOR
    assert hover_mouse(driver, points[0]) == SELECT_CURSOR
    driver.scroll_wheel(points[0], notches=20)
    wait_until(lambda: cursor().shape() == MOVE_CURSOR)


def test_dense_selection_drags_from_its_inside_only(driver):
    points = open_gaussian(driver, 10_000)
    driver.drag_mouse(*(SQUARE - 0.5))
    selection = driver.document.selection
    assert (hover_mouse(driver, (0.7, 0)), hover_mouse(driver, (0, 0))) == (SELECT_CURSOR, MOVE_CURSOR)
    driver.drag_mouse((0, 0), (4, 0))
    expected = points.copy()
    expected[selection, 0] += 4
    np.testing.assert_allclose(driver.document.dataset.coordinates, expected)


def test_click_among_dense_points_selects_one_and_the_next_drag_still_selects(driver):
    open_gaussian(driver, 10_000)
    driver.drag_mouse((0, 0))
    assert len(driver.document.selection) == 1
    driver.drag_mouse(*SQUARE)
    assert len(driver.document.selection) > 1000
    assert not driver.document.history.canUndo()


def test_click_with_jitter_selects_and_moves_nothing(driver):
    open_gaussian(driver, 50)
    pixel = driver.map_to_pixel(OUTLIER)
    driver.drag_pixels(driver.canvas.viewport(), [pixel, pixel + QPointF(3, 1), pixel + QPointF(4, -3)])
    assert driver.document.selection.tolist() == [50]
    assert not driver.document.history.canUndo()


def test_drag_above_a_rug_selects_a_range(driver):
    values = np.linspace(0, 9.9, 100)
    driver.open_points(values[:, None], MeanShiftMethod(sigma=0.5))
    driver.drag_mouse((2.01, 0.05), (3.05, 0.05))
    assert driver.document.selection.tolist() == list(range(21, 31))
    assert not driver.document.history.canUndo()
    driver.press_keys("Esc")
    driver.drag_mouse((5, -0.005), (5.25, -0.005))
    assert driver.document.dataset.coordinates[50] == pytest.approx([5.25])
