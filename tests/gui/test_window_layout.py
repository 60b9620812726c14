"""The next start has the layout with which the window was closed."""

import pytest
from gui_driver import WindowDriver, run_event_loop
from PySide6.QtCore import QPointF, Qt
from tab_driver import make_three_clusters, open_tab

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.gui.main_window import MainWindow
from modescope.gui.tabs.drawer import TAB_TOOLTIPS
from modescope.gui.widgets.collapsible_section import CollapsibleSection

MEAN_SHIFT, SVC = MeanShiftMethod(sigma=1.0), SvcMethod(sigma=1.0, outlier_share=0.1)
# restoreGeometry fits a window to the screen, which is 800 pixels square here and narrower than some tabs need.
WINDOW_SIZE = 780, 700


@pytest.fixture
def restart(qtbot, driver):
    """Return a function that closes the window, and opens points in a new one."""
    windows = []
    driver.window.showNormal()
    driver.window.resize(*WINDOW_SIZE)

    def restart_window(method):
        assert driver.window.close()
        windows.append(MainWindow())
        with qtbot.waitExposed(windows[-1]):
            windows[-1].show()
        new_driver = WindowDriver(windows[-1])
        new_driver.open_points(make_three_clusters(), method)
        return new_driver

    yield restart_window
    for window in windows:
        window.close()
        window.deleteLater()


def get_layout(window):
    run_event_loop(20)
    return {
        "tab": window.drawer.current_title,
        "is_maximized": window.isMaximized(),
        "heights": [widget.height() for widget in (window, window.canvas_area, window.drawer)],
        "dock_width": window.parameter_dock.width() if window.parameter_dock.isVisible() else None,
        "sections": [section.header_button.isChecked() for section in window.findChildren(CollapsibleSection)],
    }


@pytest.mark.parametrize("title", TAB_TOOLTIPS)
def test_open_tab_has_the_same_height_and_closes_to_its_bar(driver, restart, title):
    method = SVC if title == "Spectrum" else MEAN_SHIFT
    driver.open_points(make_three_clusters(), method)
    closed_layout = get_layout(driver.window)
    open_tab(driver, title)
    open_layout = get_layout(driver.window)
    window = restart(method).window
    assert get_layout(window) == open_layout
    window.drawer.open_tab(None)
    assert get_layout(window) == closed_layout


@pytest.mark.parametrize("is_maximized", [False, True])
@pytest.mark.parametrize("is_dock_visible", [False, True])
def test_dragged_sizes_and_folded_sections_are_restored(driver, restart, is_maximized, is_dock_visible):
    window = driver.window
    driver.open_points(make_three_clusters(), MEAN_SHIFT)
    if is_maximized:
        window.showMaximized()
    open_tab(driver, "Convergence")
    run_event_loop(20)
    driver.expand_section("Tidy up")
    driver.expand_section("Layers")
    driver.drag_pixels(window.splitter.handle(1), [QPointF(50, 2), QPointF(50, -100)])
    window.parameter_dock.setVisible(is_dock_visible)
    expected = get_layout(window)
    assert window.drawer.height() > 300
    window = restart(MEAN_SHIFT).window
    assert get_layout(window) == expected
    window.drawer.open_tab(None)
    run_event_loop(20)
    assert window.splitter.sizes()[1] == window.drawer.height() == window.drawer.maximumHeight()
    assert window.drawer.geometry().bottom() == window.splitter.rect().bottom()


def test_dock_width_is_restored(driver, restart):
    driver.window.resizeDocks([driver.window.parameter_dock], [316], Qt.Orientation.Horizontal)
    assert get_layout(driver.window)["dock_width"] == 316
    assert get_layout(restart(MEAN_SHIFT).window)["dock_width"] == 316


def test_tab_that_the_next_method_lacks_leaves_no_empty_area(driver, restart):
    driver.open_points(make_three_clusters(), SVC)
    closed_layout = get_layout(driver.window)
    open_tab(driver, "Spectrum")
    assert get_layout(restart(MEAN_SHIFT).window) == closed_layout
