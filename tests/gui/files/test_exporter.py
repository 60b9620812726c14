import itertools
from xml.etree import ElementTree

import numpy as np
import pytest
from file_driver import CallBlocker
from PIL import Image
from PySide6.QtWidgets import QAbstractButton, QAbstractSpinBox, QApplication, QComboBox, QFileDialog, QTableView

from modescope.engine.files.reading import read_file
from modescope.engine.scene.theme import DARK_THEME
from modescope.engine.scene.view import Layer
from modescope.gui.files import exporter
from modescope.gui.workers import analysis_fitter

pytest_plugins = ["file_driver"]


@pytest.fixture
def clustered_driver(file_driver):
    file_driver.open_file(file_driver.write_two_clusters())
    file_driver.document.change_settings(sigma=1.0)
    file_driver.wait_for_result()
    return file_driver


def read_label_set(file_driver, name):
    return {row[-1] for row in file_driver.read_csv_rows(name)[1:]}


def test_label_file_preserves_the_text_of_every_cell(file_driver):
    file_driver.open_file(
        file_driver.write_file("in.csv", "id,region,x,y,cluster\n007,NA,1,2,a\n008,=1+1,,2,b\n009,N,1.10,2,c\n")
    )
    file_driver.export_file("Export labels", "out")
    header, *rows = file_driver.read_csv_rows("out.csv")
    assert header[:5] == ["id", "region", "x", "y", "cluster"]
    assert [row[:5] for row in rows] == [
        ["007", "NA", "1", "2", "a"],
        ["008", "'=1+1", "", "2", "b"],
        ["009", "N", "1.10", "2", "c"],
    ]
    assert [row[5] == "" for row in rows] == [False, True, False]


def test_tables_of_points_labels_clusters_and_contours(clustered_driver):
    clustered_driver.add_point(0.125, 0.25)
    clustered_driver.export_file("Save points", "points.csv")
    assert clustered_driver.read_csv_rows("points.csv")[-1] == ["0.125", "0.25", "added"]
    workbook = read_file(clustered_driver.export_file("Export labels", "labels.xlsx"))
    assert [column.get_text(80) for column in workbook.table.columns] == ["0.125", "0.25", "0", "added"]
    assert "labels.xlsx" in clustered_driver.window.statusBar().currentMessage()
    clustered_driver.export_file("Export cluster table", "clusters.csv")
    assert [row[1] for row in clustered_driver.read_csv_rows("clusters.csv")] == ["size", "41", "40"]
    clustered_driver.export_file("Export contours", "contours.csv")
    header, *vertices = clustered_driver.read_csv_rows("contours.csv")
    assert header == ["contour", "level", "x", "y"]
    assert len(vertices) > 100


@pytest.mark.parametrize("method_name", ["mean-shift", "svc"])
def test_exported_contours_ignore_the_zoom_the_window_size_and_the_layers(clustered_driver, driver, method_name):
    driver.select_method(method_name)
    driver.wait_for_result()
    expected = clustered_driver.export_file("Export contours", "whole.csv").read_bytes()
    driver.scroll_wheel((0.4, 0.4), notches=12)
    driver.window.resize(900, 600)
    driver.click(driver.window.parameter_dock.layer_toggles.check_boxes[Layer.DENSITY])
    driver.wait_for_result()
    assert clustered_driver.export_file("Export contours", "zoomed.csv").read_bytes() == expected
    contours = [
        list(rows)
        for _, rows in itertools.groupby(clustered_driver.read_csv_rows("zoomed.csv")[1:], lambda row: row[0])
    ]
    assert len(contours) >= 8
    assert all(rows[0] == rows[-1] for rows in contours)


def test_overwrite_prompt_identifies_the_open_data_file(clustered_driver):
    clustered_driver.trigger_action("Export labels")
    clustered_driver.choose_file_name("groups")
    assert "is the file that is open" in clustered_driver.answer_message_box("Choose another name")
    assert clustered_driver.read_csv_rows("groups.csv")[0] == ["x", "y"]


