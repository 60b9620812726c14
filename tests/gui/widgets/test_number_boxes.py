"""A typed number is used as typed or rejected with a message, and the keyboard then works as before."""

import numpy as np
import pytest
from gui_driver import LEFT_BUTTON, run_event_loop
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog
from tab_driver import make_three_clusters

from modescope.engine.cluster.kernel_kmeans.method import KernelKMeansMethod
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.examples import load_example
from modescope.engine.files.project_file import load_project
from modescope.gui.dialogs.import_table import ImportDialog

pytest_plugins = ["file_driver"]

MEAN_SHIFT = MeanShiftMethod(sigma=1.0)
SVC = SvcMethod(sigma=1.0, outlier_share=0.1)
K_MEANS = KernelKMeansMethod(sigma=1.0)


def open_with_all_controls(driver, method):
    driver.open_points(make_three_clusters(), method)
    if method is not K_MEANS:
        driver.expand_section("Tidy up")
    if method is MEAN_SHIFT:
        driver.expand_section("Kernel profile")
    driver.wait_for_result()


def press_keys(driver, *keys):
    """Send keys through the window, so that each reaches a shortcut or the widget that has the focus."""
    for key in keys:
        QTest.keyClick(driver.window.windowHandle(), key)


@pytest.mark.parametrize(
    ("name", "text", "setting", "expected_value", "expected_text"),
    [
        ("Min. density", "0.02", "min_density", 0.0002, "0.02 %"),
        ("Min. density", "0,07%", "min_density", 0.0007, "0.07 %"),
        ("Min. density", "1e-7", "min_density", 1e-9, "1e-7 %"),
        ("Min. prominence", "12.3456 %", "min_prominence", 0.123456, "12.3456 %"),
        ("Min. cluster size", "1e3", "min_cluster_size", 1000, "1,000"),
        ("Max. iterations", "20,000", "max_iter", 20_000, "20,000"),
        ("σ", "0.123456", "sigma", 0.123456, "0.123456"),
    ],
)
def test_typed_value_is_used_and_shown_exactly(driver, name, text, setting, expected_value, expected_text):
    open_with_all_controls(driver, MEAN_SHIFT)
    driver.type_into(name, text)
    assert getattr(driver.wait_for_result().fit.method, setting) == expected_value
    assert driver.find_control(name).text() == expected_text


@pytest.mark.parametrize("text", ["0", "Off", " "])
def test_optional_setting_can_be_switched_off(driver, text):
    open_with_all_controls(driver, MEAN_SHIFT)
    driver.type_into("Min. density", "5")
    driver.find_control("Min. density").clearFocus()
    driver.type_into("Min. density", text)
    assert driver.document.analysis.method == MEAN_SHIFT
    assert driver.find_control("Min. density").text() == "off"


def test_arrow_keys_step_from_the_exact_value_and_stop_at_the_limit(driver):
    open_with_all_controls(driver, MEAN_SHIFT)
    driver.type_into("Min. density", "0.02")
    press_keys(driver, Qt.Key.Key_Up)
    assert driver.document.analysis.method.min_density == 0.0102
    press_keys(driver, *[Qt.Key.Key_Down] * 3)
    assert driver.document.analysis.method == MEAN_SHIFT


@pytest.mark.parametrize(
    ("method", "name", "invalid_text", "expected_error", "valid_text"),
    [
        (MEAN_SHIFT, "σ", "-1", "σ must be a positive number", "1"),
        (MEAN_SHIFT, "Min. density", "150", "from 0 % to 100 %, got “150”", "0"),
        (MEAN_SHIFT, "Min. cluster size", "2.5", "must be an integer", "2"),
        (MEAN_SHIFT, "Min. cluster size", "1.000", "ambiguous", "2"),
        (MEAN_SHIFT, "Max. clusters", "-3", "must be an integer from 0", "3"),
        (MEAN_SHIFT, "Max. iterations", "200000", "from 1 to 100,000", "500"),
        (SVC, "C", "0.001", "at least 1/120", "0.5"),
        (SVC, "R", "50", "R must be under", "0.9"),
        (K_MEANS, "Seed", "-1", "an integer from 0", "2"),
    ],
)
def test_invalid_input_changes_nothing_and_its_error_clears(
    driver, method, name, invalid_text, expected_error, valid_text
):
    open_with_all_controls(driver, method)
    driver.session.message_posted.emit("A note")
    label = driver.window.banner.label
    driver.type_into(name, invalid_text)
    assert expected_error in label.text()
    assert driver.wait_for_result().fit.method == method
    assert expected_error in label.text()
    driver.type_into(name, valid_text)
    assert label.text() == "A note"


def test_input_error_clears_when_the_slider_gives_a_valid_value(driver):
    driver.open_points(make_three_clusters(), MEAN_SHIFT)
    driver.type_into("σ", "0")
    assert driver.window.banner.isVisible()
    driver.drag_slider("σ slider", 0.6, 0.7)
    assert not driver.window.banner.isVisible()


