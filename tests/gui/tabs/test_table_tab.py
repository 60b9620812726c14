import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QKeySequence
from PySide6.QtTest import QTest
from tab_driver import click_cell, click_header, get_cell_texts, open_tab, open_text, wait_for_tab

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod

SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
TEXT = """name,x,y,class
007,0.10,0.2,a
<b>bold</b>,9.5,9.1,b
gap,NA,0.4,a
=1+1,0.30,0.1,a
Zed,10.0,9.3,b
odd,0.2,0.5,b
last,0.4,0.3,a
"""


@pytest.fixture
def tab(driver):
    open_text(driver, TEXT, MeanShiftMethod(sigma=1.0))
    return open_tab(driver, "Table")


def get_names(driver):
    return [row[2] for row in get_cell_texts(wait_for_tab(driver).view)]


def select_filter(tab, name):
    steps = tab.filter_box.findText(name) - tab.filter_box.currentIndex()
    for _ in range(abs(steps)):
        QTest.keyClick(tab.filter_box, Qt.Key.Key_Down if steps > 0 else Qt.Key.Key_Up)


def get_shaded_rows(tab):
    return [row for row in range(7) if tab.model.index(row, 2).data(Qt.ItemDataRole.BackgroundRole) is not None]


def test_cells_are_as_typed_and_skipped_rows_are_highlighted(driver, tab):
    assert get_cell_texts(tab.view)[:3] == [
        ["1", "0", "007", "0.10", "0.2", "a"],
        ["2", "1", "<b>bold</b>", "9.5", "9.1", "b"],
        ["3", "skipped", "gap", "NA", "0.4", "a"],
    ]
    assert get_shaded_rows(tab) == [2]
    assert "&lt;b&gt;" in tab.model.index(1, 2).data(Qt.ItemDataRole.ToolTipRole)
    dot = tab.model.index(1, 1).data(Qt.ItemDataRole.DecorationRole).toImage()
    assert dot.pixelColor(dot.rect().center()).getRgb() == driver.session.theme.get_cluster_colour(
        driver.wait_for_result().colouring.palette_indices[1]
    )


def test_rows_follow_moves_drawing_and_erasing(driver, tab):
    driver.document.move_points(np.array([0]), np.array([[9.75, 9.0]]))
    driver.document.remove_points(np.array([1]))
    driver.document.add_points(np.array([[0.5, 0.25]]))
    rows = get_cell_texts(wait_for_tab(driver).view)
    assert [row[0] for row in rows] == ["1", "3", "4", "5", "6", "7", "8"]
    assert (rows[0], rows[-1]) == (["1", "1", "007", "9.75", "9", "a"], ["8", "0", "", "0.5", "0.25", ""])


def test_clicks_and_keys_select_points_but_never_a_skipped_row(driver, tab):
    click_cell(tab.view, 1, 2)
    click_cell(tab.view, 4, 2, SHIFT)
    assert driver.document.selection.tolist() == [1, 3, 4]
    click_cell(tab.view, 3, 2, CONTROL)
    assert driver.document.selection.tolist() == [1, 4]
    QTest.keyClick(tab.view, Qt.Key.Key_Down)
    QTest.keyClick(tab.view, Qt.Key.Key_Down, SHIFT)
    assert driver.document.selection.tolist() == [4, 5]
    QTest.keyClick(tab.view, Qt.Key.Key_Space)
    assert driver.document.selection.tolist() == [4]
    assert not driver.session.playback.is_playing


def test_a_point_clicked_on_the_canvas_is_scrolled_to(driver):
    points = np.vstack([np.random.default_rng(0).normal(size=(300, 2)), [[8, 8]], np.zeros((50, 2))])
    driver.open_points(points, MeanShiftMethod(sigma=1.0))
    tab = open_tab(driver, "Table")
    driver.drag_mouse((8, 8))
    index = wait_for_tab(driver).model.index(300, 0)
    assert tab.view.viewport().rect().contains(tab.view.visualRect(index))
    assert index.data(Qt.ItemDataRole.BackgroundRole) is not None


def test_filters(driver, tab):
    select_filter(tab, "Skipped")
    assert get_names(driver) == ["gap"]
    select_filter(tab, "Disagreeing")
    assert get_names(driver) == ["odd"]
    QTest.keySequence(tab.view, QKeySequence.StandardKey.SelectAll)
    assert driver.document.selection.tolist() == [5]
    select_filter(tab, "Selected")
    driver.document.select_points(np.array([0, 4]))
    assert get_names(driver) == ["007", "Zed"]
    click_cell(tab.view, 1, 2)
    assert driver.document.selection.tolist() == [4] and get_names(driver) == ["007", "Zed"]
    driver.document.select_points()
    assert "No point is selected" in wait_for_tab(driver).notice_label.text()


def test_numbers_sort_as_numbers_with_the_missing_last_and_text_ignores_case(driver, tab):
    header = tab.view.horizontalHeader()
    widths = [header.sectionSize(column) for column in range(6)]
    click_header(header, 3)
    assert get_names(driver) == ["007", "odd", "=1+1", "last", "<b>bold</b>", "Zed", "gap"]
    click_cell(tab.view, 0, 3)
    QTest.keyClick(tab.view, Qt.Key.Key_Return)
    assert get_names(driver) == ["Zed", "<b>bold</b>", "last", "=1+1", "odd", "007", "gap"]
    click_cell(tab.view, 0, 2)
    assert driver.document.selection.tolist() == [4]
    click_header(header, 2)
    assert get_names(driver)[-4:] == ["gap", "last", "odd", "Zed"]
    click_header(header, 1)
    assert get_names(driver) == ["007", "=1+1", "odd", "last", "<b>bold</b>", "Zed", "gap"]
    assert widths == [header.sectionSize(column) for column in range(6)]


def test_copy_gives_the_selected_rows_for_a_spreadsheet(driver, tab):
    click_cell(tab.view, 2, 2)
    click_cell(tab.view, 3, 2, SHIFT)
    QTest.keySequence(tab.view, QKeySequence.StandardKey.Copy)
    wait_for_tab(driver)
    copied = QGuiApplication.clipboard().text().splitlines()
    assert copied == ["name\tx\ty\tclass\tcluster", "gap\tNA\t0.4\ta\t", "'=1+1\t0.30\t0.1\ta\t0"]
    driver.document.select_points()
    driver.click(tab.copy_button)
    wait_for_tab(driver)
    assert len(QGuiApplication.clipboard().text().splitlines()) == 8


def test_other_data_starts_unsorted_and_unfiltered(driver, tab):
    click_header(tab.view.horizontalHeader(), 5)
    select_filter(tab, "Skipped")
    driver.open_points([[2], [1]], MeanShiftMethod(sigma=5.0))
    assert get_cell_texts(wait_for_tab(driver).view) == [["1", "0", "2"], ["2", "0", "1"]]
