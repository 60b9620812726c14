"""Timing the real window, from a mouse event to the painted result."""

import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import numpy as np
from gui_driver import WindowDriver, send_mouse_event
from PySide6.QtCore import QEvent, QEventLoop, QPointF, QSettings, QStandardPaths, Qt, QTimer
from PySide6.QtWidgets import QApplication

from modescope.gui.application import configure_application, enable_garbage_collection
from modescope.gui.main_window import MainWindow

MOVES = 60
# An ordinary mouse reports 125 times a second.
MOUSE_MILLISECONDS = 8

BARE_WINDOW = """
import os, pyqtgraph as pg
class Plot(pg.PlotWidget):
    def paintEvent(self, event):
        super().paintEvent(event)
        os._exit(0)
application = pg.mkQApp()
plot = Plot()
plot.resize(1280, 720)
plot.show()
application.exec()
"""
OUR_WINDOW = """
import os
from PySide6.QtCore import QStandardPaths
from PySide6.QtWidgets import QApplication
from modescope.main import main
def watch(application, run=QApplication.exec):
    window = next(widget for widget in application.topLevelWidgets() if hasattr(widget, "canvas_area"))
    window.canvas_area.active_canvas.painted.connect(lambda frame: frame.state.clustering and os._exit(0))
    run()
QStandardPaths.setTestModeEnabled(True)
QApplication.exec = watch
main()
"""


def launch(program):
    subprocess.run([sys.executable, "-c", program], check=True)


@contextmanager
def open_window():
    QStandardPaths.setTestModeEnabled(True)
    configure_application(QApplication.instance() or QApplication([]))
    with tempfile.TemporaryDirectory() as directory:
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, directory)
        window = MainWindow()
        window.showNormal()
        window.resize(1280, 720)
        enable_garbage_collection()
        try:
            yield WindowDriver(window)
        finally:
            window.document.history.setClean()
            window.close()


def time_until_painted(driver, action):
    """Return the seconds from an action until the canvas has painted the final result that follows from it."""
    loop, before, ends = QEventLoop(), driver.session.controller.final_result, []

    def handle_frame(frame):
        final = driver.session.controller.final_result
        if final not in (None, before) and frame.state.snapshot is final.fit.clustering:
            ends.append(time.perf_counter())
            loop.quit()

    driver.canvas.painted.connect(handle_frame)
    started = time.perf_counter()
    QTimer.singleShot(0, action)
    loop.exec()
    driver.canvas.painted.disconnect(handle_frame)
    return ends[0] - started


def _time_gesture(driver, widget, pixels):
    """Press at the first pixel, and return the 95th percentile of the times of the moves through the rest."""
    send_mouse_event(widget, QEvent.Type.MouseButtonPress, pixels[0])
    driver.wait_for_result()
    times = [
        time_until_painted(driver, lambda at=at: send_mouse_event(widget, QEvent.Type.MouseMove, at))
        for at in pixels[1:]
    ]
    send_mouse_event(widget, QEvent.Type.MouseButtonRelease, pixels[-1])
    driver.document.history.undo()
    driver.wait_for_result()
    return float(np.percentile(times, 95))


def _get_drag_pixels(driver):
    """Return the pixels that take one point across the plot, through clusters and the gaps between them."""
    start = driver.map_to_pixel(driver.document.positions[0])
    path = driver.canvas.plot_rect.center() - start
    stride = path * (5 / np.hypot(path.x(), path.y()))
    return [start + stride * move for move in range(MOVES + 1)]


def drag_seconds(driver):
    return _time_gesture(driver, driver.canvas.viewport(), _get_drag_pixels(driver))


def drag_rate(driver):
    """Return how many new results are painted in a second, under a mouse that does not wait for them."""
    widget, path, loop, shown = driver.canvas.viewport(), _get_drag_pixels(driver), QEventLoop(), []
    pixels = iter(2 * (path[1:] + path[-2::-1]))

    def move():
        if (pixel := next(pixels, None)) is None:
            loop.quit()
        else:
            send_mouse_event(widget, QEvent.Type.MouseMove, pixel)

    def handle_frame(frame):
        if frame.state.clustering is not None and (not shown or shown[-1] is not frame.state.clustering):
            shown.append(frame.state.clustering)

    send_mouse_event(widget, QEvent.Type.MouseButtonPress, path[0])
    driver.wait_for_result()
    mouse = QTimer(interval=MOUSE_MILLISECONDS, timerType=Qt.TimerType.PreciseTimer)
    mouse.timeout.connect(move)
    driver.canvas.painted.connect(handle_frame)
    started = time.perf_counter()
    mouse.start()
    loop.exec()
    seconds = time.perf_counter() - started
    mouse.stop()
    driver.canvas.painted.disconnect(handle_frame)
    send_mouse_event(widget, QEvent.Type.MouseButtonRelease, path[0])
    driver.wait_for_result()
    # The first is the result from before the drag.
    return (len(shown) - 1) / seconds


def slide_seconds(driver, name):
    """Move a slider a pixel at a time, to either side of where it stands."""
    slider = driver.find_control(name)
    middle = round(8 + (slider.width() - 16) * slider.value() / slider.maximum())
    offsets = [*range(10), *range(10, -10, -1), *range(-10, 1)]
    return _time_gesture(driver, slider, [QPointF(middle + offset, 8) for offset in offsets])
