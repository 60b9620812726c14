import gc
import time
import tracemalloc

import numpy as np
import pytest
from gui_driver import send_mouse_event, wait_until
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QKeySequence, QTextDocumentFragment
from PySide6.QtWidgets import QApplication, QToolTip

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.data.dataset import Dataset
from modescope.engine.project.model import Analysis, Project
from modescope.engine.scene.view import View
from modescope.gui.model.document import create_project
from modescope.gui.model.history import EditPointsCommand

BLOB = np.random.default_rng(0).normal(0, 0.3, (40, 2))
TWO_BLOBS = np.vstack([BLOB + np.array([-3, 0]), BLOB[:30] + np.array([3, 0]), [[-2, 2]]])
RIGHT_BLOB_LASSO = (1.5, -1), (4, -1.2), (4.2, 1.3), (1.5, 1.3)
MEAN_SHIFT = MeanShiftMethod(sigma=1.0)
EXTENT = (-6, 6, -4, 4)
UNDO, REDO = QKeySequence("Ctrl+Z"), QKeySequence("Ctrl+Shift+Z")


@pytest.fixture
def blobs(driver):
    driver.open_points(TWO_BLOBS, MEAN_SHIFT, extent=EXTENT)
    return driver


def get_pixel_colour(driver, position):
    return driver.canvas.grab().toImage().pixelColor(driver.map_to_pixel(position).toPoint())


def test_a_dragged_point_takes_its_new_clusters_colour_and_one_undo_restores_it(blobs):
    left, right = (QColor(*blobs.session.theme.get_cluster_colour(index)) for index in (0, 1))
    assert get_pixel_colour(blobs, (-2, 2)) == left
    blobs.drag_mouse((-2, 2), (0, 2), (1, 2), (2, 2))
    assert blobs.clustering.labels[-1] == 1
    assert get_pixel_colour(blobs, (2, 2)) == right
    blobs.press_keys(UNDO)
    assert (blobs.document.dataset.coordinates == TWO_BLOBS).all()
    assert blobs.clustering.labels[-1] == 0
    blobs.press_keys(REDO)
    assert blobs.document.dataset.coordinates[-1] == pytest.approx((2, 2))


def test_results_arrive_before_the_mouse_is_released(blobs):
    blobs.press_mouse((-2, 2))
    blobs.move_mouse((2, 2))
    assert blobs.clustering.labels[-1] == 1
    assert blobs.document.is_in_gesture


def test_a_click_selects_a_point_without_moving_it(blobs):
    blobs.drag_mouse((-2, 2), (-2.01, 2))
    assert blobs.document.selection.tolist() == [70]
    assert not blobs.document.history.canUndo()
    blobs.drag_mouse(TWO_BLOBS[3], keys=Qt.KeyboardModifier.ShiftModifier)
    assert blobs.document.selection.tolist() == [3, 70]


def test_a_lassoed_group_moves_as_one_and_can_be_deleted(blobs):
    blobs.drag_mouse(*RIGHT_BLOB_LASSO)
    assert blobs.document.selection.tolist() == list(range(40, 70))
    blobs.drag_mouse(TWO_BLOBS[40], TWO_BLOBS[40] - (6, 0))
    assert blobs.document.dataset.coordinates[40:70] == pytest.approx(TWO_BLOBS[:30])
    assert blobs.cluster_count == 1
    blobs.press_keys(QKeySequence("Del"))
    assert len(blobs.document.dataset) == 41


def test_a_cluster_keeps_its_colour_when_it_becomes_the_largest(blobs):
    colour = blobs.wait_for_result().colouring.palette_indices[blobs.clustering.labels[45]]
    blobs.select_tool("Draw")
    blobs.drag_mouse((2.5, -1), (2.5, 1), (3.5, 1), (3.5, -1))
    assert blobs.clustering.labels[45] == 0
    assert blobs.wait_for_result().colouring.palette_indices[0] == colour == 1


@pytest.mark.parametrize("tool", ["Draw", "Spray", "Erase"])
def test_a_stroke_is_one_undo_step(blobs, tool):
    blobs.select_tool(tool)
    blobs.drag_mouse((3.3, 0), (1, 0.2), (-1, 0), (-3.3, 0))
    edited = blobs.document.dataset
    assert (len(edited) < len(TWO_BLOBS) - 10) if tool == "Erase" else (len(edited) > len(TWO_BLOBS) + 10)
    blobs.press_keys(UNDO)
    assert (blobs.document.dataset.coordinates == TWO_BLOBS).all()
    assert not blobs.document.history.canUndo()
    blobs.press_keys(REDO)
    assert (blobs.document.dataset.coordinates == edited.coordinates).all()


