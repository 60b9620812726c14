"""Seeded random input to the window. Set MODESCOPE_ACTIONS for a longer run, and MODESCOPE_SEED for another one."""

import gc
import os
import sys
import threading

import numpy as np
import pytest
from gui_driver import WindowDriver, run_event_loop, wait_until
from PySide6.QtCore import QCoreApplication, QEvent, QObject, QPointF, Qt, QThread
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QAbstractButton, QComboBox, QMessageBox

from modescope.engine.cluster.analysis import run_analysis
from modescope.engine.core.streams import run_to_completion
from modescope.engine.data.generators import generate_points
from modescope.gui.main_window import MainWindow
from modescope.gui.widgets.sliders import FractionSlider

ACTION_COUNT = int(os.environ.get("MODESCOPE_ACTIONS", 400))
SEED = int(os.environ.get("MODESCOPE_SEED", 0))
ROUND_COUNT = 10
KEYS = ["Ctrl+Z"] * 5 + ["Ctrl+Shift+Z", "Ctrl+A", "Ctrl+K", "Del", "Esc", "Space", "Left", "Up", *"F+-.,O[]"]


class RandomDriver(WindowDriver):
    def __init__(self, window, rng, data_paths):
        super().__init__(window)
        self.rng, self.data_paths, self.check_count = rng, data_paths, 0
        self.messages = []
        self.session.message_posted.connect(self.messages.append)
        self.session.error_changed.connect(self.messages.append)

    def choose_option(self, options):
        return options[self.rng.integers(len(options))]

    def perform_action(self):
        actions = [self.drag_on_canvas] * 8 + [self.change_tool, self.drag_random_slider, self.press_key] * 3
        actions += [self.click_in_dock] * 3 + [
            self.change_combo_box,
            self.change_tab,
            self.open_random_document,
            self.check_results,
        ]
        self.choose_option(actions)()
        run_event_loop(self.choose_option([0, 0, 0, 2, 15]))
        self.answer_message_boxes()

    def answer_message_boxes(self):
        for box in self.window.findChildren(QMessageBox):
            if box.isVisible():
                self.messages.append(box.text())
                discard = [b for b in box.buttons() if box.buttonRole(b) == QMessageBox.ButtonRole.DestructiveRole]
                (discard or box.buttons())[0].click()

    def find_enabled_widgets(self, widget_type, parent):
        return [each for each in parent.findChildren(widget_type) if each.isVisible() and each.isEnabled()]

    def drag_on_canvas(self):
        rect, positions = self.canvas.plot_rect, self.document.positions
        start = rect.topLeft() + QPointF(*(self.rng.random(2) * (rect.width(), rect.height())))
        if (
            len(positions)
            and self.rng.random() < 0.5
            and rect.contains(point_pixel := self.map_to_pixel(self.choose_option(positions)))
        ):
            start = point_pixel
        steps = np.cumsum(self.rng.normal(0, 30, (self.rng.integers(6), 2)), axis=0)
        button = self.choose_option([Qt.MouseButton.LeftButton] * 12 + [Qt.MouseButton.RightButton])
        self.drag_pixels(self.canvas.viewport(), [start, *(start + QPointF(*step) for step in steps)], button=button)

    def change_tool(self):
        self.select_tool(self.choose_option(list(self.window.commands.tool_actions)))

    def drag_random_slider(self):
        if sliders := self.find_enabled_widgets(FractionSlider, self.window):
            self.drag_slider(self.choose_option(sliders).accessibleName(), *self.rng.random(self.rng.integers(1, 4)))

    def press_key(self):
        # A file's error can arrive at any moment, and its box keeps the keyboard until it is answered.
        wait_until(lambda: self.answer_message_boxes() or self.window.activateWindow() or self.window.isActiveWindow())
        self.press_keys(QKeySequence(self.choose_option(KEYS)))

    def click_in_dock(self):
        buttons = self.find_enabled_widgets(QAbstractButton, self.window.parameter_dock) + self.find_enabled_widgets(
            QAbstractButton, self.window.status_bar
        )
        self.click(
            self.choose_option([each for each in buttons if each.text() not in ("Columns…", "Round", "Matrix H")])
        )

    def change_combo_box(self):
        if boxes := self.find_enabled_widgets(QComboBox, self.window.parameter_dock):
            box = self.choose_option(boxes)
            box.setCurrentIndex(int(self.rng.integers(box.count())))
            box.activated.emit(box.currentIndex())

    def change_tab(self):
        self.click(self.choose_option([each for each in self.window.drawer.buttons.values() if each.isVisible()]))

    def open_random_document(self):
        menu = next(each.menu() for each in self.window.menuBar().actions() if each.text() == "E&xamples")
        examples = [each for each in menu.actions() if each.text() and not each.text().endswith("…")]
        if self.rng.random() < 0.6:
            self.choose_option(examples).trigger()
        else:
            self.window.file_actions.open_path(self.choose_option(self.data_paths))

    def check_results(self):
        """Every final result is what a cold run gives on the same points and settings."""
        wait_until(lambda: self.answer_message_boxes() or not self.window.file_actions.task_queue.is_busy)
        for playback in self.session.playbacks:
            playback.pause()
        self.wait_for_result()
        for controller in self.session.controllers[: len(self.document.analyses)]:
            assert controller.error is None or isinstance(controller.error, ValueError), controller.error
            if (result := controller.final_result) is not None:
                expected = run_to_completion(
                    run_analysis(controller.analysis.method, self.document.dataset.cloud)
                ).clustering
                assert (result.fit.clustering.labels == expected.labels).all(), controller.analysis
                self.check_count += 1


