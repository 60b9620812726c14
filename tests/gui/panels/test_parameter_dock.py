import threading

import numpy as np
import pytest
from gui_driver import wait_until
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.data.dataset import Dataset
from modescope.engine.files.reading import read_file
from modescope.engine.method import Snapshot
from modescope.engine.scene.view import Layer
from modescope.engine.tuning.bandwidth_rules import compute_scott_sigma
from modescope.gui.model.document import create_project

POINTS = np.random.default_rng(0).normal(0, 0.4, (150, 2)) + np.repeat([[0, 0], [3, 0], [9, 0]], [60, 50, 40], axis=0)
MEAN_SHIFT, SVC = MeanShiftMethod(sigma=0.6), SvcMethod(sigma=0.8, outlier_share=0.1)
UNDO = QKeySequence("Ctrl+Z")


@pytest.fixture
def slow_fit(monkeypatch):
    """Blocks the mean shift fit at 50% progress while the returned event is clear."""
    resume_event, fit = threading.Event(), MeanShiftMethod.fit
    resume_event.set()

    def blocking_fit(self, cloud, warm=None, trajectory_count=0):
        yield Snapshot(progress=0.5)
        while not resume_event.wait(0.002):
            raise_if_cancelled()
        return (yield from fit(self, cloud, warm, trajectory_count))

    monkeypatch.setattr(MeanShiftMethod, "fit", blocking_fit)
    return resume_event


def test_sliding_sigma_merges_the_clusters_in_one_step_of_undo(driver):
    driver.open_points(POINTS, MEAN_SHIFT)
    assert "3 clusters" in driver.window.status_bar.summary_label.text()
    driver.drag_slider("σ slider", 0.6, 0.8, 1.0)
    assert driver.cluster_count == 1
    assert float(driver.find_control("σ").text()) == pytest.approx(driver.document.analysis.method.sigma, rel=1e-3)
    driver.press_keys(UNDO)
    assert driver.document.analysis.method == MEAN_SHIFT
    assert driver.cluster_count == 3


def test_a_typed_sigma_is_taken_exactly_with_either_decimal_separator(driver):
    driver.open_points(POINTS, MEAN_SHIFT)
    driver.type_into("σ", "2,0000001")
    assert driver.document.analysis.method.sigma == 2.0000001
    assert driver.window.parameter_dock.sigma_controls.control.detail_label.text() == "q = 0.125"
    assert driver.cluster_count == 2


@pytest.mark.parametrize("text", ["0", "-1", "nan", "wide"])
def test_a_bad_sigma_gets_a_message_and_changes_nothing(driver, text):
    driver.open_points(POINTS, MEAN_SHIFT)
    driver.type_into("σ", text)
    assert "must be a positive number" in driver.window.banner.label.text()
    assert driver.find_control("σ").text() == "0.6"


def test_c_ranges_from_its_minimum_to_no_outliers_and_stays_valid_after_erasing(driver):
    driver.open_points(POINTS, SVC)
    driver.drag_slider("C slider", 1.0)
    assert not driver.clustering.is_outlier.any()
    driver.type_into("C", "0.001")
    assert "at least 1/150" in driver.window.banner.label.text()
    driver.drag_slider("C slider", 0.0)
    driver.select_tool("Erase")
    driver.drag_mouse((8, 0), (10, 0))
    assert driver.wait_for_result().fit.model.beta == pytest.approx(1 / len(driver.document.dataset))


def test_another_level_gives_other_clusters_from_the_same_solution(driver):
    sphere = driver.open_points(POINTS, SVC).fit.model
    assert driver.cluster_count == 3
    driver.drag_slider("R slider", 1.0)
    assert driver.cluster_count == 2
    assert driver.wait_for_result().fit.model is sphere


