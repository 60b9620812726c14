"""Every control has a tooltip, and is reachable by keyboard."""

from itertools import pairwise

import numpy as np
import pytest
from gui_driver import run_event_loop
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QHeaderView,
    QLineEdit,
    QMenu,
    QRadioButton,
    QSlider,
    QToolButton,
    QWidget,
)
from tab_driver import open_tab

from modescope.engine.cluster.registry import METHODS
from modescope.gui.panels.methods import METHOD_PANELS

pytest_plugins = ["file_driver"]

CONTROL_TYPES = QAbstractButton | QAbstractItemView | QAbstractSpinBox | QComboBox | QLineEdit | QSlider
RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(80, 3)) + 6 * RNG.integers(2, size=(80, 1))


def find_controls(window):
    """Return the visible controls, without their internal child widgets."""
    return [
        widget
        for widget in window.findChildren(QWidget)
        if isinstance(widget, CONTROL_TYPES)
        and widget.isVisible()
        and widget.window() is window
        and not isinstance(widget, QHeaderView)
        and not isinstance(widget.parent(), CONTROL_TYPES)
    ]


def describe_control(control):
    return f"{type(control).__name__} {control.accessibleName() or getattr(control, 'text', str)()}"


def find_menu_actions(window):
    menus = window.menuBar().findChildren(QMenu)
    return [action for menu in menus for action in menu.actions() if action.text() and not action.menu()]


def cycle_focus(window, key=Qt.Key.Key_Tab):
    """Press the key until the focus wraps around, and return the focused widgets in order."""
    stops = [QApplication.focusWidget()]
    assert stops[0].window() is window
    while True:
        QTest.keyClick(stops[-1], key)
        if (stop := QApplication.focusWidget()) is stops[0] and len(stops) > 1:
            return stops
        assert stop not in stops, f"The focus is trapped at {describe_control(stop)}"
        stops.append(stop)


def check_controls(window, in_menus=()):
    stops = cycle_focus(window)
    assert cycle_focus(window, Qt.Key.Key_Backtab)[:0:-1] == stops[1:]
    assert [describe_control(widget) for widget in find_controls(window) if not widget.toolTip()] == []
    reachable_by_menu = [
        widget
        for widget in find_controls(window)
        if isinstance(widget, QToolButton) and widget.defaultAction() in in_menus
    ]
    reachable_by_arrows = [
        widget for stop in stops for widget in stop.parent().findChildren(QRadioButton) if stop.inherits("QRadioButton")
    ]
    reachable = *stops, *reachable_by_menu, *reachable_by_arrows
    assert [
        describe_control(widget) for widget in find_controls(window) if widget.isEnabled() and widget not in reachable
    ] == []
    return stops


def assert_in_reading_order(stops, container):
    positions = [(widget, widget.mapTo(container, QPoint())) for widget in stops if container.isAncestorOf(widget)]
    for (before, before_position), (after, after_position) in pairwise(positions):
        below, beside = (
            after_position.y() >= before_position.y() + before.height(),
            after_position.x() > before_position.x(),
        )
        above = after_position.y() + after.height() <= before_position.y()
        assert below or (beside and not above), (
            f"Tab goes back from {describe_control(before)} to {describe_control(after)}"
        )


@pytest.mark.parametrize("method", METHODS)
def test_tab_visits_every_control_of_the_window_in_order(driver, method):
    window = driver.window
    driver.open_points(POINTS, METHODS[method](sigma=1.5))
    for heading in window.findChildren(QToolButton, "heading"):
        heading.setChecked(True)
    driver.session.message_posted.emit("A note")
    driver.press_keys("Ctrl+K")
    driver.press_keys("O")
    for title in METHOD_PANELS[method].tab_titles:
        tab = open_tab(driver, title)
        driver.canvas.setFocus()
        stops = check_controls(window, find_menu_actions(window))
        assert stops[1] is window.canvas_area.canvases[1]
        for container in (window.parameter_dock, window.playback_bar, tab.header):
            assert_in_reading_order(stops, container)
        parts = window.canvas_area, window.parameter_dock, window.playback_bar, window.drawer
        visited = [index for widget in stops for index, part in enumerate(parts) if part.isAncestorOf(widget)]
        assert visited == sorted(visited)


@pytest.mark.parametrize("command", ["Columns", "Export figure", "Generate points", "Import with options", "Type H"])
def test_tab_visits_every_control_of_a_dialog(driver, file_driver, tmp_path, command):
    driver.open_points(POINTS, METHODS["mean-shift"](sigma=1.5))
    if command == "Type H":
        driver.trigger_menu_item(driver.window.parameter_dock.method_panels["mean-shift"].shape_button.menu(), command)
    else:
        file_driver.trigger_action(command)
    if command == "Import with options":
        np.savetxt(tmp_path / "points.csv", POINTS, delimiter=",")
        file_driver.choose_file_name("points.csv")
        file_driver.wait_until_idle()
    dialog = file_driver.wait_for_dialog()
    file_driver.wait_until_idle()
    dialog.activateWindow()
    run_event_loop(20)
    stops = check_controls(dialog)
    assert all(dialog.button_box.isAncestorOf(widget) for widget in stops[-2:])
    dialog.reject()


def test_auto_button_menu_is_also_in_the_menu_bar(driver):
    edit = next(action.menu() for action in driver.window.menuBar().actions() if action.text() == "&Edit")
    assert driver.window.parameter_dock.sigma_controls.control.button.menu().menuAction() in edit.actions()


def test_shortcuts_are_unique(window):
    keys = [key.toString() for action in find_menu_actions(window) for key in action.shortcuts()]
    assert len(keys) > 30 and len(keys) == len(set(keys))