def test_an_export_waits_for_the_final_result_and_other_data_waits_for_the_export(clustered_driver, monkeypatch):
    blocker = CallBlocker(monkeypatch, analysis_fitter, "run_analysis")
    clustered_driver.document.change_settings(sigma=20.0)
    clustered_driver.trigger_action("Export labels")
    clustered_driver.choose_file_name("late.csv")
    clustered_driver.trigger_action("Two dimensions")
    clustered_driver.wait_until(lambda: clustered_driver.status_text.startswith("Waiting"))
    assert not clustered_driver.find_dialogs()
    blocker.release()
    clustered_driver.answer_message_box("Don’t save")
    assert read_label_set(clustered_driver, "late.csv") == {"0"}


@pytest.mark.parametrize("stopped", ["wait", "analysis"])
def test_nothing_is_exported_after_a_cancel(clustered_driver, monkeypatch, stopped):
    CallBlocker(monkeypatch, analysis_fitter, "run_analysis")
    clustered_driver.document.change_settings(sigma=20.0)
    clustered_driver.trigger_action("Export labels")
    clustered_driver.choose_file_name("late.csv")
    if stopped == "wait":
        clustered_driver.file_actions.cancel_task()
    else:
        clustered_driver.session.controller.cancel()
        assert "cancelled" in clustered_driver.answer_message_box("OK")
    assert not clustered_driver.status_text
    assert not (clustered_driver.directory / "late.csv").exists()


def test_failed_analysis_is_reported_instead_of_exporting_a_stale_result(clustered_driver, monkeypatch):
    def raise_error(*_):
        raise ValueError("Too wide.")

    monkeypatch.setattr(analysis_fitter, "run_analysis", raise_error)
    clustered_driver.document.change_settings(sigma=20.0)
    clustered_driver.wait_until(lambda: clustered_driver.session.controller.error)
    clustered_driver.trigger_action("Export labels")
    assert "Too wide." in clustered_driver.answer_message_box("OK")
    assert not clustered_driver.find_dialogs()


def test_closing_waits_for_a_write(file_driver, monkeypatch):
    blocker = CallBlocker(monkeypatch, exporter, "write_labels")
    file_driver.open_file(file_driver.write_two_clusters())
    file_driver.trigger_action("Export labels")
    file_driver.choose_file_name("last.csv")
    assert not file_driver.window.close()
    blocker.release()
    file_driver.wait_until(lambda: not file_driver.window.isVisible())
    assert read_label_set(file_driver, "last.csv") == {"0", "1"}


def test_a_figure_has_the_chosen_size_and_is_light_in_a_dark_window(clustered_driver):
    clustered_driver.session.set_theme(DARK_THEME)
    clustered_driver.trigger_action("Export figure")
    dialog = clustered_driver.wait_for_dialog()
    clustered_driver.press_button(dialog, "Fit a page’s width")
    clustered_driver.select_option(dialog, "Unit", "Inches")
    for label, text in (("Width", "5"), ("Height", "4"), ("Resolution", "100")):
        clustered_driver.enter_text(dialog, label, text)
    assert "500 × 400 pixels" in clustered_driver.get_dialog_text(dialog)
    clustered_driver.press_button(dialog, "Export")
    clustered_driver.choose_file_name("plot")
    clustered_driver.wait_until_idle()
    with Image.open(clustered_driver.directory / "plot.png") as image:
        assert image.size == (500, 400)
        assert min(image.convert("RGB").getpixel((0, 0))) > 240
    clustered_driver.trigger_action("Export figure")
    assert "500 × 400 pixels" in clustered_driver.get_dialog_text(clustered_driver.wait_for_dialog())