def test_postprocessing_does_not_run_mean_shift_again(driver):
    model = driver.open_points(POINTS, MEAN_SHIFT).fit.model
    driver.expand_section("Tidy up")
    driver.type_into("Max. clusters", "2")
    assert driver.wait_for_result().colouring.sizes.tolist() == [110, 40]
    driver.type_into("Min. cluster size", "45")
    assert driver.wait_for_result().colouring.noise_count == 40
    assert driver.wait_for_result().fit.model is model


def test_each_method_keeps_its_settings_and_shows_only_its_own_controls(driver):
    driver.open_points(POINTS, MEAN_SHIFT)
    driver.select_method("svc")
    assert driver.clustering.support_vectors is not None
    assert not driver.window.parameter_dock.layer_toggles.check_boxes[Layer.TRAJECTORIES].isVisible()
    driver.select_method("mean-shift")
    assert driver.document.analysis.method == MEAN_SHIFT
    assert not driver.window.parameter_dock.method_panels["svc"].isVisible()


def test_auto_chooses_for_a_new_file_and_not_again_after_an_edit(driver):
    driver.document.open_project(create_project(Dataset.from_points(POINTS)))
    assert driver.cluster_count == 3
    assert driver.window.parameter_dock.sigma_controls.control.button.isChecked()
    assert driver.window.parameter_dock.sigma_controls.reason_label.text()
    auto_method = driver.document.analysis.method
    driver.drag_mouse(POINTS[0], (5, 1), (6, 2))
    assert driver.wait_for_result().fit.method == auto_method


def test_auto_never_moves_a_sigma_that_the_user_set(driver):
    driver.document.open_project(create_project(Dataset.from_points(POINTS)))
    driver.type_into("σ", "0.31")
    driver.select_tool("Draw")
    driver.drag_mouse((0, 1), (9, 1))
    assert driver.wait_for_result().fit.method == MeanShiftMethod(sigma=0.31)


def test_a_classic_rule_is_in_autos_menu(driver):
    driver.open_points(POINTS, MEAN_SHIFT)
    driver.trigger_menu_item(driver.window.parameter_dock.sigma_controls.auto_menu, "Scott")
    wait_until(lambda: driver.document.analysis.method.sigma == compute_scott_sigma(driver.document.dataset.cloud))


def test_each_alternative_gives_the_cluster_count_that_it_states(driver, public_data):
    driver.document.open_project(create_project(read_file(public_data / "fcps" / "atom.arff").get_dataset()))
    driver.wait_for_result()
    menu = driver.window.parameter_dock.sigma_controls.auto_menu
    menu.aboutToShow.emit()
    texts = [action.text() for action in menu.actions() if action.text().startswith("σ")]
    assert texts
    for text in texts:
        driver.trigger_menu_item(menu, text)
        assert driver.cluster_count == int(text.split()[-2])


def test_a_width_typed_for_one_axis_becomes_h(driver):
    driver.open_points(POINTS, MEAN_SHIFT)
    driver.trigger_menu_item(driver.window.parameter_dock.method_panels["mean-shift"].shape_button.menu(), "Type H")
    dialog = driver.window.findChild(QDialog)
    dialog.table.edit(dialog.table.model().index(0, 0))
    QTest.keyClicks(dialog.focusWidget(), "2")
    QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Tab)
    dialog.accept()
    assert driver.document.analysis.method.bandwidth.to_matrix(2) == pytest.approx(np.diag([4, 0.36]))
    assert driver.cluster_count == 2


def test_a_long_run_looks_unfinished_and_can_be_cancelled_and_resumed(driver, slow_fit):
    driver.open_points(POINTS, MEAN_SHIFT)
    slow_fit.clear()
    driver.type_into("σ", "2")
    status = driver.window.status_bar
    wait_until(lambda: status.progress_bar.value() == 50 and not driver.canvas.frame.state.is_final)
    driver.click(status.cancel_button)
    assert driver.wait_for_result() is None
    assert not driver.canvas.frame.state.is_final
    slow_fit.set()
    assert status.cancel_button.text() == "Resume"
    driver.click(status.cancel_button)
    assert driver.cluster_count == 2
    assert driver.canvas.frame.state.is_final


