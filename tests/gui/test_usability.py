"""Number entry, focus, shortcuts and other small interactions."""

import numpy as np
import pytest
from gui_driver import LEFT_BUTTON, NO_MODIFIERS, run_event_loop, wait_until
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog
from tab_driver import click_cell, make_three_clusters, open_tab

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.core.formatting import format_significant
from modescope.engine.scene.view import Layer
from modescope.gui.canvas.overlays.kernel import get_kernel_centre
from modescope.gui.model.document import create_empty_project


@pytest.fixture
def driver(driver):
    driver.open_points(make_three_clusters(), MeanShiftMethod(sigma=1.0))
    return driver


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (2163.4, "2163"),
        (100, "100"),
        (999.7, "1000"),
        (-0.55, "-0.55"),
        (4.8e-5, "0.000048"),
        (0, "0"),
        (4.8e-8, "4.8e-8"),
        (1.234e20, "1.23e20"),
        (float("inf"), "inf"),
    ],
)
def test_format_significant_avoids_exponents_for_moderate_values(value, text):
    assert format_significant(value) == text


def test_a_large_sigma_is_shown_in_full(driver):
    driver.type_into("σ", 21600)
    assert driver.find_control("σ").text() == "21600"


def test_comma_is_a_decimal_separator_unless_it_may_separate_thousands(driver):
    driver.type_into("σ", "0,125")
    driver.type_into("σ", "1,500")
    assert driver.document.analysis.method.sigma == 0.125
    assert "Type 1500 or 1.500" in driver.window.banner.label.text()


@pytest.mark.parametrize(("name", "setting"), [("σ", "sigma"), ("Min. cluster size", "min_cluster_size")])
def test_click_selects_a_number_for_overtyping_and_undo_restores_it(driver, name, setting):
    driver.expand_section("Tidy up")
    before, box = driver.document.analysis.method, driver.find_control(name)
    QTest.mouseClick(driver.window.windowHandle(), LEFT_BUTTON, pos=box.mapTo(driver.window, box.rect().center()))
    run_event_loop(5)
    QTest.keyClicks(box, "12\r")
    assert getattr(driver.document.analysis.method, setting) == 12
    QTest.keySequence(box, QKeySequence(QKeySequence.StandardKey.Undo))
    assert driver.document.analysis.method == before


@pytest.mark.parametrize("name", ["Kernel", "σ slider"])
def test_wheel_does_not_change_an_unfocused_control(driver, name):
    event_arguments = Qt.MouseButton.NoButton, NO_MODIFIERS, Qt.ScrollPhase.NoScrollPhase, False
    wheel_event = QWheelEvent(QPointF(5, 5), QPointF(5, 5), QPoint(), QPoint(0, -120), *event_arguments)
    QApplication.sendEvent(driver.find_control(name), wheel_event)
    assert driver.document.analysis.method == MeanShiftMethod(sigma=1.0)


def test_showing_the_auto_reason_moves_no_control(driver):
    dock = driver.window.parameter_dock
    controls = driver.find_control("Kernel"), *dock.layer_toggles.check_boxes.values()
    before = [each.mapTo(dock, QPoint()) for each in controls]
    driver.click(dock.sigma_controls.control.button)
    driver.wait_for_result()
    run_event_loop(5)
    assert dock.sigma_controls.reason_label.isVisible()
    assert [each.mapTo(dock, QPoint()) for each in controls] == before


def test_empty_project_selects_the_draw_tool_and_opened_data_deselects_it(driver):
    driver.find_control("σ").setFocus()
    driver.document.open_project(create_empty_project())
    assert driver.canvas.hasFocus()
    driver.drag_mouse((0, 0))
    assert len(driver.document.dataset) == 1
    driver.open_points(make_three_clusters(), MeanShiftMethod(sigma=1.0))
    driver.drag_mouse((10, 4))
    assert len(driver.document.dataset) == 120


def test_a_double_click_on_a_cluster_zooms_to_it(driver):
    clusters = driver.window.parameter_dock.cluster_list
    click_cell(clusters, 1, 0)
    QTest.mouseDClick(clusters.viewport(), LEFT_BUTTON, pos=clusters.visualRect(clusters.currentIndex()).center())
    mapping = driver.canvas.mapping
    assert list(mapping.find_rows_in_rect(driver.document.positions, mapping.rect)) == list(driver.document.selection)
    assert len(driver.document.selection) == 40