def test_a_figure_under_compare_has_both_panels_and_the_users_own_names(file_driver):
    file_driver.open_file(file_driver.write_file("odd.csv", "<b>x</b>,$a_$\n1,2\n2,2.5\n8,9\n"))
    file_driver.document.change_settings(sigma=1.25)
    file_driver.document.set_compare_mode(True)
    file_driver.document.change_settings(sigma=7.5)
    file_driver.trigger_action("Export figure")
    dialog = file_driver.wait_for_dialog()
    file_driver.select_option(dialog, "Format", "SVG")
    file_driver.press_button(dialog, "Export")
    file_driver.choose_file_name("both")
    file_driver.wait_until_idle()
    text = " ".join(ElementTree.parse(file_driver.directory / "both.svg").getroot().itertext())
    assert all(part in text for part in ("<b>x</b>", "$a_$", "σ = 1.25", "σ = 7.5"))


def test_copied_figure_omits_the_selection(clustered_driver):
    def copy_figure():
        QApplication.clipboard().clear()
        clustered_driver.trigger_action("Copy figure")
        clustered_driver.wait_until_idle()
        return QApplication.clipboard().image()

    expected = copy_figure()
    clustered_driver.document.select_points(np.arange(10))
    assert expected.width() > 1000
    assert copy_figure() == expected


def test_the_copied_python_gives_the_labels_on_screen(clustered_driver):
    clustered_driver.trigger_action("Copy as Python")
    clustered_driver.wait_until_idle()
    code, namespace = QApplication.clipboard().text(), {}
    exec(code, namespace)
    assert "groups.csv" in code
    assert np.array_equal(namespace["labels"], clustered_driver.session.controller.final_result.fit.clustering.labels)


def test_animation_frames_differ(clustered_driver):
    with Image.open(clustered_driver.export_file("Export animation", "film.gif")) as animation:
        first = np.array(animation.convert("RGB"))
        animation.seek(2)
        assert (np.array(animation.convert("RGB")) != first).any()


@pytest.mark.parametrize("command", ["Export figure", "Columns", "Generate points", "Import with options"])
def test_each_dialog_fits_a_small_screen_and_has_tooltips(clustered_driver, command):
    clustered_driver.trigger_action(command)
    if clustered_driver.find_dialogs(QFileDialog):
        clustered_driver.choose_file_name("groups.csv")
    dialog = clustered_driver.wait_for_dialog()
    assert dialog.width() <= 1280
    assert dialog.height() <= 660
    control_types = (QAbstractButton, QAbstractSpinBox, QComboBox, QTableView)
    controls = [
        control
        for control_type in control_types
        for control in dialog.findChildren(control_type)
        if control.isVisible()
    ]
    assert all(control.toolTip() for control in controls if not control.inherits("QTableCornerButton"))


def test_deferred_export_writes_the_side_that_was_active_when_requested(clustered_driver, monkeypatch):
    clustered_driver.document.change_settings(sigma=50.0)
    clustered_driver.document.set_compare_mode(True)
    clustered_driver.wait_until(
        lambda: all(controller.final_result for controller in clustered_driver.session.controllers)
    )
    blocker = CallBlocker(monkeypatch, analysis_fitter, "run_analysis")
    clustered_driver.document.change_settings(sigma=0.5)
    clustered_driver.trigger_action("Export labels")
    clustered_driver.choose_file_name("labels.csv")
    clustered_driver.trigger_action("Other side")
    blocker.release()
    clustered_driver.wait_until_idle()
    assert {row[-1] for row in clustered_driver.read_csv_rows("labels.csv")[1:]} == {"0", "1"}


def test_only_the_cancel_button_cancels_a_write_and_reports_it(clustered_driver, driver, monkeypatch):
    blocker = CallBlocker(monkeypatch, exporter, "write_labels")
    clustered_driver.trigger_action("Export labels")
    clustered_driver.choose_file_name("labels.csv")
    clustered_driver.wait_until(blocker.call_started.is_set)
    driver.press_keys("Esc")
    assert clustered_driver.status_text == "Writing labels.csv"
    driver.click(clustered_driver.window.status_bar.cancel_button)
    assert clustered_driver.window.status_bar.currentMessage() == "Writing labels.csv was cancelled."
    assert not (clustered_driver.directory / "labels.csv").exists()