def test_closing_in_the_middle_of_a_run_stops_it(driver, slow_fit):
    slow_fit.clear()
    driver.document.open_project(create_project(Dataset.from_points(POINTS)))
    wait_until(lambda: driver.window.status_bar.progress_bar.value() == 50)
    assert driver.window.close()
    assert not driver.session.controller.is_busy


def test_an_error_in_the_worker_becomes_a_message_and_the_next_request_works(driver, monkeypatch):
    driver.open_points(POINTS, MEAN_SHIFT)
    with monkeypatch.context() as patch:
        patch.setattr(MeanShiftMethod, "label", lambda *_: 1 / 0)
        driver.type_into("σ", "1")
        assert driver.wait_for_result() is None
    assert "ZeroDivisionError" in driver.window.banner.label.text()
    driver.type_into("σ", "2")
    assert driver.cluster_count == 2
    assert not driver.window.banner.isVisible()


def test_past_the_size_limit_the_window_offers_a_sample(driver, monkeypatch):
    monkeypatch.setattr(SvcMethod, "get_size_limit", lambda *_: 100)
    assert driver.open_points(POINTS, SVC) is None
    assert "at most 100 points" in driver.window.banner.label.text()
    driver.click(driver.window.banner.action_button)
    assert driver.wait_for_result().colouring.sizes.tolist() == [60, 50, 40]


def test_compare_keeps_two_updating_results_in_one_view(driver):
    driver.open_points(POINTS, MEAN_SHIFT)
    driver.press_keys(QKeySequence("Ctrl+K"))
    driver.type_into("σ", "2")
    driver.wait_for_result()
    driver.select_tool("Draw")
    driver.drag_mouse((6, 9))
    driver.press_keys(QKeySequence("+"))
    driver.wait_for_result()
    left, right = driver.window.canvas_area.canvases
    assert [len(canvas.frame.state.colouring.sizes) for canvas in (left, right)] == [4, 3]
    assert left.mapping.viewport.extent == pytest.approx(right.mapping.viewport.extent, abs=0.05)


@pytest.mark.parametrize("method", ["mean-shift", "svc", "kernel-kmeans"])
def test_playback_runs_to_the_result_and_an_edit_ends_it(driver, method):
    driver.open_points(POINTS, MEAN_SHIFT)
    driver.select_method(method)
    clustering, bar = driver.clustering, driver.window.playback_bar
    driver.press_keys(QKeySequence("Home"))
    driver.wait_for_result()
    assert bar.iteration_label.text().startswith("iteration 0 of")
    assert driver.canvas.frame.state.snapshot is not clustering
    driver.session.playback.speed = 100
    driver.press_keys(QKeySequence("Space"))
    wait_until(lambda: bar.iteration_label.text() == "the result")
    driver.drag_slider("Iteration", 0.5)
    driver.type_into("σ", "1.5")
    assert driver.clustering is driver.canvas.frame.state.snapshot


def test_a_step_of_playback_is_one_true_step_of_each_point(driver):
    driver.open_points(POINTS, MEAN_SHIFT)
    for _ in range(2):
        driver.press_keys(QKeySequence("."))
        driver.wait_for_result()
    paths = driver.canvas.frame.state.snapshot.trajectories
    weights = np.exp(-((POINTS[paths.rows, None] - POINTS) ** 2).sum(axis=2) / (2 * 0.6**2))
    assert paths.iterates[-1] == pytest.approx(weights @ POINTS / weights.sum(axis=1)[:, None], abs=1e-4)


def test_a_click_in_the_cluster_list_selects_its_points(driver):
    driver.open_points(POINTS, MEAN_SHIFT)
    table = driver.window.parameter_dock.cluster_list
    QTest.mouseClick(
        table.viewport(), Qt.MouseButton.LeftButton, pos=table.visualRect(table.model().index(2, 1)).center()
    )
    assert driver.document.selection.tolist() == list(range(110, 150))