def test_erasing_a_bridge_splits_the_cluster(driver):
    bridge = [(x, y) for x in np.linspace(-2.5, 2.5, 12) for y in (-0.15, 0.15)]
    driver.open_points(np.vstack([TWO_BLOBS[:-1], bridge]), SvcMethod(sigma=1.3, outlier_share=0.0), extent=EXTENT)
    assert driver.cluster_count == 1
    driver.select_tool("Erase")
    driver.drag_mouse((-2, 0), (2, 0))
    assert driver.cluster_count == 2


def test_the_window_handles_zero_one_and_two_points(driver):
    driver.select_tool("Draw")
    for method in driver.window.parameter_dock.method_buttons:
        driver.select_method(method)
        driver.drag_mouse((1, 1))
        assert driver.cluster_count == 1
        driver.drag_mouse((-2, 1))
        assert len(driver.clustering.labels) == 2
        driver.press_keys(UNDO)
        driver.press_keys(UNDO)
        assert driver.wait_for_result() is None
        assert driver.window.status_bar.summary_label.text() == "0 points"


def test_undo_during_a_drag_ends_the_drag(blobs):
    blobs.press_mouse((-2, 2))
    blobs.move_mouse((0, 3))
    blobs.press_keys(UNDO)
    blobs.move_mouse((1, 3))
    assert (blobs.document.dataset.coordinates == TWO_BLOBS).all()


def test_the_wheel_zooms_about_the_mouse_the_right_button_pans_and_f_fits(blobs):
    pixel, step = blobs.map_to_pixel((2, 1)), blobs.canvas.mapping.units_per_pixel
    blobs.scroll_wheel((2, 1), notches=2)
    assert (blobs.map_to_pixel((2, 1)) - pixel).manhattanLength() < 1e-6
    assert blobs.canvas.mapping.units_per_pixel == pytest.approx(step / 1.25**2)
    blobs.drag_pixels(blobs.canvas.viewport(), [pixel, pixel + QPointF(50, 20)], button=Qt.MouseButton.RightButton)
    assert (blobs.map_to_pixel((2, 1)) - pixel - QPointF(50, 20)).manhattanLength() < 1e-6
    blobs.press_keys(QKeySequence("F"))
    assert all(blobs.canvas.plot_rect.contains(blobs.map_to_pixel(point)) for point in TWO_BLOBS)


def test_the_probe_trajectory_starts_at_the_click_and_follows_a_drag(blobs):
    blobs.select_tool("Probe")
    blobs.drag_mouse((1.5, -2))
    wait_until(lambda: blobs.session.controller.probe is not None)
    assert blobs.session.controller.probe.trajectory[0] == pytest.approx((1.5, -2))
    assert blobs.session.controller.probe.label == 1
    blobs.select_tool("Move")
    blobs.drag_mouse((1.5, -2), (-1.5, -2))
    wait_until(lambda: blobs.session.controller.probe.label == 0)
    blobs.press_keys(QKeySequence("Esc"))
    assert blobs.session.controller.probe is None


def test_dragging_an_ellipse_handle_scales_and_rotates_the_kernel(driver):
    driver.open_points(TWO_BLOBS, MeanShiftMethod(sigma=1.0, shape=((4.0, 0.0), (0.0, 0.25))), extent=EXTENT)
    driver.drag_mouse((2, 0), (2, 1), (2, 2))
    variances, directions = np.linalg.eigh(driver.document.analysis.method.bandwidth.to_matrix(2))
    assert variances == pytest.approx((0.25, 8))
    assert abs(directions[:, 1]) == pytest.approx(0.5**0.5)


def test_one_column_is_edited_along_its_rug(driver):
    driver.open_points([[0.0], [0.3], [0.5], [5.0], [5.2]], MeanShiftMethod(sigma=0.5))
    driver.drag_mouse((0.5, 0.1), (4.5, 0.2))
    assert driver.clustering.labels.tolist() == [1, 1, 0, 0, 0]
    driver.select_tool("Draw")
    driver.drag_mouse((2.2, 0.1))
    assert driver.document.dataset.coordinates[-1] == pytest.approx([2.2])
    assert driver.cluster_count == 3


