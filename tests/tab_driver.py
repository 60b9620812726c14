"""Opening the tabs under the canvas, and pointing at what they show."""

import numpy as np
from gui_driver import LEFT_BUTTON, NO_MODIFIERS, run_event_loop, wait_until
from PySide6.QtTest import QTest

from modescope.engine.files.reading import read_text
from modescope.engine.project.model import Analysis, Project
from modescope.engine.scene.view import View


def make_three_clusters(size=40):
    """Two groups close together, and a third far off. The rows come group by group."""
    centres = np.repeat([[0.0, 0.0], [4.0, 0.0], [20.0, 8.0]], size, axis=0)
    return centres + np.random.default_rng(0).normal(scale=0.3, size=centres.shape)


def open_text(driver, text, method):
    driver.document.open_project(Project(read_text(text).get_dataset(), (Analysis(method),), View()))
    driver.wait_for_result()


def open_tab(driver, title):
    driver.click(driver.window.drawer.buttons[title])
    return wait_for_tab(driver)


def wait_for_tab(driver):
    tab = driver.window.drawer.current_tab
    run_event_loop(0)
    wait_until(lambda: driver.is_idle() and not tab.is_busy)
    return tab


def click_chart(plot, x, y):
    QTest.mouseClick(plot, LEFT_BUTTON, pos=plot.map_to_pixel(x, y).toPoint())


def click_cell(view, row, column, keys=NO_MODIFIERS):
    index = view.model().index(row, column)
    view.scrollTo(index)
    QTest.mouseClick(view.viewport(), LEFT_BUTTON, keys, view.visualRect(index).center())


def click_header(header, section):
    middle = header.sectionViewportPosition(section) + header.sectionSize(section) // 2
    position = header.rect().center()
    position.setX(middle) if header is header.parent().horizontalHeader() else position.setY(middle)
    QTest.mouseClick(header.viewport(), LEFT_BUTTON, pos=position)


def get_cell_texts(view):
    model = view.model()
    return [[model.index(r, c).data() for c in range(model.columnCount())] for r in range(model.rowCount())]
