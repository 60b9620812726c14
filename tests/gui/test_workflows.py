"""Three end-to-end workflows through the window."""

import subprocess
import sys

import numpy as np
import pytest
from gui_driver import wait_until
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from sklearn.metrics import adjusted_rand_score
from tab_driver import click_chart, get_cell_texts, open_tab, wait_for_tab

from modescope.engine.data.table import Role

pytest_plugins = ["file_driver"]

ANGLES = np.linspace(0, 2 * np.pi, 50)
CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


def are_rings_separated(driver, rings):
    labels = driver.clustering.labels[: len(rings)]
    return adjusted_rand_score(rings, labels) > 0.9


def test_teaching_workflow(driver, file_driver):
    file_driver.trigger_action("Two dimensions")
    file_driver.wait_until_idle()
    driver.select_tool("Draw")
    for radius in 1.7, 4.3:
        driver.drag_mouse(*radius * CIRCLE)
        driver.wait_for_result()
    rings = np.hypot(*driver.document.positions.T) > 3
    assert driver.wait_for_result().colouring.palette_indices.tolist() == [0, 1]

    driver.type_into("σ", 0.7)
    driver.select_tool("Probe")
    driver.drag_mouse((2.2, 0))
    wait_until(lambda: driver.wait_for_result() and driver.session.controller.probe is not None)
    densities = driver.session.controller.probe.densities
    assert densities[1] > densities[0]
    for _ in range(2):
        driver.press_keys(QKeySequence("."))
        driver.wait_for_result()
    assert driver.window.playback_bar.iteration_label.text().startswith("iteration 1 of")

    sweep = open_tab(driver, "Sweep")
    click_chart(sweep.count_chart, len(sweep.chart_data.sweep.sigmas) - 1, 0.5)
    assert driver.cluster_count == 1
    driver.click(driver.window.drawer.buttons["Sweep"])

    driver.select_method("svc")
    assert are_rings_separated(driver, rings)
    auto_method = driver.document.analysis.method
    driver.select_tool("Spray")
    driver.canvas.tool.rng = np.random.default_rng(0)
    driver.drag_mouse((-1.6, 0), (-2.4, 0), (-3.2, 0), (-4, 0))
    assert driver.wait_for_result().analysis.method == auto_method
    driver.type_into("σ", 0.7)
    assert driver.cluster_count == 1
    for fraction in np.linspace(0.5, 0.05, 19):
        driver.drag_slider("C slider", fraction)
        if driver.cluster_count > 1:
            break
    assert are_rings_separated(driver, rings)

    driver.press_keys(QKeySequence("Ctrl+K"))
    driver.select_method("kernel-kmeans")
    assert driver.cluster_count == 2
    file_driver.trigger_action("Export figure")
    dialog = file_driver.wait_for_dialog()
    file_driver.select_option(dialog, "Format", "PDF")
    dialog.accept()
    file_driver.choose_file_name("rings.pdf")
    file_driver.wait_until_idle()
    assert (file_driver.directory / "rings.pdf").read_bytes().startswith(b"%PDF")
    driver.press_keys(QKeySequence("O"))
    with Image.open(file_driver.export_file("Export animation", "rings.gif")) as animation:
        assert animation.n_frames > 5

    labels = [controller.final_result.fit.clustering.labels for controller in driver.session.controllers]
    project = file_driver.export_file("Save", "rings.modescope")
    file_driver.trigger_action("Two dimensions")
    file_driver.wait_until_idle()
    file_driver.open_file(project)
    driver.wait_for_result()
    for controller, before in zip(driver.session.controllers, labels, strict=True):
        assert (controller.final_result.fit.clustering.labels == before).all()


def test_microscopy_workflow(driver, file_driver, public_data):
    source = public_data / "large" / "03_storm.csv"
    file_driver.open_file(source)
    assert driver.document.plane.axis_names == ("x [nm]", "y [nm]")
    cell = driver.clustering.centres[0]
    while np.ptp(driver.canvas.mapping.viewport.extent[:2]) > 5_000:
        driver.scroll_wheel(cell, notches=1)
    assert driver.window.parameter_dock.data_summary.summary_label.text() == "2 of 10 columns: σ is in nm."
    driver.type_into("σ", 60)
    before = driver.wait_for_result().colouring
    driver.expand_section("Tidy up")
    driver.type_into("Min. cluster size", 20)
    filtered = driver.wait_for_result().colouring
    assert filtered.noise_count == before.sizes[before.sizes < 20].sum() + before.noise_count > 0

    file_driver.export_file("Export labels", "labels.csv")
    file_driver.export_file("Export cluster table", "clusters.csv")
    assert [int(row[-1]) for row in file_driver.read_csv_rows("labels.csv")[1:]] == filtered.labels.tolist()
    assert [
        int(row[1]) for row in file_driver.read_csv_rows("clusters.csv")[1:] if row[0] != "-1"
    ] == filtered.sizes.tolist()

    project = file_driver.export_file("Save", "storm.modescope")
    header, *lines = source.read_text().splitlines()
    second_path = file_driver.write_file("second.csv", "\n".join([header, *lines[::-1]]))
    program = "import sys; from modescope.main import main; sys.exit(main())"
    arguments = ["cluster", second_path, "--settings", project, "--labels", file_driver.directory / "second-labels.csv"]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, cwd=file_driver.directory)
    assert [int(row[-1]) for row in file_driver.read_csv_rows("second-labels.csv")[:0:-1]] == filtered.labels.tolist()


def test_analysis_workflow(driver, file_driver, public_data):
    file_driver.open_file(public_data / "r" / "penguins.csv")
    assert "2 rows" in driver.window.banner.label.text()
    assert len(driver.document.dataset.get_columns(Role.COORDINATE)) == 4
    assert "standardised" in driver.window.parameter_dock.data_summary.summary_label.text()
    driver.type_into("σ", 0.55)
    labels = driver.clustering.labels

    species = [column for column in driver.document.dataset.table.columns if column.name == "species"]
    ari = adjusted_rand_score([species[0].get_text(row) for row in driver.document.dataset.ids.tolist()], labels)
    score = open_tab(driver, "Score")
    assert float(score.ari_meter.value_label.text()) == pytest.approx(ari, abs=5e-4)

    table = open_tab(driver, "Table")
    row_counts = {}
    for name in "Skipped", "Disagreeing":
        while table.filter_box.currentText() != name:
            QTest.keyClick(table.filter_box, Qt.Key.Key_Down)
        row_counts[name] = len(get_cell_texts(wait_for_tab(driver).view))
    assert row_counts["Skipped"] == 2
    assert f"{row_counts['Disagreeing']} disagreement" in score.summary_label.text()

    file_driver.trigger_action("Copy as Python")
    file_driver.wait_until_idle()
    namespace = {}
    exec(QApplication.clipboard().text(), namespace)
    assert (namespace["labels"] == labels).all()