def test_a_drag_leaves_the_hidden_columns_unchanged(driver):
    points = np.random.default_rng(1).normal(size=(20, 4))
    driver.open_points(points, MEAN_SHIFT, axes=(3, 1))
    driver.drag_mouse(points[7, [3, 1]], (0.5, 0.25))
    assert driver.document.dataset.coordinates[7].tolist() == [
        points[7, 0],
        pytest.approx(0.25),
        points[7, 2],
        pytest.approx(0.5),
    ]
    driver.wait_for_result()
    assert "projected" in driver.canvas.frame.scene.projection_note


def test_hovering_shows_the_row_and_names_stay_text(driver):
    driver.document.open_project(create_project(Dataset.from_points(TWO_BLOBS, ("<b>x</b>", "y & z"))))
    driver.wait_for_result()
    pixel = driver.map_to_pixel((-2, 2)).toPoint()
    QApplication.sendEvent(driver.canvas.viewport(), QHelpEvent(QEvent.Type.ToolTip, pixel, pixel))
    tooltip_text = QTextDocumentFragment.fromHtml(QToolTip.text()).toPlainText()
    assert "Row 71" in tooltip_text
    assert "<b>x</b>" in tooltip_text
    assert driver.canvas.plotItem.getAxis("bottom").label.toPlainText().strip() == "<b>x</b>"


def test_a_long_drag_keeps_one_undo_command_in_memory(driver):
    def count_edit_commands():
        gc.collect()
        return sum(type(instance) is EditPointsCommand for instance in gc.get_objects())

    driver.open_points([[0, 0], [4, 4]], MeanShiftMethod(sigma=1.0))
    initial_value = count_edit_commands()
    driver.drag_mouse(*np.linspace((0, 0), (2, 1), 30))
    assert count_edit_commands() == initial_value + 1


@pytest.mark.parametrize("releases_mouse", [False, True])
def test_a_burst_of_moves_is_fitted_at_its_start_and_its_end(blobs, releases_mouse):
    fitted_x_values = []
    blobs.press_mouse((-2, 2))
    blobs.session.result_changed.connect(
        lambda: fitted_x_values.append(blobs.session.controller.latest_result.dataset.coordinates[-1, 0])
    )
    for x in np.linspace(-1, 2, 30):
        blobs.canvas.tool.handle_drag(blobs.map_to_pixel((x, 2)) - blobs.canvas.plot_rect.topLeft())
        time.sleep(0.002)
    if releases_mouse:
        blobs.release_mouse()
    assert blobs.wait_for_result().dataset.coordinates[-1] == pytest.approx((2, 2))
    assert fitted_x_values[-1] == pytest.approx(2)
    assert len(fitted_x_values) <= 2
    wait_until(lambda: "2 clusters" in blobs.window.status_bar.summary_label.text())


def test_a_wide_table_is_viewed_on_its_principal_components_without_a_square_matrix(driver):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(40, 4000)) + 3 * rng.normal(size=(2, 4000)).repeat(20, axis=0)
    dataset = Dataset.from_points(points, tuple(map(str, range(4000))))
    tracemalloc.start()
    try:
        driver.document.open_project(Project(dataset, (Analysis(MeanShiftMethod(sigma=60.0)),), View()))
        driver.wait_for_result()
        for name, choice in ("Horizontal axis", "PC 5"), ("Vertical axis", "PC 1"):
            box = driver.find_control(name)
            box.setCurrentText(choice)
            box.activated.emit(box.currentIndex())
        wait_until(lambda: driver.document.view.on_components)
        driver.wait_for_result()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert driver.document.plane.axis_names == ("PC 5", "PC 1")
    assert driver.document.plane.origin == pytest.approx(np.median(points, axis=0))
    y_values = driver.document.positions[:, 1]
    assert y_values[:20].max() < 0 < y_values[20:].min() or y_values[20:].max() < 0 < y_values[:20].min()
    assert peak < 8 * 4000**2


def test_undo_during_a_slider_drag_restores_its_value(blobs):
    slider = blobs.find_control("σ slider")
    initial_value = slider.value()
    send_mouse_event(slider, QEvent.Type.MouseButtonPress, QPointF(20, 8))
    assert slider.value() != initial_value
    blobs.press_keys(UNDO)
    send_mouse_event(slider, QEvent.Type.MouseButtonRelease, QPointF(20, 8))
    assert blobs.wait_for_result().analysis.method == MEAN_SHIFT
    assert slider.value() == initial_value
