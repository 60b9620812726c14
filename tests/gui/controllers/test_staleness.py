"""Results that are not final are dimmed, and cannot be copied."""

import numpy as np
import pytest
from file_driver import CallBlocker
from gui_driver import run_event_loop, wait_until
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from tab_driver import click_cell, make_three_clusters, open_tab, open_text, wait_for_tab

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.gui.controllers import auto_tuner, staleness
from modescope.gui.tabs.score import tab as score_tab
from modescope.gui.tabs.table.row_query import CLUSTER_COLUMN, FIRST_DATA_COLUMN
from modescope.gui.workers import analysis_fitter

# The first two groups share a class.
TEXT = "x,y,class\n" + "".join(f"{x},{y},{'aab'[row // 40]}\n" for row, (x, y) in enumerate(make_three_clusters()))
MEAN_SHIFT = MeanShiftMethod(sigma=0.8)


def measure_contrast(widget):
    """Return how far the darkest pixel is from white, from 0 to 255."""
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_Grayscale8)
    return 255 - int(np.array(image.constBits()).reshape(image.height(), -1)[:, : image.width()].min())


@pytest.mark.parametrize("title", ["Score", "Convergence", "Spectrum"])
def test_tab_is_dimmed_until_the_fit_ends(driver, monkeypatch, title):
    open_text(driver, TEXT, SvcMethod(sigma=0.8, outlier_share=0.1) if title == "Spectrum" else MEAN_SHIFT)
    driver.document.change_view(probe=(1.0, 1.0))
    wait_until(lambda: driver.session.controller.probe)
    tab = open_tab(driver, title)
    contrast, blocker = measure_contrast(tab), CallBlocker(monkeypatch, analysis_fitter, "run_analysis")
    driver.type_into("σ", 0.9)
    wait_until(lambda: tab.staleness.is_stale)
    assert measure_contrast(tab) < contrast / 2
    assert driver.window.parameter_dock.cluster_list.staleness.is_stale
    blocker.release()
    wait_until(lambda: not tab.staleness.is_stale)
    assert measure_contrast(wait_for_tab(driver)) > 0.9 * contrast
    assert not driver.window.parameter_dock.cluster_list.staleness.is_stale


def test_provisional_scores_are_dimmed_and_not_copied(driver, monkeypatch):
    open_text(driver, TEXT, MEAN_SHIFT)
    tab, blocker = open_tab(driver, "Score"), CallBlocker(monkeypatch, auto_tuner, "select_settings")
    driver.document.change_settings(sigma=None)
    wait_until(lambda: blocker.call_started.is_set() and tab.staleness.is_stale and not tab.is_busy)
    QApplication.clipboard().setText("unchanged")
    click_cell(tab.table_view, 0, 0)
    QTest.keySequence(tab.table_view, QKeySequence.StandardKey.Copy)
    assert QApplication.clipboard().text() == "unchanged"
    blocker.release()
    wait_until(lambda: not tab.staleness.is_stale)
    click_cell(wait_for_tab(driver).table_view, 0, 0)
    QTest.keySequence(tab.table_view, QKeySequence.StandardKey.Copy)
    assert QApplication.clipboard().text() == tab.model.index(0, 0).data()


def test_old_scores_are_dimmed_while_the_final_result_is_being_scored(driver, monkeypatch):
    open_text(driver, TEXT, MEAN_SHIFT)
    tab, blocker = open_tab(driver, "Score"), CallBlocker(monkeypatch, score_tab, "_compute_scores")
    driver.type_into("σ", 3)
    driver.wait_for_result()
    wait_until(lambda: blocker.call_started.is_set() and tab.staleness.is_stale)
    assert tab.summary_label.text().endswith(": 40 disagreements")
    blocker.release()
    assert not wait_for_tab(driver).staleness.is_stale
    assert tab.summary_label.text().endswith(": 0 disagreements")


def test_table_dims_what_depends_on_clusters_and_copies_no_stale_disagreements(driver, monkeypatch):
    def get_dimmed_columns():
        columns = (CLUSTER_COLUMN, FIRST_DATA_COLUMN)
        return [column for column in columns if tab.model.index(0, column).data(Qt.ItemDataRole.ForegroundRole)]

    open_text(driver, TEXT, MEAN_SHIFT)
    tab, blocker = open_tab(driver, "Table"), CallBlocker(monkeypatch, analysis_fitter, "run_analysis")
    assert get_dimmed_columns() == []
    driver.type_into("σ", 3)
    wait_until(get_dimmed_columns)
    assert get_dimmed_columns() == [CLUSTER_COLUMN] and not tab.staleness.is_stale
    tab.filter_box.setCurrentText("Disagreeing")
    wait_until(lambda: tab.staleness.is_stale and len(tab.model.row_ids) == 40)
    QApplication.clipboard().setText("unchanged")
    driver.click(tab.copy_button)
    assert "Nothing was copied" in driver.window.statusBar().currentMessage()
    assert QApplication.clipboard().text() == "unchanged"
    blocker.release()
    assert not wait_for_tab(driver).staleness.is_stale and not len(tab.model.row_ids)


def test_sweep_is_dimmed_by_an_edit_but_not_by_sigma(driver, monkeypatch):
    open_text(driver, TEXT, MEAN_SHIFT)
    tab, blocker = open_tab(driver, "Sweep"), CallBlocker(monkeypatch, analysis_fitter, "run_analysis")
    driver.type_into("σ", 3)
    wait_until(lambda: driver.session.controller.is_stale and not tab.is_busy)
    assert not tab.staleness.is_stale
    driver.document.add_points(np.array([[9.0, 9.0]]))
    wait_until(lambda: tab.staleness.is_stale)
    assert not tab.export_button.isEnabled()
    blocker.release()
    assert not wait_for_tab(driver).staleness.is_stale


def test_dimming_does_not_alternate_during_a_gesture(session, monkeypatch):
    monkeypatch.setattr(staleness, "_GESTURE_DELAY_MS", 600_000)
    tracker, changes = staleness.StalenessTracker(session.document, session), []
    tracker.changed.connect(changes.append)
    session.document.begin_gesture()
    for _ in range(3):
        tracker.update_state(False, is_outdated=True, content=object())
        run_event_loop(1)
    assert changes == []
    for is_stale in (True, False, True, False):
        tracker.update_state(is_stale)
        run_event_loop(1)
    assert changes == [True]
    session.document.end_gesture()
    tracker.update_state(False)
    assert changes == [True, False]
