"""Time every other feature through the window, with the longest stall of the GUI thread meanwhile.

python tests/benchmarks/features.py [SIZE ...]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

sys.path.insert(0, str(Path(__file__).parents[1]))

from file_driver import FileDriver
from gui_driver import run_event_loop, wait_until
from inputs import blobs
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from timing import duration, size
from window import open_window

from modescope.engine.cluster.kernel_kmeans.method import KernelKMeansMethod
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.project.model import Analysis
from modescope.engine.scene.view import Layer
from modescope.gui.workers.worker import Job

# Workbooks hold about a million rows, and spectral labelling has a lower limit than the other methods.
WORKBOOK_ROWS, SPECTRAL_ROWS = 1_000_000, 100_000
CLICK_MILLISECONDS = 20


def measure_action(driver, action):
    """Return the seconds until the window is idle again, and the longest wait of a timer meanwhile."""
    window, ticks = driver.window, [time.perf_counter()]
    timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    action()
    run_event_loop(0)
    tab = window.drawer.current_tab
    wait_until(lambda: not window.file_actions.task_queue.is_busy and driver.is_idle() and not (tab and tab.is_busy))
    timer.stop()
    ticks.append(time.perf_counter())
    return ticks[-1] - ticks[0], np.diff(ticks).max()


def generate_steps(driver, file_driver, count):
    """Yield the title and the action of each feature in turn."""
    points, sigma = blobs(count, 0)
    source = file_driver.directory / f"input-{count}.csv"
    pl.DataFrame({"x": points[:, 0], "y": points[:, 1], "class": (points[:, 0] > 0).astype(int)}).write_csv(source)
    document, drawer = driver.document, driver.window.drawer

    def use(method):
        return lambda: document.set_analysis(Analysis(method), "Change method")

    def figure(suffix):
        """The window goes on between a user's clicks."""
        file_driver.trigger_action("Export figure")
        run_event_loop(CLICK_MILLISECONDS)
        file_driver.wait_for_dialog().accept()
        run_event_loop(CLICK_MILLISECONDS)
        file_driver.choose_file_name(f"{count}{suffix}")

    def probe():
        document.change_view(probe=(1.0, 1.0))
        wait_until(lambda: driver.session.controller.probe is not None)

    def cancel():
        """The worker has stopped once it starts another job."""
        driver.session.controller.cancel()
        ended = []
        driver.session.controller._fit_worker.enqueue_job(Job(int, ended.append))
        wait_until(lambda: ended)

    yield "Open a CSV, with Auto", lambda: driver.window.file_actions.open_path(source)
    yield "Mean shift", use(MeanShiftMethod(sigma=sigma))
    yield "Hover", lambda: driver.move_mouse(points[0], button=Qt.MouseButton.NoButton)
    yield "Zoom", lambda: driver.scroll_wheel(points[0], notches=-1)
    yield "Lasso half the points", lambda: driver.drag_mouse((0, -14), (14, -14), (14, 14), (0, 14))
    yield "Nudge them", lambda: driver.press_keys(QKeySequence("Right"))
    yield "Delete them", lambda: driver.press_keys(QKeySequence("Del"))
    yield "Undo that", lambda: driver.press_keys(QKeySequence("Ctrl+Z"))
    yield "Probe", probe
    yield "Start playback", lambda: driver.press_keys(QKeySequence("."))
    yield "Step playback", lambda: driver.press_keys(QKeySequence("."))
    driver.press_keys(QKeySequence("End"))
    layers = document.view.layers
    yield "Basins and arrows", lambda: document.change_view(layers=frozenset(Layer), probe=None)
    document.change_view(layers=layers)
    yield "Merge to 5 clusters", lambda: document.change_settings(n_clusters=5)
    for title in "Table", "Score", "Sweep":
        yield f"{title} tab", lambda title=title: drawer.open_tab(title)
    drawer.open_tab(None)
    exports = {"Export labels": "-labels.csv", "Save points": "-points.csv", "Export cluster table": "-clusters.csv"}
    exports |= {"Export contours": "-contours.csv", "Export animation": ".gif", "Save": "-work.modescope"}
    for command, suffix in exports.items():
        yield command, lambda command=command, suffix=suffix: file_driver.export_file(command, f"{count}{suffix}")
    if count <= WORKBOOK_ROWS:
        yield "Export labels as a workbook", lambda: file_driver.export_file("Export labels", f"{count}.xlsx")
    for suffix in ".png", ".pdf":
        yield f"Export figure as {suffix[1:].upper()}", lambda suffix=suffix: figure(suffix)
    yield "Kernel k-means, 6 clusters", use(KernelKMeansMethod(sigma=3 * sigma, n_clusters=6))
    use(SvcMethod(sigma=sigma / 10, outlier_share=0.3))()
    run_event_loop(150)
    yield "Cancel SVC in mid-run", cancel
    yield "SVC", use(SvcMethod(sigma=sigma, outlier_share=0.1))
    yield "Another level of R", lambda: document.change_settings(level_ratio=1.1)
    yield "Spectrum tab", lambda: drawer.open_tab("Spectrum")
    drawer.open_tab(None)
    if count <= SPECTRAL_ROWS:
        yield "Spectral labelling", lambda: document.change_settings(labelling="spectral")
    document.history.setClean()


def main(counts):
    table = {}
    with open_window() as driver, tempfile.TemporaryDirectory() as directory:
        file_driver = FileDriver(QTest, driver.window, Path(directory))
        # The first pass imports the libraries and loads the compiled loops.
        for count in [500, *counts]:
            for title, action in generate_steps(driver, file_driver, count):
                table.setdefault(title, {})[count] = measure_action(driver, action)
                driver.wait_for_result()
    print("| Feature | " + " | ".join(f"{size(count)} points | Stall" for count in counts) + " |")
    print("|---|" + "---|---|" * len(counts))
    for title, results in table.items():
        cells = [duration(seconds) if seconds else "" for count in counts for seconds in results.get(count, (0, 0))]
        print(f"| {title} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [2_000, 100_000, 1_000_000])
