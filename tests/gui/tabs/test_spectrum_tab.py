from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from tab_driver import click_chart, make_three_clusters, open_tab, wait_for_tab

from modescope.engine.cluster.svc.method import SvcMethod


@pytest.fixture
def tab(driver):
    driver.open_points(make_three_clusters(), SvcMethod(sigma=1.0, outlier_share=0.0))
    return open_tab(driver, "Spectrum")


def test_there_is_a_zero_eigenvalue_for_each_cluster(driver, tab):
    assert "3 are 0" in tab.eigenvalue_chart.title_label.text()
    driver.type_into("σ", 3)
    assert driver.cluster_count == 2
    assert "2 are 0" in wait_for_tab(driver).eigenvalue_chart.title_label.text()


def test_two_points_picked_on_the_canvas_show_their_segment(driver, tab):
    assert tab.hint_label.isVisible() and "Shift-click" in tab.hint_label.text()
    driver.drag_mouse(driver.document.positions[0])
    driver.drag_mouse(driver.document.positions[100], keys=Qt.KeyboardModifier.ShiftModifier)
    assert wait_for_tab(driver).segment_chart.isVisible()
    assert "leaves the sphere" in tab.segment_chart.title_label.text()
    driver.document.select_points()
    assert wait_for_tab(driver).hint_label.isVisible()


def test_a_cell_of_the_matrix_selects_its_pair(driver, tab):
    labels = driver.clustering.labels
    click_chart(tab.matrix_chart, 100.5, -20.5)
    assert sorted(labels[driver.document.selection]) == [0, 2]
    assert "S = 0" in wait_for_tab(driver).segment_chart.title_label.text()
    click_chart(tab.matrix_chart, 60.5, -50.5)
    assert labels[driver.document.selection].tolist() == [1, 1]
    assert "S = 1" in wait_for_tab(driver).segment_chart.title_label.text()
    before = set(driver.document.selection)
    QTest.keyClick(tab.matrix_chart, Qt.Key.Key_Right)
    assert len(before & set(driver.document.selection)) == 1


def test_a_fitted_sample_has_its_spectrum_too(driver, tab):
    driver.document.set_analysis(replace(driver.document.analysis, max_samples=60), "Fit a sample")
    assert wait_for_tab(driver).summary_label.text() == "60 inside points, in 3 groups"
    click_chart(tab.matrix_chart, 59.5, -0.5)
    assert set(driver.document.selection) <= set(driver.wait_for_result().fit.sample_rows)
    assert len(set(driver.clustering.labels[driver.document.selection])) == 2