def test_note_about_skipped_rows_clears_when_none_is_skipped(file_driver):
    file_driver.open_file(file_driver.write_file("gap.csv", "a,b,c\n1.5,2.5,3.5\n4.5,5.5,\n7.5,8.5,1.5\n2.5,1.5,0.5\n"))
    assert "Skipped 1 row" in file_driver.window.banner.label.text()
    file_driver.trigger_action("Columns")
    dialog = file_driver.wait_for_dialog()
    dialog.roles_view.selectRow(2)
    file_driver.press_button(dialog, "Carried")
    file_driver.press_button(dialog, "Apply")
    file_driver.wait_until(lambda: len(file_driver.document.dataset) == 4)
    assert not file_driver.window.banner.isVisible()


@pytest.mark.parametrize(
    ("method", "name", "text"),
    [
        (MEAN_SHIFT, "σ", "0.8"),
        (MEAN_SHIFT, "Min. density", "2"),
        (MEAN_SHIFT, "Min. cluster size", "3"),
        (SVC, "C", "0.5"),
        (SVC, "R", "0.9"),
        (K_MEANS, "Seed", "4"),
    ],
)
def test_space_and_letters_are_shortcuts_after_enter(qtbot, driver, method, name, text):
    open_with_all_controls(driver, method)
    driver.type_into(name, text)
    typed_method = driver.wait_for_result().fit.method
    with qtbot.waitSignal(driver.window.playback_bar.transport_actions["play"].triggered):
        press_keys(driver, " ")
    press_keys(driver, "p")
    assert driver.window.commands.tool_actions["Probe"].isChecked()
    assert driver.canvas.hasFocus()
    assert driver.document.analysis.method == typed_method
    assert driver.find_control(name).text().removesuffix(" %") == text


@pytest.mark.parametrize("text", ["1e-300", "1e300"])
def test_window_recovers_from_an_extreme_sigma(driver, text):
    driver.open_points(make_three_clusters(), MEAN_SHIFT)
    driver.type_into("σ", text)
    driver.canvas.grab()
    driver.wait_for_result()
    driver.type_into("σ", "1")
    assert driver.cluster_count == 3
    assert not driver.window.banner.isVisible()


@pytest.mark.parametrize("first_text", ["abc", "2,0"])
def test_next_number_replaces_a_rejected_or_reformatted_one(driver, first_text):
    driver.open_points(make_three_clusters(), MEAN_SHIFT)
    driver.type_into("σ", first_text)
    press_keys(driver, *"0.8", Qt.Key.Key_Return)
    assert driver.document.analysis.method.sigma == 0.8


@pytest.mark.parametrize("text", [".5", ",5"])
def test_decimal_separator_starts_a_number_after_enter(driver, text):
    driver.open_points(make_three_clusters(), MEAN_SHIFT)
    driver.type_into("σ", "2")
    driver.wait_for_result()
    press_keys(driver, *text, Qt.Key.Key_Return)
    assert driver.document.analysis.method.sigma == 0.5


def test_click_after_enter_edits_the_box_again(driver):
    driver.open_points(make_three_clusters(), MEAN_SHIFT)
    driver.type_into("σ", "2")
    box = driver.find_control("σ")
    QTest.mouseClick(driver.window.windowHandle(), LEFT_BUTTON, pos=box.mapTo(driver.window, box.rect().center()))
    box.selectAll()
    press_keys(driver, *".5e0", Qt.Key.Key_Return)
    assert driver.document.analysis.method.sigma == 0.5


def spray_points(driver, *positions):
    point_count = len(driver.document.dataset)
    driver.select_tool("Spray")
    driver.drag_mouse(*positions)
    assert len(driver.document.dataset) > point_count + 10


@pytest.mark.parametrize("text", ["1", "5", "0.05"])
def test_typed_c_holds_as_points_are_added_and_across_methods_and_saving(driver, file_driver, text):
    driver.open_points(make_three_clusters(), SVC)
    driver.type_into("C", text)
    spray_points(driver, (0, 0), (10, 4))
    driver.select_method("mean-shift")
    spray_points(driver, (0, 4), (10, 0))
    driver.select_method("svc")
    driver.document.open_project(load_project(file_driver.export_file("Save", "work.modescope")))
    spray_points(driver, (0, 2), (10, 2))
    result = driver.wait_for_result().fit
    assert result.model.upper_bound == pytest.approx(min(float(text), 1))
    assert result.clustering.is_outlier.any() == (float(text) < 1)
    assert driver.find_control("C").text() == text


@pytest.mark.parametrize("uses_slider", [False, True])
def test_c_of_one_from_an_example_or_the_slider_holds(driver, uses_slider):
    driver.document.open_project(load_example("bridge"))
    driver.wait_for_result()
    if uses_slider:
        driver.drag_slider("C slider", 0.5, 1.0)
    spray_points(driver, (-3, 0), (3, 0))
    assert driver.wait_for_result().fit.model.upper_bound == 1
    assert driver.window.parameter_dock.method_panels["svc"].upper_bound_control.detail_label.text() == "no outliers"


