import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, silhouette_score
from tab_driver import click_cell, click_header, get_cell_texts, make_three_clusters, open_tab, open_text, wait_for_tab

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod

# The groups have 40, 35 and 30 points, and five of the second carry the first one's class.
POINTS = make_three_clusters()[[*range(75), *range(80, 110)]]
CLASSES = ["<b>near</b>"] * 45 + ["next"] * 30 + ["far"] * 30


@pytest.fixture
def tab(driver):
    rows = "".join(f"{x},{y},{name}\n" for (x, y), name in zip(POINTS, CLASSES, strict=True))
    open_text(driver, f"x,y,class\n{rows}", MeanShiftMethod(sigma=0.8))
    return open_tab(driver, "Score")


def test_the_scores_match_scikit_learn_and_follow_sigma(driver, tab):
    for sigma, table in (
        (0.8, [["40", "5", "·"], ["·", "30", "·"], ["·", "·", "30"]]),
        (3, [["45", "·"], ["30", "·"], ["·", "30"]]),
    ):
        driver.type_into("σ", sigma)
        labels = driver.clustering.labels
        assert wait_for_tab(driver).ari_meter.value_label.text() == f"{adjusted_rand_score(CLASSES, labels):.3f}"
        assert tab.nmi_meter.value_label.text() == f"{normalized_mutual_info_score(CLASSES, labels):.3f}"
        assert get_cell_texts(tab.table_view) == table


def test_a_cell_or_a_heading_selects_its_points(driver, tab):
    def get_selection():
        return wait_for_tab(driver).document.selection.tolist()

    assert "5 disagreements" in tab.summary_label.text()
    click_cell(tab.table_view, 0, 1)
    assert get_selection() == [*range(40, 45)]
    QTest.keyClick(tab.table_view, Qt.Key.Key_Down)
    assert get_selection() == [*range(45, 75)]
    click_cell(tab.table_view, 2, 2, Qt.KeyboardModifier.ControlModifier)
    assert get_selection() == [*range(45, 105)]
    click_header(tab.table_view.verticalHeader(), 0)
    assert get_selection() == [*range(45)]
    driver.drag_mouse(driver.document.positions[100])
    assert len(get_selection()) == 1 and not tab.table_view.selectedIndexes()


def test_noise_has_the_last_column(driver, tab):
    driver.document.change_settings(min_cluster_size=32)
    assert get_cell_texts(wait_for_tab(driver).table_view)[2] == ["·", "·", "30"]
    assert tab.model.headerData(2, Qt.Orientation.Horizontal) == "noise"
    assert "35 disagreements" in tab.summary_label.text()


def test_a_class_name_is_never_markup(tab):
    assert tab.model.headerData(0, Qt.Orientation.Vertical) == "<b>near</b>"
    assert "&lt;b&gt;near" in tab.model.index(0, 0).data(Qt.ItemDataRole.ToolTipRole)


def test_without_classes_there_is_a_silhouette(driver, tab):
    driver.open_points(POINTS, MeanShiftMethod(sigma=0.8))
    assert wait_for_tab(driver).silhouette_meter.isVisible() and not tab.table_view.isVisible()
    assert tab.silhouette_meter.value_label.text() == f"{silhouette_score(POINTS, driver.clustering.labels):.3f}"
    driver.type_into("σ", 50)
    assert "at least two clusters" in wait_for_tab(driver).notice_label.text()


def test_four_clusters_for_two_classes_disagree_on_the_two_smaller_ones(driver):
    groups = np.repeat(range(4), [40, 30, 20, 10])
    points = np.random.default_rng(0).normal(scale=0.3, size=(100, 2)) + 10 * groups[:, None]
    rows = "".join(f"{x},{y},{'ab'[group % 2]}\n" for (x, y), group in zip(points, groups, strict=True))
    open_text(driver, f"x,y,class\n{rows}", MeanShiftMethod(sigma=1.0))
    tab = open_tab(driver, "Score")
    assert tab.summary_label.text().endswith(": 30 disagreements")
    assert get_cell_texts(tab.table_view) == [["40", "·", "20", "·"], ["·", "30", "·", "10"]]
    bold_cells = [cell for cell in np.ndindex(2, 4) if tab.model.index(*cell).data(Qt.ItemDataRole.FontRole)]
    assert bold_cells == [(0, 0), (1, 1)]
    click_cell(tab.table_view, 0, 2)
    assert wait_for_tab(driver).document.selection.tolist() == [*range(70, 90)]
    open_tab(driver, "Table").filter_box.setCurrentText("Disagreeing")
    assert wait_for_tab(driver).model.row_ids.tolist() == [*range(70, 100)]