def test_probe_follows_its_trajectory_during_playback(driver):
    driver.select_tool("Probe")
    driver.drag_mouse((1.7, 0.5))
    wait_until(lambda: driver.wait_for_result() and driver.session.controller.probe)
    trajectory = driver.session.controller.probe.trajectory
    for key, expected_position in (
        (".", trajectory[0]),
        (".", trajectory[1]),
        (".", trajectory[2]),
        ("End", trajectory[0]),
    ):
        driver.press_keys(key)
        driver.wait_for_result()
        assert np.allclose(get_kernel_centre(driver.canvas), expected_position)


def test_space_presses_a_button_that_has_the_focus_and_otherwise_plays(driver):
    basins = driver.window.parameter_dock.layer_toggles.check_boxes[Layer.BASINS]
    basins.setFocus()
    QTest.keyClick(basins, Qt.Key.Key_Space)
    assert Layer.BASINS in driver.document.view.layers and not driver.session.playback.is_playing
    driver.press_keys("Space")
    assert driver.session.playback.is_playing


@pytest.mark.parametrize("name", ["Kernel", "σ slider"])
def test_canvas_gets_the_focus_when_the_focused_control_is_hidden_or_disabled(driver, name):
    driver.find_control(name).setFocus()
    driver.select_method("svc")
    assert driver.canvas.hasFocus()


def test_canvas_gets_the_focus_when_the_focused_tab_closes(driver):
    driver.session.message_posted.emit("A note, whose button is next in line")
    open_tab(driver, "Table").view.setFocus()
    open_tab(driver, "Score")
    assert driver.canvas.hasFocus()


@pytest.mark.parametrize("name", ["σ", "Min. cluster size"])
def test_menu_shortcuts_work_while_a_spin_box_has_the_focus(driver, name):
    driver.expand_section("Tidy up")
    driver.type_into(name, 2)
    QTest.keySequence(driver.find_control(name), QKeySequence("Ctrl+K"))
    assert len(driver.document.analyses) == 2
    QTest.keySequence(driver.find_control(name), QKeySequence("Ctrl+E"))
    driver.window.findChild(QFileDialog).reject()


def test_spin_box_accepts_consecutive_values(driver):
    driver.type_into("σ", 2)
    driver.wait_for_result()
    QTest.keyClicks(driver.find_control("σ"), "3\r")
    assert driver.document.analysis.method.sigma == 3


def test_auto_reason_is_hidden_when_a_tuned_setting_changes(driver):
    driver.select_method("svc")
    driver.wait_for_result()
    assert driver.window.parameter_dock.sigma_controls.reason_label.isVisible()
    driver.type_into("C", 0.0123)
    assert not driver.window.parameter_dock.sigma_controls.reason_label.isVisible()


def test_auto_reason_is_marked_stale_after_a_point_edit(driver):
    driver.select_method("svc")
    driver.wait_for_result()
    driver.select_tool("Draw")
    driver.drag_mouse((3, 1))
    driver.wait_for_result()
    assert (
        driver.window.parameter_dock.sigma_controls.reason_label.text() == "Auto: Chosen before the points were edited."
    )


def test_level_slider_resolves_ratios_just_above_one(driver):
    driver.open_points(make_three_clusters(), SvcMethod(sigma=1.0, outlier_share=0.01))
    slider = driver.find_control("R slider")
    driver.drag_slider("R slider", slider.value() / slider.maximum() - 0.15)
    assert 1 < driver.document.analysis.method.level_ratio < 1.1
    assert driver.cluster_count >= 3


def test_project_opened_after_unsaved_cells_is_unmodified(driver):
    driver.document.history.resetClean()
    driver.document.open_project(create_empty_project())
    assert not driver.window.isWindowModified()


@pytest.mark.parametrize(
    ("names", "summary"),
    [(("x [µm]", "y_um"), "2 columns: σ is in μm."), (("x [nm]", "y"), "2 columns.")],
)
def test_dock_shows_the_unit_of_sigma_if_all_columns_have_it(driver, names, summary):
    driver.document.open_project(create_empty_project(names))
    assert driver.window.parameter_dock.data_summary.summary_label.text() == summary


def test_cluster_list_is_dimmed_while_stale(driver):
    def is_dimmed():
        return (
            driver.window.parameter_dock.cluster_list.model().index(0, 1).data(Qt.ItemDataRole.ForegroundRole)
            is not None
        )

    assert not is_dimmed()
    driver.document.change_settings(sigma=0.5)
    driver.session.controller.cancel()
    wait_until(lambda: driver.session.controller.is_stale)
    assert is_dimmed()
