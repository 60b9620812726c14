import threading

import numpy as np
import pytest
from file_driver import FileDriver
from gui_driver import run_event_loop, send_mouse_event, wait_until
from PySide6.QtCore import QEvent, Qt
from PySide6.QtTest import QTest
from tab_driver import click_chart, make_three_clusters, open_tab, wait_for_tab

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.tuning.trial import TrialRunner
from modescope.gui.tabs.sweep.sankey import compute_sankey_layout


@pytest.fixture
def tab(driver):
    driver.open_points(make_three_clusters(), MeanShiftMethod(sigma=0.8))
    return open_tab(driver, "Sweep")


def find_stable_range_midpoint(tab, count, row=0):
    stable_range = max(
        (s for s in tab.chart_data.stable_ranges[row] if s.cluster_count == count),
        key=lambda s: s.last_column - s.first_column,
    )
    return (stable_range.first_column + stable_range.last_column) // 2


def test_a_click_on_a_stable_range_gives_its_clusters_and_can_be_undone(driver, tab):
    sweep = tab.chart_data.sweep
    for chart, count in ((tab.count_chart, 2), (tab.sankey_chart, 3)):
        click_chart(chart, find_stable_range_midpoint(tab, count), 0.5)
        assert driver.cluster_count == count
    driver.document.history.undo()
    driver.document.history.undo()
    assert driver.document.analysis.method.sigma == 0.8
    assert wait_for_tab(driver).chart_data.sweep is sweep


def test_the_arrow_keys_step_to_the_neighbouring_sigmas(driver, tab):
    sigmas = tab.chart_data.sweep.sigmas
    above = int(np.searchsorted(sigmas, 0.8))
    for key, column in ((Qt.Key.Key_Right, above), (Qt.Key.Key_Right, above + 1), (Qt.Key.Key_Left, above)):
        QTest.keyClick(tab.count_chart, key)
        assert driver.document.analysis.method.sigma == sigmas[column]


def test_heatmap_shows_and_applies_sigma_and_the_outlier_fraction(driver):
    driver.open_points(make_three_clusters(), SvcMethod(sigma=1.0, outlier_share=0.05))
    tab = open_tab(driver, "Sweep")
    sweep, column = tab.chart_data.sweep, find_stable_range_midpoint(tab, 3, row=3)
    send_mouse_event(
        tab.count_chart, QEvent.Type.MouseMove, tab.count_chart.map_to_pixel(column, 3), Qt.MouseButton.NoButton
    )
    hover_text = tab.summary_label.text()
    click_chart(tab.count_chart, column, 3)
    method = driver.document.analysis.method
    assert (method.sigma, method.outlier_share) == (sweep.sigmas[column], sweep.secondary_values[3])
    assert (
        f"{driver.cluster_count} clusters, {len(driver.clustering.support_vectors.rows) / 120:.0%} support vectors"
        in hover_text
    )
    assert f"{sweep.secondary_values[3]:.0%}" in wait_for_tab(driver).sankey_chart.title_label.text()


def test_sankey_merges_the_nearest_clusters_first_and_uses_the_canvas_colours(driver, tab):
    sweep = tab.chart_data.sweep
    counts = [trial.cluster_count for trial in sweep.trials[0]]
    column = len(counts) - 1 - counts[::-1].index(3)
    target_ranges = {
        link.source_label: link.target_range for link in compute_sankey_layout(sweep, 0) if link.column == column
    }
    first, second, far = (target_ranges[sweep.trials[0][column].labels[row]] for row in (0, 40, 80))
    assert max(first[0], second[0]) == pytest.approx(min(first[1], second[1]))
    assert far[0] > max(first[1], second[1]) or far[1] < min(first[0], second[0])
    theme, palette_indices = driver.session.theme, driver.wait_for_result().colouring.palette_indices
    assert {colour for colour, _ in tab.chart_data.sankey_paths} == {
        theme.get_cluster_colour(palette_index) for palette_index in palette_indices
    }


def test_the_sweep_waits_for_the_end_of_a_drag_and_then_follows_the_points(driver, tab):
    before, start = tab.chart_data.sweep, driver.document.positions[0]
    driver.press_mouse(start)
    driver.move_mouse((10, 3))
    driver.move_mouse((12, 4))
    wait_until(lambda: "Out of date" in tab.summary_label.text())
    run_event_loop(50)
    assert tab.chart_data.sweep is before and not tab.export_button.isEnabled()
    driver.release_mouse()
    after = wait_for_tab(driver).chart_data.sweep
    assert after.progress == 1 and driver.document.positions[0].tolist() in after.cloud.points.tolist()


@pytest.mark.parametrize("pause_reason", ["a slider is held", "its tab is closed"])
def test_the_sweep_shows_partial_results_and_resumes_after_a_pause(driver, monkeypatch, pause_reason):
    def toggle_tab():
        driver.click(driver.window.drawer.buttons["Sweep"])

    begin, end = (
        (toggle_tab, toggle_tab)
        if "tab" in pause_reason
        else (driver.document.begin_gesture, driver.document.end_gesture)
    )
    driver.open_points(make_three_clusters(), MeanShiftMethod(sigma=0.8))
    trial_methods, resume_event, run_trial = [], threading.Event(), TrialRunner.run_trial

    def block_tenth_trial(trials, method):
        trial_methods.append(method)
        while len(trial_methods) == 10 and not resume_event.wait(0.005):
            raise_if_cancelled()
        return run_trial(trials, method)

    monkeypatch.setattr(TrialRunner, "run_trial", block_tenth_trial)
    toggle_tab()
    tab = driver.window.drawer.current_tab
    wait_until(lambda: len(trial_methods) == 10 and tab.count_chart.isVisible() and tab.chart_data.sankey_paths)
    assert "Sweeping" in tab.summary_label.text()
    begin()
    resume_event.set()
    run_event_loop(200)
    assert len(trial_methods) == 10
    end()
    assert len(wait_for_tab(driver).chart_data.sweep.sigmas) == len(trial_methods)


def test_the_sweep_follows_the_active_side_of_a_comparison(driver, tab):
    driver.document.set_compare_mode(True)
    driver.document.switch_method(SvcMethod)
    assert wait_for_tab(driver).chart_data.sweep.secondary_parameter == "outlier_share"
    driver.document.activate_side(0)
    assert wait_for_tab(driver).chart_data.sweep.secondary_parameter is None


def test_thumbnails_show_the_merging_and_each_applies_its_sigma(driver, tab):
    counts = [button.panel.trial.cluster_count for button in tab.thumbnails.buttons]
    assert counts[-3:] == [3, 2, 1]
    driver.click(tab.thumbnails.buttons[-2])
    assert driver.cluster_count == 2


def test_small_multiples_export_as_one_figure(qtbot, driver, tab, tmp_path):
    file_driver = FileDriver(qtbot, driver.window, tmp_path)
    driver.click(tab.export_button)
    file_driver.choose_file_name("strip.svg")
    wait_until(lambda: "strip.svg" in driver.window.statusBar().currentMessage())
    figure = (tmp_path / "strip.svg").read_text(encoding="utf-8")
    for button in tab.thumbnails.buttons:
        assert f"σ = {button.panel.trial.method.sigma:.4g}" in figure