@pytest.fixture
def data_paths(tmp_path):
    rng = np.random.default_rng(SEED)
    tables = {
        "large.csv": generate_points("blobs", 5_000, 0.15, SEED),
        "deep.csv": rng.normal(size=(120, 4)) * (1, 10, 100, 1) + 5 * rng.integers(2, size=(120, 1)),
        "line.csv": rng.normal(size=(60, 1)).round(1),
    }
    for name, points in tables.items():
        np.savetxt(tmp_path / name, points, delimiter=",")
    (tmp_path / "broken.csv").write_bytes(rng.bytes(300))
    return sorted(tmp_path.iterdir())


def run_round(qtbot, rng, data_paths):
    """Drive one window, and close it in the middle of a run. Return the number of results checked."""
    window = MainWindow()
    with qtbot.waitActive(window):
        window.show()
        window.activateWindow()
    driver = RandomDriver(window, rng, data_paths)
    try:
        window.file_actions.open_initial_document(None)
        for _ in range(ACTION_COUNT // ROUND_COUNT):
            driver.perform_action()
        driver.check_results()
        driver.drag_random_slider()
        window.close()
        wait_until(lambda: driver.answer_message_boxes() or not window.isVisible())
        assert not any(thread.isRunning() for thread in window.findChildren(QThread))
    finally:
        window.session.shut_down()
    assert not [message for message in driver.messages if "went wrong" in message]
    window.deleteLater()
    return driver.check_count


def test_random_actions_cause_no_error_leak_or_stale_result(qtbot, data_paths, caplog):
    rng, check_count, object_counts, block_counts = np.random.default_rng(SEED), 0, [], []
    for _ in range(ROUND_COUNT):
        check_count += run_round(qtbot, rng, data_paths)
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        object_counts.append(sum(isinstance(each, QObject) for each in gc.get_objects()))
        block_counts.append(sys.getallocatedblocks())
    print(f"{check_count} results checked. Per round, Qt objects: {object_counts}, memory blocks: {block_counts}")
    assert check_count >= ROUND_COUNT
    assert not [record for record in caplog.records if record.exc_info]
    assert object_counts[-1] <= object_counts[0]
    own_threads = [thread for thread in threading.enumerate() if thread.name.startswith("modescope")]
    assert len(own_threads) <= os.cpu_count()