def test_erasing_raises_c_to_its_minimum_and_undo_restores_it(driver):
    driver.open_points(make_three_clusters(), SVC)
    driver.type_into("C", "0.02")
    driver.document.select_points(np.arange(100))
    driver.press_keys("Del")
    assert driver.wait_for_result().fit.model.upper_bound == pytest.approx(1 / 20)
    assert driver.find_control("C").text() == "0.05"
    driver.press_keys("Ctrl+Z")
    assert driver.wait_for_result().fit.model.upper_bound == pytest.approx(0.02)


def test_auto_replaces_a_typed_c(driver):
    driver.open_points(make_three_clusters(), SVC)
    driver.type_into("C", "0.02")
    driver.click(driver.window.parameter_dock.method_panels["svc"].upper_bound_control.button)
    assert "outlier_share" in driver.wait_for_result().analysis.automatic_settings
    assert driver.document.analysis.upper_bound is None


def test_generator_uses_a_small_noise_as_typed(file_driver):
    file_driver.trigger_action("Generate points")
    dialog, emitted_settings = file_driver.wait_for_dialog(), []
    dialog.settings_chosen.connect(lambda settings, _: emitted_settings.append(settings))
    file_driver.enter_text(dialog, "Noise", "0.004")
    file_driver.enter_text(dialog, "Points", "1e3")
    file_driver.press_button(dialog, "Generate")
    file_driver.wait_until_idle()
    assert (emitted_settings[0].noise, len(file_driver.document.dataset)) == (0.004, 1000)


@pytest.mark.parametrize(
    ("menu_item", "checkbox", "name", "invalid_text", "valid_text"),
    [
        ("Generate points", None, "Points", "20000000", "200"),
        ("Generate points", None, "Noise", "-0.5", "0.5"),
        ("Export figure", None, "Resolution", "5000", "150"),
        ("Export figure", "Fit a page’s width", "Width", "1", "8.255"),
        ("Columns", "Cluster on principal components:", "Number of principal components", "12", "1"),
    ],
)
def test_dialog_stays_open_with_an_error_until_the_number_is_valid(
    file_driver, driver, menu_item, checkbox, name, invalid_text, valid_text
):
    driver.open_points(make_three_clusters(), MEAN_SHIFT)
    file_driver.trigger_action(menu_item)
    dialog = file_driver.wait_for_dialog()
    if checkbox is not None:
        file_driver.press_button(dialog, checkbox)
    file_driver.wait_until(lambda: getattr(dialog, "dataset", True))
    driver.type_into(name, invalid_text)
    file_driver.wait_until(lambda: getattr(dialog, "dataset", True))
    run_event_loop(0)
    assert dialog.isVisible()
    assert f"{name} must be" in file_driver.get_dialog_text(dialog)
    box = driver.find_control(name)
    box.selectAll()
    QTest.keyClicks(box, valid_text)
    assert "must be" not in file_driver.get_dialog_text(dialog)
    assert box.value == float(valid_text)
    dialog.reject()


@pytest.mark.parametrize(
    ("label", "invalid_text", "expected_error", "valid_text"),
    [("Header line", "1.5", "must be an integer", "1"), ("Missing number", "-9,999", "is ambiguous", "-9999")],
)
def test_import_dialog_waits_for_a_valid_number(file_driver, label, invalid_text, expected_error, valid_text):
    file_driver.write_two_clusters()
    file_driver.trigger_action("Import with options")
    file_driver.choose_file_name("groups.csv")
    dialog = file_driver.wait_for_dialog(ImportDialog)
    file_driver.wait_until(lambda: dialog.dataset)
    file_driver.enter_text(dialog, label, invalid_text + "\r")
    assert expected_error in file_driver.get_dialog_text(dialog)
    file_driver.enter_text(dialog, label, valid_text)
    assert expected_error not in file_driver.get_dialog_text(dialog)
    file_driver.press_button(dialog, "Import")
    file_driver.wait_until(lambda: len(file_driver.document.dataset) == 80)


def test_matrix_entry_is_shown_as_typed_and_its_error_clears(driver):
    driver.open_points(make_three_clusters(), MEAN_SHIFT)
    driver.trigger_menu_item(driver.window.parameter_dock.method_panels["mean-shift"].shape_button.menu(), "Type H")
    dialog = driver.window.findChild(QDialog)
    index = dialog.table.model().index(0, 1)
    for text, is_valid in (("-1", False), ("1.23456789", True)):
        dialog.table.edit(index)
        QTest.keyClicks(dialog.focusWidget(), text)
        QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Tab)
        QApplication.processEvents()
        assert bool(dialog.error_label.text()) != is_valid
    assert index.data() == "1.23456789"
    dialog.reject()
