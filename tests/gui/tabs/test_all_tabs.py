import numpy as np
import pytest
from gui_driver import run_event_loop
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QComboBox, QTableView, QWidget
from tab_driver import make_three_clusters, open_tab, wait_for_tab

from modescope.engine.cluster.kernel_kmeans.method import KernelKMeansMethod
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.scene.theme import DARK_THEME
from modescope.gui.tabs.chart import Chart
from modescope.gui.tabs.drawer import TAB_TOOLTIPS

MEAN_SHIFT, SVC = MeanShiftMethod(sigma=0.8), SvcMethod(sigma=1.0, outlier_share=0.05)


def get_method_for_tab(title):
    return SVC if title == "Spectrum" else MEAN_SHIFT


def get_visible_titles(driver):
    return [title for title, button in driver.window.drawer.buttons.items() if button.isVisible()]


def test_a_click_opens_a_tab_and_another_closes_it(driver):
    drawer = driver.window.drawer
    closed_height = drawer.height()
    assert drawer.current_tab is None
    tab = open_tab(driver, "Table")
    assert tab.isVisible() and drawer.height() > closed_height + 150
    assert open_tab(driver, "Score").isVisible() and not tab.isVisible()
    driver.click(drawer.buttons["Score"])
    run_event_loop(0)
    assert drawer.current_tab is None and drawer.height() == closed_height


def test_only_the_methods_own_tabs_are_offered(driver):
    driver.open_points(make_three_clusters(), MEAN_SHIFT)
    assert get_visible_titles(driver) == ["Sweep", "Convergence", "Table", "Score"]
    driver.press_keys("Ctrl+3")
    assert driver.window.drawer.current_title is None
    driver.press_keys("Ctrl+2")
    assert driver.window.drawer.current_title == "Convergence"
    driver.select_method("svc")
    assert get_visible_titles(driver) == ["Sweep", "Spectrum", "Table", "Score"]
    assert driver.window.drawer.current_title is None


@pytest.mark.parametrize("title", TAB_TOOLTIPS)
def test_a_tab_shows_a_notice_when_empty_and_is_idle_while_closed(driver, title):
    driver.open_points(make_three_clusters(), get_method_for_tab(title))
    tab = open_tab(driver, title)
    driver.document.remove_points(driver.document.dataset.ids)
    assert "no points" in wait_for_tab(driver).notice_label.text()
    driver.click(driver.window.drawer.buttons[title])
    driver.document.history.undo()
    assert not tab.is_busy
    driver.wait_for_result()
    assert not tab.is_busy and "no points" in tab.notice_label.text()
    assert "no points" not in open_tab(driver, title).notice_label.text()


@pytest.mark.parametrize("title", TAB_TOOLTIPS)
def test_every_control_has_a_tooltip_accepts_tab_focus_and_follows_the_theme(driver, title):
    driver.open_points(make_three_clusters(), get_method_for_tab(title), probe=(1.0, 1.0))
    tab = open_tab(driver, title)
    for widget in driver.window.drawer.findChildren(QWidget):
        clickable = isinstance(widget, QAbstractButton | QComboBox | QTableView) or (
            isinstance(widget, Chart) and widget.hasMouseTracking()
        )
        if clickable and widget.isVisible():
            assert widget.toolTip() and widget.focusPolicy() & Qt.FocusPolicy.TabFocus, widget
    assert driver.window.width() == 1280 and driver.window.height() == 720

    def measure_lightness():
        return (
            tab.grab().toImage().scaled(1, 1, mode=Qt.TransformationMode.SmoothTransformation).pixelColor(0, 0).value()
        )

    assert measure_lightness() > 200
    driver.session.set_theme(DARK_THEME)
    wait_for_tab(driver)
    assert measure_lightness() < 80


@pytest.mark.parametrize("method", [MEAN_SHIFT, SVC, KernelKMeansMethod(sigma=1.0, n_clusters=1)], ids=lambda m: m.name)
@pytest.mark.parametrize(
    "points",
    [[[1, 2]], [[0.5, 0.5]] * 30, [[1], [3], [5], [10], [11], [12]], np.random.default_rng(1).normal(size=(25, 5))],
    ids=["one point", "copies", "one column", "five columns"],
)
def test_every_tab_handles_degenerate_data(driver, method, points):
    driver.open_points(points, method, probe=(1.0,) * np.shape(points)[1])
    driver.document.select_points(driver.document.dataset.ids[:2])
    for title in get_visible_titles(driver):
        tab = open_tab(driver, title)
        tab.grab()
        assert tab.summary_label.text() or "silhouette" in tab.notice_label.text(), tab.notice_label.text()
        assert "went wrong" not in tab.summary_label.text()
